//! Brings a problem into near-isotropic position, by the means that the planner picks.

use super::choice::{RoundingPlan, rounding};
use super::problem::{Problem, kept};
use crate::body::Structure;
use crate::density::{Density, Quadratic};
use crate::numeric::map::Map;
use crate::rounding::covariance::Isotropic;
use crate::rounding::propagation::RoundPolytope;
use crate::{Matrix, Result, Run, Vector};

/// Whether a body is held to be convex.
#[derive(Clone, Copy, PartialEq)]
pub enum Convexity {
    Required,
    Optional,
}

/// A problem in near-isotropic position about the origin.
pub struct Round {
    pub problem: Problem,
    /// From these coordinates to those in which the last step of rounding began.
    pub frame: Map,
    /// Places for chains to start, one a column.
    pub points: Matrix,
    /// For Metropolis steps.
    pub step_size: f64,
    /// The questions that rounding put to the body.
    pub queries: f64,
}

impl Problem {
    /// Of a polytope under a uniform or exponential density, by expectation propagation.
    pub(super) fn fit(&self, run: &Run) -> Result<&RoundPolytope> {
        let slope = || match self.target.density.as_quadratic() {
            Some(Quadratic::Linear { slope }) => slope.clone(),
            _ => Vector::zeros(self.dim()),
        };
        kept(&self.kept.fit, || RoundPolytope::new(self.polytope(), slope(), run))
    }

    pub fn round(&self, convexity: Convexity, run: &Run) -> Result<&Round> {
        self.require_finite()?;
        let cell = match convexity {
            Convexity::Required => &self.kept.round,
            Convexity::Optional => &self.kept.round_without_convexity,
        };
        let fitted = || Ok::<_, crate::Error>(Map::from(self.fit(run)?.frame.clone()));
        let make = || match rounding(self.outline()) {
            RoundingPlan::Fit => self.round_by(fitted()?, run),
            RoundingPlan::ClosedForm => self.round_by(self.frame_of_ball(run)?, run),
            RoundingPlan::Samples => self.round_by_samples(convexity, run),
            RoundingPlan::FitThenSamples => {
                self.seen_through(&fitted()?, run)?.round_by_samples(convexity, run)
            }
            RoundingPlan::SamplesOnCone => self.on_cone(run)?.round_by_samples(convexity, run),
        };
        Ok(kept(cell, || make().map(Box::new))?)
    }

    fn round_by(&self, frame: Map, run: &Run) -> Result<Round> {
        Ok(Round {
            problem: self.seen_through(&frame, run)?,
            frame,
            points: Matrix::zeros(self.dim(), 1),
            step_size: 2.0 / self.dim() as f64,
            queries: 0.0,
        })
    }

    pub(super) fn round_by_samples(&self, convexity: Convexity, run: &Run) -> Result<Round> {
        let is_convex = convexity == Convexity::Required;
        let Isotropic { frame, points, step_size, queries } =
            Isotropic::new(&self.target, self.start.as_slice(), is_convex, run)?;
        Ok(Round { points, step_size, queries, ..self.round_by(frame.into(), run)? })
    }

    fn frame_of_ball(&self, run: &Run) -> Result<Map> {
        let (Structure::Ball(ball), onto) = self.target.body.as_copy() else {
            unreachable!("the plan is for a ball")
        };
        let scaling = Map::scaling(self.dim(), ball.deviation());
        onto.map_or(Ok(scaling.clone()), |onto| onto.inverse()?.after(&scaling, run))
    }
}
