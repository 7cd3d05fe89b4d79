//! The stopping rule, for chains that Python advances.

use pyo3::prelude::*;

use super::arrays::In1;
use crate::estimate::driver::chains::{self, Progress};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Verdict>()?;
    module.add_function(wrap_pyfunction!(judge_chains, module)?)
}

/// See [`chains::Verdict`].
#[pyclass(frozen, get_all, module = "convexmeasure._core")]
struct Verdict {
    stderr: f64,
    more_rounds: usize,
    converged: bool,
}

/// See [`chains::judge`]. There must be two values or more.
#[pyfunction]
fn judge_chains(values: In1, atol: f64, done: usize, left: usize) -> Verdict {
    let chains::Verdict { stderr, more_rounds, converged } =
        chains::judge(&values.as_array().to_vec(), atol, Progress { done, left });
    Verdict { stderr, more_rounds, converged }
}
