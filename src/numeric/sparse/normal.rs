//! The normal matrix `V Vᵀ` of sparse rows `V`, factored with its few dense columns set apart.
//!
//! One column of `k` entries would fill `k²` of the matrix. With such columns `D`, and `M` from the
//! rest, the inverse is `M⁻¹ - Y C⁻¹ Yᵀ` for `Y = M⁻¹ D` and `C = I + Dᵀ Y` (Woodbury 1950).

use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};

use super::cholesky::Cholesky;
use super::{SparseRow, row_times};
use crate::numeric::linalg::{column, column_mut};
use crate::{Error, Matrix, Result, Run, Vector};

/// What is added to the diagonal, in turn, while rounding leaves a pivot that is not positive.
const RIDGES: [f64; 3] = [0.0, 1e-14, 1e-12];

/// A shorter column costs less in the factor than apart.
const MIN_DENSE_ENTRIES: usize = 400;
/// `Y` has at most this many entries.
const MAX_APART_ENTRIES: usize = 10_000_000;
const MAX_APART: usize = 200;

pub struct Normal {
    /// The variables of the dense columns, in order.
    apart: Vec<usize>,
    /// The lower triangle of `M`.
    pattern: SymbolicSparseColMat<usize>,
    cholesky: Cholesky,
    /// `(Y R⁻ᵀ)ᵀ` for `C = R Rᵀ`, and `R⁻¹`.
    correction: Matrix,
    inverse_root: Matrix,
}

/// The same entries by rows and by columns.
pub struct Entries {
    pub rows: Vec<SparseRow>,
    pub columns: Vec<SparseRow>,
}

impl Entries {
    pub fn new(rows: Vec<SparseRow>, variables: usize) -> Self {
        let mut columns = vec![Vec::new(); variables];
        for (index, row) in rows.iter().enumerate() {
            row.iter().for_each(|&(column, value)| columns[column].push((index, value)));
        }
        Self { rows, columns }
    }

    /// The products of a row with itself and with later rows, term by term, but for the columns apart.
    fn for_products(&self, index: usize, apart: &[usize], mut visit: impl FnMut(usize, f64)) {
        for &(variable, own) in
            self.rows[index].iter().filter(|t| apart.binary_search(&t.0).is_err())
        {
            let column = &self.columns[variable];
            let later = &column[column.partition_point(|entry| entry.0 < index)..];
            later.iter().for_each(|&(other, value)| visit(other, own * value));
        }
    }
}

impl Normal {
    /// Orders the pattern. The columns of the `pivots` must make the rows independent.
    pub fn new(entries: &Entries, is_pivot: &[bool], max_fill: usize, run: &Run) -> Result<Self> {
        let count = entries.rows.len();
        let length = |variable: usize| entries.columns[variable].len();
        let is_dense = |&at: &usize| length(at) >= MIN_DENSE_ENTRIES && !is_pivot[at];
        let mut apart: Vec<usize> = (0..is_pivot.len()).filter(is_dense).collect();
        apart.sort_by_key(|&variable| std::cmp::Reverse(length(variable)));
        apart.truncate(MAX_APART.min(MAX_APART_ENTRIES / count.max(1)));
        apart.sort_unstable();

        let mut starts = vec![0];
        let mut places = Vec::new();
        let mut seen_by = vec![usize::MAX; count];
        for index in 0..count {
            run.check()?;
            entries.for_products(index, &apart, |other, _| {
                if std::mem::replace(&mut seen_by[other], index) != index {
                    places.push(other);
                }
            });
            places[starts[index]..].sort_unstable();
            starts.push(Error::check_fill(places.len(), max_fill, "Cholesky factor")?);
        }
        let pattern = SymbolicSparseColMat::new_checked(count, count, starts, None, places);
        let cholesky = Cholesky::new(pattern.as_ref(), max_fill)?;
        let nothing = Matrix::zeros(0, 0);
        Ok(Self { apart, pattern, cholesky, correction: nothing.clone(), inverse_root: nothing })
    }

    /// For rows of that pattern and of about unit length.
    pub fn factor(&mut self, entries: &Entries, run: &Run) -> Result<()> {
        let count = entries.rows.len();
        let mut values = Vec::with_capacity(self.pattern.row_idx().len());
        let mut sums = vec![0.0; count];
        for index in 0..count {
            entries.for_products(index, &self.apart, |other, product| sums[other] += product);
            values
                .extend(self.pattern.row_idx_of_col(index).map(|at| std::mem::take(&mut sums[at])));
        }
        run.check()?;
        // faer's own regularisation would leave a tiny pivot on a supernode's diagonal.
        let is_factored = RIDGES.into_iter().any(|ridge| {
            // Each column starts with its diagonal entry.
            self.pattern.col_ptr()[..count].iter().for_each(|&at| values[at] += ridge);
            self.cholesky.factor_if_definite(SparseColMatRef::new(self.pattern.as_ref(), &values))
        });
        if !is_factored {
            return Err(Error::too_skewed());
        }

        let width = self.apart.len();
        let mut solved = Matrix::zeros(count, width);
        for (place, &variable) in self.apart.iter().enumerate() {
            run.check()?;
            entries.columns[variable].iter().for_each(|&(row, value)| solved[(row, place)] = value);
            self.cholesky.solve(column_mut(&mut solved, place));
        }
        let capacitance = Matrix::from_fn(width, width, |a, b| {
            f64::from(a == b) + row_times(&entries.columns[self.apart[a]], column(&solved, b))
        });
        let root = capacitance.cholesky().ok_or_else(Error::too_skewed)?.unpack();
        self.inverse_root = Matrix::identity(width, width);
        root.solve_lower_triangular_unchecked_mut(&mut self.inverse_root);
        self.correction = &self.inverse_root * solved.transpose();
        Ok(())
    }

    pub fn solve(&self, vector: &mut Vector) {
        let reduced = &self.correction * &*vector;
        self.cholesky.solve(vector.as_mut_slice());
        if !self.apart.is_empty() {
            vector.gemv_tr(-1.0, &self.correction, &reduced, 1.0);
        }
    }

    pub fn log_determinant(&self) -> f64 {
        self.cholesky.log_determinant() - 2.0 * self.inverse_root.diagonal().map(f64::ln).sum()
    }

    /// `vᵀ (V Vᵀ)⁻¹ v` for each column `v`.
    pub fn leverages(&self, entries: &Entries, run: &Run) -> Result<Vec<f64>> {
        let mut leverages = vec![0.0; entries.columns.len()];
        let mut inverse = vec![0.0; entries.rows.len()];
        let mut filled = Vec::new();
        self.cholesky.for_inverse_columns(run, |index, column| {
            for (row, value) in column {
                inverse[row] = if row == index { value } else { 2.0 * value };
                filled.push(row);
            }
            let is_kept = |term: &&(usize, f64)| self.apart.binary_search(&term.0).is_err();
            for &(variable, own) in entries.rows[index].iter().filter(is_kept) {
                leverages[variable] += own * row_times(&entries.columns[variable], &inverse);
            }
            filled.drain(..).for_each(|row| inverse[row] = 0.0);
        })?;
        let mut image = Vector::zeros(self.apart.len());
        for (leverage, terms) in leverages.iter_mut().zip(&entries.columns) {
            image.fill(0.0);
            terms
                .iter()
                .for_each(|&(row, value)| image.axpy(value, &self.correction.column(row), 1.0));
            *leverage -= image.norm_squared();
        }
        for (place, &variable) in self.apart.iter().enumerate() {
            leverages[variable] = 1.0 - self.inverse_root.column(place).norm_squared();
        }
        Ok(leverages)
    }
}
