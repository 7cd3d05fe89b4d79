//! Densities from the records that the Python package describes them by.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use super::arrays::*;
use super::shapes::{Weak, chart};
use crate::density::{self, Density, OnLogShares, Parameters, Product, Weight};
use crate::{Error, Result, Run, cost};

/// From a `convexmeasure._bodies.problem.Weight`. A quadratic one loses its constant factor.
pub fn weight(given: &Bound<PyAny>) -> PyResult<Weight> {
    let into = map(&given.getattr("into")?)?;
    Ok(Weight::from(density(given, into.output_dim())?).pull_back(&into, &Run::new(1))?)
}

/// The log of a `Weight` at each row.
#[pyfunction]
pub fn log_densities<'py>(given: Bound<'py, PyAny>, points: In2) -> PyResult<Out1<'py>> {
    let points = rows_as_columns(&points);
    let mut logs = vec![0.0; points.ncols()];
    factor(&given)?.log_each(points.as_slice(), &mut logs)?;
    Ok(logs.into_pyarray(given.py()))
}

/// As [`weight`], with its constant.
fn factor(given: &Bound<PyAny>) -> PyResult<Weight> {
    let into = map(&given.getattr("into")?)?;
    Ok(Weight::through(density(given, into.output_dim())?, into))
}

fn density(given: &Bound<PyAny>, dim: usize) -> PyResult<Arc<dyn Density>> {
    let field = |name: &str| given.getattr(name);
    Ok(match given.get_type().name()?.to_cow()?.as_ref() {
        "Multiplied" => {
            let factors = field("factors")?.try_iter()?.map(|given| factor(&given?));
            Arc::new(Product(factors.collect::<PyResult<_>>()?))
        }
        "OnLogShares" => {
            let other: Option<Bound<PyAny>> = field("other")?.extract()?;
            Arc::new(OnLogShares {
                chart: chart(&field("equalities")?.extract()?),
                powers: vector(&field("alpha")?.extract()?).add_scalar(-1.0),
                other: other.as_ref().map(factor).transpose()?,
            })
        }
        "Called" => Arc::new(UserDensity::new(given)?),
        _ => {
            let parameters: HashMap<String, In1> = field("parameters")?.extract()?;
            let numbers =
                parameters.into_iter().map(|(name, array)| (name, array.as_array().to_vec()));
            density::by_name(
                &field("kind")?.extract::<String>()?,
                dim,
                &Parameters(numbers.collect()),
            )?
        }
    })
}

/// A `convexmeasure._densities.log_density.UserFunction`.
enum Function {
    /// From a `(k, dim)` array to a checked array of results.
    Python { call: Weak, is_vectorized: bool },
    /// The addresses of the code and of its data.
    Compiled { code: usize, data: usize, _owner: Py<PyAny> },
}

impl Function {
    fn new(given: &Bound<PyAny>) -> PyResult<Self> {
        Ok(match given.getattr("pointers")?.extract()? {
            Some((code, data)) => Self::Compiled { code, data, _owner: given.clone().unbind() },
            None => Self::Python {
                call: Weak::new(given)?,
                is_vectorized: given.getattr("vectorized")?.extract()?,
            },
        })
    }

    fn cost(&self, dim: usize) -> f64 {
        match self {
            Self::Python { is_vectorized, .. } => cost::python_density(dim, *is_vectorized),
            Self::Compiled { .. } => cost::density(dim),
        }
    }
}

fn call_python(call: &Weak, points: Vec<f64>, dim: usize, out: &mut [f64]) -> Result<()> {
    if points.is_empty() {
        return Ok(());
    }
    Ok(Python::attach(|py| -> PyResult<()> {
        let shape = [points.len() / dim, dim];
        let points = points.into_pyarray(py).reshape(shape)?;
        let results: PyReadonlyArrayDyn<f64> = call.get(py)?.call1((points,))?.extract()?;
        out.copy_from_slice(in_c_order(&results)?);
        Ok(())
    })?)
}

