//! Whether a density has more mass at its edges than a walk can reach: in a tail, or at a pole on the
//! boundary. Both are judged along rays from the origin of a round target through its points.

use crate::body::Tracer;
use crate::density::Target;
use crate::numeric::linalg::{column, column_mut};
use crate::numeric::simd::{add_scaled, dot};
use crate::numeric::statistics::median;
use crate::{Error, Matrix, Result, Run};

/// Each look along a tail is this many times farther out than the last.
const GROWTH: f64 = 4.0;
/// A ray is left once its mass for each doubling of the distance has fallen by this much in its log.
const FALLEN: f64 = 3.0;
/// A tail that lasts this many looks is too heavy for the walk, and then all but infinite. That of a
/// Cauchy density lasts 4.
const HEAVY_LOOKS: usize = 7;
const ENDLESS_LOOKS: usize = 16;
/// A ray is turned along the faces that it meets at most this often, in search of an endless one.
const TURNS: usize = 8;
/// A pole's power is read between these shares of the way from the boundary to the origin.
const GAPS: [f64; 2] = [1e-6, 1e-9];
/// Under a lower power than this, the walk misses over 1% of the mass: that nearest to the pole.
const STEEPEST_POLE: f64 = -0.55;
const INFINITE_POLE: f64 = -0.999;
/// A pole is not sought where the log density is this far below the usual, plus the dimension.
const NEGLIGIBLE: f64 = 40.0;

/// The refusal of a density that has no finite mass.
pub fn infinite_mass() -> Error {
    Error::Unbounded(
        "the density has infinite mass, or all but: the body is unbounded in a direction in which \
         the density does not fall, or falls too slowly"
            .into(),
    )
}

/// Whether the tails are light enough. Refuses one of infinite mass.
pub fn has_light_tails(target: &Target, points: &Matrix, run: &Run) -> Result<bool> {
    let mut outer = points.clone();
    // From the usual distance, so that the looks are counted from there.
    let usual = (target.dim() as f64).sqrt();
    outer.column_iter_mut().for_each(|mut point| point *= usual / point.norm().max(1e-9));
    let mut looks = looks_until_fallen(target, &outer, &outer, target.dim(), run)?;
    if let Some(mut tracer) = target.body.tracer() {
        let along_faces = turned_along_faces(tracer.as_mut(), &outer)?;
        looks = looks.max(looks_until_fallen(target, points, &along_faces, 1, run)?);
    }
    if looks == ENDLESS_LOOKS { Err(infinite_mass()) } else { Ok(looks < HEAVY_LOOKS) }
}

/// The mass about a ray that widens in `rank` dimensions is `∫ r^rank f(r) d ln r`, so that must fall.
/// It soon does under light tails, and the density is then not asked about far points, where it might
/// overflow.
fn looks_until_fallen(
    target: &Target,
    starts: &Matrix,
    directions: &Matrix,
    rank: usize,
    run: &Run,
) -> Result<usize> {
    let mut peaks = target.logs(starts.as_slice(), run)?;
    let mut open: Vec<usize> =
        (0..peaks.len()).filter(|&ray| directions.column(ray).norm() > 0.0).collect();
    for look in 1..ENDLESS_LOOKS {
        let distance = GROWTH.powi(look as i32);
        let points =
            starts.select_columns(&open) + directions.select_columns(&open) * (distance - 1.0);
        let mut logs = target.logs(points.as_slice(), run)?.into_iter();
        open.retain(|&ray| {
            let log = logs.next().expect("each ray has a log") + rank as f64 * distance.ln();
            peaks[ray] = peaks[ray].max(log);
            log > peaks[ray] - FALLEN
        });
        if open.is_empty() {
            return Ok(look);
        }
    }
    Ok(ENDLESS_LOOKS)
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

/// Whether any poles on the boundary are mild enough. Refuses one of infinite mass.
pub fn has_mild_poles(
    target: &Target,
    points: &Matrix,
    usual_logs: &[f64],
    run: &Run,
) -> Result<bool> {
    let Some(mut tracer) = target.body.tracer() else { return Ok(true) };
    let origin = vec![0.0; target.dim()];
    let mut normal = origin.clone();
    // In a round target a far boundary has no mass, and the density might overflow there.
    let farthest = NEGLIGIBLE + target.dim() as f64;
    let mut exits = Vec::new();
    for ray in 0..points.ncols() {
        let point = column(points, ray);
        let time = tracer.exit(&origin, point, &mut normal)?;
        if time * dot(point, point).sqrt() < farthest {
            exits.extend(point.iter().map(|x| x * time));
        }
    }
    let logs_at =
        |gap: f64| target.logs(&exits.iter().map(|x| x * (1.0 - gap)).collect::<Vec<_>>(), run);
    let least_log = median(usual_logs) - farthest;
    let pairs =
        logs_at(GAPS[0])?.into_iter().zip(logs_at(GAPS[1])?).filter(|(far, _)| *far > least_log);
    let power =
        pairs.map(|(far, near)| (far - near) / (GAPS[0] / GAPS[1]).ln()).fold(0.0, f64::min);
    if power < INFINITE_POLE {
        return Err(Error::Invalid(format!(
            "the density has infinite mass: at the body's boundary it grows as the distance to the power {power:.2}"
        )));
    }
    Ok(power > STEEPEST_POLE)
}
