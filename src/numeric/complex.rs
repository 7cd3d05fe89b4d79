//! Complex numbers across SIMD lanes, and their elementary functions.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};
use std::ops::{Add, Mul, Sub};

use super::simd::*;

/// `1 / (2 k + first)` for each `k`, times `sign` to the power `k`.
pub const fn odd_reciprocals<const N: usize>(first: usize, sign: f64) -> [f64; N] {
    let mut series = [0.0; N];
    let mut k = 0;
    while k < N {
        series[k] = if k % 2 == 0 { 1.0 } else { sign } / (2 * k + first) as f64;
        k += 1;
    }
    series
}

/// Taylor's series in `x²` of the cosine, if `first` is 0, or of `sin(x) / x`, if it is 1.
const fn circular_series(first: usize) -> [f64; 11] {
    let mut series = [1.0; 11];
    let mut k = 1;
    while k < series.len() {
        series[k] = -series[k - 1] / ((2 * k + first) * (2 * k + first - 1)) as f64;
        k += 1;
    }
    series
}

/// Eight complex numbers.
#[derive(Clone, Copy)]
pub struct Complex<S: Simd> {
    pub re: Lanes<S>,
    pub im: Lanes<S>,
}

impl<S: Simd> Complex<S> {
    #[inline(always)]
    pub fn real(simd: S, value: f64) -> Self {
        Self { re: Lanes::splat(simd, value), im: Lanes::splat(simd, 0.0) }
    }

    /// `|re| + |im|`, which is near the modulus and has no squares to overflow.
    #[inline(always)]
    pub fn size(self) -> Lanes<S> {
        self.re.abs() + self.im.abs()
    }

    #[inline(always)]
    pub fn scaled(self, factor: Lanes<S>) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// The quotient, for a divisor whose square does not overflow.
    #[inline(always)]
    pub fn over(self, divisor: Self) -> Self {
        let Self { re, im } = divisor;
        (self * Self { re, im: -im }).scaled(Lanes::splat(re.simd, 1.0) / re.mul_add(re, im * im))
    }

    /// This number where its `size` is below the limit, and the other elsewhere.
    #[inline(always)]
    pub fn where_below(self, size: Lanes<S>, limit: f64, other: Self) -> Self {
        let is_below = size.simd_lt(limit);
        Self { re: is_below.select(self.re, other.re), im: is_below.select(self.im, other.im) }
    }

    /// For real parts up to 709.
    #[inline(always)]
    pub fn exp(self) -> Self {
        const PI_LOW: f64 = 1.224_646_799_147_353_2e-16;
        let rounded = self.im.mul_add(FRAC_1_PI, ROUNDER);
        let half_turns = rounded - ROUNDER;
        let angle = half_turns.mul_add(-PI_LOW, half_turns.mul_add(-PI, self.im));
        // An odd number of half turns changes the sign.
        let modulus = Lanes::from_bits(exp(self.re).to_bits() ^ (rounded.to_bits() << 63));
        let square = angle * angle;
        Self {
            re: modulus * polynomial(square, &const { circular_series(0) }),
            im: modulus * angle * polynomial(square, &const { circular_series(1) }),
        }
    }

    /// `exp(z) - 1`, with all its digits near 0.
    #[inline(always)]
    pub fn exp_m1(self) -> Self {
        let one = Self::real(self.re.simd, 1.0);
        let mut series = one;
        for power in (2..=13).rev() {
            series = one + self * series * (1.0 / f64::from(power));
        }
        (self * series).where_below(self.size(), 0.25, self.exp() - one)
    }

    /// The principal logarithm. Unless `may_be_huge`, the square of the modulus must be a double.
    #[inline(always)]
    pub fn ln(self, may_be_huge: bool) -> Self {
        let (across, up) = (self.re.abs(), self.im.abs());
        let (small, large) = (across.min(up), across.max(up));
        let re = if may_be_huge {
            let ratio = small / large;
            ln(large * ratio.mul_add(ratio, 1.0).sqrt())
        } else {
            ln(small.mul_add(small, large * large)) * 0.5
        };
        // The arctangent's series serves within π/8 of 0 or of π/4.
        let is_near_axis = small.simd_lt(large * (SQRT_2 - 1.0));
        let tangent =
            is_near_axis.select(small, small - large) / is_near_axis.select(large, small + large);
        let angle =
            tangent * polynomial(tangent * tangent, &const { odd_reciprocals::<20>(1, -1.0) });
        let angle = is_near_axis.select(angle, angle + FRAC_PI_4);
        let angle = across.simd_lt(up).select(-angle + FRAC_PI_2, angle);
        let angle = self.re.simd_lt(0.0).select(-angle + PI, angle);
        Self { re, im: angle.copysign(self.im) }
    }
}

impl<S: Simd> Add for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mul for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re.mul_add(other.re, self.im * -other.im),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}

impl<S: Simd> Mul<f64> for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<S: Simd>(simd: S, re: f64, im: f64) {
        let z = Complex { re: Lanes::splat(simd, re), im: Lanes::splat(simd, im) };
        let agree = |found: Complex<S>, expected: [f64; 2], size: f64| {
            let error = (found.re[0] - expected[0]).hypot(found.im[0] - expected[1]);
            assert!(error < 3e-15 * size, "{error} at {re} + {im} i");
        };
        agree(z.exp(), [re.exp() * im.cos(), re.exp() * im.sin()], re.exp());
        let less_one = re.exp_m1() * im.cos() - 2.0 * (im / 2.0).sin().powi(2);
        agree(z.exp_m1(), [less_one, re.exp() * im.sin()], re.hypot(im) * re.exp().max(1.0));
        let log = [re.hypot(im).ln(), im.atan2(re)];
        agree(z.ln(false), log, 1.0 + log[0].abs());
        agree((z * 1e300).ln(true), [log[0] + 1e300f64.ln(), log[1]], 700.0);
    }

    #[test]
    fn the_functions_match_the_standard_library() {
        for modulus in [1e-9, 0.17, 0.3, 1.0, 1.6, 7.0] {
            for step in 0..200 {
                let (sine, cosine) = (0.0317 * f64::from(step)).sin_cos();
                at_every_level!(simd => check(simd, modulus * cosine, modulus * sine));
            }
        }
    }
}
