//! The covariance of some variables given the others, and its derivative.
//!
//! With `o` the observed variables and `c` the rest, the residuals `T x = x_c - S_co S_oo⁻¹ x_o`
//! are uncorrelated with `x_o` and have the covariance `C = T S T'`. Since `T` minimises that,
//! `dC = T dS T'`.

use crate::numeric::linalg::in_place::{accumulate, assign, multiply, reset};
use crate::numeric::linalg::symmetric::{for_pairs, mirror};
use crate::numeric::linalg::{ReusableFactor, column, columns, transposed, view};
use crate::numeric::simd::{add_scaled, short_dot};
use crate::{Error, Matrix, Result, Run};

/// A deviation above this share of its variable's terms is plainly no rounding.
const PLAIN_PIVOT: f64 = 1e-3;
/// A variance below this share of the square of its terms' deviations is rounding.
const NOISE: f64 = 4.0 * f64::EPSILON;

/// What conditioning needs of the covariance alone, so members with one mask can share it.
#[derive(Default)]
pub struct Conditional {
    /// `S`, with the observed variables first. The caller writes this and the next.
    pub joint: Matrix,
    /// For each variable, the sum of the deviations of its terms.
    pub spreads: Vec<f64>,
    known: usize,
    /// Of `S_oo`.
    factor: ReusableFactor,
    /// Half the log determinant of `S_oo`.
    pub log_root: f64,
    /// `S_oo⁻¹ S_oc`.
    regression: Matrix,
    /// `C`, if any variable is observed.
    remainder: Matrix,
    /// `S_oo⁻¹` and `T'`, once a gradient has needed them.
    precision: Matrix,
    residuals: Matrix,
    has_precision: bool,
    scratch: Matrix,
}

impl Conditional {
    /// Conditions on the first `known` variables.
    pub fn condition(&mut self, known: usize, run: &Run) -> Result<()> {
        self.known = known;
        self.log_root = 0.0;
        self.has_precision = false;
        if known == 0 {
            return Ok(());
        }
        let size = self.joint.nrows();
        let joint = self.joint.as_slice();
        let entry = |i: usize, j: usize| joint[j * size + i];
        if !self.factor.factor(known, entry, run)?
            || is_rounding(&self.factor, &self.spreads[..known])
        {
            return Err(Error::Invalid(
                "the covariance of the observed coordinates is singular, so they have no density; \
                 leave out those that the others determine, or add a small variance"
                    .into(),
            ));
        }
        self.log_root = (0..known).map(|i| self.factor.pivot(i).ln()).sum();
        let rest = size - known;
        assign(&mut self.regression, known, rest, |i, j| entry(i, known + j));
        self.factor.solve(&mut self.regression, run)?;
        assign(&mut self.remainder, rest, rest, |i, j| entry(known + i, known + j));
        let remainder = self.remainder.as_mut_slice();
        let whitened = &self.regression;
        accumulate(remainder, -1.0, transposed(whitened), view(whitened), run)?;
        mirror(remainder, rest);
        self.factor.solve_transposed(&mut self.regression, run)?;
        let (of_known, of_rest) = self.spreads.split_at_mut(known);
        for (j, spread) in of_rest.iter_mut().enumerate() {
            let terms = column(&self.regression, j).iter().zip(&*of_known);
            *spread += terms.map(|(slope, spread)| slope.abs() * spread).sum::<f64>();
        }
        Ok(())
    }

    /// `C`.
    pub fn cov(&self) -> &Matrix {
        if self.known == 0 { &self.joint } else { &self.remainder }
    }

    /// Whether that one of the other variables still varies.
    pub fn varies(&self, index: usize) -> bool {
        self.cov()[(index, index)] > NOISE * self.spreads[self.known + index].powi(2)
    }

    /// Takes the observed values less their means, and moves the others' means. Leaves the values
    /// whitened, and returns their squared Mahalanobis distance.
    pub fn observe(&self, values: &mut [f64], means: &mut [f64]) -> f64 {
        for (j, mean) in means.iter_mut().enumerate() {
            *mean += short_dot(column(&self.regression, j), values);
        }
        self.factor.solve_vector(values);
        short_dot(values, values)
    }

