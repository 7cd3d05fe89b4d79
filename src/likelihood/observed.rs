//! The density of observed coordinates, and what it does to the scale of the others.
//!
//! Given `k` coordinates of a Student t vector at squared Mahalanobis distance `q`, the others are
//! Student t with `df + k` degrees of freedom and a scale matrix `(df + q) / (df + k)` times the
//! Gaussian one (Ding 2016, The American Statistician 70).

use crate::numeric::gamma::{log_excess, log_gamma_ratio, log_gamma_ratio_slope};
use crate::numeric::normal::LN_SQRT_2PI;

/// The standard normal or Student t density in some dimension, as a function of `q`.
#[derive(Clone, Copy, Default)]
pub struct ObservedDensity {
    pub df: f64,
    pub dim: f64,
    log_peak: f64,
}

impl ObservedDensity {
    pub fn new(df: f64, dim: f64) -> Self {
        let ratio = if df.is_finite() { log_gamma_ratio(df / 2.0, dim / 2.0) } else { 0.0 };
        Self { df, dim, log_peak: ratio - dim * LN_SQRT_2PI }
    }

    pub fn log_value(&self, q: f64) -> f64 {
        if self.df.is_infinite() {
            return self.log_peak - 0.5 * q;
        }
        self.log_peak - 0.5 * (self.df + self.dim) * (q / self.df).ln_1p()
    }

    /// The factor on the covariance of the other coordinates.
    pub fn scale(&self, q: f64) -> f64 {
        if self.df.is_finite() { (self.df + q) / (self.df + self.dim) } else { 1.0 }
    }

    /// The derivative in `q` of the log value plus `by_scale` times the scale.
    pub fn by_distance(&self, q: f64, by_scale: f64) -> f64 {
        by_scale / (self.df + self.dim) - 0.5 / self.scale(q)
    }

    /// That in `df`. The terms of order `1 / df` cancel, so they are left out of each part.
    pub fn by_df(&self, q: f64, by_scale: f64) -> f64 {
        let Self { df, dim, .. } = *self;
        if df.is_infinite() {
            return 0.0;
        }
        let share = q / (df + q);
        let bend = if share < 0.5 { log_excess(-share) } else { (q / df).ln_1p() - share };
        let of_density = log_gamma_ratio_slope(df / 2.0, dim / 2.0) - bend + dim * share / df;
        0.5 * of_density + by_scale * (dim - q) / (df + dim) / (df + dim)
    }
}
