//! The standard normal where it is not far out, in half the operations of [`super::normal`].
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
pub const MASS_ERROR: f64 = 2e-9;
/// A bound on what both do to the log of a mean, unless its weights are too uneven for that to matter.
pub const MEAN_ERROR: f64 = 1e-7;
/// Down to this limit, all but one point in ten million lie within the quantile's fit.
const MIN_UPPER: f64 = -6.0;
/// An interval has that error in its mass if it reaches this near to 0, and is this wide.
pub const MIN_TOP: f64 = -4.5;
pub const MIN_WIDTH: f64 = 0.25;
/// The tail beyond this is lost in the rounding of 1.
const FAR: f64 = 8.3;
/// The tail's 128th root is nearly rational, which saves an exponential.
const SQUARINGS: usize = 7;
/// Makes the tail 1/2 at 0, so that its two sides meet.
const TAIL_FACTOR: f64 = {
    let (mut tail, mut squarings) = (TAIL_ROOT_TOP[0], 0);
    while squarings < SQUARINGS {
        (tail, squarings) = (tail * tail, squarings + 1);
    }
    0.5 / tail
};

/// The same bound for a weight that is the product of so many masses.
pub fn mean_error(masses: usize) -> f64 {
    MEAN_ERROR + MASS_ERROR * masses as f64
}

/// Whether `sign` times each number of a block is at least `least`.
#[inline(always)]
pub fn all_reach<S: Simd>(simd: S, block: &Across, sign: f64, least: f64) -> bool {
    let mut reaches = (block.load(simd, 0) * sign).simd_ge(least);
    for group in 1..GROUPS {
        reaches &= (block.load(simd, group) * sign).simd_ge(least);
    }
    reaches.all_true()
}

/// Cuts to `sign · Z <= sign · limit`, or returns false and does nothing if a limit is too far out.
///
/// Writes the masses, and replaces the `uniforms`, if any, by the points. Those count from the far tail.
#[inline(always)]
pub fn cut_half_lines<S: Simd>(
    simd: S,
    limits: &Across,
    sign: f64,
    own_masses: &mut Across,
    uniforms: Option<&mut Across>,
) -> bool {
    if !all_reach(simd, limits, sign, MIN_UPPER) {
        return false;
    }
    masses(simd, limits, sign, own_masses);
    if let Some(points) = uniforms {
        for group in 0..GROUPS {
            points.store(group, points.load(simd, group) * own_masses.load(simd, group));
        }
        quantiles(simd, points, sign);
    }
    true
}

/// The same for `lower <= Z <= upper`, if no interval is too far out or too narrow.
#[inline(always)]
pub fn cut_intervals<S: Simd>(
    simd: S,
    lower: &Across,
    upper: &Across,
    own_masses: &mut Across,
    uniforms: Option<&mut Across>,
) -> bool {
    let mut below = *lower;
    for group in 0..GROUPS {
        below.store(group, upper.load(simd, group) - lower.load(simd, group));
    }
    let are_central = all_reach(simd, upper, 1.0, MIN_TOP) && all_reach(simd, lower, -1.0, MIN_TOP);
    if !are_central || !all_reach(simd, &below, 1.0, MIN_WIDTH) {
        return false;
    }
    masses(simd, lower, 1.0, &mut below);
    masses(simd, upper, 1.0, own_masses);
    for group in 0..GROUPS {
        own_masses.store(group, own_masses.load(simd, group) - below.load(simd, group));
    }
    if let Some(points) = uniforms {
        for group in 0..GROUPS {
            let (mass, below) = (own_masses.load(simd, group), below.load(simd, group));
            let share = points.load(simd, group).mul_add(mass, below);
            points.store(group, share.min(1.0 - f64::EPSILON));
        }
        quantiles(simd, points, 1.0);
    }
    true
}

