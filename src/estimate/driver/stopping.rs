//! The stopping rule: a pure function from what a run has seen to what it does next.
//!
//! Stopping as soon as the error looks small favours runs whose error is underestimated, and starting
//! again after a large weight favours runs that met none. So pilots only size the final run, with a
//! margin, and the final run only ever grows: each of its replicas is in the result.

use super::ratios::{Ratio, RatioSummary};
use super::{Goal, Profile};
use crate::estimate::replicas::{Replica, Summary};
use crate::estimate::{Estimate, Shortfall, student_quantile};

// Pilots.

/// A pilot is trusted to size a run with up to this multiple of its effort.
const REACH: f64 = 10.0;
/// Under a limit a further pilot pays only if it is a small fraction of what is left.
const REACH_UNDER_A_LIMIT: f64 = 100.0;
/// A further pilot aims at this fraction of the final effort, which is well within its reach.
const PILOT_FRACTION: f64 = 1.0 / 6.0;
/// The least and greatest factors from one pilot's effort to the next.
const MIN_PILOT_STEP: f64 = 3.0;
const MAX_PILOT_STEP: f64 = 40.0;
/// A pilot is too small to judge a tail, so its allowances multiply the work by at most this.
const MAX_PLANNED_ALLOWANCE: f64 = 2.0;
/// The variance of a lattice's replica is taken to fall as its effort to this power. With 1, runs
/// take 11% more points. Measuring the power from two pilots saves none.
const LATTICE_RATE: f64 = 1.3;

// The final run.

/// A run that misses its goal grows to this multiple of the size that would just meet it.
const GROWTH_MARGIN: f64 = 1.2;
/// The least and greatest factors by which a run grows before it is judged again. The variance that a
/// few large weights make falls faster than the run grows, so steps of 8 take up to 19% more points.
const MIN_STEP: f64 = 1.25;
const MAX_STEP: f64 = 2.0;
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
/// No run is worth growing once its error is within this factor of what rounding leaves.
const NEAR_ROUNDING: f64 = 1.2;
/// Where the logs of the replicas vary more than this, the mean is far above all that were met.
const COLLAPSED: f64 = 3.0;

/// The replicas that the rule judges.
#[derive(Clone, Debug)]
pub struct Seen {
    /// What their weights show.
    pub summary: Summary,
    /// What their vectors show.
    pub ratios: Vec<RatioSummary>,
    /// The effort of each.
    pub effort: f64,
    /// Whether they are a final run, and not a pilot.
    pub is_final: bool,
}

impl Seen {
    /// Of two or more replicas of that effort.
    pub fn of(replicas: &[Replica], effort: f64, is_final: bool) -> Self {
        Self {
            summary: Summary::of(replicas),
            ratios: RatioSummary::of(replicas),
            effort,
            is_final,
        }
    }

    /// Whether a run that stops here has met too few weights to claim any interval.
    fn has_no_interval(&self, shortfall: Option<Shortfall>) -> bool {
        shortfall.is_some() && self.summary.planning_variance > COLLAPSED
    }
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

/// The factor by which a final run must grow for each of three reasons, if it is above 1.
#[derive(Clone, Copy, Debug)]
struct Needs {
    tolerance: f64,
    evenness: f64,
    skew: f64,
}

/// The rule for one estimator and goal.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    profile: Profile,
    goal: Goal,
    /// See [`super::Estimator::unseen`].
    unseen: &'a dyn Fn(f64, f64, f64) -> f64,
}

impl<'a> Rule<'a> {
    /// The rule before any replica is made.
    pub fn new(profile: Profile, goal: Goal, unseen: &'a dyn Fn(f64, f64, f64) -> f64) -> Self {
        Self { profile, goal, unseen }
    }

    /// The estimate that the replicas give, with no count of evaluations.
    pub fn estimate(&self, seen: &Seen, shortfall: Option<Shortfall>) -> Estimate {
        let summary = seen.summary;
        // A layer that some points met shows in the variance instead.
        let unseen = self.unseen_layers(seen);
        let measured = summary.variance_of_mean();
        let variance = if measured < unseen.powi(2) { unseen.powi(2) } else { measured };
        let variance = variance + self.rounding(seen).powi(2);
        let is_unknown = seen.has_no_interval(shortfall);
        Estimate {
            log_stderr: if is_unknown { f64::INFINITY } else { variance.sqrt() },
            dof: summary.count as f64 - 1.0,
            shortfall,
            method: self.profile.method,
            ..Estimate::exact(summary.log_mean)
        }
    }

