//! Whether a round target has more mass at a pole on the boundary than a walk can find.

use crate::density::Target;
use crate::numeric::linalg::column;
use crate::numeric::simd::dot;
use crate::{Error, Matrix, Result, Run};

/// A pole's power is read between these shares of the way from the boundary to the origin.
const GAPS: [f64; 2] = [1e-6, 1e-9];
/// Under a lower power than this, intervals cover too seldom: the walk misses the mass nearest to the pole.
const STEEPEST_POLE: f64 = -0.55;
const INFINITE_POLE: f64 = -0.999;
/// A pole is not sought where the log density is this far below the usual, plus the dimension.
const DEPTH: f64 = 40.0;

/// Whether any poles on the boundary are mild enough. Refuses one of infinite mass.
pub fn has_mild_poles(target: &Target, points: &Matrix, height: f64, run: &Run) -> Result<bool> {
    let Some(mut tracer) = target.body.tracer() else { return Ok(true) };
    let origin = vec![0.0; target.dim()];
    let mut normal = origin.clone();
    // In a round target a far boundary has no mass, and the density might overflow there.
    let farthest = DEPTH + target.dim() as f64;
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
    let least_log = height - farthest;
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
