//! Moments from weighted tilted points on shifted lattices.
//!
//! A replica carries the offsets of the coordinates from a centre, and their products. The covariance is
//! that of all weighted points together, so it is positive semidefinite.

use serde::{Deserialize, Serialize};

use super::{BoxMoments, Member};
use crate::estimate::component::{Component, Point};
use crate::estimate::driver::{Estimator, Goal, Job, Profile, VectorEstimate, estimate_vector};
use crate::estimate::replicas::Replica;
use crate::estimate::{Method, Shortfall};
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::lattice::Lattice;
use crate::numeric::linalg::{add_product, columns, gram, set_product, view};
use crate::numeric::precise::binary_unit;
use crate::numeric::random::Seed;
use crate::numeric::simd::*;
use crate::numeric::weights::Tally;
use crate::sequential::kernel::Block;
use crate::sequential::points::{ShiftedLattice, suits_quintic};
use crate::sequential::scale::Scale;
use crate::truncated::kernel::propose;
use crate::truncated::{Frames, Stages, Tilt};
use crate::{Error, Matrix, Result, Run, Vector, cost};

/// The points that find the centre, and show how even the weights are.
const PILOT_POINTS: f64 = 256.0;
/// With a smaller share of effective points a walk is faster.
const MIN_EFFECTIVE_SHARE: f64 = 0.06;
/// Beyond this the replicas' vectors take more than 100 MB.
const MAX_DIM: usize = 300;

#[derive(Serialize, Deserialize)]
pub struct Weighted {
    stages: Stages,
    tilt: Tilt,
    scale: Option<Scale>,
    /// Of each coordinate, in which the loadings and all below are. Fourth powers must not underflow.
    units: Vector,
    /// Less the given mean.
    center: Vector,
    /// What the variables that no limit involves add to the covariance, at a scale of 1.
    free_cov: Matrix,
}

/// `None` if the method declines the box.
pub fn by_weights(
    member: Member,
    frames: &mut Frames,
    goal: Goal,
    run: &Run,
) -> Result<Option<BoxMoments>> {
    let Some(mut stages) = Stages::new(member, frames, run)? else { return Ok(None) };
    // A coordinate that is held would otherwise vary by rounding, which no number of points resolves.
    (0..member.dim())
        .filter(|&axis| member.pins(axis))
        .for_each(|axis| stages.loadings.fill_column(axis, 0.0));
    let tail_power = tail_power(&stages)?;
    let tilt = if member.dim() <= MAX_DIM { Tilt::minimax(&stages, run)? } else { None };
    let Some((tilt, tail_power)) = tilt.zip(tail_power) else { return Ok(None) };
    let mut weighted = Weighted::new(stages, tilt, tail_power, run)?;

    let lattice = Lattice::at_most(PILOT_POINTS);
    let pilot = weighted.sums(lattice, false, goal.pilot_seed(), run)?;
    if pilot.weights.effective_size() < MIN_EFFECTIVE_SHARE * f64::from(lattice.size) {
        return Ok(None);
    }
    weighted.center = pilot.offsets / pilot.total;
    let found = estimate_vector(&weighted, &(), goal, f64::from(lattice.size), run)?;
    let is_uneven = found.integral.shortfall == Some(Shortfall::UnevenWeights);
    Ok((!is_uneven).then(|| weighted.moments(found, member).with_pins(member)))
}

