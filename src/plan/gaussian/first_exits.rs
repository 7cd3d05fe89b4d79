//! The probability of being outside a box, as a sum over which limit is the first to be broken.
//!
//! Each term is a box: one row is beyond its limit, and the rows before it are within theirs.

use super::{Solver, noncentral};
use crate::Result;
use crate::boxes::Event;
use crate::estimate::Estimate;
use crate::estimate::driver::Goal;
use crate::estimate::union::Limit;

/// No term is asked for a looser tolerance than this, at which error bars are tested.
const LOOSEST: f64 = 0.1;

/// The limits that need a box. Of a symmetric event, each stands for its mirror image too.
pub fn terms(event: &Event) -> Vec<Limit> {
    let mut limits = Limit::all(&event.intervals, event.noncentrality.as_ref());
    if event.is_symmetric() {
        limits.retain(|limit| limit.sign > 0.0);
    }
    limits
}

/// The tolerance of a term that is at most `bound`, after terms that sum to `earlier`; both are logs.
///
/// For terms `p` with partial sums `S`, `Σ p² (1 + 2 S / p) = (Σ p)²`. So independent errors of these
/// relative sizes make at most `rtol` of the whole.
fn tolerance(rtol: f64, earlier: f64, bound: f64) -> f64 {
    (rtol * (1.0 + 2.0 * (earlier - bound).exp()).sqrt()).min(LOOSEST).max(rtol)
}

impl Solver<'_> {
    pub(super) fn by_first_exit(&self, event: &Event, goal: Goal) -> Result<Estimate> {
        let df = event.effective_df();
        let with_bound = |limit: Limit| Ok((limit, limit.log_probability(df)?));
        let mut terms: Vec<_> = terms(event).into_iter().map(with_bound).collect::<Result<_>>()?;
        // The likeliest limits come first, so that most of the sum is in the smallest boxes.
        terms.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let mut rows = Vec::new();
        let mut sum = Estimate::exact(f64::NEG_INFINITY);
        for (index, &(limit, bound)) in terms.iter().enumerate() {
            let left = terms.len() - index;
            if bound + (left as f64).ln() < sum.log_value + (f64::EPSILON / 4.0).ln() {
                break;
            }
            // A row's two limits are never both broken, so the whole row can stand for its first.
            if !rows.contains(&limit.row) {
                rows.push(limit.row);
            }
            let place = rows.iter().position(|&row| row == limit.row).expect("it was just added");
            let mut term = event.select(&rows[..=place]);
            term.intervals[place] = limit.beyond();
            let rtol = tolerance(goal.rtol, sum.log_value, bound);
            let solver = Solver { run: &self.run.shared_by(left), ..*self };
            sum =
                sum.plus(solver.inside(term, Goal { rtol, ..goal.of_factor(index, terms.len()) })?);
        }
        if event.is_symmetric() {
            sum = sum.scaled(2f64.ln());
        }
        let forbidden = noncentral::forbidden(event.scale_limits(), df)?;
        Ok(forbidden.map_or(sum, |forbidden| sum.plus(forbidden)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_errors_of_the_terms_make_up_the_tolerance() {
        let mut sum = 0.0_f64;
        let mut variance = 0.0;
        for term in [0.5_f64, 0.01, 0.3, 0.002, 0.1] {
            variance += (term * tolerance(1e-3, sum.ln(), term.ln())).powi(2);
            sum += term;
        }
        assert!((variance.sqrt() / sum - 1e-3).abs() < 1e-15);
    }
}
