//! The ellipsoid method (Grötschel, Lovász and Schrijver 1988): certified rounding, and a point
//! that several bodies share.

use crate::body::{Body, Oracle, Tracer, pull_back};
use crate::numeric::affine::Affine;
use crate::numeric::linalg::column;
use crate::numeric::simd::dot;
use crate::run::Phase;
use crate::{Error, Result, Run, Vector};

/// An ellipsoid thinner than this, relative to where it lies, holds no interior.
const THINNEST: f64 = 1e-13;

/// One this thin is no longer cut, and parts this far apart have no point in common.
const MIN_THICKNESS: f64 = 10.0 * THINNEST;
const CLEAR_GAP: f64 = 100.0 * THINNEST;
/// A first ball that proves too small grows by this factor, until this many have been tried.
const GROWTH: f64 = 30.0;
const MAX_BALLS: usize = 8;

/// The image of the unit ball under a map.
struct Ellipsoid(Affine);

impl Ellipsoid {
    /// The ellipsoid's half-width along a normal, in the normal's own units.
    fn half_width(&self, normal: &Vector) -> f64 {
        self.0.matrix.tr_mul(normal).norm()
    }

    /// Shrinks to the least ellipsoid that holds the part with `normal · (x - centre) <= room`.
    /// The cut's depth, `-room / half_width`, must lie between `-1 / dim` and 1.
    fn cut(&mut self, normal: &Vector, room: f64) {
        let n = normal.len() as f64;
        let across = self.0.matrix.tr_mul(normal);
        let depth = -room / across.norm();
        let unit = across.normalize();
        let axis = &self.0.matrix * &unit;
        let along = n * (1.0 - depth) / (n + 1.0);
        let others = if n > 1.0 { n * ((1.0 - depth * depth) / (n * n - 1.0)).sqrt() } else { 1.0 };
        self.0.shift -= (1.0 + n * depth) / (n + 1.0) * &axis;
        self.0.matrix.ger(along - others, &axis, &unit, others);
    }
}

/// A plane that supports the body where the ray from `from` along `direction` leaves it: the time
/// of that exit, and the plane's normal.
fn support(tracer: &mut dyn Tracer, from: &[f64], direction: &[f64]) -> Result<(f64, Vector)> {
    let mut normal = Vector::zeros(from.len());
    Ok((tracer.exit(from, direction, normal.as_mut_slice())?, normal))
}

/// A map, and two radii with `inner · B ⊆ map⁻¹(body) ⊆ outer · B`.
pub struct Sandwich {
    /// From the round coordinates to the body's.
    pub frame: Affine,
    pub inner_radius: f64,
    /// Infinite if none is certified.
    pub outer_radius: f64,
}

/// Rounds a body that has normals by shallow cuts, to radii of 1 and at most `2 n^1.5`. It is quickest if
/// the body is near isotropic position, and the origin must be interior.
pub fn sandwich(body: &Body, run: &Run) -> Result<Sandwich> {
    let n = body.dim() as f64;
    // An isotropic body lies within `n + 1`, and the last ellipsoid may be far larger than it.
    let mut radius = 16.0 * n * n;
    for balls in 0..MAX_BALLS {
        run.report(Phase::new("rounding", balls, "balls"));
        let (ellipsoid, by_axes) = shrink(body.as_ref(), radius, run)?;
        // It holds all of the body that is in the first ball. If it stays clear of that ball's
        // surface then so does the body, being convex.
        if ellipsoid.shift.norm() + ellipsoid.matrix.norm() < radius {
            let inner = pull_back(body, &ellipsoid.clone().into(), run)?
                .as_polytope()
                .map_or(by_axes, |p| p.inner_radius());
            let frame = Affine { matrix: ellipsoid.matrix * inner, shift: ellipsoid.shift };
            return Ok(Sandwich { frame, inner_radius: 1.0, outer_radius: 1.0 / inner });
        }
        radius *= GROWTH;
    }
    Err(Error::Unbounded("the body is unbounded".into()))
}

