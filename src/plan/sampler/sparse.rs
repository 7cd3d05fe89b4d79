//! Samples a sparse polytope by the tableau walk, unless a dense sampler is faster.

use super::warm::Warm;
use super::{Sampler, polytope};
use crate::numeric::map::Map;
use crate::plan::choice::walk::Among;
use crate::plan::problem::Problem;
use crate::plan::problem::if_possible;
use crate::plan::sparse::SparseProblem;
use crate::presolve::ranges::Ranges;
use crate::presolve::sparse::{Interior, Role};
use crate::sequential::guide::Guide;
use crate::walk::tableau::{CHAINS, TableauWalk};
use crate::{Error, Result, Run};

/// `None` if it declines.
type Rival = Result<Option<Box<dyn Sampler>>>;

/// The sweeps between draws that tuning starts from.
const FIRST_THIN: usize = 2;

/// The dense samplers are rivals only if `is_auto`. Under a density, the caller must then prepare them.
pub fn sparse_sampler(
    problem: &SparseProblem,
    is_auto: bool,
    run: &Run,
) -> Result<Box<dyn Sampler>> {
    let Interior { system, needed, .. } = &problem.interior;
    let size = problem.size();
    let billiard_cost = if is_auto { size.billiard_cost() } else { f64::INFINITY };
    let fit = problem.fit(run)?;
    let tuned = |roles: &[Role], bounds: &Ranges| -> Result<Warm<TableauWalk>> {
        let walk = TableauWalk::new(system, roles, bounds, &fit.variances, run)?;
        let states = walk.start(CHAINS);
        let output = Map::identity(system.ambient_dim);
        let mut tableau =
            Warm::new("tableau", walk, (), states, FIRST_THIN, output).in_lanes(CHAINS);
        tableau.tune_below(billiard_cost, run)?;
        Ok(tableau)
    };
    let mut tableau = tuned(&fit.roles, &fit.bounds)?;
    if tableau.walk().has_strayed() {
        let priorities = problem.interior.roles().into_iter().map(|role| role.priority);
        let watched =
            fit.roles.iter().zip(priorities).map(|(&role, priority)| Role { priority, ..role });
        tableau = tuned(&watched.collect::<Vec<_>>(), needed)?;
        if tableau.walk().has_strayed() {
            return Err(Error::too_skewed());
        }
    }
    let with_dense = |make: &dyn Fn(&Problem) -> Rival| {
        if_possible(problem.dense(run).and_then(|dense| dense.map_or(Ok(None), make)))
            .map(Option::flatten)
    };
    if tableau.mixes != Some(true) && billiard_cost.is_finite() {
        if !system.is_uniform() {
            return Err(Error::NotSparse("the tableau walk is slower than the billiard".into()));
        }
        let rival = with_dense(&|dense| polytope::fitted(dense, Among::Both, run).map(Some))?;
        return rival.map_or_else(|| tableau.tuned(run), Ok);
    }
    if is_auto
        && system.is_uniform()
        && size.tries_sequential_draws(tableau.cost())
        && let Some(faster) = with_dense(&|dense| {
            let guide = Guide::flat(dense.fit(run)?, true, run)?;
            let output = polytope::from_fit(dense, run)?;
            polytope::sequential(guide, Among::Both, tableau.cost(), &output, run)
        })?
    {
        return Ok(faster);
    }
    Ok(Box::new(tableau))
}
