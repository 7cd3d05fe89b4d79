//! A prepared problem: what the presolve hands to the planner.

use std::sync::OnceLock;

use super::choice::{BodyKind, DensityKind, Outline};
use super::enclosed::Searched;
use super::round::{Guided, Round};
use super::walled::RoundWalled;
use crate::body::{Polytope, Structure, UnitBall, Walled};
use crate::density::{Density, Quadratic, Target};
use crate::numeric::map::Map;
use crate::rounding::propagation::RoundPolytope;
use crate::walk::rejection::{Plain, Rejection};
use crate::{Error, Result, Run, Vector};

/// A body and its density, in full-dimensional coordinates of about their own scale.
pub struct Problem {
    pub target: Target,
    /// An interior point. For a polytope it is the origin.
    pub start: Vector,
    /// The map to the user's coordinates.
    pub output: Map,
    /// The log of the factor by which an integral in these coordinates falls short of the user's.
    pub log_jacobian: f64,
    /// Why a polytope is unbounded. Other bodies show that when they are rounded.
    pub unbounded_cause: Option<String>,
    /// The density, if it is one that can be drawn from. Its integral is then taken to be 1.
    pub plain: Option<Plain>,
    pub(super) kept: Kept,
}

/// Preparation that later calls share. None of it depends on a call's seed.
#[derive(Default)]
pub(super) struct Kept {
    pub fit: OnceLock<RoundPolytope>,
    pub round: OnceLock<Box<Round>>,
    /// For the grid walk, which takes a set that is not convex.
    pub round_without_convexity: OnceLock<Box<Round>>,
    pub searched: OnceLock<Box<Searched>>,
    pub walled: OnceLock<Option<RoundWalled>>,
    pub guided: OnceLock<Box<Guided>>,
    pub rejection: OnceLock<Option<Rejection>>,
    pub cheap_log_volume: OnceLock<Option<f64>>,
    pub possible_log_volume: OnceLock<Option<f64>>,
}

/// The cell's value, made if there is none. No lock is held meanwhile, since `make` may wait for the
/// caller's own code; two threads that both make it agree.
pub(super) fn kept<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Problem {
    /// The problem whose coordinates are the user's own.
    pub fn new(target: Target, start: Vector) -> Self {
        let output = Map::identity(target.dim());
        Self::with_output(target, start, output, 0.0, None)
    }

    pub fn with_output(
        target: Target,
        start: Vector,
        output: Map,
        log_jacobian: f64,
        unbounded_cause: Option<String>,
    ) -> Self {
        Self {
            target,
            start,
            output,
            log_jacobian,
            unbounded_cause,
            plain: None,
            kept: Kept::default(),
        }
    }

    pub fn dim(&self) -> usize {
        self.target.dim()
    }

    pub fn outline(&self) -> Outline {
        let shape = self.target.body.as_ref();
        let body = match shape.as_copy().0 {
            _ if self.dim() == 0 => BodyKind::Point,
            Structure::Polytope(_) if shape.as_polytope().is_some() => BodyKind::Polytope,
            Structure::Ball(_) => BodyKind::Ball,
            Structure::Zonotope(_) => BodyKind::Zonotope,
            _ if shape.tracer().is_some() => BodyKind::Traced,
            _ => BodyKind::Tested,
        };
        let density = match self.target.density.as_quadratic() {
            Some(Quadratic::Constant) => DensityKind::Uniform,
            Some(Quadratic::Linear { .. }) => DensityKind::Exponential,
            Some(Quadratic::Elliptical { df, .. }) => DensityKind::Elliptical { df },
            Some(Quadratic::Squares { .. }) => DensityKind::Squares,
            None => DensityKind::Other,
        };
        let has_walls =
            matches!(body, BodyKind::Ball | BodyKind::Traced) && Walled::describes(shape);
        Outline { body, density, has_walls, is_unbounded: self.unbounded_cause.is_some() }
    }

    /// # Panics
    /// If the outline names another kind of body.
    pub(super) fn polytope(&self) -> &Polytope {
        self.target.body.as_polytope().expect("the plan is for a polytope")
    }

    /// The ball that the body is a copy of, and the map from it.
    ///
    /// # Panics
    /// If the outline names another kind of body.
    pub(super) fn as_ball(&self) -> Result<(UnitBall, Map)> {
        let (Structure::Ball(ball), onto) = self.target.body.as_copy() else {
            unreachable!("the plan is for a ball")
        };
        Ok((ball, onto.map_or_else(|| Ok(Map::identity(self.dim())), Map::inverse)?))
    }

    /// Refuses a polytope of infinite volume.
    pub fn require_finite(&self) -> Result<()> {
        match &self.unbounded_cause {
            Some(cause) if self.target.density.is_uniform() => {
                Err(Error::Unbounded(format!("the body is unbounded: {cause}")))
            }
            _ => Ok(()),
        }
    }

    /// The same problem in the coordinates that a square map leads from, whose origin is interior.
    pub fn seen_through(&self, frame: &Map, run: &Run) -> Result<Self> {
        Ok(Self::with_output(
            self.target.pull_back(frame, run)?,
            Vector::zeros(self.dim()),
            self.output.after(frame, run)?,
            self.log_jacobian + frame.log_determinant(),
            self.unbounded_cause.clone(),
        ))
    }

    /// For a Student t, the problem on the cone. Its output gives `(s · x, s)` for the user's point `x`.
    pub(super) fn on_cone(&self, run: &Run) -> Result<Self> {
        let output = self.output.homogeneous(1.0);
        let target = self.target.on_cone(run)?;
        Ok(Self::with_output(target, self.start.push(1.0), output, self.log_jacobian, None))
    }
}

/// `None` for a refusal, which leaves the call to another method.
pub(super) fn if_possible<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(crate::Error::Invalid(_) | crate::Error::NotSparse(_)) => Ok(None),
        other => other.map(Some),
    }
}
