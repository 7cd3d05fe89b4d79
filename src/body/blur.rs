//! Whether double precision resolves a region of a body.
//!
//! A membership test errs in a thin layer at the boundary, through rounding or through an allowance
//! for it. The share of a region's mass in that layer bounds the relative error of any result. It
//! is too small to count with a few points, so they are counted in a thicker layer.

use super::Oracle;
use crate::{Error, Result};

/// The layer in which points are counted is this many times as thick as the one that errs.
pub const MAGNIFICATION: f64 = 100.0;
/// With this share of the points in the thick layer, results err by a little over 1e-3.
const MAX_SHARE: f64 = 0.125;

/// Refuses a region, given by some of its points, that lies too much in the body's blurred layer.
pub fn require_resolved(body: &dyn Oracle, points: &[f64]) -> Result<()> {
    let mut blurred = vec![false; points.len() / body.dim()];
    body.mark_blurred(points, &mut blurred)?;
    let count = blurred.iter().filter(|blurred| **blurred).count();
    if count as f64 <= MAX_SHARE * blurred.len() as f64 {
        return Ok(());
    }
    Err(Error::Invalid(
        "the region to measure or sample lies at a body's boundary, and is too thin for double \
         precision to place that boundary; describe the body near the region alone, in \
         coordinates that are centred there"
            .into(),
    ))
}

/// Marks for a body around the origin whose test errs by that share of a point's length.
pub fn mark_radially(
    body: &dyn Oracle,
    error: f64,
    points: &[f64],
    blurred: &mut [bool],
) -> Result<()> {
    let moved: Vec<f64> = points.iter().map(|x| x * (1.0 + MAGNIFICATION * error)).collect();
    mark_outside(body, &moved, blurred)
}

/// Marks for a body whose only error is the rounding of the points' coordinates.
pub fn mark_by_rounding<B: Oracle + ?Sized>(
    body: &B,
    points: &[f64],
    blurred: &mut [bool],
) -> Result<()> {
    let dim = body.dim();
    let step = MAGNIFICATION * f64::EPSILON / 2.0;
    // Tests may be expensive, so only coordinates that have lost half their digits are moved.
    let is_narrow = |&axis: &usize| {
        let is_near = |x: &f64| (x - points[axis]).abs() < f64::EPSILON.sqrt() * x.abs();
        points.iter().skip(axis).step_by(dim).all(is_near)
    };
    for axis in (0..dim).filter(is_narrow) {
        for factor in [1.0 - step, 1.0 + step] {
            let mut moved = points.to_vec();
            moved.iter_mut().skip(axis).step_by(dim).for_each(|x| *x *= factor);
            mark_outside(body, &moved, blurred)?;
        }
    }
    Ok(())
}

fn mark_outside<B: Oracle + ?Sized>(body: &B, points: &[f64], marks: &mut [bool]) -> Result<()> {
    let mut inside = vec![false; marks.len()];
    body.contains_each(points, &mut inside)?;
    marks.iter_mut().zip(inside).for_each(|(mark, inside)| *mark |= !inside);
    Ok(())
}
