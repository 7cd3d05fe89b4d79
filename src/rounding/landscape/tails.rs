//! Whether a round target has more mass far out than a walk can reach.
//!
//! The mass about a ray that widens in `rank` dimensions is `∫ r^rank f(r) d ln r`, so that integrand
//! must fall, and soon. Under light tails it does, and the density is then not asked about far points,
//! where it might overflow.

use crate::body::Tracer;
use crate::density::Target;
use crate::numeric::linalg::column_mut;
use crate::numeric::simd::{add_scaled, dot};
use crate::{Error, Matrix, Result, Run};

/// The first look along a ray is this many times as far out as is usual, and each later one twice that.
const FIRST_DISTANCE: f64 = 1.5;
const LOOKS: i32 = 30;
/// A ray is left once the log of the integrand is this far below its peak.
const FALLEN: f64 = 25.0;
/// At the last look, a ray whose integrand has fallen by less than this since the one before is endless.
const STILL_FALLING: f64 = 0.03;
/// From each distance on, the most of its peak that the integrand may keep, on average over a bundle.
/// The first refuses a Cauchy density in a narrow body. The second refuses a Student t with 3 degrees
/// of freedom, and in one dimension often with 5.
const ALLOWED: [(f64, f64); 2] = [(12.0, 1e-2), (24.0, 2e-5)];
/// A ray is turned along the faces that it meets at most this often, in search of an endless one.
const TURNS: usize = 8;

/// The refusal of a density that has no finite mass.
pub fn infinite_mass() -> Error {
    Error::Unbounded(
        "the density has infinite mass, or all but: the body is unbounded in a direction in which \
         the density does not fall, or falls too slowly"
            .into(),
    )
}

/// Rays from the target's points, which are one step out along them.
struct Rays<'a> {
    points: &'a Matrix,
    /// One a column; 0 for no ray.
    steps: Matrix,
    rank: usize,
    /// The rays take turns among this many bundles, each of which is judged by itself.
    bundles: usize,
}

/// Whether the tails are light enough: outwards, along the `axes`, and along the body's faces.
/// Refuses one of infinite mass.
pub fn has_light_tails(target: &Target, points: &Matrix, axes: &Matrix, run: &Run) -> Result<bool> {
    let (dim, count) = points.shape();
    let outwards = with_length((dim as f64).sqrt(), points.clone());
    let on_axis = |row: usize, ray: usize| [1.0, -1.0][ray / dim % 2] * axes[(row, ray % dim)];
    let mut all = vec![
        Rays { points: &outwards, steps: outwards.clone(), rank: dim, bundles: 1 },
        Rays {
            points,
            steps: with_length(1.0, Matrix::from_fn(dim, count, on_axis)),
            rank: 1,
            bundles: dim,
        },
    ];
    if let Some(mut tracer) = target.body.tracer() {
        let steps = with_length(1.0, turned_along_faces(tracer.as_mut(), &outwards)?);
        all.push(Rays { points, steps, rank: 1, bundles: 1 });
    }
    all.iter().try_fold(true, |is_light, rays| Ok(rays.fall_soon(target, run)? && is_light))
}

fn with_length(length: f64, mut vectors: Matrix) -> Matrix {
    for mut vector in vectors.column_iter_mut().filter(|vector| vector.norm() > 0.0) {
        vector *= length / vector.norm();
    }
    vectors
}

impl Rays<'_> {
    fn fall_soon(&self, target: &Target, run: &Run) -> Result<bool> {
        let mut latest = target.logs(self.points.as_slice(), run)?;
        let mut peaks = latest.clone();
        let is_ray = |&ray: &usize| peaks[ray].is_finite() && self.steps.column(ray).norm() > 0.0;
        let mut open: Vec<usize> = (0..peaks.len()).filter(is_ray).collect();
        let mut is_soon = true;
        for look in 0..LOOKS {
            let distance = FIRST_DISTANCE * 2f64.powi(look);
            let points = self.points.select_columns(&open)
                + self.steps.select_columns(&open) * (distance - 1.0);
            let logs = match target.logs(points.as_slice(), run) {
                // Far beyond its mass, a density may well overflow to NaN.
                Err(Error::Invalid(_)) if distance >= ALLOWED[0].0 => break,
                logs => logs?,
            };
            let mut kept = vec![0.0; self.bundles];
            for (&ray, log) in open.iter().zip(logs) {
                let log = log + self.rank as f64 * distance.ln();
                if look + 1 == LOOKS && log > latest[ray] - STILL_FALLING {
                    return Err(infinite_mass());
                }
                latest[ray] = log;
                peaks[ray] = peaks[ray].max(log);
                kept[ray % self.bundles] +=
                    (log - peaks[ray]).exp() * self.bundles as f64 / peaks.len() as f64;
            }
            let kept = kept.into_iter().fold(0.0, f64::max);
            is_soon &= ALLOWED.iter().all(|&(from, most)| distance < from || kept <= most);
            open.retain(|&ray| latest[ray] > peaks[ray] - FALLEN);
        }
        Ok(is_soon)
    }
}

/// The points as directions, each less its parts across the faces that it meets. In a strip or a
/// cylinder, only such a direction stays inside.
fn turned_along_faces(tracer: &mut dyn Tracer, points: &Matrix) -> Result<Matrix> {
    /// What is left of a direction beside this share of its length is rounding.
    const ROUNDING: f64 = 1e-6;
    let mut directions = points.clone();
    let origin = vec![0.0; points.nrows()];
    let mut normal = origin.clone();
    for ray in 0..points.ncols() {
        let direction = column_mut(&mut directions, ray);
        for _ in 0..TURNS {
            if dot(direction, direction).sqrt() <= ROUNDING * points.column(ray).norm() {
                direction.fill(0.0);
                break;
            }
            if tracer.exit(&origin, direction, &mut normal)?.is_finite() {
                add_scaled(direction, -dot(direction, &normal) / dot(&normal, &normal), &normal);
            }
        }
    }
    Ok(directions)
}
