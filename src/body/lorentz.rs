//! The round cone. Every second-order cone constraint is its preimage.

use super::blur::MAGNIFICATION;
use super::{Costs, Oracle, Structure, Tracer};
use crate::Result;
use crate::numeric::simd::{add_scaled, dot};

/// The points `(y, t)` with `|y| <= t`. The origin is its apex.
#[derive(Clone, Copy, Debug)]
pub struct Lorentz {
    pub dim: usize,
}

/// `|y|` and `t`.
fn radius_and_height(point: &[f64]) -> (f64, f64) {
    let (height, across) = point.split_last().expect("a point has a coordinate");
    (dot(across, across).sqrt(), *height)
}

impl Oracle for Lorentz {
    fn dim(&self) -> usize {
        self.dim
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        let (radius, height) = radius_and_height(point);
        Ok(radius <= height)
    }

    fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
        for (point, mark) in points.chunks_exact(self.dim).zip(blurred) {
            let (radius, height) = radius_and_height(point);
            *mark |= radius * (1.0 + MAGNIFICATION * f64::EPSILON) > height;
        }
        Ok(())
    }

    fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
        Some(Box::new(*self))
    }

    fn structure(&self) -> Structure<'_> {
        Structure::Lorentz
    }

    fn costs(&self) -> Costs {
        Costs::of_ball(self.dim, 2.0)
    }
}

/// The time in which a ray that does not stay inside leaves, and whether that has half its digits or fewer.
fn time_to_leave(point: &[f64], direction: &[f64]) -> (f64, bool) {
    /// A ray that passes this near the apex, relative to its start, meets nearly a double root.
    const NEAR_APEX: f64 = 1e-4;
    let last = point.len() - 1;
    let (radius, height) = radius_and_height(point);
    let (speed, climb) = radius_and_height(direction);
    // `|y|² - t²` along the ray is `curvature · time² + 2 outward · time - room`.
    let curvature = (speed - climb) * (speed + climb);
    let outward = dot(&point[..last], &direction[..last]) - height * climb;
    let room = ((height - radius) * (height + radius)).max(0.0);
    let root = (outward * outward + curvature * room).max(0.0).sqrt();
    let time = if outward > 0.0 { room / (root + outward) } else { (root - outward) / curvature };
    // A ray along the surface has no root, and ends at the apex.
    let time = if climb < 0.0 { time.min(height / -climb) } else { time };
    (time.max(0.0), root < NEAR_APEX * outward)
}

impl Tracer for Lorentz {
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64> {
        /// A rough time is followed this far, at most this often, and the rest is found from there.
        const SURELY_INSIDE: f64 = 0.999;
        const RESTARTS: usize = 4;
        let (speed, climb) = radius_and_height(direction);
        if speed <= climb {
            return Ok(f64::INFINITY);
        }
        normal.copy_from_slice(point);
        let mut total = 0.0;
        for restarts in 0..=RESTARTS {
            let (time, is_rough) = time_to_leave(normal, direction);
            let is_last = !is_rough || restarts == RESTARTS;
            let time = if is_last { time } else { SURELY_INSIDE * time };
            add_scaled(normal, time, direction);
            total += time;
            if is_last {
                break;
            }
        }
        normal[self.dim - 1] = match radius_and_height(normal).0 {
            0.0 => -1.0,
            radius => -radius,
        };
        Ok(total)
    }
}
