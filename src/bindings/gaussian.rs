//! Gaussian and Student t boxes.

use numpy::{PyArray2, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::estimates::{GivenGoal, choice};
use crate::body::Polytope;
use crate::boxes::{Boxes, Broadcast, Covariance};
use crate::numeric::linalg::columns;
use crate::plan::gaussian::{Batch, Options};
use crate::{Result, Run, Vector};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(box_probabilities, module)?)?;
    module.add_function(wrap_pyfunction!(supporting_equalities, module)?)?;
    module.add_function(wrap_pyfunction!(negligible_share, module)?)?;
    module.add_function(wrap_pyfunction!(covariance_root, module)?)
}

/// A contiguous array that holds one piece, or one for each box.
type Input<'py> = PyReadonlyArrayDyn<'py, f64>;

fn broadcast<'a>(input: &'a Input, length: usize) -> PyResult<Broadcast<&'a [f64]>> {
    Ok(Broadcast { data: input.as_slice()?, length })
}

/// Asks the presolve, which can tell thin from flat.
pub fn search_interior(polytope: &Polytope, run: &Run) -> Result<Option<Vector>> {
    Ok(Python::attach(|py| -> PyResult<_> {
        let rows = columns_as_rows(py, polytope.normals().clone())?;
        let arguments = (
            rows,
            from_vector(py, polytope.limits().clone()),
            run.time_left().map(|left| left.as_secs_f64()),
        );
        let found = py
            .import("convexmeasure._bodies.geometry")?
            .call_method1("interior_point", arguments)?;
        Ok(found.extract::<Option<In1>>()?.as_ref().map(vector))
    })?)
}

/// One row of fields for each box. `sizes` are the numbers of limits and of coordinates.
/// A covariance with one axis is a diagonal.
#[pyfunction]
fn box_probabilities<'py>(
    py: Python<'py>,
    inputs: (Input, Input, Option<Input>, Option<Input>, Option<Input>, Input),
    sizes: (usize, usize, Vec<usize>),
    options: (String, bool, bool),
    goal: GivenGoal,
    call: Call,
) -> PyResult<Out2<'py>> {
    let (lower, upper, mean, cov, rows, df) = &inputs;
    let ((size, dim, shape), (method, complement, no_shortcuts)) = (sizes, options);
    let variances = cov.as_ref().filter(|cov| cov.ndim() == 1);
    let cov = cov.as_ref().filter(|_| variances.is_none());
    let boxes = Boxes {
        first: 0,
        count: shape.iter().product(),
        lower: broadcast(lower, size)?,
        upper: broadcast(upper, size)?,
        mean: mean.as_ref().map(|mean| broadcast(mean, dim)).transpose()?,
        cov: cov.map(|cov| broadcast(cov, dim * dim)).transpose()?,
        variances: variances.map(|variances| variances.as_slice()).transpose()?,
        rows: rows.as_ref().map(|rows| broadcast(rows, size * dim)).transpose()?,
        df: broadcast(df, 1)?,
    };
    let options =
        Options { choice: choice(&method)?, complement, no_shortcuts, ..Options::default() };
    // NumPy's allocator gets large arrays from the system faster than ours.
    let table = PyArray2::zeros(py, [boxes.count, 6], false);
    let mut borrowed = table.readwrite();
    let (batch, out) =
        (Batch::new(shape, options, goal.into()), borrowed.as_slice_mut()?.as_chunks_mut::<6>().0);
    call.run(py, |run| batch.fill(&boxes, out, &search_interior, run))?;
    Ok(table)
}

/// As [`Covariance::equalities`], for `lower <= rows @ x <= upper`.
#[pyfunction]
fn supporting_equalities(
    py: Python,
    constraints: (Input, Input, Input),
    mean: Input,
    cov: In2,
    call: Call,
) -> PyResult<Option<Vec<(usize, f64)>>> {
    let (lower, rows, upper) = &constraints;
    let (lower, rows, upper) = (lower.as_slice()?, rows.as_slice()?, upper.as_slice()?);
    let (mean, cov) = (mean.as_slice()?, rows_as_columns(&cov));
    call.run(py, |run| {
        let normals = columns(rows, mean.len(), lower.len());
        Covariance::of_rows(normals, Some(cov), run)?.equalities(lower, upper, rows, mean)
    })
}

/// As [`Covariance::negligible_share`].
#[pyfunction]
fn negligible_share(least_deviation: f64) -> f64 {
    Covariance::negligible_share(least_deviation)
}

/// A matrix `F` of full column rank with `F @ F.T == cov`.
#[pyfunction]
fn covariance_root<'py>(py: Python<'py>, cov: In2, call: Call) -> PyResult<Out2<'py>> {
    let cov = rows_as_columns(&cov);
    columns_as_rows(py, call.run(py, |run| Covariance::root(cov, run))?)
}
