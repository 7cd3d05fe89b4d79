//! Draws tilted proposals across SIMD lanes.

use super::{Stages, Tilt};
use crate::numeric::block::{Across, GROUPS};
use crate::numeric::normal::{Located, tail_quantile};
use crate::numeric::simd::*;
use crate::sequential::cut::STAGES_PER_LOG;
use crate::sequential::kernel::Block;

/// The interval of a stage's pivot, its shift and its tangent, for each point of a group.
pub struct StageLanes<S: Simd> {
    pub lower: Lanes<S>,
    pub upper: Lanes<S>,
    pub width: Lanes<S>,
    pub shift: Lanes<S>,
    pub location: Lanes<S>,
    pub log_mass: Lanes<S>,
    pub slope: Lanes<S>,
}

/// The tilts of a block's points: one for all, or one for each.
pub trait Tilts {
    /// Whether no point's pivot has two finite ends.
    fn is_half_line(&self, stages: &Stages, stage: usize) -> bool;

    fn lanes<S: Simd>(&self, simd: S, stages: &Stages, stage: usize, group: usize)
    -> StageLanes<S>;
}

impl Tilts for Tilt {
    #[inline(always)]
    fn is_half_line(&self, stages: &Stages, stage: usize) -> bool {
        stages.pivot_interval(stage).width.is_infinite()
    }

    #[inline(always)]
    fn lanes<S: Simd>(&self, simd: S, stages: &Stages, stage: usize, _: usize) -> StageLanes<S> {
        let (own, tangent) = (stages.pivot_interval(stage), &self.tangents[stage]);
        StageLanes {
            lower: Lanes::splat(simd, own.lower),
            upper: Lanes::splat(simd, own.upper),
            width: Lanes::splat(simd, own.width),
            shift: Lanes::splat(simd, self.shifts[stage]),
            location: Lanes::splat(simd, tangent.location),
            log_mass: Lanes::splat(simd, tangent.log_mass),
            slope: Lanes::splat(simd, tangent.slope),
        }
    }
}

/// Replaces the uniform numbers in the block's first `groups` by draws, at the scales that it holds.
/// Each log weight gains the log of that weight's share of the bound at the tilt's own scale.
#[simd]
pub fn propose<S: Simd, T: Tilts>(
    simd: S,
    stages: &Stages,
    tilts: &T,
    block: &mut Block,
    groups: usize,
) {
    let zero = Lanes::splat(simd, 0.0);
    let mut masses = [zero + 1.0; GROUPS];
    let mut cuts = [Located::below(zero, zero); GROUPS];
    for (stage, rows) in stages.rows.iter().enumerate() {
        let is_half_line = rows.len() == 1 && tilts.is_half_line(stages, stage);
        let takes_log = (stage + 1).is_multiple_of(STAGES_PER_LOG) || stage + 1 == stages.rank();
        for (group, cut) in cuts[..groups].iter_mut().enumerate() {
            let scale = block.scale.load(simd, group);
            let uniform = block.coordinates[stage].load(simd, group);
            let own = tilts.lanes(simd, stages, stage, group);
            let shift = own.shift;
            let location =
                combine(simd, stages.earlier(stage, rows.start), &block.coordinates, group) + shift;
            let mut lower = scale * own.lower - location;
            let mut upper = scale * own.upper - location;
            let mut width = scale * own.width;
            for row in rows.start + 1..rows.end {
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
                let mut below = Located::below(upper.min(-lower), uniform);
                below.stretch = lower.simd_gt(-upper).select(-below.stretch, below.stretch);
                below
            } else {
                Located::between(lower, upper, width, uniform)
            };
            let along = (location - own.location).mul_add(own.slope, own.log_mass);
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
            let shift = tilts.lanes(simd, stages, stage, group).shift;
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
