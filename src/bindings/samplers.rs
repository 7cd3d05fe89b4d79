//! Tuned walks, kept between calls.

use numpy::{IntoPyArray, PyReadwriteArray2, PyReadwriteArray3};
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::shapes::{GivenDensity, body, density};
use crate::body::{Polytope, run_for};
use crate::numeric::affine::Affine;
use crate::numeric::random::Seed;
use crate::plan::sampler::{self, Kind};
use crate::walk::chains::{Chains, Position, Request};
use crate::walk::feasibility::Equalities;
use crate::walk::grid::{GridWalk, Nodes};

const KINDS: [(&str, Kind); 4] = [
    ("grid", Kind::Grid),
    ("hit-and-run", Kind::HitAndRun),
    ("billiard", Kind::Billiard),
    ("sequential", Kind::Sequential),
];

/// `None` for "auto".
pub fn kind(name: &str) -> Option<Kind> {
    KINDS.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind)
}

#[pyclass(frozen, module = "convexmeasure._core")]
pub struct Sampler(pub Box<dyn sampler::Sampler>);

#[pymethods]
impl Sampler {
    #[staticmethod]
    fn of_elliptical(
        py: Python,
        facets: (In2, In1),
        df: f64,
        walk: &str,
        may_round: bool,
        output: (In2, In1),
        call: Call,
    ) -> PyResult<Option<Self>> {
        let polytope = Polytope::new(rows_as_columns(&facets.0), vector(&facets.1));
        let (kind, output) = (kind(walk), affine(&output));
        call.run(py, |run| {
            Ok(sampler::of_elliptical(&polytope, df, kind, may_round, &output, run)?.map(Self))
        })
    }

    #[staticmethod]
    fn of_rounded_elliptical(
        py: Python,
        facets: (In2, In1),
        whiten: (In2, In1),
        df: f64,
        output: (In2, In1),
        call: Call,
    ) -> PyResult<Self> {
        let polytope = Polytope::new(rows_as_columns(&facets.0), vector(&facets.1));
        let (whiten, output) = (affine(&whiten), affine(&output));
        call.run(py, |run| {
            sampler::of_rounded_elliptical(&polytope, &whiten, df, &output, run).map(Self)
        })
    }

    #[staticmethod]
    fn of_body(
        py: Python,
        shape: Bound<PyAny>,
        weight: Option<GivenDensity>,
        walk: &str,
        start: (In2, f64),
        output: (In2, In1),
        call: Call,
    ) -> PyResult<Self> {
        let (body, density, kind) = (body(&shape)?, density(weight), kind(walk));
        let (start, output) = ((rows_as_columns(&start.0), start.1), affine(&output));
        call.run(py, |run| sampler::of_body(body, density, kind, start, output, run).map(Self))
    }

    #[staticmethod]
    fn on_grid(
        py: Python,
        shape: Bound<PyAny>,
        step: f64,
        thin: Option<usize>,
        output: (In2, In1),
        call: Call,
    ) -> PyResult<Self> {
        let (body, output) = (body(&shape)?, affine(&output));
        call.run(py, |run| sampler::on_grid(body, step, thin, output, run).map(Self))
    }

    #[getter]
    fn walk(&self) -> Option<&'static str> {
        KINDS.iter().find(|(_, kind)| *kind == self.0.kind()).map(|(name, _)| *name)
    }

    fn chains_for(&self, points: usize) -> usize {
        self.0.chains_for(points)
    }

    /// Fills `out`, of shape (chain, draw, coordinate). Returns `thin`, whether the walk mixed, and the evaluations.
    fn sample(
        &self,
        py: Python,
        mut out: PyReadwriteArray3<f64>,
        thin: Option<usize>,
        seed: u64,
        call: Call,
    ) -> PyResult<(usize, bool, f64)> {
        let request = Request { chains: out.as_array().shape()[0], thin, seed: Seed(seed) };
        let out = out.as_slice_mut()?;
        let report = call.run(py, |run| self.0.sample(request, out, run))?;
        Ok((report.thin, report.mixed, report.evaluations))
    }
}

/// The nodes that the plain lazy grid walk visits, `thin` steps apart, by chain and then by draw.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the arguments of one Python call")]
pub fn grid_nodes<'py>(
    py: Python<'py>,
    shape: Bound<PyAny>,
    starts: In2,
    step: f64,
    draws: usize,
    thin: usize,
    seed: u64,
    call: Call,
) -> PyResult<Out1<'py>> {
    let (body, states) = (body(&shape)?, rows_as_columns(&starts));
    let width = if body.costs().single_threaded { states.ncols() } else { 1 };
    let chains = Chains {
        walk: Nodes(GridWalk { step, growth: 1.0 }),
        frame: Affine::scaling(body.dim(), 1.0),
        is_projective: false,
        width,
    };
    let (mut nodes, mut position) =
        (vec![0.0; states.len() * draws], Position { states, thin, evaluations: 0.0 });
    call.run(py, |run| {
        chains.fill(
            body.as_ref(),
            &mut position,
            Seed(seed),
            &mut nodes,
            &run_for(body.as_ref(), run),
        )
    })?;
    Ok(nodes.into_pyarray(py))
}

/// Clips points to their bounds, in place, and returns those that miss an equality by more than
/// `tolerance` of its terms' sizes.
#[pyfunction]
pub fn clip_and_check(
    py: Python,
    mut points: PyReadwriteArray2<f64>,
    bounds: (In1, In1),
    equalities: (In2, In1),
    tolerance: f64,
    call: Call,
) -> PyResult<Vec<usize>> {
    let (lower, upper, points) =
        (bounds.0.as_slice()?, bounds.1.as_slice()?, points.as_slice_mut()?);
    let equalities = Equalities::new(&rows_as_columns(&equalities.0), equalities.1.as_slice()?);
    call.run(py, |run| equalities.clip_and_check(points, [lower, upper], tolerance, run))
}
