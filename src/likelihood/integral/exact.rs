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
    let mut read = None;
    let mut gaussians = Gaussians::<N>::default();
    for start in (0..count).step_by(AT_ONCE) {
        run.check()?;
        gaussians.members.clear();
        gaussians.cases.clear();
        gaussians.scales.clear();
        for member in start..count.min(start + AT_ONCE) {
            if boxes.has_new_cov(member) {
                read = read_correlation(boxes, member, run)?;
            }
            let is_student = boxes.df(member).is_finite();
            let Some(Standardized { correlation, scale }) =
                read.filter(|_| N <= MAX_RANK || !is_student)
            else {
                sampled::fill(boxes, member, out, run)?;
                continue;
            };
            let mut limits = [Interval::default(); N];
            for (i, limits) in limits.iter_mut().enumerate() {
                *limits = boxes.limits(member, i).times(scale[i]);
            }
            // Made anew in each branch, so that it stays in registers.
            if is_student {
                mixture::fill(boxes, member, &Standard { limits, correlation }, scale, out, run)?;
            } else {
                gaussians.members.push(member);
                gaussians.cases.push(Standard { limits, correlation });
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

/// A covariance in standard form.
#[derive(Clone, Copy)]
struct Standardized<const N: usize> {
    correlation: [[f64; N]; N],
    /// The factor that standardised each variable.
    scale: [f64; N],
}

/// A member's covariance, if it is definite.
#[inline(always)]
fn read_correlation<const N: usize>(
    boxes: &PlainBoxes,
    member: usize,
    run: &Run,
) -> Result<Option<Standardized<N>>> {
    let mut cov = [[0.0; N]; N];
    let mut deviations = [0.0; N];
    let is_read = boxes.read_cov(member, cov.as_flattened_mut(), &mut deviations).is_ok();
    if !is_read || boxes.max_rank < N || !deviations.iter().all(|&deviation| deviation > 0.0) {
        return Ok(None);
    }
    let scale = deviations.map(f64::recip);
    let mut correlation = [[1.0; N]; N];
    for i in 0..N {
        for j in 0..i {
            let r = cov[i][j] * scale[i] * scale[j];
            (correlation[i][j], correlation[j][i]) = (r, r);
        }
    }
    let is_definite = determinant(correlation) > FAINT_VARIANCE || has_full_rank(correlation, run)?;
    Ok(is_definite.then_some(Standardized { correlation, scale }))
}

/// Of a correlation matrix, to an absolute rounding; 0 unless it is definite.
#[inline(always)]
fn determinant<const N: usize>(mut rest: [[f64; N]; N]) -> f64 {
    let mut determinant = 1.0;
    for k in 1..N {
        let inverse = if k == 1 { 1.0 } else { rest[k - 1][k - 1].recip() };
        for i in k..N {
            for j in k..=i {
                rest[i][j] -= rest[i][k - 1] * rest[j][k - 1] * inverse;
            }
        }
        determinant *= rest[k][k].max(0.0);
    }
    determinant
}

/// Rounding alone can make a singular matrix definite.
#[cold]
fn has_full_rank<const N: usize>(correlation: [[f64; N]; N], run: &Run) -> Result<bool> {
    let case = Standard { limits: [Interval::default(); N], correlation };
    let matrix = Matrix::from_fn(N, N, |i, j| correlation[i][j]);
    Ok(case.volume() > 0.0 && Root::without_pivoting(&matrix, N, run)?.pivots.len() == N)
}
