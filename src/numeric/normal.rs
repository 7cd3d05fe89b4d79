//! The standard normal distribution, right in relative terms however far into a tail.

use std::f64::consts::PI;
use std::sync::LazyLock;

use super::coefficients::{QUANTILE_BOTTOM, QUANTILE_TOP, TAIL_BOTTOM, TAIL_TOP};
use super::interval::Interval;
use super::legendre::gauss_legendre;
use super::simd::*;

/// `ln √(2π)`.
pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_7;
/// Stands in for an infinite limit: its tenth power is still finite.
const FAR: f64 = 1e30;
/// Where `width · max(1, |x|)` is below this, a difference of two tails has lost four digits,
/// and the density is as good as linear.
const NARROW: f64 = 1e-4;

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
    /// The point of the interval that has the given share of its probability below it.
    pub point: Lanes<S>,
}

impl<S: Simd> Cut<S> {
    /// The cut to `(-∞, upper]`, for a `share` strictly between 0 and 1.
    #[inline(always)]
    pub fn below(upper: Lanes<S>, share: Lanes<S>) -> Self {
        Located::below(upper, share).finish()
    }

    /// The cut to `[lower, upper]`. The `width` comes apart, since `upper - lower` may have lost it.
    #[inline(always)]
    pub fn between(lower: Lanes<S>, upper: Lanes<S>, width: Lanes<S>, share: Lanes<S>) -> Self {
        Located::between(lower, upper, width, share).finish()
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
    /// See [`Cut::below`].
    #[inline(always)]
    pub fn below(upper: Lanes<S>, share: Lanes<S>) -> Self {
        let (top, above, log_scale) = Self::split_at(upper);
        Self::new(share * top, top, above, log_scale, -share + 1.0)
    }

    /// See [`Cut::between`].
    #[inline(always)]
    pub fn between(lower: Lanes<S>, upper: Lanes<S>, width: Lanes<S>, share: Lanes<S>) -> Self {
        // Mirror the interval so that its middle is at or below zero.
        let mirrored = lower.simd_gt(-upper);
        let (low, high) = (lower.min(-upper).max(-FAR), upper.min(-lower));
        let rest = mirrored.select(share, -share + 1.0);
        let share = mirrored.select(-share + 1.0, share);
        let (top, above, log_scale) = Self::split_at(high);
        let decay = high.simd_lt(0.0).select(width * (low + high), -low * low);
        let bottom = scaled_tail(-low) * exp((decay * 0.5).min(0.0));
        let mass = top - bottom;
        let mut cut = Self::new(share.mul_add(mass, bottom), mass, above, log_scale, rest);
        let narrow = (width * (-low).max(1.0)).simd_lt(NARROW);
        if narrow.any_true() {
            let thin = Self::narrow(low, width, share);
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

    /// The scaled probability below `x`, the probability above `|x|`, and the log of the scale.
    #[inline(always)]
    fn split_at(x: Lanes<S>) -> (Lanes<S>, Lanes<S>, Lanes<S>) {
        let (tail, exponent, negative) = (scaled_tail(x.abs()), x * x * -0.5, x.simd_lt(0.0));
        let above = tail * exp(exponent);
        let log_scale = negative.select(exponent, Lanes::splat(x.simd, 0.0));
        (negative.select(tail, -above + 1.0), above, log_scale)
    }

    #[inline(always)]
    fn new(
        below: Lanes<S>,
        mass: Lanes<S>,
        above: Lanes<S>,
        log_scale: Lanes<S>,
        rest: Lanes<S>,
    ) -> Self {
        let (upper_half, one) = (below.simd_gt(0.5), Lanes::splat(mass.simd, 1.0));
        let tail = upper_half.select(rest.mul_add(mass, above), below);
        Self {
            mass,
            log_scale,
            tail,
            base: Lanes::splat(mass.simd, 0.0),
            stretch: upper_half.select(one, -one),
        }
    }

    #[inline(always)]
    fn narrow(low: Lanes<S>, width: Lanes<S>, share: Lanes<S>) -> Self {
        let empty = width.simd_lt(f64::MIN_POSITIVE);
        let width = width.max(f64::MIN_POSITIVE);
        let middle = width.mul_add(0.5, low);
        let (slope, zero) = (width * middle, Lanes::splat(low.simd, 0.0));
        let log_scale = ln(width) - middle * middle * 0.5 - LN_SQRT_2PI;
        Self {
            mass: (slope * slope - width * width).mul_add(1.0 / 24.0, 1.0),
            log_scale: empty.select(zero + f64::NEG_INFINITY, log_scale),
            tail: zero,
            base: low + width * share * (slope * (share - 1.0)).mul_add(0.5, 1.0),
            stretch: zero,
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

/// The log integral, mean and variance of a function on the line.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    /// The log of its integral.
    pub log_integral: f64,
    /// Its mean.
    pub mean: f64,
    /// Its variance.
    pub variance: f64,
}

impl Moments {
    /// The moments of `exp(slope·x - precision·x²/2)` on `[lower, upper]`, to about seven digits.
    ///
    /// Quadrature serves where the closed forms cancel: far tails, narrow intervals and zero precision.
    pub fn of_cut_gaussian(slope: f64, precision: f64, lower: f64, upper: f64) -> Self {
        /// The integrand is dropped where it is this many e-folds below its peak.
        const DEPTH: f64 = 21.0;
        let precision = precision.max(1e-200);
        let mode = (slope / precision).max(lower).min(upper);
        let tilt = slope - precision * mode;
        let root = (tilt * tilt + 2.0 * DEPTH * precision).sqrt();
        let reach = 2.0 * DEPTH / (root + tilt.abs());
        let (start, end) = ((lower - mode).max(-reach), (upper - mode).min(reach));
        let span = end - start;
        let linear = (tilt - precision * start) * span;
        let [total, first, second] =
            vectorized!(simd => unit_moments(simd, linear, -0.5 * precision * span * span));
        let origin = mode + start;
        Self {
            log_integral: (total * span).ln() + origin * (slope - 0.5 * precision * origin),
            mean: origin + span * first / total,
            variance: span * span * (second / total - (first / total).powi(2)),
        }
    }
}

/// The integrals of `t^k exp(linear·t + quadratic·t²)` over `[0, 1]` for k = 0, 1, 2.
#[simd]
fn unit_moments<S: Simd>(simd: S, linear: f64, quadratic: f64) -> [f64; 3] {
    static RULE: LazyLock<(Vec<f64>, Vec<f64>)> = LazyLock::new(|| gauss_legendre(3 * LANES));
    let mut sums = [Lanes::splat(simd, 0.0); 3];
    for (nodes, weights) in RULE.0.chunks_exact(LANES).zip(RULE.1.chunks_exact(LANES)) {
        let t = Lanes::from_slice(simd, nodes);
        let term = exp(t * t.mul_add(quadratic, linear)) * Lanes::from_slice(simd, weights);
        sums = [sums[0] + term, term.mul_add(t, sums[1]), (term * t).mul_add(t, sums[2])];
    }
    [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum()]
}

/// The log of the volume of the Euclidean unit ball.
pub fn log_unit_ball_volume(dim: usize) -> f64 {
    let half = dim as f64 / 2.0;
    half * PI.ln() - libm::lgamma(half + 1.0)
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
    fn a_drawn_point_splits_the_mass_at_its_share() {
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
            for share in [0.001, 0.3, 0.5, 0.9] {
                let [a, b, width, u] = [lower, upper, upper - lower, share].map(|x| Lanes::splat(simd, x));
                let cut = Cut::between(a, b, width, u);
                let found = (log_mass(lower, cut.point[0]) - cut.log_mass()[0]).exp();
                assert!((found - share).abs() < 1e-9, "[{lower}, {upper}] at {share}: {found}");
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

    #[test]
    fn moments_match_closed_forms() {
        let half = Moments::of_cut_gaussian(0.0, 1.0, 0.0, INF);
        assert!((half.mean - (2.0 / PI).sqrt()).abs() < 1e-7);
        assert!((half.variance - (1.0 - 2.0 / PI)).abs() < 1e-7);
        let whole = Moments::of_cut_gaussian(3.0, 1.0, -INF, INF);
        assert!((whole.log_integral - 4.5 - LN_SQRT_2PI).abs() < 1e-7);
        assert!((whole.variance - 1.0).abs() < 1e-6);
        let flat = Moments::of_cut_gaussian(0.0, 0.0, 1.0, 3.0);
        assert!((flat.mean - 2.0).abs() < 1e-12 && (flat.variance - 1.0 / 3.0).abs() < 1e-12);
        let exponential = Moments::of_cut_gaussian(-2.0, 0.0, 0.0, INF);
        assert!((exponential.variance - 0.25).abs() < 1e-6);
    }
}
