//! The Cholesky factor of a correlation matrix in the given order, and its derivative.
//!
//! A variable is faint once the earlier ones all but determine it. It is then taken
//! at once, so that it loads on no later axis. If they determine it wholly, it gets no axis of its own.

use crate::numeric::linalg::{Triangle, column, column_mut, gram, product, transposed, view};
use crate::numeric::semidefinite::{self, HARMLESS, Root};
use crate::numeric::simd::{add_scaled, dot};
use crate::{Matrix, Result, Run};

/// A variable with no more conditional variance than this is all but determined. A larger threshold
/// would lessen the noise of gradients, but gives heavy-tailed weights where limits are narrow or conflict.
pub const FAINT_VARIANCE: f64 = semidefinite::ROUNDING;
/// The error of a correlation in double precision, with a margin.
const ENTRY_ERROR: f64 = 16.0 * f64::EPSILON;
/// A factor is stable if it misses no correlation by more than single precision explains.
const MAX_MISFIT: f64 = 10.0 * semidefinite::ROUNDING;

impl Root {
    /// Pivots only if the given order is unstable, since a change of order is a jump in an estimate.
    pub fn in_order(correlation: &Matrix, max_rank: usize, run: &Run) -> Result<Self> {
        let size = correlation.nrows();
        if size <= max_rank
            && let Some(factor) = Triangle::cholesky(correlation.clone(), run)?
            && factor.0.diagonal().min().powi(2) > FAINT_VARIANCE
        {
            return Ok(Self { vectors: factor.0.transpose(), pivots: (0..size).collect() });
        }
        let root = Self::without_pivoting(correlation, max_rank.min(size), run)?;
        let misfit = (gram(transposed(&root.vectors), run)? - correlation).amax();
        if misfit <= HARMLESS {
            return Ok(root);
        }
        // This also refuses a matrix that is no covariance.
        let pivoted = Self::new(correlation, run)?;
        Ok(if misfit <= MAX_MISFIT { root } else { pivoted })
    }

    /// In the given order but for faint variables, however unstable that is.
    pub fn without_pivoting(correlation: &Matrix, max_rank: usize, run: &Run) -> Result<Self> {
        let size = correlation.nrows();
        let mut vectors = Matrix::zeros(max_rank, size);
        let mut pivots = Vec::new();
        let mut left: Vec<usize> = (0..size).collect();
        let mut variances = vec![1.0; size];
        let mut pacer = run.pacer(crate::cost::cholesky_column(max_rank, size));
        while !left.is_empty() && pivots.len() < max_rank {
            pacer.tick()?;
            let faint = left.iter().position(|&variable| variances[variable] <= FAINT_VARIANCE);
            let pivot = left.remove(faint.unwrap_or(0));
            let axis = pivots.len();
            let own = column(&vectors, pivot)[..axis].to_vec();
            if faint.is_some() && variances[pivot] <= rounding_of(&own, &vectors, &pivots) {
                continue;
            }
            let deviation = variances[pivot].sqrt();
            vectors[(axis, pivot)] = deviation;
            pivots.push(pivot);
            for &other in &left {
                let explained = dot(&own, &column(&vectors, other)[..axis]);
                vectors[(axis, other)] = (correlation[(other, pivot)] - explained) / deviation;
                variances[other] -= vectors[(axis, other)].powi(2);
            }
        }
        Ok(Self { vectors: vectors.resize_vertically(pivots.len(), 0.0), pivots })
    }

    /// Of the axis's own variable, given the earlier axes.
    pub fn variance(&self, axis: usize) -> f64 {
        self.vectors[(axis, self.pivots[axis])].powi(2)
    }

    /// The symmetric gradient in the correlations from that in the vectors, for changes that keep
    /// the rank.
    pub fn pull_back(&self, by_vectors: &Matrix, run: &Run) -> Result<Matrix> {
        let size = self.vectors.ncols();
        let of_pivots = |matrix: &Matrix| matrix.select_columns(&self.pivots).transpose();
        let factor = Triangle(of_pivots(&self.vectors));
        let mut by_factor = of_pivots(by_vectors);
        let mut gradient = Matrix::zeros(size, size);
        if self.pivots.len() < size {
            // Any other vector is `factor⁻¹` times its correlations with the pivots.
            let mut by_links = by_vectors.clone();
            self.pivots.iter().for_each(|&pivot| column_mut(&mut by_links, pivot).fill(0.0));
            factor.solve_transposed(&mut by_links, run)?;
            by_factor -= product(view(&by_links), transposed(&self.vectors), run)?;
            for (axis, &pivot) in self.pivots.iter().enumerate() {
                for variable in 0..size {
                    gradient[(pivot, variable)] += 0.5 * by_links[(axis, variable)];
                    gradient[(variable, pivot)] += 0.5 * by_links[(axis, variable)];
                }
            }
        }
        let by_pivots = factor.pull_back(&by_factor, run)?;
        for (j, &other) in self.pivots.iter().enumerate() {
            for (i, &pivot) in self.pivots.iter().enumerate() {
                gradient[(pivot, other)] = by_pivots[(i, j)];
            }
        }
        Ok(gradient)
    }
}

/// The error of a variable's conditional variance: that of a correlation, times the square of the
/// size of its regression on the pivots.
fn rounding_of(loadings: &[f64], vectors: &Matrix, pivots: &[usize]) -> f64 {
    let mut rest = loadings.to_vec();
    let mut size = 1.0;
    for (axis, &pivot) in pivots.iter().enumerate().rev() {
        let coefficient = rest[axis] / vectors[(axis, pivot)];
        add_scaled(&mut rest[..axis], -coefficient, column(vectors, pivot));
        size += coefficient.abs();
    }
    ENTRY_ERROR * size * size
}
