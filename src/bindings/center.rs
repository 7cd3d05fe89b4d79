//! The compiled steps of the presolve: ranges, elimination and the analytic centre.

use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use super::arrays::*;
use super::call::Call;
use crate::body::Polytope;
use crate::numeric::sparse::SparseRow;
use crate::presolve::center::{Patience, Search, analytic_center};
use crate::presolve::elimination;
use crate::presolve::ranges::{self, Ranges};
use crate::{Matrix, Vector};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<SparseRows>()?;
    module.add_function(wrap_pyfunction!(find_center, module)?)
}

/// The affine forms `matrix @ x - limits`, kept sparse between calls.
#[pyclass(frozen, module = "convexmeasure._core")]
struct SparseRows(Vec<SparseRow>);

impl SparseRows {
    fn chosen(&self, rows: &[usize]) -> Vec<SparseRow> {
        rows.iter().map(|&row| self.0[row].clone()).collect()
    }

    /// Rows `form <= 0`, two for an equality.
    fn one_sided(&self, equalities: &[usize], inequalities: &[usize]) -> Vec<SparseRow> {
        let negated = |&row: &usize| self.0[row].iter().map(|&(column, a)| (column, -a)).collect();
        let mut rows = self.chosen(&[inequalities, equalities].concat());
        rows.extend(equalities.iter().map(negated));
        rows
    }
}

fn to_ranges(array: &In2) -> Ranges {
    array.as_array().rows().into_iter().map(|ends| [ends[0], ends[1]]).collect()
}

fn from_ranges<'py>(py: Python<'py>, ranges: &Ranges) -> PyResult<Out2<'py>> {
    columns_as_rows(py, Matrix::from_column_slice(2, ranges.len(), ranges.as_flattened()))
}

/// See [`elimination::eliminate`].
#[pyclass(frozen, get_all, module = "convexmeasure._core")]
struct Eliminated {
    free: Vec<usize>,
    coefficients: Py<PyArray2<f64>>,
    constants: Py<PyArray1<f64>>,
    magnitudes: Py<PyArray1<f64>>,
    log_pivots: f64,
}

#[pymethods]
impl SparseRows {
    /// The rows of all the blocks, in order.
    #[new]
    fn new(blocks: Vec<(In2, In1)>) -> Self {
        let mut forms = Vec::new();
        for (matrix, limits) in &blocks {
            for (row, limit) in matrix.as_array().rows().into_iter().zip(limits.as_array()) {
                let terms = row.iter().copied().chain([-limit]).enumerate();
                forms.push(terms.filter(|term| term.1 != 0.0).collect());
            }
        }
        Self(forms)
    }

    /// The narrowed ranges, unless the rows seem to contradict them, and the variables' scales.
    fn narrow<'py>(
        &self,
        py: Python<'py>,
        equalities: Vec<usize>,
        inequalities: Vec<usize>,
        bounds: In2,
        call: Call,
    ) -> PyResult<(Option<Out2<'py>>, Out1<'py>)> {
        let bounds = to_ranges(&bounds);
        let (narrowed, scales) = call.run(py, |run| {
            let rows = self.one_sided(&equalities, &inequalities);
            let narrowed = ranges::narrow(&rows, bounds.clone(), run)?;
            let scales = ranges::typical_scales(&rows, narrowed.as_ref().unwrap_or(&bounds), run)?;
            Ok((narrowed, scales))
        })?;
        let narrowed = narrowed.map(|ranges| from_ranges(py, &ranges)).transpose()?;
        Ok((narrowed, from_vector(py, Vector::from_vec(scales))))
    }

    fn drop_implied<'py>(
        &self,
        py: Python<'py>,
        equalities: Vec<usize>,
        inequalities: Vec<usize>,
        bounds: In2,
    ) -> PyResult<Out2<'py>> {
        let rows = self.one_sided(&equalities, &inequalities);
        from_ranges(py, &ranges::drop_implied(&rows, to_ranges(&bounds)))
    }

    /// Rewrites each variable and then the `others`. The `fixed` pairs of a variable and its
    /// value come after the `equalities`.
    fn eliminate(
        &self,
        py: Python,
        equalities: Vec<usize>,
        fixed: Vec<(usize, f64)>,
        others: Vec<usize>,
        scales: In1,
        call: Call,
    ) -> PyResult<Eliminated> {
        let scales = vector(&scales);
        let dim = scales.len();
        let offset = |(column, value): (usize, f64)| -> SparseRow {
            [(column, 1.0), (dim, -value)].into_iter().filter(|term| term.1 != 0.0).collect()
        };
        let result = call.run(py, |run| {
            let mut equalities = self.chosen(&equalities);
            equalities.extend(fixed.into_iter().map(offset));
            let variables = (0..dim).map(|column| offset((column, 0.0)));
            let others: Vec<SparseRow> = variables.chain(self.chosen(&others)).collect();
            elimination::eliminate(&equalities, &others, scales.as_slice(), run)
        })?;
        Ok(Eliminated {
            free: result.free,
            coefficients: columns_as_rows(py, result.coefficients)?.unbind(),
            constants: from_vector(py, result.constants).unbind(),
            magnitudes: from_vector(py, result.magnitudes).unbind(),
            log_pivots: result.log_pivots,
        })
    }
}

/// A [`Center`](crate::presolve::center::Center), with the polytope in its frame.
#[pyclass(frozen, get_all, module = "convexmeasure._core")]
struct Centered {
    frame: Py<PyAny>,
    rows: Py<PyArray2<f64>>,
    limits: Py<PyArray1<f64>>,
    log_determinant: f64,
    outer_radius: f64,
}

/// The centre if there is one, and the direction if the polytope seems to be unbounded.
#[pyfunction]
fn find_center<'py>(
    py: Python<'py>,
    rows: In2,
    limits: In1,
    start: In1,
    thorough: bool,
    call: Call,
) -> PyResult<(Option<Centered>, Option<Out1<'py>>)> {
    let polytope = Polytope::new(rows_as_columns(&rows), vector(&limits));
    let start = vector(&start);
    let patience = if thorough { Patience::Thorough } else { Patience::Quick };
    let (found, ray) = call.run(py, |run| {
        Ok(match analytic_center(&polytope, start, patience, run)? {
            Search::Found(center) => {
                (Some((polytope.seen_through(&center.frame.clone().into(), run)?, center)), None)
            }
            Search::Ray(direction) => (None, Some(direction)),
            Search::Failed => (None, None),
        })
    })?;
    let Some((whitened, center)) = found else {
        return Ok((None, ray.map(|direction| from_vector(py, direction))));
    };
    let centered = Centered {
        frame: from_affine(py, center.frame)?.unbind(),
        rows: columns_as_rows(py, whitened.normals().clone())?.unbind(),
        limits: from_vector(py, whitened.limits().clone()).unbind(),
        log_determinant: center.log_determinant,
        outer_radius: center.outer_radius,
    };
    Ok((Some(centered), None))
}
