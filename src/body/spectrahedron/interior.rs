//! A well-centred point of a spectrahedron, or the reason why there is none.

use super::barrier::Barrier;
use super::scaling::independent_columns;
use super::{BOUNDARY, Spectrahedron, packed};
use crate::body::Oracle;
use crate::numeric::affine::Affine;
use crate::numeric::linalg::Triangle;
use crate::{Error, Matrix, Result, Run, Vector};

/// The weight on infeasibility goes up to ten to this power, where rounding takes over.
const LAST_POWER: i32 = 13;
/// At the last weight, a body with any point leaves a shortfall far below this for each row.
const EMPTY_SHORTFALL: f64 = 1e-11;
/// A search for the centre whose trace has grown by this factor is running off to infinity.
const RUNAWAY: f64 = 1e10;

impl Spectrahedron {
    /// A map from the unit ball into the body, whose shift is strictly feasible.
    ///
    /// For a bounded body this is the Dikin ellipsoid at the analytic centre. An unbounded one has
    /// no centre, and gets a point at the scale of its matrices. Along lines that the body
    /// contains, the axes have that scale too.
    ///
    /// # Errors
    /// [`Error::Empty`] or [`Error::Flat`] if the matrix is nowhere positive definite.
    pub fn interior_point(&self, run: &Run) -> Result<Affine> {
        let order = self.order;
        let dim = self.dim();
        let entry = |row, column, term| self.terms[(packed(row, column), term)];
        let constant = Matrix::from_fn(order, order, |row, column| entry(row, column, dim));
        let coefficients = Matrix::from_fn(order * order, dim, |place, axis| {
            entry(place / order, place % order, axis) * self.units[axis]
        });
        let kept = independent_columns(coefficients.clone(), run)?;
        let inequality = Inequality { constant, coefficients: coefficients.select_columns(&kept) };
        let center = inequality.center(inequality.feasible_point(run)?, run)?;

        let mut frame = Affine::translation(Vector::zeros(dim));
        for (index, &axis) in kept.iter().enumerate() {
            frame.shift[axis] = center.point[index] * self.units[axis];
            for (other, &other_axis) in kept.iter().enumerate() {
                frame.matrix[(axis, other_axis)] = center.axes[(other, index)];
            }
        }
        if kept.len() < dim {
            // Each other variable gives a line, along which the kept ones cancel its matrix.
            let identity = Matrix::identity(order, order);
            let plain = Barrier::new(center.point, identity, &inequality.coefficients, run)?;
            for line in (0..dim).filter(|axis| !kept.contains(axis)) {
                let combination = plain.axes.tr_mul(&(&plain.changes * coefficients.column(line)));
                kept.iter()
                    .zip(&combination)
                    .for_each(|(&axis, x)| frame.matrix[(axis, line)] = -x);
            }
        }
        frame.matrix.row_iter_mut().zip(&self.units).for_each(|(mut row, unit)| row *= *unit);

        let mut strictly_inside = [false];
        self.are_definite(frame.shift.as_slice(), -0.1 * BOUNDARY, &mut strictly_inside);
        if strictly_inside[0] { Ok(frame) } else { Err(flat()) }
    }
}

fn flat() -> Error {
    Error::Flat(
        "the spectrahedron has no interior: its matrix is singular wherever it is semidefinite; \
         eliminate the variables that this fixes"
            .into(),
    )
}

/// The balanced inequality, in variables whose flattened matrices are independent.
struct Inequality {
    constant: Matrix,
    coefficients: Matrix,
}

impl Inequality {
    fn matrix_at(&self, point: &Vector) -> Matrix {
        let order = self.constant.nrows();
        &self.constant + Matrix::from_vec(order, order, (&self.coefficients * point).data.into())
    }

    /// The gradient of the trace. As a cost, it keeps a search from running off to infinity.
    fn traces(&self) -> Vector {
        let step = self.constant.nrows() + 1;
        let trace = |axis, _| self.coefficients.column(axis).iter().step_by(step).sum();
        Vector::from_fn(self.coefficients.ncols(), trace)
    }

    /// The inequalities `S(x) + s I ⪰ 0` and `1 + s >= 0`, with the shortfall `s` last.
    fn relaxed(&self) -> Self {
        let order = self.constant.nrows();
        let count = self.coefficients.ncols();
        let mut constant = self.constant.clone().resize(order + 1, order + 1, 0.0);
        constant[(order, order)] = 1.0;
        let coefficients = Matrix::from_fn((order + 1).pow(2), count + 1, |place, axis| {
            let (row, column) = (place / (order + 1), place % (order + 1));
            if axis < count && row.max(column) < order {
                self.coefficients[(row * order + column, axis)]
            } else {
                f64::from(axis == count && row == column)
            }
        });
        Self { constant, coefficients }
    }

    fn barrier_at(&self, point: Vector, run: &Run) -> Result<Barrier> {
        let matrix = self.matrix_at(&point);
        Barrier::new(point, matrix, &self.coefficients, run)
    }

    /// Weighs the shortfall ever more heavily, until it is negative.
    fn feasible_point(&self, run: &Run) -> Result<Vector> {
        let relaxed = self.relaxed();
        let last = self.coefficients.ncols();
        let mut start = Vector::zeros(last + 1);
        start[last] = 1.0 + self.constant.norm();
        let mut barrier = relaxed.barrier_at(start, run)?;
        let mut cost = relaxed.traces();
        for power in 0..=LAST_POWER {
            cost[last] += 10_f64.powi(power);
            barrier.minimize(&cost, run, |point| point[last] < 0.0)?;
            if barrier.point[last] < 0.0 {
                return Ok(barrier.point.remove_row(last));
            }
        }
        if barrier.point[last] < EMPTY_SHORTFALL * self.constant.nrows() as f64 {
            return Err(flat());
        }
        Err(Error::Empty(
            "the spectrahedron is empty: no point makes its matrix positive semidefinite".into(),
        ))
    }

    /// The analytic centre, or failing that a centre among matrices of about the start's trace.
    fn center(&self, start: Vector, run: &Run) -> Result<Barrier> {
        let matrix = self.matrix_at(&start);
        if Triangle::cholesky(matrix.clone(), run)?.is_none() {
            return Err(flat());
        }
        let cost = self.traces() * (matrix.nrows() as f64 / matrix.trace());
        let mut held = self.barrier_at(start, run)?;
        held.minimize(&cost, run, |_| false)?;
        let mut free = held.clone();
        let runs_away = |point: &Vector| cost.dot(&(point - &held.point)) > RUNAWAY;
        let bounded = free.minimize(&Vector::zeros(cost.len()), run, runs_away)?;
        Ok(if bounded { free } else { held })
    }
}
