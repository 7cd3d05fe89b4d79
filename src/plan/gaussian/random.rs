//! Chooses among the random methods for one connected box.

use std::sync::Arc;

use super::{Choice, Solver};
use crate::body::{Body, Cone, Polytope, pull_back};
use crate::density::Density;
use crate::estimate::annealing::BilliardAnnealing;
use crate::estimate::driver::{Goal, estimate};
use crate::estimate::sequential::Sequential;
use crate::estimate::tuning::Tuned;
use crate::estimate::{Estimate, Method};
use crate::numeric::affine::Affine;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::plan::volume::{annealed_mass, faster_of, or_else};
use crate::rounding::covariance::Isotropic;
use crate::rounding::propagation::Prior;
use crate::sequential::guide::Guide;
use crate::sequential::integrator::Integrator;
use crate::sequential::layers::Layers;
use crate::sequential::ordering::Staircase;
use crate::sequential::proposal::Proposal;
use crate::{Error, Result, Run, Vector};

/// A billiard would cross a set that is this much longer than wide too often for one length.
const MAX_SLENDERNESS: f64 = 100.0;

impl Solver<'_> {
    pub(super) fn random(&self, staircase: Staircase, df: f64, goal: Goal) -> Result<Estimate> {
        let (run, choice) = (self.run, self.options.choice);
        let is_square = staircase.order.len() == staircase.rank();
        let plain = |proposal: Proposal, staircase: &Staircase| {
            let layers = Layers::unguided(staircase, df);
            let integrator = Integrator::new(proposal, false).aiming();
            estimate(&Sequential::new(integrator, Method::Genz, layers), &(), goal, 0.0, run)
        };
        if choice == Choice::Genz && is_square && df.is_infinite() {
            return plain(Proposal::new(&staircase, &Prior::Gaussian, None, None), &staircase);
        }
        // With more rows than rank the set may be empty, and no fit could tell.
        let polytope = (!is_square).then(|| staircase.slabs.to_polytope());
        let guide = Guide::elliptical(staircase, df, run);
        let may_be_empty = match &guide {
            Ok(guide) => !guide.holds_mean(),
            Err(error) => matches!(error, Error::Invalid(_)),
        };
        if let (Some(polytope), true) = (&polytope, may_be_empty)
            && (self.search)(polytope, run)?.is_none()
        {
            return Ok(Estimate::exact(f64::NEG_INFINITY));
        }
        let guide = guide?;
        match choice {
            Choice::Genz => plain(guide.proposal(None), &guide.staircase),
            Choice::Sequential => Tuned::for_estimate(guide, goal, run)?.estimate(goal, run),
            Choice::Annealing => self.annealed(&guide, goal, 0.0),
            Choice::Auto if self.options.is_one_of_many => {
                self.fastest(Tuned::by_rule(guide, goal, run)?, polytope, goal)
            }
            Choice::Auto => self.fastest(Tuned::for_estimate(guide, goal, run)?, polytope, goal),
        }
    }

    /// `polytope` is given if there are more rows than rank, where the sequential method can be poor.
    fn fastest(&self, tuned: Tuned, polytope: Option<Polytope>, goal: Goal) -> Result<Estimate> {
        if let Some(polytope) = polytope {
            if suits_billiard(&tuned.guide) && !tuned.beats_any_billiard(&polytope, goal) {
                let annealing = self.billiard(&tuned.guide, goal)?;
                return faster_of(tuned, &annealing, goal, self.run);
            }
            if tuned.guide.drift.is_some() && tuned.variance.is_infinite() {
                return self.annealed(&tuned.guide, goal, tuned.evaluations);
            }
        }
        let found = tuned.estimate(goal, self.run)?;
        or_else(found, false, |spent| self.annealed(&tuned.guide, goal, spent))
    }

    fn annealed(&self, guide: &Guide, goal: Goal, spent: f64) -> Result<Estimate> {
        if suits_billiard(guide) {
            return estimate(&self.billiard(guide, goal)?, &(), goal, spent, self.run);
        }
        let (polytope, center) = self.around_a_point(guide)?;
        annealed_from_fit(guide, polytope, center, goal, spent, &self.run.local())
    }

    fn billiard(&self, guide: &Guide, goal: Goal) -> Result<BilliardAnnealing> {
        let (polytope, center) = self.around_a_point(guide)?;
        let log_density = -center.norm_squared() / 2.0 - center.len() as f64 * LN_SQRT_2PI;
        let around = polytope.pull_back(&Affine::translation(center.clone()), self.run)?;
        BilliardAnnealing::new(&around, 1.0, &-center, log_density, goal.pilot_seed(), self.run)
    }

    /// The set, and a point of its interior.
    fn around_a_point(&self, guide: &Guide) -> Result<(Polytope, Vector)> {
        let polytope = guide.staircase.slabs.to_polytope();
        let center = match guide.holds_mean() {
            true => &guide.fit.mean / guide.scale(),
            false => (self.search)(&polytope, self.run)?.ok_or_else(Error::ill_conditioned)?,
        };
        Ok((polytope, center))
    }
}

/// The billiard flies in a Gaussian's own coordinates.
fn suits_billiard(guide: &Guide) -> bool {
    guide.drift.is_none() && guide.slenderness() < MAX_SLENDERNESS
}

/// Anneals by Metropolis steps, rounding from the coordinates of the fit. A Student t is annealed on
/// the cone over the set, where its tails are light.
fn annealed_from_fit(
    guide: &Guide,
    polytope: Polytope,
    center: Vector,
    goal: Goal,
    spent: f64,
    run: &Run,
) -> Result<Estimate> {
    let dim = center.len();
    let mut frame = Affine { shift: center, ..guide.frame(run)? };
    let mut body: Body = Arc::new(polytope);
    let mut density = Density::Elliptical { whiten: Affine::scaling(dim, 1.0), df: f64::INFINITY };
    let mut log_factor = 0.0;
    if let Some(drift) = &guide.drift {
        // The new axis is the ray through the centre, which stays inside however thin the set is.
        let ray = frame.shift.push(1.0);
        frame.matrix = frame.matrix.resize(dim + 1, dim + 1, 0.0);
        frame.matrix.set_column(dim, &(&ray * (drift.reference() * drift.log_deviation())));
        frame.shift = ray * drift.reference();
        (body, density) = (Arc::new(Cone(body)), Density::student(dim, drift.df()));
        log_factor = drift.df().ln() / 2.0;
    }
    let (body, density) = (pull_back(&body, &frame, run)?, density.pull_back(&frame, run)?);
    let round = Isotropic::new(&body, &density, &vec![0.0; body.dim()], true, run)?;
    let (body, density) =
        (pull_back(&body, &round.frame, run)?, density.pull_back(&round.frame, run)?);
    let mass = annealed_mass(&body, density, goal, spent + round.queries, run)?;
    log_factor += frame.log_determinant() + round.frame.log_determinant();
    Ok(mass.times(Estimate::exact(log_factor)))
}
