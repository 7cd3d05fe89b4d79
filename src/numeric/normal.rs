//! The standard normal distribution, right in relative terms however far into a tail.

use super::coefficients::{QUANTILE_BOTTOM, QUANTILE_TOP, TAIL_BOTTOM, TAIL_TOP};
use super::interval::Interval;

use super::simd::*;

/// `ln √(2π)`.
pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_7;
/// Stands in for an infinite limit: its tenth power is still finite.
pub const FAR: f64 = 1e30;
/// Where `width · max(1, |x|)` is below this, a difference of two tails has lost four digits,
/// and the density is as good as linear.
pub const NARROW: f64 = 1e-4;

/// `P(Z > x) exp(x² / 2)` for `x >= 0`.
#[inline(always)]
pub fn scaled_tail<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let x = x.min(FAR);
    polynomial(x, &TAIL_TOP) / polynomial(x, &TAIL_BOTTOM)
}

/// `P(Z <= x)`; 0 below about -37.6.
#[inline(always)]
pub fn cdf<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let tail = scaled_tail(x.abs()) * exp(x * x * -0.5);
    x.simd_lt(0.0).select(tail, -tail + 1.0)
}

/// The `x >= 0` with `ln P(Z > x) = log_tail`.
#[inline(always)]
pub fn tail_quantile<S: Simd>(log_tail: Lanes<S>) -> Lanes<S> {
    const SQRT_LN_2: f64 = 0.832_554_611_157_697_8;
    const FITTED_RANGE: f64 = 27.0;
    let depth = (-log_tail).sqrt() - SQRT_LN_2;
    let fitted = depth * polynomial(depth, &QUANTILE_TOP) / polynomial(depth, &QUANTILE_BOTTOM);
    let beyond = depth.simd_gt(FITTED_RANGE);
    if !beyond.any_true() {
        return fitted;
    }
    // Out here each round of x² = 2 ln(scaled_tail(x) / tail) gains over three digits.
    let mut x = (log_tail * -2.0).sqrt();
    for _ in 0..4 {
        x = ((ln(scaled_tail(x)) - log_tail) * 2.0).sqrt();
    }
    beyond.select(x, fitted)
}

/// The normal distribution cut to an interval, whose probability is `mass · exp(log_scale)`.
#[derive(Clone, Copy)]
pub struct Cut<S: Simd> {
    /// Between 1e-35 and 1, so that eight of them can be multiplied.
    pub mass: Lanes<S>,
    /// Minus infinity for an empty interval.
    pub log_scale: Lanes<S>,
    /// The point of the interval whose share of the probability below it is the given uniform number.
    pub point: Lanes<S>,
}

impl<S: Simd> Cut<S> {
    /// The cut to `(-∞, upper]`, for a `uniform` number strictly between 0 and 1.
    #[inline(always)]
    pub fn below(upper: Lanes<S>, uniform: Lanes<S>) -> Self {
        Located::below(upper, uniform).finish()
    }

    /// The cut to `[lower, upper]`. The `width` comes apart, since `upper - lower` may have lost it.
    #[inline(always)]
    pub fn between(lower: Lanes<S>, upper: Lanes<S>, width: Lanes<S>, uniform: Lanes<S>) -> Self {
        Located::between(lower, upper, width, uniform).finish()
    }

    /// The log of the interval's probability.
    #[inline(always)]
    pub fn log_mass(&self) -> Lanes<S> {
        ln(self.mass) + self.log_scale
    }
}

/// The first half of a [`Cut`]: its mass, and the smaller tail of its point.
///
/// Each half is one long chain of dependent operations. A kernel that takes several cuts through
/// one half at a time lets the processor overlap them.
#[derive(Clone, Copy)]
pub struct Located<S: Simd> {
    /// As in [`Cut`].
    pub mass: Lanes<S>,
    /// As in [`Cut`].
    pub log_scale: Lanes<S>,
    tail: Lanes<S>,
    /// The point is `base + stretch · x`, where `x >= 0` has that tail.
    pub base: Lanes<S>,
    /// See `base`.
    pub stretch: Lanes<S>,
}

