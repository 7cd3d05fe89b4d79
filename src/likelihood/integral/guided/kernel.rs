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

/// Writes the mass of a stage's room and its points in the stage's standard units, and adds the mass's
/// log scale to `logs`. The room is in the trace, unless it is a half-line with that side and those ends.
#[simd]
#[inline(never)]
fn cut<S: Simd>(
    simd: S,
    trace: &mut Trace,
    half_line: Option<(f64, &Across)>,
    uniforms: &Across,
    is_drawn: bool,
    logs: &mut Across,
) {
    let zero = Lanes::splat(simd, 0.0);
    let mut cuts = [Located::below(zero, zero); GROUPS];
    if let Some((side, ends)) = half_line {
        for (group, cut) in cuts.iter_mut().enumerate() {
            let uniform = mirrored(uniforms.load(simd, group), side);
            *cut = Located::below(ends.load(simd, group) * -side, uniform);
            cut.stretch *= -side;
        }
    } else {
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
        logs.store(group, logs.load(simd, group) + cut.log_scale);
    }
    if is_drawn {
        for (group, cut) in cuts.iter().enumerate() {
            trace.point.store(group, cut.log_tail());
        }
        for (group, cut) in cuts.iter().enumerate() {
            let point = tail_quantile(trace.point.load(simd, group));
            trace.point.store(group, point.mul_add(cut.stretch, cut.base));
        }
    }
}

impl Trace {
    /// As [`cut`] on a half-line, by the cheaper functions and with no log scale. False if an end is too
    /// far out for them.
    #[inline(always)]
    fn cut_central<S: Simd>(
        &mut self,
        simd: S,
        ends: &Across,
        side: f64,
        uniforms: &Across,
        is_drawn: bool,
    ) -> bool {
        for group in 0..GROUPS {
            self.point.store(group, mirrored(uniforms.load(simd, group), side));
        }
        let uniforms = is_drawn.then_some(&mut self.point);
        central::cut_half_lines(simd, ends, -side, &mut self.mass, uniforms)
    }

    /// The same for the room in the trace, which must not be narrow either.
    #[inline(always)]
    fn cut_central_room<S: Simd>(&mut self, simd: S, uniforms: &Across, is_drawn: bool) -> bool {
        let [lower, upper] = &self.ends;
        if !(central::all_reach(simd, upper, 1.0, central::MIN_TOP)
            && central::all_reach(simd, lower, -1.0, central::MIN_TOP)
            && central::all_reach(simd, &self.width, 1.0, central::MIN_WIDTH))
        {
            return false;
        }
        // Each room is mirrored so that its middle is at or below zero.
        let [mut low, mut high, mut signs, mut bottom] = [*lower; 4];
        let one = Lanes::splat(simd, 1.0);
        for group in 0..GROUPS {
            let (lower, upper) = (lower.load(simd, group), upper.load(simd, group));
            low.store(group, lower.min(-upper));
            high.store(group, upper.min(-lower));
            signs.store(group, lower.simd_gt(-upper).select(-one, one));
        }
        central::masses(simd, &low, 1.0, &mut bottom);
        central::masses(simd, &high, 1.0, &mut self.mass);
        for group in 0..GROUPS {
            let (bottom, sign) = (bottom.load(simd, group), signs.load(simd, group));
            let mass = self.mass.load(simd, group) - bottom;
            let uniform = uniforms.load(simd, group).mul_add(sign, sign.mul_add(-0.5, 0.5));
            self.mass.store(group, mass);
            self.point.store(group, uniform.mul_add(mass, bottom).min(1.0 - f64::EPSILON));
        }
        if is_drawn {
            central::quantiles(simd, &mut self.point, 1.0);
            for group in 0..GROUPS {
                self.point.store(group, self.point.load(simd, group) * signs.load(simd, group));
            }
        }
        true
    }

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

/// Writes the values of a stage's two predictors.
#[simd]
#[inline(never)]
fn predict<S: Simd>(simd: S, predictors: [&[f64]; 2], terms: &[Across], out: &mut [Across; 2]) {
    for (out, values) in out.iter_mut().zip(combine(simd, predictors, terms)) {
        for (group, value) in values.into_iter().enumerate() {
            out.store(group, value);
        }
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
