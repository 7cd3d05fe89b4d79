//! Four and five dimensions: Plackett's rule, passing smoothly to the guided integrator.
//!
//! The rule fails where its terms cancel, far in a tail, and near a singular correlation. Each has a
//! strain that is 1 at the failure. Over the last factor of ten the value is a blend of both methods.

use std::f64::consts::LN_10;

use super::exact::Gaussians;
use super::faces::differentiate;
use super::standard::{Standard, small_boxes};
use super::{Likelihoods, PlainBoxes, sampled};
use crate::numeric::smooth_step::SmoothStep;
use crate::quadrature::{Attempt, MAX_STIFFNESS, MIN_PROBABILITY, attempts};
use crate::{Matrix, Result, Run};

/// The bound asked of the rule, whose errors are in fact mostly below 1e-11.
const TOLERANCE: f64 = 1e-7;
/// More rounding than this would show in differences of the value.
const MAX_ROUNDING: f64 = 5e-9;
/// The rule bounds its error only well above [`MIN_PROBABILITY`].
const MIN_VALUE: f64 = 10.0 * MIN_PROBABILITY;

/// The guided integrator's weight in a blend.
#[derive(Clone, Copy)]
struct BlendWeight {
    value: f64,
    /// Its derivatives in the log of the probability, and in the log of the stiffness.
    by_log_value: f64,
    by_log_stiffness: f64,
}

impl BlendWeight {
    fn new(attempt: &Attempt) -> Self {
        let fade = |strain: f64| {
            if strain > 0.1 { SmoothStep::at(1.0 + strain.log10()) } else { SmoothStep::default() }
        };
        // The size of the terms changes far more slowly than their sum, so its derivative is left out.
        let tail = fade((attempt.rounding / MAX_ROUNDING).max(MIN_VALUE) / attempt.value);
        let stiff = fade(attempt.stiffness / MAX_STIFFNESS);
        Self {
            value: tail.value + stiff.value - tail.value * stiff.value,
            by_log_value: -(1.0 - stiff.value) * tail.slope / LN_10,
            by_log_stiffness: (1.0 - tail.value) * stiff.slope / LN_10,
        }
    }
}

pub fn fill<const N: usize>(
    boxes: &PlainBoxes,
    gaussians: &Gaussians<N>,
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    let mut declined = Vec::new();
    let mut blended = Vec::new();
    attempts(N, &small_boxes(&gaussians.cases), TOLERANCE, |index, attempt| {
        let member = gaussians.members[index];
        let weight = (attempt.value > 0.0).then(|| BlendWeight::new(&attempt));
        match attempt.proven.zip(weight) {
            Some((found, weight)) if weight.value < 1.0 => {
                out.log_value[member] = found.log_value;
                out.log_stderr[member] = found.error;
                blended.extend((weight.value > 0.0).then_some((index, weight)));
            }
            _ => declined.push(member),
        }
    });
    if boxes.gradient {
        differentiate(&gaussians.members, &gaussians.cases, &gaussians.scales, out, run)?;
    }
    for (index, weight) in blended {
        blend(boxes, gaussians, index, weight, out, run)?;
    }
    declined.into_iter().try_for_each(|member| sampled::fill(boxes, member, out, run))
}

/// Mixes the guided integrator's results into those of the rule.
fn blend<const N: usize>(
    boxes: &PlainBoxes,
    gaussians: &Gaussians<N>,
    index: usize,
    weight: BlendWeight,
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    let member = gaussians.members[index];
    let log_value = out.log_value[member];
    let error = out.log_stderr[member];
    let by_rule = boxes.gradient.then(|| out.gradients(N, member).map(|part| part.to_vec()));
    sampled::fill(boxes, member, out, run)?;
    let gap = out.log_value[member] - log_value;
    out.log_value[member] = log_value + weight.value * gap;
    out.log_stderr[member] = (1.0 - weight.value) * error + weight.value * out.log_stderr[member];
    let Some(by_rule) = by_rule else { return Ok(()) };

    let of_rule = 1.0 - weight.value + gap * weight.by_log_value;
    for (part, by_rule) in out.gradients(N, member).into_iter().zip(by_rule) {
        for (slope, by_rule) in part.iter_mut().zip(by_rule) {
            *slope = weight.value * *slope + of_rule * by_rule;
        }
    }
    let [.., by_cov] = out.gradients(N, member);
    let scale = gaussians.scales[index];
    let by_correlation = log_stiffness_gradient(&gaussians.cases[index]);
    for (at, slope) in by_cov.iter_mut().enumerate() {
        *slope +=
            gap * weight.by_log_stiffness * by_correlation[at] * scale[at / N] * scale[at % N];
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
