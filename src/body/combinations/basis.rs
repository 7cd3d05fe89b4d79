//! The inverse of a simplex basis, kept up to date as columns are exchanged.

use super::panels::{Panels, padded};
use crate::numeric::simd::*;

pub struct Basis {
    rows: usize,
    inverse: Panels,
    /// The inverse times the right-hand side: the coefficient of each basic column.
    pub values: Vec<f64>,
    /// The squared length of each row of the inverse, for steepest-edge pricing.
    pub weights: Vec<f64>,
    entering: Vec<f64>,
    pivot_row: Vec<f64>,
    /// 1 but in the row being exchanged.
    kept: Vec<f64>,
}

impl Basis {
    pub fn new(rows: usize) -> Self {
        let filled = |value| vec![value; padded(rows)];
        Self {
            rows,
            inverse: Panels::zeros(rows, rows),
            values: filled(0.0),
            weights: filled(0.0),
            entering: filled(0.0),
            pivot_row: filled(0.0),
            kept: filled(1.0),
        }
    }

    /// Becomes an orthonormal basis whose first column is along `first`, by a reflection.
    pub fn reset(&mut self, first: &[f64]) {
        let mirror = &mut self.entering;
        mirror.copy_from_slice(first);
        mirror[0] += dot(first, first).sqrt().copysign(first[0]);
        let factor = 2.0 / dot(mirror, mirror);
        for row in 0..self.rows {
            let scale = factor * mirror[row];
            let entry = |(index, along): (usize, &f64)| f64::from(index == row) - scale * along;
            self.inverse.set_row(row, mirror.iter().enumerate().map(entry));
        }
    }

    /// Writes `sign` times a row of the inverse.
    #[inline(always)]
    pub fn row(&self, row: usize, sign: f64, out: &mut [f64]) {
        for (out, entry) in out.iter_mut().zip(self.inverse.row(row)) {
            *out = sign * entry;
        }
    }

    /// Puts `column` in that place, and solves for the right-hand side in the same pass.
    #[inline(always)]
    pub fn exchange<S: Simd>(&mut self, simd: S, place: usize, column: &[f64], right: &[f64]) {
        self.inverse.multiply(simd, column, &mut self.entering);
        let scale = -1.0 / self.entering[place];
        for (out, entry) in self.pivot_row.iter_mut().zip(self.inverse.row(place)) {
            *out = scale * entry;
        }
        self.entering[place] = -1.0;
        self.kept[place] = 0.0;
        let pivots = self.pivot_row.as_chunks::<2>().0;
        let rights = right.as_chunks::<2>().0;
        for (index, panel) in self.inverse.panels_mut().enumerate() {
            let span = index * LANES..(index + 1) * LANES;
            let entering = Lanes::from_slice(simd, &self.entering[span.clone()]);
            let kept = Lanes::from_slice(simd, &self.kept[span.clone()]);
            let mut values = [Lanes::splat(simd, 0.0); 2];
            let mut weights = values;
            let pairs = panel.as_chunks_mut::<2>().0.iter_mut();
            for ((lines, pivots), rights) in pairs.zip(pivots).zip(rights) {
                for chain in 0..2 {
                    let old = Lanes::from_slice(simd, &lines[chain].0) * kept;
                    let new = entering.mul_add(pivots[chain], old);
                    new.store_slice(&mut lines[chain].0);
                    values[chain] = new.mul_add(rights[chain], values[chain]);
                    weights[chain] = new.mul_add(new, weights[chain]);
                }
            }
            (values[0] + values[1]).store_slice(&mut self.values[span.clone()]);
            (weights[0] + weights[1]).store_slice(&mut self.weights[span]);
        }
        self.kept[place] = 1.0;
    }

    /// Corrects the values for what they leave of the right-hand side.
    #[inline(always)]
    pub fn refine<S: Simd>(&mut self, simd: S, residual: &[f64]) {
        self.inverse.multiply(simd, residual, &mut self.entering);
        add_scaled(&mut self.values, 1.0, &self.entering);
    }
}
