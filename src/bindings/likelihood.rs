//! Smooth log likelihoods of Gaussian and Student t boxes.

use numpy::{PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::call::Call;
use crate::likelihood::{Inputs, Likelihood, Outputs, PARTS, Source};
use crate::numeric::random::Seed;

type Input<'py> = PyReadonlyArrayDyn<'py, f64>;
type Output<'py, T = f64> = PyReadwriteArrayDyn<'py, T>;
type Gradients<'py> = Option<[Option<Output<'py>>; PARTS]>;

/// The fields of [`Inputs`]. Each array has its own leading axes.
#[derive(FromPyObject)]
pub struct Given<'py>(
    Input<'py>,
    Input<'py>,
    Input<'py>,
    Input<'py>,
    Option<Input<'py>>,
    Input<'py>,
    Option<Input<'py>>,
    Option<Input<'py>>,
    Input<'py>,
);

fn source<'a>(input: &'a Input, core: usize, batch: &[usize]) -> PyResult<Source<'a>> {
    Ok(Source::new(input.as_slice()?, input.shape(), core, batch))
}

fn slices<'a>(gradients: &'a mut Gradients) -> PyResult<[Option<&'a mut [f64]>; PARTS]> {
    let mut slices = [const { None }; PARTS];
    for (slice, array) in slices.iter_mut().zip(gradients.iter_mut().flatten()) {
        *slice = array.as_mut().map(|array| array.as_slice_mut()).transpose()?;
    }
    Ok(slices)
}

/// Fills the fields of [`Outputs`], and returns the number of unconverged rows and the first.
#[pyfunction]
pub fn box_likelihoods<'py>(
    py: Python<'py>,
    inputs: Given<'py>,
    mut values: (Output<'py>, Output<'py>, Output<'py, bool>),
    mut gradient: Gradients<'py>,
    mut scores: Gradients<'py>,
    options: (Option<f64>, u64, bool),
    call: Call,
) -> PyResult<(usize, Option<usize>)> {
    let Given(lower, upper, mean, cov, rows, df, observed, order, weights) = &inputs;
    let shape = &values.0.shape().to_vec();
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
        log_value: values.0.as_slice_mut()?,
        log_stderr: values.1.as_slice_mut()?,
        converged: values.2.as_slice_mut()?,
        gradient: slices(&mut gradient)?,
        scores: slices(&mut scores)?,
    };
    let (points, seed, allows_invalid) = options;
    let likelihood = Likelihood::new(points, Seed(seed), allows_invalid);
    let unconverged = call.run(py, |run| likelihood.fill(shape, inputs, out, run))?;
    Ok((unconverged.count, unconverged.first))
}
