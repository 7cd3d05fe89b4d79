//! Runs the methods that draw points, for one connected box.

use std::sync::Arc;

use super::Solver;
use super::narrow_cone::by_section;
use crate::body::Polytope;
use crate::density::elliptical::Elliptical;
use crate::density::{Target, Weight};
use crate::estimate::annealing::{BilliardAnnealing, Potential};
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::sequential::Sequential;
use crate::estimate::tuning::Tuned;
use crate::estimate::{Estimate, Method};
use crate::numeric::affine::Affine;
use crate::numeric::map::Map;
use crate::plan::choice;
use crate::plan::choice::boxes::{self, Random};
use crate::plan::choice::race::Pilot;
use crate::plan::problem::Problem;
use crate::plan::race::{Annealing, race};
use crate::plan::round::Convexity;
use crate::rounding::propagation::Prior;
use crate::rounding::weighted::round_at_usual_scale;
use crate::sequential::drift::Drift;
use crate::sequential::guide::Guide;
use crate::sequential::integrator::Integrator;
use crate::sequential::layers::Layers;
use crate::sequential::ordering::Staircase;
use crate::sequential::proposal::Proposal;
use crate::{Error, Matrix, Result, Run, Vector};

impl Solver<'_> {
    pub(super) fn random(&self, staircase: Staircase, df: f64, goal: Goal) -> Result<Estimate> {
        let run = self.run;
        let has_extra_rows = staircase.order.len() > staircase.rank();
        let is_plain = !has_extra_rows && df.is_infinite();
        let plan = boxes::random(self.request.options, is_plain, self.request.is_one_of_many)?;
        if plan == Random::Unguided {
            let proposal = Proposal::new(&staircase, &Prior::Gaussian, None, None);
            return genz(proposal, &staircase, df, goal, run);
        }
        let polytope = has_extra_rows.then(|| staircase.slabs.to_polytope());
        let guide = match staircase.noncentrality {
            Some(_) => self.noncentral_guide(staircase, df)?,
            None => self.guide(staircase, df, polytope.as_ref())?,
        };
        let Some(guide) = guide else {
            return Ok(Estimate::exact(f64::NEG_INFINITY));
        };
        let is_cone = |polytope: &&Polytope| polytope.limits().iter().all(|limit| *limit == 0.0);
        if let Some(cone) = polytope.as_ref().filter(is_cone)
            && guide.drift.is_none()
            && boxes::tries_section(plan, cone.normals().shape())
            && let Some(found) = by_section(cone, &guide, goal, run)?
        {
            return Ok(found);
        }
        let tuned = match plan {
            Random::Unguided | Random::Genz => {
                return genz(guide.proposal(None), &guide.staircase, df, goal, run);
            }
            Random::Sequential => {
                return Tuned::for_estimate(guide, goal, run)?.estimate(goal, run);
            }
            Random::Annealing => return self.estimate(&guide, goal, 0.0, run),
            Random::Race => Tuned::for_estimate(guide, goal, run)?,
            Random::RaceByRule => Tuned::by_rule(guide, goal, run)?,
        };
        let billiard_may_win = polytope.is_some_and(|polytope| {
            suits_billiard(&tuned.guide) && !tuned.beats_any_billiard(&polytope, goal)
        });
        let student_collapsed = df.is_finite() && tuned.variance.is_infinite();
        let pilot = Pilot { may_lose: has_extra_rows, billiard_may_win, student_collapsed };
        race(tuned, pilot, self, goal, run)
    }

    /// The fit, or `None` if the set has no interior. Only a set with extra rows can lack one, and it
    /// comes as a `polytope` too, since no fit could tell.
    fn guide(
        &self,
        staircase: Staircase,
        df: f64,
        polytope: Option<&Polytope>,
    ) -> Result<Option<Guide>> {
        let guide = Guide::elliptical(staircase, df, self.run);
        if let Some(polytope) = polytope.filter(|_| may_lack_interior(&guide))
            && self.presolve.interior_point(polytope, self.run)?.is_none()
        {
            return Ok(None);
        }
        guide.map(Some)
    }

    /// The set, and a point of its interior.
    fn around_a_point(&self, guide: &Guide) -> Result<(Polytope, Vector)> {
        let polytope = guide.staircase.slabs.to_polytope();
        let center = match guide.holds_mean() {
            true => Some(&guide.fit.mean / guide.scale()),
            false => self.presolve.interior_point(&polytope, self.run)?,
        };
        Ok((polytope, center.ok_or_else(Error::ill_conditioned)?))
    }

    /// The box as a problem for Metropolis steps, in the coordinates of the fit.
    fn as_problem(&self, guide: &Guide) -> Result<Problem> {
        let (polytope, center) = self.around_a_point(guide)?;
        let dim = center.len();
        let df = guide.drift.as_ref().map_or(f64::INFINITY, |drift| drift.df());
        let density = Weight::new(Elliptical { whiten: Map::identity(dim), df });
        let mut frame = Affine { shift: center.clone(), ..guide.frame(self.run)? };
        let mut problem = Problem::new(Target::new(Arc::new(polytope), density), center);
        if let Some(drift) = &guide.drift {
            // The new axis is the ray through the centre, which stays inside however thin the set is.
            let ray = frame.shift.push(1.0);
            frame = frame_of_cone(frame.matrix, &ray * drift.reference(), &ray, drift);
            problem = problem.on_cone(self.run)?;
        }
        problem.seen_through(&frame.into(), self.run)
    }
}

