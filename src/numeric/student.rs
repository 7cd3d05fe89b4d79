//! The quantiles of Student's t, for error bars.

use std::f64::consts::FRAC_PI_2;

use super::normal::tail_quantile;
use super::simd::*;

/// The `t` with `P(|T| > t) = miss`, by Hill's (1970) algorithm 396.
///
/// It has four digits from 3 degrees of freedom on, and five from 7.
pub fn two_sided_quantile(miss: f64, dof: f64) -> f64 {
    let normal = vectorized!(simd => tail_quantile(Lanes::splat(simd, (miss / 2.0).ln()))[0]).abs();
    if dof > 1e12 {
        return normal;
    }
    let a = 1.0 / (dof - 0.5);
    let b = 48.0 / (a * a);
    let c = ((20_700.0 * a / b - 98.0) * a - 16.0) * a + 96.36;
    let d = ((94.5 / (b + c) - 3.0) / b + 1.0) * (a * FRAC_PI_2).sqrt() * dof;
    let y = (d * miss).powf(2.0 / dof);
    // Each branch gives t² / dof: from the normal quantile, or far out from the tail's own series.
    let ratio = if y > 0.05 + a {
        let x = -normal;
        let square = x * x;
        let c = if dof < 5.0 { c + 0.3 * (dof - 4.5) * (x + 0.6) } else { c };
        let c = (((0.05 * d * x - 5.0) * x - 7.0) * x - 2.0) * x + b + c;
        let terms = ((0.4 * square + 6.3) * square + 36.0) * square + 94.5;
        (a * (((terms / c - square - 3.0) / b + 1.0) * x).powi(2)).exp_m1()
    } else {
        let inner = ((dof + 6.0) / (dof * y) - 0.089 * d - 0.822) * (dof + 2.0) * 3.0;
        ((1.0 / inner + 0.5 / (dof + 4.0)) * y - 1.0) * (dof + 1.0) / (dof + 2.0) + 1.0 / y
    };
    (dof * ratio).sqrt()
}
