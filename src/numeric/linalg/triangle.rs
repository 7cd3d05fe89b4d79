//! Cholesky factors of large matrices, and solves with them.

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Par, Side};

use super::{
    Matrix, PIECE, Vector, add_lower_gram, compress_rows, in_pieces, leading_zero_columns, product,
    transposed, view, view_mut,
};
use crate::numeric::affine::Affine;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::{Error, Result, Run};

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

    /// For `exp(slope · x - |L' x|² / 2)`, the map that makes it standard normal, and the log of its integral.
    pub fn completed_square(&self, slope: &Vector) -> (Affine, f64) {
        let mut shift = -slope;
        self.0.solve_lower_triangular_unchecked_mut(&mut shift);
        let log_mass = shift.norm_squared() / 2.0 + shift.len() as f64 * LN_SQRT_2PI;
        (Affine { matrix: self.0.transpose(), shift }, log_mass - self.log_determinant())
    }

    /// `(L L')⁻¹ right`.
    pub fn solve_both(&self, mut right: Vector) -> Vector {
        self.0.solve_lower_triangular_unchecked_mut(&mut right);
        self.0.tr_solve_lower_triangular_unchecked_mut(&mut right);
        right
    }
}
