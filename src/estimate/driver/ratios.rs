//! The weighted means of the vectors that replicas carry, and their errors.
//!
//! With weights `p` that sum to 1, a component's ratio is `r = Σ pᵢ mᵢ`. Leaving out replica `i` moves
//! it by `pᵢ (r - mᵢ) / (1 - pᵢ)`, and the spread of those moves is the jackknife's variance. The delta
//! method drops the denominator, and so understates the error where one weight is large.
//!
//! A weight times a function has a heavier tail than the weight alone, so each component has a tail
//! of its own fitted. With only that of the weights, the intervals of `x²` covered 89% under Pareto
//! weights of index 0.3, and 68% at 0.5.

use itertools::izip;

use crate::estimate::component::Component;
use crate::estimate::replicas::{Replica, Tail, skew_allowance};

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
        let mut all_moves = vec![Moves::default(); pooled.vector.len()];
        for replica in replicas {
            // A replica of weight 0 moves nothing, and its vector is not read.
            let weight = weight_of(replica);
            if weight != 0.0 {
                for (moves, part, whole) in izip!(&mut all_moves, &replica.vector, &pooled.vector) {
                    moves.add(weight, part, whole.mean);
                }
            }
        }
        let summary = |(moves, whole): (Moves, &Component)| {
            let [first, second, third] = moves.powers;
            // The moves all but cancel, so their plain powers lose no digits.
            let mean = first / count;
            let squares = second - mean * first;
            let cubes = third - mean * (3.0 * second - 2.0 * mean * first);
            let skewness = if squares > 0.0 { cubes / squares / squares.sqrt() } else { 0.0 };
            Self {
                value: whole.mean,
                deviation: whole.variance.sqrt(),
                variance: squares.abs() * (count - 1.0) / count,
                squared_skewness: skewness.powi(2),
                unseen_tail: Tail::of(moves.log_pulls.into_iter()).unseen(0.0),
            }
        };
        all_moves.into_iter().zip(&pooled.vector).map(summary).collect()
    }

    /// The variance with allowances for skew, and for stronger pulls than were met.
    pub fn variance_with_allowances(&self) -> f64 {
        (1.0 + skew_allowance(self.squared_skewness)) * self.variance + self.unseen_tail.powi(2)
    }
}

/// What each replica does to one ratio.
#[derive(Clone, Default)]
struct Moves {
    /// The sums of the first three powers of the move from leaving it out.
    powers: [f64; 3],
    /// Of its strongest point, if that pulls at all.
    log_pulls: Vec<f64>,
}

impl Moves {
    #[inline(always)]
    fn add(&mut self, weight: f64, part: &Component, ratio: f64) {
        let moved = weight / (1.0 - weight) * (ratio - part.mean);
        self.powers[0] += moved;
        self.powers[1] += moved * moved;
        self.powers[2] += moved * moved * moved;
        let pull = weight * part.strongest.pull(ratio);
        if pull > 0.0 {
            self.log_pulls.push(pull.ln());
        }
    }
}
