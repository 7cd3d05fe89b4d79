//! Whether a round target has more mass in a small region than a walk can find: at a pole on the
//! boundary, or in a narrow peak on top of a broad one.

use crate::density::Target;
use crate::numeric::linalg::column;
use crate::numeric::simd::dot;
use crate::numeric::statistics::mean_and_variance;
use crate::{Error, Matrix, Result, Run, Vector};

/// A pole's power is read between these shares of the way from the boundary to the origin.
const GAPS: [f64; 2] = [1e-6, 1e-9];
/// Under a lower power than this, intervals cover too seldom: the walk misses the mass nearest to the pole.
const STEEPEST_POLE: f64 = -0.55;
const INFINITE_POLE: f64 = -0.999;
/// A pole is not sought where the log density is this far below the usual, plus the dimension.
const DEPTH: f64 = 40.0;

/// The climb to a peak shrinks its points by this factor at each step, to about 1e-5 in all.
const SHRINKING: f64 = 0.6;
const CLIMBING_STEPS: i32 = 22;
/// It goes on from the mean of the highest one in this many of them.
const SELECTION: usize = 4;
/// A log-concave density peaks at most `n` above its mean log (Bobkov and Madiman 2011). A peak is
/// foreign to the rest if it is this much higher still.
const FOREIGN: f64 = 2.0;
/// It counts if the log of its rough share of the mass is above this.
const LEAST_LOG_SHARE: f64 = -7.0;

/// Whether a climb finds a peak that is too high to belong to the distribution of the points, and that holds
/// some of the mass. `height` is their mean log density.
pub fn has_foreign_peak(target: &Target, points: &Matrix, height: f64, run: &Run) -> Result<bool> {
    let dim = target.dim() as f64;
    let mut center = Vector::zeros(target.dim());
    for step in 1..=CLIMBING_STEPS {
        let scale = SHRINKING.powi(step);
        let mut near = points * scale;
        near.column_iter_mut().for_each(|mut point| point += &center);
        let logs = target.logs(near.as_slice(), run)?;
        let mut highest: Vec<usize> =
            (0..logs.len()).filter(|&point| logs[point].is_finite()).collect();
        highest.sort_by(|&a, &b| logs[b].total_cmp(&logs[a]));
        highest.truncate(logs.len() / SELECTION);
        if highest.is_empty() {
            continue;
        }
        center = near.select_columns(&highest).column_mean();
        let rise = mean_and_variance(highest.iter().map(|&point| logs[point])).0 - height;
        if rise > dim + FOREIGN && rise + dim * scale.ln() > LEAST_LOG_SHARE {
            return Ok(true);
        }
    }
    Ok(false)
}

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
