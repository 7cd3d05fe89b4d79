//! Chooses a guided proposal's order, tempering and resampling.
//!
//! [`pilot`] measures proposals, [`choices`] decides from the measurements, and this file takes the
//! steps in turn. A pilot's points are never part of a result, so choosing by them biases nothing.

mod choices;
mod pilot;
mod rivals;

use self::choices::{Family, Outline, Purpose};
use self::pilot::{PASS_POINTS, Pilot, RESAMPLED_PASSES, Trial};
use super::driver::{Goal, estimate};
use super::sequential::Sequential;
use crate::estimate::{Estimate, Method};
use crate::numeric::random::Seed;
use crate::rounding::propagation::Prior;
use crate::run::Phase;
use crate::sequential::guide::Guide;
use crate::sequential::integrator::Integrator;
use crate::sequential::layers::Layers;
use crate::{Result, Run};

/// Fewer and larger lattices halve the time. Lopsided square boxes still cover 98% with these.
const REPLICAS_BY_RULE: usize = 16;
/// A sampler is tuned with as much work as an estimate to this tolerance would be.
const SAMPLER_RTOL: f64 = 0.01;

/// A guided integrator, and what its pilot saw.
pub struct Tuned {
    /// The guide, perhaps in a new order.
    pub guide: Guide,
    /// The factor on the sites' precision; see [`Guide::tempered`].
    pub tempering: f64,
    /// The estimator.
    pub estimator: Sequential,
    /// The relative variance of one point. It is infinite if the weights collapsed, and 0 if no
    /// pilot ran.
    pub variance: f64,
    /// The points that the pilot took.
    pub evaluations: f64,
}

impl Tuned {
    /// Tunes for the goal, at a small fraction of what reaching it will cost.
    pub fn for_estimate(guide: Guide, goal: Goal, run: &Run) -> Result<Self> {
        let Some(tempering) = guide.tempering_by_rule else {
            return Self::new(guide, Purpose::Estimate, goal, run);
        };
        // Each further trial would factorise again, so a pilot only says whether to resample.
        run.report(Phase::new("tuning", 0, "rounds"));
        let mut pilot = Pilot::new(2, PASS_POINTS, goal, run);
        pilot.resamples = true;
        let strongest = choices::temperings(Outline::of(&guide), Purpose::Estimate)[0];
        let mut trial = pilot.try_tempering(&guide, tempering.min(strongest))?;
        // Without resampling, the variances of the stretches would compound.
        trial.integrator.resamples = choices::resamples(trial.findings.variance.exp_m1());
        Ok(Self::from_trial(guide, trial, pilot.evaluations))
    }

    /// Tunes the proposal of an independence sampler.
    pub fn for_sampler(guide: Guide, run: &Run) -> Result<Self> {
        Self::new(guide, Purpose::Sampler, Goal::new(SAMPLER_RTOL, Seed::PREPARATION.0), run)
    }

    /// For one of many Gaussian or Student boxes, where a pilot would cost about as much as the run.
    /// Those that a rule cannot tune get one all the same.
    pub fn by_rule(guide: Guide, goal: Goal, run: &Run) -> Result<Self> {
        let Some(tempering) = choices::tempering_by_rule(Outline::of(&guide)) else {
            return Self::for_estimate(guide, goal, run);
        };
        let mut tuned = Self::without_pilot(guide, tempering, goal, run)?;
        tuned.estimator.replicas = REPLICAS_BY_RULE;
        Ok(tuned)
    }

    /// Runs the estimator.
    pub fn estimate(&self, goal: Goal, run: &Run) -> Result<Estimate> {
        estimate(&self.estimator, &(), goal, self.evaluations, run)
    }

