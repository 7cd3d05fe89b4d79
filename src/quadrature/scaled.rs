//! One small box at the many scales of a Student t, where only the likely scales need all their digits.

use super::ladder::{Attempt, attempts};
use super::student::log_scale_density;
use super::{Quadrature, SmallBox};
use crate::Result;

/// The Gaussian probabilities of a box of two or more dimensions, over the rounds of one integral.
pub struct ScaledBox {
    dim: usize,
    df: f64,
    /// The error that one scale may add, relative to the greatest term.
    tolerance: f64,
    /// Of the probabilities so far, each times its scale's density.
    log_greatest: f64,
}

impl ScaledBox {
    /// Before any scale has been seen.
    pub fn new(dim: usize, df: f64, tolerance: f64) -> Self {
        Self { dim, df, tolerance, log_greatest: f64::NEG_INFINITY }
    }

    /// Of the `boxes` at those `scales`. The fast rule's value serves at an unlikely scale even if it
    /// has cancelled; otherwise `careful` is given the index.
    pub fn probabilities(
        &mut self,
        scales: &[f64],
        boxes: &[SmallBox],
        careful: &dyn Fn(usize) -> Result<Quadrature>,
    ) -> Result<Vec<Quadrature>> {
        let mut tried: Vec<(f64, Attempt)> = Vec::with_capacity(scales.len());
        attempts(self.dim, boxes, self.tolerance, |index, attempt| {
            let log_density = log_scale_density(self.df, scales[index]);
            self.log_greatest =
                self.log_greatest.max(log_density + (attempt.value - attempt.error).ln());
            tried.push((log_density, attempt));
        });
        let settle = |(index, (log_density, attempt)): (usize, (f64, Attempt))| {
            let Attempt { value, error, proven, .. } = attempt;
            if let Some(found) = proven {
                return Ok(found);
            }
            if log_density + (error / self.tolerance).ln() < self.log_greatest {
                // The cap lets the terms fall with a small scale, so that they keep a single peak.
                let limits = &boxes[index].limits[..self.dim];
                let narrowest = limits.iter().fold(1.0, |least: f64, own| least.min(own.width));
                let value = value.max(error).min(narrowest);
                let error = error.min(narrowest);
                return Ok(Quadrature { log_value: value.ln(), error: error / value });
            }
            let found = careful(index)?;
            self.log_greatest = self.log_greatest.max(log_density + found.log_value);
            Ok(found)
        };
        tried.into_iter().enumerate().map(settle).collect()
    }
}
