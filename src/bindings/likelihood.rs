//! Smooth log likelihoods of Gaussian and Student t boxes.

use numpy::{PyReadwriteArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{Input, in_c_order};
use super::call::Call;
use crate::likelihood::{Inputs, Likelihood, Outputs, PARTS, Source};
use crate::numeric::random::Seed;

type Output<'py, T = f64> = PyReadwriteArrayDyn<'py, T>;
type Gradients<'py> = Option<[Option<Output<'py>>; PARTS]>;

/// The fields of [`Inputs`]. Each array has its own leading axes.
#[derive(FromPyObject)]
pub struct Given<'py> {
    lower: Input<'py>,
    upper: Input<'py>,
    mean: Input<'py>,
    cov: Input<'py>,
    #[pyo3(attribute("A"))]
    rows: Option<Input<'py>>,
    df: Input<'py>,
    observed: Option<Input<'py>>,
    order: Option<Input<'py>>,
    weights: Input<'py>,
}

/// The fields of [`Outputs`].
#[derive(FromPyObject)]
pub struct Results<'py> {
    log_value: Output<'py>,
    log_stderr: Output<'py>,
    converged: Output<'py, bool>,
    gradient: Gradients<'py>,
    scores: Gradients<'py>,
}

fn source<'a>(input: &'a Input, core: usize, batch: &[usize]) -> PyResult<Source<'a>> {
    Ok(Source::new(in_c_order(input)?, input.shape(), core, batch))
}

fn slices<'a>(gradients: &'a mut Gradients) -> PyResult<[Option<&'a mut [f64]>; PARTS]> {
    let mut slices = [const { None }; PARTS];
    for (slice, array) in slices.iter_mut().zip(gradients.iter_mut().flatten()) {
        *slice = array.as_mut().map(|array| array.as_slice_mut()).transpose()?;
    }
    Ok(slices)
}

/// Fills the results, and returns the number of unconverged rows and the first.
#[pyfunction]
#[pyo3(signature = (inputs, results, call, *, points, seed, allows_invalid))]
pub fn box_likelihoods<'py>(
    py: Python<'py>,
    inputs: Given<'py>,
    mut results: Results<'py>,
    call: Call,
    points: Option<f64>,
    seed: u64,
    allows_invalid: bool,
) -> PyResult<(usize, Option<usize>)> {
    let Given { lower, upper, mean, cov, rows, df, observed, order, weights } = &inputs;
    let shape = &results.log_value.shape().to_vec();
    let inputs = Inputs {
        lower: source(lower, 1, shape)?,
        upper: source(upper, 1, shape)?,
        mean: source(mean, 1, shape)?,
        cov: source(cov, 2, shape)?,
        rows: rows.as_ref().map(|rows| source(rows, 2, shape)).transpose()?,
        df: source(df, 0, shape)?,
        observed: observed.as_ref().map(|observed| source(observed, 1, shape)).transpose()?,
        order: order.as_ref().map(|order| source(order, 1, shape)).transpose()?,
        weights: source(weights, 0, shape)?,
    };
    let out = Outputs {
        log_value: results.log_value.as_slice_mut()?,
        log_stderr: results.log_stderr.as_slice_mut()?,
        converged: results.converged.as_slice_mut()?,
        gradient: slices(&mut results.gradient)?,
        scores: slices(&mut results.scores)?,
    };
    let likelihood = Likelihood::new(points, Seed(seed), allows_invalid);
    let unconverged = call.run(py, |run| likelihood.fill(shape, inputs, out, run))?;
    Ok((unconverged.count, unconverged.first))
}
