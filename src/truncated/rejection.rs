//! Exact draws, by rejection from the tilted proposal.
//!
//! An accepted point is independent of the number of trials before it. So neither a better tilt after
//! some trials nor giving up after many changes the law of the draws.

use rand::RngExt;
use rand_distr::{Exp1, Gamma};

use super::kernel::{Tilts, propose};
use super::{Member, Stages, Tilt};
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::linalg::column;
use crate::numeric::random::{Stream, fill_normal, uniform};
use crate::numeric::simd::*;
use crate::sequential::kernel::Block;
use crate::{Result, Run, cost};

/// Rejection goes on while each draw has taken fewer trials, once a walk's preparation has been spent.
const MAX_TRIALS: f64 = 500.0;
/// In many dimensions the limit is lower, and keeps an exact draw within that multiple of a walk's cost.
const MAX_SLOWDOWN: f64 = 10.0;
/// It never falls below what these nanoseconds buy.
const CHEAP_DRAW: f64 = 100e3;
/// A weight that passes its bound by more than this share shows that rounding has spoilt the tilt.
const MAX_EXCESS: f64 = 1e-4;
/// With a very small `df` the scale can underflow.
const MIN_SCALE: f64 = 1e-150;

/// Fills `out` with independent draws, one after another, or says that it has declined. They are that
/// `share` of all that are wanted of the member.
pub fn fill_with_draws(
    member: Member,
    stages: &Stages,
    out: &mut [f64],
    share: f64,
    stream: &mut Stream,
    run: &Run,
) -> Result<bool> {
    let slots = out.chunks_exact_mut(member.dim());
    let mut sampler = Sampler { member, proposals: Proposals::new(stages), slots, stream };
    let wanted = sampler.slots.len();
    // In a few dimensions one draw seldom repays the search for the best tilt.
    if wanted == 1 && member.df.is_infinite() {
        let first = Tilt::first(stages, 1.0);
        if first.is_resolved() && sampler.try_groups(&first, 1) && sampler.slots.len() == 0 {
            return Ok(true);
        }
    }
    let Some(tilt) = Tilt::minimax(stages, run)? else { return Ok(false) };
    let allowance = share * cost::walk_preparation(stages.rank()) / stages.cost();
    let walked = cost::billiard_draw(stages.rank(), stages.intervals.len());
    let most_trials = ((MAX_SLOWDOWN * walked).max(CHEAP_DRAW) / stages.cost()).min(MAX_TRIALS);
    let mut pacer = run.pacer(BLOCK as f64 * stages.cost());
    let mut trials = 0;
    while sampler.slots.len() > 0 {
        pacer.tick()?;
        let groups = if wanted == 1 && trials == 0 { 1 } else { GROUPS };
        let accepted = wanted - sampler.slots.len();
        let is_slow = trials as f64 > allowance + most_trials * accepted as f64;
        if is_slow || !sampler.try_groups(&tilt, groups) {
            return Ok(false);
        }
        trials += groups * LANES;
    }
    Ok(true)
}

struct Sampler<'a> {
    member: Member<'a>,
    proposals: Proposals<'a>,
    /// Where the draws that are still wanted go.
    slots: std::slice::ChunksExactMut<'a, f64>,
    stream: &'a mut Stream,
}

impl Sampler<'_> {
    /// Keeps the proposals that are accepted, unless one breaks the bound.
    fn try_groups(&mut self, tilt: &Tilt, groups: usize) -> bool {
        self.proposals.draw_scales(tilt, groups, self.stream);
        self.proposals.draw(tilt, groups, self.stream);
        for lane in 0..groups * LANES {
            match self.proposals.judge(lane, self.stream) {
                Trial::Accepted => {
                    let point = self.slots.next().expect("a draw is still wanted");
                    self.proposals.write(lane, self.member, point, self.stream);
                    if self.slots.len() == 0 {
                        break;
                    }
                }
                Trial::Rejected => {}
                Trial::AboveTheBound => return false,
            }
        }
        true
    }
}

pub enum Trial {
    Accepted,
    Rejected,
    AboveTheBound,
}

/// A block of proposals.
pub struct Proposals<'a> {
    stages: &'a Stages,
    block: Block,
    /// Those of one point: the stages', and then the free ones.
    variables: Vec<f64>,
}

impl<'a> Proposals<'a> {
    pub fn new(stages: &'a Stages) -> Self {
        let block = Block { scale: Across([1.0; BLOCK]), ..Block::new(stages.rank()) };
        Self { stages, block, variables: vec![0.0; stages.loadings.nrows()] }
    }

    /// A Student t's scales must have been drawn.
    pub fn draw(&mut self, tilts: &impl Tilts, groups: usize, stream: &mut Stream) {
        if self.stages.df.is_infinite() {
            self.block.log_weight = Across([0.0; BLOCK]);
        }
        for numbers in &mut self.block.coordinates {
            numbers.0[..groups * LANES].fill_with(|| uniform(stream));
        }
        vectorized!(simd => propose(simd, self.stages, tilts, &mut self.block, groups));
    }

    /// The log masses are concave in a Student t's scale too, and so is `-df s² / 2`. Their tangents
    /// leave a gamma density.
    fn draw_scales(&mut self, tilt: &Tilt, groups: usize, stream: &mut Stream) {
        let df = self.stages.df;
        if df.is_infinite() {
            return;
        }
        let slope = tilt.scale_slope() / tilt.scale;
        let gamma =
            Gamma::new(df, 1.0 / (df * tilt.scale - slope)).expect("the scale is the likeliest");
        for lane in 0..groups * LANES {
            let scale = stream.sample(gamma).max(MIN_SCALE);
            let distance = scale - tilt.scale;
            self.block.scale.0[lane] = scale;
            self.block.log_weight.0[lane] = -distance * (slope + 0.5 * df * distance);
        }
    }

    pub fn judge(&self, lane: usize, stream: &mut Stream) -> Trial {
        match self.block.log_weight.0[lane] {
            log_share if log_share > MAX_EXCESS => Trial::AboveTheBound,
            log_share if stream.sample::<f64, _>(Exp1) > -log_share => Trial::Accepted,
            _ => Trial::Rejected,
        }
    }

    /// Completes that proposal, in the member's coordinates.
    pub fn write(&mut self, lane: usize, member: Member, point: &mut [f64], stream: &mut Stream) {
        let (drawn, free) = self.variables.split_at_mut(self.stages.rank());
        drawn.iter_mut().zip(&self.block.coordinates).for_each(|(x, across)| *x = across.0[lane]);
        fill_normal(stream, free);
        let stretch = self.block.scale.0[lane].recip();
        for (axis, (x, mean)) in point.iter_mut().zip(member.mean).enumerate() {
            *x = mean + stretch * short_dot(column(&self.stages.loadings, axis), &self.variables);
        }
        member.clip(point);
    }
}
