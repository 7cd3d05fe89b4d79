//! Bodies from the records that the Python package describes them by.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyReferenceError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;

use super::arrays::*;
use super::densities::weight;
use crate::body::{
    Body, ByLogShares, Costs, Hull, Intersection, Lorentz, Oracle, Polytope, Preimage,
    Spectrahedron, UnitBall, Zonotope,
};
use crate::density::Target;
use crate::numeric::log_shares::LogShares;
use crate::{Matrix, Result};

/// A Python object that its body keeps alive. The garbage collector cannot see references from here,
/// so a strong one would keep forever a user's object that holds a body made of its own method.
pub struct Weak(Py<PyWeakrefReference>);

impl Weak {
    pub fn new(object: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(PyWeakrefReference::new(object)?.unbind()))
    }

    pub fn get<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.0.bind(py).upgrade().ok_or_else(|| PyReferenceError::new_err("the body is gone"))
    }
}

fn matrix(shape: &Bound<PyAny>, name: &str) -> PyResult<Matrix> {
    Ok(rows_as_columns(&shape.getattr(name)?.extract()?))
}

pub fn polytope(shape: &Bound<PyAny>) -> PyResult<Polytope> {
    Ok(Polytope::new(matrix(shape, "A")?, vector(&shape.getattr("b")?.extract()?)))
}

/// From one of the classes in `convexmeasure._bodies.shapes`.
pub fn body(shape: &Bound<PyAny>) -> PyResult<Body> {
    let field = |name: &str| shape.getattr(name);
    Ok(match shape.get_type().name()?.to_cow()?.as_ref() {
        "Facets" => Arc::new(polytope(shape)?),
        "UnitBall" => Arc::new(UnitBall::new(field("dim")?.extract()?, field("p")?.extract()?)?),
        "Lorentz" => Arc::new(Lorentz { dim: field("dim")?.extract()? }),
        "Vertices" => Arc::new(Hull::new(matrix(shape, "points")?)),
        "Segments" => Arc::new(Zonotope::new(matrix(shape, "generators")?)),
        "Pencil" => {
            Arc::new(Spectrahedron::new(matrix(shape, "constant")?, matrix(shape, "coefficients")?))
        }
        "Preimage" => Arc::new(Preimage::new(body(&field("shape")?)?, map(&field("frame")?)?)),
        "Intersection" => {
            let parts = field("shapes")?.try_iter()?.map(|part| body(&part?));
            Arc::new(Intersection::new(parts.collect::<PyResult<_>>()?))
        }
        "ByLogShares" => {
            let curved: Option<Bound<PyAny>> = field("curved")?.extract()?;
            Arc::new(ByLogShares {
                chart: chart(&field("equalities")?.extract()?),
                normals: matrix(shape, "normals")?,
                curved: curved.as_ref().map(body).transpose()?,
            })
        }
        "Tested" => test(&field("test")?)?,
        kind => return Err(PyValueError::new_err(format!("unknown shape {kind}"))),
    })
}

/// From its equalities, one a row.
pub fn chart(equalities: &In2) -> LogShares {
    LogShares { equalities: rows_as_columns(equalities) }
}

/// From a `convexmeasure._bodies.problem.Target`.
pub fn target(described: &Bound<PyAny>) -> PyResult<Target> {
    let py = described.py();
    let body = body(&described.getattr(intern!(py, "shape"))?)?;
    Ok(match described.getattr(intern!(py, "weight"))?.extract::<Option<Bound<PyAny>>>()? {
        Some(given) => Target::new(body, weight(&given)?),
        None => Target::uniform(body),
    })
}

fn test(given: &Bound<PyAny>) -> PyResult<Body> {
    let dim = given.getattr("dim")?.extract()?;
    Ok(match given.getattr("pointers")?.extract()? {
        Some((function, data)) => {
            Arc::new(CompiledTest { dim, function, data, _owner: given.clone().unbind() })
        }
        None => {
            let cost = Costs::of_python_test(given.getattr("vectorized")?.extract()?);
            Arc::new(PythonTest { dim, cost, ask: Weak::new(given)? })
        }
    })
}

/// A Python callable from a `(k, dim)` array to `k` booleans.
struct PythonTest {
    dim: usize,
    cost: Costs,
    ask: Weak,
}

impl Oracle for PythonTest {
    fn dim(&self) -> usize {
        self.dim
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        crate::body::contains_one(self, point)
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        if inside.is_empty() {
            return Ok(());
        }
        Ok(Python::attach(|py| -> PyResult<()> {
            let points = PyArray1::from_slice(py, points).reshape([inside.len(), self.dim])?;
            let answers: PyReadonlyArray1<bool> = self.ask.get(py)?.call1((points,))?.extract()?;
            inside
                .iter_mut()
                .zip(answers.as_array())
                .for_each(|(inside, answer)| *inside = *answer);
            Ok(())
        })?)
    }

    fn costs(&self) -> Costs {
        self.cost
    }
}

/// The addresses of `int f(const double *x, int dim, void *data)` and of its data.
struct CompiledTest {
    dim: usize,
    function: usize,
    data: usize,
    _owner: Py<PyAny>,
}

impl Oracle for CompiledTest {
    fn dim(&self) -> usize {
        self.dim
    }

    #[allow(unsafe_code)]
    fn contains(&self, point: &[f64]) -> Result<bool> {
        type Function = unsafe extern "C" fn(*const f64, c_int, *mut c_void) -> c_int;
        // SAFETY: Python has checked the signature, the owner keeps the code and its data alive,
        // and the point has the length that the function is told.
        let answer = unsafe {
            let function = std::mem::transmute::<usize, Function>(self.function);
            function(point.as_ptr(), point.len() as c_int, self.data as *mut c_void)
        };
        Ok(answer != 0)
    }
}
