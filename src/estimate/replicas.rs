//! A set of independent replicas, and what it says of their mean.

use serde::{Deserialize, Serialize};

use super::component::Component;
use crate::numeric::statistics::{mean_and_variance, median};
use crate::numeric::weights::Tally;

/// The tail index that the error allows for at most; at 1 the mean is infinite.
const STEEPEST_ALLOWANCE: f64 = 0.9;
/// The variance grows by this multiple of the squared skewness of the mean, and at most by
/// [`MAX_SKEW_ALLOWANCE`] of itself. Edgeworth's expansion asks for 1.1 times the true skewness's
/// square, but a sample shows least of it in just the runs that miss.
const SKEW_ALLOWANCE: f64 = 8.0;
const MAX_SKEW_ALLOWANCE: f64 = 0.8;
/// A log is an outlier if it is this many times as far below the median as the greatest is above.
const LOW_OUTLIER: f64 = 1.5;
/// Among fewer logs than this, the upper half can lie close together by chance.
const MIN_FOR_OUTLIERS: usize = 16;
/// Values near 1 that differ by less than this differ by rounding, whose skew means nothing.
const ROUNDING: f64 = 1e-13;

/// One of many independent and unbiased estimates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replica {
    /// The log of the estimate.
    pub log_value: f64,
    /// The log of the most that one weight contributes to it; minus infinity if weights have a
    /// known bound, and so no tail.
    pub log_largest: f64,
    /// What it counts towards the limit on evaluations.
    pub evaluations: f64,
    /// One component for each function whose mean is wanted; usually none. All replicas of an
    /// estimator have equally many, but those of a replica of weight 0 are not read.
    pub vector: Vec<Component>,
}

impl Replica {
    /// A replica that carries no vector.
    pub fn new(log_value: f64, log_largest: f64, evaluations: f64) -> Self {
        Self { log_value, log_largest, evaluations, vector: Vec::new() }
    }

    /// A replica that is a single weight, as that of an annealed chain is.
    pub fn of_one_weight(log_value: f64, evaluations: f64) -> Self {
        Self::new(log_value, log_value, evaluations)
    }

    /// The mean of that many weights, each from one evaluation.
    pub fn of_weights(weights: Tally, count: f64) -> Self {
        Self::new(weights.log_sum() - count.ln(), weights.log_largest - count.ln(), count)
    }

    /// The same replica with that vector.
    pub fn carrying(self, vector: Vec<Component>) -> Self {
        Self { vector, ..self }
    }

    /// One or more replicas as one: the mean of their values, and the weighted mean of their vectors.
    pub fn mean_of(parts: &[Self]) -> Self {
        let mut total = Tally::default();
        let mut log_largest = f64::NEG_INFINITY;
        for part in parts {
            total.merge(Tally::of(part.log_value));
            log_largest = log_largest.max(part.log_largest);
        }
        let log_sum = total.log_sum();
        // If every weight is 0, these and the means are NaN.
        let weighted = parts.iter().map(|part| ((part.log_value - log_sum).exp(), &*part.vector));
        let weighted: Vec<_> = weighted.filter(|(weight, _)| *weight != 0.0).collect();
        let log_count = (parts.len() as f64).ln();
        Self {
            log_value: log_sum - log_count,
            log_largest: log_largest - log_count,
            evaluations: parts.iter().map(|part| part.evaluations).sum(),
            vector: Component::pooled(&weighted),
        }
    }
}

/// What replicas of one effort show. Variances are relative to the squared mean.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// The number of replicas.
    pub count: usize,
    /// The log of their mean.
    pub log_mean: f64,
    /// The variance of one replica.
    pub variance: f64,
    /// The same, or that of their logs where that is above 1. The first saturates when one replica
    /// dominates; the second does not, and it is what more effort divides.
    pub planning_variance: f64,
    /// That of their logs, which is not finite if a replica is 0.
    pub log_variance: f64,
    /// The squared skewness of the mean: near 0 for normal replicas, and 1 if one makes all the spread.
    pub squared_skewness: f64,
    /// The Pareto index of the largest weights.
    pub tail_index: f64,
    /// About what the weights beyond the largest that was met add to the mean, relative to it.
    pub unseen_tail: f64,
}

