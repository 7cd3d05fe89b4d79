//! Chooses the order of the rows, one pivot of a factorisation at a time.

use crate::numeric::interval::Interval;
use crate::numeric::moments::Moments;
use crate::numeric::normal::log_masses;
use crate::numeric::pivoted::{Factorization, Row, argmax};
use crate::{Result, Run};

/// The log of the factor in strength that a full correlation with the last pivot makes up for.
const NEIGHBOUR_BONUS: f64 = 3.0;
/// The error that rounding leaves in a unit normal, and in its reflections.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// How to choose the next pivot.
pub enum Pivots<'a> {
    /// The least conditional probability, at the truncated means so far (Genz 1992).
    LeastLikely,
    /// The same, once the row of this index has gone first.
    LeastLikelyAfter(usize),
    /// The strongest row, by its site's share of its precision, with a strong preference for
    /// rows that depend on the last pivot. The rows that are no pivots then close soon after their
    /// variables are drawn, while resampling can still mend those.
    Neighbours(&'a [f64]),
    /// The open row with the lowest of these places.
    Given(&'a [usize]),
}

/// Whether the rounding of the normals explains what the pivots leave of the row at `position`.
///
/// The row is nearly a combination of the pivots, and each brings its rounding with its weight.
/// The pivot of stage `k` is at `starts[k]`.
fn is_rounding(from: &impl Factorization, rows: &[Row], position: usize, starts: &[usize]) -> bool {
    let least = rows[position].variance / (ROUNDING * ROUNDING);
    let mut squares = rows[position].whole_variance;
    if least <= squares {
        return true;
    }
    let mut rest: Vec<f64> =
        (0..starts.len()).map(|stage| from.coefficient(position, stage)).collect();
    for (stage, &pivot) in starts.iter().enumerate().rev() {
        let weight = rest[stage] / from.coefficient(pivot, stage);
        squares += weight * weight * rows[pivot].whole_variance;
        for (earlier, entry) in rest[..stage].iter_mut().enumerate() {
            *entry -= weight * from.coefficient(pivot, earlier);
        }
    }
    least <= squares
}

/// Orders the rows by stage and returns the end of each stage.
pub fn pivot<F: Factorization>(
    factorization: &mut F,
    rows: &mut [Row],
    intervals: &[Interval],
    pivots: &Pivots,
    run: &Run,
) -> Result<Vec<usize>> {
    let conditional = |row: &Row| intervals[row.index].standardized(row.mean, row.variance.sqrt());
    // Normals that a fit has whitened carry more rounding than their own.
    let weighs_rounding = !F::GIVES_UP_IF_SINGULAR && !matches!(pivots, Pivots::Neighbours(_));
    let mut starts = Vec::new();
    let mut ends = Vec::new();
    let mut done = 0;
    let mut limits = Vec::with_capacity(rows.len());
    let mut masses = vec![0.0; rows.len()];
    while done < rows.len() {
        run.check()?;
        let open = rows[done..].iter();
        let best = done
            + match pivots {
                Pivots::Neighbours(strengths) => argmax(open.map(|row| {
                    let correlation = row.coefficient.abs() / row.whole_variance.sqrt();
                    strengths[row.index].ln() + NEIGHBOUR_BONUS * correlation.sqrt()
                })),
                Pivots::Given(places) => argmax(open.map(|row| -(places[row.index] as f64))),
                &Pivots::LeastLikelyAfter(first) if done == 0 => first,
                Pivots::LeastLikely | Pivots::LeastLikelyAfter(_) => {
                    limits.clear();
                    limits.extend(open.map(conditional));
                    log_masses(&limits, &mut masses[done..]);
                    argmax(masses[done..].iter().map(|mass| -mass))
                }
            };
        rows.swap(done, best);
        factorization.swap(done, best);
        let Interval { lower, upper, .. } = conditional(&rows[done]);
        let mean = Moments::of_cut_gaussian(0.0, 1.0, lower, upper).mean;
        let mean = if mean.is_finite() { mean } else { lower.max(upper.min(0.0)) };
        factorization.eliminate(ends.len(), done, rows, run)?;
        let mean = mean * rows[done].coefficient.signum();
        starts.push(done);
        done += 1;
        let open = done..rows.len();
        for position in open {
            let row = &mut rows[position];
            row.mean += row.coefficient * mean;
            let is_short = row.variance <= F::SPANNED * row.whole_variance;
            if is_short && (!weighs_rounding || is_rounding(factorization, rows, position, &starts))
            {
                rows.swap(done, position);
                factorization.swap(done, position);
                done += 1;
            }
        }
        ends.push(done);
        if F::GIVES_UP_IF_SINGULAR && done > ends.len() {
            break;
        }
    }
    Ok(ends)
}
