//! Common factors that explain nearly all of a correlation matrix.
//!
//! Given such factors the rows are almost independent. Drawing the factors first then leaves an
//! integrand of a few effective dimensions, which a lattice integrates far better.

use nalgebra::{SMatrix, SVector};

use crate::numeric::linalg::column;
use crate::numeric::random::{Seed, fill_normal};
use crate::{Matrix, Result, Run};

/// Each row keeps at least this share of its variance, or its limits would become sharp steps.
const MIN_OWN_VARIANCE: f64 = 0.02;
/// The factors must leave less than this share of the sum of squared correlations.
const MAX_UNEXPLAINED: f64 = 0.01;
/// One more factor is one more dimension, so it must cut what is unexplained by this factor.
const MIN_GAIN: f64 = 10.0;
/// With this share unexplained, no further factor is tried.
const AS_GOOD_AS_EXACT: f64 = 1e-6;
/// They are not sought if they leave this share among so many evenly spaced rows.
const HOPELESS: f64 = 0.1;
const SAMPLED_ROWS: usize = 128;
const MAX_SWEEPS: usize = 40;
/// The deviation of the random loadings to start from.
const FIRST_LOADING: f64 = 0.3;
/// A sweep whose squared change is below this has converged.
const SETTLED: f64 = 1e-14;
/// So has one, after the first few, whose squared change is above this share of the last one's.
const STALLED: f64 = 0.8;
const FIRST_SWEEPS: usize = 6;

/// A model of a correlation matrix.
struct Factors {
    /// One row a column.
    loadings: Matrix,
    /// The sum of the squared correlations that are left, given the factors.
    unexplained: f64,
}

/// The loadings, one row a column, of the fewest factors that explain the matrix, if three do.
pub fn common_factors(correlation: &Matrix, run: &Run) -> Result<Option<Matrix>> {
    if is_hopeless(correlation, run)? {
        return Ok(None);
    }
    let whole = sum_of_squares(correlation);
    let max_factors = correlation.nrows().saturating_sub(2) / 2;
    let mut to_beat = MAX_UNEXPLAINED * whole;
    let mut best = None;
    for fit in [fit::<1>, fit::<2>, fit::<3>].into_iter().take(max_factors) {
        let Factors { loadings, unexplained } = fit(correlation, run)?;
        if unexplained < to_beat {
            best = Some(loadings);
            to_beat = unexplained / MIN_GAIN;
        }
        if unexplained < AS_GOOD_AS_EXACT * whole {
            break;
        }
    }
    Ok(best)
}

/// Of the entries off the diagonal.
fn sum_of_squares(correlation: &Matrix) -> f64 {
    correlation.norm_squared() - correlation.nrows() as f64
}

/// Whether factors are far from explaining even a sample of the rows, which is much quicker to see.
fn is_hopeless(correlation: &Matrix, run: &Run) -> Result<bool> {
    let step = correlation.nrows() / SAMPLED_ROWS;
    if step < 2 {
        return Ok(false);
    }
    let sample =
        correlation.view_with_steps((0, 0), (SAMPLED_ROWS, SAMPLED_ROWS), (step - 1, step - 1));
    let sample = sample.into_owned();
    Ok(fit::<3>(&sample, run)?.unexplained > HOPELESS * sum_of_squares(&sample))
}

/// Least squares on the entries off the diagonal, a row at a time (Harman and Jones 1966).
fn fit<const K: usize>(correlation: &Matrix, run: &Run) -> Result<Factors> {
    let size = correlation.nrows();
    let mut loadings = Matrix::zeros(K, size);
    fill_normal(&mut Seed::PREPARATION.stream(), loadings.as_mut_slice());
    let mut rows: Vec<SVector<f64, K>> = (0..size)
        .map(|row| SVector::from_column_slice(column(&loadings, row)) * FIRST_LOADING)
        .collect();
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
            rows[index] = new.cap_magnitude((1.0 - MIN_OWN_VARIANCE).sqrt());
            gram += rows[index] * rows[index].transpose();
            change += (rows[index] - old).norm_squared();
        }
        if change < SETTLED || sweep >= FIRST_SWEEPS && change > STALLED * last_change {
            break;
        }
        last_change = change;
    }
    let own: Vec<f64> = rows.iter().map(|row| 1.0 - row.norm_squared()).collect();
    let left = |i: usize| {
        (0..i).map(|j| (correlation[(j, i)] - rows[i].dot(&rows[j])).powi(2) / own[j]).sum::<f64>()
            / own[i]
    };
    Ok(Factors {
        loadings: Matrix::from_fn(K, size, |factor, row| rows[row][factor]),
        unexplained: 2.0 * (0..size).map(left).sum::<f64>(),
    })
}
