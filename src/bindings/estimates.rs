//! Goals, choices and estimates as Python passes them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::estimate::Estimate;
use crate::estimate::driver::Goal;
use crate::numeric::random::Seed;
use crate::plan::gaussian::Choice;

/// `rtol`, `max_evaluations` and the seed.
#[derive(FromPyObject)]
pub struct GivenGoal(f64, Option<f64>, u64);

impl From<GivenGoal> for Goal {
    fn from(GivenGoal(rtol, max_evaluations, seed): GivenGoal) -> Self {
        Self { rtol, max_evaluations, seed: Seed(seed) }
    }
}

pub fn choice(name: &str) -> PyResult<Choice> {
    Ok(match name {
        "auto" => Choice::Auto,
        "genz" => Choice::Genz,
        "sequential" => Choice::Sequential,
        "annealing" => Choice::Annealing,
        _ => return Err(PyValueError::new_err(format!("unknown method {name}"))),
    })
}

/// The fields in the order of `convexmeasure._results.estimate.Fields`.
impl From<Estimate> for [f64; 6] {
    fn from(estimate: Estimate) -> Self {
        let shortfall = estimate.shortfall.map_or(0, |shortfall| shortfall as u8 + 1);
        let Estimate { log_value, log_stderr, dof, evaluations, method, .. } = estimate;
        [log_value, log_stderr, dof, evaluations, f64::from(method as u8), f64::from(shortfall)]
    }
}

/// The product of independent estimates, given and returned as their fields.
#[pyfunction]
pub fn product(factors: Vec<[f64; 6]>) -> [f64; 6] {
    use crate::estimate::{Method::*, Shortfall::*};
    let estimate =
        |&[log_value, log_stderr, dof, evaluations, method, shortfall]: &[f64; 6]| Estimate {
            log_value,
            log_stderr,
            dof,
            evaluations,
            method: [Exact, Quadrature, Genz, Sequential, Union, Annealing, NestedBalls]
                [method as usize],
            shortfall: [None, Some(Work), Some(Time), Some(UnevenWeights), Some(Rounding)]
                [shortfall as usize],
        };
    factors.iter().map(estimate).fold(Estimate::exact(0.0), Estimate::times).into()
}
