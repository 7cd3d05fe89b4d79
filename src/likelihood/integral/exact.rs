//! Likelihoods in up to five dimensions, by quadrature wherever it serves.

use super::faces::differentiate;
use super::guided::FAINT_VARIANCE;
use super::standard::{Standard, probabilities};
use super::{Likelihoods, PlainBoxes, handover, mixture, sampled};
use crate::numeric::interval::Interval;
use crate::numeric::semidefinite::Root;
use crate::quadrature::{AT_ONCE, MAX_RANK};
use crate::{Matrix, Result, Run};

/// Gaussian members with a definite covariance.
#[derive(Default)]
pub struct Gaussians<const N: usize> {
    pub members: Vec<usize>,
    pub cases: Vec<Standard<N>>,
    /// The factor that standardised each variable.
    pub scales: Vec<[f64; N]>,
}

/// Fills in the results of boxes of `N` dimensions.
pub fn fill<const N: usize>(boxes: &PlainBoxes, out: &mut Likelihoods, run: &Run) -> Result<()> {
    let count = out.log_value.len();
    let mut case = Standard { limits: [Interval::default(); N], correlation: [[1.0; N]; N] };
    let mut scale = None;
    let mut gaussians = Gaussians::<N>::default();
    for start in (0..count).step_by(AT_ONCE) {
        run.check()?;
        gaussians.members.clear();
        gaussians.cases.clear();
        gaussians.scales.clear();
        for member in start..count.min(start + AT_ONCE) {
            if boxes.has_new_cov(member) {
                scale = read_correlation(boxes, member, &mut case, run)?;
            }
            let is_student = boxes.df(member).is_finite();
            let Some(scale) = scale.filter(|_| N <= MAX_RANK || !is_student) else {
                sampled::fill(boxes, member, out, run)?;
                continue;
            };
            case.limits = std::array::from_fn(|i| boxes.limits(member, i).times(scale[i]));
            if is_student {
                mixture::fill(boxes, member, &case, scale, out, run)?;
            } else {
                gaussians.members.push(member);
                gaussians.cases.push(case);
                gaussians.scales.push(scale);
            }
        }
        if N > MAX_RANK {
            handover::fill(boxes, &gaussians, out, run)?;
            continue;
        }
        let precise = |index: usize| {
            gaussians.cases[index].precise_normals(boxes.cov(gaussians.members[index]))
        };
        for (&member, found) in
            gaussians.members.iter().zip(probabilities(N, &gaussians.cases, precise, run)?)
        {
            out.log_value[member] = found.log_value;
            out.log_stderr[member] = found.error;
        }
        if boxes.gradient {
            differentiate(&gaussians.members, &gaussians.cases, &gaussians.scales, out, run)?;
            for (&member, case) in gaussians.members.iter().zip(&gaussians.cases) {
                if has_rounded_faces(case, out.log_value[member]) {
                    sampled::fill_gradient(boxes, member, out, run)?;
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
    const MAX_ERROR: f64 = 1e-6;
    let error = || -log_value * f64::EPSILON / case.volume().powi(2);
    log_value < FAR_LOG && log_value.is_finite() && error() > MAX_ERROR
}

/// Writes a member's correlations, and gives the factors that standardise it if they are definite.
#[inline(always)]
fn read_correlation<const N: usize>(
    boxes: &PlainBoxes,
    member: usize,
    case: &mut Standard<N>,
    run: &Run,
) -> Result<Option<[f64; N]>> {
    let mut cov = [[0.0; N]; N];
    let mut deviations = [0.0; N];
    let is_read = boxes.read_cov(member, cov.as_flattened_mut(), &mut deviations).is_ok();
    if !is_read || boxes.max_rank < N || deviations.contains(&0.0) {
        return Ok(None);
    }
    let scale = deviations.map(f64::recip);
    for i in 0..N {
        for j in 0..i {
            let r = cov[i][j] * scale[i] * scale[j];
            (case.correlation[i][j], case.correlation[j][i]) = (r, r);
        }
    }
    let is_definite = case.rough_determinant() > FAINT_VARIANCE
        || case.volume() > 0.0 && {
            // Rounding alone can make a singular matrix definite.
            let correlation = Matrix::from_fn(N, N, |i, j| case.correlation[i][j]);
            Root::without_pivoting(&correlation, N, run)?.pivots.len() == N
        };
    Ok(is_definite.then_some(scale))
}