/// A user's log density, and its gradient if there is one.
struct UserDensity {
    function: Function,
    gradient: Option<Function>,
    /// The body's bounds, which rounding must not take a point beyond.
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl UserDensity {
    fn new(given: &Bound<PyAny>) -> PyResult<Self> {
        let bound =
            |name: &str| PyResult::Ok(given.getattr(name)?.extract::<In1>()?.as_array().to_vec());
        let gradient: Option<Bound<PyAny>> = given.getattr("gradient")?.extract()?;
        Ok(Self {
            function: Function::new(&given.getattr("function")?)?,
            gradient: gradient.as_ref().map(Function::new).transpose()?,
            lower: bound("lower")?,
            upper: bound("upper")?,
        })
    }

    fn dim(&self) -> usize {
        self.lower.len()
    }

    fn clipped(&self, points: &[f64]) -> Vec<f64> {
        let mut clipped = points.to_vec();
        for point in clipped.chunks_exact_mut(self.dim()) {
            for ((x, lower), upper) in point.iter_mut().zip(&self.lower).zip(&self.upper) {
                *x = x.max(*lower).min(*upper);
            }
        }
        clipped
    }

    fn refusal(&self, what: &str, points: &[f64], index: usize, advice: &str) -> Error {
        /// The coordinates that a message shows.
        const SHOWN: usize = 8;
        let point = self.clipped(&points[index * self.dim()..][..self.dim()]);
        let shown: Vec<String> = point.iter().take(SHOWN).map(|x| format!("{x:?}")).collect();
        let rest = if point.len() > SHOWN { ", ..." } else { "" };
        Error::Invalid(format!(
            "{what} at [{}{rest}], which is in the body; {advice}",
            shown.join(", ")
        ))
    }
}

impl Density for UserDensity {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        density::log_of_one(self, point)
    }

    #[allow(unsafe_code)]
    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        type Compiled = unsafe extern "C" fn(*const f64, c_int, *mut c_void) -> f64;
        let clipped = self.clipped(points);
        match &self.function {
            Function::Python { call, .. } => call_python(call, clipped, self.dim(), out)?,
            &Function::Compiled { code, data, .. } => {
                for (point, out) in clipped.chunks_exact(self.dim()).zip(&mut *out) {
                    // SAFETY: Python has checked the signature, the owner keeps the code and its data
                    // alive, and the point has the length that the function is told.
                    *out = unsafe {
                        let function = std::mem::transmute::<usize, Compiled>(code);
                        function(point.as_ptr(), point.len() as c_int, data as *mut c_void)
                    };
                }
            }
        }
        match out.iter().position(|log| log.is_nan() || *log == f64::INFINITY) {
            Some(bad) => {
                let what = format!("the log density is {}", out[bad]);
                Err(self.refusal(
                    &what,
                    points,
                    bad,
                    "it must be a number, or -inf where the density is zero",
                ))
            }
            None => Ok(()),
        }
    }

    #[allow(unsafe_code)]
    fn gradient_each(&self, points: &[f64], _: usize, out: &mut [f64]) -> Result<bool> {
        type Compiled = unsafe extern "C" fn(*const f64, c_int, *mut f64, *mut c_void);
        let dim = self.dim();
        match self.gradient.as_ref() {
            None => return Ok(false),
            Some(Function::Python { call, .. }) => {
                call_python(call, self.clipped(points), dim, out)?
            }
            Some(&Function::Compiled { code, data, .. }) => {
                out.fill(0.0);
                for (point, out) in
                    self.clipped(points).chunks_exact(dim).zip(out.chunks_exact_mut(dim))
                {
                    // SAFETY: as for the log density, and `out` has the same length as the point.
                    unsafe {
                        let function = std::mem::transmute::<usize, Compiled>(code);
                        function(
                            point.as_ptr(),
                            dim as c_int,
                            out.as_mut_ptr(),
                            data as *mut c_void,
                        );
                    }
                }
            }
        }
        // Where the density is zero, it has no gradient to give.
        let has_nan =
            |gradient: &[f64]| gradient.iter().fold(false, |any, slope| any | slope.is_nan());
        for (index, _) in
            out.chunks_exact(dim).enumerate().filter(|(_, gradient)| has_nan(gradient))
        {
            if self.log_at(&points[index * dim..][..dim])?.is_finite() {
                return Err(self.refusal(
                    "the gradient is NaN",
                    points,
                    index,
                    "correct it, or leave it out",
                ));
            }
        }
        Ok(true)
    }

    fn cost(&self, dim: usize) -> f64 {
        self.function.cost(dim)
    }

    fn is_single_threaded(&self) -> bool {
        let mut functions = self.gradient.iter().chain([&self.function]);
        functions.any(|function| matches!(function, Function::Python { .. }))
    }
}
