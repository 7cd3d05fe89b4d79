//! Checks a whole covariance, of which a member's reduction may keep only a part.

use crate::numeric::linalg::in_place::reset;
use crate::numeric::linalg::{ReusableFactor, gram, transposed};
use crate::numeric::semidefinite::{Root, check_entries, correlations};
use crate::{Matrix, Result, Run};

/// A matrix that this share of its variances makes definite is semidefinite in double precision.
const RIDGE: f64 = 1e-13;

/// A symmetric positive semidefinite matrix, in memory that serves one after another.
#[derive(Default)]
pub struct CheckedCovariance {
    pub matrix: Matrix,
    deviations: Vec<f64>,
    factor: ReusableFactor,
}

impl CheckedCovariance {
    /// Refuses entries that are no covariance, even allowing for single precision.
    pub fn read(&mut self, entries: &[f64], dim: usize, run: &Run) -> Result<()> {
        reset(&mut self.matrix, dim, dim);
        self.matrix.copy_from_slice(entries);
        self.deviations.resize(dim, 0.0);
        check_entries(self.matrix.as_mut_slice(), &mut self.deviations)?;
        let cov = self.matrix.as_slice();
        let is_diagonal = (0..dim).all(|j| cov[j * dim..][..j].iter().all(|&entry| entry == 0.0));
        let lifted = |i: usize, j: usize| match cov[j * dim + i] {
            entry if i != j => entry,
            0.0 => 1.0,
            variance => variance * (1.0 + RIDGE),
        };
        if is_diagonal || self.factor.factor(dim, lifted, run)? {
            return Ok(());
        }
        // Differences and conditioning would magnify a slightly negative eigenvalue, so it goes now.
        let mut root = Root::new(&correlations(&self.matrix), run)?.vectors;
        for (mut vector, &deviation) in root.column_iter_mut().zip(&self.deviations) {
            vector *= deviation;
        }
        self.matrix = gram(transposed(&root), run)?;
        Ok(())
    }
}
