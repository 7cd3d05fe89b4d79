//! Moments from weighted tilted points on shifted lattices.
//!
//! A replica carries the offsets of the coordinates from a centre, and their products. Plain means give the
//! covariance of all weighted points together, which is positive semidefinite. [`Controls`] take most of
//! the noise out, and their covariance is checked.

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::controls::Controls;
use super::sums::Sums;
use super::{BoxMoments, Member};
use crate::estimate::component::{Component, Point};
use crate::estimate::driver::{Estimator, Goal, Job, Profile, VectorEstimate, estimate_vector};
use crate::estimate::replicas::Replica;
use crate::estimate::{Method, Shortfall};
use crate::numeric::block::BLOCK;
use crate::numeric::lattice::Lattice;
use crate::numeric::linalg::{Triangle, column, gram, view};
use crate::numeric::precise::binary_unit;
use crate::numeric::random::Seed;
use crate::numeric::simd::{add_scaled, short_dot};
use crate::run::Deadline;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::sequential::points::{ShiftedLattice, suits_quintic};
use crate::sequential::scale::Scale;
use crate::truncated::{Stages, Tilt};
use crate::{Error, Matrix, Result, Run, Vector, cost};

/// The points that find the centre and the controls' gains, and show how even the weights are. If fewer than
/// half of the first are effective, the second decide.
const PILOT_POINTS: [f64; 2] = [128.0, 512.0];
/// With a smaller share of effective points a walk is faster.
const MIN_EFFECTIVE_SHARE: f64 = 0.06;
/// Beyond this the replicas' vectors take more than 100 MB.
const MAX_DIM: usize = 300;

/// Controlled runs are short, so fewer and larger lattices save a fifth of their time. The allowance above
/// keeps their intervals wide enough.
const CONTROLLED_REPLICAS: usize = 24;
/// A finer tolerance is met sooner without that allowance, if the lattices can take the quintic.
const FINE_ATOL: f64 = 1e-5;
/// The eigenvalues of a correlation that is semidefinite are rounded to no less than minus this.
const RIDGE: f64 = 1e-12;

#[derive(Serialize, Deserialize)]
pub struct Weighted {
    pub(super) stages: Stages,
    pub(super) tilt: Tilt,
    pub(super) scale: Option<Scale>,
    /// Of each coordinate, in which the loadings and all below are. Fourth powers must not underflow.
    units: Vector,
    /// Less the given mean.
    pub(super) center: Vector,
    pub(super) controls: Controls,
    /// What the variables that no limit involves add to the covariance, at a scale of 1.
    free_cov: Matrix,
}

/// `None` if the method declines the box.
pub fn by_weights(
    member: Member,
    mut stages: Stages,
    goal: Goal,
    run: &Run,
) -> Result<Option<BoxMoments>> {
    // A coordinate that is held would otherwise vary by rounding, which no number of points resolves.
    (0..member.dim())
        .filter(|&axis| member.pins(axis))
        .for_each(|axis| stages.loadings.fill_column(axis, 0.0));
    let tail_power = tail_power(&stages)?;
    let tilt = if member.dim() <= MAX_DIM { Tilt::minimax(&stages, run)? } else { None };
    let Some((tilt, tail_power)) = tilt.zip(tail_power) else { return Ok(None) };
    let mut weighted = Weighted::new(stages, tilt, tail_power, run)?;

    let is_fine = goal.atol_at(1.0) < FINE_ATOL;
    if !(is_fine && suits_quintic(Lattice::at_most(f64::INFINITY), weighted.lattice_dim())) {
        weighted.controls = Controls::new(&weighted.stages, &weighted.tilt.typical_point(), run)?;
    }

    let mut spent = 0.0;
    let mut pilot_of = |wanted: f64| -> Result<(Sums, f64)> {
        let lattice = Lattice::at_most(wanted);
        spent += f64::from(lattice.size);
        let points = weighted.points(lattice, false, goal.pilot_seed());
        let sums = Sums::of(&weighted, &points, member.dim() + weighted.controls.len(), run)?;
        let effective_share = sums.weights.effective_size() / f64::from(lattice.size);
        Ok((sums, effective_share))
    };
    let (pilot, effective_share) = match pilot_of(PILOT_POINTS[0])? {
        (_, share) if share < 0.5 => pilot_of(PILOT_POINTS[1])?,
        found => found,
    };
    if effective_share < MIN_EFFECTIVE_SHARE {
        return Ok(None);
    }
    weighted.controls = std::mem::take(&mut weighted.controls).fitted(&pilot, run)?;
    weighted.center += weighted.controls.offsets(&pilot, member.dim());

    loop {
        let found = estimate_vector(&weighted, &(), goal, spent, run)?;
        if found.integral.shortfall == Some(Shortfall::UnevenWeights) {
            return Ok(None);
        }
        let moments = weighted.moments(found, member).with_pins(member);
        if weighted.controls.len() == 0 || is_semidefinite(&moments.cov, run)? {
            return Ok(Some(moments));
        }
        spent = moments.estimate.evaluations;
        weighted.controls = Controls::default();
    }
}

