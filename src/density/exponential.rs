//! The exponential density.

use std::sync::Arc;

use super::{Density, Parameters, Quadratic};
use crate::numeric::simd::dot;
use crate::{Result, Vector};

/// `exp(slope · x)`.
#[derive(Clone, Debug)]
pub struct Exponential {
    /// The gradient of the log density, which is minus the rate.
    pub slope: Vector,
}

pub fn from_parameters(dim: usize, given: &Parameters) -> Result<Arc<dyn Density>> {
    Ok(Arc::new(Exponential { slope: -Vector::from_column_slice(given.get("rate", dim)?) }))
}

impl Density for Exponential {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        Ok(dot(point, self.slope.as_slice()))
    }

    fn gradient_each(&self, _: &[f64], _: usize, out: &mut [f64]) -> Result<bool> {
        out.iter_mut().zip(self.slope.iter().cycle()).for_each(|(out, slope)| *out = *slope);
        Ok(true)
    }

    fn as_quadratic(&self) -> Option<Quadratic<'_>> {
        Some(Quadratic::Linear { slope: &self.slope })
    }
}
