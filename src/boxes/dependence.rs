//! How the rows of a box depend on each other, held in whichever way keeps its digits.

use serde::{Deserialize, Serialize};

use crate::body::Slabs;
use crate::numeric::components::components;
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::column;
use crate::numeric::precise::PreciseMatrix;
use crate::numeric::semidefinite::{Root, correlations};
use crate::numeric::simd::dot;
use crate::quadrature::{MAX_ROWS, Node};
use crate::sequential::ordering::{Pivots, Staircase};
use crate::{Matrix, Result, Run};

/// The correlations of some rows. Scaling to unit variance would round, so it waits for
/// [`Self::staircase`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Dependence {
    Independent,
    /// Symmetric, with checked entries.
    Covariance(Matrix),
    /// Row `i` is a positive multiple of the product of column `i` with a standard normal vector.
    Normals(Matrix),
    /// The same, for rows so few that quadrature may take them.
    PreciseNormals(PreciseMatrix),
}

impl Dependence {
    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Independent => Self::Independent,
            Self::Covariance(all) => Self::Covariance(submatrix(all, rows)),
            Self::Normals(all) => Self::Normals(all.select_columns(rows)),
            Self::PreciseNormals(all) => Self::PreciseNormals(all.select_columns(rows)),
        }
    }

    /// The `count` rows in groups that are uncorrelated with each other.
    pub fn blocks(&self, count: usize) -> Vec<Vec<usize>> {
        let (matrix, offset) = match self {
            Self::Independent => return (0..count).map(|row| vec![row]).collect(),
            Self::Covariance(cov) => (cov, 0),
            Self::Normals(normals) => (normals, count),
            Self::PreciseNormals(normals) => (&normals.map(DoubleDouble::rounded), count),
        };
        // A row is linked to other rows, or to coordinates that are numbered after the rows.
        let links = |row| {
            column(matrix, row)
                .iter()
                .enumerate()
                .filter(|(_, x)| **x != 0.0)
                .map(move |(other, _)| (row, offset + other))
        };
        let mut blocks = components(offset + matrix.nrows(), (0..count).flat_map(links));
        blocks.iter_mut().for_each(|block| block.retain(|&node| node < count));
        blocks.retain(|block| !block.is_empty());
        blocks
    }

    /// The nodes of rows with these limits, if they make a Markov chain or tree.
    pub fn tree(&self, limits: &[Interval], run: &Run) -> Result<Option<Vec<Node>>> {
        let of_products = |product: &dyn Fn(usize, usize) -> f64| {
            let scales: Vec<f64> =
                (0..limits.len()).map(|row| product(row, row).powf(-0.5)).collect();
            Node::of_correlations(limits, |a, b| product(a, b) * scales[a] * scales[b], run)
        };
        let of_normals = |normals: &Matrix| match normals.nrows() < limits.len() {
            true => Ok(None),
            false => of_products(&|a, b| dot(column(normals, a), column(normals, b))),
        };
        match self {
            Self::Independent => Ok(None),
            Self::Covariance(cov) => of_products(&|a, b| cov[(a, b)]),
            Self::Normals(normals) => of_normals(normals),
            Self::PreciseNormals(normals) => of_normals(&normals.map(DoubleDouble::rounded)),
        }
    }

    /// A unit normal for each of the `count` rows, one a column.
    pub fn into_unit_normals(self, count: usize, run: &Run) -> Result<Matrix> {
        let mut normals = match self {
            Self::Independent => Matrix::identity(count, count),
            Self::Covariance(cov) => Root::new(&correlations(&cov), run)?.vectors,
            Self::Normals(normals) => normals,
            Self::PreciseNormals(normals) => normals.map(DoubleDouble::rounded),
        };
        normals.column_iter_mut().for_each(|mut normal| normal /= normal.norm());
        Ok(normals)
    }

    /// The staircase of rows with unit variance and these limits.
    pub fn staircase(self, intervals: Vec<Interval>, run: &Run) -> Result<Staircase> {
        match self {
            Self::Independent => {
                let identity = Matrix::identity(intervals.len(), intervals.len());
                Staircase::from_covariance(&identity, intervals, run)
            }
            Self::Covariance(cov) => Staircase::from_covariance(&cov, intervals, run),
            Self::PreciseNormals(normals) => Staircase::from_precise(normals, intervals, run),
            Self::Normals(normals) if intervals.len() <= MAX_ROWS => {
                Staircase::from_precise(normals.map(DoubleDouble::from), intervals, run)
            }
            Self::Normals(_) => {
                let normals = self.into_unit_normals(intervals.len(), run)?;
                let slabs = Slabs { normals, intervals }.merged();
                Staircase::from_slabs(slabs, Pivots::LeastLikely, None, run)
            }
        }
    }
}

/// The entries in these rows and the same columns.
pub fn submatrix(matrix: &Matrix, rows: &[usize]) -> Matrix {
    Matrix::from_fn(rows.len(), rows.len(), |i, j| matrix[(rows[i], rows[j])])
}
