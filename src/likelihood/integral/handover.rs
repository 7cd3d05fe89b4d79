//! Four and five dimensions: Plackett's rule, passing smoothly to the guided integrator.
//!
//! The rule fails where its terms cancel, far in a tail, and near a singular correlation. Each has a
//! strain that is 1 at the failure. Over the last factor of ten the value is a blend of both methods.

use std::f64::consts::LN_10;

use super::exact::Block;
use super::faces::differentiate;
use super::standard::{Standard, small_boxes};
use super::{Batch, Likelihoods, sampled};
use crate::numeric::tape::smooth_step;
use crate::quadrature::{Attempt, LEAST_PROBABILITY, MOST_STIFFNESS, attempts};
use crate::{Matrix, Result, Run};

/// The bound asked of the rule, whose errors are in fact about 1e-11.
const TOLERANCE: f64 = 1e-7;
/// More rounding than this would show in differences of the value.
const MOST_ROUNDING: f64 = 5e-9;
/// The rule bounds its error only well above [`LEAST_PROBABILITY`].
const LEAST_VALUE: f64 = 10.0 * LEAST_PROBABILITY;

/// The guided integrator's share of a value.
#[derive(Clone, Copy)]
struct Share {
    value: f64,
    /// Its derivatives in the log of the probability, and in the log of the stiffness.
    by_log_value: f64,
    by_log_stiffness: f64,
}

impl Share {
    fn new(attempt: &Attempt) -> Self {
        let fade =
            |strain: f64| if strain > 0.1 { smooth_step(1.0 + strain.log10()) } else { (0.0, 0.0) };
        // The size of the terms changes far more slowly than their sum, so its derivative is left out.
        let tail = fade((attempt.rounding / MOST_ROUNDING).max(LEAST_VALUE) / attempt.value);
        let stiff = fade(attempt.stiffness / MOST_STIFFNESS);
        Self {
            value: tail.0 + stiff.0 - tail.0 * stiff.0,
            by_log_value: -(1.0 - stiff.0) * tail.1 / LN_10,
            by_log_stiffness: (1.0 - tail.0) * stiff.1 / LN_10,
        }
    }
}

pub fn fill<const N: usize>(
    batch: &Batch,
    block: &Block<N>,
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    let (mut declined, mut blended) = (Vec::new(), Vec::new());
    attempts(N, &small_boxes(&block.cases), TOLERANCE, |index, attempt| {
        let row = block.rows[index];
        let share = (attempt.value > 0.0).then(|| Share::new(&attempt));
        match attempt.proven.zip(share) {
            Some((found, share)) if share.value < 1.0 => {
                (out.log_value[row], out.log_stderr[row]) = (found.log_value, found.error);
                blended.extend((share.value > 0.0).then_some((index, share)));
            }
            _ => declined.push(row),
        }
    });
    if batch.gradient {
        differentiate(&block.rows, &block.cases, &block.scales, out, run)?;
    }
    for (index, share) in blended {
        blend(batch, block, index, share, out, run)?;
    }
    declined.into_iter().try_for_each(|row| sampled::fill(batch, row, out, run))
}

/// Mixes the guided integrator's results into those of the rule.
fn blend<const N: usize>(
    batch: &Batch,
    block: &Block<N>,
    index: usize,
    share: Share,
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    let row = block.rows[index];
    let (log_value, error) = (out.log_value[row], out.log_stderr[row]);
    let by_rule = batch.gradient.then(|| out.gradients(N, row).map(|part| part.to_vec()));
    sampled::fill(batch, row, out, run)?;
    let gap = out.log_value[row] - log_value;
    out.log_value[row] = log_value + share.value * gap;
    out.log_stderr[row] = (1.0 - share.value) * error + share.value * out.log_stderr[row];
    let Some(by_rule) = by_rule else { return Ok(()) };

    let of_rule = 1.0 - share.value + gap * share.by_log_value;
    for (part, by_rule) in out.gradients(N, row).into_iter().zip(by_rule) {
        for (slope, by_rule) in part.iter_mut().zip(by_rule) {
            *slope = share.value * *slope + of_rule * by_rule;
        }
    }
    let ([.., by_cov], scale) = (out.gradients(N, row), block.scales[index]);
    let by_correlation = log_stiffness_gradient(&block.cases[index]);
    for (at, slope) in by_cov.iter_mut().enumerate() {
        *slope += gap * share.by_log_stiffness * by_correlation[at] * scale[at / N] * scale[at % N];
    }
    Ok(())
}

/// Of `ln Σ C_ii (C⁻¹)_ii`, in the covariance `C` of standardised variables.
fn log_stiffness_gradient<const N: usize>(case: &Standard<N>) -> Matrix {
    let mut inverse_root = Matrix::identity(N, N);
    case.normals(N).solve_upper_triangular_mut(&mut inverse_root);
    let inverse = &inverse_root * inverse_root.transpose();
    (Matrix::from_diagonal(&inverse.diagonal()) - &inverse * &inverse) / inverse.trace()
}
