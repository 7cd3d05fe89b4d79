//! The probability of being outside a box, as a sum over which limit is the first to be broken.
//!
//! Each term is a box: one row is beyond its limit, and the rows before it are within theirs.

use super::complement::after_look;
use super::{Solver, noncentral};
use crate::Result;
use crate::boxes::Event;
use crate::estimate::driver::Goal;
use crate::estimate::union::Limit;
use crate::estimate::{Estimate, Method};
use crate::plan::choice::boxes;
use crate::quadrature::MAX_RANK;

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
    /// For an event whose rows have that `rank`.
    pub(super) fn by_first_exit(&self, event: &Event, rank: usize, goal: Goal) -> Result<Estimate> {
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
            let mut solver = Solver { run: &self.run.shared_by(left), ..*self };
            if place + 1 >= MAX_RANK && boxes::samples_first_exits(rank, df) {
                solver.request.options.method.get_or_insert(Method::Sequential);
            }
            let own = goal.of_factor(index, terms.len());
            let goal = Goal { rtol: goal.rtol, ..own };
            sum = sum.plus(solver.one_exit(term, sum.log_value, bound, goal)?);
        }
        if event.is_symmetric() {
            sum = sum.scaled(2f64.ln());
        }
        let forbidden = noncentral::forbidden(event.scale_limits(), df)?;
        Ok(forbidden.map_or(sum, |forbidden| sum.plus(forbidden)))
    }

    /// A term that is at most `bound`, to its share of the goal of a sum that has reached `earlier`.
    fn one_exit(&self, term: Event, earlier: f64, bound: f64, goal: Goal) -> Result<Estimate> {
        let within = |bound| Goal { rtol: tolerance(goal.rtol, earlier, bound), ..goal };
        if term.intervals.len() < MAX_RANK || within(bound).rtol >= LOOSEST / 2.0 {
            return self.inside(term, within(bound));
        }
        // Where the earlier rows are near copies of this one, the term is far below its bound.
        let look = Goal { rtol: LOOSEST, seed: goal.pilot_seed(), ..goal };
        let rough = Solver { run: &self.run.shared_by(4), ..*self }.inside(term.clone(), look)?;
        if rough.dof.is_infinite() && rough.half_width() <= goal.rtol / 10.0 {
            return Ok(rough);
        }
        let bound = bound.min(rough.log_value + 1.5 * rough.half_width());
        after_look(rough, self.inside(term, within(bound)))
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
