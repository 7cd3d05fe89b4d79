//! Finds parallel rows for the presolve.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::arrays::In2;
use crate::numeric::linalg::columns;
use crate::numeric::parallel::for_groups;

/// For each row, a number from 0 up that only its multiples have too. No row may be zero.
#[pyfunction]
pub fn parallel_groups<'py>(
    py: Python<'py>,
    rows: In2,
    tolerance: f64,
) -> Bound<'py, PyArray1<isize>> {
    let rows = rows.as_array();
    let (count, dim) = rows.dim();
    let standard = rows.as_standard_layout();
    let entries = standard.as_slice().expect("a standard layout is contiguous");
    let mut numbers = vec![0; count];
    let mut next = 0;
    for_groups(columns(entries, dim, count), 0..count, tolerance, |group| {
        group.iter().for_each(|row| numbers[row.index] = next);
        next += 1;
    });
    numbers.into_pyarray(py)
}
