//! Makes replicas a round at a time, and keeps count of what they cost.

use std::time::Instant;

use super::stopping::Budget;
use super::{Estimator, Goal, Job, Profile};
use crate::estimate::Shortfall;
use crate::estimate::replicas::Replica;
use crate::run::Phase;
use crate::{Result, Run};

/// The default limit on counted work: about five minutes of one core.
pub const WORK_LIMIT: f64 = 300e9;
/// A round is planned to take this fraction of the time left, since one that overruns is lost.
const TIME_FRACTION: f64 = 0.7;

/// Replicas that are made together.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    /// Their number, a multiple of [`Profile::width`].
    pub count: usize,
    /// The effort of each.
    pub effort: f64,
    /// Whether they are part of the final run, and not a pilot.
    pub is_final: bool,
}

/// The rounds of one estimate.
pub struct Rounds<'a, E: Estimator> {
    estimator: &'a E,
    context: &'a E::Context,
    profile: Profile,
    goal: Goal,
    /// The rounds so far. Each has its own seed.
    made: usize,
    /// The evaluations so far, tuning included.
    pub evaluations: f64,
    /// The effort of all replicas so far.
    effort: f64,
    /// What one unit of effort took in the last round. The time is used only under a timeout.
    evaluations_per_effort: f64,
    seconds_per_effort: f64,
}

impl<'a, E: Estimator> Rounds<'a, E> {
    /// `spent` evaluations went on tuning.
    pub fn new(estimator: &'a E, context: &'a E::Context, goal: Goal, spent: f64) -> Self {
        Self {
            estimator,
            context,
            profile: estimator.profile(),
            goal,
            made: 0,
            evaluations: spent,
            effort: 0.0,
            evaluations_per_effort: 0.0,
            seconds_per_effort: 0.0,
        }
    }

    /// A pilot of about that effort.
    pub fn pilot(&self, wanted: f64) -> Round {
        let effort = self.estimator.usable_effort(wanted);
        Round { count: self.profile.pilot_replicas(), effort, is_final: false }
    }

    /// The start of a final run. If that effort is not usable, the count keeps the total the same.
    pub fn final_run(&self, wanted: f64) -> Round {
        let Profile { replicas, width, least_effort, .. } = self.profile;
        let effort = self.estimator.usable_effort(wanted.max(least_effort));
        let units = (replicas as f64 * wanted / effort) as usize / width;
        let count = (units * width).max(self.profile.pilot_replicas());
        Round { count, effort, is_final: true }
    }

    /// Makes the round's replicas.
    pub fn make(&mut self, Round { count, effort, .. }: Round, run: &Run) -> Result<Vec<Replica>> {
        run.report(Phase::new("estimate", self.evaluations as usize, "evaluations"));
        run.check()?;
        let started = Instant::now();
        let seed = self.goal.seed.child(self.made);
        let units = count / self.profile.width;
        let jobs = (0..units).map(|unit| Job { seed: seed.child(unit), effort }).collect();
        let total_effort = count as f64 * effort;
        let cost = total_effort * self.profile.cost;
        let outputs = run.spread(self.estimator, self.context, jobs, cost)?;
        let replicas: Vec<Replica> = outputs.into_iter().flatten().collect();

        let evaluations: f64 = replicas.iter().map(|replica| replica.evaluations).sum();
        self.made += 1;
        self.evaluations += evaluations;
        self.effort += total_effort;
        self.evaluations_per_effort = evaluations / total_effort;
        self.seconds_per_effort = started.elapsed().as_secs_f64() / total_effort;
        Ok(replicas)
    }

    /// What the limits on work and time still allow.
    pub fn budget(&self, run: &Run) -> Budget {
        let by_work = match self.goal.max_evaluations {
            Some(limit) => (limit - self.evaluations) / self.evaluations_per_effort,
            None => self.profile.work_limit / self.profile.cost - self.effort,
        };
        let by_time = match run.time_left() {
            Some(left) => TIME_FRACTION * left.as_secs_f64() / self.seconds_per_effort,
            None => f64::INFINITY,
        };
        if by_time < by_work {
            Budget { effort: by_time, limit: Shortfall::Time }
        } else {
            Budget { effort: by_work, limit: Shortfall::Work }
        }
    }
}
