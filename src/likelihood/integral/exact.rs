//! Likelihoods in up to five dimensions, by quadrature wherever it serves.

use super::faces::differentiate;
use super::guided::TINY_VARIANCE;
use super::standard::{Standard, probabilities};
use super::{Batch, Likelihoods, handover, mixture, sampled};
use crate::numeric::interval::Interval;
use crate::numeric::semidefinite::Root;
use crate::quadrature::MAX_RANK;
use crate::{Matrix, Result, Run};

/// Rows in work at once.
const BLOCK: usize = 128;

/// Gaussian rows with a definite covariance.
#[derive(Default)]
pub struct Block<const N: usize> {
    pub rows: Vec<usize>,
    pub cases: Vec<Standard<N>>,
    /// The factor that standardised each variable.
    pub scales: Vec<[f64; N]>,
}

/// Fills in the results of a batch of `N` dimensions.
pub fn fill<const N: usize>(batch: &Batch, out: &mut Likelihoods, run: &Run) -> Result<()> {
    let count = out.log_value.len();
    let mut case = Standard { limits: [Interval::default(); N], correlation: [[1.0; N]; N] };
    let (mut scale, mut block) = (None, Block::<N>::default());
    for start in (0..count).step_by(BLOCK) {
        run.check()?;
        block.rows.clear();
        block.cases.clear();
        block.scales.clear();
        for row in start..count.min(start + BLOCK) {
            if batch.has_new_cov(row) {
                scale = read_correlation(batch, row, &mut case, run)?;
            }
            let is_student = batch.df(row).is_finite();
            let Some(scale) = scale.filter(|_| N <= MAX_RANK || !is_student) else {
                sampled::fill(batch, row, out, run)?;
                continue;
            };
            case.limits = std::array::from_fn(|i| batch.limits(row, i).times(scale[i]));
            if is_student {
                mixture::fill(batch, row, &case, scale, out, run)?;
            } else {
                block.rows.push(row);
                block.cases.push(case);
                block.scales.push(scale);
            }
        }
        if N > MAX_RANK {
            handover::fill(batch, &block, out, run)?;
            continue;
        }
        let precise =
            |index: usize| block.cases[index].precise_normals(batch.cov(block.rows[index]));
        for (&row, found) in block.rows.iter().zip(probabilities(N, &block.cases, precise, run)?) {
            (out.log_value[row], out.log_stderr[row]) = (found.log_value, found.error);
        }
        if batch.gradient {
            differentiate(&block.rows, &block.cases, &block.scales, out, run)?;
            for (&row, case) in block.rows.iter().zip(&block.cases) {
                if has_rounded_faces(case, out.log_value[row]) {
                    sampled::fill_gradient(batch, row, out, run)?;
                }
            }
        }
    }
    Ok(())
}

/// Whether a face's share of the probability has lost its digits: it is the exponential of a difference
/// of two huge logs. That far out, the guided integrator's gradient has all but no noise.
fn has_rounded_faces<const N: usize>(case: &Standard<N>, log_value: f64) -> bool {
    const FAR_LOG: f64 = -1e3;
    const MOST_ERROR: f64 = 1e-6;
    let error = || -log_value * f64::EPSILON / case.volume().powi(2);
    log_value < FAR_LOG && log_value.is_finite() && error() > MOST_ERROR
}

/// Writes a row's correlations, and gives the factors that standardise it if they are definite.
#[inline(always)]
fn read_correlation<const N: usize>(
    batch: &Batch,
    row: usize,
    case: &mut Standard<N>,
    run: &Run,
) -> Result<Option<[f64; N]>> {
    let (mut cov, mut deviations) = ([[0.0; N]; N], [0.0; N]);
    let is_read = batch.read_cov(row, cov.as_flattened_mut(), &mut deviations).is_ok();
    if !is_read || batch.most_rank < N || deviations.contains(&0.0) {
        return Ok(None);
    }
    let scale = deviations.map(f64::recip);
    for i in 0..N {
        for j in 0..i {
            let r = cov[i][j] * scale[i] * scale[j];
            (case.correlation[i][j], case.correlation[j][i]) = (r, r);
        }
    }
    let determinant = case.volume().powi(2);
    let is_definite = determinant > TINY_VARIANCE
        || determinant > 0.0 && {
            // Rounding alone can make a singular matrix definite.
            let correlation = Matrix::from_fn(N, N, |i, j| case.correlation[i][j]);
            Root::without_pivoting(&correlation, N, TINY_VARIANCE, run)?.pivots.len() == N
        };
    Ok(is_definite.then_some(scale))
}