impl<S: Simd> Located<S> {
    /// The point 0, with a mass of 1.
    #[inline(always)]
    pub fn at_zero(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self { mass: zero + 1.0, log_scale: zero, tail: zero, base: zero, stretch: zero }
    }

    /// See [`Cut::below`].
    #[inline(always)]
    pub fn below(upper: Lanes<S>, uniform: Lanes<S>) -> Self {
        let Split { below: top, beyond: above, log_scale } = Split::at(upper);
        Self::new(uniform * top, top, above, log_scale, -uniform + 1.0)
    }

    /// See [`Cut::between`].
    #[inline(always)]
    pub fn between(lower: Lanes<S>, upper: Lanes<S>, width: Lanes<S>, uniform: Lanes<S>) -> Self {
        // Mirror the interval so that its middle is at or below zero.
        let mirrored = lower.simd_gt(-upper);
        let (low, high) = (lower.min(-upper).max(-FAR), upper.min(-lower));
        let rest = mirrored.select(uniform, -uniform + 1.0);
        let uniform = mirrored.select(-uniform + 1.0, uniform);
        let Split { below: top, beyond: above, log_scale } = Split::at(high);
        let decay = high.simd_lt(0.0).select(width * (low + high), -low * low);
        let bottom = scaled_tail(-low) * exp((decay * 0.5).min(0.0));
        let mass = top - bottom;
        let mut cut = Self::new(uniform.mul_add(mass, bottom), mass, above, log_scale, rest);
        let narrow = (width * (-low).max(1.0)).simd_lt(NARROW);
        if narrow.any_true() {
            let thin = Self::narrow(low, width, uniform);
            cut.mass = narrow.select(thin.mass, cut.mass);
            cut.log_scale = narrow.select(thin.log_scale, cut.log_scale);
            cut.base = narrow.select(mirrored.select(-thin.base, thin.base), cut.base);
            cut.stretch = narrow.select(thin.stretch, cut.stretch);
        }
        Self { stretch: mirrored.select(-cut.stretch, cut.stretch), ..cut }
    }

    /// The log of the point's tail.
    #[inline(always)]
    pub fn log_tail(&self) -> Lanes<S> {
        let is_known = self.stretch.simd_eq(0.0);
        is_known.select(
            Lanes::splat(self.tail.simd, -1.0),
            (ln(self.tail) + self.log_scale).max(-FAR * FAR),
        )
    }

    #[inline(always)]
    fn finish(self) -> Cut<S> {
        let point = tail_quantile(self.log_tail()).mul_add(self.stretch, self.base);
        Cut { mass: self.mass, log_scale: self.log_scale, point }
    }

    /// From the scaled probability `below` the point, and the share of the mass that is above it.
    #[inline(always)]
    fn new(
        below: Lanes<S>,
        mass: Lanes<S>,
        above: Lanes<S>,
        log_scale: Lanes<S>,
        rest: Lanes<S>,
    ) -> Self {
        let upper_half = below.simd_gt(0.5);
        let one = Lanes::splat(mass.simd, 1.0);
        let tail = upper_half.select(rest.mul_add(mass, above), below);
        Self {
            mass,
            log_scale,
            tail,
            base: Lanes::splat(mass.simd, 0.0),
            stretch: upper_half.select(one, -one),
        }
    }

    /// By the density's series about the middle `m`: the mass is `w φ(m) (1 + (m² - 1) w² / 24)`.
    #[inline(always)]
    fn narrow(low: Lanes<S>, width: Lanes<S>, uniform: Lanes<S>) -> Self {
        let empty = width.simd_lt(f64::MIN_POSITIVE);
        let width = width.max(f64::MIN_POSITIVE);
        let middle = width.mul_add(0.5, low);
        let slope = width * middle;
        let zero = Lanes::splat(low.simd, 0.0);
        let log_scale = ln(width) - middle * middle * 0.5 - LN_SQRT_2PI;
        Self {
            mass: (slope * slope - width * width).mul_add(1.0 / 24.0, 1.0),
            log_scale: empty.select(zero + f64::NEG_INFINITY, log_scale),
            tail: zero,
            base: low + width * uniform * (slope * (uniform - 1.0)).mul_add(0.5, 1.0),
            stretch: zero,
        }
    }
}

