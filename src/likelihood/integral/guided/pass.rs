//! The mean weight over one shift of a lattice, and its gradient.

use super::kernel::Kernel;
use super::predictors::load;
use super::proposal::{Proposal, ProposalSlopes};
use crate::numeric::block::BLOCK;
use crate::numeric::lattice::Lattice;
use crate::numeric::random::Seed;
use crate::numeric::simd::*;
use crate::sequential::kernel::Block;
use crate::sequential::points::ShiftedLattice;
use crate::{Result, Run, cost};

/// Sums keep their unit until a weight is this many e-folds above it.
const HEADROOM: f64 = 100.0;
/// Passes that take fewer nanoseconds than this together share their scratch memory.
const WORTH_SPLITTING: f64 = 1e6;

/// The points of an estimate.
#[derive(Clone, Copy)]
pub struct Points {
    pub lattice: Lattice,
    /// The independent shifts of the lattice.
    pub shifts: usize,
    /// Whether the coordinates are folded by the quintic, and not by the tent.
    pub is_quintic: bool,
    pub seed: Seed,
}

impl Points {
    pub fn count(&self) -> f64 {
        self.shifts as f64 * f64::from(self.lattice.size)
    }
}

/// What is differentiated.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// The mean weight.
    First,
    /// Half the mean squared weight.
    Second,
}

/// One shift's results, in units of `exp(log_unit)` a weight.
pub struct Pass {
    pub log_unit: f64,
    pub mean: f64,
    pub mean_square: f64,
    pub largest: f64,
    pub slopes: Option<ProposalSlopes>,
}

impl Proposal {
    /// The coordinates of a point.
    pub fn coordinates(&self) -> usize {
        self.stages.len() - 1 + usize::from(self.scale.is_some())
    }

    /// Whether those points meet a smooth periodic weight, so that their error can be tiny.
    pub fn is_smooth(&self, points: Points) -> bool {
        points.is_quintic || self.coordinates() == 0
    }

    /// One pass for each shift. They do not depend on the number of threads.
    pub fn passes(&self, points: Points, moment: Option<Moment>, run: &Run) -> Result<Vec<Pass>> {
        let transposed = moment.map(|_| self.predictors.transpose());
        let lattice =
            ShiftedLattice::new(points.lattice, self.coordinates(), |_| points.is_quintic);
        let cost = points.count() * cost::likelihood_point(self.stages.len(), self.slabs.len());
        let at_once = if cost < WORTH_SPLITTING { points.shifts } else { 1 };
        let perform = |first: usize, run: &Run| {
            let mut kernel = Kernel::new(self, transposed.as_ref(), !self.is_smooth(points));
            let mut lattice = lattice.clone();
            let mut block = Block::new(self.stages.len());
            let shifted = |shift: usize| {
                lattice.shift(&mut points.seed.child(shift).stream());
                vectorized!(simd => pass(simd, self, &mut kernel, &lattice, &mut block, moment, run))
            };
            (first..first + at_once).map(shifted).collect::<Result<Vec<Pass>>>()
        };
        let passes = run.map((0..points.shifts).step_by(at_once).collect(), cost, perform)?;
        Ok(passes.into_iter().flatten().collect())
    }
}

