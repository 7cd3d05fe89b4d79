//! A small box in standard form, its sections, and their probabilities.

use crate::numeric::double_double::DoubleDouble;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::column;
use crate::numeric::normal::log_masses;
use crate::numeric::precise;
use crate::quadrature::{
    Attempt, MAX_RANK, Quadrature, SmallBox, Wedge, attempts, boxes, intervals, polyhedron,
};
use crate::{Matrix, Result, Run};

/// The relative error asked of the fast rule, where the careful one can stand in for it.
pub const TOLERANCE: f64 = 1e-12;
/// That asked of the sections of a larger box.
const SECTION_TOLERANCE: f64 = 1e-7;
/// On a narrower interval the terms of the two limits cancel, so the gradient is taken on one this
/// wide, in units over which the density changes. Either effect costs about the seventh digit.
const MIN_WIDTH: f64 = 1e-3;

/// A standardised box, in as many leading entries as it has variables.
#[derive(Clone, Copy)]
pub struct Standard<const N: usize> {
    pub limits: [Interval; N],
    pub correlation: [[f64; N]; N],
}

/// One minus the square, without cancellation.
pub fn unexplained(correlation: f64) -> f64 {
    (1.0 - correlation) * (1.0 + correlation)
}

impl<const N: usize> Standard<N> {
    /// The Cholesky factor of the leading correlations; not definite if a diagonal entry is not
    /// positive.
    #[inline(always)]
    pub fn factor(&self, dim: usize) -> [[f64; N]; N] {
        let mut factor = [[0.0; N]; N];
        for i in 0..dim {
            factor[i][0] = self.correlation[i][0];
            for j in 1..=i {
                let first = (-factor[i][0]).mul_add(factor[j][0], self.correlation[i][j]);
                let rest = (1..j).fold(first, |rest, k| rest - factor[i][k] * factor[j][k]);
                factor[i][j] = if j < i { rest / factor[j][j] } else { rest.sqrt() };
            }
        }
        factor
    }

    /// Unit vectors, one a column, with the leading correlations.
    pub fn normals(&self, dim: usize) -> Matrix {
        let factor = self.factor(dim);
        Matrix::from_fn(dim, dim, |axis, row| factor[row][axis])
    }

    /// The same from the covariance as it was given, with the digits that correlations lose near ±1.
    pub fn precise_normals(&self, cov: &[f64]) -> Matrix {
        let entry = |i: usize, j: usize| cov[i * N + j] + 0.5 * (cov[j * N + i] - cov[i * N + j]);
        let cov = Matrix::from_fn(N, N, |i, j| entry(i.max(j), i.min(j)));
        let rough = self.normals(N);
        let mut pivots: [usize; N] = std::array::from_fn(|i| i);
        if let Some(wedge) = Wedge::thinnest(N, |i| column(&rough, i)) {
            pivots.swap(0, wedge.first);
        }
        precise::cholesky(&cov, &pivots).map_or(rough, |root| root.map(DoubleDouble::rounded))
    }

    /// The square root of the determinant, or NaN.
    pub fn volume(&self) -> f64 {
        let factor = self.factor(N);
        (0..N).map(|i| factor[i][i]).product()
    }

    /// The determinant to an absolute rounding, without the roots of a factor; 0 unless definite.
    #[inline(always)]
    pub fn rough_determinant(&self) -> f64 {
        let mut rest = self.correlation;
        let mut determinant = 1.0;
        for k in 1..N {
            let inverse = if k == 1 { 1.0 } else { rest[k - 1][k - 1].recip() };
            for i in k..N {
                for j in k..=i {
                    rest[i][j] -= rest[i][k - 1] * rest[j][k - 1] * inverse;
                }
            }
            determinant *= rest[k][k].max(0.0);
        }
        determinant
    }

    /// By the rule that always answers, in as many variables as there are `normals`.
    pub fn careful_probability(&self, normals: &Matrix, run: &Run) -> Result<Quadrature> {
        run.check()?;
        polyhedron(normals, &self.limits[..normals.ncols()], run)
    }

