//! The one check that a matrix is a covariance, up to the rounding of single precision.
//!
//! [`check_entries`] looks at pairs of coordinates, and [`Root::new`] at the whole. A Cholesky
//! factorisation that succeeds stands in for the second.

use super::pivoted::{Cholesky, Factorization, Row, argmax};
use crate::numeric::linalg::symmetric::try_for_pairs;
use crate::numeric::linalg::{Triangle, column};
use crate::{Error, Matrix, Result, Run};

/// The error that arithmetic in single precision can leave in a correlation.
pub const ROUNDING: f64 = 1e-6;
/// A factorisation that reproduces every correlation this well needs no further check.
pub const HARMLESS: f64 = 1e-8;

/// Whether two mirrored entries agree, given the product of their deviations.
#[inline(always)]
pub fn is_symmetric(below: f64, above: f64, scale: f64) -> bool {
    (below - above).abs() <= ROUNDING * scale
}

/// The standard deviation of the coordinate with that index.
#[inline(always)]
pub fn checked_deviation(variance: f64, index: usize) -> Result<f64> {
    let deviation = variance.sqrt();
    if deviation.is_nan() {
        return Err(Error::Invalid(format!("cov[{index}, {index}] is negative")));
    }
    Ok(deviation)
}

/// How far rounding can move an eigenvalue of a correlation matrix.
///
/// Independent errors move it by about √size times their size. Equal entries round alike, and
/// those errors have a norm below that share of the matrix's.
pub fn eigenvalue_rounding(correlation: &Matrix) -> f64 {
    let size = correlation.nrows() as f64;
    ROUNDING * size.sqrt() + f64::from(f32::EPSILON) / 2.0 * correlation.norm()
}

/// Refuses a matrix that is no covariance for some pair of coordinates. Otherwise makes it
/// exactly symmetric, and writes the standard deviations.
#[inline(always)]
pub fn check_entries(cov: &mut [f64], deviations: &mut [f64]) -> Result<()> {
    let size = deviations.len();
    for (i, deviation) in deviations.iter_mut().enumerate() {
        *deviation = checked_deviation(cov[i * size + i], i)?;
    }
    try_for_pairs(
        size,
        #[inline(always)]
        |i, j| {
            let (below, above) = (cov[i * size + j], cov[j * size + i]);
            let scale = deviations[i] * deviations[j];
            if !is_symmetric(below, above, scale) || below.abs() > (1.0 + ROUNDING) * scale {
                return Err(bad_pair(i, j, below, above, scale));
            }
            let mean = below + 0.5 * (above - below);
            (cov[i * size + j], cov[j * size + i]) = (mean, mean);
            Ok(())
        },
    )
}

#[cold]
fn bad_pair(i: usize, j: usize, below: f64, above: f64, scale: f64) -> Error {
    Error::Invalid(if is_symmetric(below, above, scale) {
        format!(
            "cov is not positive semidefinite: coordinates {j} and {i} have a correlation beyond 1"
        )
    } else {
        format!("cov is not symmetric: [{j}, {i}] is {above} but [{i}, {j}] is {below}")
    })
}

/// The correlations of a symmetric matrix with checked entries. A constant has 0, even with itself.
pub fn correlations(cov: &Matrix) -> Matrix {
    let inverse = |variance: f64| if variance > 0.0 { 1.0 / variance.sqrt() } else { 0.0 };
    let scales = cov.map_diagonal(inverse);
    let mut correlation = cov.map_with_location(|i, j, entry| {
        (entry * scales[i.min(j)] * scales[i.max(j)]).clamp(-1.0, 1.0)
    });
    correlation.set_diagonal(&scales.map(|scale| f64::from(scale > 0.0)));
    correlation
}

/// A square root of a correlation matrix, from a pivoted Cholesky factorisation.
pub struct Root {
    /// Unit vectors, one a column and as short as the rank allows, with those inner products.
    /// That of a constant is zero.
    pub vectors: Matrix,
    /// The column that brings in each axis, in order of falling conditional variance.
    pub pivots: Vec<usize>,
}

impl Root {
    /// Refuses a matrix with an eigenvalue further below zero than rounding can explain.
    pub fn new(correlation: &Matrix, run: &Run) -> Result<Self> {
        let (root, misfit) = Self::truncated(correlation.clone(), run)?;
        if misfit <= HARMLESS {
            return Ok(root);
        }
        let ridge = eigenvalue_rounding(correlation);
        let mut lifted = correlation.clone();
        lifted.set_diagonal(&correlation.map_diagonal(|variance| variance + ridge));
        if Triangle::cholesky(lifted.clone(), run)?.is_none() {
            return Err(Error::Invalid("cov is not positive semidefinite".into()));
        }
        if misfit <= ridge {
            return Ok(root);
        }
        // Truncation has magnified the rounding, so the ridge is the smaller change.
        lifted.set_diagonal(&correlation.map_diagonal(|variance| variance * (1.0 + ridge)));
        Ok(Self::truncated(lifted, run)?.0)
    }

    /// For each vector, the least conditional deviation of a pivot that it loads on. Its rounding grows
    /// as the inverse of that.
    pub fn least_deviations(&self) -> Vec<f64> {
        let least = |index: usize| {
            let last = column(&self.vectors, index).iter().rposition(|entry| *entry != 0.0);
            last.map_or(1.0, |stage| self.vectors[(stage, self.pivots[stage])])
        };
        (0..self.vectors.ncols()).map(least).collect()
    }

    /// Factors until only rounding is left, and returns the largest entry of that remainder too.
    fn truncated(matrix: Matrix, run: &Run) -> Result<(Self, f64)> {
        /// A negative variance shows the size of the rounding, and positive ones can be this much
        /// larger.
        const NOISE_MARGIN: f64 = 4.0;
        let size = matrix.nrows();
        let mut rows = Row::start(matrix.diagonal().as_slice());
        let mut cholesky = Cholesky { matrix, applied: 0 };
        let mut rank = 0;
        while rank < size {
            run.check()?;
            let variances = rows[rank..].iter().map(|row| row.variance);
            let noise = -variances.clone().fold(-(size as f64) * f64::EPSILON, f64::min);
            let largest = rank + argmax(variances);
            if rows[largest].variance <= NOISE_MARGIN * noise {
                break;
            }
            rows.swap(rank, largest);
            cholesky.swap(rank, largest);
            cholesky.eliminate(rank, rank, &mut rows, run)?;
            rank += 1;
        }
        cholesky.catch_up(rank, run)?;
        let remainder = (rank..size).flat_map(|j| &column(&cholesky.matrix, j)[j..]);
        let misfit = remainder.fold(0.0, |largest, entry| entry.abs().max(largest));
        let mut vectors = Matrix::zeros(rank, size);
        for (position, row) in rows.iter().enumerate() {
            let mut vector = vectors.column_mut(row.index);
            for stage in 0..rank.min(position + 1) {
                vector[stage] = cholesky.coefficient(position, stage);
            }
            vector.try_normalize_mut(0.0);
        }
        let pivots = rows[..rank].iter().map(|row| row.index).collect();
        Ok((Self { vectors, pivots }, misfit))
    }
}