    /// Completes the gradient in the means of all variables, given that in the others' moved means
    /// and that in the distance. Turns the whitened `values` into `S_oo⁻¹` times the observed ones.
    pub fn pull_back_means(&self, by_means: &mut [f64], values: &mut [f64], by_distance: f64) {
        self.factor.solve_vector_transposed(values);
        let (by_known, by_rest) = by_means.split_at_mut(self.known);
        add_scaled(by_known, -2.0 * by_distance, values);
        for (j, slope) in by_rest.iter().enumerate() {
            add_scaled(by_known, -slope, column(&self.regression, j));
        }
    }

    /// Writes the gradient in `S` of the members' weighted sum.
    pub fn pull_back_cov(&mut self, terms: &CovTerms, out: &mut Matrix, run: &Run) -> Result<()> {
        let known = self.known;
        let size = self.joint.nrows();
        reset(out, size, size);
        if known == 0 {
            out.copy_from(&terms.by_remainder);
            return Ok(());
        }
        if !self.has_precision {
            self.factor.invert(&mut self.precision, run)?;
            assign(&mut self.residuals, size, size - known, |i, j| match i.checked_sub(known) {
                Some(other) => f64::from(other == j),
                None => -self.regression[(i, j)],
            });
            self.has_precision = true;
        }
        // Only the entries on and below the diagonal are right until the end.
        let count = terms.solved.len() / known;
        let slopes = columns(&terms.slopes, size, count);
        let solved = columns(&terms.solved, known, count);
        let entries = out.as_mut_slice();
        accumulate(&mut entries[..size * known], 1.0, slopes, solved.transpose(), run)?;
        for_pairs(known, |i, j| entries[j * size + i] += entries[i * size + j]);
        for j in 0..known {
            entries[j * size + j] *= 2.0;
            add_scaled(&mut entries[j * size..], -0.5 * terms.weight, column(&self.precision, j));
        }
        multiply(&mut self.scratch, view(&self.residuals), view(&terms.by_remainder), run)?;
        accumulate(entries, 1.0, view(&self.scratch), transposed(&self.residuals), run)?;
        mirror(entries, size);
        Ok(())
    }
}

/// Whether some combination of the factored variables varies by no more than rounding.
fn is_rounding(factor: &ReusableFactor, spreads: &[f64]) -> bool {
    let is_small = |&i: &usize| factor.pivot(i) < PLAIN_PIVOT * spreads[i];
    let share = |&i: &usize| factor.pivot(i) / spreads[i];
    let small = (0..spreads.len()).filter(is_small);
    let Some(least) = small.min_by(|a, b| share(a).total_cmp(&share(b))) else { return false };
    // One step of inverse iteration from the least pivot finds the combination that varies least.
    let mut terms = vec![0.0; spreads.len()];
    terms[least] = spreads[least];
    factor.solve_vector(&mut terms);
    let variance = short_dot(&terms, &terms);
    factor.solve_vector_transposed(&mut terms);
    let spread: f64 = terms.iter().zip(spreads).map(|(term, spread)| term.abs() * spread).sum();
    variance <= NOISE * spread * spread
}

/// What members with one [`Conditional`] add to the gradient in `S`. It is
/// `T' by_remainder T - weight S_oo⁻¹ / 2 + Σ (slopes solved' + solved slopes')`.
#[derive(Default)]
pub struct CovTerms {
    /// The weighted sum of the gradients in `C`.
    pub by_remainder: Matrix,
    weight: f64,
    /// A vector of each for each member.
    slopes: Vec<f64>,
    solved: Vec<f64>,
}

impl CovTerms {
    /// No members, with that many variables that are not observed.
    pub fn clear(&mut self, size: usize) {
        reset(&mut self.by_remainder, size, size);
        self.weight = 0.0;
        self.slopes.clear();
        self.solved.clear();
    }

    /// Adds a member's density and moved means, from what [`Conditional::pull_back_means`] left.
    pub fn add(&mut self, weight: f64, by_means: &[f64], solved: &[f64], by_distance: f64) {
        let start = self.slopes.len();
        self.slopes.extend(by_means.iter().map(|slope| 0.5 * weight * slope));
        add_scaled(&mut self.slopes[start..], 0.5 * weight * by_distance, solved);
        self.solved.extend_from_slice(solved);
        self.weight += weight;
    }
}
