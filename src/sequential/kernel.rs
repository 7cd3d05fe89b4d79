//! Draws and weights a block of points from a proposal, across SIMD lanes.

use std::ops::Range;

use super::proposal::{Ends, PANEL, Proposal, Stage};
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::central;
use crate::numeric::normal::{Located, tail_quantile};
use crate::numeric::simd::*;

/// Masses are multiplied for this many stages before their log is taken.
pub const STAGES_PER_LOG: usize = 8;

/// Points on their way through the stages.
#[derive(Clone, Debug)]
pub struct Block {
    /// For each stage a number in (0, 1), which the stage replaces by its draw.
    pub coordinates: Vec<Across>,
    /// Likewise for a Student t's scale.
    pub scale: Across,
    /// The log weights so far.
    pub log_weight: Across,
}

impl Block {
    /// A block for a proposal with that many stages.
    pub fn new(dim: usize) -> Self {
        let half = Across([0.5; BLOCK]);
        Self { coordinates: vec![half; dim], scale: half, log_weight: Across([0.0; BLOCK]) }
    }
}

/// What a stage's rows leave for its variable.
#[derive(Clone, Copy)]
struct Room<S: Simd> {
    lower: Lanes<S>,
    upper: Lanes<S>,
    /// The slope at 0 of the log density.
    slope: Lanes<S>,
}

impl Proposal {
    /// Whether the weight depends on the last stage's draw.
    pub fn weighs_last_draw(&self) -> bool {
        self.stages.last().is_some_and(|stage| stage.ends == Ends::Flat)
    }

    /// Takes the block through these stages, for its weights: the last draw may be left out.
    pub fn weigh(&self, block: &mut Block, stages: Range<usize>) {
        vectorized!(simd => advance(simd, self, block, stages, false));
    }

    /// Takes the block through all stages, for its points.
    pub fn draw(&self, block: &mut Block) {
        vectorized!(simd => advance(simd, self, block, 0..self.dim(), true));
    }
}

