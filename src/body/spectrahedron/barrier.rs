//! Newton's method on `cost · x - ln det S(x)`.
//!
//! After each step the matrices are transformed so that `S` is the identity and the variables so
//! that the Hessian is. No system is then ill-conditioned, however thin the body.

use crate::numeric::linalg::{Triangle, column_mut, eigenvalues, gram, view};
use crate::{Matrix, Result, Run, Vector};

/// Lets the Hessian of nearly dependent variables be factored; repeats then finish the whitening.
const RIDGE: f64 = 1e-13;
const FIRST_WHITENINGS: usize = 3;
/// A Newton step this short, in the Hessian's norm, leaves an error of about its square.
const CENTERED: f64 = 0.01;
/// Centring takes about ten steps, and a few more for each power of ten that it has to cover.
const MAX_STEPS: usize = 200;
/// The longest multiple of the damped step, as a power of two.
const MAX_DOUBLINGS: usize = 5;

#[derive(Clone)]
pub struct Barrier {
    order: usize,
    /// The current point.
    pub point: Vector,
    /// The semi-axes of its Dikin ellipsoid, one a row.
    pub axes: Matrix,
    /// The change of the transformed matrix along each axis, flattened into a row.
    pub changes: Matrix,
}

impl Barrier {
    /// Takes a point, its definite matrix, and independent flattened coefficients, one a column.
    pub fn new(point: Vector, matrix: Matrix, coefficients: &Matrix, run: &Run) -> Result<Self> {
        let order = matrix.nrows();
        let axes = Matrix::identity(point.len(), point.len());
        let mut barrier = Self { order, point, axes, changes: coefficients.transpose() };
        barrier.make_identity(matrix, run)?;
        for _ in 0..FIRST_WHITENINGS {
            barrier.whiten(run)?;
        }
        Ok(barrier)
    }

    /// Replaces each change `C` by `L⁻¹ C L'⁻¹`, where `matrix = L L'`.
    fn make_identity(&mut self, matrix: Matrix, run: &Run) -> Result<()> {
        let order = self.order;
        let count = self.point.len();
        let factor = Triangle::of_definite(matrix, run)?;
        let mut blocks =
            Matrix::from_vec(order, order * count, self.changes.transpose().data.into());
        factor.solve(&mut blocks, run)?;
        for index in 0..count {
            let block = blocks.columns(index * order, order).transpose();
            blocks.columns_mut(index * order, order).copy_from(&block);
        }
        factor.solve(&mut blocks, run)?;
        // Rounding would otherwise grow into a part that no symmetric step can remove.
        self.changes = Matrix::from_fn(count, order * order, |index, place| {
            let row = place / order;
            let column = place % order;
            let start = index * order;
            0.5 * (blocks[(row, start + column)] + blocks[(column, start + row)])
        });
        Ok(())
    }

    fn whiten(&mut self, run: &Run) -> Result<()> {
        let mut hessian = gram(view(&self.changes), run)?;
        (0..hessian.nrows()).for_each(|axis| column_mut(&mut hessian, axis)[axis] *= 1.0 + RIDGE);
        let factor = Triangle::of_definite(hessian, run)?;
        factor.solve(&mut self.changes, run)?;
        factor.solve(&mut self.axes, run)
    }

    /// Takes one step, and says whether the point is then at the minimum.
    fn step(&mut self, cost: &Vector, run: &Run) -> Result<bool> {
        run.check()?;
        let order = self.order;
        let cost = &self.axes * cost;
        let newton =
            (0..order).fold(-&cost, |sum, row| sum + self.changes.column(row * (order + 1)));
        let change = Matrix::from_vec(order, order, self.changes.tr_mul(&newton).data.into());
        let rates = eigenvalues(&change)?;
        let slope = cost.dot(&newton);
        let value = |length: f64| {
            length * slope - rates.iter().map(|rate| (length * rate).ln_1p()).sum::<f64>()
        };
        // The damped step always stays inside. Beyond the boundary the value is NaN.
        let mut length = 1.0 / (1.0 + newton.norm());
        for _ in 0..MAX_DOUBLINGS {
            if value(2.0 * length) < value(length) {
                length *= 2.0;
            }
        }
        self.point += self.axes.tr_mul(&newton) * length;
        self.make_identity(Matrix::identity(order, order) + change * length, run)?;
        self.whiten(run)?;
        Ok(newton.norm() < CENTERED)
    }

    /// Steps until the minimum, or until `stop` accepts the point. Says if it was the minimum.
    pub fn minimize(
        &mut self,
        cost: &Vector,
        run: &Run,
        stop: impl Fn(&Vector) -> bool,
    ) -> Result<bool> {
        for _ in 0..MAX_STEPS {
            if stop(&self.point) {
                break;
            }
            if self.step(cost, run)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
