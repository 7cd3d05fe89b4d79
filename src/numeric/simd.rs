//! The vector types of the kernels, and their elementary functions.
//!
//! A kernel is generic over [`Simd`], carries `#[simd]`, and is entered through [`vectorized!`].
//! Its helpers must be `#[inline(always)]`, or they lose the instruction set. The longest are not inlined
//! in an unoptimised build, where their copies would overflow a thread's stack.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

pub use fearless_simd::prelude::*;
pub use fearless_simd_macros::simd;

use super::coefficients::{EXP, LOG};

/// Eight doubles: one AVX-512 register, or several narrower ones.
pub type Lanes<S> = fearless_simd::f64x8<S>;
/// The number of doubles in [`Lanes`].
pub const LANES: usize = 8;

/// Evaluates the body with the best instruction set of this processor bound to the name.
#[cfg(not(all(any(debug_assertions, test), target_arch = "x86_64")))]
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
/// An unoptimised build gains little from vectors, and would compile each kernel for every set. Tests of a
/// kernel ask for those by `at_every_level!`.
#[cfg(all(any(debug_assertions, test), target_arch = "x86_64"))]
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {{
        let $simd = fearless_simd::Level::baseline().as_sse2().expect("x86-64 has SSE2");
        fearless_simd::Simd::vectorize($simd, || $body)
    }};
}
pub(crate) use vectorized;

/// Evaluates the body once for each instruction set of this processor.
#[cfg(test)]
macro_rules! at_every_level {
    ($simd:ident => $body:expr) => {
        for level in $crate::numeric::simd::levels() {
            fearless_simd::dispatch!(level, $simd => $body);
        }
    };
}
#[cfg(test)]
pub(crate) use at_every_level;

#[cfg(test)]
pub(crate) fn levels() -> Vec<fearless_simd::Level> {
    use fearless_simd::Level;
    #[cfg(target_arch = "x86_64")]
    let between = Level::new().as_avx2().map(Level::Avx2);
    #[cfg(not(target_arch = "x86_64"))]
    let between = None;
    [Level::baseline(), Level::new()].into_iter().chain(between).collect()
}

/// The polynomial with these coefficients, constant term first.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, coefficients: &[f64; N]) -> Lanes<S> {
    // Even and odd terms apart halve the chain of dependent operations.
    let square = x * x;
    let mut high = Lanes::splat(x.simd, coefficients[N - 1]);
    let mut low = Lanes::splat(x.simd, coefficients[N - 2]);
    let mut rest = N - 2;
    while rest >= 2 {
        high = high.mul_add(square, coefficients[rest - 1]);
        low = low.mul_add(square, coefficients[rest - 2]);
        rest -= 2;
    }
    if rest == 1 {
        low.mul_add(x, high.mul_add(square, coefficients[0]))
    } else {
        high.mul_add(x, low)
    }
}

/// Adding this rounds a small double to an integer, held in the low bits of the sum.
pub const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// `exp(x)` for `x <= 709`; 0 where the result would be subnormal.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    // ln 2 in two parts, the first short enough for exact products.
    const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xf_ffff);
    const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let rest = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    let near_one = polynomial(rest, &EXP).mul_add(rest, 1.0);
    let result = Lanes::from_bits(near_one.to_bits() + (rounded.to_bits() << 52));
    x.simd_lt(-708.0).select(Lanes::splat(x.simd, 0.0), result)
}

/// `ln(x)` for positive, normal, finite `x`.
#[inline(always)]
pub fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    ln_by(x, &LOG)
}

/// The same from another fit of the series in [`LOG`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn ln_by<S: Simd, const N: usize>(x: Lanes<S>, series: &[f64; N]) -> Lanes<S> {
    // Split x into a power of two and a factor between 1/√2 and √2.
    let shifted = x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let power = Lanes::from_bits((shifted >> 52) | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let factor = Lanes::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let ratio = (factor - 1.0) / (factor + 1.0);
    polynomial(ratio * ratio, series).mul_add(ratio, power * LN_2)
}

/// The dot product of two slices of one length.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Separate sums let the compiler vectorise without reordering any of them.
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The same, with no set-up for vectors too short to repay it.
#[inline(always)]
pub fn short_dot(a: &[f64], b: &[f64]) -> f64 {
    if a.len() > 4 * LANES {
        return dot(a, b);
    }
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `target += factor * source`.
#[inline(always)]
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        at_every_level!(simd => for step in -7070..7090 {
                    let x = f64::from(step) * 0.099_99;
        let power = exp(Lanes::splat(simd, x));
        let logarithm = ln(Lanes::splat(simd, x.exp()));
                    assert!((power[0] / x.exp() - 1.0).abs() < 5e-16, "exp({x})");
                    assert!((logarithm[0] - x.exp().ln()).abs() <= 5e-16 * x.abs(), "ln at {x}");
                });
    }
}