#[simd]
fn advance<S: Simd>(
    simd: S,
    proposal: &Proposal,
    block: &mut Block,
    stages: Range<usize>,
    draws_last: bool,
) {
    if stages.start == 0 {
        for group in 0..GROUPS {
            let mut log_weight = block.log_weight.load(simd, group) + proposal.log_constant;
            if let Some(scale) = &proposal.scale {
                let (drawn, log_ratio) = scale.draw(block.scale.load(simd, group));
                block.scale.store(group, drawn);
                log_weight += log_ratio;
                if let Some(limits) = proposal.scale_limits {
                    let is_allowed = drawn.simd_gt(limits.lower) & drawn.simd_lt(limits.upper);
                    log_weight =
                        is_allowed.select(log_weight, Lanes::splat(simd, f64::NEG_INFINITY));
                }
            }
            block.log_weight.store(group, log_weight);
        }
    }
    let zero = Lanes::splat(simd, 0.0);
    let infinity = Lanes::splat(simd, f64::INFINITY);
    let mut masses = [zero + 1.0; GROUPS];
    let mut cuts = [Located::below(zero, zero); GROUPS];
    let mut centers = [zero; GROUPS];
    let mut shifts = [[zero; 2]; GROUPS];
    if let Some(scale) = &proposal.scale {
        for (group, shift) in shifts.iter_mut().enumerate() {
            *shift = scale.shifts(block.scale.load(simd, group));
        }
    }
    let mut sums = [Across([0.0; BLOCK]); PANEL];
    let start = stages.start.checked_sub(1).map_or(0, |before| proposal.stages[before].end);
    let mut first = start;
    for index in stages.clone() {
        let stage = &proposal.stages[index];
        let mut rooms = [Room { lower: -infinity, upper: infinity, slope: zero }; GROUPS];
        for position in first..stage.end {
            let panel = proposal.panels[position / PANEL];
            let lane = position % PANEL;
            let coefficients = &proposal.coefficients[panel.offset..][..index];
            let (shared, own) = coefficients.split_at(panel.shared);
            if lane == 0 || position == start {
                multiply_panel(simd, shared, &block.coordinates, &mut sums);
            }
            let row = &proposal.rows[position];
            for (group, room) in rooms.iter_mut().enumerate() {
                let mut value = sums[lane].load(simd, group);
                for (coefficient, drawn) in own.iter().zip(&block.coordinates[panel.shared..]) {
                    value = drawn.load(simd, group).mul_add(coefficient[lane], value);
                }
                let mut lower = Lanes::splat(simd, row.interval.lower);
                let mut upper = Lanes::splat(simd, row.interval.upper);
                let mut offset = value + row.center;
                let mut slope = Lanes::splat(simd, row.slope);
                if proposal.scale.is_some() {
                    let drawn = block.scale.load(simd, group);
                    (lower, upper) = (lower * drawn, upper * drawn);
                    for (term, shift) in shifts[group].into_iter().enumerate() {
                        offset = shift.mul_add(row.center_rates[term], offset);
                        slope = shift.mul_add(row.slope_rates[term], slope);
                    }
                }
                room.lower = room.lower.max(lower - offset);
                room.upper = room.upper.min(upper - offset);
                room.slope += value.mul_sub(row.precision, slope);
                let log_site = value.mul_sub(row.precision / 2.0, slope);
                block
                    .log_weight
                    .store(group, value.mul_add(log_site, block.log_weight.load(simd, group)));
            }
        }
        let sole_width = (stage.end - first == 1).then_some(proposal.rows[first].interval.width);
        let take_log = index % STAGES_PER_LOG == STAGES_PER_LOG - 1 || index + 1 == stages.end;
        let drawn = &mut block.coordinates[index];
        let log_weights = &mut block.log_weight;
        let is_drawn = draws_last || index + 1 < proposal.stages.len();
        let is_cut = proposal.allows_central
            && !draws_last
            && cut_central(
                simd,
                stage,
                &rooms,
                is_drawn.then_some(&mut *drawn),
                log_weights,
                &mut masses,
            );
        for (group, room) in rooms.iter().enumerate().filter(|_| !is_cut) {
            let width = match (sole_width, &proposal.scale) {
                (Some(width), Some(_)) => block.scale.load(simd, group) * width,
                (Some(width), None) => zero + width,
                (None, _) => room.upper - room.lower,
            };
            let mut log_weight = log_weights.load(simd, group);
            if stage.ends == Ends::Flat {
                let (point, log_mass) = draw_tilted(room, width, drawn.load(simd, group));
                log_weight += (point * point).mul_add(-stage.precision / 2.0, log_mass);
                drawn.store(group, point);
            } else {
                let center = room.slope * stage.deviation;
                cuts[group] = locate(stage, room, center, width, drawn.load(simd, group));
                log_weight += (center * 0.5).mul_add(center, cuts[group].log_scale);
                masses[group] *= cuts[group].mass;
                centers[group] = center;
            }
            log_weights.store(group, log_weight);
        }
        if stage.ends != Ends::Flat && is_drawn && !is_cut {
            for (group, cut) in cuts.iter().enumerate() {
                drawn.store(group, cut.log_tail());
            }
            for (group, cut) in cuts.iter().enumerate() {
                let point = tail_quantile(drawn.load(simd, group))
                    .mul_add(cut.stretch, cut.base + centers[group]);
                drawn.store(group, point * stage.deviation);
            }
        }
        if take_log {
            for (group, mass) in masses.iter_mut().enumerate() {
                let log_weight =
                    log_weights.load(simd, group) + ln(std::mem::replace(mass, zero + 1.0));
                // Points of weight zero wander on, and may overflow.
                log_weights
                    .store(group, log_weight.simd_lt(infinity).select(log_weight, -infinity));
            }
        }
        first = stage.end;
    }
    // Between stages a weight includes what later ones will add for its scale. Resampling would
    // otherwise drop the very scales that they favour.
    let power = |stage: usize| proposal.stages.get(stage).map_or(0.0, |stage| stage.scale_power);
    let advanced = power(stages.end) - if stages.start > 0 { power(stages.start) } else { 0.0 };
    if advanced != 0.0 {
        for group in 0..GROUPS {
            let log_scale = ln(block.scale.load(simd, group).max(proposal.least_pinned_scale));
            block
                .log_weight
                .store(group, log_scale.mul_add(advanced, block.log_weight.load(simd, group)));
        }
    }
}

/// Cuts, weighs and draws a one-sided stage by the cheaper functions, if they reach its limits.
#[inline(always)]
fn cut_central<S: Simd>(
    simd: S,
    stage: &Stage,
    rooms: &[Room<S>; GROUPS],
    mut drawn: Option<&mut Across>,
    log_weights: &mut Across,
    masses: &mut [Lanes<S>; GROUPS],
) -> bool {
    let sign = match stage.ends {
        Ends::Upper => 1.0,
        Ends::Lower => -1.0,
        _ => return false,
    };
    let [mut limits, mut own] = [Across([0.0; BLOCK]); 2];
    for (group, room) in rooms.iter().enumerate() {
        let end = if sign > 0.0 { room.upper } else { room.lower };
        limits.store(group, end.mul_sub(stage.precision, room.slope) * stage.deviation);
    }
    if !central::cut_half_lines(simd, &limits, sign, &mut own, drawn.as_deref_mut()) {
        return false;
    }
    for (group, room) in rooms.iter().enumerate() {
        let center = room.slope * stage.deviation;
        log_weights.store(group, (center * 0.5).mul_add(center, log_weights.load(simd, group)));
        masses[group] *= own.load(simd, group);
        if let Some(drawn) = &mut drawn {
            drawn.store(group, (drawn.load(simd, group) + center) * stage.deviation);
        }
    }
    true
}

