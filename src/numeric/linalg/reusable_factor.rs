//! A Cholesky factor for many small matrices in a row, which allocates only for the first.

use super::in_place::{assign, reset};
use super::{Triangle, column, column_mut, gram, transposed};
use crate::numeric::simd::{add_scaled, short_dot};
use crate::{Matrix, Result, Run};

/// Up to this size, loops factor and solve.
const SMALL: usize = 32;

/// A Cholesky factor `L`, in memory that serves one matrix after another.
pub struct ReusableFactor {
    triangle: Triangle,
}

impl Default for ReusableFactor {
    fn default() -> Self {
        Self { triangle: Triangle(Matrix::default()) }
    }
}

impl ReusableFactor {
    /// Factors the matrix with those entries on and below its diagonal, and says if it is definite.
    #[inline(always)]
    pub fn factor(
        &mut self,
        size: usize,
        entry: impl Fn(usize, usize) -> f64,
        run: &Run,
    ) -> Result<bool> {
        let matrix = &mut self.triangle.0;
        assign(matrix, size, size, |i, j| if i >= j { entry(i, j) } else { 0.0 });
        if size > SMALL {
            let found = Triangle::cholesky(std::mem::take(matrix), run)?;
            return Ok(found.map(|found| self.triangle = found).is_some());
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
        self.triangle.0.nrows()
    }

    /// The deviation of that variable given those before it.
    pub fn pivot(&self, index: usize) -> f64 {
        self.triangle.0[(index, index)]
    }

    /// Replaces the vector by `L⁻¹` times it.
    pub fn solve_vector(&self, vector: &mut [f64]) {
        for j in 0..self.size() {
            let own = &column(&self.triangle.0, j)[j..];
            let value = vector[j] / own[0];
            vector[j] = value;
            add_scaled(&mut vector[j + 1..], -value, &own[1..]);
        }
    }

    /// Replaces the vector by `L'⁻¹` times it.
    pub fn solve_vector_transposed(&self, vector: &mut [f64]) {
        for j in (0..self.size()).rev() {
            let own = &column(&self.triangle.0, j)[j..];
            vector[j] = (vector[j] - short_dot(&own[1..], &vector[j + 1..])) / own[0];
        }
    }

    /// Replaces `right` by `L⁻¹ right`.
    pub fn solve(&self, right: &mut Matrix, run: &Run) -> Result<()> {
        if self.size() > SMALL {
            return self.triangle.solve(right, run);
        }
        (0..right.ncols()).for_each(|j| self.solve_vector(column_mut(right, j)));
        Ok(())
    }

    /// Replaces `right` by `L'⁻¹ right`.
    pub fn solve_transposed(&self, right: &mut Matrix, run: &Run) -> Result<()> {
        if self.size() > SMALL {
            return self.triangle.solve_transposed(right, run);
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
            let scale = self.pivot(j).recip();
            let below = &column(&self.triangle.0, j)[j + 1..];
            for i in (j..size).rev() {
                let later = short_dot(below, &inverse[i * size + j + 1..][..below.len()]);
                let entry = scale * (if i == j { scale } else { 0.0 } - later);
                (inverse[i * size + j], inverse[j * size + i]) = (entry, entry);
            }
        }
        Ok(())
    }
}
