//! The unit ball of a p-norm. Other balls and ellipsoids are its affine images.

use super::{Costs, Cursor, Oracle, Structure, Tracer, blur};
use libm::lgamma;

use crate::numeric::simd::dot;
use crate::{Error, Result};

/// The points whose `p`-norm is at most 1.
#[derive(Clone, Copy, Debug)]
pub struct UnitBall {
    pub(crate) dim: usize,
    pub(crate) p: f64,
}

impl UnitBall {
    /// Takes a finite `p >= 1`; the ball of `p = ∞` is [`super::Polytope::cube`].
    pub fn new(dim: usize, p: f64) -> Result<Self> {
        if p >= 1.0 && p.is_finite() {
            Ok(Self { dim, p })
        } else {
            Err(Error::Invalid(format!("p must be finite and at least 1, not {p}")))
        }
    }

    /// The round ball.
    pub fn euclidean(dim: usize) -> Self {
        Self { dim, p: 2.0 }
    }

    /// Dirichlet's integral.
    pub(crate) fn log_volume(&self) -> f64 {
        let dim = self.dim as f64;
        dim * (2f64.ln() + lgamma(1.0 + 1.0 / self.p)) - lgamma(1.0 + dim / self.p)
    }

    /// The standard deviation of each coordinate of a uniform point.
    pub(crate) fn deviation(&self) -> f64 {
        let dim = self.dim as f64;
        let p = self.p;
        let of_coordinate = lgamma(3.0 / p) - lgamma(1.0 / p);
        let of_norm = lgamma(dim / p + 1.0) - lgamma((dim + 2.0) / p + 1.0);
        ((of_coordinate + of_norm) / 2.0).exp()
    }

    fn norm(&self, point: &[f64]) -> f64 {
        if self.p == 2.0 {
            return dot(point, point).sqrt();
        }
        if self.p == 1.0 {
            return point.iter().map(|x| x.abs()).sum();
        }
        // Scaled, so that large powers neither overflow nor vanish.
        let largest = point.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
        let total: f64 = point.iter().map(|x| (x.abs() / largest).powf(self.p)).sum();
        largest * total.powf(1.0 / self.p)
    }

    /// Newton's method on the norm along the ray. Started outside, it descends to the far crossing
    /// without passing it, because the norm is convex.
    fn exit_by_newton(&self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> f64 {
        const TOLERANCE: f64 = 1e-14;
        let mut time = (1.0 + self.norm(point)) / self.norm(direction);
        for _ in 0..100 {
            for ((out, x), v) in normal.iter_mut().zip(point).zip(direction) {
                *out = x + time * v;
            }
            let norm = self.norm(normal);
            for x in normal.iter_mut() {
                *x = if self.p == 1.0 { 1.0 } else { (x.abs() / norm).powf(self.p - 1.0) }
                    .copysign(*x);
            }
            let slope = dot(normal, direction);
            if norm - 1.0 < TOLERANCE || slope <= 0.0 {
                break;
            }
            time -= (norm - 1.0) / slope;
        }
        time
    }
}

impl Oracle for UnitBall {
    fn dim(&self) -> usize {
        self.dim
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        Ok(self.norm(point) <= 1.0)
    }

    fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
        blur::mark_radially(self, f64::EPSILON, points, blurred)
    }

    fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
        Some(Box::new(*self))
    }

    fn cursor(&self, start: &[f64]) -> Option<Box<dyn Cursor + '_>> {
        let cursor = RoundCursor {
            point: start.to_vec(),
            square: dot(start, start),
            trial: Move::default(),
        };
        (self.p == 2.0).then(|| Box::new(cursor) as _)
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Ball(*self)
    }

    fn costs(&self) -> Costs {
        Costs::of_ball(self.dim, self.p)
    }
}

impl Tracer for UnitBall {
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64> {
        let speed_squared = dot(direction, direction);
        if speed_squared == 0.0 {
            return Ok(f64::INFINITY);
        }
        if self.p != 2.0 {
            return Ok(self.exit_by_newton(point, direction, normal).max(0.0));
        }
        let outward = dot(point, direction);
        let room = (1.0 - dot(point, point)).max(0.0);
        let root = (outward * outward + speed_squared * room).sqrt();
        let time =
            if outward > 0.0 { room / (root + outward) } else { (root - outward) / speed_squared };
        for ((out, x), v) in normal.iter_mut().zip(point).zip(direction) {
            *out = x + time * v;
        }
        Ok(time)
    }
}

/// Keeps the squared length, so that a move in the Euclidean ball costs the same in any dimension.
struct RoundCursor {
    point: Vec<f64>,
    square: f64,
    trial: Move,
}

#[derive(Default)]
struct Move {
    axis: usize,
    coordinate: f64,
    square: f64,
}

impl Cursor for RoundCursor {
    fn propose(&mut self, axis: usize, step: f64) -> Result<bool> {
        let coordinate = self.point[axis] + step;
        let square = self.square + step * (coordinate + self.point[axis]);
        self.trial = Move { axis, coordinate, square };
        Ok(square <= 1.0)
    }

    fn accept(&mut self) {
        self.point[self.trial.axis] = self.trial.coordinate;
        self.square = self.trial.square;
    }
}
