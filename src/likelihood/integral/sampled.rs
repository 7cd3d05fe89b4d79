//! One row's likelihood from the guided integrator: from the user's terms to a standard box and back.

use super::guided::{Anchored, BoxSlopes, StandardBox};
use super::{Batch, Likelihoods};
use crate::numeric::linalg::column;
use crate::numeric::semidefinite::{Root, correlations};
use crate::numeric::simd::dot;
use crate::{Error, Matrix, Result, Run};

/// From here on a Student t is a Gaussian to rounding, and its fit could overflow.
const GAUSSIAN_DF: f64 = 1e50;

/// The variables of a row that have a limit and are not constant.
struct Limited {
    /// The index and the standard deviation of each.
    variables: Vec<(usize, f64)>,
    standard: StandardBox,
}

/// Writes the results of one row, unless it is invalid or has probability zero.
pub fn fill(batch: &Batch, row: usize, out: &mut Likelihoods, run: &Run) -> Result<()> {
    run.check()?;
    match integrate(batch, row, out, run) {
        Err(Error::Invalid(cause)) => out.invalid.push((row, cause)),
        other => other?,
    }
    Ok(())
}

/// Replaces only the gradient of a row, which is not converged unless its two values agree.
pub fn fill_gradient(batch: &Batch, row: usize, out: &mut Likelihoods, run: &Run) -> Result<()> {
    /// In relative terms, for the huge logs of such rows.
    const MOST_GAP: f64 = 1e-5;
    let Some(limited) = Limited::new(batch, row, run)? else { return Ok(()) };
    let found = limited.standard.integrate(batch.points, (batch.seed)(row), true, run)?;
    let agrees = (found.log_value / out.log_value[row] - 1.0).abs() <= MOST_GAP;
    if !agrees {
        out.unconverged.push(row);
    }
    if let Some(slopes) = found.slopes {
        limited.write_gradient(batch.dim, row, &slopes, out);
    }
    Ok(())
}

fn integrate(batch: &Batch, row: usize, out: &mut Likelihoods, run: &Run) -> Result<()> {
    let Some(limited) = Limited::new(batch, row, run)? else { return Ok(()) };
    if limited.variables.is_empty() {
        out.log_value[row] = 0.0;
        return Ok(());
    }
    let found = limited.standard.integrate(batch.points, (batch.seed)(row), batch.gradient, run)?;
    // Noise can take a probability that is all but 1 beyond it.
    (out.log_value[row], out.log_stderr[row]) = (found.log_value.min(0.0), found.log_stderr);
    if !found.is_converged {
        out.unconverged.push(row);
    }
    if let Some(slopes) = found.slopes.filter(|_| found.log_value <= 0.0) {
        limited.write_gradient(batch.dim, row, &slopes, out);
    }
    Ok(())
}

impl Limited {
    /// `None` if some variable is never within its limits.
    fn new(batch: &Batch, row: usize, run: &Run) -> Result<Option<Self>> {
        let (mut cov, mut deviations) = (Matrix::zeros(batch.dim, batch.dim), vec![0.0; batch.dim]);
        batch.read_cov(row, cov.as_mut_slice(), &mut deviations)?;
        let mut correlation = correlations(&cov);
        let df = if batch.df(row) < GAUSSIAN_DF { batch.df(row) } else { f64::INFINITY };
        let (mut variables, mut slabs, mut is_empty) = (Vec::new(), Vec::new(), false);
        for (variable, &deviation) in deviations.iter().enumerate() {
            let limits = batch.limits(row, variable);
            if deviation == 0.0 {
                is_empty |= limits.lower > 0.0 || limits.upper < 0.0;
            } else if limits.width == 0.0 {
                is_empty = true;
            } else if let Some(slab) = Anchored::new(limits.standardized(0.0, deviation), df) {
                variables.push((variable, deviation));
                slabs.push(slab);
            }
        }
        if is_empty || variables.len() < batch.dim {
            // No factor of the rest would show that the whole is no covariance.
            Root::new(&correlation, run)?;
            let size = variables.len();
            correlation =
                Matrix::from_fn(size, size, |i, j| correlation[(variables[i].0, variables[j].0)]);
        }
        let standard = StandardBox { slabs, correlation, df, most_rank: batch.most_rank };
        Ok((!is_empty).then_some(Self { variables, standard }))
    }

    fn write_gradient(&self, dim: usize, row: usize, slopes: &BoxSlopes, out: &mut Likelihoods) {
        for (j, &(variable, deviation)) in self.variables.iter().enumerate() {
            let (slab, by_slab) = (self.standard.slabs[j], slopes.slabs[j]);
            let (at, by_correlation) = (row * dim + variable, column(&slopes.correlation, j));
            slab.end_slopes(by_slab).write(at, 1.0 / deviation, out);
            let by_cov = &mut out.cov[at * dim..][..dim];
            for (&(other, other_deviation), slope) in self.variables.iter().zip(by_correlation) {
                by_cov[other] = slope / (deviation * other_deviation);
            }
            // A variance divides the variable's limits and its correlations alike.
            let stretch = 0.5 * (slab.anchor * by_slab.anchor + slab.widening(by_slab.width))
                + dot(by_correlation, column(&self.standard.correlation, j));
            by_cov[variable] -= stretch / (deviation * deviation);
        }
        out.df[row] = slopes.df;
    }
}
