//! The probability of a box on a field with a sparse precision.

use super::gaussian::complement::{ROUGH, after_look};
use super::gaussian::{Request, union_goal};
use super::recursion::by_recursion;
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::union::NEAR_ONE;
use crate::estimate::{Estimate, Shortfall};
use crate::field::{Exits, Field, Proposal};
use crate::numeric::central;
use crate::numeric::interval::Interval;
use crate::numeric::statistics::is_negligible;
use crate::{Result, Run};

/// From this probability outside, a subtraction from 1 is faster than sampling the union. A dense box
/// turns to it sooner, since its lattice gives digits more cheaply.
const COMMON: f64 = 0.3;

/// The event that each site lies within its limits, or with `complement` that some site does not.
pub struct FieldBox<'a> {
    pub field: &'a Field,
    /// In the field's units.
    pub limits: Vec<Interval>,
    pub complement: bool,
}

impl FieldBox<'_> {
    /// The answer if the field is a forest, and a recursion can give it.
    pub fn by_recursion(&self, rtol: f64, run: &Run) -> Result<Option<Estimate>> {
        match self.field.forest(&self.limits)? {
            Some(_) if let Some(found) = self.trivial() => Ok(Some(found)),
            Some(forest) => by_recursion(
                forest.nodes,
                |log| forest.rounding * (1.0 + log.abs()),
                Request { complement: self.complement, ..Request::default() },
                rtol,
                run,
            ),
            None => Ok(None),
        }
    }

    pub fn by_sampling(&self, goal: Goal, run: &Run) -> Result<Estimate> {
        let bound = Exits::bonferroni(self.field, &self.limits, run)?;
        if let Some(found) = self.trivial() {
            return Ok(found);
        }
        let found = match self.complement {
            true => self.outside(bound, goal, run)?,
            false if bound < f64::EPSILON => Estimate { log_stderr: bound, ..Estimate::exact(0.0) },
            // Weights near 1 would hide the rare points that make up the difference.
            false if bound < NEAR_ONE => {
                estimate(&self.exits(run)?, &(), union_goal(goal, bound), 0.0, run)?.complement()
            }
            false => self.inside(goal, run)?,
        };
        Ok(found.at_most_one())
    }

    /// For a box that is empty or everything.
    fn trivial(&self) -> Option<Estimate> {
        let is_empty = self.limits.iter().any(|limits| limits.width == 0.0);
        let is_all = self.limits.iter().all(|limits| limits.is_line());
        let is_certain = is_all != self.complement;
        (is_empty || is_all).then(|| Estimate::exact(f64::from(is_certain).ln()))
    }

    fn exits(&self, run: &Run) -> Result<Exits> {
        Exits::new(self.field, &self.limits, run)
    }

    fn inside(&self, goal: Goal, run: &Run) -> Result<Estimate> {
        let mut proposal = Proposal::new(self.field, &self.limits, false, run)?;
        proposal.allows_central = is_negligible(central::mean_error(proposal.dim()), goal.rtol);
        let found = estimate(&proposal, &(), goal, 0.0, run)?;
        let unknown = Estimate {
            log_stderr: f64::INFINITY,
            shortfall: Some(Shortfall::UnevenWeights),
            ..found
        };
        Ok(if proposal.is_settled { found } else { unknown })
    }

    fn outside(&self, bound: f64, goal: Goal, run: &Run) -> Result<Estimate> {
        let exits = self.exits(run)?;
        if bound < COMMON {
            return estimate(&exits, &(), goal, 0.0, run);
        }
        let look = Goal { rtol: ROUGH, seed: goal.pilot_seed(), ..goal };
        let rough = estimate(&exits, &(), look, 0.0, &run.shared_by(4))?;
        if rough.value() < COMMON {
            return after_look(rough, estimate(&exits, &(), goal, 0.0, run));
        }
        drop(exits);
        let floor = (rough.log_value - 1.5 * rough.half_width()).exp().clamp(COMMON / 2.0, 0.9);
        let rtol = (goal.rtol * floor / (1.0 - floor)).min(0.1);
        after_look(rough, self.inside(Goal { rtol, ..goal }, run).map(Estimate::complement))
    }
}
