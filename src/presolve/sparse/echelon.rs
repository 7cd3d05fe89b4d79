//! Weighted Gaussian elimination that stays sparse: each row is solved for one of its largest terms.
//!
//! A row whose pivot has a small weight then holds only variables of small weight, with no rounding
//! error from large ones. So the range of the weights does not spoil the normal matrix's condition.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::RngExt;

use crate::numeric::random::{Seed, Stream};
use crate::numeric::sparse::{Coefficient, Rows, SparseRow};
use crate::presolve::term::Term;
use crate::{Error, Result, Run};

/// A pivot may be this much smaller than the largest term of its row, if that saves fill.
const PIVOT_SHARE: f64 = 0.4;
/// A row waits for the others if a priority forces a pivot that is this much smaller than its largest term.
const WEAK_PIVOT: f64 = 1e-2;
const WAITING_COST: usize = 1 << 40;

/// One variable, as a combination of those that are solved later or not at all.
pub struct Solution {
    /// The given row that it came from.
    pub row: usize,
    pub pivot: usize,
    pub terms: Vec<Term>,
    pub constant: Option<Term>,
}

impl Solution {
    /// The terms of `solution - pivot = 0`, without the constant.
    pub fn row(&self) -> SparseRow {
        let mut row = self.plain_terms();
        row.insert(row.partition_point(|term| term.0 < self.pivot), (self.pivot, -1.0));
        row
    }

    pub fn plain_terms(&self) -> SparseRow {
        self.terms.iter().map(|term| (term.column, term.value)).collect()
    }

    pub fn constant(&self) -> f64 {
        self.constant.map_or(0.0, |term| term.value)
    }
}

/// A row that the others reduce to a constant that is not zero.
pub struct Leftover {
    pub row: usize,
    /// As a share of the numbers that it came from.
    pub gap: f64,
}

pub struct Echelon {
    /// In the order of elimination.
    pub solutions: Vec<Solution>,
    pub leftovers: Vec<Leftover>,
    /// The log of the absolute determinant of the pivots' rows and columns.
    pub log_pivots: f64,
}

/// What a variable is to an elimination.
#[derive(Clone, Copy)]
pub struct Role {
    /// The rows are rewritten in the variable's offset from this.
    pub anchor: f64,
    /// The size of its offset; zero if it is fixed at its anchor.
    pub weight: f64,
    /// A row is solved for a variable of the highest priority that it has.
    pub priority: u8,
}

impl Role {
    /// Whether it moves, and its own bounds or density bear on the moves.
    pub fn is_watched(&self) -> bool {
        self.weight > 0.0 && self.priority == 0
    }
}

impl Echelon {
    /// Of rows `a · x + constant = 0`, whose constant stands in the column after the last variable.
    ///
    /// A row is left out if cancellation leaves its pivot under the share `least` of its terms.
    pub fn new(
        given: &[SparseRow],
        roles: &[Role],
        least: f64,
        max_entries: usize,
        run: &Run,
    ) -> Result<Self> {
        let variables = roles.len();
        let mut rows = Rows::new(anchored(given, roles), variables + 1);
        let cost_of = |rows: &Rows<Term>, index| best_pivot(rows, index, roles).map_or(0, |p| p.0);
        let mut costs: Vec<usize> = (0..given.len()).map(|index| cost_of(&rows, index)).collect();
        let mut waiting: BinaryHeap<_> = costs.iter().copied().zip(0..).map(Reverse).collect();
        let mut found = Self { solutions: Vec::new(), leftovers: Vec::new(), log_pivots: 0.0 };
        let mut changed = Vec::new();
        let mut kept = 0;
        while let Some(Reverse((listed, index))) = waiting.pop() {
            if listed != costs[index] {
                continue;
            }
            run.check()?;
            let Some((cost, pivot)) = best_pivot(&rows, index, roles) else {
                let gaps = rows.take(index).into_iter().map(|term| term.value / term.magnitude());
                found.leftovers.extend(gaps.map(|gap| Leftover { row: index, gap }));
                continue;
            };
            if cost > listed {
                costs[index] = cost;
                waiting.push(Reverse((cost, index)));
                continue;
            }
            let row = rows.take(index);
            if pivot.value.abs() < least * pivot.magnitude() {
                continue;
            }
            let mut terms = pivot.solve(&row);
            rows.substitute(pivot.column, &terms, |user| changed.push(user));
            for user in changed.drain(..) {
                // Its true cost is found when its turn comes.
                let guess = costs[user].min(rows.all()[user].len());
                if std::mem::replace(&mut costs[user], guess) != guess {
                    waiting.push(Reverse((guess, user)));
                }
            }
            found.log_pivots += pivot.value.abs().ln();
            kept += terms.len();
            Error::check_fill(kept + rows.entries(), max_entries, "echelon form")?;
            let constant = terms.pop_if(|term| term.column == variables);
            found.solutions.push(Solution { row: index, pivot: pivot.column, terms, constant });
        }
        Ok(found)
    }

