//! Draws tilted proposals across SIMD lanes.

use super::{Stages, Tilt};
use crate::numeric::block::{Across, GROUPS};
use crate::numeric::normal::{Located, tail_quantile};
use crate::numeric::simd::*;
use crate::sequential::kernel::{Block, STAGES_PER_LOG};

/// Replaces the uniform numbers in the block's first `groups` by draws, at the scales that it holds.
/// Each log weight gains the log of that weight's share of the bound at the tilt's own scale.
#[simd]
pub fn propose<S: Simd>(simd: S, stages: &Stages, tilt: &Tilt, block: &mut Block, groups: usize) {
    let zero = Lanes::splat(simd, 0.0);
    let mut masses = [zero + 1.0; GROUPS];
    let mut cuts = [Located::below(zero, zero); GROUPS];
    for (stage, (tangent, &shift)) in tilt.tangents.iter().zip(&tilt.shifts).enumerate() {
        let pivot = stages.pivot_of(stage);
        let own = stages.intervals[pivot];
        let is_half_line = own.width.is_infinite() && stages.ends[stage] == pivot + 1;
        let takes_log = (stage + 1).is_multiple_of(STAGES_PER_LOG) || stage + 1 == stages.rank();
        for (group, cut) in cuts[..groups].iter_mut().enumerate() {
            let scale = block.scale.load(simd, group);
            let uniform = block.coordinates[stage].load(simd, group);
            let location =
                combine(simd, stages.earlier(stage, pivot), &block.coordinates, group) + shift;
            let mut lower = scale * own.lower - location;
            let mut upper = scale * own.upper - location;
            let mut width = scale * own.width;
            for row in pivot + 1..stages.ends[stage] {
                let other = stages.intervals[row];
                let at =
                    combine(simd, stages.earlier(stage, row), &block.coordinates, group) + shift;
                let (low, high) = (scale * other.lower - at, scale * other.upper - at);
                let is_cut = low.simd_gt(lower) | high.simd_lt(upper);
                (lower, upper) = (lower.max(low), upper.min(high));
                width = is_cut.select(upper - lower, width);
            }
            *cut = if is_half_line {
                // The one finite end is mirrored to be an upper one.
                let is_lower = own.lower.is_finite();
                let mut below = Located::below(if is_lower { -lower } else { upper }, uniform);
                below.stretch *= if is_lower { -1.0 } else { 1.0 };
                below
            } else {
                Located::between(lower, upper, width, uniform)
            };
            let along = (location - tangent.location).mul_add(tangent.slope, tangent.log_mass);
            let mut log_weight = block.log_weight.load(simd, group) + (cut.log_scale - along);
            masses[group] *= cut.mass;
            if takes_log {
                log_weight += ln(std::mem::replace(&mut masses[group], zero + 1.0));
            }
            // Points of weight zero wander on, and may overflow.
            let is_number = log_weight.simd_lt(f64::INFINITY);
            block.log_weight.store(group, is_number.select(log_weight, zero + f64::NEG_INFINITY));
        }
        let drawn = &mut block.coordinates[stage];
        for (group, cut) in cuts[..groups].iter().enumerate() {
            drawn.store(group, cut.log_tail());
        }
        for (group, cut) in cuts[..groups].iter().enumerate() {
            let distance = tail_quantile(drawn.load(simd, group));
            drawn.store(group, distance.mul_add(cut.stretch, cut.base + shift));
        }
    }
}

#[inline(always)]
fn combine<S: Simd>(simd: S, coefficients: &[f64], draws: &[Across], group: usize) -> Lanes<S> {
    let mut sum = Lanes::splat(simd, 0.0);
    for (&coefficient, drawn) in coefficients.iter().zip(draws) {
        sum = drawn.load(simd, group).mul_add(coefficient, sum);
    }
    sum
}
