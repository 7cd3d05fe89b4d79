//! Cholesky and QR factorisations whose pivots the caller chooses.

use crate::numeric::linalg::{column, column_mut, subtract_trailing_gram, view};
use crate::numeric::simd::*;
use crate::{Matrix, Result, Run};

/// Smaller coefficients change nothing, and their products would be slow subnormals.
pub const NEGLIGIBLE: f64 = 1e-40;

/// A factorisation in progress, whose rows can be reordered.
pub trait Factorization {
    /// A row with more than this share of its variance left is not spanned by the pivots.
    const SPANNED: f64;
    /// Whether a row that is spanned before its turn ends the factorisation.
    const GIVES_UP_IF_SINGULAR: bool;

    fn swap(&mut self, a: usize, b: usize);
    /// Makes the row at `position` the pivot of `stage`, and gives it and each later row its
    /// coefficient on the new variable and its remaining variance.
    fn eliminate(
        &mut self,
        stage: usize,
        position: usize,
        rows: &mut [Row],
        run: &Run,
    ) -> Result<()>;
    fn coefficient(&self, position: usize, stage: usize) -> f64;
}

/// A row on its way through a factorisation.
#[derive(Clone, Copy)]
pub struct Row {
    /// Its place before any reordering.
    pub index: usize,
    /// What the pivots so far leave of `whole_variance`.
    pub variance: f64,
    pub whole_variance: f64,
    /// On the latest pivot's variable.
    pub coefficient: f64,
    /// Given the values that the caller assumes for the pivots' variables.
    pub mean: f64,
}

impl Row {
    /// Rows with these variances, before the first stage.
    pub fn start(variances: &[f64]) -> Vec<Self> {
        let row = |(index, &variance): (usize, &f64)| Self {
            index,
            variance,
            whole_variance: variance,
            coefficient: 0.0,
            mean: 0.0,
        };
        variances.iter().enumerate().map(row).collect()
    }
}

/// The first of the greatest.
pub fn argmax(values: impl Iterator<Item = f64>) -> usize {
    let keep = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.enumerate().fold((0, f64::NEG_INFINITY), keep).0
}

/// The factor fills the first columns; the rest is the lower triangle of what remains.
pub struct Cholesky {
    pub matrix: Matrix,
    /// The columns that have been subtracted from the remainder; later ones wait for a full panel.
    pub applied: usize,
}

impl Cholesky {
    /// The columns that are subtracted together, as one matrix product.
    const PANEL: usize = 48;

    /// Subtracts the waiting columns before that stage from the remainder.
    pub fn catch_up(&mut self, stage: usize, run: &Run) -> Result<()> {
        let shape = (self.matrix.nrows() - stage, stage - self.applied);
        let panel = self.matrix.view((stage, self.applied), shape).into_owned();
        self.applied = stage;
        subtract_trailing_gram(&mut self.matrix, view(&panel), run)
    }
}

impl Factorization for Cholesky {
    /// Without pivoting on the largest variance, smaller ones cannot be trusted.
    const SPANNED: f64 = 1e-9;
    const GIVES_UP_IF_SINGULAR: bool = true;

    fn swap(&mut self, a: usize, b: usize) {
        let matrix = &mut self.matrix;
        matrix.swap((a, a), (b, b));
        (0..a).for_each(|j| matrix.swap((a, j), (b, j)));
        (a + 1..b).for_each(|j| matrix.swap((j, a), (b, j)));
        (b + 1..matrix.nrows()).for_each(|i| matrix.swap((i, a), (i, b)));
    }

    fn eliminate(&mut self, stage: usize, _: usize, rows: &mut [Row], run: &Run) -> Result<()> {
        if stage - self.applied == Self::PANEL {
            self.catch_up(stage, run)?;
        }
        let size = rows.len();
        let (earlier, own) = self.matrix.as_mut_slice().split_at_mut(stage * size);
        let own = &mut own[stage..size];
        vectorized!(_simd => for waiting in earlier.chunks_exact(size).skip(self.applied) {
            add_scaled(own, -waiting[stage], &waiting[stage..]);
        });
        let deviation = rows[stage].variance.sqrt();
        own[0] = rows[stage].variance;
        for (entry, row) in own.iter_mut().zip(&mut rows[stage..]) {
            *entry = if entry.abs() < NEGLIGIBLE { 0.0 } else { *entry / deviation };
            row.coefficient = *entry;
            row.variance -= *entry * *entry;
        }
        Ok(())
    }

    fn coefficient(&self, position: usize, stage: usize) -> f64 {
        self.matrix[(position, stage)]
    }
}

/// Householder reflections of the normals, one a column, and of the axes alike.
pub struct Reflections {
    pub normals: Matrix,
    pub axes: Option<Matrix>,
}

impl Factorization for Reflections {
    /// Reflections keep lengths, not variances, to rounding: this is a length of 1e-11.
    const SPANNED: f64 = 1e-22;
    const GIVES_UP_IF_SINGULAR: bool = false;

    fn swap(&mut self, a: usize, b: usize) {
        self.normals.swap_columns(a, b);
    }

    fn eliminate(
        &mut self,
        stage: usize,
        position: usize,
        rows: &mut [Row],
        _: &Run,
    ) -> Result<()> {
        // Only normals that overflowed have a variance left when no axis is.
        if stage >= self.normals.nrows() {
            return Err(crate::Error::ill_conditioned());
        }
        let mut mirror = column(&self.normals, position)[stage..].to_vec();
        mirror[0] += dot(&mirror, &mirror).sqrt().copysign(mirror[0]);
        let scale = -2.0 / dot(&mirror, &mirror);
        vectorized!(_simd => {
            for (position, row) in rows.iter_mut().enumerate().skip(position) {
                let rest = &mut column_mut(&mut self.normals, position)[stage..];
                add_scaled(rest, scale * dot(rest, &mirror), &mirror);
                row.coefficient = rest[0];
                row.variance = dot(&rest[1..], &rest[1..]);
            }
            for axis in self.axes.iter_mut().flat_map(|axes| axes.column_iter_mut()) {
                let rest = &mut axis.data.into_slice_mut()[stage..];
                add_scaled(rest, scale * dot(rest, &mirror), &mirror);
            }
        });
        Ok(())
    }

    fn coefficient(&self, position: usize, stage: usize) -> f64 {
        self.normals[(stage, position)]
    }
}
