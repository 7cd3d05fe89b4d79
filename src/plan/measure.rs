//! Runs the plan for a volume, or for the mass of a density on a body.

use super::choice::Options;
use super::choice::measure::{Estimator, Exact, plan};
use super::choice::race::Pilot;
use super::choice::sparse::{self, volume_plan};
use super::choice::walk::Walk;
use super::enclosed::Searched;
use super::exact::Tools;
use super::problem::if_possible;
use super::problem::{Problem, kept};
use super::race::{Annealing, faster_of, race};
use super::rejection::counted;
use super::round::{Convexity, Round};
use super::sparse::SparseProblem;
use crate::body::{Polytope, Structure};
use crate::estimate::Estimate;
use crate::estimate::annealing::{BilliardAnnealing, MetropolisAnnealing, Potential};
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::nested_balls::{NestedWalk, nested_balls};
use crate::estimate::tiles::Tiles;
use crate::estimate::tuning::Tuned;
use crate::presolve::sparse::closed_form;
use crate::sequential::guide::Guide;
use crate::{Error, Result, Run};

/// One of the independent parts of a body.
#[derive(Clone, Copy)]
pub enum Factor<'a> {
    Dense(&'a Problem),
    /// With `is_forced`, its equalities are annealed whatever its size.
    Sparse {
        problem: &'a SparseProblem,
        is_forced: bool,
    },
}

/// What is left to do for a factor.
enum Task<'a> {
    Known(f64),
    Dense(&'a Problem, Estimator),
    Sparse(&'a SparseProblem, sparse::Estimator),
}

impl<'a> Factor<'a> {
    fn task(self, options: Options, walk: Walk, tools: Tools, run: &Run) -> Result<Task<'a>> {
        let no_exact_method = || {
            Error::Invalid(
                "no exact method is quick enough for this body; use method=\"auto\"".into(),
            )
        };
        match self {
            Self::Dense(problem) => {
                problem.require_finite()?;
                let plan = plan(problem.outline(), options, walk)?;
                let exact = plan.exact.map(|effort| problem.exact_log_volume(effort, tools, run));
                let estimated = plan.estimator.map(|estimator| Task::Dense(problem, estimator));
                exact
                    .transpose()?
                    .flatten()
                    .map(Task::Known)
                    .or(estimated)
                    .ok_or_else(no_exact_method)
            }
            Self::Sparse { problem, is_forced } => {
                let plan = volume_plan(problem.size(), options, is_forced);
                if plan.closed_form
                    && let Some(log_volume) = closed_form(&problem.interior, run)?
                {
                    return Ok(Task::Known(log_volume));
                }
                if plan.dense
                    && let Some(dense) = problem.dense(run)?
                {
                    return Self::Dense(dense).task(options, walk, tools, run);
                }
                let estimated = plan.estimator.map(|estimator| Task::Sparse(problem, estimator));
                estimated.ok_or_else(no_exact_method)
            }
        }
    }
}

/// The product of the problems' integrals, each in the user's measure. `walk` is that of nested balls.
///
/// The factors with no exact value share the tolerance, the work and the time.
pub fn measure(
    factors: &[Factor],
    options: Options,
    walk: Walk,
    tools: Tools,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let tasks = factors.iter().map(|factor| factor.task(options, walk, tools, run));
    let tasks = tasks.collect::<Result<Vec<_>>>()?;
    let unknown = tasks.iter().filter(|task| !matches!(task, Task::Known(_))).count();
    let mut product = Estimate::exact(0.0);
    let mut index = 0;
    for task in tasks {
        let mut next_share = || {
            let goal = if unknown > 1 { goal.of_factor(index, unknown) } else { goal };
            let run = run.shared_by(unknown - index);
            index += 1;
            (goal, run)
        };
        product = match task {
            Task::Known(log_volume) => product.scaled(log_volume),
            Task::Dense(problem, estimator) => {
                let (goal, run) = next_share();
                product.times(problem.estimate(estimator, goal, tools, &run)?)
            }
            Task::Sparse(problem, estimator) => {
                let (goal, run) = next_share();
                product.times(problem.estimate(estimator, goal, &run)?)
            }
        };
    }
    Ok(product)
}

