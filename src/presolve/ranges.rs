//! What linear constraints say about the ranges of their variables, taken one at a time.

use super::elimination::SparseRow;
use crate::{Result, Run};

/// Enough for a bound to cross a metabolic network; later sweeps gain little.
const MAX_SWEEPS: usize = 40;
/// A sweep is worth repeating if it cut some range to this share.
const PROGRESS: f64 = 0.9;
/// The rounding error of a short sum, as a share of its absolute terms.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// The lower and upper limit of each variable.
pub type Ranges = Vec<[f64; 2]>;

/// The end of a range at which a term with this coefficient is least.
fn least_end(coefficient: f64) -> usize {
    usize::from(coefficient < 0.0)
}

/// A term's least value and that value's size.
fn least_term(&(column, coefficient): &(usize, f64), ranges: &Ranges) -> (f64, f64) {
    let least = coefficient * ranges.get(column).map_or(1.0, |ends| ends[least_end(coefficient)]);
    (least, least.abs())
}

fn add(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0 + b.0, a.1 + b.1)
}

/// Calls `visit(range, end, limit, rounding)` for each finite limit that `form <= 0` implies.
fn implied_limits(
    form: &SparseRow,
    ranges: &mut Ranges,
    mut visit: impl FnMut(&mut [f64; 2], usize, f64, f64),
) {
    if form.iter().filter(|term| least_term(term, ranges).1.is_infinite()).nth(1).is_some() {
        return;
    }
    // Sums from both ends, because taking a huge term off the total would lose the small ones.
    let mut after = vec![(0.0, 0.0); form.len() + 1];
    for (at, term) in form.iter().enumerate().rev() {
        after[at] = add(after[at + 1], least_term(term, ranges));
    }
    let mut before = (0.0, 0.0);
    for (at, term @ &(column, coefficient)) in form.iter().enumerate() {
        let (rest, size) = add(before, after[at + 1]);
        before = add(before, least_term(term, ranges));
        if let Some(range) = ranges.get_mut(column).filter(|_| size.is_finite()) {
            let rounding = ROUNDING * size / coefficient.abs();
            visit(range, 1 - least_end(coefficient), -rest / coefficient, rounding);
        }
    }
}

/// The sign that points out of a range at each end.
const OUTWARD: [f64; 2] = [-1.0, 1.0];

/// Narrows the ranges by the rows `form <= 0`. Returns `None` if they seem to contradict.
pub fn narrow(rows: &[SparseRow], mut ranges: Ranges, run: &Run) -> Result<Option<Ranges>> {
    for _ in 0..MAX_SWEEPS {
        run.check()?;
        let (mut progress, mut crossed) = (false, false);
        for form in rows {
            implied_limits(form, &mut ranges, |range, end, limit, rounding| {
                let limit = limit + OUTWARD[end] * rounding;
                if OUTWARD[end] * (range[end] - limit) > 0.0 {
                    let (width, was_infinite) = (range[1] - range[0], range[end].is_infinite());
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
    for form in rows {
        implied_limits(form, &mut bounds, |range, end, limit, rounding| {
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
        let mut votes = vec![(0.0, 0.0); scales.len()];
        let count = waiting.len();
        waiting.retain(|form| {
            let sizes = form.iter().filter_map(|&(column, a)| Some(scales[column]? * a.abs()));
            let Some(size) = sizes.reduce(f64::max) else { return !form.is_empty() };
            for &(column, a) in form.iter().filter(|term| scales[term.0].is_none()) {
                // The exponent alone is accurate enough, and far cheaper than a logarithm.
                let exponent = ((size / a.abs()).to_bits() >> 52) as f64 - 1022.5;
                votes[column] = add(votes[column], (exponent, 1.0));
            }
            false
        });
        for (scale, (sum, voters)) in scales.iter_mut().zip(votes) {
            *scale = scale.or_else(|| known((sum / voters).exp2()));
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
        let (rows, run) = ([vec![(0, 1.0), (1, 1e-6), (2, -1.0)]], Run::new(1));
        let bounds = vec![[0.0, 1.0], [0.0, 1e30]];
        let ranges = narrow(&rows, bounds.clone(), &run).unwrap().unwrap();
        assert!((ranges[1][1] - 1e6).abs() < 1e-6);
        assert_eq!(typical_scales(&rows, &ranges, &run).unwrap(), [1.0, 524_288.0]);
        assert_eq!(drop_implied(&rows, bounds), [[0.0, f64::INFINITY]; 2]);
        assert!(narrow(&rows, vec![[2.0, 3.0], [0.0, 1.0]], &run).unwrap().is_none());
    }
}
