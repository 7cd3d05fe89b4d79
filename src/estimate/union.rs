//! The probability that at least one of many rare limits is broken (Owen, Maximov and Chertkov 2017).
//!
//! A limit is picked in proportion to its own probability, and a point is drawn beyond it. The sum
//! of those probabilities over the number of limits that the point breaks is unbiased, and bounded.

use serde::{Deserialize, Serialize};

use super::deterministic;
use crate::body::{Interval, Slabs};
use crate::estimate::Method;
use crate::estimate::driver::{Estimator, Job, Profile};
use crate::estimate::replicas::Replica;
use crate::numeric::linalg::{column, columns, set_product, transposed};
use crate::numeric::noncentrality::{ALL_SCALES, Noncentrality};
use crate::numeric::normal::{Cut, log_mass, log_masses};
use crate::numeric::random::{fill_normal, uniform};
use crate::numeric::simd::*;
use crate::numeric::weights::Tally;
use crate::sequential::drift::Drift;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::sequential::ordering::Staircase;
use crate::sequential::scale::Scale;
use crate::{Matrix, Result, Run};

/// If no limit is broken more often than this, a subtraction from 1 would miss too much.
pub const RARE: f64 = 1e-3;
/// If all such limits together cannot be broken this often, the probability inside comes from the union too.
pub const NEAR_ONE: f64 = 0.5;
/// The tolerance of the fits and integrals that only guide the points.
const ROUGH: f64 = 1e-3;
const GOLDEN_RATIO: f64 = 0.618_033_988_749_894_9;
/// Points whose rows are computed as one product.
const BATCH: usize = 8 * LANES;

/// One finite end of a row's interval. It is broken where `sign · Z > scale · distance - shift`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limit {
    pub row: usize,
    /// The sign that points beyond it.
    pub sign: f64,
    /// How far it is that way.
    distance: f64,
    /// How far a noncentral t is shifted that way.
    shift: f64,
}

impl Limit {
    /// All those of the rows.
    pub fn all(intervals: &[Interval], noncentrality: Option<&Noncentrality>) -> Vec<Self> {
        let of_row = |(row, ends): (usize, &Interval)| {
            let shift = noncentrality.map_or(0.0, |all| all.shifts[row]);
            [(1.0, ends.upper), (-1.0, -ends.lower)].map(|(sign, distance)| Self {
                row,
                sign,
                distance,
                shift: sign * shift,
            })
        };
        let ends = intervals.iter().enumerate().flat_map(of_row);
        ends.filter(|limit| limit.distance.is_finite()).collect()
    }

    /// The values of the row that break it.
    pub fn beyond(self) -> Interval {
        Interval::above(self.distance).standardized(0.0, self.sign)
    }

    /// The log of the probability that it is broken, at whatever scale.
    pub fn log_probability(self, df: f64) -> Result<f64> {
        let (slabs, noncentrality) = self.alone();
        let run = &Run::new(1);
        let found = match self.shift {
            0.0 => deterministic::probability(&slabs, df, ROUGH, 0.0, run)?,
            _ => Some(deterministic::noncentral(&slabs, &noncentrality, df, 1.0, ROUGH, run)?),
        };
        Ok(found.map_or(f64::NEG_INFINITY, |found| found.log_value))
    }

    fn distance_at(self, scale: f64) -> f64 {
        scale * self.distance - self.shift
    }

    /// The event that it is broken.
    fn alone(self) -> (Slabs, Noncentrality) {
        let intervals = vec![Interval::above(self.distance)];
        let slabs = Slabs { normals: Matrix::identity(1, 1), intervals };
        (slabs, Noncentrality { shifts: vec![self.shift], scales: ALL_SCALES })
    }

    /// A proposal for a Student t's scale, given that it is broken.
    fn scale(self, df: f64, run: &Run) -> Result<Scale> {
        let (slabs, noncentrality) = self.alone();
        let (drift, _) = match self.shift {
            0.0 => Drift::new(&slabs, df, ROUGH, run)?,
            _ => Drift::noncentral(&slabs, &noncentrality, df, 1.0, ROUGH, run)?,
        };
        Ok(drift.scale(None))
    }
}

