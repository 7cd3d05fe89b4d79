//! The independent variables of greatest entropy that keep to their bounds, and meet the equalities of
//! a sparse polytope on average (Barvinok and Hartigan 2010).
//!
//! Each is a cut exponential, and their joint density is constant on the polytope. Newton's method finds
//! their means.

use super::propagation::SparseFit;
use crate::numeric::tilted::Tilted;
use crate::presolve::sparse::{Equations, Role, System};
use crate::run::Phase;
use crate::{Result, Run};

const MAX_STEPS: usize = 200;
/// The share of the way to a bound that a step may go.
const TO_BOUNDARY: f64 = 0.8;
/// The search ends when no mean would move by this many deviations.
const SETTLED: f64 = 1e-4;

/// The anchors are the means, and the weights the deviations.
pub fn greatest_entropy(system: &System, fit: &SparseFit, run: &Run) -> Result<Vec<Role>> {
    let mut roles = fit.roles.clone();
    let bounded: Vec<usize> = (0..roles.len()).filter(|&index| roles[index].is_watched()).collect();
    let mut equations = None;
    for steps in 0..MAX_STEPS {
        run.report(Phase::new("rounding", steps, "Newton steps"));
        let around =
            |index: usize, roles: &[Role]| fit.bounds[index].map(|end| end - roles[index].anchor);
        let mut force = vec![0.0; roles.len()];
        for &index in &bounded {
            let tilted = Tilted::centered(around(index, &roles));
            roles[index].weight = tilted.variance().sqrt();
            force[index] = -tilted.slope;
        }
        let current = Equations::refresh(&mut equations, system, &roles, run)?;
        let mut step = current.direction(force)?;
        current.complete(&mut step, false);
        let most = |of: &dyn Fn(usize) -> f64| bounded.iter().map(|&at| of(at)).fold(0.0, f64::max);
        if most(&|index| step[index].abs() / roles[index].weight) < SETTLED {
            break;
        }
        let nearing = most(&|index| {
            let [below, above] = around(index, &roles);
            (step[index] / below).max(step[index] / above)
        });
        let length = TO_BOUNDARY / nearing.max(TO_BOUNDARY);
        roles.iter_mut().zip(step).for_each(|(role, step)| role.anchor += length * step);
    }
    Ok(roles)
}
