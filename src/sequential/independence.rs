//! The sequential proposal as an exact sampler.
//!
//! Rejection at a bound `c` removes nearly all of the weights' variation, and a Metropolis step removes
//! what lies above it (Tierney 1994). That step draws a height `h` under `max(w, c)` for the chain's
//! weight `w`, and takes the next proposal unless `h` is above both `c` and the proposal's weight.
//! Given `h`, the chance of that does not depend on the chain's point. So in place of staying put the
//! chain may make any move that keeps the proposal cut to `{w > h}`, and no draw repeats.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::guide::Guide;
use super::kernel::Block;
use super::proposal::Proposal;
use crate::numeric::affine::Affine;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::linalg::{product, transposed, view};
use crate::numeric::normal::{cdf, tail_quantile};
use crate::numeric::random::{Seed, Stream, fill_normal, uniform};
use crate::numeric::simd::*;
use crate::numeric::weights::Tally;
use crate::rounding::propagation::Fit;
use crate::walk::{Segment, Walk, by_chain};
use crate::{Matrix, Result, Run};

/// The share of the target's mass that may lie above the bound.
const EXCESS: f64 = 0.005;
/// The pilot that sets the bound.
const PILOT_BLOCKS: usize = 64;
/// After this many blocks a slice's angles are far below the resolution of doubles.
const MAX_SLICE_BLOCKS: usize = 4;

/// A chain whose state is a draw, the uniform numbers that the proposal made it from, and the log of
/// its weight's excess over the bound.
///
/// A draw holds the stages' coordinates, then the free ones. For a Student t these are divided by
/// the scale `s`, and `1 / s` and the fit's two shifts over `s` follow, so that the point is linear
/// in it.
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
        let mut candidates = Candidates::new(&proposal);
        let stream = &mut Seed::PREPARATION.stream();
        let mut logs = Vec::new();
        let mut weights = Tally::default();
        for _ in 0..PILOT_BLOCKS {
            run.check()?;
            candidates.propose(&proposal, stream);
            weights.add(&candidates.block.log_weight);
            logs.extend(candidates.block.log_weight.0);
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
        /// `1 / s`, and the two shifts over `s`.
        const SCALE_TERMS: usize = 3;
        self.proposal.dim()
            + self.free
            + if self.proposal.scale.is_some() { SCALE_TERMS } else { 0 }
    }

    /// Chains that will take their first proposal.
    pub fn start(&self, chains: usize) -> Matrix {
        let length = self.draw_length() + uniforms_per_draw(&self.proposal);
        Matrix::from_fn(
            length + 1,
            chains,
            |row, _| if row == length { f64::NEG_INFINITY } else { 0.0 },
        )
    }

    /// The map from a draw to a point. `axes` are the staircase's, and `fit` is the proposal's.
    pub fn frame(&self, guide: &Guide, fit: &Fit, axes: &Matrix, run: &Run) -> Result<Affine> {
        let rank = self.proposal.dim();
        let dim = axes.nrows();
        let inner = fit.frame(run)?;
        let mut matrix = Matrix::identity(dim, self.draw_length());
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
        let rank = self.proposal.dim();
        let dim = self.proposal.dim() + self.free;
        draw.iter_mut().zip(&block.coordinates).for_each(|(out, stage)| *out = stage.0[lane]);
        fill_normal(stream, &mut draw[rank..dim]);
        if let Some(scale) = &self.proposal.scale {
            let drawn = block.scale.0[lane];
            draw[dim] = 1.0;
            draw[dim + 1..].copy_from_slice(&scale.shifts(drawn));
            draw.iter_mut().for_each(|entry| *entry /= drawn);
        }
    }

    /// Hands `visit` that many blocks of independent draws, with their log weights.
    pub fn weigh(
        &self,
        blocks: usize,
        stream: &mut Stream,
        run: &Run,
        mut visit: impl FnMut(&[f64], &mut Across),
    ) -> Result<()> {
        let mut candidates = Candidates::new(&self.proposal);
        let mut draws = vec![0.0; BLOCK * self.draw_length()];
        for _ in 0..blocks {
            run.check()?;
            candidates.propose(&self.proposal, stream);
            for (lane, draw) in draws.chunks_exact_mut(self.draw_length()).enumerate() {
                self.read(&candidates.block, lane, draw, stream);
            }
            visit(&draws, &mut candidates.block.log_weight);
        }
        Ok(())
    }

    /// Moves the chain to one of the candidates.
    fn accept(&self, candidates: &Candidates, lane: usize, chain: &mut Chain, stream: &mut Stream) {
        self.read(&candidates.block, lane, chain.draw, stream);
        *chain.log_excess = self.log_ratio(candidates, lane).max(0.0);
        // Only a chain above the bound can need a slice step.
        if *chain.log_excess > 0.0 {
            for (out, across) in chain.uniforms.iter_mut().zip(&candidates.uniforms) {
                *out = across.0[lane];
            }
        }
    }

    /// The log of a candidate's weight over the bound.
    fn log_ratio(&self, candidates: &Candidates, lane: usize) -> f64 {
        candidates.block.log_weight.0[lane] - self.log_bound
    }

    /// An elliptical slice step (Murray, Adams and MacKay 2010) on the normal scores of the chain's
    /// uniform numbers, to a point whose log ratio is above `log_height`. Returns the points tried.
    ///
    /// The angles shrink in the same way whatever the weights are, so a block tries many at once.
    fn slice(&self, log_height: f64, chain: &mut Chain, stream: &mut Stream) -> usize {
        let mut candidates = Candidates::new(&self.proposal);
        let scores = normal_scores(chain.uniforms);
        let mut noise = vec![0.0; scores.len()];
        fill_normal(stream, &mut noise);
        let mut angle = TAU * uniform(stream);
        let (mut lowest, mut highest) = (angle - TAU, angle);
        for blocks in 1..=MAX_SLICE_BLOCKS {
            let mut sines = Across([0.0; BLOCK]);
            let mut cosines = Across([0.0; BLOCK]);
            for lane in 0..BLOCK {
                (sines.0[lane], cosines.0[lane]) = angle.sin_cos();
                *(if angle < 0.0 { &mut lowest } else { &mut highest }) = angle;
                angle = lowest + (highest - lowest) * uniform(stream);
            }
            let uniforms = &mut candidates.uniforms;
            vectorized!(simd => on_ellipse(simd, &scores, &cosines, &noise, &sines, uniforms));
            candidates.draw(&self.proposal);
            if let Some(lane) =
                (0..BLOCK).find(|&lane| self.log_ratio(&candidates, lane) > log_height)
            {
                self.accept(&candidates, lane, chain, stream);
                return blocks * BLOCK;
            }
        }
        MAX_SLICE_BLOCKS * BLOCK
    }
}

