//! Exact draws for many Gaussian boxes that share their matrices, with one member in each SIMD lane.
//!
//! An order and a Newton search for each member cost as much as a hundred proposals. Here all members
//! keep one order, and a few Gauss-Seidel sweeps find each one's tilt. Draws are exact under any tilt, so
//! a member that accepts too seldom is simply left to [`super::fill_with_draws`].

use std::collections::VecDeque;

use super::kernel::{StageLanes, Tilts};
use super::rejection::{Proposals, Trial};
use super::stages::{SharedStages, Stages};
use super::{Frames, Member};
use crate::boxes::Boxes;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::interval::Interval;
use crate::numeric::linalg::column;
use crate::numeric::moments::{mean_and_variance_below, mean_and_variance_between};
use crate::numeric::normal::Cut;
use crate::numeric::random::Stream;
use crate::numeric::simd::*;
use crate::{Matrix, Result, Run};

/// With fewer members, more draws of each or more limits, an order for each member pays.
const MIN_MEMBERS: usize = 8;
const MAX_DRAWS: usize = 4;
const MAX_LIMITS: usize = 64;
/// The trials for one draw, after which a member is left; and the same on average, for all members.
const MAX_TRIALS: usize = 128;
const MAX_MEAN_TRIALS: usize = 64;
/// In conditional deviations. Within these, the closed form of a cut's mean keeps 8 digits.
const MIN_WIDTH: f64 = 1e-3;
const MAX_DISTANCE: f64 = 1e3;
const MAX_SWEEPS: usize = 24;
/// A stage takes another Newton step if its derivative has changed by this factor, up to so many.
const BENT: f64 = 1.5;
const MAX_STEPS: usize = 4;
/// The sweeps end when one changes the log of the acceptance rate by about this, on average.
const SETTLED: f64 = 0.02;

/// Whether a batch that wants so many draws of each member suits the method.
pub fn suits<T: AsRef<[f64]>>(boxes: &Boxes<T>, draws: usize) -> bool {
    boxes.shares_matrices()
        && boxes.df.is_shared()
        && Member::of(boxes, 0).df.is_infinite()
        && boxes.count >= MIN_MEMBERS
        && boxes.lower.length <= MAX_LIMITS
        && draws <= MAX_DRAWS
}

/// Writes each member's draws one after another, and returns how many of them are done.
pub fn fill(
    frames: &mut Frames,
    out: &mut [f64],
    stream: &mut Stream,
    run: &Run,
) -> Result<Vec<usize>> {
    let boxes = frames.boxes;
    let dim = Member::of(boxes, 0).dim();
    let wanted = out.len() / (boxes.count * dim);
    let mut done = vec![0; boxes.count];
    let Some(shared) = frames.shared_stages(run)? else { return Ok(done) };
    let stages = &shared.stages;
    let (tilts, mut queue) = tilt_members(boxes, &shared, run)?;

    let mut trials_left = vec![wanted * MAX_TRIALS; boxes.count];
    let mut allowance = BLOCK * MAX_MEAN_TRIALS;
    let mut owners = [None; BLOCK];
    let mut current = tilts[0].clone();
    for (stage, own) in current.0.iter_mut().enumerate() {
        own.is_half_line = tilts.iter().all(|block| block.0[stage].is_half_line);
    }
    let mut proposals = Proposals::new(stages);
    let mut pacer = run.pacer(BLOCK as f64 * stages.cost());
    while allowance >= BLOCK {
        pacer.tick()?;
        allowance -= BLOCK;
        let is_open = |&index: &usize| done[index] < wanted && trials_left[index] > 0;
        // The queue goes round, so that the last members have several lanes each.
        for (lane, owner) in owners.iter_mut().enumerate() {
            if !owner.as_ref().is_some_and(is_open) {
                let next = std::iter::from_fn(|| queue.pop_front()).find(is_open);
                let Some(index) = next else { return Ok(done) };
                queue.push_back(index);
                current.copy_lane(lane, &tilts[index / BLOCK], index % BLOCK);
                *owner = Some(index);
            }
        }
        proposals.draw(&current, GROUPS, stream);
        for (lane, index) in owners.into_iter().flatten().enumerate() {
            if done[index] == wanted || trials_left[index] == 0 {
                continue;
            }
            trials_left[index] -= 1;
            match proposals.judge(lane, stream) {
                Trial::Accepted => {
                    let point = &mut out[(index * wanted + done[index]) * dim..][..dim];
                    proposals.write(lane, Member::of(boxes, index), point, stream);
                    done[index] += 1;
                    allowance += MAX_MEAN_TRIALS;
                }
                Trial::Rejected => {}
                Trial::AboveTheBound => trials_left[index] = 0,
            }
        }
    }
    Ok(done)
}

