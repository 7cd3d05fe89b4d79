//! Brings a problem into near-isotropic position, by the means that the planner picks.

use std::sync::OnceLock;

use super::choice::{RoundingPlan, rounding};
use super::problem::{Problem, kept};
use crate::density::{Density, Quadratic, Target};
use crate::numeric::map::Map;
use crate::rounding::covariance::Isotropic;
use crate::rounding::ellipsoid::{self, Sandwich};
use crate::rounding::extent;
use crate::rounding::landscape::{Landscape, Start};
use crate::rounding::propagation::RoundPolytope;
use crate::{Error, Matrix, Result, Run, Vector};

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

impl Round {
    /// Of a problem that is in that position already.
    pub(super) fn as_it_is(problem: Problem) -> Self {
        let dim = problem.dim();
        let points = Matrix::zeros(dim, 1);
        Self {
            problem,
            frame: Map::identity(dim),
            points,
            step_size: 2.0 / dim as f64,
            queries: 0.0,
        }
    }
}

/// A problem under any density, in the round coordinates of its heaviest mode.
pub struct Guided {
    pub problem: Problem,
    pub landscape: Landscape,
    /// For each mode, whether the walk mixes within its part.
    pub(super) mixes: Vec<OnceLock<bool>>,
}

impl Problem {
    pub fn guided(&self, run: &Run) -> Result<&Guided> {
        let make = || {
            let landscape = self.landscape(run)?;
            let problem = self.seen_through(&landscape.frame, run)?;
            let mixes = vec![OnceLock::new(); landscape.points.len()];
            Ok(Box::new(Guided { problem, landscape, mixes }))
        };
        Ok(kept(&self.kept.guided, make)?)
    }

    fn landscape(&self, run: &Run) -> Result<Landscape> {
        let mut uniform = Self::new(Target::uniform(self.target.body.clone()), self.start.clone());
        uniform.unbounded_cause = self.unbounded_cause.clone();
        if uniform.outline().has_walls {
            let points = &Matrix::zeros(self.dim(), 1);
            let start = uniform.walled_fit(run)?.map_or(Start::Near(&self.start), |round| {
                Start::Round { frame: round.fit.frame.clone(), points }
            });
            return Landscape::new(&self.target, start, run);
        }
        let start = match uniform.round(Convexity::Required, run) {
            Ok(Round { frame, points, .. }) => {
                Start::Round { frame: frame.dense().into_owned(), points }
            }
            Err(Error::Unbounded(_)) => Start::Near(&self.start),
            Err(error) => return Err(error),
        };
        Landscape::new(&self.target, start, run)
    }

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
        let plan = rounding(self.outline());
        let cell = match (plan, convexity) {
            (RoundingPlan::Fit | RoundingPlan::ClosedForm, _) | (_, Convexity::Required) => {
                &self.kept.round
            }
            (_, Convexity::Optional) => &self.kept.round_without_convexity,
        };
        let fitted = || Ok::<_, Error>(Map::from(self.fit(run)?.frame.clone()));
        let make = || match plan {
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
        let problem = self.seen_through(&frame, run)?;
        Ok(Round { frame, ..Round::as_it_is(problem) })
    }

    pub(super) fn round_by_samples(&self, convexity: Convexity, run: &Run) -> Result<Round> {
        let is_convex = convexity == Convexity::Required;
        let Isotropic { frame, points, step_size, queries } =
            Isotropic::new(&self.target, self.start.as_slice(), is_convex, run)?;
        Ok(Round { points, step_size, queries, ..self.round_by(frame.into(), run)? })
    }

    fn frame_of_ball(&self, run: &Run) -> Result<Map> {
        let (ball, from_ball) = self.as_ball()?;
        from_ball.after(&Map::scaling(self.dim(), ball.deviation()), run)
    }

    /// Near-isotropic position, or with `is_certified` that of the ellipsoid method.
    pub fn sandwich(&self, is_certified: bool, run: &Run) -> Result<Sandwich> {
        self.require_finite()?;
        let uncertified =
            |frame, inner_radius| Sandwich { frame, inner_radius, outer_radius: f64::INFINITY };
        if !is_certified && rounding(self.outline()) == RoundingPlan::Fit {
            // The fit has the round rows already.
            let fit = self.fit(run)?;
            let radius = fit.slabs.to_polytope().inner_radius();
            return Ok(uncertified(fit.frame.clone(), radius));
        }
        let round = self.round(Convexity::Required, run)?;
        let target = &round.problem.target;
        if !is_certified {
            let (radius, _) = extent::inner_radius(target.body.as_ref(), &target.run(run))?;
            return Ok(uncertified(round.frame.dense().into_owned(), radius));
        }
        let found = ellipsoid::sandwich(&target.body, run)?;
        Ok(Sandwich { frame: round.frame.dense().after(&found.frame, run)?, ..found })
    }
}
