//! Runs the plan for the integral of any density: for each mode, the mass of its surrogate on the
//! body, times the ratio that annealing finds.

use super::gaussian;
use super::problem::{Problem, kept};
use super::rejection::{counted, rejection};
use super::round::{Guided, Round};
use crate::body::{Body, pull_back};
use crate::density::elliptical::Elliptical;
use crate::density::{Target, Weight};
use crate::estimate::annealing::SurrogateAnnealing;
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::{Estimate, Shortfall};
use crate::numeric::linalg::Triangle;
use crate::numeric::map::Map;
use crate::plan::sampler::any_density::mixes_within;
use crate::presolve::Presolve;
use crate::walk::hamiltonian::Surrogate;
use crate::walk::rejection::Plain;
use crate::{Result, Run, Vector};

/// A Gaussian's mass on a polytope is so cheap that it takes only this share of its tolerance.
const POLYTOPE_SHARE: f64 = 0.4;

impl Guided {
    /// In the user's measure. The modes share the work and the time.
    pub(super) fn integral(
        &self,
        goal: Goal,
        presolve: &dyn Presolve,
        run: &Run,
    ) -> Result<Estimate> {
        let run = &self.problem.target.run(run);
        let count = self.landscape.points.len();
        let mut total: Option<Estimate> = None;
        for part in 0..count {
            // A sum is relatively as accurate as its terms.
            let goal = Goal { rtol: goal.rtol, ..goal.of_factor(part, count) };
            let found = self.integral_of(part, goal, presolve, &run.shared_by(count - part))?;
            total = Some(total.map_or(found, |total| total.plus(found)));
        }
        let total = total.expect("a landscape has a mode").scaled(self.problem.log_jacobian);
        Ok(Estimate { evaluations: total.evaluations + self.landscape.evaluations, ..total })
    }

    fn integral_of(
        &self,
        part: usize,
        goal: Goal,
        presolve: &dyn Presolve,
        run: &Run,
    ) -> Result<Estimate> {
        let target = &self.problem.target;
        let modes = &self.landscape.modes;
        let mode = &modes.0[part];
        let points = &self.landscape.points[part];
        let mut annealing =
            SurrogateAnnealing::new(target, (modes, part), points, goal.pilot_seed(), run)?;
        let is_covered = self.landscape.is_covered
            && annealing.start.is_fresh()
            && annealing.is_thorough
            && *kept(&self.mixes[part], || mixes_within(self, part, run))?;
        // More work could not earn trust, so pilots give the order of magnitude.
        if !is_covered {
            annealing.hurry();
        }
        let goal = if is_covered { goal } else { Goal { max_evaluations: Some(1.0), ..goal } };

        let body = pull_back(&target.body, &mode.location.frame, run)?;
        let reference = &annealing.start.reference;
        let mass =
            mass(&body, reference, goal.of_factor(0, 2), presolve, &run.local().shared_by(2))?;

        let ratio = estimate(&annealing, target, goal.left_by(&mass), annealing.evaluations, run)?;
        let found = Estimate { method: ratio.method, ..mass.times(ratio) }
            .scaled(mode.location.log_determinant);
        Ok(if is_covered {
            found
        } else {
            Estimate { shortfall: Some(Shortfall::Coverage), ..found }
        })
    }
}

/// The integral of the reference's exponential over a body, on which it is about round.
fn mass(
    body: &Body,
    reference: &Surrogate,
    goal: Goal,
    presolve: &dyn Presolve,
    run: &Run,
) -> Result<Estimate> {
    let root = Triangle::of_definite(reference.precision.clone(), run)?;
    let (whiten, log_whole) = root.completed_square(&reference.slope);
    let whiten = Map::from(whiten);
    let standard = Target::uniform(pull_back(body, &whiten.inverse()?, run)?);
    let run = &standard.run(run);
    if let Some(polytope) = standard.body.as_polytope() {
        let goal = Goal { rtol: goal.rtol * POLYTOPE_SHARE, ..goal };
        return Ok(
            gaussian::of_polytope(polytope, f64::INFINITY, goal, presolve, run)?.scaled(log_whole)
        );
    }
    let share = match rejection(&Plain::StandardGaussian, &standard, run)? {
        Some(rejection) => counted(rejection, &standard, goal, run)?,
        None => {
            let gaussian = Weight::new(Elliptical { whiten, df: f64::INFINITY });
            let problem =
                Problem::new(Target::new(body.clone(), gaussian), Vector::zeros(body.dim()));
            let has_walls = problem.outline().has_walls;
            let walled = has_walls.then(|| problem.measure_walled(true, goal, run)).transpose()?;
            let by_steps = || Round::as_it_is(problem).anneal(goal, 0.0, run);
            walled.flatten().map_or_else(by_steps, Ok)?.scaled(root.log_determinant())
        }
    };
    Ok(share.scaled(log_whole))
}