    fn new(mut guide: Guide, purpose: Purpose, goal: Goal, run: &Run) -> Result<Self> {
        run.report(Phase::new("tuning", 0, "rounds"));
        let outline = Outline::of(&guide);
        let temperings = choices::temperings(outline, purpose);
        if outline.has_factors {
            // The factors make nearly all the variance, and the lattice removes that. So the
            // variance of single weights, which a pilot measures, says nothing of the error.
            // Tuning by it takes 2 to 30 times the evaluations.
            return Self::without_pilot(guide, temperings[0], goal, run);
        }
        if choices::always_reorders(outline) {
            guide = guide.reordered(run)?;
        }

        // One pass shows how long the run will be, and so what tuning may cost.
        let mut pilot = Pilot::new(1, PASS_POINTS, goal, run);
        let mut chosen = pilot.try_tempering(&guide, temperings[0])?;
        let point_cost = chosen.integrator.cost();
        let affordable = affordable_points(goal, point_cost, run);
        let step_points = choices::points_of_a_step(chosen.findings.variance, goal, affordable);
        let step_cost = step_points * point_cost;

        if purpose == Purpose::Estimate {
            let mut variance = chosen.findings.variance;
            if choices::lattice_may_remove(variance, outline.family) {
                pilot.passes = RESAMPLED_PASSES;
                chosen = pilot.repeat(chosen)?;
                variance = variance.min(chosen.findings.variance_by_passes);
            }
            pilot.resamples = choices::resamples(variance);
        }
        pilot.passes = choices::passes(step_points, pilot.resamples);
        if pilot.passes > 1 {
            chosen = pilot.repeat(chosen)?;
        }

        let refits = choices::most_refits(outline, chosen.findings.variance, step_cost);
        let mut least_variance = chosen.findings.variance;
        for &tempering in temperings[1..].iter().take(refits) {
            let weaker = pilot.try_tempering(&guide, tempering)?;
            if !choices::takes_weaker(weaker.findings, chosen.findings, least_variance) {
                break;
            }
            chosen = weaker;
            least_variance = least_variance.min(chosen.findings.variance);
        }

        if choices::tries_reordering(outline, step_cost) {
            let reordered = guide.reordered(run)?;
            let trial = pilot.try_tempering(&reordered, chosen.tempering)?;
            if choices::takes_new_order(trial.findings, chosen.findings) {
                guide = reordered;
                chosen = trial;
            }
        }
        Ok(Self::from_trial(guide, chosen, pilot.evaluations))
    }

    fn without_pilot(guide: Guide, tempering: f64, goal: Goal, run: &Run) -> Result<Self> {
        let integrator = tempered_integrator(&guide, tempering, false, goal, run)?;
        let estimator = estimator_of(&guide, integrator);
        Ok(Self { guide, tempering, estimator, variance: 0.0, evaluations: 0.0 })
    }

    fn from_trial(guide: Guide, trial: Trial, evaluations: f64) -> Self {
        let variance = choices::predicted_variance(trial.findings, trial.integrator.resamples);
        let estimator = estimator_of(&guide, trial.integrator);
        Self { guide, tempering: trial.tempering, estimator, variance, evaluations }
    }
}

impl Outline {
    fn of(guide: &Guide) -> Self {
        let family = match (&guide.prior, &guide.drift) {
            (Prior::Flat(_), _) => Family::Flat,
            (_, None) => Family::Gaussian,
            (_, Some(_)) => Family::Student,
        };
        let (rank, rows) = guide.staircase.slabs.normals.shape();
        Self { family, rank, rows, has_factors: guide.staircase.factors() > 0 }
    }
}

fn tempered_integrator(
    guide: &Guide,
    tempering: f64,
    resamples: bool,
    goal: Goal,
    run: &Run,
) -> Result<Integrator> {
    let fit = guide.tempered(tempering, run)?;
    let proposal = guide.proposal(Some(&fit)).with_central_functions(goal.rtol);
    Ok(Integrator::new(proposal.with_singles(goal.rtol), resamples))
}

fn estimator_of(guide: &Guide, integrator: Integrator) -> Sequential {
    Sequential::new(integrator.aiming(), Method::Sequential, Layers::guided(guide))
}

/// The points of that cost that the limits on evaluations and on time allow.
fn affordable_points(goal: Goal, point_cost: f64, run: &Run) -> f64 {
    let by_time = run.within_share().nanoseconds_left() / point_cost;
    by_time.min(goal.max_evaluations.unwrap_or(f64::INFINITY))
}
