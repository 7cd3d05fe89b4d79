//! A set of independent replicas, and what it says of their mean.

use serde::{Deserialize, Serialize};

use crate::numeric::statistics::mean_and_variance;

/// The tail index that the error allows for at most; at 1 the mean is infinite.
const STEEPEST_ALLOWANCE: f64 = 0.9;
/// The variance grows by this multiple of the squared skewness of the mean, and at most by
/// [`MAX_SKEW_ALLOWANCE`] of itself. Edgeworth's expansion asks for 1.1 times the true skewness's
/// square, but a sample shows least of it in just the runs that miss.
const SKEW_ALLOWANCE: f64 = 8.0;
const MAX_SKEW_ALLOWANCE: f64 = 0.8;

/// One of many independent and unbiased estimates.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Replica {
    /// The log of the estimate.
    pub log_value: f64,
    /// The log of the most that one weight contributes to it; minus infinity if weights have a
    /// known bound, and so no tail.
    pub log_largest: f64,
    /// What it counts towards the limit on evaluations.
    pub evaluations: f64,
}

impl Replica {
    /// A replica that is a single weight, as that of an annealed chain is.
    pub fn of_one_weight(log_value: f64, evaluations: f64) -> Self {
        Self { log_value, log_largest: log_value, evaluations }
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
                squared_skewness: 0.0,
                tail_index: 0.0,
                unseen_tail: 0.0,
            };
        }
        let values: Vec<f64> = logs().map(|log| (log - top).exp()).collect();
        let (mean, variance) = mean_and_variance(values.iter().copied());
        let (log_mean, variance) = (top + mean.ln(), variance / (mean * mean));
        let of_logs = mean_and_variance(logs()).1;
        // The interval is that of the log, which takes out about as much of a skew to the right as a
        // cube root does. So only the skew that the values and their roots share counts.
        let of_roots = skewness(&values.iter().map(|value| value.cbrt()).collect::<Vec<_>>());
        let of_values = skewness(&values);
        let (tail_index, log_record) = tail(replicas);
        let steepness = tail_index.min(STEEPEST_ALLOWANCE);
        // Beyond its record a Pareto tail holds k / (1 - k) records' worth. The further factor 6k
        // fades that out for bounded weights, and is what intervals need to cover 94% at k = 1/2.
        let records = 6.0 * steepness.powi(2) / (1.0 - steepness);
        Self {
            count,
            log_mean,
            variance,
            planning_variance: if of_logs > 1.0 { of_logs } else { variance },
            squared_skewness: (of_values * of_roots)
                .max(0.0)
                .min(of_values.powi(2))
                .min(of_roots.powi(2)),
            tail_index,
            unseen_tail: records * (log_record - log_mean).exp() / count as f64,
        }
    }

    /// The variance of the mean, with allowances for skew and for larger weights than were met.
    pub fn variance_of_mean(&self) -> f64 {
        let skew = (SKEW_ALLOWANCE * self.squared_skewness).min(MAX_SKEW_ALLOWANCE);
        (1.0 + skew) * self.variance / self.count as f64 + self.unseen_tail.powi(2)
    }
}

/// Hill's (1975) estimate of the tail index from the replicas' largest weights, and the log of the
/// record that such a tail would usually set among them.
fn tail(replicas: &[Replica]) -> (f64, f64) {
    let mut logs: Vec<f64> = replicas.iter().map(|replica| replica.log_largest).collect();
    logs.retain(|log| log.is_finite());
    let used = ((2.0 * (logs.len() as f64).sqrt()) as usize).min(logs.len() / 3);
    if used == 0 {
        return (0.0, f64::NEG_INFINITY);
    }
    let (above, &mut threshold, _) = logs.select_nth_unstable_by(used, |a, b| b.total_cmp(a));
    let index = above.iter().map(|log| log - threshold).sum::<f64>() / used as f64;
    (index, threshold + index * (used as f64).ln())
}

/// That of the mean of the values.
fn skewness(values: &[f64]) -> f64 {
    let (mean, variance) = mean_and_variance(values.iter().copied());
    let length = (variance * (values.len() - 1) as f64).sqrt();
    // Differences in the last digits are rounding, of any shape.
    if length < 1e-13 {
        return 0.0;
    }
    values.iter().map(|value| ((value - mean) / length).powi(3)).sum()
}
