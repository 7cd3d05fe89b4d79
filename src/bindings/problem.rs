//! A prepared problem, which crosses the boundary once and is then measured, rounded or sampled.

use std::sync::Arc;

use numpy::PyReadwriteArray3;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::estimates::{Goal, RawEstimate, options};
use super::shapes::{Weak, target};
use super::sparse::SparseProblem;
use super::tools::TOOLS;
use crate::numeric::random::Seed;
use crate::plan::choice::walk::Walk;
use crate::plan::measure::Factor;
use crate::plan::{self, sampler};
use crate::rounding::ellipsoid;
use crate::walk::chains::Request;
use crate::walk::rejection::Plain;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Problem>()?;
    module.add_class::<Sampler>()?;
    module.add_function(wrap_pyfunction!(measure, module)?)
}

fn walk(name: &str, grid_step: Option<f64>) -> PyResult<Walk> {
    Ok(match name {
        "auto" => Walk::Auto,
        "billiard" => Walk::Billiard,
        "sequential" => Walk::Sequential,
        "hamiltonian" => Walk::Hamiltonian,
        "hit-and-run" => Walk::HitAndRun,
        "grid" => grid_step.map_or(Walk::Grid, |step| Walk::FixedGrid { step }),
        _ => return Err(PyValueError::new_err(format!("unknown walk {name}"))),
    })
}

#[pyclass(frozen, module = "convexmeasure._core")]
struct Problem(plan::problem::Problem);

/// As [`ellipsoid::Sandwich`].
#[pyclass(frozen, get_all, module = "convexmeasure._core")]
struct Sandwich {
    frame: Py<PyAny>,
    inner_radius: f64,
    outer_radius: f64,
}

#[pymethods]
impl Problem {
    /// The caller must keep `described` alive for as long as this problem or its samplers are used.
    ///
    /// `dirichlet` says that the density is that of its `alpha`, and that `output` gives the logs of the
    /// shares. Their products with its rows are at most 0 on the body.
    #[new]
    #[pyo3(signature = (described, start, output, log_jacobian, unbounded_cause, dirichlet=None))]
    fn new(
        described: Bound<PyAny>,
        start: In1,
        output: Bound<PyAny>,
        log_jacobian: f64,
        unbounded_cause: Option<String>,
        dirichlet: Option<(In1, In2)>,
    ) -> PyResult<Self> {
        let target = target(&described)?.described_by(Arc::new(Weak::new(&described)?));
        let mut problem = plan::problem::Problem::with_output(
            target,
            vector(&start),
            map(&output)?,
            log_jacobian,
            unbounded_cause,
        );
        let basis = problem.output.clone();
        problem.plain = dirichlet.map(|(alpha, rows)| {
            let alpha = vector(&alpha);
            let rates = alpha.map(|_| 1.0);
            Plain::LogDirichlet { alpha, rates, rows: rows_as_columns(&rows), basis }
        });
        Ok(Self(problem))
    }

    /// Whether its density is drawn from directly, with no walk.
    fn is_direct(&self, py: Python, call: Call) -> PyResult<bool> {
        call.run(py, |run| Ok(self.0.rejection(run)?.is_some()))
    }

    fn require_finite(&self) -> PyResult<()> {
        Ok(self.0.require_finite()?)
    }

    #[pyo3(signature = (call, *, walk, grid_step, grid_thin, shortcuts))]
    fn sampler(
        &self,
        py: Python,
        call: Call,
        walk: &str,
        grid_step: Option<f64>,
        grid_thin: Option<usize>,
        shortcuts: bool,
    ) -> PyResult<Sampler> {
        let options = sampler::Options { walk: self::walk(walk, grid_step)?, grid_thin, shortcuts };
        call.run(py, |run| sampler::sampler(&self.0, options, TOOLS.presolve, run).map(Sampler))
    }

    #[pyo3(signature = (call, *, certified))]
    fn sandwich(&self, py: Python, call: Call, certified: bool) -> PyResult<Sandwich> {
        let ellipsoid::Sandwich { frame, inner_radius, outer_radius } =
            call.run(py, |run| self.0.sandwich(certified, run))?;
        let frame = from_affine(py, frame)?.unbind();
        Ok(Sandwich { frame, inner_radius, outer_radius })
    }

    fn user_axes<'py>(&self, py: Python<'py>, call: Call) -> PyResult<Bound<'py, PyAny>> {
        from_affine(py, call.run(py, |run| self.0.user_axes(run))?.dense().into_owned())
    }
}

#[derive(FromPyObject)]
enum AnyProblem {
    Dense(Py<Problem>),
    Sparse(Py<SparseProblem>),
}

/// The product of the problems' integrals.
#[pyfunction]
#[pyo3(signature = (factors, goal, call, *, method, walk, shortcuts))]
fn measure(
    py: Python,
    factors: Vec<AnyProblem>,
    goal: Goal,
    call: Call,
    method: &str,
    walk: &str,
    shortcuts: bool,
) -> PyResult<RawEstimate> {
    let options = options(method, shortcuts)?;
    let is_forced = walk == "tableau";
    let walk = if is_forced { Walk::Auto } else { self::walk(walk, None)? };
    let factors: Vec<_> = (factors.iter())
        .map(|factor| match factor {
            AnyProblem::Dense(problem) => Factor::Dense(&problem.get().0),
            AnyProblem::Sparse(problem) => Factor::Sparse { problem: &problem.get().0, is_forced },
        })
        .collect();
    let found =
        call.run(py, |run| plan::measure::measure(&factors, options, walk, TOOLS, goal.0, run));
    found.map(RawEstimate)
}

#[pyclass(frozen, module = "convexmeasure._core")]
pub struct Sampler(pub Box<dyn sampler::Sampler>);

#[pyclass(frozen, get_all, module = "convexmeasure._core")]
struct Report {
    thin: usize,
    mixed: bool,
    evaluations: u64,
}

#[pymethods]
impl Sampler {
    #[getter]
    fn walk(&self) -> &'static str {
        self.0.name()
    }

    fn chains_for(&self, points: usize) -> usize {
        self.0.chains_for(points)
    }

    /// Fills `out`, of shape (chain, draw, coordinate).
    fn sample(
        &self,
        py: Python,
        mut out: PyReadwriteArray3<f64>,
        thin: Option<usize>,
        seed: u64,
        call: Call,
    ) -> PyResult<Report> {
        let request = Request { chains: out.as_array().shape()[0], thin, seed: Seed(seed) };
        let out = out.as_slice_mut()?;
        let report = call.run(py, |run| self.0.sample(request, out, run))?;
        Ok(Report {
            thin: report.thin,
            mixed: report.mixed,
            evaluations: report.evaluations as u64,
        })
    }
}
