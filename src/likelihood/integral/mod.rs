//! Log probabilities of many boxes that are smooth in their inputs, with their gradients.
//!
//! Nothing is pivoted and the points are fixed, so an optimiser sees one differentiable function.

mod exact;
mod faces;
mod guided;
mod handover;
mod mixture;
mod sampled;
mod standard;
#[cfg(test)]
mod tests;

use crate::cost;
use crate::numeric::interval::Interval;
use crate::numeric::random::Seed;
use crate::numeric::semidefinite::check_entries;
use crate::quadrature::{MAX_DIM, MAX_RANK};
use crate::{Result, Run};

/// A member with a greater error is not converged: the log of a mean is then skewed.
const MAX_STDERR: f64 = 0.15;
/// But this relative error is enough for a log so huge that rounding moves it by more.
const HUGE_LOG_ERROR: f64 = 1e-9;

/// The results for consecutive members. The gradients are empty unless they were asked for.
#[derive(Debug, Default)]
pub struct Likelihoods {
    /// The log probability of each member.
    pub log_value: Vec<f64>,
    /// Its standard error; from quadrature, a bound on its error.
    pub log_stderr: Vec<f64>,
    /// The members whose value or error cannot be trusted, in order.
    pub unconverged: Vec<usize>,
    /// The members whose covariance is none, in order and with the cause. Their other results mean
    /// nothing.
    pub invalid: Vec<(usize, String)>,
    /// Its gradient in the lower limits, `dim` entries a member; 0 at an infinite limit.
    pub lower: Vec<f64>,
    /// Its gradient in the upper limits.
    pub upper: Vec<f64>,
    /// Its gradient in the mean. This is `-(lower + upper)`, which cancels on a narrow interval.
    pub mean: Vec<f64>,
    /// Its symmetric gradient in the covariance, `dim²` entries a member: `d log p = Σ cov · d_cov`.
    pub cov: Vec<f64>,
    /// Its gradient in the degrees of freedom, one entry a member; 0 for a Gaussian.
    pub df: Vec<f64>,
}

/// Boxes `lower <= X <= upper` of one dimension, where `X` is normal or Student's t. No entry is NaN.
#[derive(Clone, Copy)]
pub struct PlainBoxes<'a> {
    /// The coordinates of a member, at least one.
    pub dim: usize,
    /// The lower limits, `dim` entries a member.
    pub lower: &'a [f64],
    /// The upper limits, likewise.
    pub upper: &'a [f64],
    /// One vector for all members, or one for each.
    pub mean: &'a [f64],
    /// Likewise positive semidefinite matrices.
    pub cov: &'a [f64],
    /// Likewise the degrees of freedom, which are infinite for a Gaussian.
    pub df: &'a [f64],
    /// No covariance has a greater rank than this, but for its rounding.
    pub max_rank: usize,
    /// The seed of each member's points.
    pub seed: &'a dyn Fn(usize) -> Seed,
    /// The most points that a member gets, but at least 248; by default as many as it needs.
    pub points: Option<f64>,
    /// Whether gradients are wanted.
    pub gradient: bool,
}

/// The rough cost of one member, in nanoseconds.
pub fn cost(dim: usize, is_student: bool, points: Option<f64>) -> f64 {
    match dim {
        // Such a t is sampled, and so takes the points that it is given.
        _ if is_student && dim > MAX_RANK && points.is_some() => {
            cost::sampled_likelihood(dim, points)
        }
        ..=MAX_DIM if is_student => cost::student_quadrature(dim),
        ..=MAX_DIM => cost::quadrature(dim),
        _ => cost::sampled_likelihood(dim, points),
    }
}

