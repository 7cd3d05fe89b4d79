//! The stopping rule, for chains that Python advances.

use numpy::PyArray1;
use pyo3::prelude::*;

use super::arrays::{In2, Out1};
use crate::estimate::component::{Component, Point};
use crate::estimate::driver::Atol;
use crate::estimate::driver::chains::{self, Progress};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Verdict>()?;
    module.add_function(wrap_pyfunction!(judge_chains, module)?)
}

/// See [`chains::Verdict`].
#[pyclass(frozen, get_all, module = "convexmeasure._core")]
struct Verdict {
    stderrs: Py<PyArray1<f64>>,
    more_rounds: usize,
    converged: bool,
}

/// A `convexmeasure._sampling.summaries.Summaries`, with a row for each of two chains or more.
#[derive(FromPyObject)]
struct Summaries<'py> {
    means: In2<'py>,
    variances: In2<'py>,
    extremes: In2<'py>,
    draws: usize,
}

/// See [`chains::judge`].
#[pyfunction]
#[pyo3(signature = (summaries, atol, *, in_deviations, done, left))]
fn judge_chains(
    summaries: Summaries,
    atol: f64,
    in_deviations: bool,
    done: usize,
    left: usize,
) -> Verdict {
    let Summaries { means, variances, extremes, draws } = &summaries;
    let py = means.py();
    let [means, variances, extremes] = [means, variances, extremes].map(In2::as_array);
    let component = |at: (usize, usize)| Component {
        mean: means[at],
        variance: variances[at],
        strongest: Point { weight: 1.0 / *draws as f64, value: extremes[at] },
    };
    let vector = |chain: usize| (0..means.ncols()).map(|index| component((chain, index))).collect();
    let atol = if in_deviations { Atol::Deviations(atol) } else { Atol::Absolute(atol) };
    let chains::Verdict { stderrs, more_rounds, converged } =
        chains::judge((0..means.nrows()).map(vector).collect(), atol, Progress { done, left });
    Verdict { stderrs: Out1::unbind(PyArray1::from_vec(py, stderrs)), more_rounds, converged }
}
