//! The product of densities.

use super::{Density, Weight};
use crate::Result;
use crate::numeric::simd::add_scaled;

/// It has a gradient if every factor has one.
pub struct Product(pub Vec<Weight>);

impl Density for Product {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        super::log_of_one(self, point)
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        let mut logs = vec![0.0; out.len()];
        out.fill(0.0);
        for factor in &self.0 {
            factor.log_each(points, &mut logs)?;
            add_scaled(out, 1.0, &logs);
        }
        Ok(())
    }

    fn gradient_each(&self, points: &[f64], count: usize, out: &mut [f64]) -> Result<bool> {
        let mut gradients = vec![0.0; out.len()];
        out.fill(0.0);
        for factor in &self.0 {
            if !factor.gradient_each(points, count, &mut gradients)? {
                return Ok(false);
            }
            add_scaled(out, 1.0, &gradients);
        }
        Ok(true)
    }

    fn cost(&self, dim: usize) -> f64 {
        self.0.iter().map(|factor| factor.cost(dim)).sum()
    }

    fn is_single_threaded(&self) -> bool {
        self.0.iter().any(Weight::is_single_threaded)
    }
}
