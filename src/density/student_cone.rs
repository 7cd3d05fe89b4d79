//! A Student t on the cone over its body, where its tails are light.
//!
//! The t is `Z / s` for a standard normal `Z` and `s = χ / √df`. So it lies in a body just when
//! `(Z, s)` lies in the cone over that body, and that pair has a density with Gaussian tails.

use super::Density;
use crate::Result;
use crate::numeric::chi;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::simd::dot;

/// The density of `(Z, s)`.
pub struct StudentCone {
    df: f64,
    log_peak: f64,
}

impl StudentCone {
    pub fn new(df: f64) -> Self {
        Self { df, log_peak: chi::log_peak(df) }
    }
}

impl Density for StudentCone {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        let (&scale, normal) = point.split_last().expect("a point of a cone has its scale");
        if scale <= 0.0 {
            return Ok(f64::NEG_INFINITY);
        }
        let log_scale = scale.ln();
        let of_scale = self.log_peak - self.df * chi::fall(log_scale) - log_scale;
        Ok(of_scale - normal.len() as f64 * LN_SQRT_2PI - dot(normal, normal) / 2.0)
    }

    fn has_finite_mass(&self) -> bool {
        true
    }

    /// Below one degree of freedom, the pole of the χ density adds to the usual bound.
    fn log_deviation_bound(&self, dim: usize) -> f64 {
        (dim as f64).sqrt() + (1.0 / self.df - 1.0).max(0.0)
    }
}
