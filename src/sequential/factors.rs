//! Common factors that explain nearly all of a correlation matrix.
//!
//! Given such factors the rows are almost independent. Drawing the factors first then leaves an
//! integrand of a few effective dimensions, which a lattice integrates far better.

use nalgebra::{SMatrix, SVector};

use crate::numeric::linalg::column;
use crate::numeric::random::{Seed, fill_normal};
use crate::{Matrix, Result, Run};

/// Each row keeps at least this share of its variance, or its limits would become sharp steps.
const LEAST_OWN_VARIANCE: f64 = 0.02;
/// The factors must leave less than this share of the sum of squared correlations.
const MOST_UNEXPLAINED: f64 = 0.01;
const MAX_SWEEPS: usize = 40;

/// The loadings, one row a column, of the fewest factors that explain the matrix, if three do.
pub fn common_factors(correlation: &Matrix, run: &Run) -> Result<Option<Matrix>> {
    let whole = correlation.norm_squared() - correlation.nrows() as f64;
    let mut best: Option<(Matrix, f64)> = None;
    for fit in
        [fit::<1>, fit::<2>, fit::<3>].into_iter().take(correlation.nrows().saturating_sub(2) / 2)
    {
        let (loadings, left) = fit(correlation, run)?;
        // One more factor is one more dimension, so it must earn its place.
        if left < best.as_ref().map_or(MOST_UNEXPLAINED * whole, |best| best.1 / 10.0) {
            best = Some((loadings, left));
        }
        if left < 1e-6 * whole {
            break;
        }
    }
    Ok(best.map(|best| best.0))
}

/// Least squares on the entries off the diagonal, a row at a time (Harman and Jones 1966). Also
/// returns the sum of the squared correlations that are left.
fn fit<const K: usize>(correlation: &Matrix, run: &Run) -> Result<(Matrix, f64)> {
    let size = correlation.nrows();
    let mut loadings = Matrix::zeros(K, size);
    fill_normal(&mut Seed::PREPARATION.stream(), loadings.as_mut_slice());
    let mut rows: Vec<SVector<f64, K>> =
        (0..size).map(|row| SVector::from_column_slice(column(&loadings, row)) * 0.3).collect();
    let mut gram: SMatrix<f64, K, K> = rows.iter().map(|row| row * row.transpose()).sum();
    let mut last_change = f64::INFINITY;
    for sweep in 0..MAX_SWEEPS {
        run.check()?;
        let mut change = 0.0;
        for index in 0..size {
            let old = rows[index];
            let pull = rows
                .iter()
                .zip(column(correlation, index))
                .map(|(row, &entry)| row * entry)
                .sum::<SVector<f64, K>>()
                - old;
            gram -= old * old.transpose();
            let new = gram.try_inverse().map_or(old, |inverse| inverse * pull);
            rows[index] = new.cap_magnitude((1.0 - LEAST_OWN_VARIANCE).sqrt());
            gram += rows[index] * rows[index].transpose();
            change += (rows[index] - old).norm_squared();
        }
        // A fit that has slowed down this far has found what there is to find.
        if change < 1e-14 || sweep > 5 && change > 0.8 * last_change {
            break;
        }
        last_change = change;
    }
    let own: Vec<f64> = rows.iter().map(|row| 1.0 - row.norm_squared()).collect();
    let left = |i: usize| {
        (0..i).map(|j| (correlation[(j, i)] - rows[i].dot(&rows[j])).powi(2) / own[j]).sum::<f64>()
            / own[i]
    };
    Ok((
        Matrix::from_fn(K, size, |factor, row| rows[row][factor]),
        2.0 * (0..size).map(left).sum::<f64>(),
    ))
}
