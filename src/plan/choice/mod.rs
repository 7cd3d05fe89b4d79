//! The choices of method, as pure functions. Nothing here sees a matrix, a random number or a clock.
//!
//! A plan that is chosen may still decline, once its own rule, fit or pilot has run.

pub mod boxes;
pub mod field;
pub mod measure;
pub mod race;
pub mod sparse;
pub mod walk;

use serde::{Deserialize, Serialize};

use crate::estimate::Method;

/// What the caller says about the method of an estimate.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    /// `None` for whichever is fastest.
    pub method: Option<Method>,
    /// Whether to look for closed forms, independent blocks and common factors. Benchmarks turn this off.
    pub shortcuts: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { method: None, shortcuts: true }
    }
}

impl Options {
    /// A method that is asked for gets the whole problem.
    pub fn takes_shortcuts(self) -> bool {
        self.method.is_none() && self.shortcuts
    }
}

/// All that a choice may know of a problem.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    pub body: BodyKind,
    pub density: DensityKind,
    /// Whether a curved body is made of facets, ellipsoids, round cones and balls of the 1-norm alone.
    pub has_walls: bool,
    /// Only a polytope is ever known to be unbounded.
    pub is_unbounded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BodyKind {
    Point,
    Polytope,
    /// An affine copy of the ball of a p-norm.
    Ball,
    /// An affine copy of one.
    Zonotope,
    /// Any other body that gives chords and normals.
    Traced,
    /// A body with a part that is known by membership alone.
    Tested,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DensityKind {
    Uniform,
    Exponential,
    /// A Gaussian if `df` is infinite.
    Elliptical {
        df: f64,
    },
    /// A Gaussian in some directions, and flat in the others.
    Squares,
    Other,
}

impl DensityKind {
    pub const GAUSSIAN: Self = Self::Elliptical { df: f64::INFINITY };
}

/// How a body and its density are made round for a walk that needs only chords or membership.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RoundingPlan {
    /// By expectation propagation.
    Fit,
    /// By the known covariance of a ball.
    ClosedForm,
    /// By the covariance of samples.
    Samples,
    /// The same, from the coordinates of a fit.
    FitThenSamples,
    /// The same, on the cone over the body.
    SamplesOnCone,
}

pub fn rounding(outline: Outline) -> RoundingPlan {
    match (outline.body, outline.density) {
        (BodyKind::Polytope, DensityKind::Uniform) => RoundingPlan::Fit,
        (BodyKind::Ball, DensityKind::Uniform) => RoundingPlan::ClosedForm,
        (BodyKind::Polytope, DensityKind::Exponential) => RoundingPlan::FitThenSamples,
        (_, DensityKind::Elliptical { df }) if df.is_finite() => RoundingPlan::SamplesOnCone,
        _ => RoundingPlan::Samples,
    }
}

#[cfg(test)]
mod tests {
    use super::BodyKind::*;
    use super::DensityKind::*;
    use super::*;

    pub const GAUSSIAN: DensityKind = DensityKind::GAUSSIAN;

    pub fn bounded(body: BodyKind, density: DensityKind) -> Outline {
        Outline { body, density, has_walls: false, is_unbounded: false }
    }

    pub fn walled(body: BodyKind, density: DensityKind) -> Outline {
        Outline { has_walls: true, ..bounded(body, density) }
    }

    #[test]
    fn roundings() {
        for (body, density, expected) in [
            (Polytope, Uniform, RoundingPlan::Fit),
            (Polytope, Exponential, RoundingPlan::FitThenSamples),
            (Ball, Uniform, RoundingPlan::ClosedForm),
            (Ball, GAUSSIAN, RoundingPlan::Samples),
            (Traced, Uniform, RoundingPlan::Samples),
            (Tested, Elliptical { df: 4.0 }, RoundingPlan::SamplesOnCone),
        ] {
            assert_eq!(rounding(bounded(body, density)), expected, "{body:?}, {density:?}");
        }
    }
}