fn is_semidefinite(cov: &Matrix, run: &Run) -> Result<bool> {
    let lifted = |variance: f64| if variance == 0.0 { 1.0 } else { variance * (1.0 + RIDGE) };
    let mut cov = cov.clone();
    cov.set_diagonal(&cov.map_diagonal(lifted));
    // A run that has used up its time must still give its result.
    Ok(Triangle::cholesky(cov, &run.with_deadline(Deadline::default()))?.is_some())
}

/// The power of a Student t's scale to which the weights times the squared coordinates fall, as it nears
/// 0. `None` if only the presolve can tell whether that is positive.
fn tail_power(stages: &Stages) -> Result<Option<f64>> {
    let is_closed = |&stage: &usize| stages.pivot_interval(stage).width.is_finite();
    let closed = (0..stages.rank()).filter(is_closed).count();
    let is_bounded = closed == stages.loadings.nrows();
    let power = stages.df + closed as f64 - if is_bounded { 0.0 } else { 2.0 };
    if power <= 0.0 && stages.intervals.len() == stages.rank() {
        return Err(Error::Unbounded(format!(
            "the covariance is infinite: the box is unbounded, and df={} is too small",
            stages.df
        )));
    }
    Ok((power > 0.0).then_some(power))
}

impl Weighted {
    fn new(mut stages: Stages, tilt: Tilt, tail_power: f64, run: &Run) -> Result<Self> {
        let unit = |axis: usize, _| binary_unit(stages.loadings.column(axis).amax() / tilt.scale);
        let units = Vector::from_fn(stages.loadings.ncols(), unit);
        stages
            .loadings
            .column_iter_mut()
            .zip(&units)
            .for_each(|(mut slopes, &unit)| slopes /= unit);
        let df = stages.df;
        let scale = df.is_finite().then(|| {
            Scale::new(df, tilt.scale.ln(), (2.0 * df).sqrt().recip().min(1.0), tail_power)
        });
        let free = view(&stages.loadings).get(stages.rank().., ..);
        let free_cov = gram(free.transpose(), run)?;
        let typical = tilt.typical_point();
        let at_typical = |axis: usize, _| {
            short_dot(&column(&stages.loadings, axis)[..typical.len()], &typical) / tilt.scale
        };
        let center = Vector::from_fn(units.len(), at_typical);
        Ok(Self { center, controls: Controls::default(), units, free_cov, stages, tilt, scale })
    }

    fn lattice_dim(&self) -> usize {
        self.stages.rank() + usize::from(self.scale.is_some())
    }

    /// In nanoseconds.
    pub(super) fn point_cost(&self) -> f64 {
        let (dim, rank) = (self.center.len(), self.stages.rank());
        self.stages.cost() + cost::point_moments(dim, rank, self.controls.len())
    }

    fn points(&self, lattice: Lattice, is_quintic: bool, seed: Seed) -> ShiftedLattice {
        // Small scales give the largest offsets, which would skew the replicas under the tent.
        let folds_smoothly = |index: usize| is_quintic || (index == 0 && self.scale.is_some());
        let mut points = ShiftedLattice::new(lattice, self.lattice_dim(), folds_smoothly);
        points.shift(&mut seed.stream());
        points
    }

