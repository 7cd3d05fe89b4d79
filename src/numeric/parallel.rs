//! Groups the vectors that are multiples of each other, whatever the unit of each coordinate.

use std::cmp::Ordering;

use super::linalg::View;

/// A column that is not zero, and the first of its entries that is not.
#[derive(Clone, Copy)]
pub struct Column {
    pub index: usize,
    pub leading: f64,
}

/// Calls `visit` with each group of the `chosen` columns that are multiples of each other.
///
/// Divided by their leading entries, those agree entry by entry within the relative `tolerance`.
/// Exact multiples keep their order. Columns of zeros are left out.
pub fn for_groups(
    vectors: View,
    chosen: impl Iterator<Item = usize>,
    tolerance: f64,
    visit: impl FnMut(&[Column]),
) {
    let nonzero = |index: usize| {
        let leading = *vectors.col(index).iter().find(|entry| **entry != 0.0)?;
        Some(Column { index, leading })
    };
    // Adding 0 makes -0 positive.
    let scaled = |Column { index, leading }: Column| {
        vectors.col(index).iter().map(move |entry| entry / leading + 0.0)
    };
    // Multiples are neighbours in the order of their products with a vector that has no pattern.
    let probe: Vec<f64> = (0..vectors.nrows()).map(|axis| 2.0 + (axis as f64).sin()).collect();
    let key = |column: Column| scaled(column).zip(&probe).map(|(a, b)| a * b).sum::<f64>();
    let by_entries = |a: Column, b: Column| {
        let mut orders = scaled(a).zip(scaled(b)).map(|(a, b)| a.total_cmp(&b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    };
    let mut keyed: Vec<_> =
        chosen.filter_map(nonzero).map(|column| (key(column), column)).collect();
    keyed.sort_by(|(key_a, a), (key_b, b)| key_a.total_cmp(key_b).then_with(|| by_entries(*a, *b)));

    let agree = |(a, b): (f64, f64)| a == b || (a - b).abs() <= tolerance * a.abs().min(b.abs());
    let sorted: Vec<Column> = keyed.into_iter().map(|(_, column)| column).collect();
    sorted.chunk_by(|&a, &b| scaled(a).zip(scaled(b)).all(agree)).for_each(visit);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::linalg::columns;

    fn groups(vectors: &[[f64; 3]], tolerance: f64) -> Vec<Vec<usize>> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let view = columns(vectors.as_flattened(), 3, vectors.len());
        for_groups(view, 0..vectors.len(), tolerance, |group| {
            groups.push(group.iter().map(|column| column.index).collect());
        });
        groups.iter_mut().for_each(|group| group.sort_unstable());
        groups.sort();
        groups
    }

    #[test]
    fn an_entry_too_small_to_change_the_key_still_parts_two_groups() {
        let vectors = [[1.0, 0.0, 3.0], [1.0, 1e-30, 3.0], [0.0; 3], [-2.0, 0.0, -6.0]];
        assert_eq!(groups(&vectors, 1e-14), [vec![0, 3], vec![1]]);
    }

    #[test]
    fn rounding_is_forgiven_only_within_the_tolerance() {
        let vectors = [[0.0, 1.0, 1.0], [0.0, 2.0, 2.0 + 4.0 * f64::EPSILON]];
        assert_eq!(groups(&vectors, 0.0), [[0], [1]]);
        assert_eq!(groups(&vectors, 1e-14), [[0, 1]]);
    }
}
