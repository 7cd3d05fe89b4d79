//! The eigenvector of the least eigenvalue of a small symmetric matrix, without allocation.

use crate::numeric::simd::{add_scaled, dot};

/// The eigenvalue is approached to this share of the matrix's norm.
const PRECISION: f64 = 1e-14;
/// Laguerre's method takes about five steps, and tens at a multiple eigenvalue.
const MAX_STEPS: usize = 200;
/// Each step stops this much short, so that rounding does not carry it past the eigenvalue.
const SHORTFALL: f64 = 1e-7;
/// Each shrinks the other eigenvectors by `PRECISION` over their gap.
const INVERSE_ITERATIONS: usize = 2;

pub struct LeastEigenvector {
    /// The tridiagonal form; `beside[i]` joins rows `i - 1` and `i`.
    diagonal: Vec<f64>,
    beside: Vec<f64>,
    /// The reciprocal pivots of the shifted tridiagonal form.
    reciprocals: Vec<f64>,
    scratch: Vec<f64>,
}

impl LeastEigenvector {
    pub fn new(order: usize) -> Self {
        let [diagonal, beside, reciprocals, scratch] = std::array::from_fn(|_| vec![0.0; order]);
        Self { diagonal, beside, reciprocals, scratch }
    }

    /// Writes the eigenvector, of any length, and overwrites the matrix.
    #[inline(always)]
    pub fn find(&mut self, matrix: &mut [f64], vector: &mut [f64]) {
        let order = vector.len();
        let scale = 1.0 / dot(matrix, matrix).sqrt().max(f64::MIN_POSITIVE);
        matrix.iter_mut().for_each(|entry| *entry *= scale);
        self.tridiagonalize(matrix);
        self.factor_below_spectrum();

        // A start with no pattern, which no structured eigenvector is orthogonal to.
        for (row, entry) in vector.iter_mut().enumerate() {
            *entry = 1.0 / (row as f64 + std::f64::consts::E);
        }
        for _ in 0..INVERSE_ITERATIONS {
            for row in 1..order {
                vector[row] -= self.beside[row] * self.reciprocals[row - 1] * vector[row - 1];
            }
            let mut later = 0.0;
            for row in (0..order).rev() {
                vector[row] = (vector[row] - later) * self.reciprocals[row];
                later = self.beside[row] * vector[row];
            }
        }
        for row in 1..order {
            let mirror = &matrix[row * order..][..row];
            let part = &mut vector[..row];
            add_scaled(part, -dot(mirror, part), mirror);
        }
    }

    /// Householder's reduction. Each row is left holding its mirror `u` of `I - u u'`.
    #[inline(always)]
    fn tridiagonalize(&mut self, matrix: &mut [f64]) {
        let order = self.diagonal.len();
        for row in (0..order).rev() {
            let (above, own) = matrix.split_at_mut(row * order);
            self.diagonal[row] = own[row];
            let mirror = &mut own[..row];
            let length = dot(mirror, mirror).sqrt();
            if length < PRECISION * PRECISION {
                self.beside[row] = 0.0;
                continue;
            }
            let image = -length.copysign(mirror[row - 1]);
            self.beside[row] = image;
            mirror[row - 1] -= image;
            let scale = 1.0 / (length * mirror[row - 1].abs()).sqrt();
            mirror.iter_mut().for_each(|entry| *entry *= scale);

            let update = &mut self.scratch[..row];
            for (out, line) in update.iter_mut().zip(above.chunks_exact(order)) {
                *out = dot(&line[..row], mirror);
            }
            add_scaled(update, -0.5 * dot(update, mirror), mirror);
            for ((line, u), w) in above.chunks_exact_mut(order).zip(&*mirror).zip(&*update) {
                for ((entry, other_u), other_w) in line.iter_mut().zip(&*mirror).zip(&*update) {
                    *entry -= u * other_w + w * other_u;
                }
            }
        }
    }

    /// Factors the tridiagonal form less a shift just below its least eigenvalue.
    #[inline(always)]
    fn factor_below_spectrum(&mut self) {
        // The norm is 1, so no eigenvalue is below -1.
        let mut shift = -1.0 - SHORTFALL;
        let mut step = 0.0;
        for _ in 0..MAX_STEPS {
            match self.laguerre_step(shift + step) {
                Some(next) if next < 2.0 * PRECISION => return,
                Some(next) => (shift, step) = (shift + step, next * (1.0 - SHORTFALL) - PRECISION),
                None => step *= 0.5,
            }
        }
        self.laguerre_step(shift);
    }

    /// Factors at that shift, and returns a step that does not pass the least eigenvalue; `None`
    /// if the shift is already past it.
    #[inline(always)]
    fn laguerre_step(&mut self, shift: f64) -> Option<f64> {
        // The sums of 1 / (λ - shift) and of its square follow from the pivots' derivatives,
        // each here divided by its pivot.
        let mut reciprocal = 0.0;
        let mut slope = 0.0;
        let mut curvature = 0.0;
        let mut sum = 0.0;
        let mut squares = 0.0;
        let rows = self.diagonal.iter().zip(&self.beside);
        for ((diagonal, beside), out) in rows.zip(&mut self.reciprocals) {
            let coupling = beside * beside * reciprocal;
            let pivot = diagonal - shift - coupling;
            if pivot <= 0.0 {
                return None;
            }
            reciprocal = 1.0 / pivot;
            *out = reciprocal;
            curvature = coupling * (curvature - 2.0 * slope * slope) * reciprocal;
            slope = (coupling * slope - 1.0) * reciprocal;
            sum -= slope;
            squares += slope * slope - curvature;
        }
        let order = self.diagonal.len() as f64;
        Some(order / (sum + ((order - 1.0) * (order * squares - sum * sum)).max(0.0).sqrt()))
    }
}