impl Summary {
    /// Of two or more replicas.
    pub fn of(replicas: &[Replica]) -> Self {
        let count = replicas.len();
        let logs = || replicas.iter().map(|replica| replica.log_value);
        let top = logs().fold(f64::NEG_INFINITY, f64::max);
        if top == f64::NEG_INFINITY {
            return Self {
                count,
                log_mean: top,
                variance: f64::INFINITY,
                planning_variance: f64::INFINITY,
                log_variance: f64::INFINITY,
                squared_skewness: 0.0,
                tail_index: 0.0,
                unseen_tail: 0.0,
            };
        }
        let values: Vec<f64> = logs().map(|log| (log - top).exp()).collect();
        let (mean, variance) = mean_and_variance(values.iter().copied());
        let (log_mean, variance) = (top + mean.ln(), variance / (mean * mean));
        let of_logs = variance_of_logs(&logs().collect::<Vec<_>>(), top);
        // The interval is that of the log, which takes out about as much of a skew to the right as a
        // cube root does. So only the skew that the values and their roots share counts.
        let of_roots =
            skewness(&values.iter().map(|value| value.cbrt()).collect::<Vec<_>>(), ROUNDING);
        let of_values = skewness(&values, ROUNDING);
        let tail = Tail::of(replicas.iter().map(|replica| replica.log_largest));
        Self {
            count,
            log_mean,
            variance,
            planning_variance: if of_logs > 1.0 { of_logs } else { variance },
            log_variance: of_logs,
            squared_skewness: (of_values * of_roots)
                .max(0.0)
                .min(of_values.powi(2))
                .min(of_roots.powi(2)),
            tail_index: tail.index,
            unseen_tail: tail.unseen(log_mean) / count as f64,
        }
    }

    /// The variance of the mean, with allowances for skew and for larger weights than were met.
    pub fn variance_of_mean(&self) -> f64 {
        let skew = skew_allowance(self.squared_skewness);
        (1.0 + skew) * self.variance / self.count as f64 + self.unseen_tail.powi(2)
    }
}

/// With low outliers drawn in: a weight that is all but zero can do no more harm than a zero.
fn variance_of_logs(logs: &[f64], top: f64) -> f64 {
    let middle = median(logs);
    let depth =
        if logs.len() < MIN_FOR_OUTLIERS { f64::INFINITY } else { LOW_OUTLIER * (top - middle) };
    let floor = middle - depth;
    mean_and_variance(logs.iter().map(|&log| if log.is_finite() { log.max(floor) } else { log })).1
}

/// The fraction by which the variance of a mean with that squared skewness is enlarged.
pub fn skew_allowance(squared_skewness: f64) -> f64 {
    (SKEW_ALLOWANCE * squared_skewness).min(MAX_SKEW_ALLOWANCE)
}

/// A Pareto tail, fitted to the largest term of each replica.
#[derive(Clone, Copy, Debug)]
pub struct Tail {
    /// Hill's (1975) estimate of its index.
    pub index: f64,
    /// The log of the record that such a tail would usually set among the terms.
    log_record: f64,
}

impl Tail {
    /// From the logs of those terms. Only the finite ones count.
    pub fn of(logs: impl Iterator<Item = f64>) -> Self {
        let mut logs: Vec<f64> = logs.filter(|log| log.is_finite()).collect();
        let used = ((2.0 * (logs.len() as f64).sqrt()) as usize).min(logs.len() / 3);
        if used == 0 {
            return Self { index: 0.0, log_record: f64::NEG_INFINITY };
        }
        let (above, &mut threshold, _) = logs.select_nth_unstable_by(used, |a, b| b.total_cmp(a));
        let index = above.iter().map(|log| log - threshold).sum::<f64>() / used as f64;
        Self { index, log_record: threshold + index * (used as f64).ln() }
    }

    /// About what the terms beyond the record would add to the sum of all, in the unit of that log.
    pub fn unseen(self, log_unit: f64) -> f64 {
        let index = self.index.min(STEEPEST_ALLOWANCE);
        // Beyond its record a Pareto tail holds k / (1 - k) records' worth. The further factor 6k
        // fades that out for bounded weights, and is what intervals need to cover 94% at k = 1/2.
        let records = 6.0 * index.powi(2) / (1.0 - index);
        records * (self.log_record - log_unit).exp()
    }
}

/// That of the mean of the values; 0 if their deviations have no more than that length.
pub fn skewness(values: &[f64], negligible: f64) -> f64 {
    let (mean, variance) = mean_and_variance(values.iter().copied());
    let length = (variance * (values.len() - 1) as f64).sqrt();
    if length <= negligible {
        return 0.0;
    }
    values.iter().map(|value| ((value - mean) / length).powi(3)).sum()
}
