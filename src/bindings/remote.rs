//! Both ends of an executor.

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;

use super::call::{Call, Deadline};
use super::shapes::{Weak, target};
use super::tools::InPython;
use crate::estimate::annealing::{
    BilliardAnnealing, MetropolisAnnealing, Relaxation, SurrogateAnnealing,
};
use crate::estimate::foreshortening::Foreshortening;
use crate::estimate::hits::Hits;
use crate::estimate::maximum::Maxima;
use crate::estimate::nested_balls::NestedBalls;
use crate::estimate::occupancy::Occupancy;
use crate::estimate::sequential::Sequential;
use crate::estimate::tiles::Tiles;
use crate::estimate::union::Union;
use crate::estimate::within_walls::WithinWalls;
use crate::likelihood::Likelihood;
use crate::plan::gaussian::Batch;
use crate::plan::truncated::{Draws, Moments};
use crate::presolve::Presolve;
use crate::run::{Executor, Message, Source};
use crate::sequential::independence::Independence;
use crate::truncated::moments::Weighted;
use crate::walk::chords::Chords;
use crate::walk::enclosed::Enclosed;
use crate::walk::flights::Flights;
use crate::walk::grid::GridWalk;
use crate::walk::hamiltonian::Hamiltonian;
use crate::walk::metropolis::Metropolis;
use crate::walk::rejection::Rejection;
use crate::walk::tableau::TableauWalk;
use crate::walk::walker::Walker;
use crate::{Error, Result, field};

/// A `convexmeasure._runtime.executor.Remote`.
impl Executor for Py<PyAny> {
    fn perform(
        &self,
        message: Vec<u8>,
        source: Option<&Source>,
        units: Vec<Vec<u8>>,
    ) -> Result<Vec<Vec<u8>>> {
        Python::attach(|py| {
            let source = source.and_then(|source| source.downcast_ref::<Weak>());
            let target = source.map(|source| source.get(py)).transpose()?;
            match self.call1(py, (message, target, units)) {
                Ok(outputs) => Ok(outputs.extract(py)?),
                Err(error) if error.is_instance_of::<PyTimeoutError>(py) => Err(Error::Timeout),
                Err(error) => Err(error.into()),
            }
        })
    }
}

/// Performs serialised units of work, on the described target if they need one.
#[pyfunction]
pub fn serve(
    py: Python,
    message: &[u8],
    described: Option<Bound<PyAny>>,
    units: Vec<Vec<u8>>,
    deadline: Deadline,
) -> PyResult<Vec<Vec<u8>>> {
    let start = described.as_ref().map(target).transpose()?;
    Call { workers: 1, deadline, watcher: None, remote: None }.run(py, |run| {
        let message: Message = postcard::from_bytes(message)?;
        macro_rules! try_each {
            ($context:expr => $($work:ty),+) => {$(
                if let Some(outputs) = message.serve::<$work>($context, &units, run) {
                    return outputs;
                }
            )+};
        }
        try_each!(&() => Sequential, BilliardAnnealing, Relaxation, Union, Likelihood, Walker<Flights>, Walker<Independence>, Walker<TableauWalk>);
        try_each!(&() => Draws, Moments, Weighted);
        try_each!(&() => Maxima, Tiles, WithinWalls, Foreshortening);
        try_each!(&() => field::Proposal, field::Exits, field::FirstFailures, Walker<field::Populations>);
        try_each!(&InPython as &dyn Presolve => Batch);
        if let Some(start) = start {
            let target = &start.replay(message.steps, run)?;
            try_each!(target => MetropolisAnnealing, Walker<Chords>, Walker<Metropolis>, Walker<GridWalk>);
            try_each!(target => SurrogateAnnealing, Hits, Walker<Hamiltonian>, Walker<Rejection>);
            try_each!(target => Occupancy, Walker<Enclosed>);
            try_each!(target => NestedBalls<Chords>, NestedBalls<Metropolis>, NestedBalls<GridWalk>);
        }
        Err(Error::Invalid(format!("the executor's workers run another build of convexmeasure: {} is unknown", message.kind)))
    })
}
