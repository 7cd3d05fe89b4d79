//! Draws and weights a block of points across SIMD lanes, and differentiates the weights in reverse.
//!
//! A draw is `z = mean + deviation · x`, where `x` is a standard normal cut to the stage's room. It
//! multiplies the weight by `mass · deviation · exp((x² - z²) / 2)`.

use super::proposal::{Proposal, ProposalSlopes, Stage};
use crate::Matrix;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::linalg::{add_block_product, column, columns};
use crate::numeric::normal::{LN_SQRT_2PI, Located, tail_quantile};
use crate::numeric::simd::*;
use crate::sequential::kernel::{Block, STAGES_PER_LOG};

/// Below this width the limiting form of a derivative is the more exact; either has about nine digits.
const NARROW: f64 = 1e-4;
/// The forms whose gradients one matrix product takes.
const STRIP: usize = 48;
/// The draws whose gradients one pass over the later forms gathers, in registers.
const PANEL: usize = 4;

type Groups<S> = [Lanes<S>; GROUPS];

/// What the way back needs of one stage.
#[derive(Clone, Copy)]
struct Trace {
    /// The lower and the upper end of the room, and the slab that gave each.
    ends: [Across; 2],
    slabs: [Across; 2],
    width: Across,
    mass: Across,
    log_scale: Across,
    point: Across,
}

/// The scratch memory for blocks of one proposal.
pub struct Kernel<'a> {
    proposal: &'a Proposal,
    /// The transposed forms, if gradients are wanted.
    readers: Option<&'a Matrix>,
    draws: Vec<Across>,
    traces: Vec<Trace>,
    by_forms: Vec<Across>,
}

