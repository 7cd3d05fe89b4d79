//! How often each coordinate of a Gaussian vector is the largest, from one set of draws for all.
//!
//! A replica is a shifted lattice with its mirror image, and carries each coordinate's share of the wins.

use serde::{Deserialize, Serialize};

use super::component::{Component, Point};
use super::driver::{Atol, Estimator, Goal, Job, Profile, Ratio, estimate_vector};
use super::replicas::Replica;
use super::{Estimate, Method};
use crate::numeric::block::BLOCK;
use crate::numeric::lattice::Lattice;
use crate::sequential::kernel::Block;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::sequential::maximum::Candidates;
use crate::sequential::points::ShiftedLattice;
use crate::{Matrix, Result, Run};

/// The bound on a coordinate that never wins is this share of `atol` at most. One that wins once has an
/// interval in log scale that reaches about seven times as far.
const CEILING_SHARE: f64 = 1.0 / 8.0;
/// Ties come from rounding, and are harmless up to this share of `atol`.
const MAX_TIES: f64 = 0.01;

/// The estimator, whose effort is its number of lattice points.
#[derive(Serialize, Deserialize)]
pub struct Maxima(Candidates);

/// What the draws show.
pub struct Wins {
    /// For each coordinate. One that never won has the value 0 and an infinite error in log scale.
    pub shares: Vec<Estimate>,
    /// The upper end of the 95% interval of such a coordinate.
    pub ceiling: f64,
}

impl Maxima {
    /// For `mean + root' Z`, whose coordinates all differ.
    pub fn new(mean: &[f64], root: &Matrix) -> Self {
        Self(Candidates::new(mean, root))
    }

    /// Every share to within `atol`. `None` if rounding makes too many ties.
    pub fn estimate(&self, atol: f64, goal: Goal, run: &Run) -> Result<Option<Wins>> {
        // All weights are 1, so the integral's error is just the allowance for what no draw met.
        let goal = Goal { rtol: CEILING_SHARE * atol, atol: Some(Atol::Absolute(atol)), ..goal };
        let found = estimate_vector(self, &(), goal, 0.0, run)?;
        let (ties, ratios) = found.ratios.split_last().expect("ties have a component");
        let share = |ratio: &Ratio| Estimate {
            log_value: ratio.value.max(0.0).ln(),
            log_stderr: ratio.stderr.max(found.integral.log_stderr) / ratio.value.max(0.0),
            ..found.integral
        };
        let wins = Wins {
            shares: ratios.iter().map(share).collect(),
            ceiling: found.integral.half_width(),
        };
        Ok((ties.value <= MAX_TIES * atol).then_some(wins))
    }
}

impl Estimator for Maxima {
    type Context = ();

    fn profile(&self) -> Profile {
        // A count has steps, so a lattice is not trusted to converge faster than random points.
        Profile::new(Method::MonteCarlo, BLOCK as f64, self.0.cost())
    }

    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        UNSEEN_POINTS / (2.0 * count * effort)
    }

    fn usable_effort(&self, wanted: f64) -> f64 {
        Lattice::at_most(wanted).repeated_within(wanted)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let stream = &mut seed.stream();
        let mut points = ShiftedLattice::new(Lattice::at_most(effort), self.0.rank, |_| false);
        let mut block = Block::new(self.0.rank);
        let mut wins = vec![0; self.0.count + 1];
        let mut pacer = run.pacer(self.0.cost() * BLOCK as f64);
        for _ in 0..effort as usize / points.size {
            points.shift(stream);
            for number in 0..points.blocks() {
                pacer.tick()?;
                points.fill(number, false, &mut block);
                self.0.tally(&mut block, &mut wins);
            }
        }
        let draws = 2.0 * effort;
        let component = |wins: u64| {
            let mean = wins as f64 / draws;
            // A count is bounded, so it shows no point for a tail to be fitted to.
            let strongest = Point { weight: 0.0, value: mean };
            Component { mean, variance: mean * (1.0 - mean), strongest }
        };
        let vector = wins.into_iter().map(component).collect();
        Ok(vec![Replica::new(0.0, f64::NEG_INFINITY, draws).carrying(vector)])
    }
}
