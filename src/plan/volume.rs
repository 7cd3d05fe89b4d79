//! The volume of a round polytope, and the mass of a density on any body.

use super::gaussian::Choice;
use crate::body::{Body, run_for};
use crate::density::Density;
use crate::estimate::annealing::{BilliardAnnealing, MetropolisAnnealing};
use crate::estimate::driver::{Goal, WORK_LIMIT, estimate};
use crate::estimate::tuning::Tuned;
use crate::estimate::{Estimate, Shortfall};
use crate::rounding::propagation::RoundPolytope;
use crate::sequential::guide::Guide;
use crate::{Error, Result, Run};

/// A pilot can miss the rare weights of a large population by far. So the sequential method gives way
/// to annealing after this multiple of annealing's predicted work, or this many nanoseconds if more.
const PATIENCE: f64 = 2.0;
const LEAST_PATIENCE: f64 = 10e9;

/// The volume of the polytope in its round coordinates.
pub fn polytope_volume(
    round: &RoundPolytope,
    choice: Choice,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let polytope = round.slabs.to_polytope();
    let annealing =
        || BilliardAnnealing::new(&polytope, 0.0, &round.slope, 0.0, goal.pilot_seed(), run);
    if choice == Choice::Annealing {
        return estimate(&annealing()?, &(), goal, 0.0, run);
    }
    let tuned = Tuned::for_estimate(Guide::flat(round, false, run)?, goal, run)?;
    if choice == Choice::Sequential {
        return tuned.estimate(goal, run);
    }
    if tuned.beats_any_billiard(&polytope, goal) {
        let found = tuned.estimate(goal, run)?;
        return or_else(found, false, |spent| estimate(&annealing()?, &(), goal, spent, run));
    }
    faster_of(tuned, &annealing()?, goal, run)
}

/// The estimate by whichever method its pilot predicts to be faster.
pub(super) fn faster_of(
    tuned: Tuned,
    annealing: &BilliardAnnealing,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let spent = tuned.evaluations;
    let Some(mut tuned) = tuned.beats(annealing.inefficiency(), goal, run)? else {
        return estimate(annealing, &(), goal, spent, run);
    };
    let integrator = &tuned.estimator.integrator;
    let work = (PATIENCE * annealing.inefficiency() / goal.variance()).max(LEAST_PATIENCE);
    let has_fallback = integrator.resamples && goal.max_evaluations.is_none() && work < WORK_LIMIT;
    let limit = has_fallback.then(|| tuned.evaluations + work / integrator.cost());
    tuned.estimator.has_fallback = has_fallback;
    let found =
        tuned.estimate(Goal { max_evaluations: limit.or(goal.max_evaluations), ..goal }, run)?;
    let gives_way = has_fallback && found.shortfall == Some(Shortfall::Work);
    or_else(found, gives_way, |spent| estimate(annealing, &(), goal, spent, run))
}

/// The estimate, unless its weights proved too uneven or it `gives_way` for another reason. Then
/// `other` is told the evaluations so far, and its result is taken unless it is even less certain.
pub(super) fn or_else(
    found: Estimate,
    gives_way: bool,
    other: impl FnOnce(f64) -> Result<Estimate>,
) -> Result<Estimate> {
    if !gives_way && found.shortfall != Some(Shortfall::UnevenWeights) {
        return Ok(found);
    }
    match other(found.evaluations) {
        Err(Error::Timeout | Error::Invalid(_)) => Ok(found),
        Ok(second) if second.shortfall.is_some() && second.log_stderr > found.log_stderr => {
            Ok(Estimate { evaluations: second.evaluations, ..found })
        }
        second => second,
    }
}

/// The mass of a density on a body, where the two together are round. `spent` queries went on rounding.
pub fn annealed_mass(
    body: &Body,
    density: Density,
    goal: Goal,
    spent: f64,
    run: &Run,
) -> Result<Estimate> {
    let run = &run_for(body.as_ref(), run);
    let annealing =
        MetropolisAnnealing::new(body.as_ref(), density, goal.variance(), goal.pilot_seed(), run)?;
    estimate(&annealing, body.as_ref(), goal, spent + annealing.queries, run)
}
