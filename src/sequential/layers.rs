//! Bounds the error from thin layers: regions whose weights differ from the rest, and that so few
//! points reach that a whole run can miss them. The replicas then agree, and are all wrong.
//!
//! A row that the earlier stages all but decide cuts the weight off in a layer of unknown measure.
//! Any other row does so only where those stages leave it far out, and the fit says how much of its
//! chance of being broken lies beyond the reach of the points.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::drift::Drift;
use super::guide::Guide;
use super::ordering::Staircase;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::column;
use crate::numeric::normal::{log_masses, tail_quantile};
use crate::numeric::simd::*;
use crate::rounding::propagation::Prior;

/// The standard error to allow for a layer of unknown measure, in points. One that holds three points
/// on average is missed 5% of the time, and three is twice this.
pub const UNSEEN_POINTS: f64 = 1.5;
/// A region that holds fewer points than this on average does not show its effect reliably.
const RELIABLE_POINTS: f64 = 5.0;
/// The earlier stages all but decide a row if its own stage has less than this share of its deviation.
pub(super) const SHARP: f64 = 0.1;

/// An exponential tail is as heavy at a chance of 1e-8 as a Gaussian's of this many times its
/// deviation.
const WIDER: f64 = 3.0;

/// A limit whose row depends on earlier stages.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Limit {
    /// From the row's mean.
    gap: f64,
    /// The deviation of the row's own stage.
    own: f64,
    /// That of what the earlier stages add to the row, under the fit.
    earlier: f64,
    /// The greatest that its tails may show.
    widest: f64,
}

/// How a row of unit variance depends on the stages before its own.
pub struct StagedRow {
    /// Its limits.
    pub limits: Interval,
    /// Its mean under the fit.
    pub mean: f64,
    /// The part of that which the earlier stages add.
    pub earlier_mean: f64,
    /// The deviation of its own stage.
    pub own: f64,
    /// That of what the earlier stages add to it, under the fit.
    pub earlier: f64,
    /// Whether it is the first row of its stage.
    pub is_pivot: bool,
}

/// The thin layers of a set, for points that are drawn stage by stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layers {
    /// A bound on the share of the mass that lies in layers of unknown measure.
    unknown: f64,
    limits: Vec<Limit>,
    df: f64,
}

impl Layers {
    /// Without a fit that the points follow, any row that depends on another may hide a layer.
    pub fn unguided(staircase: &Staircase, df: f64) -> Self {
        let entries = staircase.slabs.normals.iter().filter(|entry| **entry != 0.0).count();
        Self::of_unknown_measure(entries > staircase.rank() || df.is_finite())
    }

    fn of_unknown_measure(exist: bool) -> Self {
        Self { unknown: f64::from(exist), limits: Vec::new(), df: f64::INFINITY }
    }

    /// For points that follow the guide's fit, however tempered.
    pub fn guided(guide: &Guide) -> Self {
        let staircase = &guide.staircase;
        let fit = &guide.fit;
        let scale = guide.scale();
        let (rank, rows) = staircase.slabs.normals.shape();
        if matches!(guide.prior, Prior::Flat(_)) {
            return Self::of_unknown_measure(rows > rank);
        }
        let df = guide.drift.as_ref().map_or(f64::INFINITY, Drift::df);
        if staircase.scale_limits().is_some() {
            return Self::of_unknown_measure(true);
        }
        let log_deviation = guide.drift.as_ref().map_or(0.0, Drift::log_deviation);
        let staged = |row: usize| {
            let mean = fit.sites[row].center;
            let mut limits = staircase.limits_at(row, scale);
            if staircase.noncentrality.is_some() {
                // A shift varies with the scale, which brings the limits nearer in the row's deviations.
                let spread = (staircase.shift(row) * log_deviation).hypot(1.0);
                limits = limits.standardized(mean, spread).minus(-mean);
            }
            let stage = staircase.stage_of(row);
            let normal = column(&staircase.slabs.normals, row);
            let whitened = &column(&fit.whitened, row)[rank - stage..];
            StagedRow {
                limits,
                mean,
                earlier_mean: dot(&normal[rank - stage..], &fit.mean.as_slice()[rank - stage..]),
                own: staircase.own_deviation(row),
                earlier: dot(whitened, whitened).sqrt(),
                is_pivot: staircase.is_pivot(row),
            }
        };
        Self::of_rows((0..rows).map(staged), df)
    }

