//! Running the core on behalf of one Python call: no GIL, signals heard, errors translated.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyRuntimeError, PyTimeoutError, PyValueError};
use pyo3::prelude::*;

use crate::run::{self, Phase, Watcher};
use crate::{Error, Result, Run};

pyo3::import_exception!(convexmeasure._errors, EmptyBodyError);
pyo3::import_exception!(convexmeasure._errors, FlatBodyError);
pyo3::import_exception!(convexmeasure._errors, NotSparseError);
pyo3::import_exception!(convexmeasure._errors, UnboundedBodyError);

/// The nanoseconds that the cost model has predicted in this process.
static PREDICTED: AtomicU64 = AtomicU64::new(0);

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Foreign(Box::new(error))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::NotSparse(message) => NotSparseError::new_err(message),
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

/// Runs code of our own package. Its timeouts and empty sets are the crate's, where a user's would
/// be foreign.
pub fn in_package<T>(task: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    Python::attach(|py| {
        task(py).map_err(|error| match error {
            _ if error.is_instance_of::<PyTimeoutError>(py) => Error::Timeout,
            _ if error.is_instance_of::<EmptyBodyError>(py) => {
                Error::Empty(error.value(py).to_string())
            }
            _ => error.into(),
        })
    })
}

#[pyclass(frozen, from_py_object, module = "convexmeasure._core")]
#[derive(Clone, Copy)]
pub struct Deadline(pub run::Deadline);

#[pymethods]
impl Deadline {
    /// That many seconds from now, or never.
    #[new]
    pub fn new(timeout: Option<f64>) -> Self {
        let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Self(timeout.map(run::Deadline::after).unwrap_or_default())
    }

    fn shared_by(&self, phases: usize) -> Self {
        Self(self.0.shared_by(phases))
    }

    fn within_share(&self) -> Self {
        Self(self.0.within_share())
    }

    fn seconds_left(&self) -> f64 {
        self.0.time_left().map_or(f64::INFINITY, |left| left.as_secs_f64())
    }

    fn check(&self) -> PyResult<()> {
        Ok(self.0.check(Instant::now())?)
    }
}

/// What the core reads of a `convexmeasure._runtime.call.Call`.
#[derive(FromPyObject)]
pub struct Call {
    pub workers: usize,
    pub deadline: Deadline,
    pub watcher: Option<Py<PyAny>>,
    pub remote: Option<Py<PyAny>>,
}

impl Call {
    /// Runs the task without the GIL.
    pub fn run<T: Send>(
        self,
        py: Python<'_>,
        task: impl FnOnce(&Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let signals = Arc::new(Signals { progress: self.watcher });
        let mut run = Run::new(self.workers).with_watcher(signals).with_deadline(self.deadline.0);
        if let Some(remote) = self.remote {
            run = run.with_executor(Arc::new(remote));
        }
        let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(|| task(&run))));
        PREDICTED.fetch_add(run.planned(), Relaxed);
        match outcome {
            Ok(Err(Error::Timeout)) if let Some(progress) = run.progress() => {
                Err(PyTimeoutError::new_err(timeout_message(&progress.to_string())))
            }
            Ok(result) => Ok(result?),
            Err(panic) => {
                let formatted = panic.downcast_ref::<String>().map(String::as_str);
                let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                Err(PyRuntimeError::new_err(format!(
                    "convexmeasure failed inside; this is a bug: {cause}"
                )))
            }
        }
    }
}

#[pyfunction]
pub fn timeout_message(phase: &str) -> String {
    format!("{}, during the {phase}", Error::Timeout)
}

/// What the cost model has predicted so far for work that can be spread over threads.
#[pyfunction]
pub fn predicted_seconds() -> f64 {
    PREDICTED.load(Relaxed) as f64 / 1e9
}

struct Signals {
    progress: Option<Py<PyAny>>,
}

impl Watcher for Signals {
    fn poll(&self, phase: Option<Phase>, done: f64, planned: f64) -> Result<()> {
        Python::attach(|py| {
            py.check_signals()?;
            if let Some(progress) = &self.progress {
                progress.call1(py, (done, planned, phase.map(|phase| phase.to_string())))?;
            }
            Ok(())
        })
    }
}