    fn moments(
        &self,
        VectorEstimate { integral, ratios }: VectorEstimate,
        member: Member,
    ) -> BoxMoments {
        let dim = member.dim();
        let offset = Vector::from_fn(dim, |axis, _| ratios[axis].value);
        let product = |i: usize, j: usize| ratios[dim + pair_index(i.max(j), i.min(j))];
        let units = &self.units;
        let shift = (&self.center + &offset).component_mul(units);
        let mean = Vector::from_column_slice(member.mean) + &shift;
        // The offsets have the rounding of the numbers that they came from.
        let rounding = |axis: usize| 4.0 * f64::EPSILON * (mean[axis].abs() + shift[axis].abs());
        let cov_stderr = |i: usize, j: usize| {
            let by_offsets =
                (offset[i] * ratios[j].stderr).abs() + (offset[j] * ratios[i].stderr).abs();
            product(i, j)
                .stderr
                .hypot(by_offsets)
                .hypot(64.0 * f64::EPSILON * product(i, j).deviation)
        };
        let in_units = |entry: &dyn Fn(usize, usize) -> f64| {
            Matrix::from_fn(dim, dim, |i, j| entry(i, j) * (units[i] * units[j]))
        };
        BoxMoments {
            mean_stderr: Vector::from_fn(dim, |axis, _| {
                (units[axis] * ratios[axis].stderr).hypot(rounding(axis))
            }),
            cov_stderr: in_units(&cov_stderr),
            cov: in_units(&|i, j| product(i, j).value - offset[i] * offset[j]),
            mean,
            estimate: integral,
        }
    }
}

/// The place of a pair with `j <= i`, row after row.
fn pair_index(i: usize, j: usize) -> usize {
    i * (i + 1) / 2 + j
}

impl Estimator for Weighted {
    type Context = ();

    fn profile(&self) -> Profile {
        let plain = Profile::new(Method::Sequential, 2.0 * BLOCK as f64, self.point_cost());
        let plain = Profile { quasi_random: true, ..plain };
        // A row with no control skews so small a run: 1 of its variances in 2,700 was 6 errors off.
        if self.controls.len() < self.stages.rank().max(1) {
            return plain;
        }
        Profile { least_effort: BLOCK as f64, replicas: CONTROLLED_REPLICAS, ..plain }
    }

    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        // With controls, nearly all the error can lie in a thin layer at a seldom broken limit.
        UNSEEN_POINTS * self.controls.gain / (count * effort)
    }

    fn usable_effort(&self, wanted: f64) -> f64 {
        f64::from(Lattice::at_most(wanted).size)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let lattice = Lattice::at_most(effort);
        let points = self.points(lattice, suits_quintic(lattice, self.lattice_dim()), seed);
        let dim = self.center.len();
        let sums = Sums::of(self, &points, dim, run)?;
        let offsets = self.controls.offsets(&sums, dim);
        let mut products = self.controls.products(&sums, run)?;
        add_scaled(products.as_mut_slice(), sums.inverse_squared_scales, self.free_cov.as_slice());
        let variances = products.diagonal() - offsets.component_mul(&offsets);
        // The variances only scale the tolerance. No point stands out, since the weights are bounded.
        let component = |mean: f64, variance: f64| Component {
            mean,
            variance,
            strongest: Point { weight: 0.0, value: mean },
        };
        let mut vector = Vec::with_capacity(dim + pair_index(dim, 0));
        vector.extend((0..dim).map(|axis| component(offsets[axis], variances[axis].max(0.0))));
        for i in 0..dim {
            let row = products.as_slice()[i..].iter().step_by(dim);
            let entries = izip!(&column(&products, i)[..=i], row, variances.as_slice());
            let own = variances[i];
            vector
                .extend(entries.map(|(a, b, other)| component(0.5 * (a + b), (own * other).abs())));
        }
        let log_count = effort.ln();
        let weights = sums.weights;
        Ok(vec![
            Replica::new(weights.log_sum() - log_count, weights.log_largest - log_count, effort)
                .carrying(vector),
        ])
    }
}
