//! What linear constraints say about the ranges of their variables, taken one at a time.

use crate::numeric::sparse::SparseRow;
use crate::{Result, Run};

/// Enough for a bound to cross a metabolic network; later sweeps gain little.
const MAX_SWEEPS: usize = 40;
/// A sweep is worth repeating if it cut some range to this share.
const PROGRESS: f64 = 0.9;
/// The rounding error of a short sum, as a share of its absolute terms.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// The lower and upper limit of each variable.
pub type Ranges = Vec<[f64; 2]>;

pub const NO_BOUNDS: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// The end of a range at which a term with this coefficient is least.
fn least_end(coefficient: f64) -> usize {
    usize::from(coefficient < 0.0)
}

/// The least value of some terms over the ranges.
#[derive(Clone, Copy, Default)]
struct Least {
    value: f64,
    /// The sum of the terms' absolute values there.
    size: f64,
}

impl Least {
    fn of_term(&(column, coefficient): &(usize, f64), ranges: &Ranges) -> Self {
        let value =
            coefficient * ranges.get(column).map_or(1.0, |ends| ends[least_end(coefficient)]);
        Self { value, size: value.abs() }
    }

    fn plus(self, other: Self) -> Self {
        Self { value: self.value + other.value, size: self.size + other.size }
    }
}

/// Calls `visit(range, end, limit, rounding)` for each finite limit that `row <= 0` implies.
fn implied_limits(
    row: &SparseRow,
    ranges: &mut Ranges,
    mut visit: impl FnMut(&mut [f64; 2], usize, f64, f64),
) {
    if row.iter().filter(|term| Least::of_term(term, ranges).size.is_infinite()).nth(1).is_some() {
        return;
    }
    // Sums from both ends, because taking a huge term off the total would lose the small ones.
    let mut after = vec![Least::default(); row.len() + 1];
    for (at, term) in row.iter().enumerate().rev() {
        after[at] = after[at + 1].plus(Least::of_term(term, ranges));
    }
    let mut before = Least::default();
    for (at, term @ &(column, coefficient)) in row.iter().enumerate() {
        let Least { value: rest, size } = before.plus(after[at + 1]);
        before = before.plus(Least::of_term(term, ranges));
        if let Some(range) = ranges.get_mut(column).filter(|_| size.is_finite()) {
            let rounding = ROUNDING * size / coefficient.abs();
            visit(range, 1 - least_end(coefficient), -rest / coefficient, rounding);
        }
    }
}

/// The sign that points out of a range at each end.
pub const OUTWARD: [f64; 2] = [-1.0, 1.0];

/// Narrows the ranges by the rows `row <= 0`. Returns `None` if they seem to contradict.
pub fn narrow(rows: &[SparseRow], mut ranges: Ranges, run: &Run) -> Result<Option<Ranges>> {
    for _ in 0..MAX_SWEEPS {
        run.check()?;
        let mut progress = false;
        let mut crossed = false;
        for row in rows {
            implied_limits(row, &mut ranges, |range, end, limit, rounding| {
                let limit = limit + OUTWARD[end] * rounding;
                if OUTWARD[end] * (range[end] - limit) > 0.0 {
                    let width = range[1] - range[0];
                    let was_infinite = range[end].is_infinite();
                    range[end] = limit;
                    progress |= was_infinite || range[1] - range[0] < PROGRESS * width;
                    crossed |= range[0] > range[1];
                }
            });
        }
        if crossed {
            return Ok(None);
        }
        if !progress {
            break;
        }
    }
    Ok(Some(ranges))
}

/// Makes infinite each bound that follows from one row and the bounds that remain.
pub fn drop_implied(rows: &[SparseRow], mut bounds: Ranges) -> Ranges {
    for row in rows {
        implied_limits(row, &mut bounds, |range, end, limit, rounding| {
            if range[0] < range[1] && OUTWARD[end] * (limit - range[end]) <= rounding {
                range[end] = OUTWARD[end] * f64::INFINITY;
            }
        });
    }
    bounds
}

/// A power of two for each variable that changes with its unit: the width of its range if that is
/// finite, or else a size at which it matters in the rows that it shares with known sizes.
pub fn typical_scales(rows: &[SparseRow], ranges: &Ranges, run: &Run) -> Result<Vec<f64>> {
    let known = |size: f64| (size > 0.0 && size.is_finite()).then_some(size);
    let width = |&[low, high]: &[f64; 2]| known(if low < high { high - low } else { low.abs() });
    let mut scales: Vec<Option<f64>> = ranges.iter().map(width).chain([Some(1.0)]).collect();
    let mut waiting: Vec<&SparseRow> = rows.iter().collect();
    let own_size = |column: usize| ranges[column].iter().find_map(|end| known(end.abs()));
    while !waiting.is_empty() {
        run.check()?;
        let mut exponent_sums = vec![0.0; scales.len()];
        let mut voters = vec![0.0; scales.len()];
        let count = waiting.len();
        waiting.retain(|row| {
            let sizes = row.iter().filter_map(|&(column, a)| Some(scales[column]? * a.abs()));
            let Some(size) = sizes.reduce(f64::max) else { return !row.is_empty() };
            for &(column, a) in row.iter().filter(|term| scales[term.0].is_none()) {
                // The exponent alone is accurate enough, and far cheaper than a logarithm.
                // Its bias is 1023, and it lacks half a unit on average.
                let exponent = ((size / a.abs()).to_bits() >> 52) as f64 - 1022.5;
                exponent_sums[column] += exponent;
                voters[column] += 1.0;
            }
            false
        });
        for (column, scale) in scales.iter_mut().enumerate() {
            *scale = scale.or_else(|| known(f64::exp2(exponent_sums[column] / voters[column])));
        }
        if waiting.len() == count {
            // A cone has no size of its own.
            let (column, _) = waiting[0][0];
            scales[column] = own_size(column).or(Some(1.0));
        }
    }
    let scale = |column: usize| scales[column].or_else(|| own_size(column)).unwrap_or(1.0);
    Ok((0..ranges.len()).map(|column| scale(column).log2().floor().exp2()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_narrows_ranges_and_makes_bounds_redundant() {
        let rows = [vec![(0, 1.0), (1, 1e-6), (2, -1.0)]];
        let run = Run::new(1);
        let bounds = vec![[0.0, 1.0], [0.0, 1e30]];
        let ranges = narrow(&rows, bounds.clone(), &run).unwrap().unwrap();
        assert!((ranges[1][1] - 1e6).abs() < 1e-6);
        assert_eq!(typical_scales(&rows, &ranges, &run).unwrap(), [1.0, 524_288.0]);
        assert_eq!(drop_implied(&rows, bounds), [[0.0, f64::INFINITY]; 2]);
        assert!(narrow(&rows, vec![[2.0, 3.0], [0.0, 1.0]], &run).unwrap().is_none());
    }
}
