//! The tuner's decisions, as pure functions of a problem's outline and of a pilot's findings.
//!
//! A figure beside a rule is what switching it off did to the evaluations that reach the same
//! tolerance, pilots included, on the benchmark's cases and the calibration's problems.

use super::pilot::{Findings, PASS_POINTS, RESAMPLED_PASSES};
use crate::cost;
use crate::estimate::driver::Goal;

/// What a proposal is tuned for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Estimate,
    /// A sampler cannot resample, and has no error bar to protect.
    Sampler,
}

/// The density that the slabs cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Flat,
    Gaussian,
    Student,
}

/// What is known of a problem before any point is drawn.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    pub family: Family,
    /// The number of stages.
    pub rank: usize,
    /// The number of slabs, which is at least the rank.
    pub rows: usize,
    /// Whether the first stages draw common factors.
    pub has_factors: bool,
}

// Tempering.

/// The temperings to try, from the strongest sites to the weakest. A flat prior needs some sites.
const ELLIPTICAL_TEMPERINGS: [f64; 5] = [0.85, 0.55, 0.33, 0.17, 0.0];
const FLAT_TEMPERINGS: [f64; 4] = [0.85, 0.7, 0.55, 0.4];
/// With up to this many stages, one direction can make most of the variance. No sum of many terms
/// then evens out the skew of its weights. The weaker sites that this calls for cost 4%.
const FEW_STAGES: usize = 24;
/// Weaker sites are taken while their variance is within this factor of the least, since a pilot
/// is too short to meet the rare large weights of strong ones. This protection costs 15%.
const CAUTION: f64 = 1.5;
/// Terms of this size may cancel in a log weight: they leave an error of about 2e-11.
const HARMLESS_CANCELLATION: f64 = 1e5;
/// Beyond that, one step to weaker sites may enlarge the terms by at most this factor.
const CANCELLATION_GROWTH: f64 = 10.0;

/// The temperings to try, in turn. An estimate skips the strongest: their rare large weights skew
/// its replicas, and its intervals then cover too little.
pub fn temperings(outline: Outline, purpose: Purpose) -> &'static [f64] {
    let is_flat = outline.family == Family::Flat;
    let all: &[f64] = if is_flat { &FLAT_TEMPERINGS } else { &ELLIPTICAL_TEMPERINGS };
    let has_few_stages = !is_flat && !outline.has_factors && outline.rank <= FEW_STAGES;
    match purpose {
        Purpose::Sampler => all,
        Purpose::Estimate if has_few_stages => &all[2..],
        Purpose::Estimate => &all[1..],
    }
}

/// With no pilot: the tempering that gave the least error on probits and lopsided boxes of that size.
/// Larger boxes may need resampling, and their pilots cost little beside their runs.
pub fn tempering_by_rule(outline: Outline) -> Option<f64> {
    if outline.rows > outline.rank || outline.has_factors {
        return None;
    }
    match outline.rank {
        0..=12 => Some(0.2),
        13..=24 => Some(0.33),
        25..=64 => Some(0.45),
        _ => None,
    }
}

/// Whether weaker sites replace the chosen ones. `least_variance` is that of the best so far.
pub fn takes_weaker(weaker: Findings, chosen: Findings, least_variance: f64) -> bool {
    let is_even = weaker.variance.is_finite() && weaker.variance <= CAUTION * least_variance;
    // On a tiny set, weak sites with steep slopes leave weights that are mere rounding.
    let most_cancellation = CANCELLATION_GROWTH * chosen.cancellation.max(HARMLESS_CANCELLATION);
    is_even && weaker.cancellation <= most_cancellation
}

// The work of tuning.

/// One step of tuning may cost this fraction of the run that it prepares.
const STEP_FRACTION: f64 = 0.04;
/// Stands in for the variance of weights that collapsed.
const COLLAPSED_VARIANCE: f64 = 1e3;
/// This many passes give the variance of normal weights to `√(2 / 8192)`, or 2%.
const MAX_PASSES: usize = 32;
/// Weights of less variance are not worth a refit that is over budget. Trying costs a cube 18%.
const EVEN: f64 = 0.01;
/// Of refits that take more nanoseconds than this and are over budget, only one is made. Making all
/// costs 8 to 12% on boxes of 300 to 1000 dimensions.
const EXPENSIVE_REFIT: f64 = 1e6;

/// The points that one step of tuning may take. The run needs `variance / goal.variance()` points,
/// unless its limits allow only the `affordable` ones.
pub fn points_of_a_step(variance: f64, goal: Goal, affordable: f64) -> f64 {
    let needed = variance.min(COLLAPSED_VARIANCE) / goal.variance();
    STEP_FRACTION * needed.min(affordable)
}

