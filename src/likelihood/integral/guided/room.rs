//! A stage's room, which is what its slabs leave it: finds it, cuts a normal to it, and gives the slopes
//! at its ends.

use super::predictors::{Groups, combine};
use super::proposal::{Proposal, Stage};
use crate::numeric::block::{Across, GROUPS};
use crate::numeric::central;
use crate::numeric::linalg::column;
use crate::numeric::normal::{LN_SQRT_2PI, Located, tail_quantile};
use crate::numeric::simd::*;

/// The indices of the two ends of a room.
pub const LOWER: usize = 0;
pub const UPPER: usize = 1;

/// What the way back needs of one stage.
#[derive(Clone, Copy)]
pub struct Trace {
    /// The lower and the upper end of the room, and the slab that gave each.
    pub ends: [Across; 2],
    pub slabs: [Across; 2],
    pub width: Across,
    pub mass: Across,
    pub log_scale: Across,
    pub point: Across,
}

impl Proposal {
    /// The side of a stage that has one slab with one end. Without a slab, that end is at infinity.
    #[inline(always)]
    pub fn sole_side(&self, stage: &Stage) -> Option<f64> {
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
pub fn cut<S: Simd>(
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
    pub fn cut_central<S: Simd>(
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
    pub fn cut_central_room<S: Simd>(
        &mut self,
        simd: S,
        uniforms: &Across,
        is_drawn: bool,
    ) -> bool {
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
    pub fn find_room<S: Simd>(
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
    pub fn end_slope<S: Simd>(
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
pub fn end_of(side: f64) -> usize {
    if side < 0.0 { UPPER } else { LOWER }
}

/// Below an upper end a uniform number counts as it is, and above a lower one as `1 - u`.
#[inline(always)]
pub fn mirrored<S: Simd>(uniform: Lanes<S>, side: f64) -> Lanes<S> {
    uniform.mul_add(-side, 0.5 + 0.5 * side)
}

/// Stops short of overflow.
#[inline(always)]
pub fn capped_exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    exp(x.min(708.0))
}
