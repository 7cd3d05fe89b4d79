//! Volumes in closed form, or from a list of facets.

use itertools::Itertools;
use libm::lgamma;

use super::choice::measure::Exact;
use crate::body::{Oracle, Polytope, Slabs, Structure, UnitBall};
use crate::numeric::linalg::{inverse, log_determinant};
use crate::numeric::weights::Tally;
use crate::presolve::Presolve;
use crate::{Matrix, Result, Run, Vector};

/// A sum over a zonotope's subsets takes about a tenth of a second at this many entries.
const MAX_ZONOTOPE_ENTRIES: f64 = 5e6;
/// Listing this many facets, times `dim²`, costs a small share of estimating a hull's volume.
const CHEAP_FACETS: usize = 20;
/// Up to this dimension, a hull's facets are at most twice as many as its vertices.
const LINEAR_DIM: usize = 3;
/// Beyond this dimension a cross-polytope has more facets than Qhull can take in a second.
const MAX_CROSS_DIM: usize = 14;

/// A program that makes convex hulls, such as Qhull. Points are columns, and surround the origin.
///
/// It declines a hull of more than `most_facets`, unless that hull is small even at worst.
pub trait Hulls: Sync {
    fn log_volume(&self, points: &Matrix, most_facets: usize, run: &Run) -> Result<Option<f64>>;
    fn facets(&self, points: &Matrix, most_facets: usize, run: &Run) -> Result<Option<Polytope>>;
}

/// What exact volumes need from outside the planner.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub presolve: &'a dyn Presolve,
    pub hulls: Option<&'a dyn Hulls>,
}

impl Tools<'_> {
    /// Of a round and bounded body about the origin; `None` if no method is quick enough.
    pub(super) fn log_volume(
        self,
        body: &dyn Oracle,
        effort: Exact,
        run: &Run,
    ) -> Result<Option<f64>> {
        let dim = body.dim();
        let facets = |cheap| if effort == Exact::IfCheap { cheap } else { usize::MAX };
        let (shape, onto) = body.as_copy();
        let of_shape = match shape {
            Structure::Polytope(polytope) => self.of_polytope(polytope, facets(0), run)?,
            Structure::Ball(ball) => Some(ball.log_volume()),
            Structure::Hull(points) => {
                self.of_hull(points, facets(CHEAP_FACETS * dim * dim), run)?
            }
            Structure::Zonotope(generators) => of_zonotope(generators, run)?,
            _ if is_polytopal(body) && (effort == Exact::IfPossible || dim <= LINEAR_DIM) => {
                return self.by_facets(body, facets(0), run);
            }
            _ => None,
        };
        Ok(of_shape.map(|log_volume| log_volume - onto.map_or(0.0, |onto| onto.log_determinant())))
    }

    fn of_polytope(
        self,
        polytope: &Polytope,
        most_facets: usize,
        run: &Run,
    ) -> Result<Option<f64>> {
        let Slabs { normals, intervals } = Slabs::from(polytope);
        if normals.is_square() {
            let log_widths: f64 = intervals.iter().map(|interval| interval.width.ln()).sum();
            return Ok(Some(log_widths - log_determinant(&normals)));
        }
        if polytope.limits().len() == polytope.dim() + 1 {
            return Ok(of_simplex_by_facets(polytope));
        }
        // The facets of the polar body are the vertices.
        let Some(hulls) = self.hulls else { return Ok(None) };
        let Some(polar) = hulls.facets(&poles(polytope), most_facets, run)? else {
            return Ok(None);
        };
        hulls.log_volume(&poles(&polar), most_facets, run)
    }

    fn of_hull(self, points: &Matrix, most_facets: usize, run: &Run) -> Result<Option<f64>> {
        let dim = points.nrows();
        let mut distinct: Vec<&[f64]> = points.as_slice().chunks_exact(dim).collect();
        distinct.sort_by(|a, b| a.partial_cmp(b).expect("the points are finite"));
        distinct.dedup();
        let points = Matrix::from_vec(dim, distinct.len(), distinct.concat());
        if points.ncols() == dim + 1 {
            return Ok(Some(of_simplex(points)));
        }
        self.hulls.map_or(Ok(None), |hulls| hulls.log_volume(&points, most_facets, run))
    }

    fn by_facets(self, body: &dyn Oracle, most_facets: usize, run: &Run) -> Result<Option<f64>> {
        let Some(polytope) = self.facets(body, most_facets, run)? else { return Ok(None) };
        // The parts are round, but what they share need not be.
        let reduced = self.presolve.reduce(&polytope, run)?;
        if reduced.polytope.dim() < body.dim() {
            return Ok(None);
        }
        let log_volume = self.of_polytope(&reduced.polytope, most_facets, run)?;
        Ok(log_volume.map(|log_volume| log_volume + reduced.log_jacobian))
    }

    fn facets(self, body: &dyn Oracle, most_facets: usize, run: &Run) -> Result<Option<Polytope>> {
        match body.structure() {
            Structure::Polytope(polytope) => Ok(Some(polytope.clone())),
            Structure::Ball(UnitBall { dim, p: 1.0 }) if dim <= MAX_CROSS_DIM => {
                let sign = |axis, facet: usize| if facet >> axis & 1 == 1 { 1.0 } else { -1.0 };
                let count = 1 << dim;
                Ok(Some(Polytope::new(
                    Matrix::from_fn(dim, count, sign),
                    Vector::repeat(count, 1.0),
                )))
            }
            Structure::Hull(points) => {
                self.hulls.map_or(Ok(None), |hulls| hulls.facets(points, most_facets, run))
            }
            Structure::Zonotope(generators) => zonotope_facets(generators, run),
            Structure::Preimage(inner, map) => {
                let inner = self.facets(inner.as_ref(), most_facets, run)?;
                inner.map(|inner| inner.seen_through(map, run)).transpose()
            }
            Structure::Intersection(parts) => {
                let listed = parts.iter().map(|part| self.facets(part.as_ref(), most_facets, run));
                let listed: Option<Vec<Polytope>> =
                    listed.map(Result::transpose).collect::<Option<Result<_>>>().transpose()?;
                Ok(listed.and_then(|all| all.into_iter().reduce(|a, b| a.intersection(&b))))
            }
            _ => Ok(None),
        }
    }
}

