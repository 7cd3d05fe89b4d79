//! Goals, options and estimates as Python holds them.

use bytemuck::{Pod, Zeroable};
use numpy::{PyArray1, PyArrayDescr, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::arrays::{In1, Out1};
use crate::estimate::{self, Method, Shortfall, driver};
use crate::numeric::random::Seed;
use crate::numeric::student::two_sided_quantile;
use crate::plan::choice::Options;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("METHODS", Method::ALL.map(Method::name))?;
    for (name, tolerance) in [("SHORTFALLS", "rtol"), ("ATOL_SHORTFALLS", "atol")] {
        module.add(name, Shortfall::ALL.map(|shortfall| shortfall.explanation(tolerance)))?;
    }
    module.add("OUT_OF_WORK", Shortfall::Work as i32)?;
    module.add("OUT_OF_TIME", Shortfall::Time as i32)?;
    module.add("TOO_FINE", Shortfall::Rounding as i32)?;
    module.add_class::<Goal>()?;
    module.add_class::<RawEstimate>()?;
    module.add_function(wrap_pyfunction!(as_records, module)?)?;
    module.add_function(wrap_pyfunction!(products, module)?)?;
    module.add_function(wrap_pyfunction!(student_quantiles, module)?)
}

#[pyclass(frozen, from_py_object, module = "convexmeasure._core")]
#[derive(Clone, Copy)]
pub struct Goal(pub driver::Goal);

#[pymethods]
impl Goal {
    #[new]
    fn new(rtol: f64, max_evaluations: Option<f64>, seed: u64) -> Self {
        Self(driver::Goal { max_evaluations, ..driver::Goal::new(rtol, seed) })
    }

    #[getter]
    fn rtol(&self) -> f64 {
        self.0.rtol
    }

    fn with_rtol(&self, rtol: f64) -> Self {
        Self(driver::Goal { rtol, ..self.0 })
    }

    fn with_slack(&self) -> Self {
        Self(self.0.with_slack())
    }

    /// The same goal for an independent estimate. Stream 0 is this goal's own.
    fn on_stream(&self, stream: u64) -> Self {
        Self(driver::Goal { seed: Seed(self.0.seed.0.wrapping_add(stream)), ..self.0 })
    }

    fn of_factor(&self, index: usize, count: usize) -> Self {
        Self(self.0.of_factor(index, count))
    }
}

pub fn options(method: &str, shortcuts: bool) -> PyResult<Options> {
    let known = Method::ALL.into_iter().find(|known| known.name() == method);
    if known.is_none() && method != "auto" {
        return Err(PyValueError::new_err(format!("unknown method {method}")));
    }
    Ok(Options { method: known, shortcuts })
}

/// An estimate before Python gives it labels and warnings.
#[pyclass(frozen, from_py_object, module = "convexmeasure._core")]
#[derive(Clone, Copy)]
pub struct RawEstimate(pub estimate::Estimate);

#[pymethods]
impl RawEstimate {
    /// An exact value.
    #[new]
    fn new(log_value: f64) -> Self {
        Self(estimate::Estimate::exact(log_value))
    }

    #[getter]
    fn log_value(&self) -> f64 {
        self.0.log_value
    }

    #[getter]
    fn log_stderr(&self) -> f64 {
        self.0.log_stderr
    }

    #[getter]
    fn dof(&self) -> f64 {
        self.0.dof
    }

    #[getter]
    fn evaluations(&self) -> u64 {
        self.0.evaluations as u64
    }

    #[getter]
    fn method(&self) -> &'static str {
        self.0.method.name()
    }

    #[getter]
    fn shortfall(&self) -> Option<String> {
        self.0.shortfall.map(|shortfall| shortfall.explanation("rtol"))
    }

    fn scaled(&self, log_factor: f64) -> Self {
        Self(self.0.scaled(log_factor))
    }

    /// With that much more error from rounding, which may be too much for its goal.
    fn widened(&self, log_error: f64, is_too_rough: bool) -> Self {
        let shortfall = self.0.shortfall.or(is_too_rough.then_some(Shortfall::Rounding));
        Self(estimate::Estimate { log_stderr: self.0.log_stderr + log_error, shortfall, ..self.0 })
    }

    fn at_most_one(&self) -> Self {
        Self(self.0.at_most_one())
    }

    /// The ratio to an independent estimate.
    fn over(&self, other: Self) -> Self {
        Self(self.0.times(other.0.inverse()))
    }
}

