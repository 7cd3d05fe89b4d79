//! Rows that are multiples of other rows.
//!
//! Two of them can enclose an interval so narrow that standardising each by itself would lose it.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::linalg::View;

/// About their means, `row` is `factor` times `original`, which is no other row's multiple.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Multiple {
    pub row: usize,
    pub original: usize,
    pub factor: DoubleDouble,
}

impl Multiple {
    /// From a number in each row. `None` if their ratio is beyond the range of doubles.
    fn new((row, entry): (usize, f64), (original, base): (usize, f64)) -> Option<Self> {
        let factor = DoubleDouble::from(entry) / DoubleDouble::from(base);
        factor.rounded().is_normal().then_some(Self { row, original, factor })
    }
}

/// The coordinates whose correlation with an earlier one is ±1 to rounding.
pub fn among_coordinates(cov: &Matrix, deviations: &[f64]) -> Vec<Multiple> {
    const FULL: f64 = 1.0 - 2.0 * f64::EPSILON;
    let (mut originals, mut multiples) = (Vec::<usize>::new(), Vec::new());
    for (row, &deviation) in deviations.iter().enumerate().filter(|(_, own)| **own > 0.0) {
        let is_copied =
            |&&other: &&usize| cov[(other, row)].abs() / deviation >= FULL * deviations[other];
        let multiple =
            |&other: &usize| Multiple::new((row, cov[(other, row)]), (other, cov[(other, other)]));
        match originals.iter().find(is_copied).and_then(multiple) {
            Some(multiple) => multiples.push(multiple),
            None => originals.push(row),
        }
    }
    multiples
}

/// The rows that vary and whose normals, one a column, are proportional to that of an earlier one.
pub fn among_normals(normals: View, deviations: &[f64]) -> Vec<Multiple> {
    let first_entry = |row| normals.col(row).iter().position(|&entry| entry != 0.0);
    let varying = (0..deviations.len()).filter(|&row| deviations[row] > 0.0);
    let mut rows: Vec<(usize, usize)> =
        varying.filter_map(|row| Some((first_entry(row)?, row))).collect();
    // Divided by their first entries, proportional normals are equal. Adding 0 makes -0 positive.
    let compare = |a: &(usize, usize), b: &(usize, usize)| {
        let scaled = |&(first, row): &(usize, usize), axis: usize| {
            normals[(axis, row)] / normals[(first, row)] + 0.0
        };
        let by_entry = |axis| scaled(a, axis).total_cmp(&scaled(b, axis));
        let mut entries = (a.0 + 1..normals.nrows()).map(by_entry);
        a.0.cmp(&b.0).then_with(|| entries.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
    };
    rows.sort_by(compare);
    let with_entry = |&(first, row): &(usize, usize)| (row, normals[(first, row)]);
    let groups = rows.chunk_by(|a, b| compare(a, b).is_eq());
    let pairs = groups.flat_map(|group| group[1..].iter().map(|row| (row, &group[0])));
    pairs
        .filter_map(|(row, original)| Multiple::new(with_entry(row), with_entry(original)))
        .collect()
}
