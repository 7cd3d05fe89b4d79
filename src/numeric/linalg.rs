//! Dense products and factorisations by faer, in pieces small enough to interrupt.
//!
//! The pieces depend on the sizes alone, so results do not depend on the number of threads.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par, Side};

use crate::{Error, Result, Run};

/// A dense column-major matrix.
pub type Matrix = nalgebra::DMatrix<f64>;
/// A dense vector.
pub type Vector = nalgebra::DVector<f64>;

/// Columns in one piece: enough for faer to reach full speed.
const PIECE: usize = 192;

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
        let (add, across) = (Accum::Add, own.transpose());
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
    out.fill_upper_triangle_with_lower_triangle();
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
    let height = (2 * a.ncols()).max(65_536 / a.ncols().max(1));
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

/// A lower triangular matrix with a positive diagonal.
#[derive(Clone, Debug)]
pub struct Triangle(pub Matrix);

impl Triangle {
    /// The `L` with `L L' = matrix`, or `None` if that is not positive definite.
    pub fn cholesky(mut matrix: Matrix, run: &Run) -> Result<Option<Self>> {
        let mut rest = view_mut(&mut matrix);
        while rest.nrows() > 0 {
            let width = PIECE.min(rest.nrows());
            let (mut corner, _, mut below, mut later) = rest.split_at_mut(width, width);
            let Ok(factor) = corner.rb().llt(Side::Lower) else { return Ok(None) };
            corner.copy_from(factor.L());
            solve_lower_triangular_in_place(factor.L(), below.rb_mut().transpose_mut(), Par::Seq);
            add_lower_gram(later.rb_mut(), -1.0, below.rb(), run)?;
            rest = later;
        }
        matrix.fill_upper_triangle(0.0, 1);
        Ok(matrix.diagonal().iter().all(|entry| entry.is_finite()).then_some(Self(matrix)))
    }

    /// Like [`Self::cholesky`], for a matrix that only rounding can keep from being definite.
    pub fn of_definite(matrix: Matrix, run: &Run) -> Result<Self> {
        Self::cholesky(matrix, run)?.ok_or_else(Error::ill_conditioned)
    }

    /// The `L` whose `L L'` is the sum of the outer products of the terms, by QR. It keeps twice the
    /// digits that a Cholesky factor of that sum would.
    pub fn of_terms<'a>(terms: impl Iterator<Item = &'a [f64]>, run: &Run) -> Result<Self> {
        // Householder's method is accurate for each row only if the largest come first.
        let size = |term: &[f64]| term.iter().fold(0.0, |size: f64, entry| size.max(entry.abs()));
        let mut terms: Vec<_> = terms.map(|term| (size(term), term)).collect();
        terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        let stacked =
            Matrix::from_fn(terms.len(), terms[0].1.len(), |row, axis| terms[row].1[axis]);
        let mut factor = compress_rows(view(&stacked), run)?.transpose();
        if !factor.is_square() || !factor.diagonal().iter().all(|entry| entry.is_normal()) {
            return Err(Error::ill_conditioned());
        }
        for (axis, mut column) in factor.column_iter_mut().enumerate() {
            column *= column[axis].signum();
        }
        Ok(Self(factor))
    }

    /// The log of the determinant.
    pub fn log_determinant(&self) -> f64 {
        self.0.diagonal().iter().map(|entry| entry.ln()).sum()
    }

    /// Replaces `right` by `L⁻¹ right`.
    pub fn solve(&self, right: &mut Matrix, run: &Run) -> Result<()> {
        let work = right.len() * right.nrows() / 2;
        in_pieces(view_mut(right), work, run, |_, piece| {
            let zeros = leading_zero_columns(piece.rb().transpose());
            let triangle = view(&self.0).get(zeros.., zeros..);
            solve_lower_triangular_in_place(triangle, piece.get_mut(zeros.., ..), Par::Seq);
        })
    }

    /// Replaces `right` by `L'⁻¹ right`.
    pub fn solve_transposed(&self, right: &mut Matrix, run: &Run) -> Result<()> {
        let work = right.len() * right.nrows() / 2;
        in_pieces(view_mut(right), work, run, |_, piece| {
            solve_upper_triangular_in_place(transposed(&self.0), piece, Par::Seq);
        })
    }

    /// The symmetric gradient in `L L'` from the gradient `G` in the lower triangle of `L`.
    ///
    /// It is `L'⁻¹ S L⁻¹ / 2`, where `S` is the symmetric matrix with the lower triangle of `L' G`.
    pub fn pull_back(&self, by_factor: &Matrix, run: &Run) -> Result<Matrix> {
        let mut gradient = product(transposed(&self.0), view(by_factor), run)?;
        gradient.fill_upper_triangle_with_lower_triangle();
        gradient *= 0.5;
        self.solve_transposed(&mut gradient, run)?;
        gradient.transpose_mut();
        self.solve_transposed(&mut gradient, run)?;
        gradient.fill_upper_triangle_with_lower_triangle();
        Ok(gradient)
    }

    /// `(L L')⁻¹ right`.
    pub fn solve_both(&self, mut right: Vector) -> Vector {
        self.0.solve_lower_triangular_unchecked_mut(&mut right);
        self.0.tr_solve_lower_triangular_unchecked_mut(&mut right);
        right
    }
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
        let (run, size) = (Run::new(2), PIECE + 30);
        let mut a = Matrix::zeros(size, 2 * size);
        fill_normal(&mut Seed(1).stream(), a.as_mut_slice());
        let square = gram(view(&a), &run).unwrap();
        assert!((&square - product(view(&a), transposed(&a), &run).unwrap()).amax() < 1e-10);
        Triangle::of_definite(square, &run).unwrap().solve(&mut a, &run).unwrap();
        assert!((gram(view(&a), &run).unwrap() - Matrix::identity(size, size)).amax() < 1e-10);
    }
}