/// The passes of each trial.
pub fn passes(step_points: f64, resamples: bool) -> usize {
    let least = if resamples { RESAMPLED_PASSES } else { 1 };
    ((step_points / PASS_POINTS) as usize).clamp(least, MAX_PASSES)
}

/// The most weaker temperings to try, if a step may take `step_cost` nanoseconds.
pub fn most_refits(outline: Outline, variance: f64, step_cost: f64) -> usize {
    let refit_cost = cost::refit(outline.rank, outline.rows);
    let is_over_budget = refit_cost > step_cost;
    // Only a Gaussian's refit has been measured to be worth saving.
    let is_expensive = outline.family == Family::Gaussian && refit_cost > EXPENSIVE_REFIT;
    if is_over_budget && variance < EVEN {
        0
    } else if is_over_budget && is_expensive {
        1
    } else {
        usize::MAX
    }
}

// Resampling.

/// Above this variance the weights are worth under `1 / (1 + 1.5)`, or 40%, of their number.
const RESAMPLE_FROM: f64 = 1.5;

/// Whether weights of that variance are uneven enough for resampling to pay.
pub fn resamples(variance: f64) -> bool {
    variance > RESAMPLE_FROM
}

/// Whether to measure the variance of whole passes before resampling is chosen. A Student t's scale
/// can make most of the variance, and a lattice removes that part unless it resamples. Without this
/// look, such boxes take up to 39 times the evaluations.
pub fn lattice_may_remove(variance: f64, family: Family) -> bool {
    family == Family::Student && resamples(variance) && variance.is_finite()
}

/// The variance of one point in a long run. Only whole passes show the harm of common ancestors.
/// Their figure is halved, since six passes overstate it twofold only one time in 13.
pub fn predicted_variance(findings: Findings, resamples: bool) -> f64 {
    if !resamples {
        findings.variance
    } else if findings.variance_by_passes.is_nan() {
        // The weights of some pass were all 0.
        f64::INFINITY
    } else {
        findings.variance.max(findings.variance_by_passes / 2.0)
    }
}

// The order of the rows. A flat guide has the order of neighbours from the start.

/// A new order takes two orderings and two fits, each about as expensive as a refit.
const REFITS_PER_REORDERING: f64 = 4.0;
/// Genz's order suits lattices well, so another must cut the variance to this fraction of his.
/// Taking any gain costs some Markov chains 2.9 times the evaluations.
const CLEARLY_BETTER: f64 = 0.85;

/// Extra rows close early in the order of neighbours, so it is taken with no trial. A trial would
/// cost 2% on average, and up to 85%.
pub fn always_reorders(outline: Outline) -> bool {
    outline.family != Family::Flat && outline.rows > outline.rank
}

/// Whether a square box tries the order of neighbours. Most keep Genz's, and lose about 12% by the
/// trial. But a long run on an autoregressive band takes 1.8 times the evaluations without it.
pub fn tries_reordering(outline: Outline, step_cost: f64) -> bool {
    let is_affordable = REFITS_PER_REORDERING * cost::refit(outline.rank, outline.rows) < step_cost;
    outline.family != Family::Flat && outline.rows == outline.rank && is_affordable
}

/// Whether the order of neighbours replaces Genz's, after a trial.
pub fn takes_new_order(reordered: Findings, chosen: Findings) -> bool {
    reordered.variance < CLEARLY_BETTER * chosen.variance
}

#[cfg(test)]
mod tests {
    use super::Family::*;
    use super::Purpose::*;
    use super::*;

    const COLLAPSED: f64 = f64::INFINITY;

    fn square(family: Family, rank: usize) -> Outline {
        Outline { family, rank, rows: rank, has_factors: false }
    }

    fn found(variance: f64) -> Findings {
        Findings { variance, variance_by_passes: variance, cancellation: 1.0 }
    }

    #[test]
    fn the_first_tempering_follows_the_purpose_and_the_size() {
        let with_factors = Outline { has_factors: true, ..square(Gaussian, 10) };
        let cases = [
            (square(Gaussian, 10), Sampler, 0.85),
            (square(Flat, 10), Sampler, 0.85),
            (square(Flat, 10), Estimate, 0.7),
            (square(Gaussian, 24), Estimate, 0.33),
            (square(Student, 24), Estimate, 0.33),
            (square(Gaussian, 25), Estimate, 0.55),
            (with_factors, Estimate, 0.55),
        ];
        for (outline, purpose, first) in cases {
            assert_eq!(temperings(outline, purpose)[0], first, "{outline:?}, {purpose:?}");
        }
    }

