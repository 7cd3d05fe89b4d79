//! The tuner's decisions, as pure functions of a problem's outline and of a pilot's findings.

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

const ELLIPTICAL_TEMPERINGS: [f64; 5] = [0.85, 0.55, 0.33, 0.17, 0.0];
const FLAT_TEMPERINGS: [f64; 4] = [0.85, 0.7, 0.55, 0.4];
const FEW_STAGES: usize = 24;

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

const CAUTION: f64 = 1.5;
const HARMLESS_CANCELLATION: f64 = 1e5;
const CANCELLATION_GROWTH: f64 = 10.0;

pub fn takes_weaker(
    weaker: Findings,
    chosen: Findings,
    least_variance: f64,
    family: Family,
) -> bool {
    let has_collapsed = weaker.variance.is_infinite() && family != Family::Student;
    let is_uneven = weaker.variance > CAUTION * least_variance;
    let allowed = CANCELLATION_GROWTH * chosen.cancellation.max(HARMLESS_CANCELLATION);
    !(has_collapsed || is_uneven || weaker.cancellation > allowed)
}

// The pilot's size.

const STEP_FRACTION: f64 = 0.04;
const COLLAPSED_VARIANCE: f64 = 1e3;
const MAX_PASSES: f64 = 32.0;
const EVEN: f64 = 0.01;
const EXPENSIVE_REFIT: f64 = 1e6;

pub fn points_of_a_step(variance: f64, goal: Goal, affordable: f64) -> f64 {
    let needed = variance.min(COLLAPSED_VARIANCE) / goal.variance();
    STEP_FRACTION * needed.min(affordable)
}

pub fn passes(step_points: f64, variance: f64, resamples: bool) -> usize {
    let least = if resamples { RESAMPLED_PASSES } else { 1 + usize::from(variance > 5.0 * EVEN) };
    ((step_points / PASS_POINTS).min(MAX_PASSES) as usize).max(least)
}

pub fn most_refits(outline: Outline, variance: f64, step_cost: f64) -> usize {
    let refit_cost = cost::refit(outline.rank, outline.rows);
    match refit_cost > step_cost {
        true if variance < EVEN => 0,
        true if outline.family == Family::Gaussian && refit_cost > EXPENSIVE_REFIT => 1,
        _ => usize::MAX,
    }
}

// Resampling.

const RESAMPLE_FROM: f64 = 1.5;

pub fn starts_resampling(variance: f64) -> bool {
    variance > RESAMPLE_FROM
}

pub fn keeps_resampling(variance: f64) -> bool {
    variance > RESAMPLE_FROM / 2.0
}

pub fn lattice_may_remove(variance: f64, family: Family) -> bool {
    family == Family::Student && starts_resampling(variance) && variance.is_finite()
}

pub fn predicted_variance(findings: Findings, resamples: bool) -> f64 {
    match resamples {
        true if findings.variance_by_passes.is_nan() => f64::INFINITY,
        true => findings.variance.max(findings.variance_by_passes / 2.0),
        false => findings.variance,
    }
}

// The order of the rows.

const REFITS_PER_REORDERING: f64 = 4.0;
const CLEARLY_BETTER: f64 = 0.85;

pub fn always_reorders(outline: Outline) -> bool {
    outline.family != Family::Flat && outline.rows > outline.rank
}

pub fn tries_reordering(outline: Outline, step_cost: f64) -> bool {
    let is_affordable = REFITS_PER_REORDERING * cost::refit(outline.rank, outline.rows) < step_cost;
    outline.family != Family::Flat && outline.rows == outline.rank && is_affordable
}

pub fn takes_new_order(reordered: Findings, chosen: Findings) -> bool {
    reordered.variance < CLEARLY_BETTER * chosen.variance
}