fn nearest(limits: &[Limit]) -> Option<Limit> {
    limits.iter().copied().min_by(|a, b| a.distance.total_cmp(&b.distance))
}

/// The greatest probability that one limit is broken.
pub fn likeliest(staircase: &Staircase, df: f64) -> Result<f64> {
    let limits = Limit::all(&staircase.slabs.intervals, staircase.noncentrality.as_ref());
    if staircase.noncentrality.is_some() {
        let greater = |most: f64, limit: &Limit| Ok(limit.log_probability(df)?.exp().max(most));
        return limits.iter().try_fold(0.0, greater);
    }
    let Some(nearest) = nearest(&limits) else { return Ok(0.0) };
    // No t has thinner tails than the Gaussian, and none that is rare lies this near.
    let df = if nearest.distance < 0.0 { f64::INFINITY } else { df };
    Ok(nearest.log_probability(df)?.exp().min(if df.is_infinite() { 0.5 } else { 1.0 }))
}

/// How a point's scale is drawn.
#[derive(Serialize, Deserialize)]
enum Scales {
    /// A Gaussian's is 1.
    Unit,
    /// All limits of a central t are broken at small scales, so the scale is drawn before the limit.
    Shared(Scale),
    /// A noncentral t may break each limit at other scales, so the limit is drawn first.
    Own {
        scales: Vec<Scale>,
        /// The log probability of each limit.
        logs: Vec<f64>,
        allowed: Interval,
    },
}

/// The estimator, whose effort is its number of points.
#[derive(Serialize, Deserialize)]
pub struct Union {
    normals: Matrix,
    limits: Vec<Limit>,
    scales: Scales,
    /// The log of the sum of the limits' probabilities.
    log_sum: f64,
}

/// The scale at that share of its distribution, and its log weight.
fn scale_at(scale: &Scale, share: f64) -> (f64, f64) {
    vectorized!(simd => {
        let (scale, log_weight) = scale.draw(Lanes::splat(simd, share));
        (scale[0], log_weight[0])
    })
}

/// A limit to break, at a scale.
#[derive(Clone, Copy, Default)]
struct Pick {
    limit: usize,
    scale: f64,
    /// That of a point which breaks no other.
    log_weight: f64,
}

impl Union {
    /// For the probability of being outside the slabs, whose normals have unit length, at a scale that
    /// is allowed.
    pub fn new(staircase: Staircase, df: f64, run: &Run) -> Result<Self> {
        let limits = Limit::all(&staircase.slabs.intervals, staircase.noncentrality.as_ref());
        let scales = match (&staircase.noncentrality, nearest(&limits)) {
            (Some(noncentrality), _) => Scales::Own {
                scales: limits.iter().map(|limit| limit.scale(df, run)).collect::<Result<_>>()?,
                logs: limits
                    .iter()
                    .map(|limit| limit.log_probability(df))
                    .collect::<Result<_>>()?,
                allowed: noncentrality.scales,
            },
            (None, Some(nearest)) if df.is_finite() => Scales::Shared(nearest.scale(df, run)?),
            _ => Scales::Unit,
        };
        let mut union = Self { limits, normals: staircase.slabs.normals, scales, log_sum: 0.0 };
        union.log_sum = union.log_sum_of_limits();
        Ok(union)
    }

    /// By a rough rule over a central t's scale, and otherwise exact.
    fn log_sum_of_limits(&self) -> f64 {
        const NODES: u32 = 16;
        let mut sums = vec![0.0; self.limits.len()];
        let mut log_sum_at =
            |scale| self.running_sums(scale, &mut sums) + sums[sums.len() - 1].ln();
        let Scales::Shared(shared) = &self.scales else { return log_sum_at(1.0) };
        let mut total = Tally::default();
        for node in 0..NODES {
            let (scale, log_weight) = scale_at(shared, (f64::from(node) + 0.5) / f64::from(NODES));
            total.merge(Tally::of(log_weight + log_sum_at(scale)));
        }
        total.log_sum() - f64::from(NODES).ln()
    }

