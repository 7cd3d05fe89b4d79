//! The density of observed coordinates, and what it does to the scale of the others.
//!
//! Given `k` coordinates of a Student t vector at squared Mahalanobis distance `q`, the others are
//! Student t with `df + k` degrees of freedom and a scale matrix `(df + q) / (df + k)` times the
//! Gaussian one (Ding 2016, The American Statistician 70).

use crate::numeric::normal::LN_SQRT_2PI;

/// From here on, five terms of Stirling's series are exact to rounding.
const STIRLING_FROM: f64 = 16.0;
/// The coefficients of `1 / x`, `1 / x³` and so on in `ln Γ(x)`.
const STIRLING: [f64; 5] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0];

/// The standard normal or Student t density in some dimension, as a function of `q`.
#[derive(Clone, Copy, Default)]
pub struct Density {
    pub df: f64,
    pub dim: f64,
    log_peak: f64,
}

impl Density {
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
        let bend = if share < 0.5 { excess(-share) } else { (q / df).ln_1p() - share };
        let of_density = log_gamma_ratio_slope(df / 2.0, dim / 2.0) - bend + dim * share / df;
        0.5 * of_density + by_scale * (dim - q) / (df + dim) / (df + dim)
    }
}

/// `x - ln(1 + x)`.
fn excess(x: f64) -> f64 {
    if x.abs() > 0.01 {
        return x - x.ln_1p();
    }
    x * x * (2..10).rev().fold(0.0, |sum, power| 1.0 / f64::from(power) - x * sum)
}

/// `ln Γ(a + b) - ln Γ(a) - b ln a`, which tends to 0 as `a` grows.
fn log_gamma_ratio(a: f64, b: f64) -> f64 {
    if a < STIRLING_FROM {
        return libm::lgamma(a + b) - libm::lgamma(a) - b * a.ln();
    }
    let series = |x: f64| STIRLING.iter().rev().fold(0.0, |sum, term| term + sum / (x * x)) / x;
    (b - 0.5) * (b / a).ln_1p() - a * excess(b / a) + series(a + b) - series(a)
}

/// Its derivative in `a`.
fn log_gamma_ratio_slope(a: f64, b: f64) -> f64 {
    // The digamma function's recurrence leads to where the series holds.
    let (mut far, mut steps) = (a, 0.0);
    while far < STIRLING_FROM {
        steps += b / (far * (far + b));
        far += 1.0;
    }
    let series = |x: f64| {
        let inverse_square = (x * x).recip();
        let terms = STIRLING.iter().enumerate().rev();
        terms.fold(0.0, |sum, (index, term)| (sum - (2 * index + 1) as f64 * term) * inverse_square)
    };
    let at_far = 0.5 * b / (far * (far + b)) - excess(b / far) + (series(far + b) - series(far));
    at_far + (steps + (b / far - b / a))
}
