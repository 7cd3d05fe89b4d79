//! The likelihood of independent normal readings.

use std::sync::Arc;

use super::{Density, Parameters, Quadratic};
use crate::numeric::map::Map;
use crate::numeric::simd::dot;
use crate::{Result, cost};

/// `exp(-|residuals(x)|² / 2)`, which is flat in every direction that the map ignores.
pub struct Measurements {
    pub residuals: Map,
}

/// Of readings of 0 with a deviation of 1.
pub fn from_parameters(dim: usize, _: &Parameters) -> Result<Arc<dyn Density>> {
    Ok(Arc::new(Measurements { residuals: Map::identity(dim) }))
}

impl Density for Measurements {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        super::log_of_one(self, point)
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        let residuals = self.residuals.images(points, out.len());
        for (residuals, out) in residuals.chunks_exact(self.residuals.output_dim()).zip(out) {
            *out = -dot(residuals, residuals) / 2.0;
        }
        Ok(())
    }

    fn gradient_each(&self, points: &[f64], count: usize, out: &mut [f64]) -> Result<bool> {
        self.residuals.pull_each(&self.residuals.images(points, count), count, out);
        out.iter_mut().for_each(|slope| *slope = -*slope);
        Ok(true)
    }

    fn as_quadratic(&self) -> Option<Quadratic<'_>> {
        Some(Quadratic::Squares { residuals: &self.residuals })
    }

    fn cost(&self, _: usize) -> f64 {
        cost::mapping(self.residuals.entries())
    }
}
