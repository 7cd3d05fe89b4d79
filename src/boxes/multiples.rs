//! Rows that are multiples of other rows.
//!
//! Two of them can enclose an interval so narrow that standardising each by itself would lose it.

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::linalg::View;
use crate::numeric::parallel::{self, Column};

/// About their means, `row` is `factor` times `original`, which is no other row's multiple.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Multiple {
    pub row: usize,
    pub original: usize,
    pub factor: DoubleDouble,
}

impl Multiple {
    /// From a number in the row and its `base` in the original. `None` if their ratio is beyond the
    /// range of doubles.
    fn new(row: usize, entry: f64, original: usize, base: f64) -> Option<Self> {
        let factor = DoubleDouble::from(entry) / DoubleDouble::from(base);
        factor.rounded().is_normal().then_some(Self { row, original, factor })
    }
}

/// The coordinates whose correlation with an earlier one is ±1 to rounding.
pub fn among_coordinates(cov: &Matrix, deviations: &[f64]) -> Vec<Multiple> {
    const FULL: f64 = 1.0 - 2.0 * f64::EPSILON;
    let mut originals = Vec::<usize>::new();
    let mut multiples = Vec::new();
    for (row, &deviation) in deviations.iter().enumerate().filter(|(_, own)| **own > 0.0) {
        let is_copied =
            |&&other: &&usize| cov[(other, row)].abs() / deviation >= FULL * deviations[other];
        let multiple =
            |&other: &usize| Multiple::new(row, cov[(other, row)], other, cov[(other, other)]);
        match originals.iter().find(is_copied).and_then(multiple) {
            Some(multiple) => multiples.push(multiple),
            None => originals.push(row),
        }
    }
    multiples
}

/// The rows that vary and whose normals, one a column, are exact multiples of that of an earlier one.
pub fn among_normals(normals: View, deviations: &[f64]) -> Vec<Multiple> {
    let varying = (0..deviations.len()).filter(|&row| deviations[row] > 0.0);
    let mut multiples = Vec::new();
    parallel::for_groups(normals, varying, 0.0, |group| {
        let original = group[0];
        let multiple =
            |row: &Column| Multiple::new(row.index, row.leading, original.index, original.leading);
        multiples.extend(group[1..].iter().filter_map(multiple));
    });
    multiples
}