#[simd]
fn pass<S: Simd>(
    simd: S,
    proposal: &Proposal,
    kernel: &mut Kernel,
    lattice: &ShiftedLattice,
    block: &mut Block,
    moment: Option<Moment>,
    run: &Run,
) -> Result<Pass> {
    let zero = Lanes::splat(simd, 0.0);
    let mut folds = zero;
    let mut sums = zero;
    let mut squares = zero;
    let mut largest = zero;
    let mut log_unit = f64::MIN;
    let mut slopes = moment.map(|_| ProposalSlopes::zeros(proposal));
    let power = if moment == Some(Moment::Second) { 2 } else { 1 };
    let mut pacer = run
        .pacer(BLOCK as f64 * cost::likelihood_point(proposal.stages.len(), proposal.slabs.len()));
    for number in 0..lattice.blocks() {
        pacer.tick()?;
        lattice.fill(number, proposal.scale.is_some(), block);
        for log_fold in load(simd, &block.log_weight) {
            // The tent's weights are all 1.
            folds += if log_fold.simd_eq(0.0).all_true() { zero + 1.0 } else { exp(log_fold) };
        }
        kernel.forward(simd, block);
        let mut weights = load(simd, &block.log_weight);
        let top = weights[0].max(weights[1]).max(weights[2].max(weights[3])).reduce_max();
        if top > log_unit + HEADROOM {
            let shrink = (std::mem::replace(&mut log_unit, top) - top).exp();
            sums *= shrink;
            squares = squares * shrink * shrink;
            largest *= shrink;
            if let Some(slopes) = slopes.as_mut().filter(|_| number > 0) {
                slopes.scale(shrink.powi(power));
            }
        }
        for weight in &mut weights {
            *weight = exp(*weight - log_unit);
            sums += *weight;
            squares = weight.mul_add(*weight, squares);
            largest = largest.max(*weight);
            if power == 2 {
                *weight *= *weight;
            }
        }
        if let Some(slopes) = &mut slopes {
            kernel.backward(simd, block, &weights, slopes);
        }
    }
    // The folds' own mean is 1 but for the lattice's error, most of which this division takes out.
    let count = folds.reduce_sum();
    if let Some(slopes) = &mut slopes {
        slopes.scale(1.0 / count);
    }
    Ok(Pass {
        log_unit: log_unit + proposal.log_constant,
        mean: sums.reduce_sum() / count,
        mean_square: squares.reduce_sum() / count,
        largest: largest.reduce_max(),
        slopes,
    })
}

#[cfg(test)]
mod tests {
    use super::super::anchored::Anchored;
    use super::super::sites::Fit;
    use super::super::steps::Steps;
    use super::*;
    use crate::numeric::interval::Interval;
    use crate::numeric::semidefinite::Root;
    use crate::numeric::tape::Tape;
    use crate::quadrature::tests::random_correlation;

    #[test]
    fn every_level_gives_the_same_pass() {
        let limits =
            [(f64::NEG_INFINITY, 1.0), (-1.0, 0.5), (0.2, f64::INFINITY), (0.0, 1e-6), (-2.0, 2.0)];
        let slabs =
            limits.map(|(lower, upper)| Anchored::new(Interval::new(lower, upper), 4.0).unwrap());
        let correlation = random_correlation(5, 8, &mut Seed(1).stream());
        let run = &Run::new(1);
        let steps = Steps::new(&Root::in_order(&correlation, 5, run).unwrap(), &slabs);
        let tape = Tape::new(false);
        let mut fit = Fit::new(&steps, &correlation, 4.0, &tape);
        fit.converge(run).unwrap();
        let proposal = Proposal::new(&steps, &fit.sites(), fit.scale(), run).unwrap().unwrap();
        let mut lattice = ShiftedLattice::new(Lattice::at_most(64.0), 5, |_| false);
        lattice.shift(&mut Seed(2).stream());
        let transposed = proposal.predictors.transpose();
        let mut found = Vec::new();
        at_every_level!(simd => {
        let kernel = &mut Kernel::new(&proposal, Some(&transposed), true);
        let block = &mut Block::new(5);
                    found.push(pass(simd, &proposal, kernel, &lattice, block, Some(Moment::First), run).unwrap());
                });
        let predictors = |pass: &Pass| pass.slopes.as_ref().unwrap().predictors.clone() / pass.mean;
        let log = |pass: &Pass| pass.log_unit + pass.mean.ln();
        for other in &found {
            assert!((log(other) - log(&found[0])).abs() < 1e-10);
            assert!(
                (predictors(other) - predictors(&found[0])).amax() < 1e-8
                    && predictors(other).amax() > 0.1
            );
        }
    }
}
