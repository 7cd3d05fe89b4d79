//! The Cholesky factor of a correlation matrix in the given order, and its derivative.
//!
//! A variable that the earlier ones determine gets no axis of its own.

use crate::numeric::linalg::{Triangle, column, column_mut, gram, product, transposed, view};
use crate::numeric::simd::{add_scaled, dot};
use crate::orthant::semidefinite::{HARMLESS, Root};
use crate::{Matrix, Result, Run};

/// A conditional variance above this is no rounding.
const CLEAR_PIVOT: f64 = 1e-6;
/// The error of a correlation, with a margin.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

impl Root {
    /// Pivots only if the given order is unstable, since a change of order is a jump in an estimate.
    pub fn in_order(correlation: &Matrix, most_rank: usize, run: &Run) -> Result<Self> {
        let size = correlation.nrows();
        if size <= most_rank
            && let Some(factor) = Triangle::cholesky(correlation.clone(), run)?
            && factor.0.diagonal().min().powi(2) > CLEAR_PIVOT
        {
            return Ok(Self { vectors: factor.0.transpose(), pivots: (0..size).collect() });
        }
        let root = Self::skipping(correlation, most_rank.min(size), run)?;
        let misfit = (gram(transposed(&root.vectors), run)? - correlation).amax();
        if misfit <= HARMLESS { Ok(root) } else { Self::new(correlation, run) }
    }

    fn skipping(correlation: &Matrix, most_rank: usize, run: &Run) -> Result<Self> {
        let size = correlation.nrows();
        let (mut vectors, mut pivots) = (Matrix::zeros(most_rank, size), Vec::new());
        let mut pacer = run.pacer((most_rank * most_rank) as f64 / 8.0);
        for variable in 0..size {
            pacer.tick()?;
            for (axis, &pivot) in pivots.iter().enumerate() {
                let (own, other) = (column(&vectors, variable), column(&vectors, pivot));
                let explained = dot(&own[..axis], &other[..axis]);
                vectors[(axis, variable)] =
                    (correlation[(pivot, variable)] - explained) / other[axis];
            }
            let own = &column(&vectors, variable)[..pivots.len()];
            let variance = 1.0 - dot(own, own);
            let is_new = variance > CLEAR_PIVOT || variance > rounding_of(own, &vectors, &pivots);
            if is_new && pivots.len() < most_rank {
                vectors[(pivots.len(), variable)] = variance.sqrt();
                pivots.push(variable);
            }
        }
        Ok(Self { vectors: vectors.resize_vertically(pivots.len(), 0.0), pivots })
    }

    /// The symmetric gradient in the correlations from that in the vectors, for changes that keep
    /// the rank.
    pub fn pull_back(&self, by_vectors: &Matrix, run: &Run) -> Result<Matrix> {
        let size = self.vectors.ncols();
        let of_pivots = |matrix: &Matrix| matrix.select_columns(&self.pivots).transpose();
        let (factor, mut by_factor) = (Triangle(of_pivots(&self.vectors)), of_pivots(by_vectors));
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
    let (mut rest, mut size) = (loadings.to_vec(), 1.0);
    for (axis, &pivot) in pivots.iter().enumerate().rev() {
        let coefficient = rest[axis] / vectors[(axis, pivot)];
        add_scaled(&mut rest[..axis], -coefficient, column(vectors, pivot));
        size += coefficient.abs();
    }
    ROUNDING * size * size
}
