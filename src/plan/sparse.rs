//! A polytope after the sparse presolve, with the preparation that later calls share.

use std::sync::{Arc, OnceLock};

use super::choice::sparse::Size;
use super::problem::{Problem, kept};
use crate::density::{Target, Uniform, Weight};
use crate::estimate::annealing::Relaxation;
use crate::estimate::driver::Goal;
use crate::presolve::sparse::{Basis, Interior, dense_form, log_stretch};
use crate::presolve::{Newton, Presolve};
use crate::rounding::entropy::greatest_entropy;
use crate::rounding::propagation::SparseFit;
use crate::walk::tableau::{Gauge, Tableau};
use crate::{Error, Result, Run, Vector};

/// Its mass must be finite before it is sampled or measured.
pub struct SparseProblem {
    pub interior: Interior,
    fit: OnceLock<SparseFit>,
    dense: OnceLock<Option<Problem>>,
}

impl SparseProblem {
    pub fn new(interior: Interior) -> Self {
        Self { interior, fit: OnceLock::new(), dense: OnceLock::new() }
    }

    pub(super) fn size(&self) -> Size {
        let Interior { dim, needed, weights, .. } = &self.interior;
        let moving = needed.iter().zip(weights).filter(|(_, weight)| **weight > 0.0);
        let facets = moving.filter(|(ends, _)| ends.iter().any(|end| end.is_finite())).count();
        Size { dim: *dim, variables: needed.len(), facets }
    }

    pub(super) fn fit(&self, run: &Run) -> Result<&SparseFit> {
        kept(&self.fit, || SparseFit::new(&self.interior, run))
    }

    /// The uniform problem in coordinates of the hull, unless it is too skewed for them.
    pub(super) fn dense(&self, run: &Run) -> Result<Option<&Problem>> {
        let make = || {
            let form = dense_form(&self.interior, run)?;
            let centered = match Newton.reduce(&form.polytope, run) {
                Ok(centered) if centered.unbounded_cause.is_none() => centered,
                Ok(_) | Err(Error::Flat(_)) => return Ok(None),
                Err(error) => return Err(error),
            };
            Ok(Some(Problem::with_output(
                Target::new(Arc::new(centered.polytope), Weight::new(Uniform)),
                Vector::zeros(self.interior.dim),
                form.output.after(&centered.output, run)?,
                form.log_jacobian + centered.log_jacobian,
                None,
            )))
        };
        Ok(kept(&self.dense, make)?.as_ref())
    }

    /// For the volume in the hull.
    pub(super) fn annealing(&self, goal: Goal, run: &Run) -> Result<Relaxation> {
        let system = &self.interior.system;
        let fit = self.fit(run)?;
        let roles = greatest_entropy(system, fit, run)?;
        let basis = Basis::new(system, &roles, run)?;
        let log_factor = log_stretch(system, &basis.echelon, &roles, run)?;
        let tableau = Tableau::new(&basis, &roles, &fit.bounds);
        drop(basis);
        Relaxation::new(tableau, Gauge::new(system, &roles), log_factor, goal.pilot_seed(), run)
    }
}