impl<'a> Kernel<'a> {
    pub fn new(proposal: &'a Proposal, readers: Option<&'a Matrix>) -> Self {
        let (length, forms) = proposal.forms.shape();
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
            readers,
            draws: vec![Across([1.0; BLOCK]); length],
            traces: vec![trace; readers.map_or(1, |_| proposal.stages.len())],
            by_forms: vec![zero; readers.map_or(0, |_| forms)],
        }
    }

    /// Adds to the block's log weights, all but the proposal's constant.
    #[inline(always)]
    pub fn forward<S: Simd>(&mut self, simd: S, block: &mut Block) {
        let (proposal, rank) = (self.proposal, self.proposal.stages.len());
        let (mut logs, mut masses) =
            (load(simd, &block.log_weight), [Lanes::splat(simd, 1.0); GROUPS]);
        if let Some(scale) = &proposal.scale {
            for (group, log) in logs.iter_mut().enumerate() {
                let (drawn, log_ratio) = scale.draw(block.scale.load(simd, group));
                self.draws[rank].store(group, drawn);
                *log += log_ratio;
            }
        }
        for (index, stage) in proposal.stages.iter().enumerate() {
            let place = rank - 1 - index;
            let earlier = |form: usize| &column(&proposal.forms, form)[place + 1..];
            let [means, anchors] = combine(
                simd,
                [earlier(stage.form), earlier(stage.form + 1)],
                &self.draws[place + 1..],
            );
            let no_limit = [Lanes::splat(simd, f64::INFINITY); GROUPS];
            let anchors = if stage.slabs.is_empty() { no_limit } else { anchors };
            let trace = &mut self.traces[if self.readers.is_some() { index } else { 0 }];
            let shares = &block.coordinates[index];
            let zero = Lanes::splat(simd, 0.0);
            let mut cuts = [Located::below(zero, zero); GROUPS];
            if let Some(side) = proposal.sole_side(stage) {
                for (group, cut) in cuts.iter_mut().enumerate() {
                    trace.ends[usize::from(side < 0.0)].store(group, anchors[group]);
                    let share = shares.load(simd, group).mul_add(-side, 0.5 + 0.5 * side);
                    *cut = Located::below(anchors[group] * -side, share);
                    cut.stretch *= -side;
                }
            } else {
                trace.find_room(simd, proposal, stage, anchors, &self.draws, place);
                for (group, cut) in cuts.iter_mut().enumerate() {
                    let (lower, upper) =
                        (trace.ends[0].load(simd, group), trace.ends[1].load(simd, group));
                    let width = trace.width.load(simd, group);
                    *cut = Located::between(lower, upper, width, shares.load(simd, group));
                }
            }
            for (group, cut) in cuts.iter().enumerate() {
                trace.mass.store(group, cut.mass);
                trace.log_scale.store(group, cut.log_scale);
                masses[group] *= cut.mass;
                logs[group] += cut.log_scale;
            }
            // The last stage is integrated exactly.
            if place > 0 {
                for (group, cut) in cuts.iter().enumerate() {
                    trace.point.store(group, cut.log_tail());
                }
                for (group, cut) in cuts.iter().enumerate() {
                    let point =
                        tail_quantile(trace.point.load(simd, group)).mul_add(cut.stretch, cut.base);
                    let drawn = point.mul_add(stage.deviation, means[group]);
                    logs[group] = ((point - drawn) * 0.5).mul_add(point + drawn, logs[group]);
                    trace.point.store(group, point);
                    self.draws[place].store(group, drawn);
                }
            }
            if place.is_multiple_of(STAGES_PER_LOG) {
                for (log, mass) in logs.iter_mut().zip(&mut masses) {
                    *log += ln(std::mem::replace(mass, zero + 1.0));
                }
            }
        }
        let infinity = Lanes::splat(simd, f64::INFINITY);
        for (group, log) in logs.into_iter().enumerate() {
            // Points of weight zero wander on, and may overflow.
            block.log_weight.store(group, log.simd_lt(infinity).select(log, -infinity));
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
        let Some(readers) = self.readers else { return };
        let (proposal, rank, zero) =
            (self.proposal, self.proposal.stages.len(), Lanes::splat(simd, 0.0));
        let (scales, mut by_scales) = (load(simd, &self.draws[rank]), [zero; GROUPS]);
        let (mut panel, mut after_panel) = ([[zero; GROUPS]; PANEL], 0);
        for (place, (index, stage)) in proposal.stages.iter().enumerate().rev().enumerate() {
            let (trace, later) = (&self.traces[index], stage.form + 1 + stage.slabs.len());
            let mut by_points = [zero; GROUPS];
            if place.is_multiple_of(PANEL) {
                let places: [usize; PANEL] = std::array::from_fn(|step| rank.min(place + step));
                let readers = places.map(|place| &column(readers, place)[later..]);
                (panel, after_panel) = (combine(simd, readers, &self.by_forms[later..]), later);
            }
            if place > 0 {
                let within = later..after_panel;
                let [by_draws] = combine(
                    simd,
                    [&column(readers, place)[within.clone()]],
                    &self.by_forms[within],
                );
                let mut by_deviation = zero;
                for group in 0..GROUPS {
                    let (point, factor) = (trace.point.load(simd, group), factors[group]);
                    let by_draw = by_draws[group] + panel[place % PANEL][group]
                        - factor * self.draws[place].load(simd, group);
                    self.by_forms[stage.form].store(group, by_draw);
                    by_points[group] = by_draw.mul_add(stage.deviation, factor * point);
                    by_deviation += by_draw.mul_add(point, factor / stage.deviation);
                }
                slopes.deviations[index] += by_deviation.reduce_sum();
            }
            let shares = &block.coordinates[index];
            if stage.slabs.is_empty() {
                continue;
            }
            let by_anchors = &mut self.by_forms[stage.form + 1..later];
            if let Some(side) = proposal.sole_side(stage) {
                for group in 0..GROUPS {
                    let end = usize::from(side < 0.0);
                    let by_end =
                        trace.end_slope(group, end, shares, factors[group], by_points[group]);
                    by_anchors[0].store(group, by_end);
                }
                continue;
            }
            for group in 0..GROUPS {
                let (factor, by_point) = (factors[group], by_points[group]);
                let by_lower = trace.end_slope(group, 0, shares, factor, by_point);
                let by_upper = trace.end_slope(group, 1, shares, factor, by_point);
                let width = trace.width.load(simd, group);
                let middle = width.mul_add(0.5, trace.ends[0].load(simd, group));
                let by_both =
                    width.simd_lt(NARROW).select(by_point - factor * middle, by_lower + by_upper);
                for (slab, by_anchor) in stage.slabs.clone().zip(by_anchors.iter_mut()) {
                    let gave_lower = trace.slabs[0].load(simd, group).simd_eq(slab as f64);
                    let gave_upper = trace.slabs[1].load(simd, group).simd_eq(slab as f64);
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
            let [by_forms] = combine(simd, [column(readers, rank)], &self.by_forms);
            for group in 0..GROUPS {
                let (share, by_scale) =
                    (block.scale.load(simd, group), by_scales[group] + by_forms[group]);
                let (tails, df) = scale.slopes(share, scales[group], factors[group], by_scale);
                slopes.tails.location += tails.location;
                slopes.tails.left += tails.left;
                slopes.tails.right += tails.right;
                slopes.df += df;
            }
        }
        self.add_form_slopes(&mut slopes.forms);
    }

    /// Adds the products of the draws with the gradients in the forms' values, over the points.
    fn add_form_slopes(&self, by_forms: &mut Matrix) {
        let (stages, count) = (&self.proposal.stages, self.by_forms.len());
        for first in (0..count).step_by(STRIP) {
            let forms = first..count.min(first + STRIP);
            let unread = stages.len() + 1 - stages.partition_point(|stage| stage.form < forms.end);
            let (draws, by_values) = (&self.draws[unread..], &self.by_forms[forms]);
            let draws = columns(bytemuck::cast_slice(draws), BLOCK, draws.len()).transpose();
            let by_values = columns(bytemuck::cast_slice(by_values), BLOCK, by_values.len());
            add_block_product(by_forms, (unread, first), draws, by_values);
        }
    }
}

impl Proposal {
    /// The side of a stage that has one slab with one end. Without a slab, that end is at infinity.
    #[inline(always)]
    fn sole_side(&self, stage: &Stage) -> Option<f64> {
        match self.slabs[stage.slabs.clone()] {
            [] => Some(-1.0),
            [slab] if slab.width.is_infinite() => Some(slab.side),
            _ => None,
        }
    }
}

impl Trace {
    /// Writes the common part of the stage's slabs, of which the first has these anchors.
    #[inline(always)]
    fn find_room<S: Simd>(
        &mut self,
        simd: S,
        proposal: &Proposal,
        stage: &Stage,
        mut anchors: Groups<S>,
        draws: &[Across],
        place: usize,
    ) {
        for (slab, form) in stage.slabs.clone().zip(stage.form + 1..) {
            let is_first = slab == stage.slabs.start;
            if !is_first {
                [anchors] = combine(
                    simd,
                    [&column(&proposal.forms, form)[place + 1..]],
                    &draws[place + 1..],
                );
            }
            let own = proposal.slabs[slab];
            for (group, &anchor) in anchors.iter().enumerate() {
                let mut width = draws[proposal.stages.len()].load(simd, group) * own.width;
                let (mut lower, mut upper) = if own.side > 0.0 {
                    (anchor, anchor + width)
                } else {
                    (anchor - width, anchor)
                };
                let mut givers = [Lanes::splat(simd, slab as f64); 2];
                if !is_first {
                    let (old_lower, old_upper) =
                        (self.ends[0].load(simd, group), self.ends[1].load(simd, group));
                    let (raises, lowers) = (lower.simd_gt(old_lower), upper.simd_lt(old_upper));
                    (lower, upper) = (lower.max(old_lower), upper.min(old_upper));
                    // A room that is all one slab's keeps that slab's exact width.
                    let other =
                        (raises | lowers).select(upper - lower, self.width.load(simd, group));
                    width = (raises & lowers).select(width, other);
                    givers[0] = raises.select(givers[0], self.slabs[0].load(simd, group));
                    givers[1] = lowers.select(givers[1], self.slabs[1].load(simd, group));
                }
                self.ends[0].store(group, lower);
                self.ends[1].store(group, upper);
                self.slabs[0].store(group, givers[0]);
                self.slabs[1].store(group, givers[1]);
                self.width.store(group, width);
            }
        }
    }

    /// The gradient in the lower (0) or the upper (1) end of the room.
    ///
    /// With `Φ(x) = (1 - share) Φ(lower) + share Φ(upper)`, an end moves the log mass by
    /// `±φ(end) / mass`, and the point by its share of `φ(end) / φ(x)`.
    #[inline(always)]
    fn end_slope<S: Simd>(
        &self,
        group: usize,
        end: usize,
        shares: &Across,
        factor: Lanes<S>,
        by_point: Lanes<S>,
    ) -> Lanes<S> {
        let simd = factor.simd;
        let (at, point) = (self.ends[end].load(simd, group), self.point.load(simd, group));
        let log_density = at * at * -0.5 - self.log_scale.load(simd, group) - LN_SQRT_2PI;
        let by_mass = capped_exp(log_density) * (factor / self.mass.load(simd, group));
        let by_move = capped_exp((point - at) * (point + at) * 0.5) * by_point;
        let share = shares.load(simd, group);
        let slope = if end == 0 {
            by_move * (-share + 1.0) - by_mass
        } else {
            by_move.mul_add(share, by_mass)
        };
        factor.simd_eq(0.0).select(factor, slope)
    }
}

#[inline(always)]
fn capped_exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    exp(x.min(708.0))
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, across: &Across) -> Groups<S> {
    let mut groups = [Lanes::splat(simd, 0.0); GROUPS];
    for (group, lanes) in groups.iter_mut().enumerate() {
        *lanes = across.load(simd, group);
    }
    groups
}

/// The value of each form at each point.
#[inline(always)]
fn combine<S: Simd, const N: usize>(
    simd: S,
    forms: [&[f64]; N],
    terms: &[Across],
) -> [Groups<S>; N] {
    // Only AVX-512 has the registers for a whole block.
    let at_once = if S::f64s::LEN == LANES { GROUPS } else { GROUPS / N };
    let mut values = [[Lanes::splat(simd, 0.0); GROUPS]; N];
    assert!(forms.iter().all(|form| form.len() == terms.len()));
    for first in (0..GROUPS).step_by(at_once) {
        for (index, term) in terms.iter().enumerate() {
            for (values, form) in values.iter_mut().zip(forms) {
                for (step, value) in values[first..first + at_once].iter_mut().enumerate() {
                    *value = term.load(simd, first + step).mul_add(form[index], *value);
                }
            }
        }
    }
    values
}
