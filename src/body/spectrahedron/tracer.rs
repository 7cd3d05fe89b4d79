//! Where `S + t D` stops being semidefinite, for the matrix `S` at a point and its rate `D`.
//!
//! After a bounce `S` is singular, so the pencil is factored a little way along the ray, at
//! `S + τ D = L L'`. The least eigenvector of `L⁻¹ D L'⁻¹` gives the null vector `v` at the exit.
//! The time and normal are those of the supporting plane `v' S(x) v = 0`, so an error in `v`
//! changes the time only to second order.

use super::eigen::LeastEigenvector;
use super::{BOUNDARY, FLOOR, Spectrahedron, packed};
use crate::body::Tracer;
use crate::numeric::linalg::column;
use crate::numeric::simd::*;
use crate::{Error, Result};

/// The values of `τ` to try, as shares of the time in which `D` changes a mean eigenvalue of `S`
/// by its own size.
const ADVANCES: [f64; 6] = [0.1, 1e-2, 1e-3, 1e-5, 1e-7, 1e-9];
/// If none is inside, the ray leaves at once, and `S` is made definite by one of these shares.
const ALLOWANCES: [f64; 4] = [BOUNDARY, 1e-10, 1e-8, 1e-6];
/// A rate below this share of the size of `D` is rounding, and the ray never leaves.
const MIN_RATE: f64 = 1e-15;

pub struct PencilTracer<'a> {
    body: &'a Spectrahedron,
    /// `S` and `D`, packed.
    matrix: Vec<f64>,
    rate: Vec<f64>,
    /// The size of the terms of each diagonal entry of `S`.
    sizes: Vec<f64>,
    /// `L`, packed, with reciprocals on the diagonal.
    factor: Vec<f64>,
    reduced: Vec<f64>,
    null_vector: Vec<f64>,
    /// `v v'`, packed, with the entries off the diagonal doubled.
    outer: Vec<f64>,
    eigen: LeastEigenvector,
}

impl<'a> PencilTracer<'a> {
    pub fn new(body: &'a Spectrahedron) -> Self {
        let order = body.order;
        let [matrix, rate, factor, outer] = std::array::from_fn(|_| vec![0.0; packed(order, 0)]);
        let [sizes, null_vector] = std::array::from_fn(|_| vec![0.0; order]);
        let reduced = vec![0.0; order * order];
        let eigen = LeastEigenvector::new(order);
        Self { body, matrix, rate, sizes, factor, reduced, null_vector, outer, eigen }
    }

    #[inline(always)]
    fn combine(&mut self, point: &[f64], direction: &[f64]) {
        let Spectrahedron { terms, diagonals, .. } = self.body;
        self.matrix.copy_from_slice(column(terms, point.len()));
        self.sizes.copy_from_slice(column(diagonals, point.len()));
        self.rate.fill(0.0);
        for (axis, (x, speed)) in point.iter().zip(direction).enumerate() {
            add_scaled(&mut self.matrix, *x, column(terms, axis));
            add_scaled(&mut self.rate, *speed, column(terms, axis));
            add_scaled(&mut self.sizes, x.abs(), column(diagonals, axis));
        }
    }

    /// Factors `S + advance · D` with its diagonal raised, and says whether that is definite.
    #[inline(always)]
    fn try_factor(&mut self, advance: f64, allowance: f64) -> bool {
        self.factor.copy_from_slice(&self.matrix);
        add_scaled(&mut self.factor, advance, &self.rate);
        for row in 0..self.body.order {
            let (above, own) = self.factor.split_at_mut(packed(row, 0));
            for column in 0..row {
                let other = &above[packed(column, 0)..][..=column];
                own[column] = (own[column] - dot(&own[..column], &other[..column])) * other[column];
            }
            let raised = own[row] + allowance * self.sizes[row] + FLOOR;
            let pivot = raised - dot(&own[..row], &own[..row]);
            if pivot <= 0.0 || pivot.is_nan() {
                return false;
            }
            own[row] = 1.0 / pivot.sqrt();
        }
        true
    }