/// Cuts down a ball until no axis meets the boundary near the centre. Also returns the share of
/// the ellipsoid that the ends of the axes certify to be inside.
fn shrink(body: &dyn Oracle, radius: f64, run: &Run) -> Result<(Affine, f64)> {
    let dim = body.dim();
    let mut tracer = body.tracer().ok_or_else(|| {
        Error::Invalid(
            "the ellipsoid method needs separating planes, which a membership test does not give; \
             use method=\"isotropic\""
                .into(),
        )
    })?;
    let mut ellipsoid = Ellipsoid(Affine::scaling(dim, radius));
    let origin = vec![0.0; dim];
    let mut reaches = vec![0.0; 2 * dim];
    let mut ray = 0;
    let mut clear = 0;
    while clear < 2 * dim {
        run.check()?;
        let center = ellipsoid.0.shift.clone();
        if clear == 0 {
            let (time, normal) = support(tracer.as_mut(), &origin, center.as_slice())?;
            if time <= 1.0 {
                ellipsoid.cut(&normal, (time - 1.0) * normal.dot(&center));
                continue;
            }
        }
        let axis =
            Vector::from_column_slice(column(&ellipsoid.0.matrix, ray / 2)) * [1.0, -1.0][ray % 2];
        let (time, normal) = support(tracer.as_mut(), center.as_slice(), axis.as_slice())?;
        let room = time * normal.dot(&axis);
        if time.is_finite() && room < ellipsoid.half_width(&normal) / (2 * dim) as f64 {
            ellipsoid.cut(&normal, room);
            clear = 0;
        } else {
            reaches[ray] = time;
            clear += 1;
        }
        ray = (ray + 1) % (2 * dim);
    }
    Ok((ellipsoid.0, super::extent::Extents { reaches, queries: 0 }.inner_radius()))
}

/// A point that each part's map sends to the interior of its body, within the ellipsoid `search`.
///
/// Every body must have normals, and hold the origin in its interior.
pub fn common_point(parts: &[(Body, Affine)], search: Affine, run: &Run) -> Result<Vector> {
    let tracers = parts.iter().map(|(body, _)| body.tracer()).collect::<Option<Vec<_>>>();
    let mut tracers =
        tracers.ok_or_else(|| Error::Invalid("every part must have normals".into()))?;
    let mut ellipsoid = Ellipsoid(search);
    loop {
        run.check()?;
        let mut deepest: Option<Separation> = None;
        for ((_, map), tracer) in parts.iter().zip(&mut tracers) {
            if let Some(found) = Separation::find(&ellipsoid, map, tracer.as_mut())?
                && deepest.as_ref().is_none_or(|deepest| found.depth > deepest.depth)
            {
                deepest = Some(found);
            }
        }
        let Some(Separation { normal, room, depth, thickness }) = deepest else {
            return Ok(ellipsoid.0.shift);
        };
        if depth > 1.0 && (depth - 1.0) * thickness > CLEAR_GAP {
            return Err(Error::Empty(
                "the parts of the intersection have no point in common".into(),
            ));
        }
        let can_cut = depth < 1.0 && thickness > MIN_THICKNESS;
        if !can_cut {
            return Err(Error::Flat(
                "the parts of the intersection only touch, or overlap by less than 1e-12 of their \
                 size; to measure or sample what they share, state its equalities with a Polytope"
                    .into(),
            ));
        }
        ellipsoid.cut(&normal, room);
    }
}

/// A plane between the centre of an ellipsoid and a body.
struct Separation {
    /// The body has `normal · (x - centre) <= room`.
    normal: Vector,
    room: f64,
    /// The plane's distance from the centre, in half-widths of the ellipsoid.
    depth: f64,
    /// That half-width, as a share of the centre's height above the body's origin.
    thickness: f64,
}

impl Separation {
    /// `None` if `map` sends the centre to the interior of the tracer's body.
    fn find(ellipsoid: &Ellipsoid, map: &Affine, tracer: &mut dyn Tracer) -> Result<Option<Self>> {
        let image = &map.matrix * &ellipsoid.0.shift + &map.shift;
        let (time, outward) = support(tracer, &vec![0.0; image.len()], image.as_slice())?;
        Ok((time <= 1.0 + THINNEST).then(|| {
            let height = dot(outward.as_slice(), image.as_slice());
            let normal = map.matrix.tr_mul(&outward);
            let room = (time - 1.0).min(0.0) * height;
            let half_width = ellipsoid.half_width(&normal);
            Self { normal, room, depth: -room / half_width, thickness: half_width / height }
        }))
    }
}
