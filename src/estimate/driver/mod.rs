//! The one replica driver behind every random estimate.

mod stopping;
#[cfg(test)]
mod tests;

use std::time::Instant;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::stopping::{Budget, Decision, Rule, Seen};
use super::replicas::{Replica, Summary};
use crate::estimate::{Estimate, Method, Shortfall, student_quantile};
use crate::numeric::random::Seed;
use crate::run::Work;
use crate::{Error, Result, Run};

/// Enough replicas for Student's t to hold.
pub const REPLICAS: usize = 32;
/// The default limit on counted work: about five minutes of one core.
pub const WORK_LIMIT: f64 = 300e9;
/// The usual [`Profile::most_variance`].
const MAX_VARIANCE: f64 = 0.2;

/// What the caller wants of an estimate.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Goal {
    /// The wanted half-width of the 95% interval of the log value.
    pub rtol: f64,
    /// A limit on evaluations, in place of the default limit on work. The first pilot always runs.
    pub max_evaluations: Option<f64>,
    /// The root of all random streams.
    pub seed: Seed,
}

impl Goal {
    /// That tolerance, within the default limit on work.
    pub fn new(rtol: f64, seed: u64) -> Self {
        Self { rtol, max_evaluations: None, seed: Seed(seed) }
    }

    /// The goal of one of `count` independent factors.
    pub fn of_factor(self, index: usize, count: usize) -> Self {
        Self {
            rtol: self.rtol / (count as f64).sqrt(),
            max_evaluations: self.max_evaluations.map(|limit| limit / count as f64),
            seed: self.seed.child(index),
        }
    }

    /// A seed for tuning, apart from all that the estimate itself uses.
    pub fn pilot_seed(self) -> Seed {
        self.seed.child(usize::MAX)
    }

    /// The variance of the log value that meets the tolerance.
    pub fn variance(self) -> f64 {
        let wanted = (self.rtol / student_quantile((REPLICAS - 1) as f64)).powi(2);
        wanted.min(MAX_VARIANCE / REPLICAS as f64)
    }
}

/// One unit of work: [`Profile::width`] replicas.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The unit's own seed.
    pub seed: Seed,
    /// How hard each replica works, in the estimator's own units.
    pub effort: f64,
}

/// What the driver must know of an estimator.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Its name.
    pub method: Method,
    /// The effort of the first pilot.
    pub least_effort: f64,
    /// Nanoseconds for one unit of one replica's effort.
    pub cost: f64,
    /// The replicas of a final run.
    pub replicas: usize,
    /// The replicas that one unit of work makes.
    pub width: usize,
    /// Whether the variance falls faster than the effort grows.
    pub quasi_random: bool,
    /// The error of the log value that rounding leaves, however many replicas agree.
    pub rounding: f64,
    /// The final run gets this multiple of the work that its pilot calls for.
    pub margin: f64,
    /// Replicas with a greater relative variance than this are too skewed for Student's t.
    pub most_variance: f64,
    /// Another method takes over at the limit on work, so a final run that cannot fit it is not started.
    pub has_fallback: bool,
}

impl Profile {
    /// The profile of a Monte Carlo method that makes one replica at a time.
    pub fn new(method: Method, least_effort: f64, cost: f64) -> Self {
        Self {
            method,
            least_effort,
            cost,
            replicas: REPLICAS,
            width: 1,
            quasi_random: false,
            rounding: 0.0,
            margin: 1.5,
            most_variance: MAX_VARIANCE,
            has_fallback: false,
        }
    }

    /// How much more work than usual it takes to keep the replicas even under a loose goal.
    pub fn evenness_overhead(&self, goal: Goal) -> f64 {
        let usual = goal.variance().min(MAX_VARIANCE / REPLICAS as f64);
        (usual * self.replicas as f64 / self.most_variance).max(1.0)
    }
}

