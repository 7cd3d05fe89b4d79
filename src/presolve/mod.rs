//! From linear constraints to a centred polytope in their affine hull.
//!
//! Sparse ones go through [`sparse`], and dense ones through the trait [`Presolve`]. [`Newton`] serves polytopes with an
//! interior. The Python package has one that also finds hidden equalities, built on [`ranges`],
//! [`elimination`] and [`center`].

pub mod center;
pub mod elimination;
mod newton;
pub mod ranges;
pub mod sparse;
mod term;

pub use newton::Newton;

use crate::body::{Oracle, Polytope};
use crate::numeric::map::Map;
use crate::run::Context;
use crate::{Error, Result, Run, Vector};

/// An interior is first sought within this multiple of the distance to the farthest facet.
const FIRST_REACH: f64 = 100.0;

/// A polyhedron in coordinates of its affine hull, whose origin is interior.
///
/// If it is bounded, their unit ball is the Dikin ellipsoid at about the analytic centre.
pub struct Reduced {
    pub polytope: Polytope,
    /// The map to the coordinates that were given.
    pub output: Map,
    /// The log of the factor by which that multiplies volumes.
    pub log_jacobian: f64,
    /// `None` if the polyhedron is bounded.
    pub unbounded_cause: Option<String>,
}

pub trait Presolve: Sync {
    /// Fails with [`Error::Empty`] if the polyhedron has no point.
    fn reduce(&self, polytope: &Polytope, run: &Run) -> Result<Reduced>;

    /// A strictly interior point, or `None` if there is none.
    fn interior_point(&self, polytope: &Polytope, run: &Run) -> Result<Option<Vector>> {
        // Coefficients that are mere rounding close an unbounded set, so far out that it seems flat.
        for part in [&near_part(polytope), polytope] {
            match self.reduce(part, run) {
                Ok(reduced) if reduced.polytope.dim() == polytope.dim() => {
                    return Ok(Some(reduced.output.shift().clone()));
                }
                Ok(_) | Err(Error::Empty(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

impl Context for dyn Presolve {}

/// The part within a cube that is far larger than the distance of any facet from the origin.
fn near_part(polytope: &Polytope) -> Polytope {
    let facets = polytope.normals().column_iter().zip(polytope.limits());
    let distances = facets.map(|(normal, limit)| limit.abs() / normal.norm());
    let reach = FIRST_REACH * (1.0 + distances.filter(|d| d.is_finite()).fold(0.0, f64::max));
    let cube = Polytope::cube(polytope.dim());
    polytope.intersection(&Polytope::new(cube.normals().clone(), cube.limits() * reach))
}