    /// The ratios that the replicas give.
    pub fn ratios(&self, seen: &Seen, shortfall: Option<Shortfall>) -> Vec<Ratio> {
        let ratio = |summary: &RatioSummary| {
            let variance = self.variance_of_ratio(seen, summary);
            let is_unknown = seen.has_no_interval(shortfall) || variance.is_nan();
            let stderr = if is_unknown { f64::INFINITY } else { variance.sqrt() };
            Ratio { value: summary.value, stderr, deviation: summary.deviation }
        };
        seen.ratios.iter().map(ratio).collect()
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
        let replicas = self.profile.replicas as f64;
        let affordable = budget.effort / replicas;
        let needed = self.needed_effort(seen, affordable);
        let fits = needed <= affordable;
        let gives_way = self.profile.has_fallback && budget.limit == Shortfall::Work;
        let reach = if fits || gives_way { REACH } else { REACH_UNDER_A_LIMIT };
        let growth = needed.min(affordable) / seen.effort;
        if growth > reach {
            let step = (PILOT_FRACTION * growth).clamp(MIN_PILOT_STEP, MAX_PILOT_STEP);
            return Decision::Pilot(seen.effort * step);
        }
        let exceeds_the_pilot = growth * replicas > seen.summary.count as f64;
        if fits || (exceeds_the_pilot && !gives_way) {
            Decision::Final(seen.effort * growth)
        } else {
            Decision::Stop(Some(budget.limit))
        }
    }

    /// The effort at which a final run should meet the goal, with the profile's margin. It is at
    /// least the pilot's, and is not sought far beyond what is affordable.
    fn needed_effort(&self, pilot: &Seen, affordable: f64) -> f64 {
        let Profile { margin, most_variance, rounding, is_lognormal, .. } = self.profile;
        let Summary { count, log_mean, .. } = pilot.summary;
        let planning_variance = self.spread(pilot);
        let replicas = self.profile.replicas as f64;
        let allowed =
            if is_lognormal { self.goal.tolerated_variance() } else { self.goal.variance() };
        // Rounding takes its part of the variance. There is no point in going far below it.
        let wanted = (allowed - rounding.powi(2)).max(rounding.powi(2) / 4.0);
        // The final run will be judged with its allowances, so it is sized with the pilot's.
        let with_allowances = (count as f64 * pilot.summary.variance_of_mean())
            .min(MAX_PLANNED_ALLOWANCE * planning_variance)
            .max(planning_variance);
        let for_tolerance = with_allowances / (replicas * wanted);
        let for_evenness = planning_variance / most_variance;
        let planned = |ratio: &RatioSummary| {
            let most = MAX_PLANNED_ALLOWANCE * ratio.variance;
            self.variance_of_ratio(pilot, ratio).min(most) * count as f64 / replicas
        };
        let for_atol = self.excess_over_atol(pilot, replicas, planned);
        let excess = margin * for_tolerance.max(for_evenness).max(for_atol);
        let rate = if self.profile.quasi_random { LATTICE_RATE } else { 1.0 };
        let mut effort = pilot.effort * excess.powf(1.0 / rate).max(1.0);

        // Growing for a layer only in the final run would take up to 33% more points.
        let may_miss_a_layer = |effort| {
            let unseen = (self.unseen)(replicas, effort, log_mean).powi(2);
            let of_ratio = |ratio: &RatioSummary| unseen * ratio.deviation.powi(2);
            unseen > wanted / margin
                || (unseen > 0.0 && self.excess_over_atol(pilot, replicas, of_ratio) > 1.0)
        };
        while effort < affordable && may_miss_a_layer(effort) {
            effort *= MIN_STEP;
        }
        effort
    }

    /// The variance that more effort divides. Among few lognormal weights, one large one would
    /// multiply that of the values, and so the work.
    fn spread(&self, seen: &Seen) -> f64 {
        let Summary { planning_variance, log_variance, .. } = seen.summary;
        let goes_by_logs = self.profile.is_lognormal && log_variance.is_finite();
        if goes_by_logs { log_variance } else { planning_variance }
    }

