//! The covariance of the coordinates, factored so that rows of `A` can be applied to it.

use crate::boxes::limits::Cancellation;
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::linalg::{View, column};
use crate::numeric::precise::{self, PreciseMatrix, binary_unit};
use crate::numeric::semidefinite::{self, Root, check_entries, correlations, eigenvalue_rounding};
use crate::quadrature::MAX_ROWS;
use crate::{Matrix, Result, Run, Vector};

/// A checked covariance of coordinates, with the root of its correlations.
pub struct Factored {
    cov: Matrix,
    deviations: Vec<f64>,
    pub root: Root,
    eigenvalue_rounding: f64,
}

impl Factored {
    pub fn new(mut cov: Matrix, run: &Run) -> Result<Self> {
        let mut deviations = vec![0.0; cov.nrows()];
        check_entries(cov.as_mut_slice(), &mut deviations)?;
        let correlation = correlations(&cov);
        let root = Root::new(&correlation, run)?;
        Ok(Self { cov, deviations, root, eigenvalue_rounding: eigenvalue_rounding(&correlation) })
    }

    pub fn root(&self) -> Matrix {
        self.root.vectors.map_with_location(|_, index, entry| entry * self.deviations[index])
    }

    /// The root to more digits, for as many coordinates as that is cheap.
    pub fn precise_root(&self) -> PreciseMatrix {
        let is_small = self.deviations.len() <= MAX_ROWS;
        match is_small.then(|| precise::cholesky(&self.cov, &self.root.pivots)).flatten() {
            Some(mut root) => {
                for (index, mut unit) in root.column_iter_mut().enumerate() {
                    let deviation = DoubleDouble::from(self.cov[(index, index)]).sqrt();
                    unit.apply(|entry| *entry = *entry * deviation);
                }
                root
            }
            None => self.root().map(DoubleDouble::from),
        }
    }

    /// Of the product with that normal, which has that `deviation`.
    pub fn cancellation(&self, normals: View, row: usize, deviation: f64) -> Cancellation {
        let term = |axis: usize, _| normals[(axis, row)].abs() * self.deviations[axis];
        let terms = Vector::from_fn(self.deviations.len(), term);
        let spread = terms.sum();
        let unit = binary_unit(terms.amax());
        let length = unit * (terms / unit).norm();
        let noise = self.eigenvalue_rounding.sqrt() * length;
        // A constant's covariance with every coordinate is rounding too. That shows a real variation
        // at its first power, where the variance shows it only at its second.
        let is_unrelated = |other: usize| {
            let terms = normals.col(row).iter().zip(column(&self.cov, other));
            let covariance: f64 = terms.map(|(entry, cov)| entry / unit * cov).sum();
            covariance.abs() <= semidefinite::ROUNDING * self.deviations[other] * (spread / unit)
        };
        let may_be_constant = deviation < noise && (0..self.deviations.len()).all(is_unrelated);
        Cancellation { spread, noise: if may_be_constant { noise } else { 0.0 } }
    }
}
