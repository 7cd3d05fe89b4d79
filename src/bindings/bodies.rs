//! Membership, rounding and volume of any body.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::estimates::GivenGoal;
use super::shapes::{GivenDensity, body, density};
use crate::body::{Spectrahedron, run_for};
use crate::estimate::nested_balls::{self, NestedWalk};
use crate::plan::volume;
use crate::rounding::covariance::Isotropic;
use crate::rounding::{ellipsoid, enclosing, extent};

type Map<'py> = (Out2<'py>, Out1<'py>);

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(contains, module)?)?;
    module.add_function(wrap_pyfunction!(enclosing_frame, module)?)?;
    module.add_function(wrap_pyfunction!(spectrahedron_frame, module)?)?;
    module.add_function(wrap_pyfunction!(common_point, module)?)?;
    module.add_function(wrap_pyfunction!(isotropic, module)?)?;
    module.add_function(wrap_pyfunction!(sandwich, module)?)?;
    module.add_function(wrap_pyfunction!(inner_radius, module)?)?;
    module.add_function(wrap_pyfunction!(roomier_center, module)?)?;
    module.add_function(wrap_pyfunction!(annealed_mass, module)?)?;
    module.add_function(wrap_pyfunction!(nested_ball_volume, module)?)
}

#[pyfunction]
fn contains<'py>(
    py: Python<'py>,
    shape: Bound<PyAny>,
    points: In2,
    call: Call,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let (body, points) = (body(&shape)?, rows_as_columns(&points));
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

#[pyfunction]
fn enclosing_frame<'py>(py: Python<'py>, points: In2, call: Call) -> PyResult<Map<'py>> {
    let points = rows_as_columns(&points);
    from_affine(py, call.run(py, |run| enclosing::enclosing_frame(&points, run))?)
}

#[pyfunction]
fn spectrahedron_frame<'py>(
    py: Python<'py>,
    constant: In2,
    coefficients: In2,
    call: Call,
) -> PyResult<Map<'py>> {
    let body = Spectrahedron::new(rows_as_columns(&constant), rows_as_columns(&coefficients));
    from_affine(py, call.run(py, |run| body.interior_point(run))?)
}

#[pyfunction]
fn common_point<'py>(
    py: Python<'py>,
    parts: Vec<(Bound<PyAny>, (In2, In1))>,
    search: (In2, In1),
    call: Call,
) -> PyResult<Out1<'py>> {
    let parts = parts
        .iter()
        .map(|(shape, map)| Ok((body(shape)?, affine(map))))
        .collect::<PyResult<Vec<_>>>()?;
    let search = affine(&search);
    Ok(from_vector(py, call.run(py, |run| ellipsoid::common_point(&parts, search, run))?))
}

/// The frame, points and a step size in it, and the queries spent, for a body around the origin.
#[pyfunction]
fn isotropic<'py>(
    py: Python<'py>,
    shape: Bound<PyAny>,
    weight: Option<GivenDensity>,
    start: In1,
    convex: bool,
    call: Call,
) -> PyResult<(Map<'py>, Out2<'py>, f64, f64)> {
    let (body, density, start) = (body(&shape)?, density(weight), vector(&start));
    let round =
        call.run(py, |run| Isotropic::new(&body, &density, start.as_slice(), convex, run))?;
    Ok((
        from_affine(py, round.frame)?,
        columns_as_rows(py, round.points)?,
        round.step_size,
        round.queries,
    ))
}

#[pyfunction]
fn sandwich<'py>(
    py: Python<'py>,
    shape: Bound<PyAny>,
    call: Call,
) -> PyResult<(Map<'py>, f64, f64)> {
    let body = body(&shape)?;
    let found = call.run(py, |run| ellipsoid::sandwich(&body, run))?;
    Ok((from_affine(py, found.frame)?, found.inner_radius, found.outer_radius))
}

#[pyfunction]
fn inner_radius(py: Python, shape: Bound<PyAny>, call: Call) -> PyResult<f64> {
    let body = body(&shape)?;
    call.run(py, |run| Ok(extent::inner_radius(body.as_ref(), &run_for(body.as_ref(), run))?.0))
}

#[pyfunction]
fn roomier_center<'py>(py: Python<'py>, shape: Bound<PyAny>, call: Call) -> PyResult<Out1<'py>> {
    let body = body(&shape)?;
    Ok(from_vector(py, call.run(py, |run| extent::roomier_center(body.as_ref(), run))?))
}

#[pyfunction]
fn annealed_mass(
    py: Python,
    shape: Bound<PyAny>,
    weight: Option<GivenDensity>,
    goal: GivenGoal,
    spent: f64,
    call: Call,
) -> PyResult<[f64; 6]> {
    let (body, density) = (body(&shape)?, density(weight));
    call.run(py, |run| {
        volume::annealed_mass(&body, density, goal.into(), spent, run).map(Into::into)
    })
}

/// By hit-and-run if there is a `step_size` for it, or else by the grid walk.
#[pyfunction]
fn nested_ball_volume(
    py: Python,
    shape: Bound<PyAny>,
    step_size: Option<f64>,
    goal: GivenGoal,
    spent: f64,
    call: Call,
) -> PyResult<[f64; 6]> {
    let (body, walk) = (body(&shape)?, step_size.map_or(NestedWalk::Grid, NestedWalk::HitAndRun));
    call.run(py, |run| {
        nested_balls::nested_balls(&body, walk, goal.into(), spent, run).map(Into::into)
    })
}
