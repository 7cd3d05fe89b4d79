//! The probability that at least one of many rare limits is broken (Owen, Maximov and Chertkov 2017).
//!
//! A limit is picked in proportion to its own probability, and a point is drawn beyond it. The sum
//! of those probabilities over the number of limits that the point breaks is unbiased, and bounded.

use serde::{Deserialize, Serialize};

use super::deterministic;
use crate::body::{Interval, Slabs};
use crate::estimate::driver::{Estimator, Goal, Job, Profile, estimate};
use crate::estimate::replicas::Replica;
use crate::estimate::{Estimate, Method};
use crate::numeric::linalg::{column, columns, set_product, transposed};
use crate::numeric::normal::{Cut, log_masses};
use crate::numeric::random::{fill_normal, uniform};
use crate::numeric::simd::*;
use crate::numeric::weights::Tally;
use crate::sequential::drift::Drift;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::sequential::scale::Scale;
use crate::{Matrix, Result, Run};

/// If no limit is broken more often than this, a subtraction from 1 would miss too much.
pub const RARE: f64 = 1e-3;
/// If all such limits together cannot be broken this often, the probability inside comes from the union too.
pub const NEAR_ONE: f64 = 0.5;
const GOLDEN_RATIO: f64 = 0.618_033_988_749_894_9;
/// Points whose rows are computed as one product.
const BATCH: usize = 8 * LANES;

/// Each finite limit as its row, the sign that points beyond it, and its distance that way.
fn limits(intervals: &[Interval]) -> impl Iterator<Item = (usize, f64, f64)> {
    let ends = intervals
        .iter()
        .enumerate()
        .flat_map(|(row, ends)| [(row, 1.0, ends.upper), (row, -1.0, -ends.lower)]);
    ends.filter(|(_, _, distance)| distance.is_finite())
}

/// The event beyond the nearest limit.
fn nearest(slabs: &Slabs) -> Slabs {
    let distance = limits(&slabs.intervals).map(|limit| limit.2).fold(f64::INFINITY, f64::min);
    Slabs {
        normals: Matrix::identity(1, 1),
        intervals: vec![Interval::new(distance, f64::INFINITY)],
    }
}

/// The greatest probability that one limit is broken.
pub fn likeliest(slabs: &Slabs, df: f64) -> Result<f64> {
    let beyond = nearest(slabs);
    // No t has thinner tails than the Gaussian, and none that is rare lies this near.
    let df = if beyond.intervals[0].lower < 0.0 { f64::INFINITY } else { df };
    let found = deterministic::probability(&beyond, df, 1e-3, &Run::new(1))?;
    Ok(found.map_or(0.0, |found| found.log_value.exp()).min(if df.is_infinite() {
        0.5
    } else {
        1.0
    }))
}

/// The probability of being outside the slabs, whose normals have unit length.
pub fn probability(slabs: Slabs, df: f64, goal: Goal, run: &Run) -> Result<Estimate> {
    let scale = match df.is_finite() {
        true => Some(Drift::new(&nearest(&slabs), df, 1e-3, run)?.0.scale(None)),
        false => None,
    };
    let limits: Vec<_> = limits(&slabs.intervals).collect();
    let mut union = Union { limits, normals: slabs.normals, scale, log_sum: 0.0 };
    union.log_sum = union.log_sum_of_limits();
    estimate(&union, &(), goal, 0.0, run)
}

/// The estimator, whose effort is its number of points.
#[derive(Serialize, Deserialize)]
pub struct Union {
    normals: Matrix,
    limits: Vec<(usize, f64, f64)>,
    scale: Option<Scale>,
    /// The log of the sum of the limits' probabilities.
    log_sum: f64,
}

impl Union {
    /// The scale at that share of its distribution, and its log weight.
    fn scale_at(&self, share: f64) -> (f64, f64) {
        let Some(scale) = &self.scale else { return (1.0, 0.0) };
        vectorized!(simd => {
            let (scale, log_weight) = scale.draw(Lanes::splat(simd, share));
            (scale[0], log_weight[0])
        })
    }