/// The parts of a chain's state.
struct Chain<'a> {
    draw: &'a mut [f64],
    uniforms: &'a mut [f64],
    log_excess: &'a mut f64,
}

/// A block of weighted points, with the uniform numbers that they were made from.
struct Candidates {
    /// One for each stage, then one for a Student t's scale.
    uniforms: Vec<Across>,
    block: Block,
}

impl Candidates {
    fn new(proposal: &Proposal) -> Self {
        let uniforms = vec![Across([0.5; BLOCK]); uniforms_per_draw(proposal)];
        Self { uniforms, block: Block::new(proposal.dim()) }
    }

    /// Makes independent points.
    fn propose(&mut self, proposal: &Proposal, stream: &mut Stream) {
        // A local copy stays in registers.
        let mut local = stream.clone();
        for across in &mut self.uniforms {
            across.0.fill_with(|| uniform(&mut local));
        }
        *stream = local;
        self.draw(proposal);
    }

    /// Makes the points of the present uniform numbers.
    fn draw(&mut self, proposal: &Proposal) {
        let (stages, scale) = self.uniforms.split_at(proposal.dim());
        self.block.coordinates.copy_from_slice(stages);
        if let [scale] = scale {
            self.block.scale = *scale;
        }
        self.block.log_weight = Across([0.0; BLOCK]);
        proposal.draw(&mut self.block);
    }
}

fn uniforms_per_draw(proposal: &Proposal) -> usize {
    proposal.dim() + usize::from(proposal.scale.is_some())
}

/// The standard normal quantile of each number.
fn normal_scores(uniforms: &[f64]) -> Vec<f64> {
    let mut scores: Vec<f64> = uniforms.iter().map(|&u| u.min(1.0 - u)).collect();
    scores.resize(uniforms.len().next_multiple_of(LANES), 0.5);
    vectorized!(simd => for tails in scores.as_chunks_mut::<LANES>().0.iter_mut() {
        tail_quantile(ln(Lanes::from_slice(simd, tails))).store_slice(tails);
    });
    scores.iter().zip(uniforms).map(|(score, u)| score.copysign(u - 0.5)).collect()
}

