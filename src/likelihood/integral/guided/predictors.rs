//! Linear combinations of a block's earlier draws, across SIMD lanes.

use crate::numeric::block::{Across, GROUPS};
use crate::numeric::simd::*;

pub type Groups<S> = [Lanes<S>; GROUPS];

#[inline(always)]
pub fn load<S: Simd>(simd: S, across: &Across) -> Groups<S> {
    let mut groups = [Lanes::splat(simd, 0.0); GROUPS];
    for (group, lanes) in groups.iter_mut().enumerate() {
        *lanes = across.load(simd, group);
    }
    groups
}

/// Writes the values of a stage's two predictors.
#[simd]
#[inline(never)]
pub fn predict<S: Simd>(simd: S, predictors: [&[f64]; 2], terms: &[Across], out: &mut [Across; 2]) {
    for (out, values) in out.iter_mut().zip(combine(simd, predictors, terms)) {
        for (group, value) in values.into_iter().enumerate() {
            out.store(group, value);
        }
    }
}

/// The value of each predictor at each point.
#[inline(always)]
pub fn combine<S: Simd, const N: usize>(
    simd: S,
    predictors: [&[f64]; N],
    terms: &[Across],
) -> [Groups<S>; N] {
    // Only AVX-512 has the registers for a whole block.
    let at_once = if S::f64s::LEN == LANES { GROUPS } else { GROUPS / N };
    let mut values = [[Lanes::splat(simd, 0.0); GROUPS]; N];
    assert!(predictors.iter().all(|predictor| predictor.len() == terms.len()));
    for first in (0..GROUPS).step_by(at_once) {
        for (index, term) in terms.iter().enumerate() {
            for (values, predictor) in values.iter_mut().zip(predictors) {
                for (step, value) in values[first..first + at_once].iter_mut().enumerate() {
                    *value = term.load(simd, first + step).mul_add(predictor[index], *value);
                }
            }
        }
    }
    values
}
