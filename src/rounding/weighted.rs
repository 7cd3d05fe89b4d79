//! Rounds a polyhedron together with a Gaussian or Student t, however far apart their scales are.

use super::propagation::RoundPolytope;
use crate::body::{Oracle, Polytope, Walled};
use crate::numeric::affine::Affine;
use crate::{Error, Result, Run};

/// A fit that moves the origin by more deviations than this, widens an axis by more, or leaves the
/// density steeper, has lost too many digits or has stopped short.
const MAX_CHANGE: f64 = 1e9;
/// Refits cannot mend an origin that lies more deviations than this from the given one.
const MAX_DISTANCE: f64 = 1e28;
/// A fit that cannot resolve its centre still gets several times closer to it.
const MAX_REFITS: usize = 100;
/// A density that is too narrow for one fit is approached in steps of this factor in its deviation.
const NARROWING: f64 = 30.0;
/// A Student t's scale is settled when a fit changes its square by less than this factor.
const SETTLED: f64 = 1.3;
const MAX_SCALES: usize = 12;

/// A body around the origin, weighted by a standard density of `whiten(x)`.
#[derive(Clone)]
pub struct Weighted {
    pub body: Walled,
    /// The map to the density's standard coordinates.
    pub whiten: Affine,
    /// The map to the coordinates that were given.
    pub frame: Affine,
}

impl Weighted {
    /// The same in coordinates where it is round under the normal density of `scale · whiten(x)`.
    fn rounded(&self, scale: f64, run: &Run) -> Result<Self> {
        match self.clone().refitted(scale, run) {
            Err(Error::Invalid(_)) => {}
            found => return found,
        }
        // Start where the density is as wide as the body, so that each fit changes little.
        let narrowness = scale * self.whiten.matrix.amax().max(self.whiten.shift.amax());
        let steps = narrowness.min(MAX_DISTANCE).log(NARROWING).ceil().max(1.0) as i32;
        let mut scales = (0..=steps).rev().map(|step| scale / NARROWING.powi(step));
        scales.try_fold(self.clone(), |round, scale| round.refitted(scale, run))
    }

    /// Fits again in each fit's coordinates, until one can be trusted.
    fn refitted(mut self, scale: f64, run: &Run) -> Result<Self> {
        for _ in 0..MAX_REFITS {
            let scaled =
                Affine { matrix: &self.whiten.matrix * scale, shift: &self.whiten.shift * scale };
            let RoundPolytope { frame, slabs, slope, .. } =
                RoundPolytope::weighted(&self.body.polytope, &scaled, run)?;
            self = Self {
                body: slabs.to_polytope().into(),
                whiten: self.whiten.after(&frame, run)?,
                frame: self.frame.after(&frame, run)?,
            };
            let is_lost = |axis: usize| {
                self.frame.shift[axis].abs() > MAX_DISTANCE * self.frame.matrix.row(axis).norm()
            };
            if (0..slope.len()).any(is_lost) {
                break;
            }
            let is_trusted = |axis: usize| {
                let deviation = frame.matrix.row(axis).norm();
                let changes = [frame.shift[axis] / deviation, deviation, slope[axis]];
                changes.iter().all(|change| change.abs() < MAX_CHANGE)
            };
            if (0..slope.len()).all(is_trusted) {
                return Ok(self);
            }
        }
        Err(Error::ill_conditioned())
    }
}

/// Rounds for the Gaussian that a Student t is at its usual scale, and returns that scale's square,
/// which is 1 if `df` is infinite. The origin must be interior.
pub fn round_at_usual_scale(
    polytope: &Polytope,
    whiten: &Affine,
    df: f64,
    run: &Run,
) -> Result<(Weighted, f64)> {
    let frame = Affine::scaling(polytope.dim(), 1.0);
    let given = Weighted { body: polytope.clone().into(), whiten: whiten.clone(), frame };
    let mut round = given.rounded(1.0, run)?;
    let mut squared_scale = 1.0;
    for _ in 0..if df.is_finite() { MAX_SCALES } else { 0 } {
        // At the usual scale s² (df + E|image|²) = df + rows, and s² times the variance hardly changes.
        let variance = round.whiten.matrix.norm_squared();
        let pinned = (whiten.shift.len() as f64 - squared_scale * variance).max(0.0);
        let next = (df + pinned) / (df + round.whiten.shift.norm_squared());
        if (next / squared_scale).ln().abs() < SETTLED.ln() {
            break;
        }
        squared_scale = next;
        round = given.rounded(squared_scale.sqrt(), run)?;
    }
    Ok((round, squared_scale))
}
