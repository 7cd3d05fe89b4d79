//! Running the core on behalf of one Python call: no GIL, signals heard, errors translated.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyTimeoutError, PyValueError};
use pyo3::prelude::*;

use crate::run::{Executor, Watcher};
use crate::{Error, Result, Run};

pyo3::import_exception!(convexmeasure._errors, EmptyBodyError);
pyo3::import_exception!(convexmeasure._errors, FlatBodyError);
pyo3::import_exception!(convexmeasure._errors, UnboundedBodyError);

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Foreign(Box::new(error))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::Empty(message) => EmptyBodyError::new_err(message),
            Error::Unbounded(message) => UnboundedBodyError::new_err(message),
            Error::Flat(message) => FlatBodyError::new_err(message),
            Error::Timeout => PyTimeoutError::new_err(error.to_string()),
            Error::Cancelled => PyRuntimeError::new_err(error.to_string()),
            Error::Foreign(inner) => match inner.downcast::<PyErr>() {
                Ok(original) => *original,
                Err(other) => PyRuntimeError::new_err(other.to_string()),
            },
        }
    }
}

/// The settings that `convexmeasure._runtime.call.Call.settings` gives.
#[derive(FromPyObject)]
pub struct Call(usize, Option<f64>, Option<Py<PyAny>>, Option<Py<PyAny>>, usize);

impl Call {
    /// Runs the task without the GIL.
    pub fn run<T: Send>(
        self,
        py: Python<'_>,
        task: impl FnOnce(&Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let Self(workers, seconds_left, progress, executor, phases) = self;
        let mut run = Run::new(workers).with_watcher(Arc::new(Signals { progress }));
        if let Some(Ok(timeout)) = seconds_left.map(Duration::try_from_secs_f64) {
            run = run.with_timeout(timeout).shared_by(phases);
        }
        if let Some(executor) = executor {
            run = run.with_executor(Arc::new(executor));
        }
        match py.detach(|| catch_unwind(AssertUnwindSafe(|| task(&run)))) {
            Ok(result) => Ok(result?),
            Err(_) => Err(PyRuntimeError::new_err("convexmeasure failed inside; this is a bug")),
        }
    }
}

struct Signals {
    progress: Option<Py<PyAny>>,
}

impl Watcher for Signals {
    fn poll(&self, done: f64, planned: f64) -> Result<()> {
        Python::attach(|py| {
            py.check_signals()?;
            if let Some(progress) = &self.progress {
                progress.call1(py, (done, planned))?;
            }
            Ok(())
        })
    }
}

impl Executor for Py<PyAny> {
    fn perform(&self, kind: &str, work: Vec<u8>, units: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        Python::attach(|py| match self.call1(py, (kind, work, units)) {
            Ok(outputs) => Ok(outputs.extract(py)?),
            Err(error) if error.is_instance_of::<PyTimeoutError>(py) => Err(Error::Timeout),
            Err(error) => Err(error.into()),
        })
    }
}
