//! Solves linear equalities for some of the variables, by sparse Gaussian elimination.

use super::term::Term;
use crate::numeric::random::Seed;
use crate::numeric::sparse::{Rows, SparseRow};
use crate::{Matrix, Result, Run, Vector};

/// A pivot may be this much smaller than the largest term of its row, if that saves fill.
const PIVOT_SHARE: f64 = 0.25;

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

/// Sets the `equalities` to zero and substitutes in the `others`. A row's constant stands in the column
/// after the last variable.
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
    let mut term = |&(column, value): &(usize, f64)| Term::new(column, value, &mut stream);
    let given = others.iter().chain(equalities).map(|row| row.iter().map(&mut term).collect());
    let mut rows = Rows::new(given.collect(), dim + 1);
    let mut waiting: Vec<usize> = (others.len()..rows.all().len()).collect();
    let mut is_free = vec![true; dim];
    let mut log_pivots = 0.0;
    let variables =
        |row: &[Term]| row.len() - usize::from(row.last().is_some_and(|t| t.column == dim));
    while let Some(next) = (0..waiting.len()).min_by_key(|&at| variables(&rows.all()[waiting[at]]))
    {
        run.check()?;
        let index = waiting.remove(next);
        let candidates = &rows.all()[index][..variables(&rows.all()[index])];
        let Some(pivot) = choose_pivot(candidates, scales, &rows) else { continue };
        is_free[pivot.column] = false;
        log_pivots += pivot.value.abs().ln();
        let solution = pivot.solve(&rows.take(index));
        rows.substitute(pivot.column, &solution, |_| {});
    }
    Ok(tabulate(rows.all(), others.len(), &is_free, log_pivots))
}

fn choose_pivot(terms: &[Term], scales: &[f64], rows: &Rows<Term>) -> Option<Term> {
    let size = |term: &Term| term.value.abs() * scales[term.column];
    let least = PIVOT_SHARE * terms.iter().map(size).fold(0.0, f64::max);
    let fill = |term: &Term| rows.count(term.column);
    let eligible = terms.iter().filter(|term| size(term) >= least);
    eligible.min_by(|a, b| fill(a).cmp(&fill(b)).then(size(b).total_cmp(&size(a)))).copied()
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
