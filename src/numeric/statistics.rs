//! Summaries of a sample.

/// The sample mean and the unbiased sample variance; NaN if there are too few values.
pub fn mean_and_variance(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(0.0))
}

/// The middle one of some values, or the upper of the two middle ones.
pub fn median(values: &[f64]) -> f64 {
    *values.to_vec().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// The median distance of some values from their median.
pub fn median_deviation(values: &[f64]) -> f64 {
    let center = median(values);
    median(&values.iter().map(|value| (value - center).abs()).collect::<Vec<_>>())
}

/// Whether a bias of that size is a tenth of the standard error that the tolerance allows, or less.
pub fn is_negligible(bias: f64, rtol: f64) -> bool {
    20.0 * bias <= rtol
}
