//! Dense products and factorisations by faer, in pieces small enough to interrupt.
//!
//! The pieces depend on the sizes alone, so results do not depend on the number of threads.

pub mod in_place;
mod reusable_factor;
pub mod symmetric;
mod triangle;

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par, Side};

pub use self::reusable_factor::ReusableFactor;
pub use self::triangle::Triangle;
use crate::{Error, Result, Run};

/// A dense column-major matrix.
pub type Matrix = nalgebra::DMatrix<f64>;
/// A dense vector.
pub type Vector = nalgebra::DVector<f64>;

/// Columns in one piece: enough for faer to reach full speed.
const PIECE: usize = 192;

/// The doubles in half a megabyte of cache.
const CACHED_ENTRIES: usize = 1 << 16;

/// A matrix or its transpose, borrowed.
pub type View<'a> = MatRef<'a, f64>;

/// Borrows the matrix.
pub fn view(matrix: &Matrix) -> View<'_> {
    columns(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

/// Borrows the transpose of the matrix.
pub fn transposed(matrix: &Matrix) -> View<'_> {
    view(matrix).transpose()
}

/// Borrows `count` consecutive columns of that `length`.
pub fn columns(data: &[f64], length: usize, count: usize) -> View<'_> {
    MatRef::from_column_major_slice(data, length, count)
}

/// One column as a slice.
#[inline(always)]
pub fn column(matrix: &Matrix, index: usize) -> &[f64] {
    &matrix.as_slice()[index * matrix.nrows()..][..matrix.nrows()]
}

/// One column as a mutable slice.
#[inline(always)]
pub fn column_mut(matrix: &mut Matrix, index: usize) -> &mut [f64] {
    let rows = matrix.nrows();
    &mut matrix.as_mut_slice()[index * rows..][..rows]
}

/// Those of the consecutive columns of that `length` that are chosen.
pub fn chosen_columns(data: &[f64], length: usize, chosen: &[bool]) -> Vec<f64> {
    let mut kept = Vec::with_capacity(data.len());
    for (column, _) in data.chunks_exact(length).zip(chosen).filter(|(_, is_chosen)| **is_chosen) {
        kept.extend_from_slice(column);
    }
    kept
}

/// `out += factor · a b` at once, for products that are known to be quick.
pub fn add_product(out: &mut [f64], factor: f64, a: View, b: View) {
    let out = MatMut::from_column_major_slice_mut(out, a.nrows(), b.ncols());
    matmul(out, Accum::Add, a, b, factor, Par::Seq);
}

/// Adds `a b` at once to the block of `out` that starts at that row and column.
pub fn add_block_product(out: &mut Matrix, (row, column): (usize, usize), a: View, b: View) {
    let block = view_mut(out).submatrix_mut(row, column, a.nrows(), b.ncols());
    matmul(block, Accum::Add, a, b, 1.0, Par::Seq);
}

/// `out = a b` at once, in either precision.
pub fn set_product<T: faer::traits::RealField>(out: &mut [T], a: MatRef<T>, b: MatRef<T>) {
    let out = MatMut::from_column_major_slice_mut(out, a.nrows(), b.ncols());
    matmul(out, Accum::Replace, a, b, T::one_impl(), Par::Seq);
}

/// The same for only those rows of `out` and `a`.
pub fn set_rows_to_product(out: &mut [f32], rows: Range<usize>, a: MatRef<f32>, b: MatRef<f32>) {
    let out = MatMut::from_column_major_slice_mut(out, a.nrows(), b.ncols());
    matmul(out.get_mut(rows.clone(), ..), Accum::Replace, a.get(rows, ..), b, 1.0, Par::Seq);
}

/// Borrows `count` consecutive single-precision columns of that `length`.
pub fn single_columns(data: &[f32], length: usize, count: usize) -> MatRef<'_, f32> {
    MatRef::from_column_major_slice(data, length, count)
}

fn view_mut(matrix: &mut Matrix) -> MatMut<'_, f64> {
    let (rows, count) = matrix.shape();
    MatMut::from_column_major_slice_mut(matrix.as_mut_slice(), rows, count)
}

/// Calls `task` with each piece of the columns and the index of its first one.
fn in_pieces(
    mut rest: MatMut<f64>,
    multiply_adds: usize,
    run: &Run,
    task: impl Fn(usize, MatMut<f64>) + Sync,
) -> Result<()> {
    if rest.ncols() <= PIECE {
        task(0, rest);
        return Ok(());
    }
    let mut pieces = Vec::new();
    while rest.ncols() > 0 {
        let width = PIECE.min(rest.ncols());
        let (piece, later) = rest.split_at_col_mut(width);
        pieces.push((pieces.len() * PIECE, piece));
        rest = later;
    }
    let cost = crate::cost::product(multiply_adds as f64);
    let perform = |(start, piece), _: &Run| {
        task(start, piece);
        Ok(())
    };
    run.map(pieces, cost, perform).map(drop)
}

/// `a b`.
pub fn product(a: View, b: View, run: &Run) -> Result<Matrix> {
    let mut out = Matrix::zeros(a.nrows(), b.ncols());
    in_pieces(view_mut(&mut out), a.nrows() * a.ncols() * b.ncols(), run, |start, piece| {
        let b = b.subcols(start, piece.ncols());
        matmul(piece, Accum::Replace, a, b, 1.0, Par::Seq);
    })?;
    Ok(out)
}