/// The tilts of each block of members, and the members for which they are sound.
fn tilt_members(
    boxes: &Boxes<Vec<f64>>,
    shared: &SharedStages,
    run: &Run,
) -> Result<(Vec<BlockTilts>, VecDeque<usize>)> {
    let stages = &shared.stages;
    let gram = stages.gram();
    let mut tilts = Vec::with_capacity(boxes.count.div_ceil(BLOCK));
    let mut sound = VecDeque::with_capacity(boxes.count);
    let mut pacer = run.pacer((MAX_SWEEPS * BLOCK) as f64 * stages.cost());
    for first in (0..boxes.count).step_by(BLOCK) {
        pacer.tick()?;
        let count = BLOCK.min(boxes.count - first);
        let mut block = BlockTilts(vec![BlockStage::LINES; stages.rank()]);
        let mut is_sound = [true; BLOCK];
        for (stage, own) in block.0.iter_mut().enumerate() {
            for (lane, is_sound) in is_sound[..count].iter_mut().enumerate() {
                let Interval { lower, upper, width } = shared.interval(boxes, first + lane, stage);
                *is_sound &= width >= MIN_WIDTH && lower.max(-upper) <= MAX_DISTANCE;
                if *is_sound {
                    (own.lower.0[lane], own.upper.0[lane]) = (lower, upper);
                    own.width.0[lane] = width;
                    own.is_half_line &= lower.is_infinite() || upper.is_infinite();
                }
            }
        }
        vectorized!(simd => relax(simd, &mut block, stages, &gram));
        let is_near =
            |lane: usize| block.0.iter().all(|own| own.location.0[lane].abs() <= MAX_DISTANCE);
        sound.extend(
            (0..count).filter(|&lane| is_sound[lane] && is_near(lane)).map(|lane| first + lane),
        );
        tilts.push(block);
    }
    Ok((tilts, sound))
}

/// One stage of a block of members, as in [`StageLanes`].
#[derive(Clone, Copy)]
struct BlockStage {
    lower: Across,
    upper: Across,
    width: Across,
    shift: Across,
    location: Across,
    log_mass: Across,
    slope: Across,
    /// In every lane.
    is_half_line: bool,
}

impl BlockStage {
    const LINES: Self = {
        let zero = Across([0.0; BLOCK]);
        Self {
            lower: Across([f64::NEG_INFINITY; BLOCK]),
            upper: Across([f64::INFINITY; BLOCK]),
            width: Across([f64::INFINITY; BLOCK]),
            shift: zero,
            location: zero,
            log_mass: zero,
            slope: zero,
            is_half_line: true,
        }
    };

    /// The slope of the log mass at that location, and its curvature: 1 less the cut's variance.
    #[inline(always)]
    fn cut_at<S: Simd>(&self, simd: S, group: usize, location: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let lower = self.lower.load(simd, group) - location;
        let upper = self.upper.load(simd, group) - location;
        let (mean, variance) = if self.is_half_line {
            let (mean, variance) = mean_and_variance_below(upper.min(-lower));
            (lower.simd_gt(-upper).select(-mean, mean), variance)
        } else {
            mean_and_variance_between(lower, upper, self.width.load(simd, group))
        };
        (mean, (-variance + 1.0).clamp(0.0, 1.0))
    }
}

#[derive(Clone)]
struct BlockTilts(Vec<BlockStage>);