    /// The box of the other variables, in their order, given that this one of `dim` is at `value`.
    #[inline(always)]
    pub fn given(&self, dim: usize, variable: usize, value: f64) -> Self {
        let mut rest = *self;
        let along = &self.correlation[variable];
        let mut scale = [0.0; N];
        for i in 0..dim - 1 {
            let own = i + usize::from(i >= variable);
            scale[i] = 1.0 / unexplained(along[own]).sqrt();
            rest.limits[i] = self.limits[own].minus(along[own] * value).times(scale[i]);
            for j in 0..i {
                let other = j + usize::from(j >= variable);
                let covariance = self.correlation[own][other] - along[own] * along[other];
                let most = 1.0 - f64::EPSILON;
                let correlation = (covariance * scale[i] * scale[j]).clamp(-most, most);
                (rest.correlation[i][j], rest.correlation[j][i]) = (correlation, correlation);
            }
        }
        rest
    }

    /// The box with its limits multiplied by that factor.
    pub fn scaled(&self, factor: f64) -> Self {
        Self { limits: self.limits.map(|limits| limits.times(factor)), ..*self }
    }

    /// The finite limits of a variable: -1 for the lower or 1 for the upper, and the value.
    pub fn ends(&self, variable: usize) -> impl Iterator<Item = (f64, f64)> + use<N> {
        let Interval { lower, upper, .. } = self.limits[variable];
        [(-1.0, lower), (1.0, upper)].into_iter().filter(|(_, value)| value.is_finite())
    }

    /// The box with no interval below [`MIN_WIDTH`], if it had one.
    pub fn widened(&self) -> Option<Self> {
        let mut wide = *self;
        let mut changed = false;
        for limits in wide.limits.iter_mut().filter(|limits| limits.width < MIN_WIDTH) {
            let middle = limits.lower + 0.5 * limits.width;
            let least = MIN_WIDTH * self.volume() / middle.abs().max(1.0);
            let around = Interval::new(middle - 0.5 * least, middle + 0.5 * least);
            if limits.width < around.width {
                *limits = around;
                changed = true;
            }
        }
        changed.then_some(wide)
    }
}

/// The probabilities of boxes in up to three leading variables. Where the fast rule declines,
/// `normals` gives unit vectors with the correlations of the case of that index.
pub fn probabilities<const N: usize>(
    dim: usize,
    cases: &[Standard<N>],
    normals: impl Fn(usize) -> Matrix,
    run: &Run,
) -> Result<Vec<Quadrature>> {
    if dim == 1 {
        return Ok(intervals(cases.iter().map(|case| case.limits[0])));
    }
    let mut fast = vec![None; cases.len()];
    boxes(dim, &small_boxes(cases), TOLERANCE, &mut fast);
    let or_careful = |(index, fast): (usize, Option<Quadrature>)| {
        fast.map_or_else(|| cases[index].careful_probability(&normals(index), run), Ok)
    };
    fast.into_iter().enumerate().map(or_careful).collect()
}

/// The log probabilities of the sections that make up a gradient, which needs no error bound.
pub fn log_values<const N: usize>(
    dim: usize,
    cases: &[Standard<N>],
    run: &Run,
) -> Result<Vec<f64>> {
    let mut logs = vec![0.0; cases.len()];
    if dim == 1 {
        log_masses(&cases.iter().map(|case| case.limits[0]).collect::<Vec<_>>(), &mut logs);
    } else if N > MAX_RANK {
        // The whole box did not cancel, so a section that does is too small to matter.
        let report = |index: usize, attempt: Attempt| logs[index] = attempt.value.ln();
        attempts(dim, &small_boxes(cases), SECTION_TOLERANCE, report);
    } else if dim > 1 {
        let found = probabilities(dim, cases, |index| cases[index].normals(dim), run)?;
        logs = found.iter().map(|found| found.log_value).collect();
    }
    Ok(logs)
}

pub fn small_boxes<const N: usize>(cases: &[Standard<N>]) -> Vec<SmallBox> {
    let mut small = vec![SmallBox::default(); cases.len()];
    for (small, case) in small.iter_mut().zip(cases) {
        for i in 0..N {
            small.limits[i] = case.limits[i];
            small.correlation[i][..N].copy_from_slice(&case.correlation[i]);
        }
    }
    small
}
