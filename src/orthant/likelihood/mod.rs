//! Log probabilities of many boxes that are smooth in their inputs, with their gradients.
//!
//! Nothing is pivoted and the points are fixed, so an optimiser sees one differentiable function.

mod exact;
mod genz;
mod sampled;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::semidefinite::{Root, check_entries, correlations};
use crate::body::Interval;
use crate::numeric::random::Seed;
use crate::{Error, Matrix, Result, Run};

/// Up to this dimension the values come from quadrature, and the lattice is not read.
pub const MAX_EXACT_DIM: usize = 3;

/// The results for consecutive rows. The gradients are empty unless they were asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Likelihoods {
    /// The log probability of each row.
    pub log_value: Vec<f64>,
    /// Its standard error; from quadrature, a bound on its error.
    pub log_stderr: Vec<f64>,
    /// Its gradient in the lower limits, `dim` entries a row; 0 at an infinite limit.
    pub lower: Vec<f64>,
    /// Its gradient in the upper limits.
    pub upper: Vec<f64>,
    /// Its gradient in the mean. This is `-(lower + upper)`, which cancels on a narrow interval.
    pub mean: Vec<f64>,
    /// Its symmetric gradient in the covariance, `dim²` entries a row: `d log p = Σ cov · d_cov`.
    pub cov: Vec<f64>,
}

/// The checked input of [`rows`].
struct Batch<'a> {
    dim: usize,
    lower: &'a [f64],
    upper: &'a [f64],
    mean: &'a [f64],
    cov: &'a [f64],
    first_row: usize,
    gradient: bool,
}

/// `ln P(lower <= X <= upper)` for each row, where `X` is normal.
///
/// The limits hold `dim` entries a row, `mean` one vector or one a row, and `cov` likewise positive
/// definite matrices. Beyond [`MAX_EXACT_DIM`], each row takes eight shifts of the `lattice` (its size, and a generator of at
/// least `dim - 1` entries), drawn from `seed.child(first_row + index)`. A row of probability zero
/// has zero gradients.
#[expect(clippy::too_many_arguments, reason = "they are the flat arrays of one call")]
pub fn rows(
    dim: usize,
    lower: &[f64],
    upper: &[f64],
    mean: &[f64],
    cov: &[f64],
    first_row: usize,
    lattice: (u32, &[u32]),
    seed: Seed,
    gradient: bool,
    run: &Run,
) -> Result<Likelihoods> {
    let count = lower.len().checked_div(dim).unwrap_or(0);
    let limits_fit = dim > 0 && lower.len() == count * dim && upper.len() == lower.len();
    let fits = |input: &[f64], length: usize| [length, count * length].contains(&input.len());
    if !limits_fit || !fits(mean, dim) || !fits(cov, dim * dim) {
        return Err(Error::Invalid("the shapes of lower, upper, mean and cov do not agree".into()));
    }
    if let Some(at) = lower.iter().zip(upper).position(|(a, b)| a.is_nan() || b.is_nan()) {
        return Err(Error::Invalid(format!("a limit of row {} is NaN", first_row + at / dim)));
    }
    let per_row = |length: usize| vec![0.0; if gradient { count * length } else { 0 }];
    let mut out = Likelihoods {
        log_value: vec![f64::NEG_INFINITY; count],
        log_stderr: vec![0.0; count],
        lower: per_row(dim),
        upper: per_row(dim),
        mean: per_row(dim),
        cov: per_row(dim * dim),
    };
    let batch = Batch { dim, lower, upper, mean, cov, first_row, gradient };
    match dim {
        1 => exact::fill::<1>(&batch, &mut out, run)?,
        2 => exact::fill::<2>(&batch, &mut out, run)?,
        MAX_EXACT_DIM => exact::fill::<MAX_EXACT_DIM>(&batch, &mut out, run)?,
        _ => sampled::fill(&batch, lattice, seed, &mut out, run)?,
    }
    Ok(out)
}

impl Batch<'_> {
    /// The limits of a row's variable about its mean, and their width.
    #[inline(always)]
    fn limits(&self, row: usize, variable: usize) -> [f64; 3] {
        let at = row * self.dim + variable;
        let mean = self.mean[if self.mean.len() > self.dim { at } else { variable }];
        let Interval { lower, upper, width } = Interval::new(self.lower[at], self.upper[at]);
        [lower - mean, upper - mean, width]
    }

    /// Whether the row's covariance is other than that of the row before.
    fn has_new_cov(&self, row: usize) -> bool {
        row == 0 || self.cov.len() > self.dim * self.dim
    }

    fn cov(&self, row: usize) -> &[f64] {
        let length = self.dim * self.dim;
        &self.cov[if self.cov.len() > length { row * length } else { 0 }..][..length]
    }

    /// Writes a row's covariance, made symmetric, and its standard deviations.
    #[inline(always)]
    fn read_cov(&self, row: usize, cov: &mut [f64], deviations: &mut [f64]) -> Result<()> {
        cov.copy_from_slice(self.cov(row));
        check_entries(cov, deviations).map_err(|error| self.named(row, error))
    }

    /// Why a row's covariance, as [`Self::read_cov`] wrote it, has no Cholesky factor.
    fn not_definite(&self, row: usize, cov: &[f64], run: &Run) -> Error {
        const SINGULAR: &str = "cov is singular to rounding, and a smooth likelihood needs it \
            positive definite; add a small variance to its diagonal, or use box_probability";
        let correlation = correlations(&Matrix::from_column_slice(self.dim, self.dim, cov));
        let refusal = Root::new(&correlation, run).err();
        self.named(row, refusal.unwrap_or_else(|| Error::Invalid(SINGULAR.into())))
    }

    /// The error with its row, unless the first covariance may be the only one.
    fn named(&self, row: usize, error: Error) -> Error {
        let is_only = self.first_row == 0 && self.cov.len() == self.dim * self.dim;
        match error {
            Error::Invalid(cause) if !is_only => {
                Error::Invalid(format!("row {} of the batch: {cause}", self.first_row + row))
            }
            other => other,
        }
    }
}

/// The derivatives of a log probability in one variable's standardised limits.
#[derive(Clone, Copy, Default)]
struct Slopes {
    lower: f64,
    upper: f64,
    /// In both at once.
    slide: f64,
}

impl Slopes {
    /// The derivative in the log of a factor on both limits.
    fn stretch(&self, lower: f64, upper: f64, width: f64) -> f64 {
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
