//! Sparse polytopes, which cross as their constraints and are presolved in the crate.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::problem::Sampler;
use crate::numeric::sparse::SparseRow;
use crate::plan::{self, sampler::sparse_sampler};
use crate::presolve::sparse::{Constraint, Given, LogTerm, Outcome, presolve};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<SparseProblem>()?;
    module.add_function(wrap_pyfunction!(is_sparse, module)?)?;
    module.add_function(wrap_pyfunction!(suits_tableau, module)?)?;
    module.add_function(wrap_pyfunction!(sparse_presolve, module)?)
}

#[pyfunction]
fn is_sparse(variables: usize, rows: usize, nonzeros: usize) -> bool {
    plan::choice::sparse::is_sparse(variables, rows, nonzeros)
}

#[pyfunction]
fn suits_tableau(variables: usize, rows: usize, nonzeros: usize, chains: Option<usize>) -> bool {
    plan::choice::sparse::suits_tableau(variables, rows, nonzeros, chains)
}

/// A `convexmeasure._bodies.constraints.Constraints`.
#[derive(FromPyObject)]
struct Constraints<'py> {
    #[pyo3(attribute("compressed_A"))]
    inequalities: Compressed<'py>,
    b: In1<'py>,
    #[pyo3(attribute("compressed_A_eq"))]
    equalities: Compressed<'py>,
    b_eq: In1<'py>,
    lower: In1<'py>,
    upper: In1<'py>,
}

/// A `convexmeasure._bodies.sparse.LogTerms`.
#[derive(FromPyObject)]
struct LogTerms<'py> {
    slopes: In1<'py>,
    precisions: In1<'py>,
    means: In1<'py>,
}

/// The forms `row · x - limit` in that many variables.
fn forms(rows: &Compressed, limits: &In1, variables: usize) -> PyResult<Vec<SparseRow>> {
    let mut forms = rows.rows()?;
    for (form, &limit) in forms.iter_mut().zip(limits.as_array()) {
        if limit.is_infinite() {
            *form = vec![(variables, -limit.signum())];
        } else if limit != 0.0 {
            form.push((variables, -limit));
        }
    }
    Ok(forms)
}

fn given(
    constraints: &Constraints,
    terms: Option<&LogTerms>,
    has_fallback: bool,
) -> PyResult<Given> {
    let Constraints { inequalities, b, equalities, b_eq, lower, upper } = constraints;
    let ends = lower.as_array().into_iter().zip(upper.as_array());
    let bounds: Vec<_> = ends.map(|(&lower, &upper)| [lower, upper]).collect();
    let terms = terms.map_or_default(|LogTerms { slopes, precisions, means }| {
        let term = |(&slope, &precision, &mean)| LogTerm { slope, precision, mean };
        itertools::izip!(slopes.as_array(), precisions.as_array(), means.as_array())
            .map(term)
            .collect()
    });
    let max_fill = plan::choice::sparse::max_fill(bounds.len(), has_fallback);
    Ok(Given {
        inequalities: forms(inequalities, b, bounds.len())?,
        equalities: forms(equalities, b_eq, bounds.len())?,
        bounds,
        terms,
        max_fill,
    })
}

#[pyclass(frozen, module = "convexmeasure._core")]
pub struct SparseProblem(pub plan::sparse::SparseProblem);

#[pymethods]
impl SparseProblem {
    #[getter]
    fn dim(&self) -> usize {
        self.0.interior.dim
    }

    #[getter]
    fn declared_dim(&self) -> usize {
        self.0.interior.declared_dim
    }

    /// The given bounds, but a variable that has one value has that for both.
    #[getter]
    fn lower<'py>(&self, py: Python<'py>) -> Out1<'py> {
        self.ends(py, 0)
    }

    #[getter]
    fn upper<'py>(&self, py: Python<'py>) -> Out1<'py> {
        self.ends(py, 1)
    }

    #[pyo3(signature = (call, *, is_auto))]
    fn sampler(&self, py: Python, call: Call, is_auto: bool) -> PyResult<Sampler> {
        call.run(py, |run| sparse_sampler(&self.0, is_auto, run).map(Sampler))
    }
}

impl SparseProblem {
    fn ends<'py>(&self, py: Python<'py>, end: usize) -> Out1<'py> {
        let system = &self.0.interior.system;
        PyArray1::from_iter(py, system.bounds[..system.ambient_dim].iter().map(|ends| ends[end]))
    }
}

/// Constraints are numbered through `A`, then `A_eq`, then each variable's lower and upper bound.
#[pyclass(frozen, get_all, module = "convexmeasure._core")]
#[derive(Default)]
struct SparseOutcome {
    /// `None` if the polytope is empty.
    problem: Option<Py<SparseProblem>>,
    /// Those that no point meets.
    contradictory: Vec<usize>,
    /// The inequalities that every point meets with equality.
    hidden: Vec<usize>,
    ray: Option<Py<PyArray1<f64>>>,
}

#[pyfunction]
fn sparse_presolve(
    py: Python,
    constraints: Constraints,
    terms: Option<LogTerms>,
    has_fallback: bool,
    call: Call,
) -> PyResult<SparseOutcome> {
    let given = given(&constraints, terms.as_ref(), has_fallback)?;
    let first_equality = given.inequalities.len();
    let first_bound = first_equality + given.equalities.len();
    let number = |constraint: &Constraint| match *constraint {
        Constraint::Inequality(row) => row,
        Constraint::Equality(row) => first_equality + row,
        Constraint::Bound { variable, end } => first_bound + 2 * variable + end,
    };
    let mut found = SparseOutcome::default();
    match call.run(py, |run| presolve(given, run))? {
        Outcome::Interior(interior) => {
            found.hidden = interior.hidden.iter().map(number).collect();
            found.ray = interior.ray.clone().map(|ray| ray.into_pyarray(py).unbind());
            let problem = SparseProblem(plan::sparse::SparseProblem::new(*interior));
            found.problem = Some(Py::new(py, problem)?);
        }
        Outcome::Empty(constraints) => {
            found.contradictory = constraints.iter().map(number).collect()
        }
    }
    Ok(found)
}
