//! The law of `u = ln s` for a Student t's scale `s = √(χ²_df / df)`.
//!
//! Its log density is `log_peak(df) - df · fall(u)`. Neither term cancels, however large `df` is.

use std::f64::consts::{LN_2, TAU};

use super::gamma::{remainder, remainder_slope};
use super::simd::*;

/// The log density at `u = 0`.
pub fn log_peak(df: f64) -> f64 {
    LN_2 + 0.5 * (0.5 * df / TAU).ln() - remainder(0.5 * df)
}

/// Its derivative.
pub fn log_peak_slope(df: f64) -> f64 {
    0.5 / df - 0.5 * remainder_slope(0.5 * df)
}

/// `(s² - 1 - ln s²) / 2` to full precision, as quadrature needs it.
pub fn fall(u: f64) -> f64 {
    /// Terms of the series that give full precision for `|u| < 1/4`.
    const TERMS: u32 = 16;
    if u.abs() >= 0.25 {
        return 0.5 * (2.0 * u).exp_m1() - u;
    }
    u * u * (3..=TERMS).rev().fold(1.0, |rest, k| 1.0 + rest * 2.0 * u / f64::from(k))
}

/// Twice [`fall`] to eleven digits, for a kernel that has both `s` and its log at hand.
#[inline(always)]
pub fn twice_fall<S: Simd>(scale: Lanes<S>, log_scale: Lanes<S>) -> Lanes<S> {
    /// `(e^x - 1 - x) / x²`.
    const SERIES: [f64; 5] = [1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0];
    let x = log_scale * 2.0;
    x.abs().simd_lt(0.01).select(x * x * polynomial(x, &SERIES), scale * scale - 1.0 - x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_and_its_slope_match_the_plain_formula() {
        let plain = |df: f64| LN_2 + df / 2.0 * ((df / 2.0).ln() - 1.0) - libm::lgamma(df / 2.0);
        for df in [0.01, 0.7, 3.0, 15.9, 16.1, 32.0, 90.0] {
            let slope = (plain(1.00001 * df) - plain(0.99999 * df)) / (2e-5 * df);
            assert!((log_peak(df) - plain(df)).abs() < 1e-12);
            assert!((log_peak_slope(df) - slope).abs() < 1e-8 / df);
        }
    }

    #[test]
    fn every_level_matches_the_scalar_fall() {
        at_every_level!(simd => for u in [-30.0_f64, -0.3, -0.0051, -0.0049, 1e-9, 0.0049, 0.0051, 0.24, 5.0] {
            let found = twice_fall(Lanes::splat(simd, u.exp()), Lanes::splat(simd, u))[0];
            assert!((found / (2.0 * fall(u)) - 1.0).abs() < 1e-11, "at {u}");
        });
    }
}
