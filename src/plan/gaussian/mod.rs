//! Gaussian and Student t probabilities of boxes and polyhedra: splits a box, and runs its plan.

mod batch;
pub(super) mod complement;
mod first_exits;
mod narrow_cone;
mod noncentral;
mod random;

use std::cmp::Reverse;

pub use batch::Batch;
use serde::{Deserialize, Serialize};

use self::complement::Exits;
use super::choice::Options;
use super::choice::boxes::{self, Inside, Limits};
use super::recursion::by_recursion;
use crate::body::Polytope;
use crate::boxes::{Covariance, Event};
use crate::estimate::driver::Goal;
use crate::estimate::{Estimate, Shortfall};
use crate::estimate::{deterministic, union};
use crate::numeric::linalg::view;
use crate::presolve::Presolve;
use crate::quadrature::{Faces, MAX_DIM, MAX_RANK, Node};
use crate::sequential::ordering::Staircase;
use crate::{Error, Result, Run};

/// What to compute, and how.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub options: Options,
    /// The probability of being outside the box, in relative terms.
    pub complement: bool,
    /// The box is a member of a batch.
    pub is_one_of_many: bool,
}

impl Request {
    /// For a box by itself.
    pub fn new(options: Options, complement: bool) -> Self {
        Self { options, complement, is_one_of_many: false }
    }
}

/// The union is asked for no looser a tolerance than this, at which its error bar is tested.
const UNION_RTOL: f64 = 0.05;

/// For the probability outside, if that is under `bound` and the goal is for the one inside.
pub(super) fn union_goal(goal: Goal, bound: f64) -> Goal {
    Goal { rtol: (goal.rtol * (1.0 - bound) / bound).min(UNION_RTOL), ..goal }
}

/// The probability of the event.
///
/// The presolve is asked only about sets with more rows than dimensions whose interior is hard to find.
pub fn probability(
    event: Event,
    request: Request,
    goal: Goal,
    presolve: &dyn Presolve,
    run: &Run,
) -> Result<Estimate> {
    let solver = Solver { request, presolve, run, blocks: 1 };
    if !event.is_empty
        && event.intervals.is_empty()
        && let Some(scales) = event.scale_limits()
    {
        return match request.complement {
            true => solver.by_first_exit(&event, 0, goal),
            false => deterministic::of_scales(scales, event.df),
        };
    }
    if event.is_empty || event.intervals.is_empty() {
        let inside = Estimate::exact(if event.is_empty { f64::NEG_INFINITY } else { 0.0 });
        return Ok(if request.complement { inside.complement() } else { inside });
    }
    let found = if request.complement {
        // A subtraction from 1 would magnify the slack.
        solver.outside(event, Goal { slack: 0.0, ..goal })?
    } else {
        solver.inside(event, goal)?
    };
    let is_absurd = found.log_value.is_nan() || found.log_value > 10.0 * found.log_stderr + 1e-9;
    if is_absurd {
        return Err(Error::ill_conditioned());
    }
    Ok(found.at_most_one())
}

/// The probability that a standard Student t, or with infinite `df` a Gaussian, lies in the polytope.
pub fn of_polytope(
    polytope: &Polytope,
    df: f64,
    goal: Goal,
    presolve: &dyn Presolve,
    run: &Run,
) -> Result<Estimate> {
    let covariance = Covariance::of_rows(view(polytope.normals()), None, run)?;
    let upper = polytope.limits().as_slice();
    let lower = vec![f64::NEG_INFINITY; upper.len()];
    let event = covariance.event(&lower, upper, &vec![0.0; upper.len()], df, run)?;
    probability(event, Request::default(), goal, presolve, run)
}

/// Combines at least one estimate by halves, so that rounding grows only with the log of their number.
fn pairwise(parts: &[Estimate], combine: fn(Estimate, Estimate) -> Estimate) -> Estimate {
    match parts.split_at(parts.len() / 2) {
        ([], rest) => rest[0],
        (first, second) => combine(pairwise(first, combine), pairwise(second, combine)),
    }
}

