//! Samples a polytope by the sequential proposal or the billiard, whichever is faster.

use super::Sampler;
use super::warm::{PILOT_CHAINS, Warm};
use crate::body::{Oracle, Polytope};
use crate::density::{Density, Quadratic};
use crate::numeric::map::Map;
use crate::plan::choice::walk::Among;
use crate::plan::problem::Problem;
use crate::plan::proposal::even_proposal;
use crate::presolve::Presolve;
use crate::sequential::guide::Guide;
use crate::sequential::independence::Independence;
use crate::walk::flights::Flights;
use crate::{Error, Matrix, Result, Run, Vector};

/// Under a uniform or exponential density.
pub fn fitted(problem: &Problem, among: Among, run: &Run) -> Result<Box<dyn Sampler>> {
    let fit = problem.fit(run)?;
    let round = fit.slabs.to_polytope();
    let output = from_fit(problem, run)?;
    if among != Among::Billiard {
        let guide = Guide::flat(fit, true, run)?;
        let billiard_cost = Flights::cost_of_a_draw(&round);
        if let Some(sampler) = sequential(guide, among, billiard_cost, &output, run)? {
            return Ok(sampler);
        }
    }
    flights(Flights::new(&round.into(), 0.0, &fit.slope, 1.0, run)?, 1, output, run)
}

/// The map from the coordinates of the problem's fit to the user's.
pub fn from_fit(problem: &Problem, run: &Run) -> Result<Map> {
    problem.output.after(&problem.fit(run)?.frame.clone().into(), run)
}

/// An exponential density's problem, about the centre of the part where that density is high.
///
/// The mass is finite just if that part is bounded.
pub fn centered_on_mass(problem: &Problem, presolve: &dyn Presolve, run: &Run) -> Result<Problem> {
    let Some(Quadratic::Linear { slope }) = problem.target.density.as_quadratic() else {
        unreachable!("the plan is for an exponential density")
    };
    // The log density of a random point lies about `dim` below its greatest value.
    let depth = Vector::repeat(1, problem.dim() as f64);
    let high = Polytope::new(Matrix::from_columns(&[-slope]), depth);
    let reduced = presolve.reduce(&problem.polytope().intersection(&high), run)?;
    if reduced.unbounded_cause.is_some() {
        return Err(Error::Unbounded(
            "the exponential density has infinite mass: the body is unbounded in a direction in \
             which rate @ x does not grow"
                .into(),
        ));
    }
    if reduced.polytope.dim() < problem.dim() {
        return Err(Error::ill_conditioned());
    }
    problem.seen_through(&reduced.output, run)
}

/// The tuned sequential sampler, if it was asked for or its draws cost less than `rival_cost`.
pub fn sequential(
    guide: Guide,
    among: Among,
    rival_cost: f64,
    output: &Map,
    run: &Run,
) -> Result<Option<Box<dyn Sampler>>> {
    let is_demanded = among == Among::Sequential;
    match independence(guide, output, run)? {
        Some(sampler) if is_demanded => sampler.tuned(run).map(Some),
        Some(mut sampler) if sampler.cost() < rival_cost => {
            // Weights far above the bound show only now, as a need for thinning.
            sampler.tune(run)?;
            let is_best = sampler.mixes == Some(true) && sampler.cost() < rival_cost;
            Ok(is_best.then(|| Box::new(sampler) as _))
        }
        None if is_demanded => Err(Error::Invalid(
            "the sequential proposal fits this body too poorly to sample it; use walk=\"auto\""
                .into(),
        )),
        _ => Ok(None),
    }
}

/// The sequential sampler, unless its weights are too uneven.
fn independence(guide: Guide, output: &Map, run: &Run) -> Result<Option<Warm<Independence>>> {
    let Some((walk, frame)) = even_proposal(guide, run)? else { return Ok(None) };
    let output = output.after(&frame.into(), run)?;
    let states = walk.start(PILOT_CHAINS);
    Ok(Some(Warm::new("sequential", walk, (), states, 1, output)))
}

pub fn flights(walk: Flights, thin: usize, output: Map, run: &Run) -> Result<Box<dyn Sampler>> {
    let states = Matrix::zeros(output.input_dim(), PILOT_CHAINS);
    Warm::new("billiard", walk, (), states, thin, output).tuned(run)
}
