//! Draws and moments of truncated Gaussians and Student t distributions.

use numpy::PyReadwriteArrayDyn;
use pyo3::prelude::*;

use super::arrays::Input;
use super::call::Call;
use super::estimates::{Goal, records};
use super::gaussian::GivenBoxes;
use crate::numeric::random::Seed;
use crate::plan::truncated::{Draws, Moments};
use crate::truncated::moments::BoxMoments;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(box_draws, module)?)?;
    module.add_function(wrap_pyfunction!(box_moments, module)?)
}

type Output<'py> = PyReadwriteArrayDyn<'py, f64>;

/// Fills `out`, which is not empty, and returns the members that are left to the walks.
#[pyfunction]
fn box_draws(
    boxes: GivenBoxes,
    df: Input,
    starts: Option<Input>,
    mut out: Output,
    seed: u64,
    call: Call,
) -> PyResult<Vec<usize>> {
    let draws = Draws { shape: boxes.shape.clone(), seed: Seed(seed) };
    let boxes = boxes.view(&df)?;
    let starts = starts.as_ref().map(|starts| starts.as_slice()).transpose()?;
    let out = out.as_slice_mut()?;
    call.run(df.py(), |run| draws.fill(&boxes, starts, out, run))
}

/// A `convexmeasure._truncated.moments.Arrays`.
#[derive(FromPyObject)]
struct Arrays<'py> {
    mean: Output<'py>,
    cov: Output<'py>,
    mean_stderr: Output<'py>,
    cov_stderr: Output<'py>,
}

/// Fills `out`, which is not empty. Returns a record for each member, and those that are left to the walks.
#[pyfunction]
fn box_moments<'py>(
    boxes: GivenBoxes,
    df: Input<'py>,
    mut out: Arrays,
    goal: Goal,
    atol: f64,
    call: Call,
) -> PyResult<(Bound<'py, PyAny>, Vec<usize>)> {
    let shape = boxes.shape.clone();
    let boxes = boxes.view(&df)?;
    let Arrays { mean, cov, mean_stderr, cov_stderr } = &mut out;
    let mut arrays = [
        mean.as_slice_mut()?,
        cov.as_slice_mut()?,
        mean_stderr.as_slice_mut()?,
        cov_stderr.as_slice_mut()?,
    ];
    let mut declined = Vec::new();
    let records = records(df.py(), boxes.count, |records| {
        let mut member = 0;
        let take = |found: Option<BoxMoments>| {
            if let Some(BoxMoments { mean, cov, mean_stderr, cov_stderr, estimate }) = found {
                let parts = [
                    mean.as_slice(),
                    cov.as_slice(),
                    mean_stderr.as_slice(),
                    cov_stderr.as_slice(),
                ];
                for (array, part) in arrays.iter_mut().zip(parts) {
                    array[member * part.len()..][..part.len()].copy_from_slice(part);
                }
                records[member] = estimate.into();
            } else {
                declined.push(member);
            }
            member += 1;
        };
        call.run(df.py(), |run| Moments::new(shape, goal.0, atol, run).solve(&boxes, take, run))
    })?;
    Ok((records, declined))
}