fn is_polytopal(body: &dyn Oracle) -> bool {
    match body.structure() {
        Structure::Polytope(_) | Structure::Hull(_) | Structure::Zonotope(_) => true,
        Structure::Ball(ball) => ball.p == 1.0,
        Structure::Preimage(inner, _) => is_polytopal(inner.as_ref()),
        Structure::Intersection(parts) => parts.iter().all(|part| is_polytopal(part.as_ref())),
        Structure::Lorentz | Structure::Opaque => false,
    }
}

/// Each normal over its limit.
fn poles(polytope: &Polytope) -> Matrix {
    polytope.normals().map_with_location(|_, facet, entry| entry / polytope.limits()[facet])
}

fn of_simplex(vertices: Matrix) -> f64 {
    let dim = vertices.nrows();
    let edge = |axis, vertex: usize| vertices[(axis, vertex + 1)] - vertices[(axis, 0)];
    log_determinant(&Matrix::from_fn(dim, dim, edge)) - lgamma(dim as f64 + 1.0)
}

fn of_simplex_by_facets(simplex: &Polytope) -> Option<f64> {
    let dim = simplex.dim();
    let mut planes = simplex.normals().clone().insert_row(dim, 0.0);
    planes.set_row(dim, &-simplex.limits().transpose());
    // Each row of the inverse is a vertex, with a 1 appended, over its height.
    let inverse = inverse(&planes);
    let vertex = |axis, vertex| inverse[(vertex, axis)] / inverse[(vertex, dim)];
    Some(of_simplex(Matrix::from_fn(dim, dim + 1, vertex))).filter(|log| log.is_finite())
}

