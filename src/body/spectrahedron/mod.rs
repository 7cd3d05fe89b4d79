//! The solutions of a linear matrix inequality.

mod barrier;
mod eigen;
mod interior;
mod scaling;
#[cfg(test)]
mod tests;
mod tracer;

use super::blur::MAGNIFICATION;
use super::{Costs, Oracle, Tracer};
use crate::numeric::linalg::{columns, set_product, transposed};
use crate::numeric::simd::*;
use crate::{Matrix, Result, Vector};

/// Each diagonal entry is raised by this share of its terms, so that the boundary is inside.
const BOUNDARY: f64 = 1e-12;
/// It is also raised by this, so that a row of zeros is semidefinite. The square is still normal.
const FLOOR: f64 = 1e-100;
/// Points in one product: enough for full speed, few enough to stay in the cache.
const MAX_AT_ONCE: usize = 4 * LANES;

/// The points `x` for which `constant + Σ x_i F_i` is positive semidefinite.
#[derive(Clone, Debug)]
pub struct Spectrahedron {
    /// The number of rows of the matrices.
    order: usize,
    /// A column for each `F_i` and a last one for the constant: the lower triangle, row by row.
    terms: Matrix,
    /// The absolute values of the diagonal entries in `terms`.
    diagonals: Matrix,
    /// For each variable, a change that alters the matrix by about the size of the constant.
    units: Vector,
}

/// Where an entry of a symmetric matrix is in its packed lower triangle.
#[inline(always)]
fn packed(row: usize, column: usize) -> usize {
    let (row, column) = (row.max(column), row.min(column));
    row * (row + 1) / 2 + column
}

impl Spectrahedron {
    /// Takes a symmetric constant, and one flattened symmetric `F_i` a column.
    ///
    /// The body may be unbounded, and need not hold the origin.
    ///
    /// # Panics
    /// If the matrices are empty, or not square and of one size.
    pub fn new(constant: Matrix, coefficients: Matrix) -> Self {
        let given = constant.nrows();
        let dim = coefficients.ncols();
        assert!(given > 0 && constant.is_square(), "the constant must be a square matrix");
        assert_eq!(coefficients.nrows(), constant.len(), "the matrices must have one size");
        let mut all = coefficients.insert_column(dim, 0.0);
        all.column_mut(dim).copy_from_slice(constant.as_slice());
        let sizes = scaling::balance(&mut all, given);
        let rows = scaling::essential_rows(&all, given);

        let order = rows.len();
        let mut terms = Matrix::zeros(packed(order, 0), dim + 1);
        for (term, mut triangle) in terms.column_iter_mut().enumerate() {
            for row in 0..order {
                for column in 0..=row {
                    let entry = all[(rows[row] * given + rows[column], term)];
                    triangle[packed(row, column)] = entry * (sizes[term] / sizes[dim]);
                }
            }
        }
        let diagonals =
            Matrix::from_fn(order, dim + 1, |row, term| terms[(packed(row, row), term)].abs());
        let units = Vector::from_fn(dim, |axis, _| sizes[dim] / sizes[axis]);
        Self { order, terms, diagonals, units }
    }

    /// Tests points, with each diagonal entry raised by `allowance` times the size of its terms.
    fn are_definite(&self, points: &[f64], allowance: f64, inside: &mut [bool]) {
        let dim = self.dim();
        let entries = self.terms.nrows();
        let at_once = MAX_AT_ONCE.min(inside.len().next_multiple_of(LANES));
        // One point a lane, so that eight factorisations run as one.
        let mut factors = vec![1.0; at_once * (dim + 1)];
        let mut magnitudes = factors.clone();
        let mut matrices = vec![0.0; at_once * entries];
        let mut sizes = vec![0.0; at_once * self.order];
        for (points, inside) in points.chunks(dim * MAX_AT_ONCE).zip(inside.chunks_mut(MAX_AT_ONCE))
        {
            for (index, point) in points.chunks_exact(dim).enumerate() {
                for (out, x) in factors[index..].iter_mut().step_by(at_once).zip(point) {
                    *out = *x;
                }
            }
            magnitudes.iter_mut().zip(&factors).for_each(|(out, x)| *out = x.abs());
            set_product(
                &mut matrices,
                columns(&factors, at_once, dim + 1),
                transposed(&self.terms),
            );
            let magnitudes = columns(&magnitudes, at_once, dim + 1);
            set_product(&mut sizes, magnitudes, transposed(&self.diagonals));
            for (row, sizes) in sizes.chunks_exact(at_once).enumerate() {
                for (entry, size) in matrices[packed(row, row) * at_once..].iter_mut().zip(sizes) {
                    *entry += allowance * size + FLOOR;
                }
            }
            vectorized!(simd => factor_each(simd, &matrices, self.order, inside));
        }
    }
}

/// Says which of the interleaved packed matrices have a Cholesky factor.
#[simd]
fn factor_each<S: Simd>(simd: S, matrices: &[f64], order: usize, definite: &mut [bool]) {
    let entries = packed(order, 0);
    let at_once = matrices.len() / entries;
    // The factors of L D L', with 1 / D on the diagonal, and a last row for the current one of L D.
    let mut factors = vec![Lanes::splat(simd, 0.0); entries + order];
    let (factors, scaled) = factors.split_at_mut(entries);
    for (group, definite) in definite.chunks_mut(LANES).enumerate() {
        let mut alive = (1 << definite.len()) - 1;
        for row in 0..order {
            for column in 0..=row {
                let place = packed(row, column);
                let given = &matrices[place * at_once + group * LANES..][..LANES];
                let mut entry = Lanes::from_slice(simd, given);
                for (left, right) in scaled[..column].iter().zip(&factors[packed(column, 0)..]) {
                    entry = (-*left).mul_add(*right, entry);
                }
                scaled[column] = entry;
                factors[place] = if column < row {
                    entry * factors[packed(column, column)]
                } else {
                    Lanes::splat(simd, 1.0) / entry
                };
            }
            alive &= scaled[row].simd_gt(0.0).to_bitmask();
            if alive == 0 {
                break;
            }
        }
        for (lane, definite) in definite.iter_mut().enumerate() {
            *definite = alive >> lane & 1 == 1;
        }
    }
}

impl Oracle for Spectrahedron {
    fn dim(&self) -> usize {
        self.units.len()
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        crate::body::contains_one(self, point)
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        self.are_definite(points, BOUNDARY, inside);
        Ok(())
    }

    fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
        let mut clear = vec![false; blurred.len()];
        self.are_definite(points, -MAGNIFICATION * BOUNDARY, &mut clear);
        blurred.iter_mut().zip(clear).for_each(|(blurred, clear)| *blurred |= !clear);
        Ok(())
    }

    fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
        Some(Box::new(tracer::PencilTracer::new(self)))
    }

    fn costs(&self) -> Costs {
        Costs::of_spectrahedron(self.dim(), self.order, self.terms.len())
    }
}
