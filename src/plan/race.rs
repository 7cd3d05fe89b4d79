//! Runs the sequential integrator or annealing, whichever their pilots predict to be faster.

use super::choice::race::{Next, Pilot, after_pilot, better, gives_way, patience};
use crate::estimate::Estimate;
use crate::estimate::annealing::BilliardAnnealing;
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::tuning::Tuned;
use crate::sequential::guide::Guide;
use crate::{Error, Result, Run};

/// The annealing of the problem that a guide was fitted to.
pub trait Annealing {
    /// Tuned by its own pilot.
    fn billiard(&self, guide: &Guide, goal: Goal, run: &Run) -> Result<BilliardAnnealing>;

    /// By any means. `spent` evaluations have gone on other attempts.
    fn estimate(&self, guide: &Guide, goal: Goal, spent: f64, run: &Run) -> Result<Estimate> {
        estimate(&self.billiard(guide, goal, run)?, &(), goal, spent, run)
    }
}

pub fn race(
    tuned: Tuned,
    pilot: Pilot,
    annealing: &dyn Annealing,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let anneal = |spent| annealing.estimate(&tuned.guide, goal, spent, run);
    match after_pilot(pilot) {
        Next::Integrate => or_annealed(tuned.estimate(goal, run)?, false, anneal),
        Next::Anneal => anneal(tuned.evaluations),
        Next::Compare => {
            let billiard = annealing.billiard(&tuned.guide, goal, run)?;
            let anneal = |spent| estimate(&billiard, &(), goal, spent, run);
            faster_of(tuned, billiard.inefficiency(), anneal, goal, run)
        }
    }
}

/// The integrator, or an annealing of the `rival` inefficiency, which is told the evaluations so far.
pub fn faster_of(
    tuned: Tuned,
    rival: f64,
    anneal: impl FnOnce(f64) -> Result<Estimate>,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let spent = tuned.evaluations;
    let Some(mut tuned) = tuned.beats(rival, goal, run)? else {
        return anneal(spent);
    };
    let integrator = &tuned.estimator.integrator;
    let may_give_way = integrator.resamples && goal.max_evaluations.is_none();
    let work = patience(rival / goal.variance()).filter(|_| may_give_way);
    let limit = work.map(|work| tuned.evaluations + work / integrator.cost());
    tuned.estimator.has_fallback = limit.is_some();
    let limited = Goal { max_evaluations: limit.or(goal.max_evaluations), ..goal };
    or_annealed(tuned.estimate(limited, run)?, limit.is_some(), anneal)
}

/// `anneal` is told the evaluations so far. If it fails, the integrator's estimate stands.
fn or_annealed(
    integrated: Estimate,
    had_patience: bool,
    anneal: impl FnOnce(f64) -> Result<Estimate>,
) -> Result<Estimate> {
    if !gives_way(integrated.shortfall, had_patience) {
        return Ok(integrated);
    }
    match anneal(integrated.evaluations) {
        Err(Error::Timeout | Error::Invalid(_)) => Ok(integrated),
        annealed => Ok(better(integrated, annealed?)),
    }
}
