//! Factorisations of a few rows in double-double arithmetic.
//!
//! The mass between nearly dependent rows is proportional to an angle that cancels in doubles. Here
//! every entry of a factor keeps its own relative accuracy, which quadrature's error bound assumes.

use nalgebra::{DMatrix, DVectorViewMut};

use super::pivoted::{Factorization, Reflections, Row};
use crate::numeric::double_double::DoubleDouble;
use crate::{Matrix, Result, Run};

/// Vectors, one a column.
pub type PreciseMatrix = DMatrix<DoubleDouble>;

/// The inner product of two columns.
pub fn inner(a: &PreciseMatrix, i: usize, b: &PreciseMatrix, j: usize) -> DoubleDouble {
    (0..a.nrows()).map(|axis| a[(axis, i)] * b[(axis, j)]).sum()
}

/// The power of two at or below a size, by which a division is exact.
pub fn binary_unit(size: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    f64::from_bits(size.max(f64::MIN_POSITIVE).to_bits() & EXPONENT)
}

/// Scales every column but those of zeros to length 1, and returns the lengths that they had.
pub fn normalize(vectors: &mut PreciseMatrix) -> Vec<f64> {
    let normalize = |mut vector: DVectorViewMut<DoubleDouble>| {
        let unit = binary_unit(vector.iter().fold(0.0, |most, x| x.rounded().abs().max(most)));
        vector.apply(|entry| *entry = *entry * unit.recip().into());
        let length = vector.iter().map(|&entry| entry * entry).sum::<DoubleDouble>().sqrt();
        if length.rounded() > 0.0 {
            let inverse = DoubleDouble::from(1.0) / length;
            vector.apply(|entry| *entry = *entry * inverse);
        }
        unit * length.rounded()
    };
    vectors.column_iter_mut().map(normalize).collect()
}

/// Unit vectors with the correlations of a symmetric `cov`, with one axis for each of the pivots.
/// `None` if a pivot has no variance left.
pub fn cholesky(cov: &Matrix, pivots: &[usize]) -> Option<PreciseMatrix> {
    let units = cov.map_diagonal(|variance| binary_unit(variance.sqrt()));
    let mut root = PreciseMatrix::from_element(pivots.len(), cov.ncols(), DoubleDouble::default());
    for (stage, &pivot) in pivots.iter().enumerate() {
        let left = |root: &PreciseMatrix, row: usize| {
            let explained: DoubleDouble =
                (0..stage).map(|axis| root[(axis, row)] * root[(axis, pivot)]).sum();
            DoubleDouble::from(cov[(row, pivot)] / units[row] / units[pivot]) - explained
        };
        let variance = Some(left(&root, pivot)).filter(|variance| variance.rounded() > 0.0)?;
        let deviation = variance.sqrt();
        for row in (0..cov.ncols()).filter(|row| !pivots[..stage].contains(row)) {
            root[(stage, row)] = left(&root, row) / deviation;
        }
    }
    normalize(&mut root);
    Some(root)
}

/// The modified Gram-Schmidt process.
pub struct GramSchmidt {
    /// What the pivots so far leave of each vector.
    residuals: PreciseMatrix,
    /// One row for each stage.
    coefficients: PreciseMatrix,
}

impl GramSchmidt {
    /// Before its first stage.
    pub fn new(vectors: PreciseMatrix) -> Self {
        let count = vectors.ncols();
        let coefficients = PreciseMatrix::from_element(count, count, DoubleDouble::default());
        Self { residuals: vectors, coefficients }
    }

    /// Vectors with the same inner products, and only as many entries as there are vectors.
    pub fn compressed(mut self) -> PreciseMatrix {
        (0..self.residuals.ncols()).for_each(|stage| self.project_out(stage, stage));
        self.coefficients
    }

    /// Takes the direction of the residual at `position` out of it and all later ones.
    fn project_out(&mut self, stage: usize, position: usize) {
        let mut axis = self.residuals.columns(position, 1).into_owned();
        normalize(&mut axis);
        for later in position..self.residuals.ncols() {
            let coefficient = inner(&axis, 0, &self.residuals, later);
            self.coefficients[(stage, later)] = coefficient;
            for (entry, &along) in self.residuals.column_mut(later).iter_mut().zip(&axis) {
                *entry = *entry - coefficient * along;
            }
        }
    }
}

impl Factorization for GramSchmidt {
    // The vectors were doubles once, and carry that rounding.
    const SPANNED: f64 = Reflections::SPANNED;
    const GIVES_UP_IF_SINGULAR: bool = false;

    fn swap(&mut self, a: usize, b: usize) {
        self.residuals.swap_columns(a, b);
        self.coefficients.swap_columns(a, b);
    }

    fn eliminate(
        &mut self,
        stage: usize,
        position: usize,
        rows: &mut [Row],
        _: &Run,
    ) -> Result<()> {
        self.project_out(stage, position);
        for (position, row) in rows.iter_mut().enumerate().skip(position) {
            row.coefficient = self.coefficient(position, stage);
            row.variance =
                self.residuals.column(position).iter().map(|x| x.rounded().powi(2)).sum();
        }
        Ok(())
    }

    fn coefficient(&self, position: usize, stage: usize) -> f64 {
        self.coefficients[(stage, position)].rounded()
    }
}
