//! Gaussian and Student t probabilities of boxes and polyhedra, and the choice of method.

mod batch;
mod complement;
mod random;

use std::cmp::Reverse;

pub use batch::Batch;
use serde::{Deserialize, Serialize};

use crate::body::Polytope;
use crate::boxes::Event;
use crate::estimate::driver::Goal;
use crate::estimate::{Estimate, Shortfall};
use crate::estimate::{deterministic, union};
use crate::quadrature::MAX_DIM;
use crate::{Error, Result, Run, Vector};

/// A method that the caller insists on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Choice {
    /// Whichever is fastest.
    #[default]
    Auto,
    /// The sequential integrator with no sites.
    Genz,
    /// The guided sequential integrator.
    Sequential,
    /// Annealing.
    Annealing,
}

/// What to compute, and how.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// The method.
    pub choice: Choice,
    /// The probability of being outside the box, in relative terms.
    pub complement: bool,
    /// Neither independent blocks nor common factors are looked for, for measuring the general method.
    pub no_shortcuts: bool,
    /// The box is a row of a batch, where a pilot for each would cost more than it saves.
    pub is_one_of_many: bool,
}

/// Finds a strictly interior point of a polyhedron, or that there is none.
pub type InteriorSearch = dyn Fn(&Polytope, &Run) -> Result<Option<Vector>> + Sync;

/// The probability of the event.
///
/// `search` is asked only about sets with more rows than dimensions whose interior is hard to find.
pub fn probability(
    event: Event,
    options: Options,
    goal: Goal,
    search: &InteriorSearch,
    run: &Run,
) -> Result<Estimate> {
    let solver = Solver { options, search, run };
    if event.is_empty || event.intervals.is_empty() {
        let inside = Estimate::exact(if event.is_empty { f64::NEG_INFINITY } else { 0.0 });
        return Ok(if options.complement { inside.complement() } else { inside });
    }
    let found = if options.complement {
        solver.outside(event, goal)?
    } else {
        solver.inside(event, goal)?
    };
    let is_absurd = found.log_value.is_nan() || found.log_value > 10.0 * found.log_stderr + 1e-9;
    if is_absurd {
        return Err(Error::ill_conditioned());
    }
    Ok(Estimate { log_value: found.log_value.min(0.0), ..found })
}

/// Combines at least one estimate by halves, so that rounding grows only with the log of their number.
fn pairwise(parts: &[Estimate], combine: fn(Estimate, Estimate) -> Estimate) -> Estimate {
    match parts.split_at(parts.len() / 2) {
        ([], rest) => rest[0],
        (first, second) => combine(pairwise(first, combine), pairwise(second, combine)),
    }
}

struct Solver<'a> {
    options: Options,
    search: &'a InteriorSearch,
    run: &'a Run,
}

impl Solver<'_> {
    fn inside(&self, event: Event, goal: Goal) -> Result<Estimate> {
        let factors = self.in_blocks(event, goal, |solver, block, goal, random| {
            solver.connected(block, Goal { seed: goal.seed, ..goal.of_factor(0, random) })
        })?;
        let product = pairwise(&factors, Estimate::times);
        // The bounds of many exact factors add up, and can pass a tolerance that each one meets.
        let is_rounded = product.dof.is_infinite()
            && deterministic::is_beyond_precision(product.log_value, product.log_stderr, goal.rtol);
        let rounding = (factors.len() > 1 && is_rounded).then_some(Shortfall::Rounding);
        Ok(Estimate { shortfall: product.shortfall.or(rounding), ..product })
    }

    /// Solves each independent block in its share of the time and with a seed of its own. `solve` is
    /// also told how many blocks may need random points; the others come out all but exact.
    fn in_blocks(
        &self,
        event: Event,
        goal: Goal,
        solve: impl Fn(&Solver, Event, Goal, usize) -> Result<Estimate>,
    ) -> Result<Vec<Estimate>> {
        let mut blocks = if self.has_shortcuts() { event.blocks() } else { Vec::new() };
        if blocks.len() <= 1 {
            return Ok(vec![solve(self, event, goal, 1)?]);
        }
        // The largest need the most time for a first result, and the smallest need next to none.
        blocks.sort_by_key(|block| (block.len() > 3, Reverse(block.len())));
        let random = blocks.iter().filter(|block| block.len() > 3).count().max(1);
        let solve = |(index, block): (usize, &Vec<usize>)| {
            let solver = Solver { run: &self.run.shared_by(blocks.len() - index), ..*self };
            let goal = Goal { seed: goal.seed.child(index), ..goal };
            solve(&solver, event.select(block), goal, random)
        };
        blocks.iter().enumerate().map(solve).collect()
    }

    fn has_shortcuts(&self) -> bool {
        self.options.choice == Choice::Auto && !self.options.no_shortcuts
    }

    fn connected(&self, event: Event, goal: Goal) -> Result<Estimate> {
        let (df, run) = (event.effective_df(), self.run);
        let factored = if self.has_shortcuts() && event.intervals.len() > MAX_DIM {
            event.factored(run)?
        } else {
            None
        };
        let staircase = factored.map_or_else(|| event.staircase(run), Ok)?;
        if staircase.slabs.intervals.iter().any(|interval| interval.width == 0.0) {
            return Ok(Estimate::exact(f64::NEG_INFINITY));
        }
        if self.options.choice == Choice::Auto {
            if let Some(found) = deterministic::probability(&staircase.slabs, df, goal.rtol, run)? {
                return Ok(found);
            }
            // Weights near 1 would hide the rare points that make up the difference.
            let likeliest = union::likeliest(&staircase.slabs, df)?;
            let at_most = likeliest * 2.0 * staircase.order.len() as f64;
            if at_most < f64::EPSILON {
                return Ok(Estimate { log_stderr: at_most, ..Estimate::exact(0.0) });
            }
            if likeliest <= union::RARE && at_most < union::NEAR_ONE {
                let goal = Goal { rtol: (goal.rtol * (1.0 - at_most) / at_most).min(0.05), ..goal };
                return Ok(union::probability(staircase.slabs, df, goal, run)?.complement());
            }
        }
        self.random(staircase, df, goal)
    }
}
