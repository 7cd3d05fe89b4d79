//! Bodies and densities from the tuples that `convexmeasure._bodies.shapes` describes them by.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::*;
use crate::Result;
use crate::body::{
    Body, Cone, Costs, Hull, Intersection, Oracle, Polytope, Preimage, Spectrahedron, UnitBall,
    Zonotope,
};
use crate::density::Density;

pub fn body(shape: &Bound<PyAny>) -> PyResult<Body> {
    let matrix = |index: usize| Ok::<_, PyErr>(rows_as_columns(&shape.get_item(index)?.extract()?));
    let kind: String = shape.get_item(0)?.extract()?;
    Ok(match kind.as_str() {
        "polytope" => Arc::new(Polytope::new(matrix(1)?, vector(&shape.get_item(2)?.extract()?))),
        "ball" => {
            Arc::new(UnitBall::new(shape.get_item(1)?.extract()?, shape.get_item(2)?.extract()?)?)
        }
        "hull" => Arc::new(Hull::new(matrix(1)?)),
        "zonotope" => Arc::new(Zonotope::new(matrix(1)?)),
        "spectrahedron" => Arc::new(Spectrahedron::new(matrix(1)?, matrix(2)?)),
        "preimage" => Arc::new(Preimage::new(
            body(&shape.get_item(1)?)?,
            affine(&shape.get_item(2)?.extract()?),
        )),
        "intersection" => {
            let parts = shape.get_item(1)?.try_iter()?.map(|part| body(&part?));
            Arc::new(Intersection::new(parts.collect::<PyResult<_>>()?))
        }
        "cone" => Arc::new(Cone(body(&shape.get_item(1)?)?)),
        "test" => test(&shape.get_item(1)?)?,
        _ => return Err(PyValueError::new_err(format!("unknown shape {kind}"))),
    })
}

/// `None`, the slope of an exponential, or the whitening map and `df` of a Student t.
#[derive(FromPyObject)]
pub enum GivenDensity<'py> {
    Elliptical((In2<'py>, In1<'py>), f64),
    Exponential(In1<'py>),
}

pub fn density(given: Option<GivenDensity>) -> Density {
    match given {
        None => Density::Uniform,
        Some(GivenDensity::Exponential(slope)) => Density::Exponential(vector(&slope)),
        Some(GivenDensity::Elliptical(whiten, df)) => {
            Density::Elliptical { whiten: affine(&whiten), df }
        }
    }
}

fn test(given: &Bound<PyAny>) -> PyResult<Body> {
    let (dim, owner) = (given.getattr("dim")?.extract()?, given.clone().unbind());
    Ok(match given.getattr("pointers")?.extract()? {
        Some((function, data)) => Arc::new(CompiledTest { dim, function, data, _owner: owner }),
        None => Arc::new(PythonTest { dim, cost: given.getattr("cost")?.extract()?, ask: owner }),
    })
}

/// A Python callable from a `(k, dim)` array to `k` booleans.
struct PythonTest {
    dim: usize,
    cost: f64,
    ask: Py<PyAny>,
}

impl Oracle for PythonTest {
    fn dim(&self) -> usize {
        self.dim
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        let mut inside = [false];
        self.contains_each(point, &mut inside).map(|()| inside[0])
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        if inside.is_empty() {
            return Ok(());
        }
        Ok(Python::attach(|py| -> PyResult<()> {
            let points = PyArray1::from_slice(py, points).reshape([inside.len(), self.dim])?;
            let answers: PyReadonlyArray1<bool> = self.ask.bind(py).call1((points,))?.extract()?;
            inside
                .iter_mut()
                .zip(answers.as_array())
                .for_each(|(inside, answer)| *inside = *answer);
            Ok(())
        })?)
    }

    fn costs(&self) -> Costs {
        Costs { membership: self.cost, exit: self.cost, single_threaded: true }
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