/// Writes `P(Z <= sign · limit)` for a block of limits.
///
/// Here and below each step is a loop of its own, since the processor overlaps only short chains.
#[simd]
#[inline(never)]
pub fn masses<S: Simd>(simd: S, limits: &Across, sign: f64, masses: &mut Across) {
    let mut tails = [Lanes::splat(simd, 0.0); GROUPS];
    for (group, root) in tails.iter_mut().enumerate() {
        let x = limits.load(simd, group).abs().min(FAR);
        *root = horner(x, &TAIL_ROOT_TOP) / horner(x, &TAIL_ROOT_BOTTOM);
    }
    for _ in 0..SQUARINGS {
        for tail in &mut tails {
            *tail *= *tail;
        }
    }
    let zero = Lanes::splat(simd, 0.0);
    let one = Lanes::splat(simd, 1.0);
    let factor = Lanes::splat(simd, TAIL_FACTOR);
    for (group, tail) in tails.into_iter().enumerate() {
        let is_above = (limits.load(simd, group) * sign).simd_gt(0.0);
        let mass = tail.mul_add(is_above.select(-factor, factor), is_above.select(one, zero));
        masses.store(group, mass);
    }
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
        let stretch =
            horner(depth, &CENTRAL_QUANTILE_TOP) / horner(depth, &CENTRAL_QUANTILE_BOTTOM);
        probabilities.store(group, offset * stretch);
    }
}

/// With fewer operations than [`polynomial`], as a block has enough independent chains.
#[inline(always)]
fn horner<S: Simd, const N: usize>(x: Lanes<S>, coefficients: &[f64; N]) -> Lanes<S> {
    let mut value = Lanes::splat(x.simd, coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        value = value.mul_add(x, coefficients[power]);
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::block::BLOCK;
    use crate::numeric::normal::{Cut, cdf};

    #[test]
    fn an_interval_is_cut_as_the_careful_functions_cut_it() {
        let uniforms = Across(std::array::from_fn(|lane| (lane as f64 + 0.5) / BLOCK as f64));
        let cases = [
            (-9.0, -4.4, true),
            (-1.0, 2.0, true),
            (4.4, 4.7, true),
            (0.0, 0.1, false),
            (5.0, 9.0, false),
        ];
        at_every_level!(simd => for (lower, upper, is_central) in cases {
            let [mut own, mut points] = [uniforms; 2];
            let ends = [lower, upper].map(|end| Across([end; BLOCK]));
            assert_eq!(cut_intervals(simd, &ends[0], &ends[1], &mut own, Some(&mut points)), is_central);
            for group in (0..GROUPS).filter(|_| is_central) {
                let (lower, upper) = (ends[0].load(simd, group), ends[1].load(simd, group));
                let careful = Cut::between(lower, upper, upper - lower, uniforms.load(simd, group));
                assert!((own.0[0].ln() - careful.log_mass()[0]).abs() <= 2.0 * MASS_ERROR);
                assert!((points.load(simd, group) - careful.point).abs().reduce_max() < 3e-7);
            }
        });
    }

    #[test]
    fn masses_and_points_have_their_stated_errors() {
        at_every_level!(simd => for step in -800..500 {
            let x = f64::from(step) / 100.0;
            let exact = cdf(Lanes::splat(simd, x))[0];
            let mut found = Across([exact; BLOCK]);
            quantiles(simd, &mut found, -1.0);
            assert!((found.0[0] + x).abs() <= 4e-8 * x.abs() + 1e-14, "{x}");
            let [mut top, mut bottom] = [found; 2];
            masses(simd, &Across([-x; BLOCK]), -1.0, &mut top);
            let allowed = MASS_ERROR * exact.min(1.0 - exact) + f64::EPSILON * exact;
            assert!((top.0[0] - exact).abs() <= allowed, "{x}");
            for width in [MIN_WIDTH, 1.0, 30.0].into_iter().filter(|_| (MIN_TOP..0.2).contains(&x)) {
                masses(simd, &Across([x - width; BLOCK]), 1.0, &mut bottom);
                let between = exact - cdf(Lanes::splat(simd, x - width))[0];
                assert!(((top.0[0] - bottom.0[0]) / between - 1.0).abs() <= MASS_ERROR, "{x}");
            }
        });
    }
}
