//! Quadratic forms of Gaussian variables.

use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::in_c_order;
use super::call::Call;
use super::estimates::{RawEstimate, records};
use crate::boxes::Broadcast;
use crate::estimate::Estimate;
use crate::quadratic::{self, batch::Forms};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(quadratic_probability, module)?)?;
    module.add_function(wrap_pyfunction!(quadratic_probabilities, module)?)?;
    module.add_function(wrap_pyfunction!(student_ellipsoid, module)?)?;
    module.add_function(wrap_pyfunction!(widened, module)?)
}

/// A `convexmeasure._gaussian.quadratic.Forms`. Each array holds one piece, or one for each form.
#[derive(FromPyObject)]
struct GivenForms<'py> {
    x: PyReadonlyArrayDyn<'py, f64>,
    weights: PyReadonlyArrayDyn<'py, f64>,
    df: PyReadonlyArrayDyn<'py, f64>,
    noncentrality: PyReadonlyArrayDyn<'py, f64>,
    sigma: PyReadonlyArrayDyn<'py, f64>,
}

impl GivenForms<'_> {
    fn view(&self) -> PyResult<Forms<'_>> {
        Ok(Forms {
            x: Broadcast { data: self.x.as_slice()?, length: 1 },
            weights: by_term(&self.weights)?,
            df: by_term(&self.df)?,
            noncentrality: by_term(&self.noncentrality)?,
            sigma: Broadcast { data: self.sigma.as_slice()?, length: 1 },
        })
    }
}

fn by_term<'a>(input: &'a PyReadonlyArrayDyn<f64>) -> PyResult<Broadcast<&'a [f64]>> {
    Ok(Broadcast { data: in_c_order(input)?, length: input.shape().last().copied().unwrap_or(1) })
}

#[pyfunction]
#[pyo3(signature = (forms, rtol, call, *, complement))]
fn quadratic_probability(
    py: Python,
    forms: GivenForms,
    rtol: f64,
    call: Call,
    complement: bool,
) -> PyResult<RawEstimate> {
    let forms = forms.view()?;
    let mut found = [Estimate::exact(0.0)];
    call.run(py, |run| forms.fill(&mut found, complement, rtol, run))?;
    Ok(RawEstimate(found[0]))
}

/// A record for each of `count` forms.
#[pyfunction]
#[pyo3(signature = (forms, count, rtol, call, *, complement))]
fn quadratic_probabilities<'py>(
    py: Python<'py>,
    forms: GivenForms,
    count: usize,
    rtol: f64,
    call: Call,
    complement: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let forms = forms.view()?;
    records(py, count, |out| call.run(py, |run| forms.fill(out, complement, rtol, run)))
}

/// As [`quadratic::student::mass`], for one form.
#[pyfunction]
#[pyo3(signature = (forms, df, call, *, complement))]
fn student_ellipsoid(
    py: Python,
    forms: GivenForms,
    df: f64,
    call: Call,
    complement: bool,
) -> PyResult<RawEstimate> {
    let outside = forms.view()?.exceedance(0);
    call.run(py, |run| quadratic::student::mass(&outside, df, complement, run)).map(RawEstimate)
}

/// As [`quadratic::widened`].
#[pyfunction]
fn widened(found: RawEstimate, error: f64, rtol: f64) -> RawEstimate {
    RawEstimate(quadratic::widened(found.0, error, rtol))
}
