//! The probability of being outside a box, right in relative terms.

use super::{Solver, limits_of, pairwise};
use crate::body::Interval;
use crate::boxes::Event;
use crate::estimate::driver::Goal;
use crate::estimate::union;
use crate::estimate::{Estimate, Shortfall};
use crate::plan::choice::boxes::{self, Limits, Outside};
use crate::{Error, Result};

/// A first look at this tolerance is cheap.
const ROUGH: f64 = 0.2;
/// From this probability on, a subtraction from 1 is faster than sampling the union.
const COMMON: f64 = 0.01;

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
        let df = event.effective_df();
        let slabs = event.clone().staircase(self.run)?.slabs;
        // Parallel rows are merged in the slabs, but each is a term of the first exits.
        let limits = Limits { rows: event.intervals.len(), ..limits_of(&slabs, df)? };
        match boxes::outside(limits) {
            Outside::Subtraction => self.by_subtraction(event, goal, limits.likeliest),
            Outside::FirstExits => self.by_first_exit(&event, goal),
            Outside::Union => union::probability(slabs, df, goal, self.run),
            Outside::UnionOrSubtraction => {
                let look = Goal { rtol: ROUGH, seed: goal.pilot_seed().child(0), ..goal };
                let rough = union::probability(slabs.clone(), df, look, &self.run.shared_by(4))?;
                if rough.log_value > COMMON.ln() {
                    self.by_subtraction(event, goal, (rough.log_value - 2.0 * ROUGH).exp())
                } else {
                    union::probability(slabs, df, goal, self.run)
                }
            }
        }
    }

    /// One minus the probability inside, when the answer is known to be at least `floor`.
    fn by_subtraction(&self, event: Event, goal: Goal, floor: f64) -> Result<Estimate> {
        let tolerance = |rtol: f64, floor: f64| (rtol * floor / (1.0 - floor).max(0.0)).min(0.1);
        let first = Goal { rtol: tolerance(ROUGH, floor), seed: goal.pilot_seed(), ..goal };
        let looker = Solver { run: &self.run.shared_by(4), ..*self };
        let rough = looker.inside(event.clone(), first)?.complement();
        if rough.dof.is_infinite() && rough.half_width() <= goal.rtol {
            return Ok(rough);
        }
        let floor = floor.max((rough.log_value - 1.5 * rough.half_width()).exp());
        let found = match self.inside(event, Goal { rtol: tolerance(goal.rtol, floor), ..goal }) {
            Err(Error::Timeout) => {
                return Ok(Estimate { shortfall: Some(Shortfall::Time), ..rough });
            }
            found => found?.complement(),
        };
        Ok(Estimate { evaluations: found.evaluations + rough.evaluations, ..found })
    }

    /// The sum, over rows and sides, of the probability that this is the first to be broken.
    fn by_first_exit(&self, event: &Event, goal: Goal) -> Result<Estimate> {
        let mut terms = Vec::new();
        for (row, &Interval { lower, upper, .. }) in event.intervals.iter().enumerate() {
            let sides =
                [Interval::new(f64::NEG_INFINITY, lower), Interval::new(upper, f64::INFINITY)];
            terms.extend(sides.into_iter().filter(|side| side.width > 0.0).map(|side| (row, side)));
        }
        let mut sum = Estimate::exact(f64::NEG_INFINITY);
        for (index, &(row, beyond)) in terms.iter().enumerate() {
            let mut term = event.select(&(0..=row).collect::<Vec<_>>());
            term.intervals[row] = beyond;
            let solver = Solver { run: &self.run.shared_by(terms.len() - index), ..*self };
            sum = sum.plus(solver.inside(term, Goal { seed: goal.seed.child(index), ..goal })?);
        }
        Ok(sum)
    }
}
