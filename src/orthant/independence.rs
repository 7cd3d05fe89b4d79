//! The sequential proposal as an exact sampler.
//!
//! Rejection at a bound removes nearly all of the weights' variation, and a Metropolis step removes
//! what lies above the bound (Tierney 1994). So draws are nearly independent and rarely repeat.

use serde::{Deserialize, Serialize};

use super::guide::Guide;
use super::kernel::{Across, BLOCK, Block};
use super::proposal::Proposal;
use super::weights::Tally;
use crate::numeric::affine::Affine;
use crate::numeric::linalg::{product, transposed, view};
use crate::numeric::random::{Seed, Stream, fill_normal, uniform};
use crate::rounding::propagation::Fit;
use crate::walk::{Leg, Walk, by_chain};
use crate::{Matrix, Result, Run};

/// The share of the target's mass that may lie above the bound.
const EXCESS: f64 = 0.005;
const PILOT_BLOCKS: usize = 64;

/// A chain whose state is a draw, followed by the log of its weight's excess over the bound.
///
/// A draw holds the stages' coordinates, then the free ones. For a Student t these are divided by
/// the scale `s`, and `1 / s` and the fit's two shifts over `s` follow, so that the point is linear in it.
#[derive(Serialize, Deserialize)]
pub struct Independence {
    proposal: Proposal,
    /// Gaussian coordinates that no row involves.
    free: usize,
    log_bound: f64,
    /// The proposals for one step.
    tries: f64,
    /// The effective size of the pilot's weights.
    pub effective_size: f64,
}

impl Independence {
    /// Sets the bound by a pilot.
    pub fn new(proposal: Proposal, free: usize, run: &Run) -> Result<Self> {
        let (mut block, stream) = (Block::new(proposal.dim()), &mut Seed::PREPARATION.stream());
        let (mut logs, mut weights) = (Vec::new(), Tally::default());
        for _ in 0..PILOT_BLOCKS {
            run.check()?;
            propose(&proposal, &mut block, stream);
            weights.add(&block.log_weight);
            logs.extend(block.log_weight.0);
        }
        logs.sort_by(|a, b| b.total_cmp(a));
        let shares: Vec<f64> = logs.iter().map(|log| (log - weights.log_sum()).exp()).collect();
        let mut above = 0.0;
        let within = |&(rank, share): &(usize, &f64)| {
            above += share;
            above - (rank + 1) as f64 * share <= EXCESS
        };
        let rank = shares.iter().enumerate().take_while(within).count().saturating_sub(1);
        let tries = shares[rank] * shares.len() as f64;
        Ok(Self {
            proposal,
            free,
            log_bound: logs[rank],
            tries,
            effective_size: weights.effective_size(),
        })
    }

    fn draw_length(&self) -> usize {
        self.proposal.dim() + self.free + if self.proposal.scale.is_some() { 3 } else { 0 }
    }

    /// Chains that will take their first proposal.
    pub fn start(&self, chains: usize) -> Matrix {
        let length = self.draw_length();
        Matrix::from_fn(
            length + 1,
            chains,
            |row, _| if row == length { f64::NEG_INFINITY } else { 0.0 },
        )
    }

    /// The map from a draw to a point. `axes` are the staircase's, and `fit` is the proposal's.
    pub fn frame(&self, guide: &Guide, fit: &Fit, axes: &Matrix, run: &Run) -> Result<Affine> {
        let (rank, dim) = (self.proposal.dim(), axes.nrows());
        let (inner, mut matrix) = (fit.frame(run)?, Matrix::identity(dim, self.draw_length()));
        // The staircase numbers its coordinates from the last stage.
        for stage in 0..rank {
            matrix
                .view_mut((0, stage), (rank, 1))
                .copy_from(&inner.matrix.column(rank - 1 - stage));
        }
        let mut shift = inner.shift.resize_vertically(dim, 0.0);
        if let Some(drift) = &guide.drift {
            matrix.set_column(dim, &shift);
            for (term, rate) in drift.mean_rates.iter().enumerate() {
                matrix.view_mut((0, dim + 1 + term), (rank, 1)).copy_from(rate);
            }
            shift.fill(0.0);
        }
        Ok(Affine {
            matrix: product(transposed(axes), view(&matrix), run)?,
            shift: axes.tr_mul(&shift),
        })
    }

    fn read(&self, block: &Block, lane: usize, draw: &mut [f64], stream: &mut Stream) {
        let (rank, dim) = (self.proposal.dim(), self.proposal.dim() + self.free);
        draw.iter_mut().zip(&block.coordinates).for_each(|(out, stage)| *out = stage.0[lane]);
        fill_normal(stream, &mut draw[rank..dim]);
        if let Some(scale) = &self.proposal.scale {
            let drawn = block.scale.0[lane];
            draw[dim] = 1.0;
            draw[dim + 1..].copy_from_slice(&scale.shifts(drawn));
            draw.iter_mut().for_each(|entry| *entry /= drawn);
        }
    }
}

fn propose(proposal: &Proposal, block: &mut Block, stream: &mut Stream) {
    let mut local = stream.clone();
    for slot in
        block.coordinates.iter_mut().chain(proposal.scale.is_some().then_some(&mut block.scale))
    {
        slot.0.iter_mut().for_each(|share| *share = uniform(&mut local));
    }
    *stream = local;
    block.log_weight = Across([0.0; BLOCK]);
    proposal.draw(block);
}

impl Walk for Independence {
    type Context = ();

    fn cost(&self, _: &()) -> f64 {
        self.tries * (self.proposal.cost() + 10.0 + self.proposal.dim() as f64)
    }

    fn advance(&self, _: &(), Leg { states, thin, draws, stream }: Leg, run: &Run) -> Result<f64> {
        let (mut block, mut lane, mut proposals) = (Block::new(self.proposal.dim()), BLOCK, 0_u64);
        let (length, mut pacer) =
            (self.draw_length(), run.pacer(self.proposal.cost() * BLOCK as f64));
        for (state, draws) in by_chain(states, draws) {
            let (point, excess) = state.split_at_mut(length);
            for draw in draws.chunks_exact_mut(length) {
                let mut steps = 0;
                while steps < thin {
                    if lane == BLOCK {
                        pacer.tick()?;
                        propose(&self.proposal, &mut block, stream);
                        lane = 0;
                    }
                    let log_ratio = block.log_weight.0[lane] - self.log_bound;
                    if happens(log_ratio, stream) {
                        steps += 1;
                        if happens(log_ratio.max(0.0) - excess[0], stream) {
                            self.read(&block, lane, point, stream);
                            excess[0] = log_ratio.max(0.0);
                        }
                    }
                    (lane, proposals) = (lane + 1, proposals + 1);
                }
                draw.copy_from_slice(point);
            }
        }
        Ok(proposals as f64)
    }
}

/// True with probability `exp(log_chance)`; most calls need no exponential.
fn happens(log_chance: f64, stream: &mut Stream) -> bool {
    log_chance >= 0.0 || {
        let share = uniform(stream);
        share < 1.0 + log_chance || share < log_chance.exp()
    }
}
