//! Compares a tuned integrator with annealing.
//!
//! The measure is inefficiency: the variance of the log value times the nanoseconds spent. Divided by
//! [`Goal::variance`], it is the time that a run will take.

use super::Tuned;
use super::pilot::{Pilot, RESAMPLED_PASSES};
use crate::body::Polytope;
use crate::cost;
use crate::estimate::driver::{Estimator, Goal};
use crate::sequential::integrator::Integrator;
use crate::{Result, Run};

/// The points of one pass of a second pilot.
const SECOND_PASS_POINTS: f64 = 2048.0;
/// The fraction of its rival's run that a second pilot may cost.
const SECOND_PILOT_FRACTION: f64 = 0.15;

impl Tuned {
    /// This integrator, if it beats a rival of that inefficiency. A small population can collapse
    /// where a full one would not, so an expensive rival is worth a second and larger pilot.
    pub fn beats(self, rival: f64, goal: Goal, run: &Run) -> Result<Option<Self>> {
        if self.inefficiency(goal) < rival {
            return Ok(Some(self));
        }
        let integrator = Integrator::new(self.estimator.integrator.proposal, true);
        let pass_points = f64::from(integrator.lattice(SECOND_PASS_POINTS).size);
        let pilot_cost = RESAMPLED_PASSES as f64 * pass_points * integrator.cost();
        if pilot_cost > SECOND_PILOT_FRACTION * rival / goal.variance() {
            return Ok(None);
        }
        let seed = goal.pilot_seed().child(usize::MAX);
        let mut pilot = Pilot::new(RESAMPLED_PASSES, pass_points, Goal { seed, ..goal }, run);
        let trial = pilot.measure(self.tempering, integrator)?;
        let tuned = Self::from_trial(self.guide, trial, self.evaluations + pilot.evaluations);
        Ok((tuned.inefficiency(goal) < rival).then_some(tuned))
    }

    /// Whether it is not worth a billiard's pilot to find out which is faster: the whole run costs
    /// less than that pilot, or less than annealing does at its best.
    pub fn beats_any_billiard(&self, polytope: &Polytope, goal: Goal) -> bool {
        let (dim, facets) = polytope.normals().shape();
        let inefficiency = self.inefficiency(goal);
        inefficiency < cost::billiard_pilot(dim, facets) * goal.variance()
            || inefficiency < cost::least_billiard_inefficiency(dim, facets)
    }

    fn inefficiency(&self, goal: Goal) -> f64 {
        let profile = self.estimator.profile();
        self.variance * profile.cost * profile.evenness_overhead(goal)
    }
}
