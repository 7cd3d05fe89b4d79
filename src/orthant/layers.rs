//! Bounds the error from thin layers: regions whose weights differ from the rest, and that so few
//! points reach that a whole run can miss them. The replicas then agree, and are all wrong.
//!
//! A row that the earlier stages all but decide cuts the weight off in a layer of unknown measure.
//! Any other row does so only where its mean given those stages lies far out, and the fit says how much
//! of the row's chance of being broken lies beyond the reach of the points.

use serde::{Deserialize, Serialize};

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
const SHARP: f64 = 0.1;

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
    /// Whether some layer has an unknown measure.
    has_sharp_row: bool,
    limits: Vec<Limit>,
}

impl Layers {
    /// Of the proposal that follows `fit`, or of plain Genz.
    pub fn new(staircase: &Staircase, prior: &Prior, fit: Option<&Fit>, df: f64) -> Self {
        let (rank, rows) = staircase.slabs.normals.shape();
        let mut layers = Self { has_sharp_row: rows > rank, limits: Vec::new() };
        if rows > rank || matches!(prior, Prior::Flat(_)) {
            return layers;
        }
        for (row, interval) in staircase.slabs.intervals.iter().enumerate() {
            let normal = column(&staircase.slabs.normals, row);
            // What the earlier stages' draws add to the row. Its own stage is cut exactly.
            let own = normal[rank - 1 - row].abs();
            let drawn = fit.map_or(normal, |fit| column(&fit.whitened, row));
            let earlier = dot(&drawn[rank - row..], &drawn[rank - row..]);
            let mean = fit
                .map_or(0.0, |fit| dot(&normal[rank - row..], &fit.mean.as_slice()[rank - row..]));
            let deviation = own.hypot(earlier.sqrt());
            layers.has_sharp_row |= own < SHARP;
            for gap in [interval.upper - mean, mean - interval.lower] {
                let distance = as_gaussian(gap / deviation, df);
                if earlier > 0.0 && distance.is_finite() {
                    layers.limits.push(Limit { distance, own: own / deviation });
                }
            }
        }
        layers
    }

    /// The relative standard error to allow after that many points.
    pub fn unseen(&self, points: f64, folds_smoothly: bool) -> f64 {
        let most = UNSEEN_POINTS / points;
        if self.has_sharp_row {
            return most;
        }
        // The quintic crowds points towards the ends of each coordinate.
        let points = if folds_smoothly { points.max(points * points / 100.0) } else { points };
        let log_tail = (RELIABLE_POINTS / points).min(0.5).ln();
        let reach = vectorized!(simd => tail_quantile(Lanes::splat(simd, log_tail))[0]);
        let tails = self.limits.iter().flat_map(|&Limit { distance, own }| {
            // The mean of the row where it is broken, and the same of its part from earlier stages.
            let broken = (distance + (distance * distance + 2.6).sqrt()) / 2.0;
            let earlier = (1.0 - own * own).sqrt() * broken;
            [distance, (reach - earlier) / own].map(|from| [from, f64::INFINITY, f64::INFINITY])
        });
        let mut logs = vec![0.0; 2 * self.limits.len()];
        log_masses(&tails.collect::<Vec<_>>(), &mut logs);
        let beyond_reach = |(pair, limit): (&[f64], &Limit)| {
            // A row that barely depends on earlier stages is broken there about as often as anywhere.
            let dependence = ((1.0 - limit.own * limit.own).sqrt() * reach).min(1.0);
            (pair[0] + pair[1]).exp() * dependence
        };
        logs.chunks_exact(2).zip(&self.limits).map(beyond_reach).sum::<f64>().min(most)
    }
}

/// About the distance at which a Gaussian has the tail that Student's t has at this one.
fn as_gaussian(distance: f64, df: f64) -> f64 {
    if df.is_finite() {
        (df * (distance * distance / df).ln_1p()).sqrt().copysign(distance)
    } else {
        distance
    }
}
