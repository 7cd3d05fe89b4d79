//! What the driver must know of an estimator.

use super::{Goal, WORK_LIMIT};
use crate::estimate::Method;

/// Enough replicas for Student's t to hold.
pub const REPLICAS: usize = 32;
/// The usual [`Profile::most_variance`].
pub const MAX_VARIANCE: f64 = 0.2;
/// That for the logs of lognormal replicas, whose tail is known.
const MAX_LOG_VARIANCE: f64 = 0.5;

/// The cap that evenness puts on the variance of the log value, however loose the tolerance: that
/// of the mean of so many replicas, each with the most variance allowed.
pub fn even_variance(most_variance: f64, replicas: usize) -> f64 {
    most_variance / replicas as f64
}

/// An estimator's costs, and the shape of its runs.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Its name.
    pub method: Method,
    /// The effort of the first pilot.
    pub least_effort: f64,
    /// Nanoseconds for one unit of one replica's effort.
    pub cost: f64,
    /// The replicas of a final run.
    pub replicas: usize,
    /// The replicas that one unit of work makes.
    pub width: usize,
    /// Whether the variance falls faster than the effort grows.
    pub quasi_random: bool,
    /// The error of the log value that rounding leaves, however many replicas agree.
    pub rounding: f64,
    /// The final run gets this multiple of the work that its pilot calls for.
    pub margin: f64,
    /// Replicas with a greater relative variance than this are too skewed for Student's t.
    pub most_variance: f64,
    /// The log of a replica is a sum of many small terms, so the logs show best how even they are.
    pub is_lognormal: bool,
    /// The nanoseconds of counted work at which a run ends by default.
    pub work_limit: f64,
    /// Another method takes over at the limit on work, so a final run that cannot fit it is not started.
    pub has_fallback: bool,
}

impl Profile {
    /// The profile of a Monte Carlo method that makes one replica at a time.
    pub fn new(method: Method, least_effort: f64, cost: f64) -> Self {
        Self {
            method,
            least_effort,
            cost,
            replicas: REPLICAS,
            width: 1,
            quasi_random: false,
            rounding: 0.0,
            margin: 1.5,
            most_variance: MAX_VARIANCE,
            is_lognormal: false,
            work_limit: WORK_LIMIT,
            has_fallback: false,
        }
    }

    /// The same for lognormal replicas.
    pub fn lognormal(self) -> Self {
        Self { is_lognormal: true, most_variance: MAX_LOG_VARIANCE, ..self }
    }

    /// The work that keeps these replicas even under a loose goal, over that for the usual ones.
    pub fn evenness_overhead(&self, goal: Goal) -> f64 {
        let even = even_variance(self.most_variance, self.replicas);
        goal.variance() / goal.tolerated_variance().min(even)
    }

    /// The replicas of a pilot: half those of a final run. A lattice gains from fewer and larger
    /// replicas, so it takes a quarter, which saves 7% of all points.
    pub(super) fn pilot_replicas(&self) -> usize {
        let divisor = if self.quasi_random { 4 } else { 2 };
        (self.replicas / divisor).next_multiple_of(self.width)
    }
}