impl BlockTilts {
    fn copy_lane(&mut self, lane: usize, source: &Self, from: usize) {
        for (own, other) in self.0.iter_mut().zip(&source.0) {
            own.lower.0[lane] = other.lower.0[from];
            own.upper.0[lane] = other.upper.0[from];
            own.width.0[lane] = other.width.0[from];
            own.shift.0[lane] = other.shift.0[from];
            own.location.0[lane] = other.location.0[from];
            own.log_mass.0[lane] = other.log_mass.0[from];
            own.slope.0[lane] = other.slope.0[from];
        }
    }
}

impl Tilts for BlockTilts {
    #[inline(always)]
    fn is_half_line(&self, _: &Stages, stage: usize) -> bool {
        self.0[stage].is_half_line
    }

    #[inline(always)]
    fn lanes<S: Simd>(&self, simd: S, _: &Stages, stage: usize, group: usize) -> StageLanes<S> {
        let own = &self.0[stage];
        StageLanes {
            lower: own.lower.load(simd, group),
            upper: own.upper.load(simd, group),
            width: own.width.load(simd, group),
            shift: own.shift.load(simd, group),
            location: own.location.load(simd, group),
            log_mass: own.log_mass.load(simd, group),
            slope: own.slope.load(simd, group),
        }
    }
}

/// Solves `t + Ψ(t) = S Ψ(t)` roughly, by Newton steps in one stage at a time.
#[simd]
fn relax<S: Simd>(simd: S, tilts: &mut BlockTilts, stages: &Stages, gram: &Matrix) {
    let zero = Lanes::splat(simd, 0.0);
    let tilts = &mut tilts.0;
    let mut curvatures = vec![[zero; GROUPS]; tilts.len()];
    for sweep in 0..MAX_SWEEPS {
        let mut change = zero;
        for (stage, curvatures) in curvatures.iter_mut().enumerate() {
            let mut pulls = [zero; GROUPS];
            for (&entry, other) in column(gram, stage).iter().zip(&*tilts) {
                for (group, pull) in pulls.iter_mut().enumerate() {
                    *pull = other.slope.load(simd, group).mul_add(entry, *pull);
                }
            }
            let own = &mut tilts[stage];
            let stiffness = gram[(stage, stage)] - 1.0;
            for (group, (curvature, pull)) in curvatures.iter_mut().zip(pulls).enumerate() {
                let (start, first_slope) =
                    (own.location.load(simd, group), own.slope.load(simd, group));
                let by_others = pull - first_slope * (stiffness + 1.0);
                let (mut location, mut slope) = (start, first_slope);
                // A step from an idle limit overshoots, and sweeps that left it so would diverge.
                for _ in 0..MAX_STEPS {
                    let derivative = curvature.mul_add(stiffness, 1.0);
                    location += (slope.mul_add(stiffness, by_others) - location) / derivative;
                    (slope, *curvature) = own.cut_at(simd, group, location);
                    let next = curvature.mul_add(stiffness, 1.0);
                    let is_far = next.max(derivative).simd_gt(next.min(derivative) * BENT);
                    if !is_far.any_true() {
                        break;
                    }
                }
                let moved = slope - first_slope;
                change += (moved * moved.mul_sub(stiffness, location - start)).abs().min(1.0);
                own.location.store(group, location);
                own.slope.store(group, slope);
            }
        }
        if sweep > 0 && change.reduce_sum() < SETTLED * BLOCK as f64 {
            break;
        }
    }
    for stage in 0..tilts.len() {
        let (earlier, [own, ..]) = tilts.split_at_mut(stage) else { unreachable!() };
        for group in 0..GROUPS {
            let (location, slope) = (own.location.load(simd, group), own.slope.load(simd, group));
            let lower = own.lower.load(simd, group) - location;
            let upper = own.upper.load(simd, group) - location;
            let cut = Cut::between(lower, upper, own.width.load(simd, group), zero + 0.5);
            own.log_mass.store(group, cut.log_mass());
            for (&coefficient, other) in stages.earlier(stage, stage).iter().zip(&mut *earlier) {
                other.shift.store(group, slope.mul_add(coefficient, other.shift.load(simd, group)));
            }
        }
    }
}
