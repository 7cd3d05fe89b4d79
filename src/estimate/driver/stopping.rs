//! The stopping rule: a pure function from what a run has seen to what it does next.
//!
//! Stopping as soon as the error looks small favours runs whose error is underestimated, and starting
//! again after a large weight favours runs that met none. So pilots only size the final run, with a
//! margin, and the final run only ever grows: each of its replicas is in the result.

use super::{Goal, Profile};
use crate::estimate::replicas::Summary;
use crate::estimate::{Estimate, Shortfall};

/// A pilot is trusted to size a run with up to this multiple of its effort.
const REACH: f64 = 10.0;
/// Under a limit a further pilot pays only if it is a small share of what is left.
const REACH_UNDER_A_LIMIT: f64 = 100.0;
/// A pilot is too small to judge a tail, so its allowances multiply the work by at most this.
const MAX_PLANNED_ALLOWANCE: f64 = 2.0;
/// A final run grows by at most this factor before it is judged again.
const MAX_STEP: f64 = 8.0;
const CAUTIOUS_STEP: f64 = 2.0;
/// Student's t loses about a quarter of the mean's squared skewness in coverage, and more far out in
/// its tails. A run with more than this grows, up to [`SKEWED_GROWTH`] times its first size.
const MAX_SQUARED_SKEWNESS: f64 = 0.02;
const SKEWED_GROWTH: f64 = 8.0;
/// Under a greater tail index the error hardly falls as a run grows. Lognormal weights look lighter in
/// a larger run, so one that is still this factor from its goal gives up only after [`HEAVY_GROWTH`].
const MAX_TAIL_INDEX: f64 = 0.8;
const FAR_FROM_GOAL: f64 = 4.0;
const HEAVY_GROWTH: f64 = 32.0;
/// A run that has grown this much without meeting its goal has met weights that no pilot foresaw.
const MAX_GROWTH: f64 = 4096.0;
/// Where the logs of the replicas vary more than this, the mean is far above all that were met.
const COLLAPSED: f64 = 3.0;

/// The replicas that the rule judges.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    /// What they show.
    pub summary: Summary,
    /// The effort of each.
    pub effort: f64,
    /// Whether they are a final run, and not a pilot.
    pub is_final: bool,
}

/// What the limits still allow.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The total effort.
    pub effort: f64,
    /// The limit that allows least.
    pub limit: Shortfall,
}

/// What to do next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    /// Report what was seen; it is converged if there is no shortfall.
    Stop(Option<Shortfall>),
    /// Make another pilot of about that effort.
    Pilot(f64),
    /// Start the final run, with about that effort for each of the profile's replicas.
    Final(f64),
    /// Add that many replicas to the final run.
    Grow(usize),
}

/// The rule for one estimator and goal.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    /// The estimator's.
    pub profile: Profile,
    /// The caller's.
    pub goal: Goal,
    /// The variance of a replica falls as its effort to this power.
    pub rate: f64,
    /// See [`super::Estimator::unseen`].
    pub unseen: &'a dyn Fn(f64, f64, f64) -> f64,
}

