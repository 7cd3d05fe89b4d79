//! What a noncentral t needs beyond a central one.
//!
//! The pairs `(Z, s)` in the event make a polyhedron. If the rows outnumber their rank, that may have
//! points at some scales only, and each method must start from one of those.

use std::sync::Arc;

use super::Solver;
use super::random::{frame_of_cone, may_lack_interior};
use crate::body::{Interval, Polytope, Slabs};
use crate::density::student_cone::StudentCone;
use crate::density::{Target, Weight};
use crate::estimate::driver::Goal;
use crate::estimate::{Estimate, deterministic};
use crate::numeric::noncentrality::Noncentrality;
use crate::plan::problem::Problem;
use crate::sequential::guide::Guide;
use crate::sequential::ordering::Staircase;
use crate::{Error, Matrix, Result, Vector};

/// The probability of the scales beyond the allowed ones, if there are any.
pub fn forbidden(allowed: Option<Interval>, df: f64) -> Result<Option<Estimate>> {
    let beyond = |Interval { lower, upper, .. }| {
        let below = deterministic::of_scales(Interval::new(0.0, lower), df)?;
        Ok(below.plus(deterministic::of_scales(Interval::new(upper, f64::INFINITY), df)?))
    };
    allowed.map(beyond).transpose()
}

/// The pairs `(Z, s)` in the event.
fn polyhedron(slabs: &Slabs, noncentrality: &Noncentrality) -> Polytope {
    let rank = slabs.normals.nrows();
    let mut normals = Vec::new();
    let mut limits = Vec::new();
    let mut add = |normal: Vector, on_scale: f64, limit: f64| {
        if on_scale.is_finite() && limit.is_finite() {
            normals.push(normal.push(on_scale));
            limits.push(limit);
        }
    };
    for (row, (ends, &shift)) in slabs.intervals.iter().zip(&noncentrality.shifts).enumerate() {
        add(slabs.normals.column(row).into(), -ends.upper, -shift);
        add(-slabs.normals.column(row), ends.lower, shift);
    }
    add(Vector::zeros(rank), 1.0, noncentrality.scales.upper);
    add(Vector::zeros(rank), -1.0, -noncentrality.scales.lower);
    Polytope::new(Matrix::from_columns(&normals), limits.into())
}

impl Solver<'_> {
    /// A scale at which the slabs have an interior, if there is one.
    fn interior_scale(&self, slabs: &Slabs, noncentrality: &Noncentrality) -> Result<Option<f64>> {
        let point = self.presolve.interior_point(&polyhedron(slabs, noncentrality), self.run)?;
        Ok(point.map(|point| point[slabs.normals.nrows()]))
    }

    /// `None` if the slabs are too many for that.
    pub(super) fn by_quadrature(
        &self,
        slabs: &Slabs,
        noncentrality: &Noncentrality,
        df: f64,
        goal: Goal,
    ) -> Result<Option<Estimate>> {
        if !deterministic::is_nested(slabs) {
            return Ok(None);
        }
        let mut start = noncentrality.central_scale();
        if !slabs.normals.is_square()
            && !deterministic::has_mass(slabs, noncentrality, start, self.run)?
        {
            let Some(scale) = self.interior_scale(slabs, noncentrality)? else {
                return Ok(Some(Estimate::exact(f64::NEG_INFINITY)));
            };
            start = scale;
        }
        deterministic::noncentral(slabs, noncentrality, df, start, goal.rtol, self.run).map(Some)
    }

    /// The fit, or `None` if the set has no interior at any scale.
    pub(super) fn noncentral_guide(&self, staircase: Staircase, df: f64) -> Result<Option<Guide>> {
        let guide = Guide::elliptical(staircase.clone(), df, self.run);
        let is_in_doubt = !staircase.slabs.normals.is_square() && may_lack_interior(&guide);
        let Some(noncentrality) = staircase.noncentrality.as_ref().filter(|_| is_in_doubt) else {
            return guide.map(Some);
        };
        let start = self.interior_scale(&staircase.slabs, noncentrality)?;
        start.map(|start| Guide::from_scale(staircase, df, start, self.run)).transpose()
    }

    /// The polyhedron as a problem for Metropolis steps, in the coordinates of the fit.
    pub(super) fn noncentral_problem(
        &self,
        guide: &Guide,
        noncentrality: &Noncentrality,
    ) -> Result<Problem> {
        let drift = guide.drift.as_ref().expect("a Student t has a drift");
        let body = polyhedron(&guide.staircase.slabs, noncentrality);
        let center = match guide.holds_mean() {
            true => guide.fit.mean.push(drift.reference()),
            false => {
                self.presolve.interior_point(&body, self.run)?.ok_or_else(Error::ill_conditioned)?
            }
        };
        let along = drift.mean_rates[0].push(1.0);
        let frame = frame_of_cone(guide.frame(self.run)?.matrix, center.clone(), &along, drift);
        let target = Target::new(Arc::new(body), Weight::new(StudentCone::new(drift.df())));
        Problem::new(target, center).seen_through(&frame.into(), self.run)
    }
}
