//! A coefficient that carries its response to random relative changes of the input.
//!
//! One that is tiny beside that response is what cancellation left over, and becomes an exact zero.
//! So the rank, and which variables are fixed, do not depend on the units of rows or columns.

use rand::RngExt;

use crate::numeric::random::Stream;
use crate::numeric::sparse::Coefficient;

/// Far above rounding error, and inside the tolerance within which points count as feasible.
const CANCELLED: f64 = 2.5e-13;

#[derive(Clone, Copy)]
pub struct Term {
    pub column: usize,
    pub value: f64,
    /// Two, since one alone is too often small by chance.
    responses: [f64; 2],
}

impl Term {
    /// A number of the input.
    pub fn new(column: usize, value: f64, stream: &mut Stream) -> Self {
        Self { column, value, responses: [(); 2].map(|()| value * stream.random_range(-1.0..1.0)) }
    }

    /// The size of the numbers that it came from.
    pub fn magnitude(&self) -> f64 {
        self.value.abs().max(self.responses[0].abs()).max(self.responses[1].abs())
    }

    /// The row's other terms, as the value of this term's variable when the row is zero.
    pub fn solve(&self, row: &[Self]) -> Vec<Self> {
        let solved = |term: &Self| {
            let value = -term.value / self.value;
            let response = |k: usize| -(term.responses[k] + value * self.responses[k]) / self.value;
            Self { column: term.column, value, responses: [response(0), response(1)] }
        };
        row.iter().filter(|term| term.column != self.column).map(solved).collect()
    }

    /// The sum, unless there are no terms or they cancel.
    pub fn sum(terms: impl Iterator<Item = Self>) -> Option<Self> {
        let mut largest = 0.0_f64;
        let noted = terms.inspect(|term| largest = largest.max(term.value.abs()));
        noted.reduce(|sum, term| sum.added(&term)).filter(|sum| !sum.is_cancelled(largest))
    }

    fn added(&self, other: &Self) -> Self {
        let responses = [0, 1].map(|k| self.responses[k] + other.responses[k]);
        Self { column: self.column, value: self.value + other.value, responses }
    }

    /// The operand counts too, since a zero that no change of the input would move has no response.
    fn is_cancelled(&self, operand: f64) -> bool {
        self.value.abs() <= CANCELLED * self.magnitude().max(operand.abs())
    }
}

impl Coefficient for Term {
    fn column(&self) -> usize {
        self.column
    }

    fn times(&self, other: &Self) -> Self {
        let response = |k: usize| self.responses[k] * other.value + self.value * other.responses[k];
        let responses = [response(0), response(1)];
        Self { column: self.column, value: self.value * other.value, responses }
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        Some(self.added(other)).filter(|sum| !sum.is_cancelled(self.value))
    }
}