fn leading_zero_columns(a: View) -> usize {
    a.col_iter().take_while(|column| column.iter().all(|&entry| entry == 0.0)).count()
}

/// `out += factor · a a'`, on and below the diagonal at least.
fn add_lower_gram(out: MatMut<f64>, factor: f64, a: View, run: &Run) -> Result<()> {
    use faer::linalg::matmul::triangular::{self, BlockStructure::*};
    in_pieces(out, a.nrows() * a.nrows() * a.ncols() / 2, run, |start, piece| {
        let width = piece.ncols();
        // Factors shaped like a staircase have many leading zeros.
        let zeros = leading_zero_columns(a.subrows(start, width));
        let (own, later) = a.get(start.., zeros..).split_at_row(width);
        let (square, below) = piece.get_mut(start.., ..).split_at_row_mut(width);
        let add = Accum::Add;
        let across = own.transpose();
        triangular::matmul(
            square,
            TriangularLower,
            add,
            own,
            Rectangular,
            across,
            Rectangular,
            factor,
            Par::Seq,
        );
        matmul(below, add, later, across, factor, Par::Seq);
    })
}

/// `a a'`.
pub fn gram(a: View, run: &Run) -> Result<Matrix> {
    let mut out = Matrix::zeros(a.nrows(), a.nrows());
    add_lower_gram(view_mut(&mut out), 1.0, a, run)?;
    symmetric::mirror(out.as_mut_slice(), a.nrows());
    Ok(out)
}

/// Subtracts `a a'` from the last `a.nrows()` rows and columns, on and below the diagonal.
pub fn subtract_trailing_gram(matrix: &mut Matrix, a: View, run: &Run) -> Result<()> {
    let start = matrix.nrows() - a.nrows();
    add_lower_gram(view_mut(matrix).get_mut(start.., start..), -1.0, a, run)
}

/// The `R` of `a = Q R`: at most as many rows as columns, and the same inner products.
pub fn compress_rows(a: View, run: &Run) -> Result<Matrix> {
    let triangle = |a: View| {
        let factors = a.qr();
        let r = factors.thin_R();
        Matrix::from_fn(r.nrows(), r.ncols(), |i, j| if i <= j { r[(i, j)] } else { 0.0 })
    };
    // Slices of rows that fit the cache are factored apart, then their factors together.
    let height = (2 * a.ncols()).max(CACHED_ENTRIES / a.ncols().max(1));
    if a.nrows() <= height {
        return Ok(triangle(a));
    }
    let starts = (0..a.nrows()).step_by(height).collect();
    let cost = crate::cost::product(4.0 * (a.nrows() * a.ncols() * a.ncols()) as f64);
    let slice = |start: usize| a.subrows(start, height.min(a.nrows() - start));
    let factors = run.map(starts, cost, |start, _| Ok(triangle(slice(start))))?;
    let mut stacked = Matrix::zeros(factors.iter().map(Matrix::nrows).sum(), a.ncols());
    for (index, factor) in factors.iter().enumerate() {
        stacked.rows_mut(index * a.ncols(), factor.nrows()).copy_from(factor);
    }
    compress_rows(view(&stacked), run)
}

/// The log of the absolute value of a square matrix's determinant.
pub fn log_determinant(matrix: &Matrix) -> f64 {
    /// faer's blocked method pays from about this order.
    const SMALL: usize = 24;
    if matrix.nrows() <= SMALL {
        return matrix.clone().lu().u().diagonal().map(|pivot| pivot.abs().ln()).sum();
    }
    let factors = view(matrix).partial_piv_lu();
    (0..matrix.nrows()).map(|i| factors.U()[(i, i)].abs().ln()).sum()
}

/// Of a square matrix. If that is singular, some entries are not finite.
pub fn inverse(matrix: &Matrix) -> Matrix {
    let inverse = faer::linalg::solvers::DenseSolveCore::inverse(&view(matrix).partial_piv_lu());
    Matrix::from_fn(matrix.nrows(), matrix.ncols(), |i, j| inverse[(i, j)])
}

/// The eigenvalues of a symmetric matrix, in increasing order.
pub fn eigenvalues(matrix: &Matrix) -> Result<Vec<f64>> {
    view(matrix).self_adjoint_eigenvalues(Side::Lower).map_err(|_| Error::ill_conditioned())
}

/// Orthonormal eigenvectors of a symmetric matrix, one a column.
pub fn eigenvectors(matrix: &Matrix) -> Result<Matrix> {
    let eigen =
        view(matrix).self_adjoint_eigen(Side::Lower).map_err(|_| Error::ill_conditioned())?;
    Ok(Matrix::from_fn(matrix.nrows(), matrix.ncols(), |i, j| eigen.U()[(i, j)]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::{Seed, fill_normal};

    #[test]
    fn pieces_fit_together() {
        let run = Run::new(2);
        let size = PIECE + 30;
        let mut a = Matrix::zeros(size, 2 * size);
        fill_normal(&mut Seed(1).stream(), a.as_mut_slice());
        let square = gram(view(&a), &run).unwrap();
        assert!((&square - product(view(&a), transposed(&a), &run).unwrap()).amax() < 1e-10);
        Triangle::of_definite(square, &run).unwrap().solve(&mut a, &run).unwrap();
        assert!((gram(view(&a), &run).unwrap() - Matrix::identity(size, size)).amax() < 1e-10);
    }
}
