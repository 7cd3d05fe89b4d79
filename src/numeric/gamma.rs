//! Ratios of gamma functions for Student's t, by formulas that do not cancel however large `df` is.

use super::normal::LN_SQRT_2PI;

/// From here on, five terms of Stirling's series are exact to rounding.
const STIRLING_FROM: f64 = 16.0;
/// The coefficients of `1 / x`, `1 / x³` and so on in `ln Γ(x)`.
const STIRLING: [f64; 5] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0];

/// `ln Γ(x)` less Stirling's formula, `(x - 1/2) ln x - x + ln √(2π)`.
pub(super) fn remainder(x: f64) -> f64 {
    if x < STIRLING_FROM {
        return libm::lgamma(x) - (x - 0.5) * x.ln() + x - LN_SQRT_2PI;
    }
    STIRLING.iter().rev().fold(0.0, |sum, term| term + sum / (x * x)) / x
}

/// Its derivative.
pub(super) fn remainder_slope(x: f64) -> f64 {
    // The digamma function's recurrence leads to where the series holds.
    let steps = (STIRLING_FROM - x).ceil().max(0.0);
    let far = x + steps;
    let recurrence: f64 = (0..steps as usize).map(|step| 1.0 / (x + step as f64)).sum();
    let terms = STIRLING.iter().enumerate().rev();
    let series =
        terms.fold(0.0, |sum, (index, term)| (sum - (2 * index + 1) as f64 * term) / (far * far));
    series + ((far / x).ln() + 0.5 * (1.0 / x - 1.0 / far) - recurrence)
}

/// `x - ln(1 + x)`.
pub fn log_excess(x: f64) -> f64 {
    if x.abs() > 0.01 {
        return x - x.ln_1p();
    }
    // The next term of the series, `x¹⁰ / 10`, is below the rounding of the first.
    x * x * (2..10).rev().fold(0.0, |sum, power| 1.0 / f64::from(power) - x * sum)
}

/// `ln Γ(a + b) - ln Γ(a) - b ln a`, which tends to 0 as `a` grows.
pub fn log_gamma_ratio(a: f64, b: f64) -> f64 {
    (b - 0.5) * (b / a).ln_1p() - a * log_excess(b / a) + (remainder(a + b) - remainder(a))
}

/// Its derivative in `a`.
pub fn log_gamma_ratio_slope(a: f64, b: f64) -> f64 {
    0.5 * b / (a * (a + b)) - log_excess(b / a) + (remainder_slope(a + b) - remainder_slope(a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratios_and_their_slopes_match_the_plain_formulas() {
        let ratio = |a: f64| libm::lgamma(a + 2.5) - libm::lgamma(a) - 2.5 * a.ln();
        for x in [0.01, 0.7, 3.0, 15.9, 16.1, 32.0, 90.0] {
            let slope = |of: &dyn Fn(f64) -> f64| (of(1.00001 * x) - of(0.99999 * x)) / (2e-5 * x);
            assert!((log_gamma_ratio(x, 2.5) - ratio(x)).abs() < 1e-12);
            assert!((log_gamma_ratio_slope(x, 2.5) - slope(&ratio)).abs() < 1e-8 / x);
        }
    }
}
