//! Moments from the gradient of a log probability that quadrature can do.
//!
//! With the gradients `g` in the mean and `G` in the covariance, `E[X] = μ + Σ g` and
//! `Cov[X] = Σ + Σ (2 G - g gᵀ) Σ` (Tallis 1961). The terms cancel in tails and narrow intervals.

use super::{BoxMoments, Member};
use crate::boxes::{Boxes, Broadcast};
use crate::estimate::driver::Goal;
use crate::estimate::{Estimate, Method};
use crate::likelihood::{Inputs, Likelihood, Outputs, Source};
use crate::numeric::linalg::in_place::multiply;
use crate::numeric::linalg::{Triangle, columns, view};
use crate::numeric::random::Seed;
use crate::quadrature::{MAX_DIM, MAX_RANK};
use crate::{Matrix, Result, Run, Vector};

/// In deviations. The two faces of a narrower interval cancel.
const MIN_WIDTH: f64 = 1e-2;
/// Bounds on the relative error of a gradient, beyond that of its probability. Up to [`MAX_RANK`] limits
/// the faces are good to 1e-12, and beyond to 1e-7.
const FINE_ERROR: f64 = 1e-12 / MIN_WIDTH;
const COARSE_ERROR: f64 = 1e-7;
/// A probability with a larger error came from random points.
const MAX_ERROR: f64 = 1e-7;

/// The moments of each member for which they are proven within the goal's `atol`.
pub fn by_gradient(
    boxes: &Boxes<Vec<f64>>,
    goal: Goal,
    run: &Run,
) -> Result<Vec<Option<BoxMoments>>> {
    let mut found: Vec<_> = (0..boxes.count).map(|_| None).collect();
    let with_limits = |index: usize| Some((index, limits(Member::of(boxes, index))?));
    let (indices, limits): (Vec<usize>, Vec<usize>) =
        (0..boxes.count).filter_map(with_limits).unzip();
    if indices.is_empty() {
        return Ok(found);
    }
    let gradients = Gradients::new(&boxes.select(&indices), run)?;
    for (place, (index, limits)) in indices.into_iter().zip(limits).enumerate() {
        let member = Member::of(boxes, index);
        let error = gradients.log_stderr[place];
        if gradients.log_value[place].is_finite() && error <= MAX_ERROR {
            let error = error + if limits <= MAX_RANK { FINE_ERROR } else { COARSE_ERROR };
            let moments = gradients.moments(place, member, error, run)?.with_pins(member);
            found[index] = is_proven(&moments, member, goal, run)?.then_some(moments);
        }
    }
    Ok(found)
}

/// The number of intervals of a member that suits the method. Equalities do not count.
fn limits(member: Member) -> Option<usize> {
    let dim = member.dim();
    let cov = columns(member.cov, dim, dim);
    let variance = |row: usize| match member.rows {
        Some(rows) => {
            let normal = columns(&rows[row * dim..][..dim], dim, 1);
            (normal.transpose() * cov * normal)[(0, 0)]
        }
        None => cov[(row, row)],
    };
    let mut count = 0;
    for (row, (&lower, &upper)) in member.lower.iter().zip(member.upper).enumerate() {
        if lower != upper && (lower.is_finite() || upper.is_finite()) {
            count += 1;
            if count > MAX_DIM || upper - lower < MIN_WIDTH * variance(row).sqrt() {
                return None;
            }
        }
    }
    (member.df.is_infinite() && member.check_limits().is_ok()).then_some(count)
}

/// Of each member's log probability. They are NaN for a member that is invalid.
struct Gradients {
    log_value: Vec<f64>,
    log_stderr: Vec<f64>,
    by_mean: Vec<f64>,
    by_cov: Vec<f64>,
}

