//! NumPy arrays to and from the crate's matrices.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::numeric::affine::Affine;
use crate::numeric::map::Map;
use crate::{Matrix, Vector};

pub type In1<'py> = PyReadonlyArray1<'py, f64>;
pub type In2<'py> = PyReadonlyArray2<'py, f64>;
pub type Input<'py> = numpy::PyReadonlyArrayDyn<'py, f64>;
pub type Out1<'py> = Bound<'py, PyArray1<f64>>;
pub type Out2<'py> = Bound<'py, PyArray2<f64>>;

/// A `convexmeasure._bodies.rows.Compressed`: the non-zeros of a matrix, row after row.
#[derive(FromPyObject)]
pub struct Compressed<'py> {
    pub starts: PyReadonlyArray1<'py, i64>,
    pub columns: PyReadonlyArray1<'py, i64>,
    pub values: In1<'py>,
}

impl Compressed<'_> {
    /// The column and the value of each row's non-zeros.
    pub fn rows(&self) -> PyResult<Vec<Vec<(usize, f64)>>> {
        let (columns, values) = (self.columns.as_slice()?, self.values.as_slice()?);
        let row = |ends: &[i64]| {
            (ends[0] as usize..ends[1] as usize).map(|k| (columns[k] as usize, values[k])).collect()
        };
        Ok(self.starts.as_slice()?.windows(2).map(row).collect())
    }
}

pub fn vector(array: &In1) -> Vector {
    Vector::from_vec(array.as_array().to_vec())
}

/// The array's rows as a matrix's columns.
pub fn rows_as_columns(array: &In2) -> Matrix {
    let array = array.as_array();
    let standard = array.as_standard_layout();
    let data = standard.as_slice().expect("a standard layout is contiguous");
    Matrix::from_column_slice(array.ncols(), array.nrows(), data)
}

/// From a `convexmeasure._bodies.shapes.Affine`.
pub fn map(given: &Bound<PyAny>) -> PyResult<Map> {
    let py = given.py();
    let shift = vector(&given.getattr(intern!(py, "shift"))?.extract()?);
    if given.get_type().name()? == "Dilation" {
        let factor = given.getattr(intern!(py, "factor"))?.extract()?;
        return Ok(Map::Diagonal { scales: Vector::repeat(shift.len(), factor), shift });
    }
    let matrix = rows_as_columns(&given.getattr(intern!(py, "matrix"))?.extract()?).transpose();
    Ok(Affine { matrix, shift }.into())
}

pub fn from_vector(py: Python<'_>, vector: Vector) -> Out1<'_> {
    Vec::from(vector.data).into_pyarray(py)
}

/// The matrix's columns as an array's rows.
pub fn columns_as_rows(py: Python<'_>, matrix: Matrix) -> PyResult<Out2<'_>> {
    let (length, count) = matrix.shape();
    Vec::from(matrix.data).into_pyarray(py).reshape([count, length])
}

pub fn from_affine(py: Python<'_>, map: Affine) -> PyResult<Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let class = CLASS.import(py, "convexmeasure._bodies.shapes", "Affine")?;
    class.call1((columns_as_rows(py, map.matrix.transpose())?, from_vector(py, map.shift)))
}

/// The flat index of the first NaN, or infinity unless those are allowed, in a contiguous array.
#[pyfunction]
pub fn first_bad(
    array: numpy::PyReadonlyArrayDyn<f64>,
    allow_infinite: bool,
) -> PyResult<Option<usize>> {
    let limit = if allow_infinite { f64::INFINITY } else { f64::MAX };
    let data = array.as_slice()?;
    let is_good = |x: &f64| x.abs() <= limit;
    // The first pass has no early exit, so that it is vectorised.
    let all_good = data.iter().fold(true, |all, x| all & is_good(x));
    Ok(if all_good { None } else { data.iter().position(|x| !is_good(x)) })
}

/// The entries, row after row. `as_slice` alone would take an array in Fortran's order too.
pub fn in_c_order<'a>(array: &'a Input) -> PyResult<&'a [f64]> {
    use numpy::PyUntypedArrayMethods;
    if !array.is_c_contiguous() {
        return Err(pyo3::exceptions::PyValueError::new_err("an array is not in C order"));
    }
    Ok(array.as_slice()?)
}
