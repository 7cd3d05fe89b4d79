//! The weighted means of the vectors that replicas carry, and their errors.
//!
//! With weights `p` that sum to 1, a component's ratio is `r = Σ pᵢ mᵢ`. Leaving out replica `i` moves
//! it by `pᵢ (r - mᵢ) / (1 - pᵢ)`, and the spread of those moves is the jackknife's variance. The delta
//! method drops the denominator, and so understates the error where one weight is large.
//!
//! A weight times a function has a heavier tail than the weight alone, so each component has a tail
//! of its own fitted. With only that of the weights, the intervals of `x²` covered 89% under Pareto
//! weights of index 0.3, and 68% at 0.5.

use crate::estimate::component::Component;
use crate::estimate::replicas::{Replica, Tail, skew_allowance, skewness};
use crate::numeric::statistics::mean_and_variance;

/// The mean of one function under the normalised integrand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    /// The mean. It is NaN if every weight is 0.
    pub value: f64,
    /// Its standard error, with the degrees of freedom of the integral's.
    pub stderr: f64,
    /// The function's own standard deviation.
    pub deviation: f64,
}

/// What replicas of one effort show of one component.
#[derive(Clone, Copy, Debug)]
pub struct RatioSummary {
    pub value: f64,
    /// The function's own standard deviation.
    pub deviation: f64,
    /// The jackknife's variance of the value.
    pub variance: f64,
    /// As [`crate::estimate::replicas::Summary::squared_skewness`].
    pub squared_skewness: f64,
    /// About how far the points that pull more than any that was met would move the value.
    pub unseen_tail: f64,
}

impl RatioSummary {
    /// One for each component of two or more replicas.
    pub fn of(replicas: &[Replica]) -> Vec<Self> {
        if replicas[0].vector.is_empty() {
            return Vec::new();
        }
        let pooled = Replica::mean_of(replicas);
        let count = replicas.len() as f64;
        let weight_of = |replica: &Replica| (replica.log_value - pooled.log_value).exp() / count;
        let weights: Vec<f64> = replicas.iter().map(weight_of).collect();
        // A replica of weight 0 moves nothing, and its vector is not read.
        let parts: Vec<(f64, f64, &[Component])> = (weights.iter().zip(replicas))
            .filter(|(weight, _)| **weight != 0.0)
            .map(|(&weight, replica)| (weight, weight / (1.0 - weight), replica.vector.as_slice()))
            .collect();
        let mut moves = vec![0.0; replicas.len()];
        let summary = |(index, whole): (usize, &Component)| {
            for (moved, (_, leverage, vector)) in moves.iter_mut().zip(&parts) {
                *moved = leverage * (whole.mean - vector[index].mean);
            }
            let (_, variance_of_moves) = mean_and_variance(moves.iter().copied());
            let pulls = parts
                .iter()
                .map(|(weight, _, vector)| weight * vector[index].strongest.pull(whole.mean));
            Self {
                value: whole.mean,
                deviation: whole.variance.sqrt(),
                variance: variance_of_moves * (count - 1.0).powi(2) / count,
                squared_skewness: skewness(&moves, 0.0).powi(2),
                unseen_tail: Tail::of(pulls.filter(|&pull| pull > 0.0).map(f64::ln)).unseen(0.0),
            }
        };
        pooled.vector.iter().enumerate().map(summary).collect()
    }

    /// The variance with allowances for skew, and for stronger pulls than were met.
    pub fn variance_with_allowances(&self) -> f64 {
        (1.0 + skew_allowance(self.squared_skewness)) * self.variance + self.unseen_tail.powi(2)
    }
}