/// A draw from `exp(slope · e)` within the room, and the log of its weight.
#[inline(always)]
fn draw_tilted<S: Simd>(
    room: &Room<S>,
    width: Lanes<S>,
    uniform: Lanes<S>,
) -> (Lanes<S>, Lanes<S>) {
    /// If the density falls by less than this across the room, a uniform draw serves.
    const LEVEL: f64 = 1e-3;
    let is_open = width.simd_gt(0.0);
    let fall = room.slope.abs() * width;
    let mut point = width.max(0.0).mul_add(uniform, room.lower);
    let mut log_mass = point.mul_add(room.slope, ln(width));
    let is_steep = fall.simd_gt(LEVEL);
    if is_steep.any_true() {
        let top = room.slope.simd_gt(0.0).select(room.upper, room.lower);
        let kept = -exp(-fall) + 1.0;
        point = is_steep.select(top + ln(-uniform * kept + 1.0) / room.slope, point);
        log_mass = is_steep.select(top.mul_add(room.slope, ln(kept / room.slope.abs())), log_mass);
    }
    (point, is_open.select(log_mass, Lanes::splat(width.simd, f64::NEG_INFINITY)))
}

/// Cuts the stage's Gaussian to the room, in units of its deviation and from its `center`.
#[inline(always)]
fn locate<S: Simd>(
    stage: &Stage,
    room: &Room<S>,
    center: Lanes<S>,
    width: Lanes<S>,
    uniform: Lanes<S>,
) -> Located<S> {
    let inverse_deviation = stage.precision * stage.deviation;
    let (lower, upper) = (
        room.lower.mul_sub(inverse_deviation, center),
        room.upper.mul_sub(inverse_deviation, center),
    );
    if stage.ends == Ends::Both {
        return Located::between(lower, upper, width * inverse_deviation, uniform);
    }
    let mirrored = stage.ends == Ends::Lower;
    let mut cut = Located::below(if mirrored { -lower } else { upper }, uniform);
    if mirrored {
        cut.stretch = -cut.stretch;
    }
    cut
}

/// The sums of a panel's rows over the stages that all of them involve.
#[inline(always)]
pub(super) fn multiply_panel<S: Simd>(
    simd: S,
    panel: &[[f64; PANEL]],
    drawn: &[Across],
    sums: &mut [Across; PANEL],
) {
    // Only AVX-512 has the registers for a whole block.
    let at_once = if S::f64s::LEN == LANES { GROUPS } else { 1 };
    for first in (0..GROUPS).step_by(at_once) {
        let mut totals = [[Lanes::splat(simd, 0.0); GROUPS]; PANEL];
        for (coefficients, drawn) in panel.iter().zip(drawn) {
            for (totals, &coefficient) in totals.iter_mut().zip(coefficients) {
                for (group, total) in totals[..at_once].iter_mut().enumerate() {
                    *total = drawn.load(simd, first + group).mul_add(coefficient, *total);
                }
            }
        }
        for (sum, totals) in sums.iter_mut().zip(&totals) {
            for (group, total) in totals[..at_once].iter().enumerate() {
                sum.store(first + group, *total);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::body::Slabs;
    use crate::numeric::interval::Interval;
    use crate::numeric::normal::log_mass;
    use crate::numeric::random::{Seed, fill_normal, uniform};
    use crate::rounding::propagation::Prior;
    use crate::sequential::ordering::{Pivots, Staircase};
    use crate::{Matrix, Run};

    #[test]
    fn every_level_matches_the_obvious_loop() {
        let dim = 15;
        let rows = 22;
        let stream = &mut Seed(1).stream();
        let mut normals = Matrix::zeros(dim, rows);
        fill_normal(stream, normals.as_mut_slice());
        let ends = [(-9.0, f64::INFINITY), (-8.0, 7.0), (f64::NEG_INFINITY, 6.0)];
        let intervals = ends.iter().cycle().take(rows).map(|&(a, b)| Interval::new(a, b)).collect();
        let stairs = Staircase::from_slabs(
            Slabs { normals, intervals },
            Pivots::LeastLikely,
            None,
            &Run::default(),
        )
        .unwrap();
        let proposal = Proposal::new(&stairs, &Prior::Gaussian, None, None);
        let mut start = Block::new(dim);
        start.coordinates.iter_mut().for_each(|uniforms| uniforms.0.fill_with(|| uniform(stream)));
        at_every_level!(simd => {
                    let mut block = start.clone();
                    advance(simd, &proposal, &mut block, 0..dim, true);
                    for lane in 0..BLOCK {
        let mut log_weight = 0.0;
        let mut first = 0;
                        for (stage, &end) in stairs.ends.iter().enumerate() {
                            let (mut lower, mut upper) = (f64::NEG_INFINITY, f64::INFINITY);
                            for row in std::mem::replace(&mut first, end)..end {
                                let entry = |stage: usize| stairs.slabs.normals[(dim - 1 - stage, row)];
                                let value = (0..stage).map(|k| entry(k) * block.coordinates[k].0[lane]).sum();
                                let room = stairs.slabs.intervals[row].standardized(value, entry(stage));
                                (lower, upper) = (lower.max(room.lower), upper.min(room.upper));
                            }
                            assert!(lower >= upper || (lower..=upper).contains(&block.coordinates[stage].0[lane]));
                            log_weight += log_mass(lower, upper);
                        }
                        let found = block.log_weight.0[lane];
                        assert!(found == log_weight || (found - log_weight).abs() < 1e-10);
                    }
                    assert!(block.log_weight.0.iter().any(|log_weight| log_weight.is_finite()));
                });
    }
}
