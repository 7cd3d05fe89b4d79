//! The far end of an executor.

use pyo3::prelude::*;

use super::call::Call;
use super::gaussian::search_interior;
use super::shapes::body;
use crate::Error;
use crate::estimate::annealing::{BilliardAnnealing, MetropolisAnnealing};
use crate::estimate::nested_balls::NestedBalls;
use crate::estimate::sequential::Sequential;
use crate::estimate::union::Union;
use crate::likelihood::Likelihood;
use crate::plan::gaussian::Batch;
use crate::sequential::independence::Independence;
use crate::walk::chains::Chains;
use crate::walk::chords::Chords;
use crate::walk::flights::Flights;
use crate::walk::grid::GridWalk;
use crate::walk::metropolis::Metropolis;

/// Performs serialised units of work, on the body of that shape if they need one.
#[pyfunction]
pub fn serve(
    py: Python,
    kind: &str,
    work: &[u8],
    units: Vec<Vec<u8>>,
    shape: Option<Bound<PyAny>>,
    call: Call,
) -> PyResult<Vec<Vec<u8>>> {
    let body = shape.as_ref().map(body).transpose()?;
    call.run(py, |run| {
        macro_rules! try_each {
            ($context:expr => $($work:ty),+) => {$(
                if let Some(outputs) = crate::run::serve::<$work>(kind, work, $context, &units, run) {
                    return outputs;
                }
            )+};
        }
        try_each!(&() => Sequential, BilliardAnnealing, Union, Likelihood, Chains<Flights>, Chains<Independence>);
        try_each!(&search_interior => Batch);
        if let Some(body) = &body {
            try_each!(body.as_ref() => MetropolisAnnealing, Chains<Chords>, Chains<Metropolis>, Chains<GridWalk>);
            try_each!(body => NestedBalls<Chords>, NestedBalls<Metropolis>, NestedBalls<GridWalk>);
        }
        Err(Error::Invalid(format!("the executor's workers run another version of convexmeasure: {kind} is unknown")))
    })
}
