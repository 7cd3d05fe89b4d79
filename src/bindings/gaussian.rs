//! Gaussian and Student t boxes.

use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::estimates::{Goal, RawEstimate, options, records};
use super::tools::InPython;
use crate::boxes::{Boxes, Broadcast, Covariance};
use crate::estimate::Estimate;
use crate::estimate::maximum::Maxima;
use crate::numeric::linalg::columns;
use crate::plan::choice;
use crate::plan::gaussian::{Batch, Request};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(box_probability, module)?)?;
    module.add_function(wrap_pyfunction!(box_probabilities, module)?)?;
    module.add_function(wrap_pyfunction!(counts_maxima, module)?)?;
    module.add_function(wrap_pyfunction!(count_maxima, module)?)?;
    module.add_function(wrap_pyfunction!(supporting_equalities, module)?)?;
    module.add_function(wrap_pyfunction!(negligible_share, module)?)?;
    module.add_function(wrap_pyfunction!(covariance_root, module)?)
}

/// A contiguous array that holds one piece, or one for each box.
fn broadcast<'a>(input: &'a Input, length: usize) -> PyResult<Broadcast<&'a [f64]>> {
    Ok(Broadcast { data: in_c_order(input)?, length })
}

/// A `convexmeasure._gaussian.batches.Boxes`.
#[derive(FromPyObject)]
pub struct GivenBoxes<'py> {
    lower: Input<'py>,
    upper: Input<'py>,
    mean: Option<Input<'py>>,
    noncentrality: Option<Input<'py>>,
    cov: Option<Input<'py>>,
    variances: Option<Input<'py>>,
    #[pyo3(attribute("A"))]
    rows: Option<Input<'py>>,
    size: usize,
    dim: usize,
    pub shape: Vec<usize>,
}

impl GivenBoxes<'_> {
    pub fn view<'a>(&'a self, df: &'a Input) -> PyResult<Boxes<&'a [f64]>> {
        let Self { size, dim, .. } = *self;
        Ok(Boxes {
            first: 0,
            count: self.shape.iter().product(),
            lower: broadcast(&self.lower, size)?,
            upper: broadcast(&self.upper, size)?,
            mean: self.mean.as_ref().map(|mean| broadcast(mean, dim)).transpose()?,
            noncentrality: self
                .noncentrality
                .as_ref()
                .map(|all| broadcast(all, dim))
                .transpose()?,
            cov: self.cov.as_ref().map(|cov| broadcast(cov, dim * dim)).transpose()?,
            variances: self.variances.as_ref().map(|each| each.as_slice()).transpose()?,
            rows: self.rows.as_ref().map(|rows| broadcast(rows, size * dim)).transpose()?,
            df: broadcast(df, 1)?,
        })
    }

    fn fill<E: From<Estimate> + Send>(
        &self,
        df: &Input,
        request: Request,
        goal: Goal,
        call: Call,
        out: &mut [E],
    ) -> PyResult<()> {
        let boxes = self.view(df)?;
        let batch = Batch::new(self.shape.clone(), request, goal.0);
        call.run(df.py(), |run| batch.fill(&boxes, out, &InPython, run))
    }
}

#[pyfunction]
#[pyo3(signature = (boxes, df, goal, call, *, method, complement, shortcuts))]
fn box_probability(
    boxes: GivenBoxes,
    df: Input,
    goal: Goal,
    call: Call,
    method: &str,
    complement: bool,
    shortcuts: bool,
) -> PyResult<RawEstimate> {
    let request = Request::new(options(method, shortcuts)?, complement);
    let mut found = [Estimate::exact(0.0)];
    boxes.fill(&df, request, goal, call, &mut found).map(|()| RawEstimate(found[0]))
}

/// A record for each box.
#[pyfunction]
#[pyo3(signature = (boxes, df, goal, call, *, method, complement, shortcuts))]
fn box_probabilities<'py>(
    boxes: GivenBoxes,
    df: Input<'py>,
    goal: Goal,
    call: Call,
    method: &str,
    complement: bool,
    shortcuts: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let request = Request::new(options(method, shortcuts)?, complement);
    records(df.py(), boxes.shape.iter().product(), |out| boxes.fill(&df, request, goal, call, out))
}

/// As [`choice::boxes::counts_maxima`].
#[pyfunction]
fn counts_maxima(dim: usize, rank: usize, contenders: f64, atol: f64, rtol: f64) -> bool {
    choice::boxes::counts_maxima(dim, rank, contenders, atol, rtol)
}

/// A record for each coordinate of `mean + root @ Z`, and the bound for those that never won. `None`
/// if rounding cannot tell the coordinates apart.
#[pyfunction]
fn count_maxima<'py>(
    py: Python<'py>,
    mean: In1,
    root: In2,
    atol: f64,
    goal: Goal,
    call: Call,
) -> PyResult<Option<(Bound<'py, PyAny>, f64)>> {
    let maxima = Maxima::new(mean.as_slice()?, &rows_as_columns(&root));
    let Some(found) = call.run(py, |run| maxima.estimate(atol, goal.0, run))? else {
        return Ok(None);
    };
    let shares = records(py, found.shares.len(), |out| {
        out.iter_mut().zip(found.shares).for_each(|(out, share)| *out = share.into());
        Ok(())
    })?;
    Ok(Some((shares, found.ceiling)))
}

/// As [`Covariance::equalities`], for `lower <= rows @ x <= upper`.
#[pyfunction]
fn supporting_equalities(
    py: Python,
    lower: Input,
    rows: Input,
    upper: Input,
    mean: Input,
    cov: In2,
    call: Call,
) -> PyResult<Option<Vec<(usize, f64)>>> {
    let lower = lower.as_slice()?;
    let rows = rows.as_slice()?;
    let upper = upper.as_slice()?;
    let mean = mean.as_slice()?;
    let cov = rows_as_columns(&cov);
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
