//! The probability of being outside a box, right in relative terms.

use super::{Solver, first_exits, limits_of, noncentral, pairwise};
use crate::boxes::Event;
use crate::cost;
use crate::estimate::deterministic;
use crate::estimate::driver::{Estimator, Goal, estimate};
use crate::estimate::union::Union;
use crate::estimate::{Estimate, Shortfall};
use crate::plan::choice::boxes::{self, LATTICE_POWER, Limits, Outside};
use crate::sequential::ordering::Staircase;
use crate::{Error, Result, Run};

/// A first look at this tolerance is cheap.
pub const ROUGH: f64 = 0.2;
/// From this probability on, a subtraction from 1 is faster than sampling the union.
const COMMON: f64 = 0.01;
/// From this one on, a subtraction loses too few digits for the first exits to win.
const SMALL: f64 = 0.03;

impl Solver<'_> {
    pub(super) fn outside(&self, event: Event, goal: Goal) -> Result<Estimate> {
        // A relative error of each block's exit gives at most that of the whole.
        let exits = self.in_blocks(event, goal, |solver, block, goal, random| {
            let max_evaluations = goal.of_factor(0, random).max_evaluations;
            solver.outside_connected(block, Goal { max_evaluations, ..goal })
        })?;
        Ok(pairwise(&exits, Estimate::either))
    }

    fn outside_connected(&self, event: Event, goal: Goal) -> Result<Estimate> {
        if let Some(found) = self.of_tree(&event, true, goal)? {
            return Ok(found);
        }
        let df = event.effective_df();
        let staircase = event.clone().staircase(self.run)?;
        if self.request.options.method.is_none()
            && staircase.noncentrality.is_none()
            && let Some(found) = deterministic::outside(&staircase.slabs, df, goal.rtol)?
        {
            return Ok(found);
        }
        // Parallel rows are merged in the slabs, but each is a term of the first exits.
        let limits = Limits { rows: event.intervals.len(), ..limits_of(&staircase, df)? };
        let plan = boxes::outside(limits);
        match plan {
            Outside::Subtraction => {
                return self.by_subtraction(event, limits, limits.likeliest, goal);
            }
            Outside::FirstExits => return self.by_first_exit(&event, limits.rank, goal),
            Outside::Union | Outside::UnionOrSubtraction => {}
        }
        let exits = Exits::new(staircase, df, self.run)?;
        // Whether they beat the union sampler, if a point's weight has that relative variance.
        let suits_exits = |variance: f64| {
            let work = exits.union.profile().cost * variance / goal.variance();
            self.suits_first_exits(&event, limits, work, goal)
        };
        // A weight is between 1 / rows and 1, which bounds the variance.
        if plan == Outside::Union && !suits_exits(limits.rows as f64 / 4.0) {
            return exits.estimate(goal, self.run);
        }
        let look = Goal { rtol: ROUGH, seed: goal.pilot_seed().child(0), ..goal };
        let rough = exits.estimate(look, &self.run.shared_by(4))?;
        if plan == Outside::UnionOrSubtraction && rough.log_value > COMMON.ln() {
            let floor = (rough.log_value - 2.0 * ROUGH).exp();
            after_look(rough, self.by_subtraction(event, limits, floor, goal))
        } else if suits_exits(rough.log_stderr.powi(2) * rough.evaluations) {
            after_look(rough, self.by_first_exit(&event, limits.rank, goal))
        } else {
            after_look(rough, exits.estimate(goal, self.run))
        }
    }

    /// Whether the first exits may and should replace a method that needs that many nanoseconds.
    fn suits_first_exits(&self, event: &Event, limits: Limits, work: f64, goal: Goal) -> bool {
        // Each term's pilots would overrun its share of a limit on evaluations.
        let is_free = self.request.options.method.is_none() && goal.max_evaluations.is_none();
        is_free && boxes::suits_first_exits(limits, first_exits::terms(event).len(), work)
    }

    /// One minus the probability inside, when the answer is known to be at least `floor`. If a look
    /// shows that to be slow, the first exits take over.
    fn by_subtraction(
        &self,
        event: Event,
        limits: Limits,
        floor: f64,
        goal: Goal,
    ) -> Result<Estimate> {
        let tolerance = |rtol: f64, floor: f64| (rtol * floor / (1.0 - floor).max(0.0)).min(0.1);
        let first = Goal { rtol: tolerance(ROUGH, floor), seed: goal.pilot_seed(), ..goal };
        let looker = Solver { run: &self.run.shared_by(4), ..*self };
        let rough = looker.inside(event.clone(), first)?.complement();
        if rough.dof.is_infinite() && rough.half_width() <= goal.rtol {
            return Ok(rough);
        }
        let points = rough.evaluations * (rough.half_width() / goal.rtol).powf(LATTICE_POWER);
        let work = points
            * cost::sequential_point(limits.rank, limits.rows, limits.rank * limits.rows / 2);
        if rough.value() < SMALL && self.suits_first_exits(&event, limits, work, goal) {
            return after_look(rough, self.by_first_exit(&event, limits.rank, goal));
        }
        let floor = floor.max((rough.log_value - 1.5 * rough.half_width()).exp());
        let inside = self.inside(event, Goal { rtol: tolerance(goal.rtol, floor), ..goal });
        after_look(rough, inside.map(Estimate::complement))
    }
}

/// What was found after a `rough` look, or that look if the time ran out.
pub fn after_look(rough: Estimate, found: Result<Estimate>) -> Result<Estimate> {
    match found {
        Err(Error::Timeout) => Ok(Estimate { shortfall: Some(Shortfall::Time), ..rough }),
        Ok(found) => Ok(Estimate { evaluations: found.evaluations + rough.evaluations, ..found }),
        Err(error) => Err(error),
    }
}

/// All the ways out of a box, for the union sampler.
pub(super) struct Exits {
    union: Union,
    /// The probability of the scales that a noncentral t's rows of no variance forbid.
    forbidden: Option<Estimate>,
}

impl Exits {
    pub fn new(staircase: Staircase, df: f64, run: &Run) -> Result<Self> {
        let forbidden = noncentral::forbidden(staircase.scale_limits(), df)?;
        Ok(Self { union: Union::new(staircase, df, run)?, forbidden })
    }

    pub fn estimate(&self, goal: Goal, run: &Run) -> Result<Estimate> {
        let found = estimate(&self.union, &(), goal, 0.0, run)?;
        Ok(self.forbidden.map_or(found, |forbidden| found.plus(forbidden)))
    }
}