/// One estimate of a batch, as an element of a structured array.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    log_value: f64,
    log_stderr: f64,
    dof: f64,
    evaluations: i64,
    /// A place in `METHODS`.
    method: i32,
    /// A place in `SHORTFALLS`, or -1.
    shortfall: i32,
}

const FIELDS: [(&str, &str); 6] = [
    ("log_value", "f8"),
    ("log_stderr", "f8"),
    ("dof", "f8"),
    ("evaluations", "i8"),
    ("method", "i4"),
    ("shortfall", "i4"),
];

impl From<estimate::Estimate> for Record {
    fn from(found: estimate::Estimate) -> Self {
        Self {
            log_value: found.log_value,
            log_stderr: found.log_stderr,
            dof: found.dof,
            evaluations: found.evaluations as i64,
            method: found.method as i32,
            shortfall: found.shortfall.map_or(-1, |shortfall| shortfall as i32),
        }
    }
}

/// A structured array of that many records, which `fill` writes.
pub fn records<'py>(
    py: Python<'py>,
    count: usize,
    fill: impl FnOnce(&mut [Record]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    static DTYPE: PyOnceLock<Py<PyArrayDescr>> = PyOnceLock::new();
    let dtype = DTYPE.get_or_try_init(py, || PyArrayDescr::new(py, FIELDS).map(Bound::unbind))?;
    // NumPy's allocator gets large arrays from the system faster than ours. Only by this way does
    // a refusal raise `MemoryError`.
    static ZEROS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let length = count * size_of::<Record>() / 8;
    let words = ZEROS.import(py, "numpy", "zeros")?.call1((length, numpy::dtype::<u64>(py)))?;
    let words = words.cast_into::<PyArray1<u64>>()?;
    fill(bytemuck::cast_slice_mut(words.readwrite().as_slice_mut()?))?;
    words.call_method1("view", (dtype,))
}

/// A `convexmeasure._results.estimate.Factors`.
#[derive(FromPyObject)]
struct Factors<'py> {
    log_value: In1<'py>,
    log_stderr: In1<'py>,
    dof: In1<'py>,
    converged: PyReadonlyArray1<'py, bool>,
}

impl Factors<'_> {
    fn get(&self, index: usize) -> estimate::Estimate {
        estimate::Estimate {
            log_stderr: self.log_stderr.as_array()[index],
            dof: self.dof.as_array()[index],
            shortfall: (!self.converged.as_array()[index]).then_some(Shortfall::Work),
            ..estimate::Estimate::exact(self.log_value.as_array()[index])
        }
    }
}

/// A record for each product of two independent estimates.
#[pyfunction]
fn products<'py>(first: Factors<'py>, second: Factors) -> PyResult<Bound<'py, PyAny>> {
    records(first.dof.py(), first.dof.as_array().len(), |out| {
        for (index, out) in out.iter_mut().enumerate() {
            *out = first.get(index).times(second.get(index)).into();
        }
        Ok(())
    })
}

/// For each of the degrees of freedom, the `t` with `P(|T| > t) = miss`.
#[pyfunction]
fn student_quantiles<'py>(py: Python<'py>, miss: f64, dof: In1) -> Out1<'py> {
    PyArray1::from_iter(py, dof.as_array().iter().map(|&dof| two_sided_quantile(miss, dof)))
}

/// A record for each estimate.
#[pyfunction]
fn as_records(py: Python<'_>, estimates: Vec<RawEstimate>) -> PyResult<Bound<'_, PyAny>> {
    records(py, estimates.len(), |out| {
        out.iter_mut().zip(estimates).for_each(|(out, found)| *out = found.0.into());
        Ok(())
    })
}
