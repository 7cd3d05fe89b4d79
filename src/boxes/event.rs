//! A Gaussian or Student t box in standard form: unit variances, zero means, no idle rows.

use super::dependence::Dependence;
use crate::body::Slabs;
use crate::numeric::interval::Interval;
use crate::numeric::noncentrality::Noncentrality;
use crate::numeric::semidefinite::correlations;
use crate::quadrature::Node;
use crate::sequential::factors::common_factors;
use crate::sequential::ordering::{Pivots, Staircase};
use crate::{Result, Run};

/// A t with more degrees of freedom is a Gaussian to rounding.
pub const MAX_DF: f64 = 1e15;

/// The event that each row of a Gaussian or Student t vector lies in its interval.
#[derive(Clone, Debug)]
pub struct Event {
    pub dependence: Dependence,
    pub intervals: Vec<Interval>,
    pub df: f64,
    pub noncentrality: Option<Noncentrality>,
    /// Some row can never lie in its interval.
    pub is_empty: bool,
}

impl Event {
    /// The degrees of freedom that matter: a cone has the same probability for all.
    pub fn effective_df(&self) -> f64 {
        let mut ends = self.intervals.iter().flat_map(|interval| [interval.lower, interval.upper]);
        // Each block of a huge Gaussian box asks, so that must not look at the ends.
        let mut is_cone = || ends.all(|end| end == 0.0 || end.is_infinite());
        if self.df > MAX_DF || (is_cone() && self.scale_limits().is_none()) {
            f64::INFINITY
        } else {
            self.df
        }
    }

    /// The scales of a noncentral t that are allowed, if not all are.
    pub fn scale_limits(&self) -> Option<Interval> {
        self.noncentrality.as_ref().and_then(Noncentrality::scale_limits)
    }

    /// The same event. If the scale has no effect, a noncentrality has become a Gaussian's mean.
    pub fn simplified(self) -> Self {
        match &self.noncentrality {
            Some(noncentrality) if self.effective_df().is_infinite() => {
                let intervals = noncentrality.limits_at(&self.intervals, 1.0);
                Self { intervals, df: f64::INFINITY, noncentrality: None, ..self }
            }
            _ => self,
        }
    }

    /// Whether the event and the distribution are both symmetric about the origin.
    pub fn is_symmetric(&self) -> bool {
        self.noncentrality.is_none() && self.intervals.iter().all(|ends| ends.lower == -ends.upper)
    }

    /// The event for these rows alone.
    pub fn select(&self, rows: &[usize]) -> Self {
        let intervals = rows.iter().map(|&row| self.intervals[row]).collect();
        Self {
            dependence: self.dependence.select(rows),
            intervals,
            df: self.effective_df(),
            noncentrality: self.noncentrality.as_ref().map(|all| all.select(rows)),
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

    /// The nodes of a Gaussian whose rows make a Markov chain or tree.
    pub fn tree(&self, run: &Run) -> Result<Option<Vec<Node>>> {
        let is_gaussian = self.effective_df().is_infinite() && self.noncentrality.is_none();
        if !is_gaussian || self.intervals.iter().any(|interval| interval.width == 0.0) {
            return Ok(None);
        }
        self.dependence.tree(&self.intervals, run)
    }

    /// The staircase with common factors in front, if a few explain the correlations.
    pub fn factored(&self, run: &Run) -> Result<Option<Staircase>> {
        let Dependence::Covariance(cov) = &self.dependence else { return Ok(None) };
        let correlation = &correlations(cov);
        let Some(loadings) = common_factors(correlation, run)? else { return Ok(None) };
        let found = Staircase::from_factors(correlation, &loadings, &self.typical_limits(), run)?;
        Ok(found.map(|staircase| self.with_noncentrality(staircase)))
    }

    pub fn staircase(self, run: &Run) -> Result<Staircase> {
        if self.noncentrality.is_none() {
            return self.dependence.staircase(self.intervals, run);
        }
        let mut staircase = self.dependence.clone().staircase(self.typical_limits(), run)?;
        // Parallel rows have been merged, but their shifts make them differ at other scales.
        if staircase.order.len() < self.intervals.len() {
            let normals = self.dependence.clone().into_unit_normals(self.intervals.len(), run)?;
            let slabs = Slabs { normals, intervals: self.typical_limits() };
            staircase = Staircase::from_slabs(slabs, Pivots::LeastLikely, None, run)?;
        }
        Ok(self.with_noncentrality(staircase))
    }

    /// The limits of the Gaussian rows at a scale of 1, by which they are put in order.
    fn typical_limits(&self) -> Vec<Interval> {
        match &self.noncentrality {
            Some(noncentrality) => noncentrality.limits_at(&self.intervals, 1.0),
            None => self.intervals.clone(),
        }
    }

    /// A staircase of the typical limits, with this event's own in their place.
    fn with_noncentrality(&self, mut staircase: Staircase) -> Staircase {
        let Some(Noncentrality { shifts, scales }) = &self.noncentrality else { return staircase };
        // Common factors are numbered after the rows.
        let own = |&row: &usize| match shifts.get(row) {
            Some(&shift) => (self.intervals[row], shift),
            None => (Interval::LINE, 0.0),
        };
        let (intervals, shifts) = staircase.order.iter().map(own).unzip();
        staircase.slabs.intervals = intervals;
        Staircase { noncentrality: Some(Noncentrality { shifts, scales: *scales }), ..staircase }
    }
}