    /// Whether each of that many variables is solved for.
    pub fn is_pivot(&self, variables: usize) -> Vec<bool> {
        let mut is_pivot = vec![false; variables];
        self.solutions.iter().for_each(|solution| is_pivot[solution.pivot] = true);
        is_pivot
    }

    /// The variables that move and are not solved for, in order.
    pub fn free(&self, roles: &[Role]) -> impl Iterator<Item = usize> {
        let is_pivot = self.is_pivot(roles.len());
        (0..roles.len()).filter(move |&index| roles[index].weight > 0.0 && !is_pivot[index])
    }

    /// A random direction of the hull, at about these weights. A determined variable has an exact zero.
    pub fn random_direction(&self, roles: &[Role], stream: &mut Stream) -> Vec<f64> {
        let random = |role: &Role| {
            let value = role.weight * stream.random_range(0.5..2.0);
            (role.weight > 0.0).then(|| Term::new(0, value, stream))
        };
        let mut rates: Vec<Option<Term>> = roles.iter().map(random).collect();
        self.complete(&mut rates, false);
        rates.into_iter().map(|rate| rate.map_or(0.0, |term| term.value)).collect()
    }

    /// Rewrites a linear function without the `chosen` pivots, which must have been solved for first.
    pub fn reduce(&self, slopes: &mut [f64], chosen: impl Fn(usize) -> bool) {
        for solution in self.solutions.iter().filter(|solution| chosen(solution.pivot)) {
            let slope = std::mem::take(&mut slopes[solution.pivot]);
            solution.terms.iter().for_each(|term| slopes[term.column] += slope * term.value);
        }
    }

    /// Overwrites the pivots' values, where `None` is zero. Without `constants` they make a direction.
    pub fn complete(&self, values: &mut [Option<Term>], constants: bool) {
        for Solution { pivot, terms, constant, .. } in self.solutions.iter().rev() {
            let products = terms.iter().filter_map(|term| Some(term.times(&values[term.column]?)));
            values[*pivot] = Term::sum(products.chain(constant.filter(|_| constants)));
        }
    }
}

/// The rows in the offsets of the variables that are not fixed.
fn anchored(given: &[SparseRow], roles: &[Role]) -> Vec<Vec<Term>> {
    let stream = &mut Seed::PREPARATION.stream();
    let rewritten = |row: &SparseRow| {
        let at_anchor =
            |&(column, a): &(usize, f64)| a * roles.get(column).map_or(1.0, |r| r.anchor);
        let parts = row.iter().map(at_anchor).filter(|part| *part != 0.0);
        let constant = Term::sum(parts.map(|part| Term::new(roles.len(), part, stream)));
        let moving = row.iter().filter(|term| roles.get(term.0).is_some_and(|r| r.weight > 0.0));
        moving.map(|&(column, a)| Term::new(column, a, stream)).chain(constant).collect()
    };
    given.iter().map(rewritten).collect()
}

/// The fill that the row's best pivot can cause (Markowitz 1957), and that pivot.
fn best_pivot(rows: &Rows<Term>, index: usize, roles: &[Role]) -> Option<(usize, Term)> {
    let row = &rows.all()[index];
    let terms = &row[..row.partition_point(|term| term.column < roles.len())];
    let priority = terms.iter().map(|term| roles[term.column].priority).max()?;
    let of_top_priority = || terms.iter().filter(|term| roles[term.column].priority == priority);
    let size = |term: &Term| term.value.abs() * roles[term.column].weight;
    let least = PIVOT_SHARE * of_top_priority().map(size).fold(0.0, f64::max);
    let users = |term: &Term| rows.count(term.column);
    let eligible = of_top_priority().filter(|term| size(term) >= least);
    let pivot =
        eligible.min_by(|a, b| users(a).cmp(&users(b)).then(size(b).total_cmp(&size(a))))?;
    // A row of two terms only renames a variable.
    let fill = terms.len().saturating_sub(2) * (users(pivot) - 1);
    let weakness = (size(pivot) / terms.iter().map(size).fold(0.0, f64::max)).log(WEAK_PIVOT);
    Some((fill + WAITING_COST * (weakness.min(100.0) as usize), *pivot))
}
