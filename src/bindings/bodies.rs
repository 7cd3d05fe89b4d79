//! What the Python package needs to describe and locate a body.

use itertools::Itertools;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::shapes::{body, chart};
use crate::body::Spectrahedron;
use crate::numeric::components;
use crate::rounding::{ellipsoid, enclosing};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(contains, module)?)?;
    module.add_function(wrap_pyfunction!(shares_from_logs, module)?)?;
    module.add_function(wrap_pyfunction!(enclosing_frame, module)?)?;
    module.add_function(wrap_pyfunction!(spectrahedron_frame, module)?)?;
    module.add_function(wrap_pyfunction!(common_point, module)?)?;
    module.add_function(wrap_pyfunction!(linked_columns, module)?)
}

#[pyfunction]
fn contains<'py>(
    py: Python<'py>,
    shape: Bound<PyAny>,
    points: In2,
    call: Call,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let body = body(&shape)?;
    let points = rows_as_columns(&points);
    let at_once = if body.costs().single_threaded { points.ncols().max(1) } else { 256 };
    let mut inside = vec![false; points.ncols()];
    let pieces: Vec<_> =
        points.as_slice().chunks(at_once * body.dim()).zip(inside.chunks_mut(at_once)).collect();
    let cost = points.ncols() as f64 * body.costs().membership;
    call.run(py, |run| {
        run.map(pieces, cost, |(points, inside), _| body.contains_each(points, inside))
    })?;
    Ok(inside.into_pyarray(py))
}

/// The points of the slice of the simplex that the points stand for, one after another.
#[pyfunction]
fn shares_from_logs<'py>(
    py: Python<'py>,
    equalities: In2,
    points: In2,
    call: Call,
) -> PyResult<Out1<'py>> {
    const AT_ONCE: usize = 1024;
    let chart = chart(&equalities);
    let points = rows_as_columns(&points);
    let pieces = points.as_slice().chunks(AT_ONCE * chart.dim()).collect();
    let cost = points.ncols() as f64 * crate::cost::log_shares(chart.equalities.shape());
    let shares = call.run(py, |run| run.map(pieces, cost, |points, _| chart.values(points)))?;
    Ok(shares.concat().into_pyarray(py))
}

#[pyfunction]
fn enclosing_frame<'py>(py: Python<'py>, points: In2, call: Call) -> PyResult<Bound<'py, PyAny>> {
    let points = rows_as_columns(&points);
    from_affine(py, call.run(py, |run| enclosing::enclosing_frame(&points, run))?)
}

#[pyfunction]
fn spectrahedron_frame<'py>(
    py: Python<'py>,
    constant: In2,
    coefficients: In2,
    call: Call,
) -> PyResult<Bound<'py, PyAny>> {
    let body = Spectrahedron::new(rows_as_columns(&constant), rows_as_columns(&coefficients));
    from_affine(py, call.run(py, |run| body.interior_point(run))?)
}

#[derive(FromPyObject)]
struct GivenPart<'py> {
    shape: Bound<'py, PyAny>,
    into: Bound<'py, PyAny>,
}

#[pyfunction]
fn common_point<'py>(
    py: Python<'py>,
    parts: Vec<GivenPart>,
    search: Bound<PyAny>,
    call: Call,
) -> PyResult<Out1<'py>> {
    let dense = |given| Ok::<_, PyErr>(map(given)?.dense().into_owned());
    let parts = parts.iter().map(|part| Ok((body(&part.shape)?, dense(&part.into)?)));
    let parts = parts.collect::<PyResult<Vec<_>>>()?;
    let search = dense(&search)?;
    Ok(from_vector(py, call.run(py, |run| ellipsoid::common_point(&parts, search, run))?))
}

/// Where a matrix is not zero.
#[derive(FromPyObject)]
enum Pattern<'py> {
    Dense(PyReadonlyArray2<'py, bool>),
    Sparse(Compressed<'py>),
}

/// The number of each column's group, where a row links its columns. The groups are numbered in
/// the order of their first columns.
#[pyfunction]
fn linked_columns<'py>(
    py: Python<'py>,
    pattern: Pattern,
    width: usize,
) -> PyResult<Bound<'py, PyArray1<isize>>> {
    let groups = match pattern {
        Pattern::Dense(pattern) => {
            let pattern = pattern.as_array();
            let rows = pattern.rows().into_iter();
            let links = rows.flat_map(|row| row.into_iter().positions(|&is| is).tuple_windows());
            components::components(width, links)
        }
        Pattern::Sparse(matrix) => {
            let columns = matrix.columns.as_slice()?;
            let rows = matrix.starts.as_slice()?.windows(2);
            let rows = rows.map(|ends| &columns[ends[0] as usize..ends[1] as usize]);
            let links = rows.flat_map(|row| row.iter().map(|&at| at as usize).tuple_windows());
            components::components(width, links)
        }
    };
    let mut numbers = vec![0; width];
    for (number, group) in (0..).zip(groups) {
        group.into_iter().for_each(|column| numbers[column] = number);
    }
    Ok(numbers.into_pyarray(py))
}
