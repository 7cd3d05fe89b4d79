//! Weighted least squares under sparse equalities `U x = r`, by the normal matrix `U W² Uᵀ`.

use super::normal::{Entries, Normal};
use super::{SparseRow, row_times};
use crate::numeric::random::{Seed, fill_normal};
use crate::{Result, Run, Vector};

/// Independent rows, with a weight for each variable: the size of its moves.
pub struct Projector {
    rows: Vec<SparseRow>,
    weights: Vec<f64>,
    /// The factor that gives each weighted row a length of 1.
    row_scales: Vec<f64>,
    /// With the weights and those factors.
    scaled: Entries,
    normal: Normal,
}

/// The move `W² (force + Uᵀ multipliers)`.
pub struct Projection {
    pub step: Vec<f64>,
    pub multipliers: Vec<f64>,
}

impl Projector {
    /// The columns of the pivots must make the rows independent. It is ready once it has weights.
    pub fn new(
        rows: Vec<SparseRow>,
        is_pivot: &[bool],
        max_fill: usize,
        run: &Run,
    ) -> Result<Self> {
        let scaled = Entries::new(rows.clone(), is_pivot.len());
        let normal = Normal::new(&scaled, is_pivot, max_fill, run)?;
        Ok(Self { rows, weights: Vec::new(), row_scales: Vec::new(), scaled, normal })
    }

    pub fn rows(&self) -> &[SparseRow] {
        &self.rows
    }

    pub fn set_weights(&mut self, weights: Vec<f64>, run: &Run) -> Result<()> {
        let scale = |row: &SparseRow| {
            row.iter().map(|&(column, a)| (a * weights[column]).powi(2)).sum::<f64>().sqrt().recip()
        };
        self.row_scales = self.rows.iter().map(scale).collect();
        let mut filled = vec![0; weights.len()];
        for (index, row) in self.rows.iter().enumerate() {
            for (&(column, a), scaled) in row.iter().zip(&mut self.scaled.rows[index]) {
                scaled.1 = a * weights[column] * self.row_scales[index];
                self.scaled.columns[column][filled[column]].1 = scaled.1;
                filled[column] += 1;
            }
        }
        self.weights = weights;
        self.normal.factor(&self.scaled, run)
    }

    /// The move that maximises `force · move - |move / W|² / 2` and changes the rows by `changes`.
    pub fn project(&self, force: &[f64], changes: &[f64]) -> Projection {
        let mut step: Vec<f64> = force.iter().zip(&self.weights).map(|(f, w)| f * w).collect();
        let mut multipliers = Vector::zeros(self.rows.len());
        // The second round takes up the rounding of the first.
        for _ in 0..2 {
            let mut more = Vector::from_fn(self.rows.len(), |row, _| {
                changes[row] * self.row_scales[row] - row_times(&self.scaled.rows[row], &step)
            });
            self.normal.solve(&mut more);
            for (step, column) in step.iter_mut().zip(&self.scaled.columns) {
                *step += row_times(column, more.as_slice());
            }
            multipliers += more;
        }
        Projection {
            step: step.iter().zip(&self.weights).map(|(x, weight)| x * weight).collect(),
            multipliers: multipliers
                .iter()
                .zip(&self.row_scales)
                .map(|(x, scale)| x * scale)
                .collect(),
        }
    }

    /// Whether the step makes those changes, which rounding prevents if the rows are nearly dependent.
    pub fn is_met(&self, step: &[f64], changes: &[f64]) -> bool {
        /// In units of the weights.
        const MISS: f64 = 1e-9;
        let mut rows = self.rows.iter().zip(changes).zip(&self.row_scales);
        rows.all(|((row, change), scale)| {
            let size: f64 = row.iter().map(|&(column, a)| (a * step[column]).abs()).sum();
            (row_times(row, step) - change).abs() <= MISS * (scale.recip() + size)
        })
    }

    /// About the error of [`Self::log_determinant`]: rounding, times the norm of the inverse.
    pub fn determinant_error(&self) -> f64 {
        let mut probe = Vector::zeros(self.rows.len());
        fill_normal(&mut Seed::PREPARATION.stream(), probe.as_mut_slice());
        let mut growth = 0.0;
        for _ in 0..3 {
            self.normal.solve(&mut probe);
            growth = probe.normalize_mut();
        }
        f64::EPSILON * growth
    }

    /// Of the normal matrix.
    pub fn log_determinant(&self) -> f64 {
        self.normal.log_determinant() - 2.0 * self.row_scales.iter().map(|s| s.ln()).sum::<f64>()
    }

    /// The share of each variable's variance `W²` that the rows take away.
    pub fn leverages(&self, run: &Run) -> Result<Vec<f64>> {
        self.normal.leverages(&self.scaled, run)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::Matrix;

    #[test]
    fn projections_and_leverages_match_dense_algebra() {
        let run = &Run::new(1);
        let mut stream = Seed(4).stream();
        for (count, variables, share) in
            [(1, 3, 1.0), (40, 90, 0.04), (150, 260, 0.012), (410, 600, 0.002)]
        {
            // The last two columns are full, and at the greatest size they are set apart.
            let entry = |row, column| match row == column
                || column + 2 >= variables
                || stream.random_bool(share)
            {
                true => stream.random_range(0.5..2.0),
                false => 0.0,
            };
            let dense = Matrix::from_fn(count, variables, entry);
            let sparse = |row: usize| {
                dense.row(row).iter().copied().enumerate().filter(|term| term.1 != 0.0).collect()
            };
            let weights = Vector::from_fn(variables, |_, _| stream.random_range(0.1..10.0));
            let is_pivot: Vec<bool> = (0..variables).map(|variable| variable < count).collect();
            let mut projector =
                Projector::new((0..count).map(sparse).collect(), &is_pivot, usize::MAX, run)
                    .unwrap();
            projector.set_weights(weights.as_slice().to_vec(), run).unwrap();

            let scaled = &dense * Matrix::from_diagonal(&weights);
            let inverse = (&scaled * scaled.transpose()).try_inverse().unwrap();
            let hat = scaled.transpose() * &inverse * &scaled;
            let found = Vector::from_vec(projector.leverages(run).unwrap());
            assert!((found - hat.diagonal()).amax() < 1e-9);

            assert!(
                (projector.log_determinant() + crate::numeric::linalg::log_determinant(&inverse))
                    .abs()
                    < 1e-6
            );

            let changes = Vector::repeat(count, 1.0);
            let found = projector.project(&vec![0.0; variables], changes.as_slice());
            let expected = (scaled.transpose() * inverse * changes).component_mul(&weights);
            assert!((Vector::from_vec(found.step) - expected).amax() < 1e-8);
        }
    }
}
