//! Counts the rows that make nearly the same cut.
//!
//! Expectation propagation takes each of `k` copies of a row for a cut of its own, and its fit gets
//! narrower without end as `k` grows (Cunningham, Hennig and Lacoste-Julien 2011).

use super::Fit;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::{columns, set_product, transposed};
use crate::numeric::random::{Seed, uniform};
use crate::{Result, Run};

/// Up to this many rows are all compared. Of more, a sample keeps the cost near that of one sweep.
const MIN_SAMPLE: usize = 128;
/// The rows whose correlations are formed as one product.
const AT_ONCE: usize = 256;
/// A site with a smaller share of its row's precision changes nothing.
const IDLE: f64 = 1e-9;

/// What decides whether two rows make the same cut.
#[derive(Clone, Copy)]
struct RowCut {
    /// One over the row's deviation under the fit.
    scale: f64,
    /// The site's share of the row's precision.
    strength: f64,
    /// See [`Interval::side`].
    side: f64,
}

impl RowCut {
    fn new(fit: &Fit, row: usize, interval: Interval) -> Self {
        let variance = fit.variance(row);
        Self {
            scale: variance.powf(-0.5),
            strength: fit.sites[row].precision * variance,
            side: interval.standardized(fit.sites[row].center, variance.sqrt()).side(),
        }
    }

    /// How much of the other's strength repeats this one's. The eighth power of the correlation is
    /// about the chance that a point beyond one limit is beyond the other too.
    fn repeated(self, other: Self, product: f64) -> f64 {
        let correlation = product * self.scale * other.scale;
        let same_side = 1.0 - (self.side - correlation.signum() * other.side).abs() / 2.0;
        correlation.powi(8) * same_side * self.strength.min(other.strength)
    }
}

/// For each row, about how many others make the same cut.
pub fn copies(fit: &Fit, intervals: &[Interval], run: &Run) -> Result<Vec<f64>> {
    let (dim, rows) = fit.whitened.shape();
    let cuts: Vec<RowCut> = (0..rows).map(|row| RowCut::new(fit, row, intervals[row])).collect();
    // Strong rows are the likeliest to be compared, and each counts for those left out.
    let total: f64 = cuts.iter().map(|cut| cut.strength).sum();
    let wanted = MIN_SAMPLE.max(dim / 2) as f64;
    let chance = |row: usize| match rows <= MIN_SAMPLE {
        true => 1.0,
        false => (wanted * cuts[row].strength / total).min(1.0),
    };
    let stream = &mut Seed::PREPARATION.stream();
    let sample: Vec<usize> = (0..rows).filter(|&row| uniform(stream) < chance(row)).collect();
    let mut counts = vec![0.0; rows];
    if sample.is_empty() {
        return Ok(counts);
    }
    let others: Vec<_> = sample.iter().map(|&row| (row, cuts[row], 1.0 / chance(row))).collect();
    let normals = fit.whitened.select_columns(&sample);
    let mut products = Vec::new();
    for first in (0..rows).step_by(AT_ONCE) {
        run.check()?;
        let count = AT_ONCE.min(rows - first);
        products.resize(sample.len() * count, 0.0);
        let own = columns(&fit.whitened.as_slice()[first * dim..][..count * dim], dim, count);
        set_product(&mut products, transposed(&normals), own);
        for (row, products) in (first..).zip(products.chunks_exact(sample.len())) {
            let pairs = others.iter().zip(products).filter(|((other, ..), _)| *other != row);
            let repeated: f64 = pairs
                .map(|((_, cut, weight), &product)| weight * cuts[row].repeated(*cut, product))
                .sum();
            counts[row] = repeated / cuts[row].strength.max(IDLE);
        }
    }
    Ok(counts)
}