/// The power of a Student t's scale to which the weights times the squared coordinates fall, as it nears
/// 0. `None` if only the presolve can tell whether that is positive.
fn tail_power(stages: &Stages) -> Result<Option<f64>> {
    let is_closed = |&stage: &usize| stages.intervals[stages.pivot_of(stage)].width.is_finite();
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

/// Over the points of one shifted lattice, each times its weight.
struct Sums {
    weights: Tally,
    /// The sum of the weights, in the unit of the sums below.
    total: f64,
    offsets: Vector,
    products: Matrix,
    inverse_squared_scales: f64,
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
        Ok(Self { center: Vector::zeros(free_cov.nrows()), units, free_cov, stages, tilt, scale })
    }

    fn lattice_dim(&self) -> usize {
        self.stages.rank() + usize::from(self.scale.is_some())
    }

    fn sums(&self, lattice: Lattice, is_quintic: bool, seed: Seed, run: &Run) -> Result<Sums> {
        // Small scales give the largest offsets, which would skew the replicas under the tent.
        let folds_smoothly = |index: usize| is_quintic || (index == 0 && self.scale.is_some());
        let mut points = ShiftedLattice::new(lattice, self.lattice_dim(), folds_smoothly);
        points.shift(&mut seed.stream());
        vectorized!(simd => sums(simd, self, &points, run))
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
        let cost = self.stages.cost() + cost::point_moments(self.center.len(), self.stages.rank());
        Profile { quasi_random: true, ..Profile::new(Method::Sequential, 2.0 * BLOCK as f64, cost) }
    }

    fn usable_effort(&self, wanted: f64) -> f64 {
        f64::from(Lattice::at_most(wanted).size)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let lattice = Lattice::at_most(effort);
        let sums = self.sums(lattice, suits_quintic(lattice, self.lattice_dim()), seed, run)?;
        let offsets = sums.offsets / sums.total;
        let products = (sums.products + &self.free_cov * sums.inverse_squared_scales) / sums.total;
        let variances = products.diagonal() - offsets.component_mul(&offsets);
        // The variances only scale the tolerance. No point stands out, since the weights are bounded.
        let component = |mean: f64, variance: f64| Component {
            mean,
            variance,
            strongest: Point { weight: 0.0, value: mean },
        };
        let dim = offsets.len();
        let mut vector = Vec::with_capacity(dim + pair_index(dim, 0));
        vector.extend((0..dim).map(|axis| component(offsets[axis], variances[axis].max(0.0))));
        for i in 0..dim {
            vector.extend(
                (0..=i).map(|j| component(products[(i, j)], (variances[i] * variances[j]).abs())),
            );
        }
        let log_count = effort.ln();
        let weights = sums.weights;
        Ok(vec![
            Replica::new(weights.log_sum() - log_count, weights.log_largest - log_count, effort)
                .carrying(vector),
        ])
    }
}

#[simd]
fn sums<S: Simd>(simd: S, weighted: &Weighted, points: &ShiftedLattice, run: &Run) -> Result<Sums> {
    let Weighted { stages, tilt, center, .. } = weighted;
    let (rank, dim) = (stages.rank(), center.len());
    let zero = Lanes::splat(simd, 0.0);
    let mut block = Block::new(rank);
    let mut offsets = vec![Across([0.0; BLOCK]); dim];
    let mut sums = Sums {
        weights: Tally::default(),
        total: 0.0,
        offsets: Vector::zeros(dim),
        products: Matrix::zeros(dim, dim),
        inverse_squared_scales: 0.0,
    };
    let mut pacer = run.pacer(BLOCK as f64 * stages.cost());
    for number in 0..points.blocks() {
        pacer.tick()?;
        points.fill(number, weighted.scale.is_some(), &mut block);
        for group in 0..GROUPS {
            let (drawn, log_ratio) = match &weighted.scale {
                Some(scale) => scale.draw(block.scale.load(simd, group)),
                None => (zero + 1.0, zero),
            };
            block.scale.store(group, drawn);
            block.log_weight.store(group, block.log_weight.load(simd, group) + log_ratio);
        }
        propose(simd, stages, tilt, &mut block, GROUPS);
        let log_unit = sums.weights.log_largest;
        sums.weights.add(&block.log_weight);
        if sums.weights.log_largest == f64::NEG_INFINITY {
            continue;
        }
        sums.rescale((log_unit - sums.weights.log_largest).exp());

        // Each offset is multiplied by the root of its weight, so that one product sums them all.
        let variables = columns(bytemuck::cast_slice(&block.coordinates), BLOCK, rank);
        set_product(
            bytemuck::cast_slice_mut(&mut offsets),
            variables,
            view(&stages.loadings).get(..rank, ..),
        );
        for group in 0..GROUPS {
            let root = exp((block.log_weight.load(simd, group) - sums.weights.log_largest) * 0.5);
            let counts = root.simd_gt(0.0);
            let stretch = block.scale.load(simd, group).recip();
            sums.total += (root * root).reduce_sum();
            sums.inverse_squared_scales += (root * stretch * root * stretch).reduce_sum();
            for (axis, across) in offsets.iter_mut().enumerate() {
                let offset = counts
                    .select(across.load(simd, group).mul_sub(stretch, center[axis]) * root, zero);
                across.store(group, offset);
                sums.offsets[axis] += (offset * root).reduce_sum();
            }
        }
        let offsets = columns(bytemuck::cast_slice(&offsets), BLOCK, dim);
        add_product(sums.products.as_mut_slice(), 1.0, offsets.transpose(), offsets);
    }
    Ok(sums)
}

impl Sums {
    fn rescale(&mut self, factor: f64) {
        if factor < 1.0 {
            self.total *= factor;
            self.offsets *= factor;
            self.products *= factor;
            self.inverse_squared_scales *= factor;
        }
    }
}
