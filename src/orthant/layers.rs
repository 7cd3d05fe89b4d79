//! Bounds the error from thin layers: regions whose weights differ from the rest, and that so few
//! points reach that a whole run can miss them. The replicas then agree, and are all wrong.
//!
//! A row that the earlier stages all but decide cuts the weight off in a layer of unknown measure.
//! Any other row does so only where those stages leave it far out, and the fit says how much of its
//! chance of being broken lies beyond the reach of the points.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::drift::Drift;
use super::ordering::Staircase;
use crate::numeric::linalg::column;
use crate::numeric::normal::{log_masses, tail_quantile};
use crate::numeric::simd::*;
use crate::rounding::propagation::{Fit, Prior};

/// The standard error to allow for a layer of unknown measure, in points. One that holds three points
/// on average is missed 5% of the time, and three is twice this.
pub const UNSEEN_POINTS: f64 = 1.5;
/// A region that holds fewer points than this on average does not show its effect reliably.
const RELIABLE_POINTS: f64 = 5.0;
/// The earlier stages all but decide a row if its own stage has less than this share of its deviation.
pub(super) const SHARP: f64 = 0.1;

/// A set's tails can be this much wider than its fit's, though never wider than the prior's.
const WIDER: f64 = 1.4;

/// A limit whose row depends on earlier stages.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Limit {
    /// From the row's mean, in its deviations.
    distance: f64,
    /// The share of that deviation that is its own stage's.
    own: f64,
}

/// The thin layers of a proposal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layers {
    /// A bound on the share of the mass that the rows which earlier stages decide cut off.
    sharp_share: f64,
    /// The other rows' limits, with the fit's tails and with wider ones.
    limits: Vec<[Limit; 2]>,
}

impl Layers {
    /// Of the proposal that follows `fit`, or of plain Genz.
    pub fn new(
        staircase: &Staircase,
        prior: &Prior,
        fit: Option<&Fit>,
        drift: Option<&Drift>,
    ) -> Self {
        let (rank, rows) = staircase.slabs.normals.shape();
        if matches!(prior, Prior::Flat(_)) {
            return Self { sharp_share: f64::from(rows > rank), limits: Vec::new() };
        }
        let (df, scale) =
            drift.map_or((f64::INFINITY, 1.0), |drift| (drift.df(), drift.reference()));
        let (mut sharp, mut limits) = (Vec::new(), Vec::new());
        for (row, interval) in staircase.slabs.intervals.iter().enumerate() {
            let stage = staircase.ends.partition_point(|&end| end <= row);
            let first = stage.checked_sub(1).map_or(0, |before| staircase.ends[before]);
            // Its own stage is cut exactly, so only what the earlier ones add to the row can be missed.
            let normal = column(&staircase.slabs.normals, row);
            let (own, earlier) = (normal[rank - 1 - stage].abs(), &normal[rank - stage..]);
            let drawn = fit.map_or(earlier, |fit| &column(&fit.whitened, row)[rank - stage..]);
            let (prior_deviation, deviation) =
                (dot(earlier, earlier).sqrt(), dot(drawn, drawn).sqrt());
            if deviation == 0.0 {
                continue;
            }
            let gaps = |mean: f64| [scale * interval.upper - mean, mean - scale * interval.lower];
            if own < SHARP || row > first {
                // Cutting a Gaussian by a convex set leaves no tail about the mean heavier than it was.
                let gaps = fit.map_or([0.0; 2], |fit| gaps(fit.sites[row].center));
                sharp.extend(gaps.map(|gap| as_gaussian(gap, df)));
                continue;
            }
            let mean = fit.map_or(0.0, |fit| dot(earlier, &fit.mean.as_slice()[rank - stage..]));
            let totals =
                [deviation, prior_deviation.min(WIDER * deviation)].map(|rest| own.hypot(rest));
            let limit = |gap: f64| {
                totals
                    .map(|total| Limit { distance: as_gaussian(gap / total, df), own: own / total })
            };
            limits.extend(gaps(mean).into_iter().filter(|gap| gap.is_finite()).map(limit));
        }
        Self { sharp_share: tails(sharp.into_iter()).iter().sum(), limits }
    }

    /// The relative standard error to allow after that many points.
    pub fn unseen(&self, points: f64, folds_smoothly: bool) -> f64 {
        let most = UNSEEN_POINTS / points;
        if self.sharp_share >= most {
            return most;
        }
        // The quintic crowds points towards the ends of each coordinate.
        let points = if folds_smoothly { points.max(points * points / 100.0) } else { points };
        let unreached = (RELIABLE_POINTS / points).min(0.5);
        let reach = vectorized!(simd => tail_quantile(Lanes::splat(simd, unreached.ln()))[0]);
        let limits = self.limits.as_flattened();
        let broken = tails(limits.iter().map(|limit| limit.distance));
        let beyond =
            tails(limits.iter().map(|limit| (reach - limit.earlier_if_broken()) / limit.own));
        // A row that does not depend on earlier stages is broken out there no more often than anywhere.
        // Where most of a row's chance is within reach, the replicas' own variance shows the rest.
        let share = |index: usize| broken[index] * (beyond[index] - unreached).max(0.0).powi(2);
        let smooth: f64 = (0..limits.len()).step_by(2).map(|at| share(at).max(share(at + 1))).sum();
        (self.sharp_share + smooth).min(most)
    }
}

impl Limit {
    /// About the mean of what the earlier stages add where the limit is broken, in its own deviations.
    fn earlier_if_broken(self) -> f64 {
        // Close to the mean of a standard normal beyond the distance, and equal to it at 0.
        let mean = (self.distance + (self.distance.powi(2) + 8.0 / PI).sqrt()) / 2.0;
        (1.0 - self.own * self.own).sqrt() * mean
    }
}

/// The chance that a standard normal exceeds each distance.
fn tails(distances: impl Iterator<Item = f64>) -> Vec<f64> {
    let beyond: Vec<_> =
        distances.map(|from| [from.min(40.0), f64::INFINITY, f64::INFINITY]).collect();
    let mut tails = vec![0.0; beyond.len()];
    log_masses(&beyond, &mut tails);
    tails.iter_mut().for_each(|tail| *tail = tail.exp());
    tails
}

/// About the distance at which a Gaussian has the tail that Student's t has at this one.
fn as_gaussian(distance: f64, df: f64) -> f64 {
    match df.is_finite() {
        true => (df * (distance * distance / df).ln_1p()).sqrt().copysign(distance),
        false => distance,
    }
}