    /// A row's own stage is cut exactly, so only what the earlier ones add to it can be missed.
    pub fn of_rows(rows: impl Iterator<Item = StagedRow>, df: f64) -> Self {
        let mut sharp = Vec::new();
        let mut limits = Vec::new();
        for row in rows.filter(|row| row.earlier > 0.0) {
            let StagedRow { limits: Interval { lower, upper, .. }, own, earlier, .. } = row;
            let gaps = |mean: f64| [upper - mean, mean - lower];
            if own < SHARP || !row.is_pivot {
                // Cutting a Gaussian by a convex set leaves no tail about the mean heavier than it was.
                sharp.extend(gaps(row.mean).map(|gap| as_gaussian(gap, df)));
                continue;
            }
            let widest = (1.0 - own * own).max(0.0).sqrt().min(WIDER * earlier).max(earlier);
            let gaps = gaps(row.earlier_mean).into_iter().filter(|gap| gap.is_finite());
            limits.extend(gaps.map(|gap| Limit { gap, own, earlier, widest }));
        }
        Self { unknown: tails(sharp.into_iter()).iter().sum(), limits, df }
    }

    /// The relative standard error to allow after that many points.
    pub fn unseen(&self, points: f64, folds_smoothly: bool) -> f64 {
        let most = UNSEEN_POINTS / points;
        if self.unknown >= most {
            return most;
        }
        // The quintic crowds points towards the ends of each coordinate. Its nearest is about
        // `10 / points³` from an end, and `100 / points²` is a cautious stand-in for that.
        let points = if folds_smoothly { points.max(points * points / 100.0) } else { points };
        let unreached = (RELIABLE_POINTS / points).min(0.5);
        let reach = vectorized!(simd => tail_quantile(Lanes::splat(simd, unreached.ln()))[0]);
        let deviates: Vec<_> =
            self.limits.iter().map(|limit| limit.deviates(reach, self.df)).collect();
        let broken = tails(deviates.iter().map(|deviates| deviates.broken));
        let out_of_reach = tails(deviates.iter().map(|deviates| deviates.out_of_reach));
        // A row that does not depend on earlier stages is broken out there no more often than anywhere.
        // Where most of a row's chance is within reach, the replicas' own variance shows the rest.
        let missed = |(broken, beyond): (f64, f64)| broken * (beyond - unreached).max(0.0).powi(2);
        (self.unknown + broken.into_iter().zip(out_of_reach).map(missed).sum::<f64>()).min(most)
    }
}

/// Normal deviates, each of which stands for its upper tail.
struct Deviates {
    /// The chance that a limit is broken.
    broken: f64,
    /// The share of that chance where the earlier stages lie out of the points' reach.
    out_of_reach: f64,
}

impl Limit {
    /// For points that reach that many deviations of the earlier stages.
    fn deviates(self, reach: f64, df: f64) -> Deviates {
        // The tails are not known, so take those that put the limit just out of reach.
        let earlier = (self.gap / reach.max(1.0)).clamp(self.earlier, self.widest);
        let total = self.own.hypot(earlier);
        let distance = as_gaussian(self.gap / total, df);
        // Close to the mean of a standard normal beyond the distance, and equal to it at 0.
        let if_broken = (distance + (distance.powi(2) + 8.0 / PI).sqrt()) / 2.0;
        Deviates {
            broken: distance,
            out_of_reach: (reach * total - earlier * if_broken) / self.own,
        }
    }
}

/// The chance that a standard normal exceeds each distance.
fn tails(distances: impl Iterator<Item = f64>) -> Vec<f64> {
    /// A tail beyond this is no double.
    const FARTHEST: f64 = 40.0;
    let beyond: Vec<_> =
        distances.map(|from| Interval::above(from.clamp(-FARTHEST, FARTHEST))).collect();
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
