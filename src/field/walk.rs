//! Draws of a field in a box, by particle independent Metropolis-Hastings (Andrieu, Doucet and Holenstein 2010).
//!
//! A step runs a whole population, and accepts one of its points by the ratio of the mean weights. That leaves
//! the box's distribution unchanged for any size of population.

use serde::{Deserialize, Serialize};

use super::proposal::Proposal;
use crate::numeric::lattice::Lattice;
use crate::numeric::random::uniform;
use crate::walk::{Segment, Walk, by_chain};
use crate::{Result, Run};

/// A state is the sites, and then the log of its population's mean weight.
#[derive(Serialize, Deserialize)]
pub struct Populations {
    pub proposal: Proposal,
    /// The points of one population, which are those of a lattice.
    pub size: f64,
}

impl Walk for Populations {
    type Context = ();

    fn cost(&self, _: &()) -> f64 {
        self.size * self.proposal.cost()
    }

    fn advance(&self, _: &(), segment: Segment, run: &Run) -> Result<f64> {
        let Segment { states, thin, draws, stream } = segment;
        let dim = self.proposal.dim();
        let steps = thin * draws.len() / dim;
        let mut population = self.proposal.population(Lattice::at_most(self.size), true);
        for (state, draws) in by_chain(states, draws) {
            let (log_mean, sites) = state.split_last_mut().expect("a state has a weight");
            for draw in draws.chunks_exact_mut(dim) {
                for _ in 0..thin {
                    let pass = population.pass(stream, run)?;
                    if uniform(stream).ln() < pass.log_mean() - *log_mean {
                        *log_mean = pass.log_mean();
                        population.trace(&pass, stream, sites);
                    }
                }
                draw.copy_from_slice(sites);
            }
        }
        Ok(steps as f64 * self.size)
    }
}
