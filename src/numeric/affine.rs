//! Affine maps between coordinate systems.

use serde::{Deserialize, Serialize};

use super::linalg::{Matrix, Vector, add_product, columns, log_determinant, product, view};
use crate::{Result, Run};

/// The map `y ↦ matrix · y + shift`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Affine {
    /// The linear part.
    pub matrix: Matrix,
    /// The image of the origin.
    pub shift: Vector,
}

impl Affine {
    /// The map that moves the origin to `shift`.
    pub fn translation(shift: Vector) -> Self {
        Self { matrix: Matrix::identity(shift.len(), shift.len()), shift }
    }

    /// The map that multiplies by `factor`.
    pub fn scaling(dim: usize, factor: f64) -> Self {
        Self { matrix: Matrix::from_diagonal_element(dim, dim, factor), shift: Vector::zeros(dim) }
    }

    /// Writes the images of `count` consecutive points to `out`.
    pub fn apply(&self, points: &[f64], count: usize, out: &mut [f64]) {
        for image in out.chunks_exact_mut(self.shift.len().max(1)) {
            image.copy_from_slice(self.shift.as_slice());
        }
        add_product(out, 1.0, view(&self.matrix), columns(points, self.matrix.ncols(), count));
    }

    /// The log of the factor by which a square map multiplies volumes.
    pub fn log_determinant(&self) -> f64 {
        log_determinant(&self.matrix)
    }

    /// The map that applies `first`, then this one.
    pub fn after(&self, first: &Self, run: &Run) -> Result<Self> {
        let matrix = product(view(&self.matrix), view(&first.matrix), run)?;
        Ok(Self { matrix, shift: &self.matrix * &first.shift + &self.shift })
    }
}
