//! Control variates from the law of each limited row given all the others.
//!
//! Along the line on which only row `i` changes, the position is a cut normal with a known mean and
//! variance `vᵢ`. Its residual `rᵢ` has mean 0, and `E[rᵢ y] = E[vᵢ] mᵢ` for coordinates `y` that move by
//! `mᵢ` along the line. So `y - G r` has the mean of `y`, and `(y - G r) yᵀ + G diag(v) Mᵀ` that of
//! `y yᵀ`, for any `G`. The `G` here cancels all that is linear, so the noise of a Gaussian is gone.
//! Dellaportas and Kontoyiannis (2012) use such residuals for the means of a Gibbs sampler.

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::sums::Sums;
use crate::numeric::block::{Across, GROUPS};
use crate::numeric::interval::Interval;
use crate::numeric::linalg::in_place::{accumulate, multiply};
use crate::numeric::linalg::{Triangle, column, column_mut, transposed, view};
use crate::numeric::moments::{mean_and_variance_below, mean_and_variance_between};
use crate::numeric::simd::*;
use crate::truncated::Stages;
use crate::{Matrix, Result, Run, Vector};

/// In conditional deviations. The variance of a narrower or farther cut loses over 9 of its digits.
const MIN_WIDTH: f64 = 0.03;
const MAX_DISTANCE: f64 = 50.0;
/// Where the others all but fix a row, it meets its limit seldom and to great effect.
const MAX_GAIN: f64 = 4.0;
/// The controls are used if they leave less than these shares of the coordinates' variances: on
/// average, and for each one.
const MAX_MEAN_SHARE: f64 = 0.4;
const MAX_SHARE: f64 = 1.1;

/// One row given the others, in its conditional deviations.
#[derive(Serialize, Deserialize)]
struct Line {
    /// Of the position, before the other rows shift them.
    limits: Interval,
    /// The conditional mean is about `intercept + slope · shift`.
    intercept: f64,
    slope: f64,
}

/// Over weighted points, for one line.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct LineSums {
    shift: f64,
    mean: f64,
    variance: f64,
    /// The residual times what is not linear in the mean. This has mean 0 too.
    curved: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Controls {
    lines: Vec<Line>,
    /// In the stages' variables: a column for each line's position, and then for each one's shift.
    pub slopes: Matrix,
    /// `Mᵀ` and `Gᵀ`, with a row for each line and a column for each coordinate.
    moves: Matrix,
    gains: Matrix,
    /// The most deviations by which a typical residual moves a coordinate.
    pub gain: f64,
}

