//! The cone over a body, which turns a Student t's heavy tails into light ones.

use super::{Body, Costs, Oracle};
use crate::Result;

/// The points `(s · x, s)` for `x` in the body and `s > 0`.
pub struct Cone(pub Body);

impl Oracle for Cone {
    fn dim(&self) -> usize {
        self.0.dim() + 1
    }

    fn contains(&self, point: &[f64]) -> Result<bool> {
        crate::body::contains_one(self, point)
    }

    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        let dim = self.0.dim();
        let mut sections = Vec::with_capacity(points.len());
        for (point, inside) in points.chunks_exact(dim + 1).zip(&mut *inside) {
            *inside = point[dim] > 0.0;
            if *inside {
                sections.extend(point[..dim].iter().map(|x| x / point[dim]));
            }
        }
        super::ask_survivors(self.0.as_ref(), &sections, inside)
    }

    fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
        let dim = self.0.dim();
        let mut sections = Vec::with_capacity(points.len());
        for point in points.chunks_exact(dim + 1) {
            sections.extend(point[..dim].iter().map(|x| x / point[dim]));
        }
        self.0.mark_blurred(&sections, blurred)
    }

    fn costs(&self) -> Costs {
        self.0.costs().on_a_cone(self.dim())
    }
}
