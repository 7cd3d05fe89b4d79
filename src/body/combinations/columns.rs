//! A hull or a zonotope, as the linear program sees both.

use super::panels::{Panels, padded};
use crate::Matrix;
use crate::body::Costs;
use crate::numeric::linalg::column;
use crate::numeric::simd::dot;

/// The points `x` with `lift(x) = Σ λ_j column_j` and `lower_j <= λ_j <= upper_j`.
///
/// The columns have length 1 and the body a size of about 1, so tolerances are plain numbers.
#[derive(Clone, Debug)]
pub struct Columns {
    /// The body's dimension.
    pub dim: usize,
    /// One more than `dim` for a hull, whose last equation makes the coefficients sum to 1.
    pub rows: usize,
    /// The length, in the caller's coordinates, that counts as 1.
    pub unit: f64,
    /// The lifted origin.
    pub origin: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// One column a row, for products with all of them.
    pub transposed: Panels,
    matrix: Matrix,
}

impl Columns {
    pub fn convex(points: Matrix) -> Self {
        let dim = points.nrows();
        let unit = points.norm() / (points.ncols() as f64).sqrt();
        // The new coordinate is as large as a typical old one, which keeps the columns white.
        let lift = 1.0 / (dim as f64).sqrt();
        let lifted = (points / unit).insert_row(dim, lift);
        let mut columns = Self::new(&lifted, dim, unit, 0.0);
        columns.origin[dim] = lift;
        columns
    }

    pub fn symmetric(generators: Matrix) -> Self {
        let dim = generators.nrows();
        let unit = generators.norm();
        Self::new(&(generators / unit), dim, unit, -1.0)
    }

    /// Takes columns with coefficients from `least` to 1.
    fn new(given: &Matrix, dim: usize, unit: f64, least: f64) -> Self {
        let rows = given.nrows();
        let kept: Vec<_> = given.column_iter().filter(|column| column.norm() > 0.0).collect();
        let mut matrix = Matrix::zeros(padded(rows), kept.len());
        let mut transposed = Panels::zeros(kept.len(), rows);
        let mut upper = vec![0.0; padded(kept.len())];
        for (index, column) in kept.iter().enumerate() {
            upper[index] = column.norm();
            let column = column / upper[index];
            matrix.view_mut((0, index), (rows, 1)).copy_from(&column);
            transposed.set_row(index, column.iter().copied());
        }
        let lower = upper.iter().map(|upper| least * upper).collect();
        Self { dim, rows, unit, origin: vec![0.0; padded(rows)], lower, upper, transposed, matrix }
    }

    pub fn count(&self) -> usize {
        self.matrix.ncols()
    }

    #[inline(always)]
    pub fn column(&self, index: usize) -> &[f64] {
        column(&self.matrix, index)
    }

    /// For a hull, sets the lifted coordinate of a normal so that its plane touches the body.
    #[inline(always)]
    pub fn touch(&self, normal: &mut [f64]) {
        if self.rows > self.dim {
            let mut reach = 0.0_f64;
            for index in 0..self.count() {
                let column = self.column(index);
                reach = reach.max(dot(column, normal) / column[self.dim]);
            }
            normal[self.dim] = -reach;
        }
    }

    pub fn costs(&self) -> Costs {
        Costs::of_combinations(self.rows, self.count())
    }
}
