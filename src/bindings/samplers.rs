//! The plain grid walk for studies of mixing, and the check of sampled points.

use numpy::{IntoPyArray, PyReadwriteArray2};
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::shapes::body;
use crate::density::Target;
use crate::numeric::map::Map;
use crate::numeric::random::Seed;
use crate::walk::chains::{Chains, Progress};
use crate::walk::feasibility::Equalities;
use crate::walk::grid::{GridWalk, Nodes};
use crate::walk::walker::Walker;

/// The nodes that the plain lazy walk on the integer points visits, `thin` steps apart, by chain and then by draw.
#[pyfunction]
pub fn grid_nodes<'py>(
    py: Python<'py>,
    shape: Bound<PyAny>,
    starts: In2,
    draws: usize,
    thin: usize,
    seed: u64,
    call: Call,
) -> PyResult<Out1<'py>> {
    let target = Target::uniform(body(&shape)?);
    let states = rows_as_columns(&starts);
    let chains = Chains {
        walker: Walker(Nodes(GridWalk { step: 1.0, growth: 1.0 })),
        frame: Map::identity(target.dim()),
        is_projective: false,
        width: if target.body.costs().single_threaded { states.ncols() } else { 1 },
    };
    let mut nodes = vec![0.0; states.len() * draws];
    let mut progress = Progress::new(states, thin);
    call.run(py, |run| {
        chains.fill(&target, &mut progress, Seed(seed), &mut nodes, &target.run(run))
    })?;
    Ok(nodes.into_pyarray(py))
}

/// The equalities and bounds of a `convexmeasure._bodies.constraints.Constraints`.
#[derive(FromPyObject)]
pub struct GivenConstraints<'py> {
    #[pyo3(attribute("compressed_A_eq"))]
    normals: Compressed<'py>,
    #[pyo3(attribute("b_eq"))]
    levels: In1<'py>,
    lower: In1<'py>,
    upper: In1<'py>,
}

/// Clips points to their bounds, in place, and returns those that miss an equality by more than
/// `tolerance` of its terms' sizes.
#[pyfunction]
pub fn clip_and_check(
    py: Python,
    mut points: PyReadwriteArray2<f64>,
    constraints: GivenConstraints,
    tolerance: f64,
    call: Call,
) -> PyResult<Vec<usize>> {
    let GivenConstraints { normals, levels, lower, upper } = &constraints;
    let bounds = [lower.as_slice()?, upper.as_slice()?];
    let points = points.as_slice_mut()?;
    let equalities = Equalities::new(normals.rows()?, levels.as_slice()?);
    call.run(py, |run| equalities.clip_and_check(points, bounds, tolerance, run))
}