impl Controls {
    /// With no gains yet. `typical` holds a likely value of each stage's variable.
    pub fn new(stages: &Stages, typical: &[f64], run: &Run) -> Result<Self> {
        let rank = stages.rank();
        if stages.df.is_finite() || stages.intervals.len() > rank {
            return Ok(Self::default());
        }
        // Each row of the inverse is a step that changes one row by 1, and no other.
        let mut steps = Matrix::identity(rank, rank);
        stages.coefficients.solve_upper_triangular_unchecked_mut(&mut steps);
        let mut lines = Vec::with_capacity(rank);
        let (mut positions, mut shifts) = (Vec::new(), Vec::new());
        for (row, interval) in stages.intervals.iter().enumerate() {
            let length = steps.row(row).norm();
            let position = steps.row(row).transpose() / length;
            let shift = &position - stages.coefficients.column(row) * length;
            let limits = interval.times(length);
            let cut = limits.minus(-short_dot(shift.as_slice(), typical));
            if cut.width >= MIN_WIDTH && cut.lower.max(-cut.upper) <= MAX_DISTANCE {
                lines.push(Line { limits, intercept: 0.0, slope: 0.0 });
                positions.extend(&position);
                shifts.extend(&shift);
            }
        }
        let slopes = Matrix::from_vec(rank, 2 * lines.len(), [positions, shifts].concat());
        let mut moves = Matrix::default();
        let directions = transposed(&slopes).get(..lines.len(), ..);
        multiply(&mut moves, directions, view(&stages.loadings).get(..rank, ..), run)?;
        Ok(Self { lines, slopes, moves, ..Self::default() })
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// With the gains that suit a pilot, or no controls if they would not pay. The pilot has the
    /// products of the residuals too.
    pub fn fitted(mut self, pilot: &Sums, run: &Run) -> Result<Self> {
        let count = self.len();
        let variances = Vector::from_fn(count, |line, _| pilot.lines[line].variance);
        for (line, found) in self.lines.iter_mut().zip(&pilot.lines) {
            line.slope = 1.0 - found.variance;
            line.intercept = found.mean - line.slope * found.shift;
        }
        // Steps `τ` along the lines give the residuals `diag(v) P τ`, to first order. `P` has the
        // lines' inner products off its diagonal, and `1 / v` on it.
        let directions = view(&self.slopes).get(.., ..count);
        let mut precision = Matrix::default();
        multiply(&mut precision, directions.transpose(), directions, run)?;
        precision.set_diagonal(&variances.map(f64::recip));
        let Some(factor) = Triangle::cholesky(precision, run)?.filter(|_| count > 0) else {
            return Ok(Self::default());
        };
        self.gains = self.moves.clone();
        factor.solve(&mut self.gains, run)?;
        factor.solve_transposed(&mut self.gains, run)?;
        self.gains.column_iter_mut().for_each(|mut gains| gains.component_div_assign(&variances));

        let dim = self.moves.ncols();
        let cov = &pilot.products - &pilot.values * pilot.values.transpose();
        let mut pulled = Matrix::default();
        multiply(&mut pulled, view(&cov).get(dim.., dim..), view(&self.gains), run)?;
        let deviations = variances.map(f64::sqrt);
        let mut shares = Vec::with_capacity(dim);
        for axis in (0..dim).filter(|&axis| cov[(axis, axis)] > 0.0) {
            let (gains, own) = (column(&self.gains, axis), cov[(axis, axis)]);
            let removed = short_dot(gains, &column(&cov, axis)[dim..]);
            shares.push(1.0 + (short_dot(gains, column(&pulled, axis)) - 2.0 * removed) / own);
            let largest = self.gains.column(axis).component_mul(&deviations).amax();
            self.gain = self.gain.max(largest / own.sqrt());
        }
        let pays = self.gain <= MAX_GAIN
            && shares.iter().all(|&share| share < MAX_SHARE)
            && shares.iter().sum::<f64>() < MAX_MEAN_SHARE * shares.len() as f64;
        Ok(if pays { self } else { Self::default() })
    }

    /// Replaces each line's positions by its residuals, times the roots of the weights.
    #[inline(always)]
    pub fn residuals<S: Simd>(
        &self,
        simd: S,
        positions: &mut [Across],
        shifts: &[Across],
        roots: &Across,
        sums: &mut [LineSums],
    ) {
        let zero = Lanes::splat(simd, 0.0);
        for (line, positions, shifts, sums) in izip!(&self.lines, positions, shifts, sums) {
            let Interval { lower, upper, width } = line.limits;
            let mut totals = [zero; 4];
            for group in 0..GROUPS {
                let (shift, root) = (shifts.load(simd, group), roots.load(simd, group));
                let (mean, variance) = if width.is_finite() {
                    mean_and_variance_between(shift + lower, shift + upper, zero + width)
                } else {
                    let (sign, end) = if lower.is_finite() { (-1.0, lower) } else { (1.0, upper) };
                    let (mean, variance) = mean_and_variance_below((shift + end) * sign);
                    (mean * sign, variance)
                };
                let residual = positions.load(simd, group) - mean;
                positions.store(group, residual * root);
                let curved = residual * (mean - shift.mul_add(line.slope, line.intercept));
                for (total, term) in totals.iter_mut().zip([shift, mean, variance, curved]) {
                    *total = term.mul_add(root * root, *total);
                }
            }
            sums.shift += totals[0].reduce_sum();
            sums.mean += totals[1].reduce_sum();
            sums.variance += totals[2].reduce_sum();
            sums.curved += totals[3].reduce_sum();
        }
    }

    /// The controlled means of that many offsets.
    pub fn offsets(&self, sums: &Sums, dim: usize) -> Vector {
        let mut offsets = sums.values.rows(0, dim).into_owned();
        if !self.lines.is_empty() {
            offsets.gemv_tr(-1.0, &self.gains, &sums.values.rows(dim, self.len()), 1.0);
        }
        offsets
    }

    /// The controlled means of their products, which are not yet symmetric.
    pub fn products(&self, sums: &Sums, run: &Run) -> Result<Matrix> {
        let dim = sums.products.ncols();
        let mut products = Matrix::zeros(dim, dim);
        let mut excess = self.moves.clone();
        for axis in 0..dim {
            let (plain, of_residuals) = column(&sums.products, axis).split_at(dim);
            column_mut(&mut products, axis).copy_from_slice(plain);
            if !self.lines.is_empty() {
                for (entry, line, found) in
                    izip!(column_mut(&mut excess, axis), &sums.lines, of_residuals)
                {
                    *entry = *entry * (line.variance - line.curved) - found;
                }
            }
        }
        accumulate(products.as_mut_slice(), 1.0, transposed(&self.gains), view(&excess), run)?;
        Ok(products)
    }
}
