//! Hides from the fit the rows that all but repeat an earlier one.
//!
//! The earlier row's stage is cut exactly, and leaves such a row next to nothing to cut. Its site would
//! only narrow that stage a second time, and every such cluster would multiply the weights' variance.

use std::borrow::Cow;

use super::ordering::Staircase;
use crate::body::Slabs;
use crate::numeric::interval::Interval;
use crate::numeric::linalg::{column, product, transposed, view};
use crate::{Result, Run};

/// A copy differs from its original by less than this share of the original's spread within its limits.
const NEAR: f64 = 0.1;

/// The staircase's slabs, with no limits on the near copies of its pivots.
pub fn without_near_copies<'a>(staircase: &'a Staircase, run: &Run) -> Result<Cow<'a, Slabs>> {
    let slabs = &staircase.slabs;
    let pivots: Vec<usize> = (0..staircase.rank()).map(|stage| staircase.pivot_of(stage)).collect();
    let may_be_copy =
        |&row: &usize| !staircase.is_pivot(row) || staircase.own_deviation(row) < NEAR;
    let candidates: Vec<usize> = (0..slabs.intervals.len()).filter(may_be_copy).collect();
    let mut hidden = Cow::Borrowed(slabs);
    if candidates.is_empty() {
        return Ok(hidden);
    }
    let originals = slabs.normals.select_columns(&pivots);
    let copies = slabs.normals.select_columns(&candidates);
    let correlations = product(transposed(&originals), view(&copies), run)?;
    let limits = |row: usize| staircase.limits_at(row, 1.0);
    for (index, &row) in candidates.iter().enumerate() {
        let mut earlier =
            pivots.iter().zip(column(&correlations, index)).take_while(|(pivot, _)| **pivot < row);
        let repeats = |(&pivot, &correlation): (&usize, &f64)| {
            // With unlike shifts, two limits that agree at one scale are far apart at others.
            (staircase.shift(row) - correlation * staircase.shift(pivot)).abs() < NEAR
                && !hidden.intervals[pivot].is_line()
                && is_near_copy(limits(row), limits(pivot), correlation)
        };
        if earlier.any(repeats) {
            hidden.to_mut().intervals[row] = Interval::LINE;
        }
    }
    Ok(hidden)
}

/// Whether a unit row with the limits `own` cuts little from what another, of that correlation, leaves.
fn is_near_copy(own: Interval, original: Interval, correlation: f64) -> bool {
    let residual = ((1.0 - correlation) * (1.0 + correlation)).max(0.0).sqrt();
    if residual >= NEAR {
        return false;
    }
    let distance = original.lower.max(-original.upper);
    // The deviation of a uniform on a narrow interval, or of an exponential in a tail.
    let spread = (original.width / 12f64.sqrt()).min(1.0 / distance.max(1.0));
    let own = own.standardized(0.0, correlation);
    residual < NEAR * spread
        && own.lower <= original.lower + residual
        && own.upper >= original.upper - residual
}