    /// From two uniform numbers. `sums` and `log_unit` are those of [`Self::running_sums`] at a scale of 1.
    fn pick(&self, for_scale: f64, for_limit: f64, sums: &mut [f64], log_unit: f64) -> Pick {
        let at_scale = |scale: f64, sums: &[f64], log_unit: f64| {
            let total = sums[sums.len() - 1];
            let limit = sums.partition_point(|&sum| sum < for_limit * total);
            Pick { limit, scale, log_weight: log_unit + total.ln() }
        };
        match &self.scales {
            Scales::Unit => at_scale(1.0, sums, log_unit),
            Scales::Shared(shared) => {
                let (scale, log_ratio) = scale_at(shared, for_scale);
                let log_unit = self.running_sums(scale, sums);
                at_scale(scale, sums, log_ratio + log_unit)
            }
            Scales::Own { scales, logs, allowed } => {
                let Pick { limit, log_weight, .. } = at_scale(1.0, sums, log_unit);
                let (scale, log_ratio) = scale_at(&scales[limit], for_scale);
                let log_tail = match allowed.lower < scale && scale < allowed.upper {
                    true => log_mass(self.limits[limit].distance_at(scale), f64::INFINITY),
                    false => f64::NEG_INFINITY,
                };
                Pick { limit, scale, log_weight: log_weight + log_ratio + log_tail - logs[limit] }
            }
        }
    }

    /// Writes the running sums of the limits' probabilities at that scale, and returns the log of their unit.
    fn running_sums(&self, scale: f64, sums: &mut [f64]) -> f64 {
        if let Scales::Own { logs, .. } = &self.scales {
            sums.copy_from_slice(logs);
        } else {
            let tail = |limit: &Limit| Interval::above(limit.distance_at(scale));
            log_masses(&self.limits.iter().map(tail).collect::<Vec<_>>(), sums);
        }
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
        let is_student = !matches!(self.scales, Scales::Unit);
        let cost = crate::cost::union_point(self.normals.shape(), self.limits.len(), is_student);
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
        let log_unit = self.running_sums(1.0, &mut sums);
        let (mut weights, shifts) = (Tally::default(), [uniform(stream), uniform(stream)]);
        for first in (0..effort as usize).step_by(BATCH) {
            run.check()?;
            fill_normal(stream, &mut points);
            let mut picks = [Pick::default(); BATCH];
            for (lane, (point, pick)) in points.chunks_exact_mut(dim).zip(&mut picks).enumerate() {
                let index = (first + lane) as f64;
                let for_scale = ((index + shifts[0]) / effort).min(1.0 - f64::EPSILON);
                let for_limit = (index * GOLDEN_RATIO + shifts[1]).fract();
                *pick = self.pick(for_scale, for_limit, &mut sums, log_unit);
                let limit = self.limits[pick.limit];
                let (distance, share) = (limit.distance_at(pick.scale), uniform(stream));
                let beyond = vectorized!(simd => Cut::below(Lanes::splat(simd, -distance), Lanes::splat(simd, share)).point[0]);
                let normal = column(&self.normals, limit.row);
                add_scaled(point, -limit.sign * beyond - dot(point, normal), normal);
            }
            set_product(&mut values, transposed(&self.normals), columns(&points, dim, BATCH));
            for (pick, values) in picks.iter().zip(values.chunks_exact(rows)) {
                let breaks =
                    |limit: &Limit| limit.sign * values[limit.row] > limit.distance_at(pick.scale);
                let others = self.limits.iter().filter(|limit| breaks(limit)).count()
                    - usize::from(breaks(&self.limits[pick.limit]));
                weights.merge(Tally::of(pick.log_weight - (1.0 + others as f64).ln()));
            }
        }
        Ok(vec![Replica::new(weights.log_sum() - effort.ln(), f64::NEG_INFINITY, effort)])
    }
}
