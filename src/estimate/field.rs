//! A field's populations and its union sampler, as estimators.

use super::driver::{Estimator, Job, Profile};
use super::replicas::Replica;
use crate::estimate::Method;
use crate::field::{Exits, Proposal};
use crate::numeric::block::BLOCK;
use crate::numeric::central;
use crate::numeric::lattice::Lattice;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::{Result, Run};

/// Resampling among fewer points than this helps little.
const MIN_POPULATION: usize = 2 * BLOCK;
/// A replica's log is a sum over many stages, so a pilot's skew is chance, and its allowance is margin enough.
const MARGIN: f64 = 1.1;
/// Beyond this size a population gains nothing, and leaves the cache.
const AMPLE_POPULATION: f64 = 16_384.0;

/// The effort is the number of points.
impl Estimator for Proposal {
    type Context = ();

    fn profile(&self) -> Profile {
        Profile {
            rounding: self.rounding
                + if self.allows_central { central::mean_error(self.dim()) } else { 0.0 },
            quasi_random: true,
            margin: MARGIN,
            ..Profile::new(Method::Sequential, MIN_POPULATION as f64, self.cost())
        }
    }

    fn usable_effort(&self, wanted: f64) -> f64 {
        f64::from(
            Lattice::at_most(wanted.min(self.max_population(false)).min(AMPLE_POPULATION)).size,
        )
    }

    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        UNSEEN_POINTS / (count * effort)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let pass =
            self.population(Lattice::at_most(effort), false).pass(&mut seed.stream(), run)?;
        Ok(vec![Replica::new(pass.log_mean(), pass.log_mean() + pass.log_largest_share, effort)])
    }
}

/// The effort is the number of points.
impl Estimator for Exits {
    type Context = ();

    fn profile(&self) -> Profile {
        Profile {
            rounding: self.rounding,
            ..Profile::new(Method::Union, BLOCK as f64, self.cost())
        }
    }

    fn usable_effort(&self, wanted: f64) -> f64 {
        (wanted / BLOCK as f64).floor().max(1.0) * BLOCK as f64
    }

    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        UNSEEN_POINTS / (count * effort)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let weights = self.weights(effort as usize / BLOCK, &mut seed.stream(), run)?;
        Ok(vec![Replica { log_largest: f64::NEG_INFINITY, ..Replica::of_weights(weights, effort) }])
    }
}
