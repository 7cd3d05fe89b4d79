//! The moments of a Gaussian or an exponential that is cut to an interval.

use std::sync::LazyLock;

use super::legendre::GaussLegendre;
use super::normal::{FAR, scaled_tail};
use super::simd::*;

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
        // A floor keeps the mode and the reach defined for a flat function.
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
    static RULE: LazyLock<GaussLegendre> = LazyLock::new(|| GaussLegendre::new(3 * LANES));
    let mut sums = [Lanes::splat(simd, 0.0); 3];
    for (nodes, weights) in
        RULE.nodes.as_chunks::<LANES>().0.iter().zip(RULE.weights.as_chunks::<LANES>().0.iter())
    {
        let t = Lanes::from_slice(simd, nodes);
        let term = exp(t * t.mul_add(quadratic, linear)) * Lanes::from_slice(simd, weights);
        sums = [sums[0] + term, term.mul_add(t, sums[1]), (term * t).mul_add(t, sums[2])];
    }
    [sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum()]
}

/// `1 / √(2π)`.
const PEAK: f64 = 0.398_942_280_401_432_7;

/// The mean and variance of standard normals below `upper`, in closed form.
///
/// The variance has an absolute error of a few roundings of `upper²`.
#[inline(always)]
pub fn mean_and_variance_below<S: Simd>(upper: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let upper = upper.min(FAR);
    let (density, mass) = scaled_density_and_mass(upper);
    let mean = density * -PEAK / mass;
    (mean, mean.mul_add(upper - mean, 1.0))
}

/// The same between two limits. The errors grow as `1 / width` in a narrow interval.
#[inline(always)]
pub fn mean_and_variance_between<S: Simd>(
    lower: Lanes<S>,
    upper: Lanes<S>,
    width: Lanes<S>,
) -> (Lanes<S>, Lanes<S>) {
    // Mirror the interval so that its middle is at or below zero.
    let (low, high) = (lower.min(-upper).max(-FAR), upper.min(-lower).min(FAR));
    let (at_high, below_high) = scaled_density_and_mass(high);
    let at_low = exp(high.simd_lt(0.0).select(width * (low + high), -low * low) * 0.5);
    let unit = (below_high - scaled_tail(-low) * at_low).recip() * PEAK;
    let mean = (at_low - at_high) * unit;
    let variance = ((low - mean) * at_low - (high - mean) * at_high).mul_add(unit, 1.0);
    (lower.simd_gt(-upper).select(-mean, mean), variance)
}

/// `exp(-x² / 2)` and `P(Z <= x)`. Below 0, both are divided by the first.
#[inline(always)]
fn scaled_density_and_mass<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let tail = scaled_tail(x.abs());
    let density = exp(x.max(0.0) * x * -0.5);
    (density, x.simd_lt(0.0).select(tail, (-tail).mul_add(density, 1.0)))
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::numeric::normal::LN_SQRT_2PI;

    const INF: f64 = f64::INFINITY;

    #[test]
    fn closed_forms_match_quadrature() {
        let ends = [-INF, -50.0, -49.97, -6.0, -0.5, 0.0, 0.03, 2.0, 45.0, INF];
        at_every_level!(simd => for [&lower, &upper] in itertools::Itertools::array_combinations(ends.iter()) {
            let exact = Moments::of_cut_gaussian(0.0, 1.0, lower, upper);
            let [a, b, width] = [lower, upper, upper - lower].map(|x| Lanes::splat(simd, x));
            let below = (lower == -INF).then(|| mean_and_variance_below(b));
            for (mean, variance) in below.into_iter().chain([mean_and_variance_between(a, b, width)]) {
                assert!((mean[0] - exact.mean).abs() < 1e-6 * exact.variance.sqrt(), "{lower}, {upper}");
                assert!((variance[0] / exact.variance - 1.0).abs() < 2e-6, "{lower}, {upper}");
            }
        });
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