struct Solver<'a> {
    request: Request,
    presolve: &'a dyn Presolve,
    run: &'a Run,
    /// The independent blocks that share the tolerance.
    blocks: usize,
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
        let event = event.simplified();
        let mut blocks =
            if self.request.options.takes_shortcuts() { event.blocks() } else { Vec::new() };
        if blocks.len() <= 1 {
            return Ok(vec![solve(self, event, goal, 1)?]);
        }
        // The largest need the most time for a first result, and the smallest need next to none.
        blocks.sort_by_key(|block| (block.len() > MAX_RANK, Reverse(block.len())));
        let random = blocks.iter().filter(|block| block.len() > MAX_RANK).count().max(1);
        // The bounds of quadrature add up.
        let slack = goal.slack / blocks.len() as f64;
        let solve = |(index, block): (usize, &Vec<usize>)| {
            let run = &self.run.shared_by(blocks.len() - index);
            let solver = Solver { run, blocks: self.blocks * random, ..*self };
            let goal = Goal { seed: goal.seed.child(index), slack, ..goal };
            solve(&solver, event.select(block), goal, random)
        };
        blocks.iter().enumerate().map(solve).collect()
    }

    /// The probability inside or outside, if the rows make a chain or a tree that no smaller rule takes.
    fn of_tree(&self, event: &Event, complement: bool, goal: Goal) -> Result<Option<Estimate>> {
        if !self.request.options.takes_shortcuts() || event.intervals.len() <= MAX_DIM {
            return Ok(None);
        }
        let Some(nodes) = event.tree(self.run)? else { return Ok(None) };
        let rounding = Node::rounding_of_correlations(&nodes);
        by_recursion(
            nodes,
            |_| rounding,
            Request { complement, ..self.request },
            goal.rtol,
            self.run,
        )
    }

    fn connected(&self, event: Event, goal: Goal) -> Result<Estimate> {
        if let Some(found) = self.of_tree(&event, false, goal)? {
            return Ok(found);
        }
        let df = event.effective_df();
        let run = self.run;
        let factored = if self.request.options.takes_shortcuts() && event.intervals.len() > MAX_DIM
        {
            event.factored(run)?
        } else {
            None
        };
        let staircase = factored.map_or_else(|| event.staircase(run), Ok)?;
        if staircase.slabs.intervals.iter().any(|interval| interval.width == 0.0) {
            return Ok(Estimate::exact(f64::NEG_INFINITY));
        }
        if self.request.options.method.is_some() {
            return self.random(staircase, df, goal);
        }
        let by_rule = match &staircase.noncentrality {
            Some(noncentrality) => self.by_quadrature(&staircase.slabs, noncentrality, df, goal)?,
            None => deterministic::probability(&staircase.slabs, df, goal.rtol, goal.slack, run)?,
        };
        if let Some(found) = by_rule {
            return Ok(found);
        }
        let limits = limits_of(&staircase, df)?;
        let outside = limits.bonferroni();
        match boxes::inside(limits) {
            Inside::Certain => Ok(Estimate { log_stderr: outside, ..Estimate::exact(0.0) }),
            Inside::ByUnion => {
                let exits = Exits::new(staircase, df, run)?;
                Ok(exits.estimate(union_goal(goal, outside), run)?.complement())
            }
            Inside::Random => match self.by_faces(&staircase, df, goal)? {
                Some(found) => Ok(found),
                None => self.random(staircase, df, goal),
            },
        }
    }

    fn by_faces(&self, staircase: &Staircase, df: f64, goal: Goal) -> Result<Option<Estimate>> {
        let slabs = &staircase.slabs;
        let (dim, has_factors) = (staircase.rank() - staircase.factors(), staircase.factors() > 0);
        if df.is_finite() || !slabs.normals.is_square() || dim <= MAX_DIM {
            return Ok(None);
        }
        let of_points = boxes::work_of_points(dim, has_factors, self.request.is_one_of_many, goal);
        let left = self.run.within_share().nanoseconds_left();
        let work = boxes::work_for_faces(Faces::segment_cost(&slabs.intervals), of_points, left);
        // On a slow machine the points must still get their time.
        let run = &self.run.shared_by(2).within_share();
        // A block's share of the tolerance is for errors that are independent, but bounds add up.
        let rtol = goal.rtol / (self.blocks as f64).sqrt();
        match work.map(|work| deterministic::by_faces(slabs, rtol, work, run)) {
            None | Some(Err(Error::Timeout)) => Ok(None),
            Some(found) => found,
        }
    }
}

fn limits_of(staircase: &Staircase, df: f64) -> Result<Limits> {
    let (rank, rows) = staircase.slabs.normals.shape();
    let of_scale = noncentral::forbidden(staircase.scale_limits(), df)?.map_or(0.0, |p| p.value());
    Ok(Limits { rows, rank, likeliest: union::likeliest(staircase, df)?.max(of_scale) })
}
