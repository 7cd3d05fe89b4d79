//! Back substitution through an echelon form, for all chains at once.

use serde::{Deserialize, Serialize};

use super::CHAINS;
use crate::numeric::sparse::SparseRow;
use crate::presolve::sparse::Echelon;

/// One variable in every chain.
pub type Across = [f64; CHAINS];

#[derive(Serialize, Deserialize)]
struct Step {
    pivot: usize,
    constant: f64,
    terms: SparseRow,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Substitution(Vec<Step>);

impl Substitution {
    /// Without `constants` it completes a direction.
    pub fn new(echelon: &Echelon, constants: bool) -> Self {
        let steps = echelon.solutions.iter().rev().map(|solution| Step {
            pivot: solution.pivot,
            constant: if constants { solution.constant() } else { 0.0 },
            terms: solution.plain_terms(),
        });
        Self(steps.collect())
    }

    /// Overwrites the pivots' values.
    #[inline(always)]
    pub fn apply(&self, values: &mut [Across]) {
        for Step { pivot, constant, terms } in &self.0 {
            let mut sums = [*constant; CHAINS];
            for &(column, coefficient) in terms {
                for (sum, x) in sums.iter_mut().zip(&values[column]) {
                    *sum += coefficient * x;
                }
            }
            values[*pivot] = sums;
        }
    }
}
