//! The presolve and Qhull, which the Python package supplies to the planner.

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::*;
use super::call::{Deadline, in_package};
use crate::body::Polytope;
use crate::numeric::affine::Affine;
use crate::plan::exact::{Hulls, Tools};
use crate::presolve::{Presolve, Reduced};
use crate::{Matrix, Result, Run};

pub struct InPython;

pub const TOOLS: Tools = Tools { presolve: &InPython, hulls: Some(&InPython) };

/// Calls a function of `convexmeasure._bodies`, with a `Call` as its last argument.
fn call<'py>(
    module: &str,
    function: &str,
    arguments: [Bound<'py, PyAny>; 2],
    run: &Run,
) -> PyResult<Bound<'py, PyAny>> {
    let py = arguments[0].py();
    let class = py.import("convexmeasure._runtime.call")?.getattr("Call")?;
    let call = class.call_method1("until", (Deadline(run.deadline()), run.threads()))?;
    let [first, second] = arguments;
    let module = py.import(format!("convexmeasure._bodies.{module}"))?;
    module.call_method1(function, PyTuple::new(py, [first, second, call])?)
}

#[derive(FromPyObject)]
struct GivenReduced<'py> {
    origin: In1<'py>,
    basis: In2<'py>,
    #[pyo3(attribute("A"))]
    normals: In2<'py>,
    #[pyo3(attribute("b"))]
    limits: In1<'py>,
    log_jacobian: f64,
    unbounded_cause: Option<String>,
}

impl Presolve for InPython {
    fn reduce(&self, polytope: &Polytope, run: &Run) -> Result<Reduced> {
        in_package(|py| {
            let normals = columns_as_rows(py, polytope.normals().clone())?.into_any();
            let limits = from_vector(py, polytope.limits().clone()).into_any();
            let found: GivenReduced =
                call("geometry", "presolve_rows", [normals, limits], run)?.extract()?;
            let matrix = rows_as_columns(&found.basis).transpose();
            Ok(Reduced {
                polytope: Polytope::new(rows_as_columns(&found.normals), vector(&found.limits)),
                output: Affine { matrix, shift: vector(&found.origin) }.into(),
                log_jacobian: found.log_jacobian,
                unbounded_cause: found.unbounded_cause,
            })
        })
    }
}

fn qhull<'py>(
    py: Python<'py>,
    function: &str,
    points: &Matrix,
    most_facets: usize,
    run: &Run,
) -> PyResult<Bound<'py, PyAny>> {
    let points = columns_as_rows(py, points.clone())?.into_any();
    call("qhull", function, [points, most_facets.into_pyobject(py)?.into_any()], run)
}

impl Hulls for InPython {
    fn log_volume(&self, points: &Matrix, most_facets: usize, run: &Run) -> Result<Option<f64>> {
        in_package(|py| qhull(py, "hull_log_volume", points, most_facets, run)?.extract())
    }

    fn facets(&self, points: &Matrix, most_facets: usize, run: &Run) -> Result<Option<Polytope>> {
        in_package(|py| {
            let found = qhull(py, "hull_facets", points, most_facets, run)?;
            (!found.is_none()).then(|| super::shapes::polytope(&found)).transpose()
        })
    }
}
