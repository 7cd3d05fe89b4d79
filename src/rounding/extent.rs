//! How far a body reaches along the axes, by membership tests alone.

use crate::body::{Oracle, ask};
use crate::{Error, Result, Run, Vector};

/// Searches move by this factor until they have crossed the boundary.
const GALLOP: f64 = 16.0;
/// A reach beyond this is taken as infinite; its fourth power is still finite.
const FARTHEST: f64 = 1e60;
/// A reach below this is taken as zero.
const NEAREST: f64 = 1e-60;

/// The factor within which a reach is measured, where a radius is wanted.
const FINE: f64 = 1.01;
/// A new centre must have this much more room.
const WORTH_MOVING: f64 = 1.05;

/// Distances that are inside the body, in each of the `2n` directions.
pub struct Extents {
    /// Up and down along each axis in turn.
    pub reaches: Vec<f64>,
    /// The membership tests that it took.
    pub queries: usize,
}

impl Extents {
    /// Measures from `center` to within a factor of `ratio`, but no further than `enough`.
    pub fn new(
        body: &dyn Oracle,
        center: &[f64],
        ratio: f64,
        enough: f64,
        run: &Run,
    ) -> Result<Self> {
        let dim = body.dim();
        if !body.contains(center)? {
            return Err(Error::Invalid("interior_point is outside the body".into()));
        }
        let mut inner = vec![0.0; 2 * dim];
        let mut outer = vec![f64::INFINITY; 2 * dim];
        let mut queries = 1;
        loop {
            let is_open = |&ray: &usize| outer[ray] > ratio * inner[ray] && inner[ray] < enough;
            let open: Vec<usize> = (0..2 * dim).filter(is_open).collect();
            if open.is_empty() {
                return Ok(Self { reaches: inner, queries });
            }
            let mut points = center.repeat(open.len());
            let mut distances = Vec::new();
            for (&ray, point) in open.iter().zip(points.chunks_exact_mut(dim)) {
                let axis = ray / 2;
                let sign = [1.0, -1.0][ray % 2];
                let distance = match (inner[ray] > 0.0, outer[ray].is_finite()) {
                    // The first try must change a large coordinate by more than its rounding.
                    (false, false) => (1e-6 * center[axis].abs()).max(1.0),
                    (false, true) => outer[ray] / GALLOP,
                    (true, false) => inner[ray] * GALLOP,
                    (true, true) => (inner[ray] * outer[ray]).sqrt(),
                };
                let way = if sign > 0.0 { "increases" } else { "decreases" };
                if distance > FARTHEST {
                    return Err(Error::Unbounded(format!(
                        "the body is unbounded as coordinate {axis} {way}, or reaches beyond the \
                         limit of {FARTHEST:e}; if it is only large, give it in larger units"
                    )));
                }
                if distance < NEAREST {
                    return Err(Error::Invalid(format!(
                        "the body is left within the limit of {NEAREST:e} as coordinate {axis} \
                         {way}: interior_point is on the boundary, or the body is flat; if it is \
                         only small, give it in smaller units"
                    )));
                }
                if distance < 8.0 * f64::EPSILON * center[axis].abs() {
                    return Err(Error::Invalid(format!(
                        "interior_point is on the boundary, or the body is flat, or too thin for \
                         double precision so far from the origin: it is left as soon as \
                         coordinate {axis} {way}"
                    )));
                }
                point[axis] += sign * distance;
                distances.push(distance);
            }
            let mut inside = vec![false; open.len()];
            ask(body, &points, &mut inside, run)?;
            queries += open.len();
            for ((ray, distance), inside) in open.into_iter().zip(distances).zip(inside) {
                *(if inside { &mut inner[ray] } else { &mut outer[ray] }) = distance;
            }
        }
    }

    /// The radius of a ball inside the hull of the points reached, and so inside a convex body.
    pub fn inner_radius(&self) -> f64 {
        let nearer = self.reaches.as_chunks::<2>().0.iter().map(|pair| pair[0].min(pair[1]));
        nearer.map(|reach| reach.powi(-2)).sum::<f64>().powf(-0.5)
    }
}

/// The radius of a ball around the origin that certainly lies in the body, and the queries spent.
pub fn inner_radius(body: &dyn Oracle, run: &Run) -> Result<(f64, usize)> {
    if let Some(polytope) = body.as_polytope() {
        return Ok((polytope.inner_radius(), 0));
    }
    let extents = Extents::new(body, &vec![0.0; body.dim()], FINE, f64::INFINITY, run)?;
    Ok((extents.inner_radius(), extents.queries))
}

/// A point near the origin with more room around it, found along the axes.
/// The search is local, so it suits sets that are not convex too.
pub fn roomier_center(body: &dyn Oracle, run: &Run) -> Result<Vector> {
    let mut center = Vector::zeros(body.dim());
    let measure = |center: &Vector| Extents::new(body, center.as_slice(), FINE, f64::INFINITY, run);
    let mut extents = measure(&center)?;
    let mut step = 1.0;
    // In a convex body a step of `1 / dim` stays inside, so much shorter ones are not tried.
    while step * body.dim() as f64 > 0.25 {
        let to_middle = |axis: usize, _| {
            step * (extents.reaches[2 * axis] - extents.reaches[2 * axis + 1]) / 2.0
        };
        let moved = &center + Vector::from_fn(body.dim(), to_middle);
        match measure(&moved) {
            Ok(found) if found.inner_radius() > WORTH_MOVING * extents.inner_radius() => {
                (center, extents) = (moved, found)
            }
            Ok(_) | Err(Error::Invalid(_)) => step /= 2.0,
            Err(error) => return Err(error),
        }
    }
    Ok(center)
}
