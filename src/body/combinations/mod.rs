//! Hulls and zonotopes: the combinations of some columns with bounded coefficients.
//!
//! Neither lists its facets. Every question is a small linear program.

mod basis;
mod breakpoints;
mod columns;
mod dual_simplex;
mod panels;
mod ray_shooter;
#[cfg(test)]
mod tests;

use super::{Costs, Oracle, Structure, Tracer, blur};
use crate::{Matrix, Result};
use columns::Columns;
use ray_shooter::{BOUNDARY, RayShooter};

/// The convex hull of some points.
#[derive(Clone, Debug)]
pub struct Hull {
    given: Matrix,
    columns: Columns,
}

impl Hull {
    /// Takes one point a column. The origin must be interior, and the hull roughly round.
    pub fn new(points: Matrix) -> Self {
        Self { columns: Columns::convex(points.clone()), given: points }
    }
}

/// The combinations of some generators with coefficients in `[-1, 1]`.
#[derive(Clone, Debug)]
pub struct Zonotope {
    given: Matrix,
    columns: Columns,
}

impl Zonotope {
    /// Takes one generator a column. They must span the space, and their sum be roughly round.
    pub fn new(generators: Matrix) -> Self {
        Self { columns: Columns::symmetric(generators.clone()), given: generators }
    }
}

macro_rules! answer_by_shooting_rays {
    ($body:ident) => {
        impl Oracle for $body {
            fn dim(&self) -> usize {
                self.columns.dim
            }

            fn contains(&self, point: &[f64]) -> Result<bool> {
                RayShooter::new(&self.columns).contains(point)
            }

            fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
                let mut shooter = RayShooter::new(&self.columns);
                for (point, inside) in points.chunks_exact(self.dim()).zip(inside) {
                    *inside = shooter.contains(point)?;
                }
                Ok(())
            }

            fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
                blur::mark_radially(self, BOUNDARY, points, blurred)
            }

            fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
                Some(Box::new(RayShooter::new(&self.columns)))
            }

            fn structure(&self) -> Structure<'_> {
                Structure::$body(&self.given)
            }

            fn costs(&self) -> Costs {
                self.columns.costs()
            }
        }
    };
}
answer_by_shooting_rays!(Hull);
answer_by_shooting_rays!(Zonotope);
