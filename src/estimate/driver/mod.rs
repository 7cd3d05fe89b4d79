//! The one replica driver behind every random estimate.
//!
//! It goes in rounds: [`rounds`] makes replicas, and [`stopping`] says from their summary what the
//! next round is. Pilots come first and are thrown away. The final run then grows until it stops.

pub mod chains;
mod goal;
mod profile;
mod ratios;
mod rounds;
mod stopping;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::goal::{Atol, Goal};
pub use self::profile::{Profile, REPLICAS};
pub use self::ratios::Ratio;
pub use self::rounds::WORK_LIMIT;
use self::rounds::{Round, Rounds};
use self::stopping::{Decision, Rule, Seen};
use super::replicas::Replica;
use crate::estimate::{Estimate, Shortfall};
use crate::numeric::random::Seed;
use crate::run::{Context, Work};
use crate::{Error, Result, Run};

/// One unit of work: [`Profile::width`] replicas.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The unit's own seed.
    pub seed: Seed,
    /// How hard each replica works, in the estimator's own units.
    pub effort: f64,
}

/// A source of replicas whose variance falls as their effort grows.
///
/// That goes for their vectors too, so those cannot be of one point each. A method that ends in
/// single points, as annealing does, spends effort on more of them: see [`Replica::mean_of`].
pub trait Estimator: Serialize + DeserializeOwned + Sync {
    /// What the replicas read but cannot be serialised with them.
    type Context: Context;

    /// What the driver must know.
    fn profile(&self) -> Profile;

    /// The greatest effort that the estimator can make of the wanted one.
    fn usable_effort(&self, wanted: f64) -> f64 {
        wanted.floor().max(1.0)
    }

    /// The relative standard error to allow for thin layers of other weights, which that many
    /// replicas of that effort and that mean can all miss.
    fn unseen(&self, _count: f64, _effort: f64, _log_mean: f64) -> f64 {
        0.0
    }

    /// Makes one unit's replicas.
    fn replicas(&self, context: &Self::Context, job: Job, run: &Run) -> Result<Vec<Replica>>;
}

impl<E: Estimator> Work for E {
    type Context = E::Context;
    type Unit = Job;
    type Output = Vec<Replica>;

    fn perform(&self, context: &E::Context, job: Job, run: &Run) -> Result<Vec<Replica>> {
        self.replicas(context, job, run)
    }
}

/// An integral, and the means of some functions under its integrand.
#[derive(Clone, Debug)]
pub struct VectorEstimate {
    /// The integral. Its degrees of freedom and its shortfall hold for the ratios too.
    pub integral: Estimate,
    /// One for each component of the replicas' vectors.
    pub ratios: Vec<Ratio>,
}

/// Runs the estimator until it meets the goal or a limit. `spent` evaluations went on tuning it.
pub fn estimate<E: Estimator>(
    estimator: &E,
    context: &E::Context,
    goal: Goal,
    spent: f64,
    run: &Run,
) -> Result<Estimate> {
    Ok(estimate_vector(estimator, context, goal, spent, run)?.integral)
}

/// As [`estimate`], with the ratios of the vectors that the replicas carry.
pub fn estimate_vector<E: Estimator>(
    estimator: &E,
    context: &E::Context,
    goal: Goal,
    spent: f64,
    run: &Run,
) -> Result<VectorEstimate> {
    let profile = estimator.profile();
    let unseen = |count, effort, log_mean| estimator.unseen(count, effort, log_mean);
    let rule = Rule::new(profile, goal, &unseen);
    let mut rounds = Rounds::new(estimator, context, goal, spent);

    // The first pilot may overrun this estimate's share of the time, so that there is a result.
    let first = rounds.pilot(profile.least_effort);
    let mut replicas = rounds.make(first, run)?;
    let mut seen = Seen::of(&replicas, first.effort, first.is_final);
    let run = &run.within_share();
    let shortfall = loop {
        let round = match rule.decide(&seen, rounds.budget(run)) {
            Decision::Stop(shortfall) => break shortfall,
            Decision::Pilot(effort) => rounds.pilot(effort),
            Decision::Final(effort) => rounds.final_run(effort),
            Decision::Grow(count) => Round { count, effort: seen.effort, is_final: true },
        };
        let made = match rounds.make(round, run) {
            Err(Error::Timeout) => break rule.shortfall(&seen, Shortfall::Time),
            made => made?,
        };
        if !seen.is_final {
            replicas.clear();
        }
        replicas.extend(made);
        seen = Seen::of(&replicas, round.effort, round.is_final);
    };
    let integral = Estimate { evaluations: rounds.evaluations, ..rule.estimate(&seen, shortfall) };
    Ok(VectorEstimate { integral, ratios: rule.ratios(&seen, shortfall) })
}