    #[test]
    fn only_small_plain_boxes_are_tuned_by_rule() {
        let cases = [
            (square(Gaussian, 12), Some(0.2)),
            (square(Student, 13), Some(0.33)),
            (square(Gaussian, 64), Some(0.45)),
            (square(Gaussian, 65), None),
            (Outline { rows: 11, ..square(Gaussian, 10) }, None),
            (Outline { has_factors: true, ..square(Gaussian, 10) }, None),
        ];
        for (outline, tempering) in cases {
            assert_eq!(tempering_by_rule(outline), tempering, "{outline:?}");
        }
    }

    #[test]
    fn weaker_sites_are_taken_unless_they_are_clearly_worse() {
        let cancelling = |cancellation| Findings { cancellation, ..found(1.0) };
        let cases = [
            ("a little worse", found(1.4), found(1.0), 1.0, true),
            ("clearly worse", found(1.6), found(1.0), 1.0, false),
            ("small losses add up", found(1.6), found(1.4), 1.0, false),
            ("out of a collapse", found(50.0), found(COLLAPSED), COLLAPSED, true),
            ("still collapsed", found(COLLAPSED), found(COLLAPSED), COLLAPSED, false),
            ("harmless cancellation", cancelling(1e5), found(1.0), 1.0, true),
            ("mere rounding", cancelling(1e12), found(1.0), 1.0, false),
            ("no more rounding than before", cancelling(2e12), cancelling(1e12), 1.0, true),
        ];
        for (name, weaker, chosen, least, expected) in cases {
            assert_eq!(takes_weaker(weaker, chosen, least), expected, "{name}");
        }
    }

    #[test]
    fn a_pilot_grows_with_the_run_that_it_prepares() {
        // It asks for a variance of 1 / 41,596.
        let goal = Goal::new(0.01, 0);
        let cases = [
            ("a short run", 0.01, 1e9, false, 1),
            ("a longer run", 1.0, 1e9, false, 6),
            ("a very long run", 100.0, 1e9, false, 32),
            ("a collapse", COLLAPSED, 1e9, true, 32),
            ("a limit on evaluations", 100.0, 20_000.0, false, 3),
            ("resampling needs whole passes", 100.0, 20_000.0, true, 6),
        ];
        for (name, variance, affordable, resamples, expected) in cases {
            let step_points = points_of_a_step(variance, goal, affordable);
            assert_eq!(passes(step_points, resamples), expected, "{name}");
        }
    }

    #[test]
    fn refits_are_saved_only_where_they_are_over_budget() {
        let cases = [
            ("within budget", 1000, 0.001, 1e12, usize::MAX),
            ("even weights", 10, 0.001, 0.0, 0),
            ("cheap refits", 10, 1.0, 0.0, usize::MAX),
            ("expensive refits", 1000, 1.0, 0.0, 1),
        ];
        for (name, rank, variance, step_cost, expected) in cases {
            assert_eq!(
                most_refits(square(Gaussian, rank), variance, step_cost),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn uneven_weights_resample_unless_a_lattice_may_do_better() {
        let cases = [
            (Student, 1.0, false, false),
            (Student, 2.0, true, true),
            (Student, COLLAPSED, true, false),
            (Gaussian, 2.0, true, false),
        ];
        for (family, variance, is_uneven, looks_again) in cases {
            assert_eq!(resamples(variance), is_uneven, "{variance}");
            assert_eq!(lattice_may_remove(variance, family), looks_again, "{family:?}, {variance}");
        }
    }

    #[test]
    fn whole_passes_count_only_after_resampling() {
        let cases =
            [(10.0, false, 2.0), (3.0, true, 2.0), (10.0, true, 5.0), (f64::NAN, true, COLLAPSED)];
        for (variance_by_passes, resamples, expected) in cases {
            let findings = Findings { variance_by_passes, ..found(2.0) };
            assert_eq!(predicted_variance(findings, resamples), expected, "{findings:?}");
        }
    }

    #[test]
    fn extra_rows_are_reordered_and_a_square_box_must_gain_by_it() {
        let extra = |family| Outline { rows: 30, ..square(family, 10) };
        let cases = [
            (extra(Student), 1e9, true, false),
            (extra(Flat), 1e9, false, false),
            (square(Gaussian, 10), 1e9, false, true),
            (square(Gaussian, 10), 1e3, false, false),
        ];
        for (outline, step_cost, always, tries) in cases {
            assert_eq!(always_reorders(outline), always, "{outline:?}");
            assert_eq!(tries_reordering(outline, step_cost), tries, "{outline:?}");
        }
        assert!(takes_new_order(found(0.8), found(1.0)));
        assert!(!takes_new_order(found(0.9), found(1.0)));
    }
}