/// Writes `Φ(score · cosine + noise · sine)`, within the range of [`uniform`].
#[simd]
fn on_ellipse<S: Simd>(
    simd: S,
    scores: &[f64],
    cosines: &Across,
    noise: &[f64],
    sines: &Across,
    uniforms: &mut [Across],
) {
    const LEAST: f64 = f64::EPSILON / 2.0;
    for ((across, &score), &noise) in uniforms.iter_mut().zip(scores).zip(noise) {
        for group in 0..GROUPS {
            let turned = cosines.load(simd, group).mul_add(score, sines.load(simd, group) * noise);
            across.store(group, cdf(turned).clamp(LEAST, 1.0 - LEAST));
        }
    }
}

impl Walk for Independence {
    type Context = ();

    /// Only a chain that lingers far above the bound makes the time differ from 1.
    const SUSPECT_TIME: f64 = 1.4;

    fn cost(&self, _: &()) -> f64 {
        self.tries * (self.proposal.cost() + crate::cost::acceptance(self.proposal.dim()))
    }

    fn advance(
        &self,
        _: &(),
        Segment { states, thin, draws, stream }: Segment,
        run: &Run,
    ) -> Result<f64> {
        let mut candidates = Candidates::new(&self.proposal);
        let mut pacer = run.pacer(self.proposal.cost() * BLOCK as f64);
        let length = self.draw_length();
        let mut lane = BLOCK;
        let mut proposals = 0;
        for (state, draws) in by_chain(states, draws) {
            let (log_excess, rest) = state.split_last_mut().expect("a state is not empty");
            let (draw, uniforms) = rest.split_at_mut(length);
            let mut chain = Chain { draw, uniforms, log_excess };
            for draw in draws.chunks_exact_mut(length) {
                let mut steps = 0;
                while steps < thin {
                    if lane == BLOCK {
                        pacer.tick()?;
                        candidates.propose(&self.proposal, stream);
                        lane = 0;
                    }
                    let log_ratio = self.log_ratio(&candidates, lane);
                    if happens(log_ratio, stream) {
                        steps += 1;
                        match refusing_height(*chain.log_excess, log_ratio.max(0.0), stream) {
                            None => self.accept(&candidates, lane, &mut chain, stream),
                            Some(height) => proposals += self.slice(height, &mut chain, stream),
                        }
                    }
                    lane += 1;
                    proposals += 1;
                }
                draw.copy_from_slice(chain.draw);
            }
        }
        Ok(proposals as f64)
    }
}

/// The log of a uniform height under the chain's excess, if that is above the proposal's excess.
fn refusing_height(log_excess: f64, proposed: f64, stream: &mut Stream) -> Option<f64> {
    if log_excess <= proposed {
        return None;
    }
    let u = uniform(stream);
    // The bound `ln u <= u - 1` settles most calls.
    if log_excess + u - 1.0 <= proposed {
        return None;
    }
    Some(log_excess + u.ln()).filter(|&log_height| log_height > proposed)
}

/// True with probability `exp(log_chance)`; most calls need no exponential.
fn happens(log_chance: f64, stream: &mut Stream) -> bool {
    log_chance >= 0.0 || {
        let u = uniform(stream);
        u < 1.0 + log_chance || u < log_chance.exp()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::body::Slabs;
    use crate::numeric::interval::Interval;
    use crate::rounding::propagation::Prior;
    use crate::sequential::ordering::{Pivots, Staircase};

    #[test]
    fn a_bound_that_is_far_too_low_neither_repeats_nor_biases() {
        // In this wedge of 30 degrees, Genz's first variable is the value of one row.
        let run = Run::default();
        let angle = TAU / 12.0;
        let slabs = Slabs {
            normals: Matrix::from_column_slice(2, 2, &[0.0, 1.0, angle.sin(), -angle.cos()]),
            intervals: vec![Interval::new(0.0, f64::INFINITY); 2],
        };
        let stairs = Staircase::from_slabs(slabs, Pivots::LeastLikely, None, &run).unwrap();
        let proposal = Proposal::new(&stairs, &Prior::Gaussian, None, None);
        let mut walk = Independence::new(proposal, 0, &run).unwrap();
        walk.log_bound -= 5.0;
        let mut states = walk.start(1);
        let mut draws = vec![0.0; 2 * 100_000];
        let segment = Segment {
            states: &mut states,
            thin: 1,
            draws: &mut draws,
            stream: &mut Seed(1).stream(),
        };
        walk.advance(&(), segment, &run).unwrap();
        assert!(draws.iter().zip(&draws[2..]).all(|(before, after)| before != after));
        // The squared radius in any wedge is a chi-square of two degrees.
        let mean_square = draws.iter().map(|x| x * x).sum::<f64>() / 100_000.0;
        assert!((mean_square - 2.0).abs() < 0.06);
    }
}