    /// Exact for a Gaussian, and by a rough rule over a Student t's scale.
    fn log_sum_of_limits(&self) -> f64 {
        let nodes = if self.scale.is_some() { 16 } else { 1 };
        let (mut sums, mut total) = (vec![0.0; self.limits.len()], Tally::default());
        for node in 0..nodes {
            let (scale, log_weight) = self.scale_at((f64::from(node) + 0.5) / f64::from(nodes));
            let log_unit = self.running_sums(scale, &mut sums);
            total.merge(Tally::of(log_weight + log_unit + sums[sums.len() - 1].ln()));
        }
        total.log_sum() - f64::from(nodes).ln()
    }

    /// Writes the running sums of the limits' probabilities at that scale, and returns the log of their unit.
    fn running_sums(&self, scale: f64, sums: &mut [f64]) -> f64 {
        let tails: Vec<_> =
            self.limits.iter().map(|limit| Interval::above(scale * limit.2)).collect();
        log_masses(&tails, sums);
        let (top, mut total) = (sums.iter().copied().fold(f64::MIN, f64::max), 0.0);
        for sum in sums {
            total += (*sum - top).exp();
            *sum = total;
        }
        top
    }
}

impl Estimator for Union {
    type Context = ();

    fn profile(&self) -> Profile {
        let cost =
            crate::cost::union_point(self.normals.shape(), self.limits.len(), self.scale.is_some());
        Profile::new(Method::Union, BATCH as f64, cost)
    }

    /// Points that break more limits than most do can be rare, and so can those that break fewer.
    /// A weight is at most the sum of the limits' probabilities.
    fn unseen(&self, count: f64, effort: f64, log_mean: f64) -> f64 {
        ((self.log_sum - log_mean).exp() - 1.0).max(1.0) * UNSEEN_POINTS / (count * effort)
    }

    fn usable_effort(&self, wanted: f64) -> f64 {
        (wanted / BATCH as f64).floor().max(1.0) * BATCH as f64
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let ((dim, rows), stream) = (self.normals.shape(), &mut seed.stream());
        let (mut points, mut values) = (vec![0.0; dim * BATCH], vec![0.0; rows * BATCH]);
        let mut sums = vec![0.0; self.limits.len()];
        let mut log_unit = self.running_sums(1.0, &mut sums);
        let (mut weights, shifts) = (Tally::default(), [uniform(stream), uniform(stream)]);
        for first in (0..effort as usize).step_by(BATCH) {
            run.check()?;
            fill_normal(stream, &mut points);
            let mut picks = [(0, 1.0, 0.0); BATCH];
            for (lane, (point, pick)) in points.chunks_exact_mut(dim).zip(&mut picks).enumerate() {
                let (index, mut scale, mut log_weight) = ((first + lane) as f64, 1.0, 0.0);
                if self.scale.is_some() {
                    let share = ((index + shifts[0]) / effort).min(1.0 - f64::EPSILON);
                    (scale, log_weight) = self.scale_at(share);
                    log_unit = self.running_sums(scale, &mut sums);
                }
                let total = sums[sums.len() - 1];
                let share = (index * GOLDEN_RATIO + shifts[1]).fract();
                let picked = sums.partition_point(|&sum| sum < share * total);
                let ((row, sign, distance), share) = (self.limits[picked], uniform(stream));
                let beyond = vectorized!(simd => Cut::below(Lanes::splat(simd, -scale * distance), Lanes::splat(simd, share)).point[0]);
                let normal = column(&self.normals, row);
                add_scaled(point, -sign * beyond - dot(point, normal), normal);
                *pick = (picked, scale, log_weight + log_unit + total.ln());
            }
            set_product(&mut values, transposed(&self.normals), columns(&points, dim, BATCH));
            for (lane, &(picked, scale, log_weight)) in picks.iter().enumerate() {
                let breaks = |&(row, sign, distance): &(usize, f64, f64)| {
                    sign * values[lane * rows + row] > scale * distance
                };
                let others = self.limits.iter().filter(|limit| breaks(limit)).count()
                    - usize::from(breaks(&self.limits[picked]));
                weights.merge(Tally::of(log_weight - (1.0 + others as f64).ln()));
            }
        }
        Ok(vec![Replica::new(weights.log_sum() - effort.ln(), f64::NEG_INFINITY, effort)])
    }
}
