//! Products into memory that is used again: plain loops for tiny matrices, and faer for the rest.

use super::{View, add_product, column_mut, product};
use crate::numeric::simd::add_scaled;
use crate::{Matrix, Result, Run};

/// Up to this many multiply-adds, loops are quicker than a call of faer.
const TINY_PRODUCT: usize = 200;
/// Beyond this many, a product must be interruptible.
const LARGE_PRODUCT: usize = 1 << 24;

/// Makes the matrix zero and of that shape, in the memory that it has.
#[inline(always)]
pub fn reset(matrix: &mut Matrix, rows: usize, columns: usize) {
    let mut data = Vec::from(std::mem::take(matrix).data);
    data.clear();
    data.resize(rows * columns, 0.0);
    *matrix = Matrix::from_vec(rows, columns, data);
}

/// Makes the matrix of that shape, with those entries column after column.
#[inline(always)]
pub fn assign(
    matrix: &mut Matrix,
    rows: usize,
    columns: usize,
    entry: impl Fn(usize, usize) -> f64,
) {
    reset(matrix, rows, columns);
    for j in 0..columns {
        for (i, target) in column_mut(matrix, j).iter_mut().enumerate() {
            *target = entry(i, j);
        }
    }
}

/// `out += factor · a b`.
#[inline(always)]
pub fn accumulate(out: &mut [f64], factor: f64, a: View, b: View, run: &Run) -> Result<()> {
    let (rows, inner) = a.shape();
    match rows * inner * b.ncols() {
        0 => {}
        size if size <= TINY_PRODUCT => {
            for (j, out) in out.chunks_exact_mut(rows).enumerate() {
                for (i, out) in out.iter_mut().enumerate() {
                    *out += factor * (0..inner).map(|k| a[(i, k)] * b[(k, j)]).sum::<f64>();
                }
            }
        }
        size if size <= LARGE_PRODUCT => add_product(out, factor, a, b),
        _ => add_scaled(out, factor, product(a, b, run)?.as_slice()),
    }
    Ok(())
}

/// `out = a b`.
#[inline(always)]
pub fn multiply(out: &mut Matrix, a: View, b: View, run: &Run) -> Result<()> {
    if a.nrows() * a.ncols() * b.ncols() > LARGE_PRODUCT {
        *out = product(a, b, run)?;
        return Ok(());
    }
    reset(out, a.nrows(), b.ncols());
    accumulate(out.as_mut_slice(), 1.0, a, b, run)
}
