//! Draws and weights a block of points from a proposal, across SIMD lanes.

use std::ops::Range;

use super::cut::{Cut, Ends, Masses, Room, STAGES_PER_LOG};
use super::panel::{PANEL, multiply_panel, multiply_rounded_panel};
use super::proposal::Proposal;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::simd::*;
use crate::numeric::singles::Singles;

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

impl Proposal {
    /// Whether the weight depends on the last stage's draw.
    pub fn weighs_last_draw(&self) -> bool {
        self.stages.last().is_some_and(|stage| stage.shape.ends == Ends::Flat)
    }

    /// What [`Self::weigh`] rounds a block's draws into, if it does.
    pub fn scratch(&self) -> Singles {
        Singles::zeros(if self.rounded.is_empty() { 0 } else { self.dim() * BLOCK })
    }

    /// Takes the block through these stages, for its weights: the last draw may be left out.
    pub fn weigh(&self, block: &mut Block, stages: Range<usize>, scratch: &mut Singles) {
        vectorized!(simd => advance(simd, self, block, stages, scratch.as_chunks_mut().0, false));
    }

    /// Takes the block through all stages, for its points.
    pub fn draw(&self, block: &mut Block) {
        vectorized!(simd => advance(simd, self, block, 0..self.dim(), &mut [], true));
    }
}

#[simd]
fn advance<S: Simd>(
    simd: S,
    proposal: &Proposal,
    block: &mut Block,
    stages: Range<usize>,
    singles: &mut [[f32; BLOCK]],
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
    let mut masses = Masses::new(simd);
    let mut shifts = [[zero; 2]; GROUPS];
    if let Some(scale) = &proposal.scale {
        for (group, shift) in shifts.iter_mut().enumerate() {
            *shift = scale.shifts(block.scale.load(simd, group));
        }
    }
    let mut sums = [Across([0.0; BLOCK]); PANEL];
    let start = stages.start.checked_sub(1).map_or(0, |before| proposal.stages[before].end);
    let mut first = start;
    let mut converted = 0;
    for index in stages.clone() {
        let stage = &proposal.stages[index];
        let mut rooms = [Room::whole(simd); GROUPS];
        for position in first..stage.end {
            let panel = proposal.panels[position / PANEL];
            let lane = position % PANEL;
            let coefficients = &proposal.coefficients[panel.offset..][..index];
            let (shared, own) = coefficients.split_at(panel.shared);
            let starts_panel = lane == 0 || position == start;
            if starts_panel && singles.is_empty() {
                multiply_panel(simd, shared, block.coordinates.iter(), &mut sums);
            } else if starts_panel {
                let new = std::mem::replace(&mut converted, panel.shared)..panel.shared;
                for (singles, drawn) in singles[new.clone()].iter_mut().zip(&block.coordinates[new])
                {
                    for (single, &double) in singles.iter_mut().zip(&drawn.0) {
                        *single = double as f32;
                    }
                }
                let rounded = &proposal.rounded[panel.offset..][..panel.shared];
                multiply_rounded_panel(simd, rounded, singles, &mut sums);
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
                room.narrow(lower - offset, upper - offset);
                let log_weight = block.log_weight.load(simd, group);
                let log_weight = room.divide_by_site(value, row.precision, slope, log_weight);
                block.log_weight.store(group, log_weight);
            }
        }
        let sole_width = (stage.end - first == 1).then_some(proposal.rows[first].interval.width);
        let cut = Cut {
            shape: stage.shape,
            width: sole_width,
            scale: proposal.scale.is_some().then_some(&block.scale),
            allows_central: proposal.allows_central && !draws_last,
            is_drawn: draws_last || index + 1 < proposal.stages.len(),
        };
        cut.apply(simd, &rooms, &mut block.coordinates[index], &mut block.log_weight, &mut masses);
        if index % STAGES_PER_LOG == STAGES_PER_LOG - 1 || index + 1 == stages.end {
            masses.move_to(simd, &mut block.log_weight);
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
                    advance(simd, &proposal, &mut block, 0..dim, &mut [], true);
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
