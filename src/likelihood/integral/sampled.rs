//! One member's likelihood from the guided integrator: from the user's terms to a standard box and
//! back.

use super::guided::{Anchored, StandardBox, StandardSlopes};
use super::{Likelihoods, PlainBoxes};
use crate::numeric::linalg::column;
use crate::numeric::semidefinite::{Root, correlations};
use crate::numeric::simd::dot;
use crate::{Error, Matrix, Result, Run};

/// From here on a Student t is a Gaussian to rounding, and its fit could overflow.
const GAUSSIAN_DF: f64 = 1e50;

#[derive(Clone, Copy)]
struct Variable {
    index: usize,
    deviation: f64,
}

/// The variables of a member that have a limit and are not constant.
struct Limited {
    variables: Vec<Variable>,
    standard: StandardBox,
}

/// Writes the results of one member, unless it is invalid or has probability zero.
pub fn fill(boxes: &PlainBoxes, member: usize, out: &mut Likelihoods, run: &Run) -> Result<()> {
    run.check()?;
    match integrate(boxes, member, out, run) {
        Err(Error::Invalid(cause)) => out.invalid.push((member, cause)),
        other => other?,
    }
    Ok(())
}

/// Replaces only the gradient of a member, which is not converged unless its two values agree.
pub fn fill_gradient(
    boxes: &PlainBoxes,
    member: usize,
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    /// In relative terms, for the huge logs of such members.
    const MAX_GAP: f64 = 1e-5;
    let Some(limited) = Limited::new(boxes, member, run)? else { return Ok(()) };
    let found = limited.standard.integrate(boxes.points, (boxes.seed)(member), true, run)?;
    let agrees = (found.log_value / out.log_value[member] - 1.0).abs() <= MAX_GAP;
    if !agrees {
        out.unconverged.push(member);
    }
    if let Some(slopes) = found.slopes {
        limited.write_gradient(boxes.dim, member, &slopes, out);
    }
    Ok(())
}

fn integrate(boxes: &PlainBoxes, member: usize, out: &mut Likelihoods, run: &Run) -> Result<()> {
    let Some(limited) = Limited::new(boxes, member, run)? else { return Ok(()) };
    if limited.variables.is_empty() {
        out.log_value[member] = 0.0;
        return Ok(());
    }
    let found =
        limited.standard.integrate(boxes.points, (boxes.seed)(member), boxes.gradient, run)?;
    // Noise can take a probability that is all but 1 beyond it.
    out.log_value[member] = found.log_value.min(0.0);
    out.log_stderr[member] = found.log_stderr;
    if !found.is_converged {
        out.unconverged.push(member);
    }
    if let Some(slopes) = found.slopes.filter(|_| found.log_value <= 0.0) {
        limited.write_gradient(boxes.dim, member, &slopes, out);
    }
    Ok(())
}

impl Limited {
    /// `None` if some variable is never within its limits.
    fn new(boxes: &PlainBoxes, member: usize, run: &Run) -> Result<Option<Self>> {
        let mut cov = Matrix::zeros(boxes.dim, boxes.dim);
        let mut deviations = vec![0.0; boxes.dim];
        boxes.read_cov(member, cov.as_mut_slice(), &mut deviations)?;
        let mut correlation = correlations(&cov);
        let df = if boxes.df(member) < GAUSSIAN_DF { boxes.df(member) } else { f64::INFINITY };
        let mut variables = Vec::new();
        let mut slabs = Vec::new();
        let mut is_empty = false;
        for (variable, &deviation) in deviations.iter().enumerate() {
            let limits = boxes.limits(member, variable);
            if deviation == 0.0 {
                is_empty |= limits.lower > 0.0 || limits.upper < 0.0;
            } else if limits.width == 0.0 {
                is_empty = true;
            } else if let Some(slab) = Anchored::new(limits.standardized(0.0, deviation), df) {
                variables.push(Variable { index: variable, deviation });
                slabs.push(slab);
            }
        }
        if is_empty || variables.len() < boxes.dim {
            // No factor of the rest would show that the whole is no covariance.
            Root::new(&correlation, run)?;
            let size = variables.len();
            correlation = Matrix::from_fn(size, size, |i, j| {
                correlation[(variables[i].index, variables[j].index)]
            });
        }
        let standard = StandardBox { slabs, correlation, df, max_rank: boxes.max_rank };
        Ok((!is_empty).then_some(Self { variables, standard }))
    }

    fn write_gradient(
        &self,
        dim: usize,
        member: usize,
        slopes: &StandardSlopes,
        out: &mut Likelihoods,
    ) {
        for (j, &Variable { index: variable, deviation }) in self.variables.iter().enumerate() {
            let slab = self.standard.slabs[j];
            let by_slab = slopes.slabs[j];
            let at = member * dim + variable;
            let by_correlation = column(&slopes.correlation, j);
            slab.end_slopes(by_slab).write(at, 1.0 / deviation, out);
            let by_cov = &mut out.cov[at * dim..][..dim];
            for (other, slope) in self.variables.iter().zip(by_correlation) {
                by_cov[other.index] = slope / (deviation * other.deviation);
            }
            // A variance divides the variable's limits and its correlations alike.
            let stretch = 0.5 * (slab.anchor * by_slab.anchor + slab.widening(by_slab.width))
                + dot(by_correlation, column(&self.standard.correlation, j));
            by_cov[variable] -= stretch / (deviation * deviation);
        }
        out.df[member] = slopes.df;
    }
}