impl SparseProblem {
    fn estimate(&self, estimator: sparse::Estimator, goal: Goal, run: &Run) -> Result<Estimate> {
        let annealing = self.annealing(goal, run)?;
        let anneal = |spent| estimate(&annealing, &(), goal, spent, run);
        let is_worth_a_pilot = estimator == sparse::Estimator::Race
            && self.size().tries_sequential(annealing.inefficiency(goal) / goal.variance());
        let pilot = || {
            let Some(dense) = self.dense(run)? else { return Ok(None) };
            Ok(Some((dense.integrator(goal, run)?, dense.log_fit_jacobian(run)?)))
        };
        let rival = if is_worth_a_pilot { if_possible(pilot())?.flatten() } else { None };
        let Some((tuned, log_factor)) = rival else { return anneal(0.0) };
        faster_of(
            tuned,
            annealing.inefficiency(goal),
            |spent| Ok(anneal(spent)?.scaled(-log_factor)),
            goal,
            run,
        )
        .map(|found| found.scaled(log_factor))
    }
}

impl Problem {
    pub(super) fn exact_log_volume(
        &self,
        effort: Exact,
        tools: Tools,
        run: &Run,
    ) -> Result<Option<f64>> {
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

    fn estimate(
        &self,
        estimator: Estimator,
        goal: Goal,
        tools: Tools,
        run: &Run,
    ) -> Result<Estimate> {
        let round = || self.round(Convexity::Required, run);
        match estimator {
            Estimator::Race | Estimator::Sequential | Estimator::BilliardAnnealing => {
                self.polytope_volume(estimator, goal, run)
            }
            Estimator::Walled { may_soften }
                if let Some(found) = self.measure_walled(may_soften, goal, run)? =>
            {
                Ok(found)
            }
            Estimator::Tiles if let Some(found) = self.by_tiles(goal, run)? => Ok(found),
            Estimator::Walled { .. } | Estimator::Tiles | Estimator::MetropolisAnnealing => {
                round()?.anneal(goal, 0.0, run)
            }
            Estimator::Enclosed => match self.searched(run)? {
                Searched { enclosed: Some(enclosed), queries } => {
                    enclosed.volume(goal, *queries, tools, run)
                }
                Searched { queries, .. } => round()?.anneal(goal, *queries, run),
            },
            Estimator::SurrogateAnnealing => match self.rejection(run)? {
                Some(rejection) => counted(rejection, &self.target, goal, run),
                None => self.guided(run)?.integral(goal, tools.presolve, run),
            },
            Estimator::BallsByGrid => round()?.nest_balls(NestedWalk::Grid, goal, run),
            Estimator::BallsByChords => round()?.nest_balls(NestedWalk::Chords, goal, run),
            Estimator::BallsByMetropolis => {
                round()?.nest_balls(NestedWalk::Metropolis(round()?.step_size), goal, run)
            }
        }
    }

    fn by_tiles(&self, goal: Goal, run: &Run) -> Result<Option<Estimate>> {
        let (Structure::Zonotope(generators), onto) = self.target.body.as_copy() else {
            unreachable!("the plan is for a zonotope")
        };
        let Some(tiles) = Tiles::new(generators, goal.pilot_seed(), run)? else { return Ok(None) };
        let log_factor = self.log_jacobian - onto.map_or(0.0, |onto| onto.log_determinant());
        Ok(Some(estimate(&tiles, &(), goal, Tiles::PILOT as f64, run)?.scaled(log_factor)))
    }

    pub(super) fn polytope_volume(
        &self,
        estimator: Estimator,
        goal: Goal,
        run: &Run,
    ) -> Result<Estimate> {
        let round = self.fit(run)?.slabs.to_polytope();
        let found = match estimator {
            Estimator::BilliardAnnealing => {
                estimate(&billiard(&round, goal, run)?, &(), goal, 0.0, run)
            }
            Estimator::Sequential => self.integrator(goal, run)?.estimate(goal, run),
            _ => {
                let tuned = self.integrator(goal, run)?;
                let billiard_may_win = !tuned.beats_any_billiard(&round, goal);
                let pilot = Pilot { may_lose: true, billiard_may_win, student_collapsed: false };
                race(tuned, pilot, &round, goal, run)
            }
        };
        Ok(found?.scaled(self.log_fit_jacobian(run)?))
    }

    /// The sequential integrator of a polytope's volume, in the coordinates of its fit.
    fn integrator(&self, goal: Goal, run: &Run) -> Result<Tuned> {
        Tuned::for_estimate(Guide::flat(self.fit(run)?, false, run)?, goal, run)
    }

    /// From volume in those coordinates to the user's measure.
    fn log_fit_jacobian(&self, run: &Run) -> Result<f64> {
        Ok(self.log_jacobian + self.fit(run)?.log_determinant)
    }
}

/// For the volume of a round polytope.
fn billiard(round: &Polytope, goal: Goal, run: &Run) -> Result<BilliardAnnealing> {
    let flat = Potential::flat(round.normals().nrows(), 0.0);
    BilliardAnnealing::new(&round.clone().into(), flat, goal.pilot_seed(), run)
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