/// The probability on each side of a point `x`.
struct Split<S: Simd> {
    /// `P(Z <= x) / exp(log_scale)`.
    below: Lanes<S>,
    /// `P(Z > |x|)`.
    beyond: Lanes<S>,
    log_scale: Lanes<S>,
}

impl<S: Simd> Split<S> {
    #[inline(always)]
    fn at(x: Lanes<S>) -> Self {
        let tail = scaled_tail(x.abs());
        let exponent = x * x * -0.5;
        let beyond = tail * exp(exponent);
        let is_negative = x.simd_lt(0.0);
        Self {
            below: is_negative.select(tail, -beyond + 1.0),
            beyond,
            log_scale: is_negative.select(exponent, Lanes::splat(x.simd, 0.0)),
        }
    }
}

/// Writes the log probability of each interval.
pub fn log_masses(intervals: &[Interval], out: &mut [f64]) {
    #[simd]
    fn kernel<S: Simd>(simd: S, intervals: &[Interval], out: &mut [f64]) {
        for (chunk, out) in intervals.chunks(LANES).zip(out.chunks_mut(LANES)) {
            let [mut lower, mut upper, mut width] = [[1.0; LANES]; 3];
            for (lane, interval) in chunk.iter().enumerate() {
                lower[lane] = interval.lower;
                upper[lane] = interval.upper;
                width[lane] = interval.width;
            }
            let (lower, upper) = (lower.simd_into(simd), upper.simd_into(simd));
            let cut = Cut::between(lower, upper, width.simd_into(simd), Lanes::splat(simd, 0.5));
            out.copy_from_slice(&cut.log_mass().as_slice()[..chunk.len()]);
        }
    }
    vectorized!(simd => kernel(simd, intervals, out));
}

/// `ln P(lower <= Z <= upper)`.
pub fn log_mass(lower: f64, upper: f64) -> f64 {
    let mut out = [0.0];
    log_masses(&[Interval::new(lower, upper)], &mut out);
    out[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    const INF: f64 = f64::INFINITY;

    #[test]
    fn cdf_matches_libm() {
        at_every_level!(simd => for step in -370..80 {
            let x = f64::from(step) / 10.0;
            let exact = 0.5 * libm::erfc(-x / 2f64.sqrt());
            assert!((cdf(Lanes::splat(simd, x))[0] / exact - 1.0).abs() < 1e-15 * (2.0 + x * x));
        });
    }

    #[test]
    fn a_drawn_point_splits_the_mass_at_its_uniform_number() {
        let intervals = [
            (-INF, INF),
            (-1.0, 2.0),
            (0.5, INF),
            (-INF, -12.0),
            (50.0, 50.1),
            (300.0, INF),
            (2.0, 2.00001),
            (-1e-5, 1e-5),
        ];
        at_every_level!(simd => for (lower, upper) in intervals {
            for uniform in [0.001, 0.3, 0.5, 0.9] {
                let [a, b, width, u] = [lower, upper, upper - lower, uniform].map(|x| Lanes::splat(simd, x));
                let cut = Cut::between(a, b, width, u);
                let found = (log_mass(lower, cut.point[0]) - cut.log_mass()[0]).exp();
                assert!((found - uniform).abs() < 1e-9, "[{lower}, {upper}] at {uniform}: {found}");
                if lower == -INF {
                    assert!((Cut::below(b, u).point[0] - cut.point[0]).abs() < 1e-14);
                }
            }
        });
    }

    #[test]
    fn reversed_and_empty_intervals_have_no_mass() {
        for (lower, upper) in [(1.0, 0.0), (2.0, 2.0), (INF, INF), (-INF, -INF)] {
            assert_eq!(log_mass(lower, upper), -INF);
        }
    }
}
