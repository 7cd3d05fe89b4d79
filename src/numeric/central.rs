//! The standard normal cut to a half-line that is not far out, in half the operations of [`super::normal`].
//!
//! It is for random points. A mass is right to [`MASS_ERROR`] and a point to 4e-8, which moves a mean
//! weight by about that share of the weights' deviation: far less than any lattice's error. Both are
//! smooth, as single precision would not be.

use super::block::GROUPS;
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

/// `P(Z <= upper)` for a block of limits, unless one is too far out.
#[inline(always)]
pub fn masses<S: Simd>(uppers: &[Lanes<S>; GROUPS]) -> Option<[Lanes<S>; GROUPS]> {
    let mut is_central = uppers[0].simd_ge(MIN_UPPER);
    for upper in &uppers[1..] {
        is_central &= upper.simd_ge(MIN_UPPER);
    }
    if !is_central.all_true() {
        return None;
    }
    let mut masses = *uppers;
    for root in &mut masses {
        let x = root.abs().min(MAX_UPPER);
        *root = (polynomial(x, &TAIL_ROOT_TOP) / polynomial(x, &TAIL_ROOT_BOTTOM)).mul_add(x, 1.0);
    }
    // A loop of its own, like those of `quantiles`: the processor overlaps only short chains.
    for (mass, upper) in masses.iter_mut().zip(uppers) {
        for _ in 0..SQUARINGS {
            *mass *= *mass;
        }
        *mass = upper.simd_lt(0.0).select(*mass * 0.5, mass.mul_add(-0.5, 1.0));
    }
    Some(masses)
}

/// The points that have these probabilities below them, each strictly between 0 and 1.
///
/// The variable `-ln(4 p (1 - p))` serves both tails (Giles 2011, GPU Computing Gems).
#[inline(always)]
pub fn quantiles<S: Simd>(probabilities: &[Lanes<S>; GROUPS]) -> [Lanes<S>; GROUPS] {
    let mut points = *probabilities;
    for (depth, &p) in points.iter_mut().zip(probabilities) {
        *depth = -ln_by(p.mul_add(-4.0, 4.0) * p, &CENTRAL_LOG);
    }
    for (point, &p) in points.iter_mut().zip(probabilities) {
        *point = (p - 0.5) * polynomial(*point, &CENTRAL_QUANTILE_TOP)
            / polynomial(*point, &CENTRAL_QUANTILE_BOTTOM);
    }
    points
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::normal::cdf;

    #[test]
    fn masses_and_points_have_their_stated_errors() {
        at_every_level!(simd => for step in -800..500 {
            let x = Lanes::splat(simd, f64::from(step) / 100.0);
            let exact = cdf(x);
            assert!((quantiles(&[exact; GROUPS])[0][0] - x[0]).abs() <= 4e-8 * x[0].abs() + 1e-15);
            let found = masses(&[x; GROUPS]);
            assert_eq!(found.is_some(), x[0] >= MIN_UPPER);
            let allowed = MASS_ERROR * exact[0].min(1.0 - exact[0]) + f64::EPSILON * exact[0];
            assert!(found.is_none_or(|found| (found[0][0] - exact[0]).abs() <= allowed), "{step}");
        });
    }
}
