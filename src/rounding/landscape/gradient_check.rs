//! The check of a density's gradient against differences.

use crate::density::{Density, Target};
use crate::numeric::linalg::column;
use crate::numeric::random::{Stream, fill_normal};
use crate::numeric::simd::dot;
use crate::{Error, Matrix, Result, Run};

/// The points at which a gradient is checked, and the steps at which differences are taken there.
const CHECKED_POINTS: usize = 12;
const CHECK_STEPS: [f64; 4] = [1e-2, 1e-3, 1e-4, 1e-6];
/// A slope is wrong if it misses by this share of the gradient's length, and by [`MARGIN`] times the
/// gap between the differences at two steps.
const TOLERANCE: f64 = 0.02;
const MARGIN: f64 = 10.0;

/// Refuses a gradient that disagrees with the density at most of the first points.
pub fn check_gradient(
    target: &Target,
    points: &Matrix,
    stream: &mut Stream,
    run: &Run,
) -> Result<()> {
    let points = points.columns(0, CHECKED_POINTS).into_owned();
    let mut given = points.clone();
    if !target.density.gradient_each(points.as_slice(), CHECKED_POINTS, given.as_mut_slice())? {
        return Ok(());
    }
    let mut directions = points.clone();
    fill_normal(stream, directions.as_mut_slice());
    let mut measured = Matrix::zeros(CHECK_STEPS.len(), CHECKED_POINTS);
    for (row, step) in CHECK_STEPS.into_iter().enumerate() {
        let ahead = target.logs((&points + &directions * step).as_slice(), run)?;
        let behind = target.logs((&points - &directions * step).as_slice(), run)?;
        for (point, (ahead, behind)) in ahead.iter().zip(behind).enumerate() {
            measured[(row, point)] = (ahead - behind) / (2.0 * step);
        }
    }
    let ratio_if_wrong = |point: usize| {
        let gradient = column(&given, point);
        let slope = dot(gradient, column(&directions, point));
        contradiction(slope, dot(gradient, gradient).sqrt(), column(&measured, point))
            .map(|by| slope / by)
    };
    let ratios: Vec<f64> = (0..CHECKED_POINTS).filter_map(ratio_if_wrong).collect();
    if 2 * ratios.len() < CHECKED_POINTS {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "the gradient disagrees with the log density: at {} of {CHECKED_POINTS} points its slope in \
         a random direction is not that of differences, but for example {:.3} times as large; check \
         its sign and its terms, or leave it out",
        ratios.len(),
        ratios[0]
    )))
}

/// The slope that differences at successive steps agree on, if none of them bears out the given one.
fn contradiction(slope: f64, gradient_length: f64, differences: &[f64]) -> Option<f64> {
    /// Of a round target. Rounding alone can make up smaller slopes.
    const NEGLIGIBLE: f64 = 1e-6;
    let miss = |difference: f64| (difference - slope).abs();
    let allowed = TOLERANCE * gradient_length + NEGLIGIBLE;
    if differences.iter().any(|&difference| miss(difference) <= allowed) {
        return None;
    }
    // A step that changes no digit of the log shows nothing.
    let is_firm =
        |pair: &&[f64]| pair[1] != 0.0 && MARGIN * (pair[0] - pair[1]).abs() < miss(pair[1]);
    differences.windows(2).find(is_firm).map(|pair| pair[1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_differences_that_agree_contradict_a_slope() {
        for (differences, expected) in [
            ([2.5, 1.01, 0.9], None),
            ([f64::NAN, 2.01, 2.0], Some(2.0)),
            ([3.0, 7.0, -40.0], None),
            ([5.0, 0.0, 0.0], None),
        ] {
            assert_eq!(contradiction(1.0, 1.0, &differences), expected, "{differences:?}");
        }
    }
}
