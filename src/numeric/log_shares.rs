//! Coordinates on a slice of the simplex, in which tiny shares keep all their digits.
//!
//! The slice is `Σx = 1`, `C x = 0`. A point `z` stands for the one point of it whose `ln x - z` is a
//! combination of those rows. With no `C`, that is the softmax of `z`.

use crate::numeric::simd::{add_scaled, dot};
use crate::{Error, Matrix, Result, Vector};

/// Newton's method has converged when it changes no log by more than this.
const TOLERANCE: f64 = 1e-7;
/// The same on the way, where the next solve corrects it.
const LOOSE_TOLERANCE: f64 = 0.3;
/// It starts well from 0 while no log is farther from it than this, and moves none farther at once.
const REACH: f64 = 2.0;
const MAX_STEPS: usize = 200;
/// The share by which the diagonal of a Gram matrix is raised, so that rounding leaves it definite.
const RIDGE: f64 = 1e-14;

/// The map from `z` to shares.
#[derive(Clone)]
pub struct LogShares {
    /// The rows of `C`, one a column.
    pub equalities: Matrix,
}

/// A point of the slice.
pub struct Shares {
    pub logs: Vector,
    pub values: Vector,
}

type Factor = nalgebra::Cholesky<f64, nalgebra::Dyn>;

impl LogShares {
    /// The number of shares.
    pub fn dim(&self) -> usize {
        self.equalities.nrows()
    }

    /// Room for one point.
    pub fn scratch(&self) -> Shares {
        Shares { logs: Vector::zeros(self.dim()), values: Vector::zeros(self.dim()) }
    }

    fn is_whole_simplex(&self) -> bool {
        self.equalities.ncols() == 0
    }

    /// Writes the point that `z` stands for.
    pub fn place(&self, z: &[f64], shares: &mut Shares) -> Result<()> {
        shares.logs.copy_from_slice(z);
        if self.is_whole_simplex() {
            shares.normalize();
            return Ok(());
        }
        // Far logs make the equations nearly piecewise linear, so they are reached by doubling.
        let doublings = (shares.logs.amax() / REACH).log2().ceil().max(0.0) as i32;
        shares.logs /= 2f64.powi(doublings);
        for _ in 0..doublings {
            self.meet_equalities(shares, LOOSE_TOLERANCE)?;
            shares.logs *= 2.0;
        }
        self.meet_equalities(shares, TOLERANCE)
    }

    /// Minimises `Σ exp(logs + C'λ)` over `λ`, by Newton's method.
    fn meet_equalities(&self, shares: &mut Shares, tolerance: f64) -> Result<()> {
        shares.normalize();
        for _ in 0..MAX_STEPS {
            let misses = self.equalities.tr_mul(&shares.values);
            let step = &self.equalities * self.gram(shares)?.solve(&misses);
            let size = step.amax();
            shares.logs.axpy(-(REACH / size).min(1.0), &step, 1.0);
            shares.normalize();
            if size < tolerance {
                return Ok(());
            }
        }
        Err(Error::ill_conditioned())
    }

    /// The factor of `C diag(x) C'`.
    fn gram(&self, shares: &Shares) -> Result<Factor> {
        let weighted = self.equalities.map_with_location(|i, _, entry| entry * shares.values[i]);
        let mut gram = self.equalities.tr_mul(&weighted);
        gram.set_diagonal(&gram.map_diagonal(|entry| entry * (1.0 + RIDGE) + f64::MIN_POSITIVE));
        gram.cholesky().ok_or_else(Error::ill_conditioned)
    }

    /// Up to a constant, the log of the factor by which the map multiplies volumes along the slice:
    /// `Π x / det(C diag(x) C')`.
    pub fn log_jacobian(&self, shares: &Shares) -> Result<f64> {
        let of_slice =
            if self.is_whole_simplex() { 0.0 } else { self.gram(shares)?.ln_determinant() };
        Ok(shares.logs.sum() - of_slice)
    }

    /// Replaces a function's gradient in the logs by the gradient in `z` of its sum with
    /// [`Self::log_jacobian`].
    pub fn pull_back(&self, shares: &Shares, gradient: &mut [f64]) -> Result<()> {
        gradient.iter_mut().for_each(|slope| *slope += 1.0);
        if !self.is_whole_simplex() {
            let solved = self.gram(shares)?.solve(&self.equalities.transpose());
            for (i, slope) in gradient.iter_mut().enumerate() {
                *slope -= shares.values[i] * self.equalities.row(i).tr_dot(&solved.column(i));
            }
            let misses = self.equalities.column_iter().map(|row| dot(row.as_slice(), gradient));
            let along = solved.tr_mul(&Vector::from_iterator(solved.nrows(), misses));
            add_scaled(gradient, -1.0, along.component_mul(&shares.values).as_slice());
        }
        let total: f64 = gradient.iter().sum();
        add_scaled(gradient, -total, shares.values.as_slice());
        Ok(())
    }

    /// The shares of consecutive points.
    pub fn values(&self, points: &[f64]) -> Result<Vec<f64>> {
        let mut shares = self.scratch();
        let mut values = Vec::with_capacity(points.len());
        for z in points.chunks_exact(self.dim()) {
            self.place(z, &mut shares)?;
            values.extend(&shares.values);
        }
        Ok(values)
    }
}

impl Shares {
    /// Shifts the logs so that the values sum to 1.
    fn normalize(&mut self) {
        let top = self.logs.max();
        self.values.zip_apply(&self.logs, |value, log| *value = (log - top).exp());
        let total = self.values.sum();
        self.values /= total;
        self.logs.add_scalar_mut(-top - total.ln());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_mean_of_one() -> LogShares {
        LogShares { equalities: Matrix::from_column_slice(4, 1, &[-1.0, -0.2, 1.0, 2.0]) }
    }

    #[test]
    fn far_logs_still_meet_the_equalities() {
        let chart = with_mean_of_one();
        let mut shares = chart.scratch();
        chart.place(&[900.0, -2000.0, 0.0, 300.0], &mut shares).unwrap();
        assert!((shares.values[0] - 2.0 / 3.0).abs() < 1e-12 && shares.logs[1] < -2000.0);
    }

    #[test]
    fn the_gradient_is_that_of_the_value() {
        let chart = with_mean_of_one();
        let mut shares = chart.scratch();
        let mut gradient = [0.3, -0.5, 2.0, 0.0];
        let mut value = |z: &[f64]| {
            chart.place(z, &mut shares).unwrap();
            dot(&gradient, shares.logs.as_slice()) + chart.log_jacobian(&shares).unwrap()
        };
        let slope = (value(&[0.5, -1.0, 1e-5, 2.0]) - value(&[0.5, -1.0, -1e-5, 2.0])) / 2e-5;
        chart.place(&[0.5, -1.0, 0.0, 2.0], &mut shares).unwrap();
        chart.pull_back(&shares, &mut gradient).unwrap();
        assert!((gradient[2] - slope).abs() < 1e-7);
    }
}