impl Rule<'_> {
    /// The estimate that the replicas give, with no count of evaluations.
    pub fn estimate(&self, seen: &Seen, shortfall: Option<Shortfall>) -> Estimate {
        let summary = seen.summary;
        // A layer that some points met shows in the variance instead.
        let unseen = (self.unseen)(summary.count as f64, seen.effort, summary.log_mean);
        let measured = summary.variance_of_mean();
        let variance = if measured < unseen.powi(2) { unseen.powi(2) } else { measured };
        let variance = variance + self.rounding(seen).powi(2);
        let is_unknown = shortfall.is_some() && summary.planning_variance > COLLAPSED;
        Estimate {
            log_stderr: if is_unknown { f64::INFINITY } else { variance.sqrt() },
            dof: summary.count as f64 - 1.0,
            shortfall,
            method: self.profile.method,
            ..Estimate::exact(summary.log_mean)
        }
    }

    /// What to do after those replicas.
    pub fn decide(&self, seen: &Seen, budget: Budget) -> Decision {
        if seen.is_final { self.after_final(seen, budget) } else { self.after_pilot(seen, budget) }
    }

    /// Why the replicas are not converged, if that limit allows no more.
    pub fn shortfall(&self, seen: &Seen, limit: Shortfall) -> Option<Shortfall> {
        match self.decide(seen, Budget { effort: 0.0, limit }) {
            Decision::Stop(shortfall) => shortfall,
            _ => Some(limit),
        }
    }

    fn after_pilot(&self, seen: &Seen, budget: Budget) -> Decision {
        let Profile { replicas, margin, most_variance, rounding, .. } = self.profile;
        let replicas = replicas as f64;
        let wanted = (self.goal.variance() - rounding.powi(2)).max(rounding.powi(2) / 4.0);
        // The final run will be judged with its allowances, so it is sized with the pilot's.
        let Summary { count, planning_variance, .. } = seen.summary;
        let judged = (count as f64 * seen.summary.variance_of_mean())
            .min(MAX_PLANNED_ALLOWANCE * planning_variance)
            .max(planning_variance);
        let excess = margin * (judged / (replicas * wanted)).max(planning_variance / most_variance);
        let mut effort = seen.effort * excess.powf(1.0 / self.rate).max(1.0);
        let affordable = budget.effort / replicas;
        while effort < affordable
            && (self.unseen)(replicas, effort, seen.summary.log_mean).powi(2) > wanted / margin
        {
            effort *= 1.25;
        }
        let fits = effort <= affordable;
        let gives_way = self.profile.has_fallback && budget.limit == Shortfall::Work;
        let reach = if fits || gives_way { REACH } else { REACH_UNDER_A_LIMIT };
        let growth = effort.min(affordable) / seen.effort;
        if growth > reach {
            Decision::Pilot(seen.effort * (growth / 6.0).clamp(3.0, 40.0))
        } else if fits || !gives_way && growth * replicas > seen.summary.count as f64 {
            Decision::Final(seen.effort * growth)
        } else {
            Decision::Stop(Some(budget.limit))
        }
    }

    fn after_final(&self, seen: &Seen, budget: Budget) -> Decision {
        let (summary, width) = (seen.summary, self.profile.width);
        let (count, found) = (summary.count as f64, self.estimate(seen, None));
        let grown = count / self.profile.replicas as f64;
        // Each of these is the factor by which the run must grow, if it is above 1.
        let for_tolerance = (found.half_width() / self.goal.rtol).powi(2);
        let for_evenness = summary.planning_variance / (self.profile.most_variance * grown);
        let for_skew = (summary.squared_skewness / MAX_SQUARED_SKEWNESS).min(SKEWED_GROWTH / grown);
        let is_hopeless = summary.tail_index > MAX_TAIL_INDEX && for_tolerance > FAR_FROM_GOAL;
        let shortfall = if for_tolerance > 1.0 || for_tolerance.is_nan() {
            Some(if is_hopeless { Shortfall::UnevenWeights } else { budget.limit })
        } else {
            (for_evenness > 1.0).then_some(Shortfall::UnevenWeights)
        };

        if for_tolerance > 1.0 && found.log_stderr < 1.2 * self.rounding(seen) {
            return Decision::Stop(Some(Shortfall::Rounding));
        }
        if shortfall.is_none() && for_skew <= 1.0 {
            return Decision::Stop(None);
        }
        if grown >= if is_hopeless { HEAVY_GROWTH } else { MAX_GROWTH } {
            return Decision::Stop(Some(Shortfall::UnevenWeights));
        }
        // The variance that a few large weights make falls faster than the run grows.
        let is_lopsided = summary.variance_of_mean() > 1.5 * summary.variance / count;
        let most = if is_lopsided { CAUTIOUS_STEP } else { MAX_STEP };
        let factor = (1.2 * for_tolerance.max(for_evenness)).max(for_skew).clamp(1.25, most);
        let wanted = ((count * (factor - 1.0)).ceil() as usize).next_multiple_of(width);
        let affordable = (budget.effort / seen.effort) as usize / width * width;
        if affordable < wanted.min(summary.count.div_ceil(4)) {
            return Decision::Stop(shortfall);
        }
        Decision::Grow(wanted.min(affordable))
    }

    /// The error that no number of replicas removes.
    fn rounding(&self, seen: &Seen) -> f64 {
        let log_mean = seen.summary.log_mean;
        let size = if log_mean.is_finite() { log_mean.abs() } else { 0.0 };
        self.profile.rounding + 4.0 * f64::EPSILON * size
    }
}
