//! Draws and weights a block of points across SIMD lanes, and differentiates the weights in reverse.
//!
//! A draw is `z = mean + deviation · x`, where `x` is a standard normal cut to the stage's room. It
//! multiplies the weight by `mass · deviation · exp((x² - z²) / 2)`.

use super::predictors::{Groups, combine, load, predict};
use super::proposal::{Proposal, ProposalSlopes};
use super::room::{LOWER, Trace, UPPER, cut, end_of};
use crate::Matrix;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::linalg::{add_block_product, column, columns};
use crate::numeric::simd::*;
use crate::sequential::cut::STAGES_PER_LOG;
use crate::sequential::kernel::Block;

/// Below this width the limit of a derivative at width 0 is the more exact; either has about nine
/// digits.
const NARROW: f64 = 1e-4;
/// The predictors whose gradients one matrix product takes.
const STRIP: usize = 48;
/// The draws whose gradients one pass over the later predictors gathers, in registers.
const PANEL: usize = 4;

/// The scratch memory for blocks of one proposal.
pub struct Kernel<'a> {
    proposal: &'a Proposal,
    /// The predictors, one a row, if gradients are wanted.
    transposed: Option<&'a Matrix>,
    /// Whether the cheaper functions of [`central`] may serve.
    allows_central: bool,
    draws: Vec<Across>,
    traces: Vec<Trace>,
    by_predictors: Vec<Across>,
}

impl<'a> Kernel<'a> {
    pub fn new(
        proposal: &'a Proposal,
        transposed: Option<&'a Matrix>,
        allows_central: bool,
    ) -> Self {
        let (length, predictors) = proposal.predictors.shape();
        let zero = Across([0.0; BLOCK]);
        let trace = Trace {
            ends: [zero; 2],
            slabs: [zero; 2],
            width: zero,
            mass: zero,
            log_scale: zero,
            point: zero,
        };
        Self {
            proposal,
            transposed,
            allows_central,
            draws: vec![Across([1.0; BLOCK]); length],
            traces: vec![trace; transposed.map_or(1, |_| proposal.stages.len())],
            by_predictors: vec![zero; transposed.map_or(0, |_| predictors)],
        }
    }

    /// Adds to the block's log weights, all but the proposal's constant.
    ///
    /// Each step is a function of its own on whole blocks in memory. As one, they run out of registers.
    #[inline(always)]
    pub fn forward<S: Simd>(&mut self, simd: S, block: &mut Block) {
        let proposal = self.proposal;
        let rank = self.proposal.stages.len();
        let logs = &mut block.log_weight;
        let mut masses = Across([1.0; BLOCK]);
        let mut predicted = [masses; 2];
        if let Some(scale) = &proposal.scale {
            for group in 0..GROUPS {
                let (drawn, log_ratio) = scale.draw(block.scale.load(simd, group));
                self.draws[rank].store(group, drawn);
                logs.store(group, logs.load(simd, group) + log_ratio);
            }
        }
        for (index, stage) in proposal.stages.iter().enumerate() {
            let place = rank - 1 - index;
            let earlier = |predictor: usize| &column(&proposal.predictors, predictor)[place + 1..];
            let predictors = [earlier(stage.predictor), earlier(stage.predictor + 1)];
            predict(simd, predictors, &self.draws[place + 1..], &mut predicted);
            let [means, anchors] = &mut predicted;
            if stage.slabs.is_empty() {
                *anchors = Across([f64::INFINITY; BLOCK]);
            }
            let trace = &mut self.traces[if self.transposed.is_some() { index } else { 0 }];
            let uniforms = &block.coordinates[index];
            let side = proposal.sole_side(stage);
            match side {
                Some(side) if self.transposed.is_some() => trace.ends[end_of(side)] = *anchors,
                Some(_) => {}
                None => {
                    trace.find_room(simd, proposal, stage, load(simd, anchors), &self.draws, place)
                }
            }
            // The last stage is integrated exactly.
            let is_drawn = place > 0;
            let is_central = self.allows_central
                && match side {
                    Some(side) => trace.cut_central(simd, anchors, side, uniforms, is_drawn),
                    None => trace.cut_central_room(simd, uniforms, is_drawn),
                };
            if is_central {
                if self.transposed.is_some() {
                    trace.log_scale = Across([0.0; BLOCK]);
                }
            } else {
                cut(simd, trace, side.map(|side| (side, &*anchors)), uniforms, is_drawn, logs);
            }
            for group in 0..GROUPS {
                masses.store(group, masses.load(simd, group) * trace.mass.load(simd, group));
            }
            if is_drawn {
                for group in 0..GROUPS {
                    let point = trace.point.load(simd, group);
                    let drawn = point.mul_add(stage.deviation, means.load(simd, group));
                    let gain = (point - drawn) * 0.5;
                    logs.store(group, gain.mul_add(point + drawn, logs.load(simd, group)));
                    self.draws[place].store(group, drawn);
                }
            }
            if place.is_multiple_of(STAGES_PER_LOG) {
                for group in 0..GROUPS {
                    logs.store(group, logs.load(simd, group) + ln(masses.load(simd, group)));
                }
                masses = Across([1.0; BLOCK]);
            }
        }
        let infinity = Lanes::splat(simd, f64::INFINITY);
        for group in 0..GROUPS {
            // Points of weight zero wander on, and may overflow.
            let log = logs.load(simd, group);
            logs.store(group, log.simd_lt(infinity).select(log, -infinity));
        }
    }

