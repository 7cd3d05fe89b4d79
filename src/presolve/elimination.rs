//! Solves linear equalities for some of the variables, by sparse Gaussian elimination.
//!
//! Every coefficient carries its response to random relative changes of the input. One that is
//! tiny beside that response is what cancellation left over, and becomes an exact zero. So the
//! rank, and which variables are fixed, do not depend on the units of rows or columns.

use rand::RngExt;

use crate::numeric::random::Seed;
use crate::{Matrix, Result, Run, Vector};

/// Far above rounding error, and inside the tolerance within which points count as feasible.
const CANCELLED: f64 = 2.5e-13;
/// A pivot may be this much smaller than the largest term of its row, if that saves fill.
const PIVOT_SHARE: f64 = 0.25;

/// The nonzero `(column, coefficient)` pairs of a row `a · x - b`, in order. The constant is the
/// coefficient of the column after the last variable.
pub type SparseRow = Vec<(usize, f64)>;

/// Rows, rewritten in the variables that the equalities leave free.
#[derive(Clone, Debug)]
pub struct Elimination {
    /// The free variables, in order.
    pub free: Vec<usize>,
    /// One column for each of the other rows.
    pub coefficients: Matrix,
    /// The constants of the other rows, then of the equalities, where nonzero is a contradiction.
    pub constants: Vector,
    /// The size of the numbers that each constant came from.
    pub magnitudes: Vector,
    /// The log of the absolute determinant of the pivot rows and columns.
    pub log_pivots: f64,
}

#[derive(Clone, Copy)]
struct Term {
    column: usize,
    value: f64,
    /// Two, since one alone is too often small by chance.
    responses: [f64; 2],
}

impl Term {
    fn magnitude(&self) -> f64 {
        self.value.abs().max(self.responses[0].abs()).max(self.responses[1].abs())
    }

    fn times(&self, other: &Self) -> Self {
        let response = |k: usize| self.responses[k] * other.value + self.value * other.responses[k];
        let responses = [response(0), response(1)];
        Self { column: self.column, value: self.value * other.value, responses }
    }

    fn over(&self, other: &Self) -> Self {
        let value = self.value / other.value;
        let response = |k: usize| (self.responses[k] - value * other.responses[k]) / other.value;
        Self { column: self.column, value, responses: [response(0), response(1)] }
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        let responses = [0, 1].map(|k| self.responses[k] + other.responses[k]);
        let sum = Self { column: self.column, value: self.value + other.value, responses };
        (sum.value.abs() > CANCELLED * sum.magnitude().max(self.value.abs())).then_some(sum)
    }
}

/// Sets the `equalities` to zero and substitutes in the `others`.
///
/// `scales` has each variable's typical size. Large terms are solved for, so that no small
/// variable becomes a difference of large ones.
pub fn eliminate(
    equalities: &[SparseRow],
    others: &[SparseRow],
    scales: &[f64],
    run: &Run,
) -> Result<Elimination> {
    let dim = scales.len();
    let mut stream = Seed(0).stream();
    let mut term = |&(column, value): &(usize, f64)| Term {
        column,
        value,
        responses: [(); 2].map(|()| value * stream.random_range(-1.0..1.0)),
    };
    let mut rows: Vec<Vec<Term>> =
        others.iter().chain(equalities).map(|row| row.iter().map(&mut term).collect()).collect();
    // The rows that have, or once had, a term in each column.
    let mut users = vec![Vec::new(); dim + 1];
    for (index, row) in rows.iter().enumerate() {
        row.iter().for_each(|term| users[term.column].push(index));
    }
    let mut waiting: Vec<usize> = (others.len()..rows.len()).collect();
    let mut is_free = vec![true; dim];
    let mut log_pivots = 0.0;
    let mut merged = Vec::new();
    let variables =
        |row: &[Term]| row.len() - usize::from(row.last().is_some_and(|t| t.column == dim));
    while let Some(next) = (0..waiting.len()).min_by_key(|&at| variables(&rows[waiting[at]])) {
        run.check()?;
        let index = waiting.remove(next);
        let candidates = &rows[index][..variables(&rows[index])];
        let Some(pivot) = choose_pivot(candidates, scales, &users) else { continue };
        is_free[pivot.column] = false;
        log_pivots += pivot.value.abs().ln();
        let divisor = Term { value: -pivot.value, responses: pivot.responses.map(|r| -r), ..pivot };
        let rest =
            std::mem::take(&mut rows[index]).into_iter().filter(|t| t.column != pivot.column);
        let solution: Vec<Term> = rest.map(|term| term.over(&divisor)).collect();
        for user in std::mem::take(&mut users[pivot.column]) {
            let row = &mut rows[user];
            let Ok(at) = row.binary_search_by_key(&pivot.column, |t| t.column) else { continue };
            let factor = row.remove(at);
            merge(row, &solution, &factor, &mut merged, |column| users[column].push(user));
            std::mem::swap(row, &mut merged);
        }
    }
    Ok(tabulate(&rows, others.len(), &is_free, log_pivots))
}

