//! The standard normal cut to a half-line that is not far out, in half the operations of [`super::normal`].
//!
//! It is for random points. A mass is right to [`MASS_ERROR`] and a point to 4e-8, which moves a mean
//! weight by about that share of the weights' deviation: far less than any lattice's error. Both are
//! smooth, as single precision would not be.

use super::block::{Across, GROUPS};
use super::coefficients::{
    CENTRAL_LOG, CENTRAL_QUANTILE_BOTTOM, CENTRAL_QUANTILE_TOP, TAIL_ROOT_BOTTOM, TAIL_ROOT_TOP,
};
use super::simd::*;

/// A bound on the relative error of a mass, and of its complement.
pub const MASS_ERROR: f64 = 2e-10;
/// Down to this limit, all but one point in ten million lie within the quantile's fit.
const MIN_UPPER: f64 = -6.0;
/// The tail beyond this is lost in the rounding of 1.
const MAX_UPPER: f64 = 8.3;
/// The tail's 128th root is nearly rational, which saves an exponential.
const SQUARINGS: usize = 7;

/// Writes `P(Z <= sign · limit)` for a block of limits, or returns false if one is too far out.
///
/// Here and below each step is a loop of its own, since the processor overlaps only short chains.
#[simd]
#[inline(never)]
pub fn masses<S: Simd>(simd: S, limits: &Across, sign: f64, masses: &mut Across) -> bool {
    let mut is_central = (limits.load(simd, 0) * sign).simd_ge(MIN_UPPER);
    for group in 1..GROUPS {
        is_central &= (limits.load(simd, group) * sign).simd_ge(MIN_UPPER);
    }
    if !is_central.all_true() {
        return false;
    }
    let mut tails = [Lanes::splat(simd, 0.0); GROUPS];
    for (group, root) in tails.iter_mut().enumerate() {
        let x = limits.load(simd, group).abs().min(MAX_UPPER);
        *root = ratio(x, &TAIL_ROOT_TOP, &TAIL_ROOT_BOTTOM).mul_add(x, 1.0);
    }
    for _ in 0..SQUARINGS {
        for tail in &mut tails {
            *tail *= *tail;
        }
    }
    for (group, twice_tail) in tails.into_iter().enumerate() {
        let half = Lanes::splat(simd, 0.5);
        let is_above = (limits.load(simd, group) * sign).simd_gt(0.0);
        let base = is_above.select(half + half, half - half);
        masses.store(group, twice_tail.mul_add(is_above.select(-half, half), base));
    }
    true
}

/// Replaces probabilities strictly between 0 and 1 by their quantiles, times `sign`.
///
/// The variable `-ln(4 p (1 - p))` serves both tails (Giles 2011, GPU Computing Gems).
#[simd]
#[inline(never)]
pub fn quantiles<S: Simd>(simd: S, probabilities: &mut Across, sign: f64) {
    let mut depths = [Lanes::splat(simd, 0.0); GROUPS];
    for (group, depth) in depths.iter_mut().enumerate() {
        let p = probabilities.load(simd, group);
        *depth = -ln_by(p.mul_add(-4.0, 4.0) * p, &CENTRAL_LOG);
    }
    for (group, depth) in depths.into_iter().enumerate() {
        let offset = probabilities.load(simd, group).mul_add(sign, -0.5 * sign);
        let stretch = ratio(depth, &CENTRAL_QUANTILE_TOP, &CENTRAL_QUANTILE_BOTTOM);
        probabilities.store(group, offset * stretch);
    }
}

#[inline(always)]
fn ratio<S: Simd, const N: usize>(x: Lanes<S>, top: &[f64; N], bottom: &[f64; N]) -> Lanes<S> {
    let mut above = Lanes::splat(x.simd, top[N - 1]);
    let mut below = Lanes::splat(x.simd, bottom[N - 1]);
    for power in (0..N - 1).rev() {
        above = above.mul_add(x, top[power]);
        below = below.mul_add(x, bottom[power]);
    }
    above / below
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::block::BLOCK;
    use crate::numeric::normal::cdf;

    #[test]
    fn masses_and_points_have_their_stated_errors() {
        at_every_level!(simd => for step in -800..500 {
            let x = f64::from(step) / 100.0;
            let exact = cdf(Lanes::splat(simd, x))[0];
            let mut found = Across([exact; BLOCK]);
            quantiles(simd, &mut found, -1.0);
            assert!((found.0[0] + x).abs() <= 4e-8 * x.abs() + 1e-15, "{x}");
            let is_central = masses(simd, &Across([-x; BLOCK]), -1.0, &mut found);
            assert_eq!(is_central, x >= MIN_UPPER);
            let allowed = MASS_ERROR * exact.min(1.0 - exact) + f64::EPSILON * exact;
            assert!(!is_central || (found.0[0] - exact).abs() <= allowed, "{x}");
        });
    }
}
