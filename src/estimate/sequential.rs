//! The sequential integrator as an estimator.

use serde::{Deserialize, Serialize};

use super::driver::{Estimator, Job, Profile, REPLICAS};
use super::replicas::Replica;
use crate::estimate::Method;
use crate::numeric::block::BLOCK;
use crate::numeric::weights::Tally;
use crate::sequential::integrator::Integrator;
use crate::sequential::layers::Layers;
use crate::{Result, Run};

/// Resampling among fewer points than this helps little.
const MIN_POPULATION: usize = 4 * BLOCK;
/// Resampled replicas are more skewed than others of the same variance, so theirs must be less.
const RESAMPLED_VARIANCE: f64 = 0.05;
/// The rounding error that one stage adds to the log of a weight.
const STAGE_ROUNDING: f64 = 2e-14;

/// An integrator whose effort is its number of points.
#[derive(Serialize, Deserialize)]
pub struct Sequential {
    /// The integrator.
    pub integrator: Integrator,
    /// [`Method::Genz`] if its proposal has no sites, and else [`Method::Sequential`].
    pub method: Method,
    /// Where the weights differ from the rest in regions that few points reach.
    pub layers: Layers,
    /// See [`Profile::has_fallback`].
    pub has_fallback: bool,
    /// Those of a final run.
    pub replicas: usize,
}

impl Sequential {
    /// With no fallback, and with enough replicas for any set.
    pub fn new(integrator: Integrator, method: Method, layers: Layers) -> Self {
        // What a lattice leaves of the variance lies near the cube's boundary, which skews the
        // replicas unless the coordinates that matter are folded smoothly.
        let replicas = if integrator.proposal.dominant > 0 { REPLICAS } else { 2 * REPLICAS };
        Self { integrator, method, layers, has_fallback: false, replicas }
    }
}

impl Estimator for Sequential {
    type Context = ();

    fn profile(&self) -> Profile {
        let least = if self.integrator.resamples { MIN_POPULATION } else { BLOCK };
        let plain = Profile::new(self.method, least as f64, self.integrator.cost());
        let proposal = &self.integrator.proposal;
        let rounding =
            STAGE_ROUNDING * proposal.dim() as f64 + f64::EPSILON * proposal.cancellation;
        let rounding = rounding + proposal.approximation;
        let most_variance =
            if self.integrator.resamples { RESAMPLED_VARIANCE } else { plain.most_variance };
        Profile {
            replicas: self.replicas,
            most_variance,
            has_fallback: self.has_fallback,
            quasi_random: !self.integrator.resamples,
            rounding,
            ..plain
        }
    }

    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        self.layers.unseen(count * effort, self.integrator.folds_smoothly(effort))
    }

    fn usable_effort(&self, wanted: f64) -> f64 {
        self.integrator.lattice(wanted).repeated_within(wanted)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let lattice = self.integrator.lattice(effort);
        let count = (effort / f64::from(lattice.size)) as usize;
        let (mut weights, mut log_largest) = (Tally::default(), f64::NEG_INFINITY);
        for pass in self.integrator.passes(lattice, count, &mut seed.stream(), run)? {
            weights.merge(pass.weights);
            log_largest = log_largest.max(pass.weights.log_sum() + pass.log_largest_share);
        }
        Ok(vec![Replica::new(weights.log_sum() - effort.ln(), log_largest - effort.ln(), effort)])
    }
}
