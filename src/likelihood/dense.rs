//! Matrix arithmetic for rows of any size: plain loops in reused memory, or faer if they are large.

use crate::numeric::linalg::{
    Triangle, View, add_product, column, column_mut, gram, product, transposed,
};
use crate::numeric::simd::add_scaled;
use crate::{Matrix, Result, Run};

/// Up to this many multiply-adds, loops are quicker than a call of faer.
const TINY_PRODUCT: usize = 200;
/// Beyond this many, a product must be interruptible.
const LARGE_PRODUCT: usize = 1 << 24;
/// Up to this size, loops factor and solve.
const SMALL: usize = 32;

/// Makes the matrix zero and of that shape, in the memory that it has.
#[inline(always)]
pub fn reset(matrix: &mut Matrix, rows: usize, columns: usize) {
    let mut data = Vec::from(std::mem::take(matrix).data);
    data.clear();
    data.resize(rows * columns, 0.0);
    *matrix = Matrix::from_vec(rows, columns, data);
}

/// Makes the matrix of that shape, with those entries column after column.
#[inline(always)]
pub fn assign(
    matrix: &mut Matrix,
    rows: usize,
    columns: usize,
    entry: impl Fn(usize, usize) -> f64,
) {
    reset(matrix, rows, columns);
    for j in 0..columns {
        for (i, target) in column_mut(matrix, j).iter_mut().enumerate() {
            *target = entry(i, j);
        }
    }
}

/// Calls `task` with each row and column below the diagonal.
#[inline(always)]
pub fn for_pairs(size: usize, mut task: impl FnMut(usize, usize)) {
    /// Strips keep both of a mirrored pair in the cache.
    const STRIP: usize = 32;
    for first in (0..size).step_by(STRIP) {
        for i in first..size {
            (first..i.min(first + STRIP)).for_each(|j| task(i, j));
        }
    }
}

/// Replaces the entries above the diagonal by those below.
pub fn mirror(matrix: &mut [f64], size: usize) {
    for_pairs(size, |i, j| matrix[i * size + j] = matrix[j * size + i]);
}

/// `out += factor · a b`.
#[inline(always)]
pub fn accumulate(out: &mut [f64], factor: f64, a: View, b: View, run: &Run) -> Result<()> {
    let (rows, inner) = a.shape();
    match rows * inner * b.ncols() {
        0 => {}
        size if size <= TINY_PRODUCT => {
            for (j, out) in out.chunks_exact_mut(rows).enumerate() {
                for (i, out) in out.iter_mut().enumerate() {
                    *out += factor * (0..inner).map(|k| a[(i, k)] * b[(k, j)]).sum::<f64>();
                }
            }
        }
        size if size <= LARGE_PRODUCT => add_product(out, factor, a, b),
        _ => add_scaled(out, factor, product(a, b, run)?.as_slice()),
    }
    Ok(())
}

/// `out = a b`.
#[inline(always)]
pub fn multiply(out: &mut Matrix, a: View, b: View, run: &Run) -> Result<()> {
    if a.nrows() * a.ncols() * b.ncols() > LARGE_PRODUCT {
        *out = product(a, b, run)?;
        return Ok(());
    }
    reset(out, a.nrows(), b.ncols());
    accumulate(out.as_mut_slice(), 1.0, a, b, run)
}

/// A Cholesky factor `L`, in memory that serves one matrix after another.
pub struct Factor(Triangle);

impl Default for Factor {
    fn default() -> Self {
        Self(Triangle(Matrix::default()))
    }
}

impl Factor {
    /// Factors the matrix with those entries on and below its diagonal, and says if it is definite.
    #[inline(always)]
    pub fn factor(
        &mut self,
        size: usize,
        entry: impl Fn(usize, usize) -> f64,
        run: &Run,
    ) -> Result<bool> {
        let matrix = &mut self.0.0;
        assign(matrix, size, size, |i, j| if i >= j { entry(i, j) } else { 0.0 });
        if size > SMALL {
            let found = Triangle::cholesky(std::mem::take(matrix), run)?;
            return Ok(found.map(|found| self.0 = found).is_some());
        }
        for j in 0..size {
            let (done, later) = matrix.as_mut_slice().split_at_mut((j + 1) * size);
            let own = &mut done[j * size + j..];
            let pivot = own[0].sqrt();
            if !pivot.is_normal() {
                return Ok(false);
            }
            let inverse = pivot.recip();
            own.iter_mut().for_each(|entry| *entry *= inverse);
            for (step, other) in (1..).zip(later.chunks_exact_mut(size)) {
                add_scaled(&mut other[j + step..], -own[step], &own[step..]);
            }
        }
        Ok(true)
    }

    fn size(&self) -> usize {
        self.0.0.nrows()
    }

    /// The deviation of that variable given those before it.
    pub fn pivot(&self, index: usize) -> f64 {
        self.0.0[(index, index)]
    }

    /// Replaces the vector by `L⁻¹` times it.
    pub fn solve_vector(&self, vector: &mut [f64]) {
        for j in 0..self.size() {
            let own = &column(&self.0.0, j)[j..];
            let value = vector[j] / own[0];
            vector[j] = value;
            add_scaled(&mut vector[j + 1..], -value, &own[1..]);
        }
    }

    /// Replaces the vector by `L'⁻¹` times it.
    pub fn solve_vector_transposed(&self, vector: &mut [f64]) {
        for j in (0..self.size()).rev() {
            let own = &column(&self.0.0, j)[j..];
            vector[j] = (vector[j] - dot(&own[1..], &vector[j + 1..])) / own[0];
        }
    }

    /// Replaces `right` by `L⁻¹ right`.
    pub fn solve(&self, right: &mut Matrix, run: &Run) -> Result<()> {
        if self.size() > SMALL {
            return self.0.solve(right, run);
        }
        (0..right.ncols()).for_each(|j| self.solve_vector(column_mut(right, j)));
        Ok(())
    }

    /// Replaces `right` by `L'⁻¹ right`.
    pub fn solve_transposed(&self, right: &mut Matrix, run: &Run) -> Result<()> {
        if self.size() > SMALL {
            return self.0.solve_transposed(right, run);
        }
        (0..right.ncols()).for_each(|j| self.solve_vector_transposed(column_mut(right, j)));
        Ok(())
    }

    /// Writes `(L L')⁻¹`.
    pub fn invert(&self, out: &mut Matrix, run: &Run) -> Result<()> {
        let size = self.size();
        if size > SMALL {
            assign(out, size, size, |i, j| f64::from(i == j));
            self.solve(out, run)?;
            *out = gram(transposed(out), run)?;
            return Ok(());
        }
        // `L' out = L⁻¹` is zero above the diagonal, which gives each column from the later ones.
        reset(out, size, size);
        let inverse = out.as_mut_slice();
        for j in (0..size).rev() {
            let (scale, below) = (self.pivot(j).recip(), &column(&self.0.0, j)[j + 1..]);
            for i in (j..size).rev() {
                let later = dot(below, &inverse[i * size + j + 1..][..below.len()]);
                let entry = scale * (if i == j { scale } else { 0.0 } - later);
                (inverse[i * size + j], inverse[j * size + i]) = (entry, entry);
            }
        }
        Ok(())
    }
}

/// The inner product, with no set-up for short vectors.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    if a.len() > SMALL {
        return crate::numeric::simd::dot(a, b);
    }
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