    fn after_final(&self, seen: &Seen, budget: Budget) -> Decision {
        let summary = seen.summary;
        let found = self.estimate(seen, None);
        let grown = summary.count as f64 / self.profile.replicas as f64;
        let for_rtol = (found.half_width() / self.goal.rtol).powi(2);
        let judged = |ratio: &RatioSummary| self.variance_of_ratio(seen, ratio);
        let for_atol = self.excess_over_atol(seen, summary.count as f64, judged);
        let needs = Needs {
            tolerance: worse(for_rtol, for_atol),
            evenness: self.spread(seen) / (self.profile.most_variance * grown),
            skew: (summary.squared_skewness / MAX_SQUARED_SKEWNESS).min(SKEWED_GROWTH / grown),
        };
        if for_rtol > 1.0 && found.log_stderr < NEAR_ROUNDING * self.rounding(seen) {
            return Decision::Stop(Some(Shortfall::Rounding));
        }

        let is_hopeless = summary.tail_index > MAX_TAIL_INDEX && needs.tolerance > FAR_FROM_GOAL;
        let shortfall = if is_hopeless {
            Some(Shortfall::UnevenWeights)
        } else if needs.tolerance > 1.0 || needs.tolerance.is_nan() {
            Some(budget.limit)
        } else if needs.evenness > 1.0 {
            Some(Shortfall::UnevenWeights)
        } else {
            None
        };
        if shortfall.is_none() && needs.skew <= 1.0 {
            return Decision::Stop(None);
        }
        let most_growth = if is_hopeless { HEAVY_GROWTH } else { MAX_GROWTH };
        if grown >= most_growth {
            return Decision::Stop(Some(Shortfall::UnevenWeights));
        }
        match self.replicas_to_add(seen, needs, budget) {
            Some(count) => Decision::Grow(count),
            None => Decision::Stop(shortfall),
        }
    }

    /// `None` if the budget does not allow even the least step.
    fn replicas_to_add(&self, seen: &Seen, needs: Needs, budget: Budget) -> Option<usize> {
        let count = seen.summary.count as f64;
        let width = self.profile.width;
        let for_goal = GROWTH_MARGIN * needs.tolerance.max(needs.evenness);
        let step = for_goal.max(needs.skew).clamp(MIN_STEP, MAX_STEP);

        let added_by = |step: f64| (count * (step - 1.0)).ceil() as usize;
        let wanted = added_by(step).next_multiple_of(width);
        let affordable = (budget.effort / seen.effort) as usize / width * width;
        (affordable >= wanted.min(added_by(MIN_STEP))).then_some(wanted.min(affordable))
    }

    /// The greatest squared ratio of a half-width to `atol`, for that many replicas and those variances.
    fn excess_over_atol(
        &self,
        seen: &Seen,
        count: f64,
        variance_of: impl Fn(&RatioSummary) -> f64,
    ) -> f64 {
        let Some(atol) = self.goal.atol else { return 0.0 };
        let quantile = student_quantile(count - 1.0);
        let excess = |ratio: &RatioSummary| match variance_of(ratio) {
            // A constant has no deviation either.
            0.0 => 0.0,
            variance => variance * (quantile / atol.at(ratio.deviation)).powi(2),
        };
        seen.ratios.iter().map(excess).fold(0.0, worse)
    }

    fn variance_of_ratio(&self, seen: &Seen, ratio: &RatioSummary) -> f64 {
        // The function is taken to be one standard deviation from its mean in a layer that was missed.
        let by_layers = self.unseen_layers(seen) * ratio.deviation;
        worse(ratio.variance_with_allowances(), by_layers.powi(2))
    }

    fn unseen_layers(&self, seen: &Seen) -> f64 {
        (self.unseen)(seen.summary.count as f64, seen.effort, seen.summary.log_mean)
    }

    /// The error that no number of replicas removes.
    fn rounding(&self, seen: &Seen) -> f64 {
        let log_mean = seen.summary.log_mean;
        let size = if log_mean.is_finite() { log_mean.abs() } else { 0.0 };
        self.profile.rounding + 4.0 * f64::EPSILON * size
    }
}

/// The greater of two needs, or NaN if either is.
fn worse(first: f64, second: f64) -> f64 {
    if first > second || first.is_nan() { first } else { second }
}