impl Gradients {
    fn new(boxes: &Boxes<Vec<f64>>, run: &Run) -> Result<Self> {
        let count = boxes.count;
        let dim = Member::of(boxes, 0).dim();
        let pinned = |index: usize| {
            let Member { lower, upper, .. } = Member::of(boxes, index);
            lower.iter().zip(upper).map(|(lower, upper)| f64::from(lower == upper))
        };
        let observed: Broadcast<Vec<f64>> =
            Broadcast { data: (0..count).flat_map(pinned).collect(), length: boxes.lower.length };
        let gaussian = Broadcast { data: vec![f64::INFINITY], length: 1 };
        let weights = Broadcast { data: vec![1.0], length: 1 };
        fn source(input: &Broadcast<Vec<f64>>, count: usize) -> Source<'_> {
            Source::new(&input.data, &[input.data.len() / input.length, input.length], 1, &[count])
        }
        let inputs = Inputs {
            lower: source(&boxes.lower, count),
            upper: source(&boxes.upper, count),
            mean: source(boxes.mean.as_ref().expect("the mean is given"), count),
            cov: source(boxes.cov.as_ref().expect("the covariance is given"), count),
            rows: boxes.rows.as_ref().map(|rows| source(rows, count)),
            df: source(&gaussian, count),
            observed: observed.data.contains(&1.0).then(|| source(&observed, count)),
            order: None,
            weights: source(&weights, count),
        };
        let zeros = |each: usize| vec![0.0; count * each];
        let mut found = Self {
            log_value: zeros(1),
            log_stderr: zeros(1),
            by_mean: zeros(dim),
            by_cov: zeros(dim * dim),
        };
        let out = Outputs {
            log_value: &mut found.log_value,
            log_stderr: &mut found.log_stderr,
            converged: &mut vec![false; count],
            gradient: Default::default(),
            scores: [None, None, Some(&mut found.by_mean), Some(&mut found.by_cov), None, None],
        };
        // What random points give is not used, so they are as few as can be.
        Likelihood::new(Some(1.0), Seed::PREPARATION, true).fill(
            &[count],
            inputs,
            out,
            &run.local(),
        )?;
        Ok(found)
    }

    /// `error` bounds the relative error of each term.
    fn moments(&self, place: usize, member: Member, error: f64, run: &Run) -> Result<BoxMoments> {
        let dim = member.dim();
        let given = member.cov_matrix().symmetric_part();
        let by_mean = Vector::from_column_slice(&self.by_mean[place * dim..][..dim]);
        let by_cov =
            Matrix::from_column_slice(dim, dim, &self.by_cov[place * dim * dim..][..dim * dim]);
        let shift = &given * &by_mean;
        let change = between(&given, &by_cov, run)? * 2.0 - &shift * shift.transpose();

        let sizes = given.abs();
        let shift_size = &sizes * by_mean.abs() + given.diagonal().map(f64::sqrt);
        let change_size =
            (between(&sizes, &by_cov.abs(), run)? + &shift_size * shift_size.transpose()) * 2.0;
        let mean = shift + Vector::from_column_slice(member.mean);
        Ok(BoxMoments {
            mean_stderr: shift_size * error + mean.abs() * f64::EPSILON,
            cov_stderr: change_size * error,
            mean,
            cov: given + change.symmetric_part(),
            estimate: Estimate { method: Method::Quadrature, ..Estimate::exact(0.0) },
        })
    }
}

/// `outer · inner · outer`.
fn between(outer: &Matrix, inner: &Matrix, run: &Run) -> Result<Matrix> {
    let (mut half, mut whole) = Default::default();
    multiply(&mut half, view(outer), view(inner), run)?;
    multiply(&mut whole, view(&half), view(outer), run)?;
    Ok(whole)
}

/// Whether every bound is within the tolerance, and the coordinates that vary have a definite covariance.
fn is_proven(moments: &BoxMoments, member: Member, goal: Goal, run: &Run) -> Result<bool> {
    let varying: Vec<usize> = (0..member.dim()).filter(|&axis| !member.pins(axis)).collect();
    let deviations = moments.cov.map_diagonal(f64::sqrt);
    let is_within = |&i: &usize| {
        let allowed = goal.atol_at(deviations[i]);
        moments.mean_stderr[i] <= allowed
            && varying.iter().all(|&j| moments.cov_stderr[(i, j)] <= allowed * deviations[j])
    };
    let varying_cov = || moments.cov.select_rows(&varying).select_columns(&varying);
    Ok(varying.iter().all(is_within) && Triangle::cholesky(varying_cov(), run)?.is_some())
}