    #[inline(always)]
    fn factor_along_ray(&mut self, speed: f64) -> Result<()> {
        let order = self.body.order;
        let trace: f64 = (0..order).map(|row| self.matrix[packed(row, row)]).sum();
        // At the apex of a cone every advance is as good as any other.
        let scale = if trace > 0.0 { trace / order as f64 } else { 1.0 } / speed;
        let along = ADVANCES.map(|advance| (advance * scale, BOUNDARY));
        for (advance, allowance) in along.into_iter().chain(ALLOWANCES.map(|share| (0.0, share))) {
            if self.try_factor(advance, allowance) {
                return Ok(());
            }
        }
        Err(Error::Invalid(
            "rounding has left a point outside the spectrahedron: the body is unbounded, or its parts' \
             scales are too unlike for double precision"
                .into()))
    }

    /// Replaces `reduced`, stored by rows, by `L⁻¹ reduced`.
    #[inline(always)]
    fn solve_rows(&mut self) {
        let order = self.body.order;
        for row in 0..order {
            let (above, own) = self.reduced.split_at_mut(row * order);
            let own = &mut own[..order];
            let factors = &self.factor[packed(row, 0)..][..=row];
            for (line, factor) in above.chunks_exact(order).zip(factors) {
                add_scaled(own, -factor, line);
            }
            own.iter_mut().for_each(|entry| *entry *= factors[row]);
        }
    }

    #[inline(always)]
    fn find_null_vector(&mut self, speed: f64) {
        let order = self.body.order;
        for (row, line) in self.reduced.chunks_exact_mut(order).enumerate() {
            for (column, entry) in line.iter_mut().enumerate() {
                *entry = self.rate[packed(row, column)] * (1.0 / speed);
            }
        }
        self.solve_rows();
        for row in 0..order {
            (0..row)
                .for_each(|column| self.reduced.swap(row * order + column, column * order + row));
        }
        self.solve_rows();
        let vector = &mut self.null_vector;
        self.eigen.find(&mut self.reduced, vector);
        for row in (0..order).rev() {
            let factors = &self.factor[packed(row, 0)..][..=row];
            let entry = vector[row] * factors[row];
            vector[row] = entry;
            add_scaled(&mut vector[..row], -entry, factors);
        }
        let scale = 1.0 / dot(vector, vector);
        for row in 0..order {
            let line = &mut self.outer[packed(row, 0)..][..=row];
            for (out, other) in line.iter_mut().zip(&*vector) {
                *out = 2.0 * scale * vector[row] * other;
            }
            line[row] *= 0.5;
        }
    }
}

#[simd]
fn trace<S: Simd>(
    _simd: S,
    tracer: &mut PencilTracer,
    point: &[f64],
    direction: &[f64],
    normal: &mut [f64],
) -> Result<f64> {
    tracer.combine(point, direction);
    let speed = dot(&tracer.rate, &tracer.rate).sqrt();
    if speed == 0.0 {
        return Ok(f64::INFINITY);
    }
    tracer.factor_along_ray(speed)?;
    tracer.find_null_vector(speed);
    let approach = -dot(&tracer.outer, &tracer.rate);
    if approach.is_nan() {
        return Err(Error::ill_conditioned());
    }
    if approach <= MIN_RATE * speed {
        return Ok(f64::INFINITY);
    }
    for (axis, out) in normal.iter_mut().enumerate() {
        *out = -dot(&tracer.outer, column(&tracer.body.terms, axis));
    }
    Ok((dot(&tracer.outer, &tracer.matrix) / approach).max(0.0))
}

impl Tracer for PencilTracer<'_> {
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64> {
        vectorized!(simd => trace(simd, self, point, direction, normal))
    }
}
