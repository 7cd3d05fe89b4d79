//! Gaussian fields with a sparse precision.

use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use super::estimates::{Goal, RawEstimate};
use super::problem::Sampler;
use crate::field::{self, FirstFailures};
use crate::numeric::interval::Interval;
use crate::numeric::random::Seed;
use crate::plan::choice;
use crate::plan::field::FieldBox;
use crate::plan::sampler::field_sampler;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Field>()?;
    module.add_class::<Failures>()
}

fn indices(array: &PyReadonlyArray1<i64>) -> Vec<usize> {
    array.as_array().iter().map(|&index| index as usize).collect()
}

/// A `convexmeasure._densities.precision.Limits`.
#[derive(FromPyObject)]
struct Limits<'py> {
    lower: In1<'py>,
    upper: In1<'py>,
    mean: In1<'py>,
}

#[pyclass(frozen, module = "convexmeasure._core")]
struct Field(field::Field);

impl Field {
    fn standardized(&self, Limits { lower, upper, mean }: &Limits) -> PyResult<Vec<Interval>> {
        Ok(self.0.standardized(lower.as_slice()?, upper.as_slice()?, mean.as_slice()?))
    }

    fn boxed(&self, limits: &Limits, complement: bool) -> PyResult<FieldBox<'_>> {
        Ok(FieldBox { field: &self.0, limits: self.standardized(limits)?, complement })
    }
}

#[pymethods]
impl Field {
    /// From a symmetric precision with a positive diagonal.
    #[new]
    fn new(precision: Compressed) -> PyResult<Self> {
        let Compressed { starts, columns, values } = &precision;
        Ok(Self(field::Field::new(indices(starts), indices(columns), values.to_vec()?)))
    }

    /// The standard deviation of each site.
    fn deviations<'py>(&self, py: Python<'py>, call: Call) -> PyResult<Out1<'py>> {
        let prior = call.run(py, |run| self.0.prior(run))?;
        let own = |(variance, unit): (&f64, &f64)| variance.sqrt() * unit;
        Ok(prior.variances.iter().zip(&self.0.units).map(own).collect::<Vec<_>>().into_pyarray(py))
    }

    /// What rounding can do to a log probability near 0.
    fn rounding(&self, py: Python, call: Call) -> PyResult<f64> {
        Ok(call.run(py, |run| self.0.prior(run))?.rounding)
    }

    /// That of `rows @ X`.
    fn covariance<'py>(
        &self,
        py: Python<'py>,
        rows: Compressed,
        call: Call,
    ) -> PyResult<Out2<'py>> {
        let rows = rows.rows()?;
        columns_as_rows(py, call.run(py, |run| self.0.covariance(&rows, run))?)
    }

    /// As [`choice::field::prefers_dense`].
    fn prefers_dense(&self, py: Python, limited: usize, call: Call) -> PyResult<bool> {
        let entries = call.run(py, |run| self.0.entries(run))?;
        Ok(choice::field::prefers_dense(limited, self.0.size(), entries))
    }

    /// As [`FieldBox::by_recursion`].
    #[pyo3(signature = (limits, goal, call, *, complement))]
    fn by_recursion(
        &self,
        py: Python,
        limits: Limits,
        goal: Goal,
        call: Call,
        complement: bool,
    ) -> PyResult<Option<RawEstimate>> {
        let event = self.boxed(&limits, complement)?;
        Ok(call.run(py, |run| event.by_recursion(goal.0.rtol, run))?.map(RawEstimate))
    }

    #[pyo3(signature = (limits, goal, call, *, complement))]
    fn by_sampling(
        &self,
        py: Python,
        limits: Limits,
        goal: Goal,
        call: Call,
        complement: bool,
    ) -> PyResult<RawEstimate> {
        let event = self.boxed(&limits, complement)?;
        call.run(py, |run| event.by_sampling(goal.0, run)).map(RawEstimate)
    }

    fn sampler(&self, py: Python, limits: Limits, call: Call) -> PyResult<Sampler> {
        let mean = limits.mean.as_slice()?;
        let limits = self.standardized(&limits)?;
        call.run(py, |run| field_sampler(&self.0, limits, mean, run)).map(Sampler)
    }

    /// As [`FirstFailures::new`].
    fn failures(
        &self,
        py: Python,
        sites: PyReadonlyArray1<i64>,
        levels: In1,
        call: Call,
    ) -> PyResult<Failures> {
        let (sites, levels) = (indices(&sites), levels.as_slice()?);
        call.run(py, |run| FirstFailures::new(&self.0, &sites, levels, run)).map(Failures)
    }
}

#[pyclass(frozen, module = "convexmeasure._core")]
struct Failures(FirstFailures);

#[pymethods]
impl Failures {
    /// As [`FirstFailures::of_draws`].
    fn of_draws<'py>(
        &self,
        py: Python<'py>,
        draws: usize,
        seed: u64,
        call: Call,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let ranks = call.run(py, |run| self.0.of_draws(draws, Seed(seed), run))?;
        let flat: Vec<i64> = ranks.iter().flatten().map(|&rank| rank as i64).collect();
        flat.into_pyarray(py).reshape([ranks.len(), 2])
    }
}