/// A source of replicas whose variance falls as their effort grows.
pub trait Estimator: Serialize + DeserializeOwned + Sync {
    /// What the replicas read but cannot be serialised with them.
    type Context: ?Sized + Sync;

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

/// Runs the estimator until it meets the goal or a limit. `spent` evaluations went on tuning it.
pub fn estimate<E: Estimator>(
    estimator: &E,
    context: &E::Context,
    goal: Goal,
    spent: f64,
    run: &Run,
) -> Result<Estimate> {
    let profile = estimator.profile();
    let unseen = |count, effort, log_mean| estimator.unseen(count, effort, log_mean);
    let rate = if profile.quasi_random { 1.3 } else { 1.0 };
    let mut rule = Rule { profile, goal, rate, unseen: &unseen };
    let mut driver = Driver {
        estimator,
        context,
        profile,
        goal,
        rounds: 0,
        evaluations: spent,
        effort: 0.0,
        evaluations_each: 0.0,
        seconds_each: 0.0,
    };
    let pilots = (profile.replicas / if profile.quasi_random { 4 } else { 2 })
        .next_multiple_of(profile.width);
    // The first pilot may overrun this estimate's share of the time, so that there is a result.
    let effort = estimator.usable_effort(profile.least_effort);
    let mut replicas = driver.make(pilots, effort, run)?;
    let mut seen = Seen { summary: Summary::of(&replicas), effort, is_final: false };
    let run = &run.within_share();
    let shortfall = loop {
        let decision = rule.decide(&seen, driver.budget(run));
        let (count, effort) = match decision {
            Decision::Stop(shortfall) => break shortfall,
            Decision::Pilot(wanted) => (pilots, estimator.usable_effort(wanted)),
            Decision::Final(wanted) => {
                let effort = estimator.usable_effort(wanted.max(profile.least_effort));
                let count = (profile.replicas as f64 * wanted / effort) as usize;
                ((count / profile.width * profile.width).max(pilots), effort)
            }
            Decision::Grow(count) => (count, seen.effort),
        };
        let made = match driver.make(count, effort, run) {
            Err(Error::Timeout) => break rule.shortfall(&seen, Shortfall::Time),
            made => made?,
        };
        if !seen.is_final {
            replicas.clear();
        }
        replicas.extend(made);
        let is_final = !matches!(decision, Decision::Pilot(_));
        let next = Seen { summary: Summary::of(&replicas), effort, is_final };
        if profile.quasi_random {
            rule.rate = measured_rate(&seen, &next).unwrap_or(rule.rate);
        }
        seen = next;
    };
    Ok(Estimate { evaluations: driver.evaluations, ..rule.estimate(&seen, shortfall) })
}

/// The power of the effort as which the variance fell, if the efforts are far enough apart to tell.
fn measured_rate(before: &Seen, after: &Seen) -> Option<f64> {
    let fall = before.summary.planning_variance / after.summary.planning_variance;
    let rate = fall.ln() / (after.effort / before.effort).ln();
    (after.effort > 2.0 * before.effort && rate.is_finite()).then(|| rate.clamp(1.0, 3.0))
}

/// Makes replicas, and keeps count of what they cost.
struct Driver<'a, E: Estimator> {
    estimator: &'a E,
    context: &'a E::Context,
    profile: Profile,
    goal: Goal,
    rounds: usize,
    /// The totals so far.
    evaluations: f64,
    effort: f64,
    /// What one unit of effort took last. The time is used only under a timeout.
    evaluations_each: f64,
    seconds_each: f64,
}

impl<E: Estimator> Driver<'_, E> {
    fn make(&mut self, count: usize, effort: f64, run: &Run) -> Result<Vec<Replica>> {
        run.check()?;
        let started = Instant::now();
        let seed = self.goal.seed.child(self.rounds);
        let total = count as f64 * effort;
        let jobs =
            (0..count / self.profile.width).map(|unit| Job { seed: seed.child(unit), effort });
        let cost = total * self.profile.cost;
        let replicas = run.spread(self.estimator, self.context, jobs.collect(), cost)?.concat();
        let evaluations: f64 = replicas.iter().map(|replica| replica.evaluations).sum();
        self.rounds += 1;
        self.evaluations += evaluations;
        self.effort += total;
        self.evaluations_each = evaluations / total;
        self.seconds_each = started.elapsed().as_secs_f64() / total;
        Ok(replicas)
    }

    fn budget(&self, run: &Run) -> Budget {
        let by_work = match self.goal.max_evaluations {
            Some(limit) => (limit - self.evaluations) / self.evaluations_each,
            None => WORK_LIMIT / self.profile.cost - self.effort,
        };
        let by_time = run
            .time_left()
            .map_or(f64::INFINITY, |left| 0.7 * left.as_secs_f64() / self.seconds_each);
        match by_time < by_work {
            true => Budget { effort: by_time, limit: Shortfall::Time },
            false => Budget { effort: by_work, limit: Shortfall::Work },
        }
    }
}
