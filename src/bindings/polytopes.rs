//! A polytope that is rounded once and then measured or sampled.

use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::estimates::{GivenGoal, choice};
use super::samplers::{Sampler, kind};
use crate::body::Polytope;
use crate::plan::{sampler, volume};
use crate::rounding::propagation;

#[pyclass(frozen, module = "convexmeasure._core")]
pub struct RoundPolytope(propagation::RoundPolytope);

#[pymethods]
impl RoundPolytope {
    #[new]
    fn new(py: Python, rows: In2, limits: In1, slope: In1, call: Call) -> PyResult<Self> {
        let (polytope, slope) =
            (Polytope::new(rows_as_columns(&rows), vector(&limits)), vector(&slope));
        call.run(py, |run| propagation::RoundPolytope::new(&polytope, slope, run).map(Self))
    }

    #[getter]
    fn log_determinant(&self) -> f64 {
        self.0.log_determinant
    }

    fn frame<'py>(&self, py: Python<'py>) -> PyResult<(Out2<'py>, Out1<'py>)> {
        from_affine(py, self.0.frame.clone())
    }

    fn facets<'py>(&self, py: Python<'py>) -> PyResult<(Out2<'py>, Out1<'py>)> {
        let polytope = self.0.slabs.to_polytope();
        Ok((
            columns_as_rows(py, polytope.normals().clone())?,
            from_vector(py, polytope.limits().clone()),
        ))
    }

    fn volume(&self, py: Python, method: &str, goal: GivenGoal, call: Call) -> PyResult<[f64; 6]> {
        let choice = choice(method)?;
        call.run(py, |run| {
            volume::polytope_volume(&self.0, choice, goal.into(), run).map(Into::into)
        })
    }

    /// `output` leads from the coordinates that the polytope was given in.
    fn sampler(&self, py: Python, walk: &str, output: (In2, In1), call: Call) -> PyResult<Sampler> {
        let (kind, output) = (kind(walk), affine(&output));
        call.run(py, |run| {
            sampler::of_round_polytope(&self.0, kind, output.after(&self.0.frame, run)?, run)
                .map(Sampler)
        })
    }
}

/// The log volume of a bounded polytope, if its facets pair up into one slab for each dimension.
#[pyfunction]
pub fn parallelepiped_log_volume(py: Python, rows: In2, limits: In1) -> Option<f64> {
    let slabs = crate::body::Slabs::from(&Polytope::new(rows_as_columns(&rows), vector(&limits)));
    let log_widths: f64 = slabs.intervals.iter().map(|interval| interval.width.ln()).sum();
    let shift = crate::Vector::zeros(slabs.normals.nrows());
    let map = crate::numeric::affine::Affine { matrix: slabs.normals, shift };
    map.matrix.is_square().then(|| log_widths - py.detach(|| map.log_determinant()))
}
