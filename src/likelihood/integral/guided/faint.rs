//! Averages an estimate over the threshold below which a variable's conditional variance is faint.
//!
//! Faint axes are drawn first (see [`super::steps`]), so the estimate changes by its noise where a
//! variance crosses the threshold. The mean over a smooth distribution of thresholds has no such jump.
//! It is a finite sum: all thresholds between two neighbouring variances give the same estimate.

use super::root::TINY_VARIANCE;
use super::{BoxEstimate, StandardBox};
use crate::numeric::random::Seed;
use crate::numeric::semidefinite::Root;
use crate::numeric::smooth_step::SmoothStep;
use crate::{Matrix, Result, Run};

/// With `n` variables, the highest threshold is this over `n²`. Drawing first lessened the noise of
/// choice models from about here, and that of autoregressions and factor models from a fifth of it.
const HIGHEST: f64 = 0.8;
/// The thresholds span this much in log scale. Each variance within them costs one more estimate.
const SPAN: f64 = 0.35;
/// Smaller boxes take the thresholds of this size.
const MIN_SIZE: usize = 8;
/// Larger boxes have one threshold, since each variable might add a term to the sum.
const MAX_SIZE: usize = 24;
/// The next threshold clears a variance by more than that variance's rounding.
const JUST_BELOW: f64 = 1.0 - 1e-9;

/// The thresholds that give one estimate.
struct Term {
    found: BoxEstimate,
    /// The share of thresholds below these, and its gradient in the correlations.
    share_below: f64,
    share_slopes: Option<Matrix>,
}

impl StandardBox {
    /// From the largest rule within that many points, or else from as many as it needs.
    pub fn integrate(
        &self,
        points: Option<f64>,
        seed: Seed,
        gradient: bool,
        run: &Run,
    ) -> Result<BoxEstimate> {
        let size = self.slabs.len();
        let is_averaged = size <= MAX_SIZE;
        let highest = HIGHEST / size.max(MIN_SIZE).pow(2) as f64;
        let mut threshold = if is_averaged { highest } else { TINY_VARIANCE };
        let mut terms = Vec::new();
        loop {
            let root = Root::in_order(&self.correlation, self.max_rank, threshold, run)?;
            let found = self.integrate_along(&root, threshold, points, seed, gradient, run)?;
            let largest = root.largest_faint_axis(threshold).filter(|_| is_averaged);
            let variance = largest.map_or(0.0, |axis| root.variance(axis));
            let SmoothStep { value: share_below, slope } =
                SmoothStep::at(1.0 + (variance / highest).ln() / SPAN);
            let Some(axis) = largest.filter(|_| share_below > 0.0) else {
                return Ok(mean(terms, found));
            };
            let share_slopes = gradient.then(|| root.log_variance_slopes(axis, run)).transpose()?;
            let share_slopes = share_slopes.map(|slopes| slopes * (slope / SPAN));
            terms.push(Term { found, share_below, share_slopes });
            threshold = variance * JUST_BELOW;
        }
    }
}

/// Of terms in falling order of threshold, and the estimate for all thresholds below them.
fn mean(terms: Vec<Term>, lowest: BoxEstimate) -> BoxEstimate {
    let estimates = || terms.iter().map(|term| &term.found).chain([&lowest]);
    if terms.is_empty() {
        return lowest;
    }
    if estimates().any(|found| found.log_value == f64::NEG_INFINITY) {
        // Points that all miss say nothing against points that hit.
        let all = terms.into_iter().map(|term| term.found);
        let rank = |found: &BoxEstimate| (found.log_value, found.is_converged);
        return all
            .fold(lowest, |best, found| if rank(&found) > rank(&best) { found } else { best });
    }
    let bounds = || terms.iter().map(|term| term.share_below);
    let shares = [1.0].into_iter().chain(bounds()).zip(bounds().chain([0.0])).map(|(a, b)| a - b);

    let mut total =
        BoxEstimate { log_value: 0.0, log_stderr: 0.0, is_converged: true, slopes: None };
    let mut unconverged_share = 0.0;
    for (found, share) in estimates().zip(shares) {
        total.log_value += share * found.log_value;
        // The terms use the same points, so their errors may add up.
        total.log_stderr += share * found.log_stderr;
        unconverged_share += if found.is_converged { 0.0 } else { share };
        if let Some(slopes) = &found.slopes {
            total.slopes.get_or_insert_with(|| slopes.zeros_like()).add_scaled(share, slopes);
        }
    }
    total.is_converged = unconverged_share < 0.5;
    for (term, next) in terms.iter().zip(estimates().skip(1)) {
        if let (Some(slopes), Some(by_share)) = (&mut total.slopes, &term.share_slopes) {
            slopes.correlation += by_share * (next.log_value - term.found.log_value);
        }
    }
    total
}
