//! One unbiased estimate of an integral, from a proposal and a lattice.

use serde::{Deserialize, Serialize};

use super::kernel::Block;
use super::panel::PANEL;
use super::points::{ShiftedLattice, suits_quintic};
use super::proposal::Proposal;
use super::resampling::Pass;
use crate::numeric::block::BLOCK;
use crate::numeric::lattice::Lattice;
use crate::numeric::random::Stream;
use crate::numeric::singles::Singles;
use crate::numeric::weights::Tally;
use crate::{Result, Run};

/// A resampled population holds about this many numbers, so that it stays in cache.
const POPULATION_NUMBERS: f64 = 1e5;
/// But it has at least this many points, or resampling would lose their variety.
const MIN_POPULATION: f64 = 2048.0;
/// It is resampled when its effective size falls below this share.
const RESAMPLE_BELOW: f64 = 0.7;
/// The weights are inspected at most this often in one pass.
const CHECKPOINTS: usize = 40;

/// A proposal and the way to average over it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Integrator {
    /// Where the points come from.
    pub proposal: Proposal,
    /// Whether points of low weight give way to copies of better ones between stages.
    pub resamples: bool,
    /// The stages whose ends get more points. Without a list no coordinate takes a weighted fold, which
    /// would add to the variance of single weights that a pilot measures.
    pub aimed: Option<Vec<usize>>,
}

impl Integrator {
    /// An integrator that aims at no stage.
    pub fn new(proposal: Proposal, resamples: bool) -> Self {
        Self { proposal, resamples, aimed: None }
    }

    /// The same, with more points where rare weights would otherwise skew the replicas.
    pub fn aiming(self) -> Self {
        Self { aimed: Some(self.proposal.stages_to_aim_at(self.foldable())), ..self }
    }

    /// The number of lattice coordinates that the weight depends on.
    pub fn lattice_dim(&self) -> usize {
        let proposal = &self.proposal;
        proposal.dim() - usize::from(!proposal.weighs_last_draw())
            + usize::from(proposal.scale.is_some())
    }

    /// The largest rule of at most that many points that this integrator can hold.
    pub fn lattice(&self, points: f64) -> Lattice {
        let held = (POPULATION_NUMBERS / self.proposal.dim() as f64).max(MIN_POPULATION);
        Lattice::at_most(if self.resamples { points.min(held) } else { points })
    }

    /// Whether a replica of that many points folds the coordinates that matter by the quintic.
    pub fn folds_smoothly(&self, points: f64) -> bool {
        let lattice = self.lattice(points);
        self.proposal.dominant > 0 || suits_quintic(lattice, self.lattice_dim()) && !self.resamples
    }

    fn shifted(&self, lattice: Lattice) -> ShiftedLattice {
        let dim = self.lattice_dim();
        let scales = usize::from(self.proposal.scale.is_some());
        let Some(aimed) = &self.aimed else { return ShiftedLattice::new(lattice, dim, |_| false) };
        let is_smooth = suits_quintic(lattice, dim) && !self.resamples;
        let is_aimed = |index: usize| aimed.iter().any(|stage| stage + scales == index);
        ShiftedLattice::new(lattice, dim, |index| {
            index < scales + self.foldable()
                && (is_smooth || index < self.proposal.dominant || is_aimed(index))
        })
    }

    /// The stages in front that may take a weighted fold. A copy takes over the unused coordinates of
    /// the point that it replaces, but not their weight.
    fn foldable(&self) -> usize {
        if self.resamples { self.stride() } else { self.proposal.dim() }
    }

    /// The stages between two looks at the weights of a population.
    fn stride(&self) -> usize {
        let stride = self.proposal.dim().div_ceil(CHECKPOINTS);
        // A panel that a look divides is multiplied twice.
        if 2 * stride > PANEL { stride.next_multiple_of(PANEL) } else { stride }
    }

    /// The rough cost of one point, in nanoseconds.
    pub fn cost(&self) -> f64 {
        self.proposal.cost()
            + if self.resamples { crate::cost::resampling(self.proposal.dim()) } else { 0.0 }
    }

    /// Makes `count` passes over the lattice, each with a shift of its own.
    pub fn passes(
        &self,
        lattice: Lattice,
        count: usize,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<Vec<Pass>> {
        let mut points = self.shifted(lattice);
        let held = if self.resamples { points.blocks() } else { 1 };
        let mut blocks = vec![Block::new(self.proposal.dim()); held];
        let mut pacer = run.pacer(self.cost() * BLOCK as f64);
        let scratch = &mut self.proposal.scratch();
        let mut pass = || {
            points.shift(stream);
            if self.resamples {
                return self.resampled_pass(&points, &mut blocks, scratch, stream, run);
            }
            let mut weights = Tally::default();
            for number in 0..points.blocks() {
                pacer.tick()?;
                points.fill(number, self.proposal.scale.is_some(), &mut blocks[0]);
                self.proposal.weigh(&mut blocks[0], 0..self.proposal.dim(), scratch);
                weights.add(&blocks[0].log_weight);
            }
            let mut pass = Pass::start(points.size);
            pass.record(weights);
            Ok(pass)
        };
        (0..count).map(|_| pass()).collect()
    }

    fn resampled_pass(
        &self,
        points: &ShiftedLattice,
        blocks: &mut [Block],
        scratch: &mut Singles,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<Pass> {
        for (number, block) in blocks.iter_mut().enumerate() {
            points.fill(number, self.proposal.scale.is_some(), block);
        }
        let dim = self.proposal.dim();
        let stride = self.stride();
        let mut pass = Pass::start(points.size);
        for start in (0..dim).step_by(stride) {
            run.check()?;
            let end = dim.min(start + stride);
            blocks.iter_mut().for_each(|block| self.proposal.weigh(block, start..end, scratch));
            if pass.review(blocks, (end < dim).then_some(end), RESAMPLE_BELOW, stream).is_none() {
                break;
            }
        }
        Ok(pass)
    }
}
