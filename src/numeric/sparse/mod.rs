//! Sparse factorisations by faer, and sparse rows that are substituted into each other.

mod cholesky;
mod normal;
mod projector;
mod rows;

pub use cholesky::{Analysis, Cholesky};
pub use projector::{Projection, Projector};
pub use rows::{Coefficient, Rows};

/// The nonzero `(column, coefficient)` pairs of a row, in order.
pub type SparseRow = Vec<(usize, f64)>;

/// The product of a row with a vector.
pub fn row_times(row: &[(usize, f64)], vector: &[f64]) -> f64 {
    row.iter().map(|&(column, coefficient)| coefficient * vector[column]).sum()
}
