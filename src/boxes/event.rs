//! A Gaussian or Student t box in standard form: unit variances, zero means, no idle rows.

use super::dependence::Dependence;
use crate::numeric::interval::Interval;
use crate::numeric::semidefinite::correlations;
use crate::sequential::factors::common_factors;
use crate::sequential::ordering::Staircase;
use crate::{Result, Run};

/// A t with more degrees of freedom is a Gaussian to rounding.
pub const MAX_DF: f64 = 1e15;

/// The event that each row of a Gaussian or Student t vector lies in its interval.
#[derive(Clone, Debug)]
pub struct Event {
    pub dependence: Dependence,
    pub intervals: Vec<Interval>,
    pub df: f64,
    /// Some row can never lie in its interval.
    pub is_empty: bool,
}

impl Event {
    /// The degrees of freedom that matter: a cone has the same probability for all.
    pub fn effective_df(&self) -> f64 {
        let mut ends = self.intervals.iter().flat_map(|interval| [interval.lower, interval.upper]);
        if self.df > MAX_DF || ends.all(|end| end == 0.0 || end.is_infinite()) {
            f64::INFINITY
        } else {
            self.df
        }
    }

    /// The event for these rows alone.
    pub fn select(&self, rows: &[usize]) -> Self {
        let intervals = rows.iter().map(|&row| self.intervals[row]).collect();
        Self {
            dependence: self.dependence.select(rows),
            intervals,
            df: self.effective_df(),
            is_empty: false,
        }
    }

    /// The rows in groups that are independent of each other.
    pub fn blocks(&self) -> Vec<Vec<usize>> {
        let count = self.intervals.len();
        if self.effective_df().is_finite() {
            return vec![(0..count).collect()];
        }
        self.dependence.blocks(count)
    }

    /// The staircase with common factors in front, if a few explain the correlations.
    pub fn factored(&self, run: &Run) -> Result<Option<Staircase>> {
        let Dependence::Covariance(cov) = &self.dependence else { return Ok(None) };
        let correlation = &correlations(cov);
        let Some(loadings) = common_factors(correlation, run)? else { return Ok(None) };
        Staircase::from_factors(correlation, &loadings, &self.intervals, run)
    }

    pub fn staircase(self, run: &Run) -> Result<Staircase> {
        self.dependence.staircase(self.intervals, run)
    }
}
