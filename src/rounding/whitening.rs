//! Whitens points by a covariance that is estimated from two independent halves of them.

use crate::numeric::affine::Affine;
use crate::numeric::linalg::{Triangle, eigenvectors, gram, product, view};
use crate::{Error, Matrix, Result, Run};

/// Points are round when every variance is within this factor of 1.
const ROUND_ENOUGH: f64 = 2.0;

/// The map from coordinates where the points are white, and whether they nearly were already.
///
/// Each half gives the axes along which the other half's variances are read (Lam 2016). The
/// eigenvalues of a sample covariance would spread apart by noise alone.
pub fn whitening(folds: &[Matrix; 2], run: &Run) -> Result<(Affine, bool)> {
    /// A direction in which no chain moved shrinks by no more than this in variance.
    const MIN_VARIANCE: f64 = 1e-4;
    let shift = (folds[0].column_mean() + folds[1].column_mean()) / 2.0;
    let covariance = |fold: &Matrix| {
        let mut centered = fold.clone();
        centered.column_iter_mut().for_each(|mut point| point -= &shift);
        Ok::<_, Error>(gram(view(&centered), run)? / fold.ncols() as f64)
    };
    let covariances = [covariance(&folds[0])?, covariance(&folds[1])?];
    let mut blend = Matrix::zeros(shift.len(), shift.len());
    let mut is_round = true;
    for (own, other) in [(0, 1), (1, 0)] {
        let mut axes = eigenvectors(&covariances[own])?;
        let images = product(view(&covariances[other]), view(&axes), run)?;
        for (mut axis, image) in axes.column_iter_mut().zip(images.column_iter()) {
            let variance = axis.dot(&image).max(MIN_VARIANCE);
            is_round &= variance.ln().abs() < ROUND_ENOUGH.ln();
            axis *= (variance / 2.0).sqrt();
        }
        blend += gram(view(&axes), run)?;
    }
    Ok((Affine { matrix: Triangle::of_definite(blend, run)?.0, shift }, is_round))
}

/// Takes points to the coordinates that a [`whitening`] leads from.
pub fn whiten(points: &mut Matrix, change: &Affine, run: &Run) -> Result<()> {
    points.column_iter_mut().for_each(|mut point| point -= &change.shift);
    Triangle(change.matrix.clone()).solve(points, run)
}