fn choose_pivot(terms: &[Term], scales: &[f64], users: &[Vec<usize>]) -> Option<Term> {
    let size = |term: &Term| term.value.abs() * scales[term.column];
    let least = PIVOT_SHARE * terms.iter().map(size).fold(0.0, f64::max);
    let fill = |term: &Term| users[term.column].len();
    let eligible = terms.iter().filter(|term| size(term) >= least);
    eligible.min_by(|a, b| fill(a).cmp(&fill(b)).then(size(b).total_cmp(&size(a)))).copied()
}

/// Writes `row + factor · solution` to `out`, and reports the columns that are new.
fn merge(
    row: &[Term],
    solution: &[Term],
    factor: &Term,
    out: &mut Vec<Term>,
    mut on_fill: impl FnMut(usize),
) {
    out.clear();
    let mut old = row.iter().peekable();
    for added in solution.iter().map(|term| term.times(factor)) {
        while let Some(earlier) = old.next_if(|term| term.column < added.column) {
            out.push(*earlier);
        }
        if let Some(same) = old.next_if(|term| term.column == added.column) {
            out.extend(same.plus(&added));
        } else {
            on_fill(added.column);
            out.push(added);
        }
    }
    out.extend(old);
}

fn tabulate(rows: &[Vec<Term>], others: usize, is_free: &[bool], log_pivots: f64) -> Elimination {
    let free: Vec<usize> = (0..is_free.len()).filter(|&column| is_free[column]).collect();
    let mut coefficients = Matrix::zeros(free.len(), others);
    let mut constants = Vector::zeros(rows.len());
    let mut magnitudes = Vector::zeros(rows.len());
    for (index, row) in rows.iter().enumerate() {
        for term in row {
            match free.binary_search(&term.column) {
                Ok(position) => coefficients[(position, index)] = term.value,
                Err(_) => (constants[index], magnitudes[index]) = (term.value, term.magnitude()),
            }
        }
    }
    Elimination { free, coefficients, constants, magnitudes, log_pivots }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependent_rows_cancel_exactly_in_any_units() {
        for unit in [1e-20, 1.0, 1e20] {
            let row = |a: f64, b: f64, c: f64| vec![(0, a * unit), (1, b), (2, c)];
            let equalities = [row(0.1, 0.7, -0.3), row(0.3, 2.1, -0.9)];
            let others = [row(0.7, 4.9, 0.0)];
            let result = eliminate(&equalities, &others, &[1.0; 2], &Run::new(1)).unwrap();
            assert_eq!((result.free.len(), result.coefficients[0]), (1, 0.0));
            assert!((result.constants[0] - 2.1).abs() < 1e-14);
            assert_eq!(result.constants.as_slice()[1..], [0.0, 0.0]);
        }
    }
}
