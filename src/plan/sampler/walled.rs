//! Samples a body with curved walls by the billiard.

use super::Sampler;
use super::elliptical::weighted_billiard;
use super::polytope::flights;
use crate::plan::problem::Problem;
use crate::walk::flights::Flights;
use crate::{Result, Run, Vector};

/// `None` if the fit fails.
pub fn billiard(problem: &Problem, run: &Run) -> Result<Option<Box<dyn Sampler>>> {
    let Some(round) = problem.walled_fit(run)? else { return Ok(None) };
    let share = round.fit.round_share;
    if let Some(weighted) = round.weighted() {
        return weighted_billiard(problem, &weighted, (f64::INFINITY, 1.0), share, run).map(Some);
    }
    let force = round.prior.slope_at(&Vector::zeros(problem.dim()));
    let walk = Flights::new(&round.body, 0.0, &force, 1.0, run)?.among_round_walls(share);
    flights(walk, 1, problem.output.after(&round.fit.frame.clone().into(), run)?, run).map(Some)
}