/// The sum over the parallelepipeds that tile it (Shephard 1974).
fn of_zonotope(generators: &Matrix, run: &Run) -> Result<Option<f64>> {
    let dim = generators.nrows();
    let Some(tiles) = subsets(generators, dim) else { return Ok(None) };
    let mut total = Tally::default();
    for tile in tiles {
        run.check()?;
        total.merge(Tally::of(log_determinant(&tile)));
    }
    Ok(Some(dim as f64 * 2f64.ln() + total.log_sum()))
}

/// Each `dim - 1` generators span a pair of facets. Dependent ones give an arbitrary normal, whose
/// planes still only touch.
fn zonotope_facets(generators: &Matrix, run: &Run) -> Result<Option<Polytope>> {
    let dim = generators.nrows();
    let Some(spans) = subsets(generators, dim - 1) else { return Ok(None) };
    let mut normals = Vec::new();
    let mut limits = Vec::new();
    for span in spans {
        run.check()?;
        let axes = span.resize_horizontally(dim, 0.0).qr().q();
        let normal = axes.column(dim - 1);
        let reach = generators.tr_mul(&normal).abs().sum();
        normals.extend([normal.into_owned(), -normal]);
        limits.extend([reach, reach]);
    }
    Ok(Some(Polytope::new(Matrix::from_columns(&normals), Vector::from_vec(limits))))
}

/// Every choice of that many columns; `None` if there are too many.
fn subsets(generators: &Matrix, size: usize) -> Option<impl Iterator<Item = Matrix>> {
    let (dim, count) = generators.shape();
    let log_factorial = |n: usize| lgamma(n as f64 + 1.0);
    let choices = (log_factorial(count) - log_factorial(size) - log_factorial(count - size)).exp();
    let is_quick = count == size || choices * dim.max(4).pow(2) as f64 <= MAX_ZONOTOPE_ENTRIES;
    is_quick.then(|| (0..count).combinations(size).map(|chosen| generators.select_columns(&chosen)))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::body::{Hull, Intersection, Preimage, Zonotope};
    use crate::numeric::map::Map;
    use crate::presolve::Newton;

    fn volume(body: impl Oracle) -> Option<f64> {
        let tools = Tools { presolve: &Newton, hulls: None };
        let found = tools.log_volume(&body, Exact::IfCheap, &Run::new(1)).unwrap();
        found.map(|log| (log.exp() * 1e9).round() / 1e9)
    }

    #[test]
    fn closed_forms() {
        let plane = |entries: &[f64]| Matrix::from_column_slice(2, entries.len() / 2, entries);
        let three = plane(&[-1.0, 0.0, 0.0, -1.0, 1.0, 1.0]);
        assert_eq!(volume(Polytope::cube(3)), Some(8.0));
        assert_eq!(volume(Polytope::new(three.clone(), Vector::repeat(3, 1.0))), Some(4.5));
        assert_eq!(
            volume(Hull::new(plane(&[-1.0, -1.0, 2.0, -1.0, -1.0, 2.0, 2.0, -1.0]))),
            Some(4.5)
        );
        assert_eq!(volume(Zonotope::new(three)), Some(12.0));
        let diamond = Arc::new(UnitBall::new(2, 1.0).unwrap());
        assert_eq!(volume(Preimage::new(diamond, Map::scaling(2, 0.5))), Some(8.0));
    }

    #[test]
    fn parts_are_intersected_by_their_facets() {
        let square = Arc::new(Zonotope::new(Matrix::identity(2, 2)));
        let with = |p| {
            let ball = Preimage::new(Arc::new(UnitBall::new(2, p).unwrap()), Map::scaling(2, 0.1));
            volume(Intersection::new(vec![square.clone(), Arc::new(ball)]))
        };
        let tools = Tools { presolve: &Newton, hulls: None };
        let facets = tools.facets(square.as_ref(), 0, &Run::new(1)).unwrap().unwrap();
        assert_eq!(volume(facets), Some(4.0));
        assert_eq!(with(2.0), None);
    }
}
