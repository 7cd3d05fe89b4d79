//! The product that dominates a large integrator: a few rows of coefficients times a block's draws.

use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::simd::*;

/// Rows whose sums over the earlier stages are formed together, in registers.
pub const PANEL: usize = 6;

/// The sums of a panel's rows over the stages that all of them involve.
#[inline(always)]
pub fn multiply_panel<'a, S: Simd>(
    simd: S,
    panel: &[[f64; PANEL]],
    drawn: impl Iterator<Item = &'a Across> + Clone,
    sums: &mut [Across; PANEL],
) {
    multiply::<S, Lanes<S>>(simd, panel, drawn.map(|across| &across.0), sums);
}

/// The same in single precision, at twice the speed.
#[inline(always)]
pub fn multiply_rounded_panel<S: Simd>(
    simd: S,
    panel: &[[f32; PANEL]],
    drawn: &[[f32; BLOCK]],
    sums: &mut [Across; PANEL],
) {
    multiply::<S, fearless_simd::f32x16<S>>(simd, panel, drawn.iter(), sums);
}

#[inline(always)]
fn multiply<'a, S: Simd, V: SimdFloat<S, Element: Into<f64>>>(
    simd: S,
    panel: &[[V::Element; PANEL]],
    drawn: impl Iterator<Item = &'a [V::Element; BLOCK]> + Clone,
    sums: &mut [Across; PANEL],
) {
    let vectors = BLOCK / V::LEN;
    // Only AVX-512 has the registers for a whole block.
    let at_once = if S::f64s::LEN == LANES { vectors } else { 1 };
    for first in (0..vectors).step_by(at_once) {
        let mut totals = [[V::splat(simd, Default::default()); GROUPS]; PANEL];
        for (coefficients, drawn) in panel.iter().zip(drawn.clone()) {
            for (totals, &coefficient) in totals.iter_mut().zip(coefficients) {
                for (vector, total) in totals[..at_once].iter_mut().enumerate() {
                    let lanes = V::from_slice(simd, &drawn[(first + vector) * V::LEN..][..V::LEN]);
                    *total = lanes.mul_add(coefficient, *total);
                }
            }
        }
        for (sum, totals) in sums.iter_mut().zip(&totals) {
            for (vector, total) in totals[..at_once].iter().enumerate() {
                let lanes = &mut sum.0[(first + vector) * V::LEN..][..V::LEN];
                for (lane, &total) in lanes.iter_mut().zip(total.as_slice()) {
                    *lane = total.into();
                }
            }
        }
    }
}
