//! How much of a site's precision a proposal keeps, by a rule that needs no pilot.

use crate::numeric::interval::Interval;

/// The shares of a one-sided site's precision that are kept where the field is smooth, and where it is rough.
const SMOOTH_SHARE: f64 = 0.1;
const ROUGH_SHARE: f64 = 0.75;
/// The share is half way between them at this smoothness.
const HALF_SMOOTH: f64 = 5.0;

/// The share of a one-sided site's precision that a proposal keeps. `smoothness` is the coordinate's variance
/// under the fit, over its variance given all the others.
///
/// A site narrows both sides though its limit cuts one, so weights grow on the other. On a smooth field many
/// neighbours do that together. The rule follows the best shares of lattices, strips and scattered sites:
/// 0.15 at a smoothness of 35, 0.2 at 16, and 0.6 or more at 3.
fn one_sided_tempering(smoothness: f64) -> f64 {
    SMOOTH_SHARE + (ROUGH_SHARE - SMOOTH_SHARE) * roughness(smoothness)
}

/// The same for any limits, which are in the coordinate's deviations from its mean. Two that both bind leave
/// no side open, so their site keeps from 0.4 of its precision to all of it.
pub fn tempering(smoothness: f64, limits: Interval) -> f64 {
    let two_sided = 1.0 - 0.6 * (1.0 - roughness(smoothness)).powi(2);
    let side = limits.side().abs();
    side * one_sided_tempering(smoothness) + (1.0 - side) * two_sided
}

fn roughness(smoothness: f64) -> f64 {
    1.0 / (1.0 + (smoothness / HALF_SMOOTH).powf(1.5))
}
