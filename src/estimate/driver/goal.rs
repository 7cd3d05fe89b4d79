//! What the caller wants of an estimate.

use serde::{Deserialize, Serialize};

use super::profile::{MAX_VARIANCE, REPLICAS, even_variance};
use crate::estimate::Estimate;
use crate::estimate::student_quantile;
use crate::numeric::random::Seed;

/// The wanted half-width of the 95% interval of each ratio of a vector estimate.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Atol {
    /// In the functions' own units.
    Absolute(f64),
    /// In standard deviations of each function.
    Deviations(f64),
}

impl Atol {
    /// The half-width for a function of that standard deviation.
    pub fn at(self, deviation: f64) -> f64 {
        match self {
            Self::Absolute(half_width) => half_width,
            Self::Deviations(multiple) => multiple * deviation,
        }
    }
}

/// Tolerances, a limit on work and a seed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Goal {
    /// The wanted half-width of the 95% interval of the log value.
    pub rtol: f64,
    /// A further tolerance, for the vector that the replicas carry.
    pub(crate) atol: Option<Atol>,
    /// The relative error at which quadrature may stop. At 0 it goes far beyond `rtol`.
    pub(crate) slack: f64,
    /// A limit on evaluations, in place of the default limit on work. The first pilot always runs.
    pub max_evaluations: Option<f64>,
    /// The root of all random streams.
    pub(crate) seed: Seed,
}

impl Goal {
    /// That tolerance, within the default limit on work.
    pub fn new(rtol: f64, seed: u64) -> Self {
        Self { rtol, atol: None, slack: 0.0, max_evaluations: None, seed: Seed(seed) }
    }

    /// The same, with quadrature working only as hard as `rtol` asks.
    pub fn with_slack(self) -> Self {
        /// The bounds of nested integrals add up to as much as 7 times what each is asked for.
        const SHARE: f64 = 0.05;
        /// Looser bounds are untested, and save little.
        const MAX_SLACK: f64 = 1e-3;
        Self { slack: (SHARE * self.rtol).min(MAX_SLACK), ..self }
    }

    /// The goal of one of `count` independent factors.
    pub(crate) fn of_factor(self, index: usize, count: usize) -> Self {
        Self {
            rtol: self.rtol / (count as f64).sqrt(),
            max_evaluations: self.max_evaluations.map(|limit| limit / count as f64),
            seed: self.seed.child(index),
            ..self
        }
    }

    /// For the second of two factors, which gets all the tolerance that the first has left.
    pub(crate) fn left_by(&self, first: &Estimate) -> Self {
        let half = self.of_factor(1, 2);
        Self {
            rtol: (self.rtol.powi(2) - first.half_width().powi(2)).sqrt().max(half.rtol),
            ..half
        }
    }

    /// The half-width that `atol` allows a function of that standard deviation.
    pub(crate) fn atol_at(self, deviation: f64) -> f64 {
        self.atol.map_or(f64::INFINITY, |atol| atol.at(deviation))
    }

    /// A seed for tuning, apart from all that the estimate itself uses.
    pub(crate) fn pilot_seed(self) -> Seed {
        self.seed.child(usize::MAX)
    }

    /// The variance of the log value that meets the tolerance. Never 0, since costs divide by it.
    pub(super) fn tolerated_variance(self) -> f64 {
        (self.rtol / student_quantile((REPLICAS - 1) as f64)).powi(2).max(f64::MIN_POSITIVE)
    }

    /// The same, or less if that keeps the usual replicas even.
    pub(crate) fn variance(self) -> f64 {
        self.tolerated_variance().min(even_variance(MAX_VARIANCE, REPLICAS))
    }
}