impl Annealing for Solver<'_> {
    fn billiard(&self, guide: &Guide, goal: Goal, run: &Run) -> Result<BilliardAnnealing> {
        let (polytope, center) = self.around_a_point(guide)?;
        let around = polytope.seen_through(&Map::translation(center.clone()), run)?;
        let seed = goal.pilot_seed();
        if choice::race::flies_in_standard_coordinates(guide.slenderness()) {
            return BilliardAnnealing::new(
                &around.into(),
                Potential::standard_normal(&center),
                seed,
                run,
            );
        }
        let whiten = Affine::translation(center);
        round_at_usual_scale(&around, &whiten, f64::INFINITY, run)?.0.annealing(seed, run)
    }

    fn estimate(&self, guide: &Guide, goal: Goal, spent: f64, run: &Run) -> Result<Estimate> {
        if suits_billiard(guide) {
            return estimate(&self.billiard(guide, goal, run)?, &(), goal, spent, run);
        }
        let problem = match &guide.staircase.noncentrality {
            Some(noncentrality) => self.noncentral_problem(guide, noncentrality)?,
            None => self.as_problem(guide)?,
        };
        problem.round_by_samples(Convexity::Required, run)?.anneal(goal, spent, run)
    }
}

/// The frame of the points `(Z, s)` about `center`, from the `axes` of `Z` and the way `along` which a
/// point moves with its scale.
pub(super) fn frame_of_cone(axes: Matrix, center: Vector, along: &Vector, drift: &Drift) -> Affine {
    let dim = axes.nrows();
    let mut matrix = axes.resize(dim + 1, dim + 1, 0.0);
    matrix.set_column(dim, &(along * (drift.reference() * drift.log_deviation())));
    Affine { matrix, shift: center }
}

/// Whether the fit failed to show that its set has an interior.
pub(super) fn may_lack_interior(guide: &Result<Guide>) -> bool {
    match guide {
        Ok(guide) => !guide.holds_mean(),
        Err(error) => matches!(error, Error::Invalid(_)),
    }
}

/// It follows no Student t.
fn suits_billiard(guide: &Guide) -> bool {
    guide.drift.is_none()
}

fn genz(
    proposal: Proposal,
    staircase: &Staircase,
    df: f64,
    goal: Goal,
    run: &Run,
) -> Result<Estimate> {
    let integrator = Integrator::new(proposal.with_central_functions(goal.rtol), false).aiming();
    let estimator = Sequential::new(integrator, Method::Genz, Layers::unguided(staircase, df));
    estimate(&estimator, &(), goal, 0.0, run)
}
