//! Draws and weights a block of points across SIMD lanes, and differentiates the weights in reverse.
//!
//! A draw is `z = mean + deviation · x`, where `x` is a standard normal cut to the stage's room. It
//! multiplies the weight by `mass · deviation · exp((x² - z²) / 2)`.

use super::proposal::{Proposal, ProposalSlopes, Stage};
use crate::Matrix;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::central;
use crate::numeric::linalg::{add_block_product, column, columns};
use crate::numeric::normal::{LN_SQRT_2PI, Located, tail_quantile};
use crate::numeric::simd::*;
use crate::sequential::kernel::{Block, STAGES_PER_LOG};

/// Below this width the limit of a derivative at width 0 is the more exact; either has about nine
/// digits.
const NARROW: f64 = 1e-4;
/// The predictors whose gradients one matrix product takes.
const STRIP: usize = 48;
/// The draws whose gradients one pass over the later predictors gathers, in registers.
const PANEL: usize = 4;

/// The indices of the two ends of a room.
const LOWER: usize = 0;
const UPPER: usize = 1;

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
    #[inline(always)]
    pub fn forward<S: Simd>(&mut self, simd: S, block: &mut Block) {
        let proposal = self.proposal;
        let rank = self.proposal.stages.len();
        let mut logs = load(simd, &block.log_weight);
        let mut masses = [Lanes::splat(simd, 1.0); GROUPS];
        if let Some(scale) = &proposal.scale {
            for (group, log) in logs.iter_mut().enumerate() {
                let (drawn, log_ratio) = scale.draw(block.scale.load(simd, group));
                self.draws[rank].store(group, drawn);
                *log += log_ratio;
            }
        }
        for (index, stage) in proposal.stages.iter().enumerate() {
            let place = rank - 1 - index;
            let earlier = |predictor: usize| &column(&proposal.predictors, predictor)[place + 1..];
            let [means, anchors] = combine(
                simd,
                [earlier(stage.predictor), earlier(stage.predictor + 1)],
                &self.draws[place + 1..],
            );
            let no_limit = [Lanes::splat(simd, f64::INFINITY); GROUPS];
            let anchors = if stage.slabs.is_empty() { no_limit } else { anchors };
            let uniforms = &block.coordinates[index];
            let points = match self.cut_central(simd, index, &anchors, uniforms, &mut masses) {
                Some(points) => points,
                None => self.cut(simd, index, anchors, uniforms, &mut masses, &mut logs),
            };
            // The last stage is integrated exactly.
            if place > 0 {
                for (group, &point) in points.iter().enumerate() {
                    let drawn = point.mul_add(stage.deviation, means[group]);
                    logs[group] = ((point - drawn) * 0.5).mul_add(point + drawn, logs[group]);
                    self.draws[place].store(group, drawn);
                }
                if self.transposed.is_some() {
                    store(&points, &mut self.traces[index].point);
                }
            }
            if place.is_multiple_of(STAGES_PER_LOG) {
                for (log, mass) in logs.iter_mut().zip(&mut masses) {
                    *log += ln(std::mem::replace(mass, Lanes::splat(simd, 1.0)));
                }
            }
        }
        let infinity = Lanes::splat(simd, f64::INFINITY);
        for (group, log) in logs.into_iter().enumerate() {
            // Points of weight zero wander on, and may overflow.
            block.log_weight.store(group, log.simd_lt(infinity).select(log, -infinity));
        }
    }

    /// Cuts a stage to its room, and multiplies the weights by that room's mass.
    ///
    /// Returns the points in the stage's standard units, unless it is the last.
    #[inline(always)]
    fn cut<S: Simd>(
        &mut self,
        simd: S,
        index: usize,
        anchors: Groups<S>,
        uniforms: &Across,
        masses: &mut Groups<S>,
        logs: &mut Groups<S>,
    ) -> Groups<S> {
        let proposal = self.proposal;
        let stage = &proposal.stages[index];
        let place = proposal.stages.len() - 1 - index;
        let trace = &mut self.traces[if self.transposed.is_some() { index } else { 0 }];
        let zero = Lanes::splat(simd, 0.0);
        let mut cuts = [Located::below(zero, zero); GROUPS];
        if let Some(side) = proposal.sole_side(stage) {
            store(&anchors, &mut trace.ends[end_of(side)]);
            for (group, cut) in cuts.iter_mut().enumerate() {
                *cut = Located::below(
                    anchors[group] * -side,
                    mirrored(uniforms.load(simd, group), side),
                );
                cut.stretch *= -side;
            }
        } else {
            trace.find_room(simd, proposal, stage, anchors, &self.draws, place);
            for (group, cut) in cuts.iter_mut().enumerate() {
                let (lower, upper) =
                    (trace.ends[LOWER].load(simd, group), trace.ends[UPPER].load(simd, group));
                let width = trace.width.load(simd, group);
                *cut = Located::between(lower, upper, width, uniforms.load(simd, group));
            }
        }
        for (group, cut) in cuts.iter().enumerate() {
            trace.mass.store(group, cut.mass);
            trace.log_scale.store(group, cut.log_scale);
            masses[group] *= cut.mass;
            logs[group] += cut.log_scale;
        }
        let mut points = [zero; GROUPS];
        if place > 0 {
            for (point, cut) in points.iter_mut().zip(&cuts) {
                *point = cut.log_tail();
            }
            for (point, cut) in points.iter_mut().zip(&cuts) {
                *point = tail_quantile(*point).mul_add(cut.stretch, cut.base);
            }
        }
        points
    }

    /// The same by the cheaper functions, if the stage has one end and it is not far out.
    #[inline(always)]
    fn cut_central<S: Simd>(
        &mut self,
        simd: S,
        index: usize,
        anchors: &Groups<S>,
        uniforms: &Across,
        masses: &mut Groups<S>,
    ) -> Option<Groups<S>> {
        let stages = &self.proposal.stages;
        let side = self.proposal.sole_side(&stages[index]).filter(|_| self.allows_central)?;
        let mut uppers = *anchors;
        for upper in &mut uppers {
            *upper *= -side;
        }
        let own = central::masses(&uppers)?;
        if self.transposed.is_some() {
            let trace = &mut self.traces[index];
            store(anchors, &mut trace.ends[end_of(side)]);
            store(&own, &mut trace.mass);
            trace.log_scale = Across([0.0; BLOCK]);
        }
        let mut below = own;
        for group in 0..GROUPS {
            masses[group] *= own[group];
            below[group] *= mirrored(uniforms.load(simd, group), side);
        }
        if index + 1 == stages.len() {
            return Some(below);
        }
        let mut points = central::quantiles(&below);
        for point in &mut points {
            *point *= -side;
        }
        Some(points)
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
        for (slab, predictor) in stage.slabs.clone().zip(stage.predictor + 1..) {
            let is_first = slab == stage.slabs.start;
            if !is_first {
                [anchors] = combine(
                    simd,
                    [&column(&proposal.predictors, predictor)[place + 1..]],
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
                        (self.ends[LOWER].load(simd, group), self.ends[UPPER].load(simd, group));
                    let (raises, lowers) = (lower.simd_gt(old_lower), upper.simd_lt(old_upper));
                    (lower, upper) = (lower.max(old_lower), upper.min(old_upper));
                    // A room that is all one slab's keeps that slab's exact width.
                    let other =
                        (raises | lowers).select(upper - lower, self.width.load(simd, group));
                    width = (raises & lowers).select(width, other);
                    givers[LOWER] =
                        raises.select(givers[LOWER], self.slabs[LOWER].load(simd, group));
                    givers[UPPER] =
                        lowers.select(givers[UPPER], self.slabs[UPPER].load(simd, group));
                }
                self.ends[LOWER].store(group, lower);
                self.ends[UPPER].store(group, upper);
                self.slabs[LOWER].store(group, givers[LOWER]);
                self.slabs[UPPER].store(group, givers[UPPER]);
                self.width.store(group, width);
            }
        }
    }

    /// The gradient in the [`LOWER`] or the [`UPPER`] end of the room.
    ///
    /// With `Φ(x) = (1 - u) Φ(lower) + u Φ(upper)`, an end moves the log mass by
    /// `±φ(end) / mass`, and the point by its coefficient there times `φ(end) / φ(x)`.
    #[inline(always)]
    fn end_slope<S: Simd>(
        &self,
        group: usize,
        end: usize,
        uniforms: &Across,
        factor: Lanes<S>,
        by_point: Lanes<S>,
    ) -> Lanes<S> {
        let simd = factor.simd;
        let at = self.ends[end].load(simd, group);
        let point = self.point.load(simd, group);
        let log_density = at * at * -0.5 - self.log_scale.load(simd, group) - LN_SQRT_2PI;
        let by_mass = capped_exp(log_density) * (factor / self.mass.load(simd, group));
        let by_move = capped_exp((point - at) * (point + at) * 0.5) * by_point;
        let u = uniforms.load(simd, group);
        let slope =
            if end == LOWER { by_move * (-u + 1.0) - by_mass } else { by_move.mul_add(u, by_mass) };
        factor.simd_eq(0.0).select(factor, slope)
    }
}

/// The end of a room that a sole slab of that side gives.
#[inline(always)]
fn end_of(side: f64) -> usize {
    if side < 0.0 { UPPER } else { LOWER }
}

/// Below an upper end a uniform number counts as it is, and above a lower one as `1 - u`.
#[inline(always)]
fn mirrored<S: Simd>(uniform: Lanes<S>, side: f64) -> Lanes<S> {
    uniform.mul_add(-side, 0.5 + 0.5 * side)
}

/// Stops short of overflow.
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

#[inline(always)]
fn store<S: Simd>(groups: &Groups<S>, across: &mut Across) {
    for (group, &lanes) in groups.iter().enumerate() {
        across.store(group, lanes);
    }
}

/// The value of each predictor at each point.
#[inline(always)]
fn combine<S: Simd, const N: usize>(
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