    /// Adds the gradients of the log weights just drawn, each times its factor.
    #[inline(always)]
    pub fn backward<S: Simd>(
        &mut self,
        simd: S,
        block: &Block,
        factors: &Groups<S>,
        slopes: &mut ProposalSlopes,
    ) {
        let Some(transposed) = self.transposed else { return };
        let proposal = self.proposal;
        let rank = self.proposal.stages.len();
        let zero = Lanes::splat(simd, 0.0);
        let scales = load(simd, &self.draws[rank]);
        let mut by_scales = [zero; GROUPS];
        let mut panel = [[zero; GROUPS]; PANEL];
        let mut after_panel = 0;
        for (place, (index, stage)) in proposal.stages.iter().enumerate().rev().enumerate() {
            let trace = &self.traces[index];
            let later = stage.predictor + 1 + stage.slabs.len();
            let mut by_points = [zero; GROUPS];
            if place.is_multiple_of(PANEL) {
                let places: [usize; PANEL] = std::array::from_fn(|step| rank.min(place + step));
                let transposed = places.map(|place| &column(transposed, place)[later..]);
                panel = combine(simd, transposed, &self.by_predictors[later..]);
                after_panel = later;
            }
            if place > 0 {
                let within = later..after_panel;
                let [by_draws] = combine(
                    simd,
                    [&column(transposed, place)[within.clone()]],
                    &self.by_predictors[within],
                );
                let mut by_deviation = zero;
                for group in 0..GROUPS {
                    let point = trace.point.load(simd, group);
                    let factor = factors[group];
                    let by_draw = by_draws[group] + panel[place % PANEL][group]
                        - factor * self.draws[place].load(simd, group);
                    self.by_predictors[stage.predictor].store(group, by_draw);
                    by_points[group] = by_draw.mul_add(stage.deviation, factor * point);
                    by_deviation += by_draw.mul_add(point, factor / stage.deviation);
                }
                slopes.deviations[index] += by_deviation.reduce_sum();
            }
            let uniforms = &block.coordinates[index];
            if stage.slabs.is_empty() {
                continue;
            }
            let by_anchors = &mut self.by_predictors[stage.predictor + 1..later];
            if let Some(side) = proposal.sole_side(stage) {
                for group in 0..GROUPS {
                    let end = end_of(side);
                    let by_end =
                        trace.end_slope(group, end, uniforms, factors[group], by_points[group]);
                    by_anchors[0].store(group, by_end);
                }
                continue;
            }
            for group in 0..GROUPS {
                let factor = factors[group];
                let by_point = by_points[group];
                let by_lower = trace.end_slope(group, LOWER, uniforms, factor, by_point);
                let by_upper = trace.end_slope(group, UPPER, uniforms, factor, by_point);
                let width = trace.width.load(simd, group);
                let middle = width.mul_add(0.5, trace.ends[LOWER].load(simd, group));
                let by_both =
                    width.simd_lt(NARROW).select(by_point - factor * middle, by_lower + by_upper);
                for (slab, by_anchor) in stage.slabs.clone().zip(by_anchors.iter_mut()) {
                    let gave_lower = trace.slabs[LOWER].load(simd, group).simd_eq(slab as f64);
                    let gave_upper = trace.slabs[UPPER].load(simd, group).simd_eq(slab as f64);
                    let (by_lower, by_upper) =
                        (gave_lower.select(by_lower, zero), gave_upper.select(by_upper, zero));
                    by_anchor.store(
                        group,
                        (gave_lower & gave_upper).select(by_both, by_lower + by_upper),
                    );
                    let own = proposal.slabs[slab];
                    if own.width.is_finite() {
                        let by_width = if own.side > 0.0 { by_upper } else { -by_lower };
                        slopes.widths[slab] += (by_width * scales[group]).reduce_sum();
                        by_scales[group] = by_width.mul_add(own.width, by_scales[group]);
                    }
                }
            }
        }
        if let Some(scale) = &proposal.scale {
            let [by_predictors] = combine(simd, [column(transposed, rank)], &self.by_predictors);
            for group in 0..GROUPS {
                let u = block.scale.load(simd, group);
                let by_scale = by_scales[group] + by_predictors[group];
                let (tails, df) = scale.slopes(u, scales[group], factors[group], by_scale);
                slopes.tails.location += tails.location;
                slopes.tails.left += tails.left;
                slopes.tails.right += tails.right;
                slopes.df += df;
            }
        }
        self.add_predictor_slopes(&mut slopes.predictors);
    }

    /// Adds the products of the draws with the gradients in the predictors' values, over the points.
    fn add_predictor_slopes(&self, by_predictors: &mut Matrix) {
        let stages = &self.proposal.stages;
        let count = self.by_predictors.len();
        for first in (0..count).step_by(STRIP) {
            let predictors = first..count.min(first + STRIP);
            let unread =
                stages.len() + 1 - stages.partition_point(|stage| stage.predictor < predictors.end);
            let draws = &self.draws[unread..];
            let by_values = &self.by_predictors[predictors];
            let draws = columns(bytemuck::cast_slice(draws), BLOCK, draws.len()).transpose();
            let by_values = columns(bytemuck::cast_slice(by_values), BLOCK, by_values.len());
            add_block_product(by_predictors, (unread, first), draws, by_values);
        }
    }
}
