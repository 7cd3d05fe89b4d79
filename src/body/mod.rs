//! Convex bodies, as the questions that a walk can ask of them.

mod ball;
mod blur;
mod by_log_shares;
mod combinations;
mod cone;
mod intersection;
mod lorentz;
mod polytope;
mod preimage;
mod slabs;
mod spectrahedron;
#[cfg(test)]
mod test_support;
mod walled;

use std::sync::Arc;

pub use ball::UnitBall;
pub use blur::require_resolved;
pub use by_log_shares::ByLogShares;
pub use combinations::{Hull, Zonotope};
pub use cone::Cone;
pub use intersection::Intersection;
pub use lorentz::Lorentz;
pub use polytope::Polytope;
pub use preimage::Preimage;
pub use slabs::Slabs;
pub use spectrahedron::Spectrahedron;
pub use walled::{CenteredWall, Norm, Wall, Walled};

pub use crate::cost::Costs;
pub use crate::numeric::interval::Interval;
use crate::numeric::map::Map;
use crate::{Matrix, Result, Run, Vector};

/// The tolerance for equalities: a row holds if it is violated by at most this share of
/// `|b| + |a|·|x|`.
pub const TOLERANCE: f64 = 1e-12;

/// A body that can be shared between threads and wrapped by other bodies.
pub type Body = Arc<dyn Oracle>;

/// A set in `dim` dimensions. Only membership is required; the rest makes walks faster.
///
/// ```
/// use convexmeasure::{Oracle, Result};
///
/// struct Diamond;
///
/// impl Oracle for Diamond {
///     fn dim(&self) -> usize {
///         2
///     }
///     fn contains(&self, point: &[f64]) -> Result<bool> {
///         Ok(point[0].abs() + point[1].abs() <= 1.0)
///     }
/// }
///
/// let mut inside = [false; 2];
/// Diamond.contains_each(&[0.2, 0.3, 0.9, 0.9], &mut inside)?;
/// assert_eq!(inside, [true, false]);
/// # Ok::<(), convexmeasure::Error>(())
/// ```
pub trait Oracle: Send + Sync {
    /// The number of coordinates of a point; at least 1.
    fn dim(&self) -> usize;

    /// Whether the point belongs to the set.
    fn contains(&self, point: &[f64]) -> Result<bool>;

    /// A point that is inside, and not on the boundary: by default the origin. A [`Polytope`] need not give
    /// one, since its centre is computed.
    fn interior_point(&self) -> Vector {
        Vector::zeros(self.dim())
    }

    /// Tests consecutive points, one for each element of `inside`.
    fn contains_each(&self, points: &[f64], inside: &mut [bool]) -> Result<()> {
        for (point, inside) in points.chunks_exact(self.dim()).zip(inside) {
            *inside = self.contains(point)?;
        }
        Ok(())
    }

    /// Sets the marks of those points of the set that lie within a hundred times the error of
    /// [`Self::contains`] from the boundary, and leaves the other marks alone.
    fn mark_blurred(&self, points: &[f64], blurred: &mut [bool]) -> Result<()> {
        blur::mark_by_rounding(self, points, blurred)
    }

    /// Exact chords and normals, if the body has them.
    fn tracer(&self) -> Option<Box<dyn Tracer + '_>> {
        None
    }

    /// A point that moves along the axes more cheaply than [`Self::contains`] could follow it.
    fn cursor(&self, _start: &[f64]) -> Option<Box<dyn Cursor + '_>> {
        None
    }

    /// What the body is made of, if it is one of the crate's own.
    #[doc(hidden)]
    fn structure(&self) -> Structure<'_> {
        Structure::Opaque
    }

    /// What questions cost. Methods are chosen by this, never by the clock.
    fn costs(&self) -> Costs {
        Costs::of_membership_test(self.dim())
    }
}

/// The kinds of body that have closed forms or algorithms of their own.
#[derive(Clone, Copy)]
pub enum Structure<'a> {
    Polytope(&'a Polytope),
    Ball(UnitBall),
    /// The round cone about the last axis.
    Lorentz,
    /// One point a column.
    Hull(&'a Matrix),
    /// One generator a column.
    Zonotope(&'a Matrix),
    Preimage(&'a Body, &'a Map),
    Intersection(&'a [Body]),
    Opaque,
}

impl dyn Oracle + '_ {
    pub(crate) fn as_polytope(&self) -> Option<&Polytope> {
        match self.structure() {
            Structure::Polytope(polytope) => Some(polytope),
            _ => None,
        }
    }

    /// The shape that the body is an affine copy of, and the map onto it if there is one.
    pub(crate) fn as_copy(&self) -> (Structure<'_>, Option<&Map>) {
        match self.structure() {
            Structure::Preimage(shape, map) if map.is_square() => (shape.structure(), Some(map)),
            own => (own, None),
        }
    }
}

/// Follows rays to the boundary. It may keep scratch memory and warm starts between calls.
pub trait Tracer {
    /// The greatest `t` with `point + t · direction` in the body, for a point of the body.
    ///
    /// Writes an outward normal there, of any length, unless the answer is infinite. The point may
    /// lie on the boundary, or outside it by rounding, and the answer is never negative.
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64>;
}

/// A point of a body that moves one coordinate at a time.
pub trait Cursor {
    /// Whether the point would be in the body with `step` added to that coordinate.
    fn propose(&mut self, axis: usize, step: f64) -> Result<bool>;

    /// Makes the move that was proposed last.
    fn accept(&mut self);
}

/// The points that the map sends into the body, with at most one map on each part.
pub fn pull_back(body: &Body, map: &Map, run: &Run) -> Result<Body> {
    Ok(match body.structure() {
        Structure::Polytope(polytope) => Arc::new(polytope.seen_through(map, run)?),
        Structure::Preimage(inner, outer) => {
            Arc::new(Preimage::new(inner.clone(), outer.after(map, run)?))
        }
        Structure::Intersection(parts) => {
            let parts = parts.iter().map(|part| pull_back(part, map, run));
            Arc::new(Intersection::new(parts.collect::<Result<_>>()?))
        }
        _ => Arc::new(Preimage::new(body.clone(), map.clone())),
    })
}

/// [`Oracle::contains_each`] in pieces, between which the run is checked.
pub fn ask(body: &dyn Oracle, points: &[f64], inside: &mut [bool], run: &Run) -> Result<()> {
    /// The nanoseconds of work in one piece.
    const PIECE_COST: f64 = 5e6;
    let at_once = (PIECE_COST / body.costs().membership).max(1.0) as usize;
    let mut pieces = points.chunks(at_once * body.dim()).zip(inside.chunks_mut(at_once));
    pieces.try_for_each(|(points, inside)| {
        run.check().and_then(|()| body.contains_each(points, inside))
    })
}

/// Asks the body about `survivors`, one for each true element of `inside`, and writes its answers there.
fn ask_survivors(body: &dyn Oracle, survivors: &[f64], inside: &mut [bool]) -> Result<()> {
    let mut answers = vec![false; survivors.len() / body.dim()];
    body.contains_each(survivors, &mut answers)?;
    inside.iter_mut().filter(|kept| **kept).zip(answers).for_each(|(kept, answer)| *kept = answer);
    Ok(())
}

/// [`Oracle::contains`] for a body that is written for many points.
pub(crate) fn contains_one(body: &impl Oracle, point: &[f64]) -> Result<bool> {
    let mut inside = [false];
    body.contains_each(point, &mut inside).map(|()| inside[0])
}
