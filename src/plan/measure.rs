//! Runs the plan for a volume, or for the mass of a density on a body.

use super::choice::Options;
use super::choice::measure::{Estimator, Exact, plan};
use super::choice::race::Pilot;
use super::choice::walk::Walk;
use super::exact::Tools;
use super::problem::{Problem, kept};
use super::race::{Annealing, race};
use super::round::{Convexity, Round};
use crate::body::Polytope;
use crate::estimate::Estimate;
use crate::estimate::annealing::{BilliardAnnealing, MetropolisAnnealing};
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::nested_balls::{NestedWalk, nested_balls};
use crate::estimate::tuning::Tuned;
use crate::sequential::guide::Guide;
use crate::{Error, Result, Run, Vector};

/// The product of the problems' integrals, each in the user's measure. `walk` is that of nested balls.
///
/// The factors with no exact value share the tolerance, the work and the time.
pub fn measure(
    factors: &[&Problem],
    options: Options,
    walk: Walk,
    tools: Tools,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let mut product = Estimate::exact(0.0);
    let mut unknown = Vec::new();
    for &problem in factors {
        problem.require_finite()?;
        let plan = plan(problem.outline(), options, walk)?;
        let exact = plan.exact.map(|effort| problem.exact_log_volume(effort, tools, run));
        match (exact.transpose()?.flatten(), plan.estimator) {
            (Some(log_volume), _) => product = product.scaled(log_volume),
            (None, Some(estimator)) => unknown.push((problem, estimator)),
            (None, None) => {
                let cause = "no exact method is quick enough for this body; use method=\"auto\"";
                return Err(Error::Invalid(cause.into()));
            }
        }
    }
    for (index, &(problem, estimator)) in unknown.iter().enumerate() {
        let goal = if unknown.len() > 1 { goal.of_factor(index, unknown.len()) } else { goal };
        let run = &run.shared_by(unknown.len() - index);
        product = product.times(problem.estimate(estimator, goal, run)?);
    }
    Ok(product)
}

impl Problem {
    fn exact_log_volume(&self, effort: Exact, tools: Tools, run: &Run) -> Result<Option<f64>> {
        if self.dim() == 0 {
            return Ok(Some(0.0));
        }
        let cell = match effort {
            Exact::IfCheap => &self.kept.cheap_log_volume,
            Exact::IfPossible => &self.kept.possible_log_volume,
        };
        run.check()?;
        let own = kept(cell, || tools.log_volume(self.target.body.as_ref(), effort, run))?;
        Ok(own.map(|own| own + self.log_jacobian))
    }

    fn estimate(&self, estimator: Estimator, goal: Goal, run: &Run) -> Result<Estimate> {
        let round = || self.round(Convexity::Required, run);
        match estimator {
            Estimator::Race | Estimator::Sequential | Estimator::BilliardAnnealing => {
                self.polytope_volume(estimator, goal, run)
            }
            Estimator::MetropolisAnnealing => round()?.anneal(goal, 0.0, run),
            Estimator::BallsByGrid => round()?.nest_balls(NestedWalk::Grid, goal, run),
            Estimator::BallsByChords => round()?.nest_balls(NestedWalk::Chords, goal, run),
            Estimator::BallsByMetropolis => {
                round()?.nest_balls(NestedWalk::Metropolis(round()?.step_size), goal, run)
            }
        }
    }

    fn polytope_volume(&self, estimator: Estimator, goal: Goal, run: &Run) -> Result<Estimate> {
        let fit = self.fit(run)?;
        let round = fit.slabs.to_polytope();
        let tune = || Tuned::for_estimate(Guide::flat(fit, false, run)?, goal, run);
        let found = match estimator {
            Estimator::BilliardAnnealing => {
                estimate(&billiard(&round, goal, run)?, &(), goal, 0.0, run)
            }
            Estimator::Sequential => tune()?.estimate(goal, run),
            _ => {
                let tuned = tune()?;
                let billiard_may_win = !tuned.beats_any_billiard(&round, goal);
                let pilot = Pilot { may_lose: true, billiard_may_win, student_collapsed: false };
                race(tuned, pilot, &round, goal, run)
            }
        };
        Ok(found?.scaled(self.log_jacobian + fit.log_determinant))
    }
}

/// For the volume of a round polytope.
fn billiard(round: &Polytope, goal: Goal, run: &Run) -> Result<BilliardAnnealing> {
    let no_force = Vector::zeros(round.normals().nrows());
    BilliardAnnealing::new(round, 0.0, &no_force, 0.0, goal.pilot_seed(), run)
}

impl Annealing for Polytope {
    fn billiard(&self, _: &Guide, goal: Goal, run: &Run) -> Result<BilliardAnnealing> {
        billiard(self, goal, run)
    }
}

impl Round {
    /// By Metropolis steps. `spent` evaluations have gone on other attempts.
    pub(super) fn anneal(&self, goal: Goal, spent: f64, run: &Run) -> Result<Estimate> {
        let target = &self.problem.target;
        let run = &target.run(run);
        let annealing = MetropolisAnnealing::new(target, goal.variance(), goal.pilot_seed(), run)?;
        let spent = spent + self.queries + annealing.queries;
        Ok(estimate(&annealing, target, goal, spent, run)?.scaled(self.problem.log_jacobian))
    }

    fn nest_balls(&self, walk: NestedWalk, goal: Goal, run: &Run) -> Result<Estimate> {
        let found = nested_balls(&self.problem.target, walk, goal, self.queries, run)?;
        Ok(found.scaled(self.problem.log_jacobian))
    }
}