/// The log probability of each member. A member of probability zero has zero gradients.
///
/// A large member is spread over the threads of the run.
pub fn log_probabilities(boxes: &PlainBoxes, run: &Run) -> Result<Likelihoods> {
    let dim = boxes.dim;
    let count = boxes.lower.len() / boxes.dim;
    let mut out = Likelihoods::of_empty_boxes(dim, count, boxes.gradient);
    match dim {
        1 => exact::fill::<1>(boxes, &mut out, run)?,
        2 => exact::fill::<2>(boxes, &mut out, run)?,
        3 => exact::fill::<3>(boxes, &mut out, run)?,
        4 => exact::fill::<4>(boxes, &mut out, run)?,
        MAX_DIM => exact::fill::<MAX_DIM>(boxes, &mut out, run)?,
        _ => (0..count).try_for_each(|member| sampled::fill(boxes, member, &mut out, run))?,
    }
    let is_vague = |member: usize| {
        out.log_stderr[member] > MAX_STDERR.max(-HUGE_LOG_ERROR * out.log_value[member])
    };
    let vague: Vec<usize> = (0..count).filter(|&member| is_vague(member)).collect();
    out.unconverged.extend(vague);
    out.unconverged.sort_unstable();
    out.unconverged.dedup();
    out.invalid.sort();
    Ok(out)
}

impl Likelihoods {
    fn of_empty_boxes(dim: usize, count: usize, gradient: bool) -> Self {
        let per_member = |length: usize| vec![0.0; if gradient { count * length } else { 0 }];
        Self {
            log_value: vec![f64::NEG_INFINITY; count],
            log_stderr: vec![0.0; count],
            lower: per_member(dim),
            upper: per_member(dim),
            mean: per_member(dim),
            cov: per_member(dim * dim),
            df: per_member(1),
            ..Self::default()
        }
    }

    /// One member's gradients in the lower limits, the upper limits, the mean and the covariance.
    fn gradients(&mut self, dim: usize, member: usize) -> [&mut [f64]; 4] {
        let [lower, upper, mean] = [&mut self.lower, &mut self.upper, &mut self.mean]
            .map(|all| &mut all[member * dim..][..dim]);
        [lower, upper, mean, &mut self.cov[member * dim * dim..][..dim * dim]]
    }
}

impl PlainBoxes<'_> {
    /// The limits of a member's variable about its mean.
    #[inline(always)]
    fn limits(&self, member: usize, variable: usize) -> Interval {
        let at = member * self.dim + variable;
        let mean = self.mean[if self.mean.len() > self.dim { at } else { variable }];
        Interval::new(self.lower[at], self.upper[at]).minus(mean)
    }

    fn df(&self, member: usize) -> f64 {
        self.df[if self.df.len() > 1 { member } else { 0 }]
    }

    /// Whether the member's covariance is other than that of the member before.
    fn has_new_cov(&self, member: usize) -> bool {
        member == 0 || self.cov.len() > self.dim * self.dim
    }

    fn cov(&self, member: usize) -> &[f64] {
        let length = self.dim * self.dim;
        &self.cov[if self.cov.len() > length { member * length } else { 0 }..][..length]
    }

    /// Writes a member's covariance, made symmetric, and its standard deviations.
    #[inline(always)]
    fn read_cov(&self, member: usize, cov: &mut [f64], deviations: &mut [f64]) -> Result<()> {
        cov.copy_from_slice(self.cov(member));
        check_entries(cov, deviations)
    }
}

/// The derivatives of a log probability in one variable's standardised limits.
#[derive(Clone, Copy, Default)]
struct LimitSlopes {
    lower: f64,
    upper: f64,
    /// In both at once.
    slide: f64,
}

impl LimitSlopes {
    /// The derivative in the log of a factor on both limits.
    fn stretch(&self, Interval { lower, upper, width }: Interval) -> f64 {
        let term = |limit: f64, slope: f64| if limit.is_finite() { limit * slope } else { 0.0 };
        if width < 1.0 {
            lower * self.slide + width * self.upper
        } else {
            term(lower, self.lower) + term(upper, self.upper)
        }
    }

    /// Writes the gradients of a variable that was standardised by the factor `scale`.
    fn write(&self, at: usize, scale: f64, out: &mut Likelihoods) {
        out.lower[at] = self.lower * scale;
        out.upper[at] = self.upper * scale;
        out.mean[at] = -self.slide * scale;
    }
}
