//! Removes what is arbitrary in a matrix inequality: its units, and rows that repeat others.

use crate::numeric::linalg::{column, column_mut};
use crate::numeric::simd::{add_scaled, dot};
use crate::{Matrix, Result, Run, Vector};

/// Picks one of the scalings that fit equally well, without noticeably changing the fit.
const RIDGE: f64 = 1e-9;
/// Each sweep halves the logarithm of the remaining imbalance.
const SWEEPS: usize = 8;
/// A vector this close to the span of others, relative to its length, is in it but for rounding.
const DEPENDENT: f64 = 1e-13;

/// Replaces each flattened matrix `F` by `D F D / size`, with one diagonal `D` for all, so that
/// the largest entry of every row and of every matrix is about 1. The constant is the last.
/// Returns the sizes.
pub fn balance(matrices: &mut Matrix, order: usize) -> Vector {
    let mut sizes = Vector::repeat(matrices.ncols(), 1.0);
    // Either first scaling is the same in any units, but mere noise can skew the geometric one.
    let diagonal =
        Vector::from_fn(order, |row, _| matrices[(row * (order + 1), matrices.ncols() - 1)]);
    let mut scales = if diagonal.min() > 0.0 {
        diagonal.map(|entry| 1.0 / power_of_two(entry.sqrt()))
    } else {
        geometric_scales(matrices, order)
    };
    for _ in 0..SWEEPS {
        let mut largest = Vector::zeros(order);
        for (term, size) in sizes.iter_mut().enumerate() {
            let entries = column_mut(matrices, term);
            for (line, scale) in entries.chunks_exact_mut(order).zip(&scales) {
                line.iter_mut().zip(&scales).for_each(|(x, other)| *x = *x * scale * other);
            }
            let factor = power_of_two(greatest(entries));
            entries.iter_mut().for_each(|x| *x /= factor);
            *size *= factor;
            for (line, largest) in entries.chunks_exact(order).zip(&mut largest) {
                *largest = greatest(line).max(*largest);
            }
        }
        scales = largest.map(|largest: f64| 1.0 / power_of_two(largest.sqrt()));
    }
    sizes
}

fn greatest(entries: &[f64]) -> f64 {
    entries.iter().fold(0.0, |largest, x| x.abs().max(largest))
}

/// The nearest factor that causes no rounding; 1 for zero.
fn power_of_two(size: f64) -> f64 {
    if size > 0.0 { size.log2().round().exp2() } else { 1.0 }
}

/// The `D` that brings the logs of each matrix's nonzero entries closest to their mean.
fn geometric_scales(matrices: &Matrix, order: usize) -> Vector {
    let mut system = Matrix::identity(order, order) * RIDGE;
    let mut right = Vector::zeros(order);
    for matrix in matrices.column_iter() {
        let mut uses = Vector::zeros(order);
        let mut count = 0.0;
        let mut total = 0.0;
        for (place, entry) in matrix.iter().enumerate().filter(|(_, entry)| **entry != 0.0) {
            let ends = [place / order, place % order];
            let log = entry.abs().ln();
            for end in ends {
                uses[end] += 1.0;
                right[end] -= log;
                ends.iter().for_each(|&other| system[(end, other)] += 1.0);
            }
            count += 1.0;
            total += log;
        }
        if count > 0.0 {
            system.ger(-1.0 / count, &uses, &uses, 1.0);
            right.axpy(total / count, &uses, 1.0);
        }
    }
    let logs = system.lu().solve(&right).unwrap_or_else(|| Vector::zeros(order));
    logs.add_scalar(-logs.mean()).map(|log| power_of_two(log.exp()))
}

/// Rows whose principal submatrix is semidefinite exactly where the whole is. The others only
/// add a null space that all the matrices share, which would hide the body's interior.
pub fn essential_rows(matrices: &Matrix, order: usize) -> Vec<usize> {
    let stacked = Matrix::from_column_slice(order, order * matrices.ncols(), matrices.as_slice());
    // Nothing can cancel a run of our own, so this cannot fail.
    let rows = independent_columns(stacked.transpose(), &Run::new(1)).unwrap_or_default();
    if rows.is_empty() { vec![0] } else { rows }
}

/// The indices of columns that span all of them, in order, by pivoted Gram-Schmidt.
pub fn independent_columns(mut vectors: Matrix, run: &Run) -> Result<Vec<usize>> {
    /// A column, and the length of what the chosen ones leave of it.
    struct Residual {
        index: usize,
        length: f64,
    }
    let mut rest: Vec<_> = (0..vectors.ncols())
        .filter(|&index| vectors.column_mut(index).try_normalize_mut(0.0).is_some())
        .map(|index| Residual { index, length: 1.0 })
        .collect();
    let mut chosen = Vec::new();
    while let Some(best) =
        (0..rest.len()).max_by(|&a, &b| rest[a].length.total_cmp(&rest[b].length))
    {
        run.check()?;
        let Residual { index, length } = rest.swap_remove(best);
        if length <= DEPENDENT {
            break;
        }
        chosen.push(index);
        let axis: Vec<_> = column(&vectors, index).iter().map(|x| x / length).collect();
        for Residual { index: other, length } in &mut rest {
            let other = column_mut(&mut vectors, *other);
            add_scaled(other, -dot(other, &axis), &axis);
            *length = dot(other, other).sqrt();
        }
    }
    chosen.sort_unstable();
    Ok(chosen)
}
