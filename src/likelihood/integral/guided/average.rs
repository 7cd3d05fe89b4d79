//! The log of the mean of independent passes: unbiased to second order, with its error and gradient.

use super::pass::{Moment, Pass, Points};
use super::proposal::{Proposal, ProposalSlopes};
use crate::numeric::central::MASS_ERROR;
use crate::numeric::statistics::mean_and_variance;
use crate::sequential::layers::Layers;
use crate::{Result, Run};

/// A sum of weights that is worth fewer even ones than this has no reliable error.
const MIN_EFFECTIVE_SIZE: f64 = 30.0;
/// The factor on the variance of eight passes with which 1.96 errors cover as Student's t does:
/// `(2.365 / 1.96)²`.
const FEW_PASSES: f64 = 1.46;
/// A lattice of `N` points leaves at least about this weight of `V / N^1.5`, for weights of
/// variance `V`.
const MIN_VARIANCE: f64 = 0.3;
/// Slabs that share a stage and conflict give weights a heavy tail. If one weight makes all their sum of
/// squares, this many more like it are allowed for. Without them, such intervals covered 64 to 87%.
const RECORDS: f64 = 12.0;
/// What rounding leaves of the error, relative to the size of the log.
const MIN_STDERR: f64 = 1e-13;

/// A function of a proposal, and its gradient if that was asked for.
pub struct Smooth {
    pub value: f64,
    pub slopes: Option<ProposalSlopes>,
}

/// The estimate of a log probability.
pub struct Average {
    pub log: Smooth,
    pub stderr: f64,
    pub is_converged: bool,
}

impl Average {
    pub fn new(
        proposal: &Proposal,
        layers: &Layers,
        points: Points,
        gradient: bool,
        run: &Run,
    ) -> Result<Self> {
        let passes = proposal.passes(points, gradient.then_some(Moment::First), run)?;
        let log_unit = passes.iter().map(|pass| pass.log_unit).fold(f64::MIN, f64::max);
        let unit = |pass: &Pass| (pass.log_unit - log_unit).exp();
        let count = passes.len() as f64;
        let (mean, variance) = mean_and_variance(passes.iter().map(|pass| unit(pass) * pass.mean));
        if mean == 0.0 {
            let log = Smooth { value: f64::NEG_INFINITY, slopes: None };
            return Ok(Self { log, stderr: f64::INFINITY, is_converged: false });
        }
        // The log of a mean is low by half its relative variance, which would add up over a batch.
        let variance = variance / (count * mean * mean);
        let value = log_unit + mean.ln() + variance / 2.0;
        let slopes = gradient.then(|| {
            let mut total = ProposalSlopes::zeros(proposal);
            for pass in &passes {
                let excess = unit(pass) * pass.mean / mean - 1.0;
                let factor =
                    (1.0 + excess / (count - 1.0) - variance) * unit(pass) / (count * mean);
                pass.slopes.iter().for_each(|slopes| total.add_scaled(factor, slopes));
            }
            total
        });

        let squares = passes.iter().map(|pass| unit(pass).powi(2) * pass.mean_square);
        let second_moment = squares.sum::<f64>() / (count * mean * mean);
        let largest =
            passes.iter().map(|pass| unit(pass) * pass.largest).fold(0.0, f64::max) / mean;
        let is_smooth = proposal.is_smooth(points);
        // The quintic thins out the points in the middle, so a layer there weighs more.
        let thinning = if is_smooth { second_moment } else { 1.0 };
        let layer = thinning * layers.unseen(points.count(), is_smooth);
        // Rows that all miss a layer all err the same way. With its binomial variance, their errors
        // still add as squares.
        let unseen = (layer * layer.max(thinning / points.count())).sqrt();
        // A weight like the largest may as well have been missed, and the passes can agree by chance.
        // The quintic's own weights say nothing of either.
        let dominance = largest / (points.count() * second_moment).sqrt();
        let records = if proposal.has_shared_stage() { 1.0 + RECORDS * dominance } else { 1.0 };
        let missed = (records * (largest - 1.0) / points.count()).powi(2);
        let least = MIN_VARIANCE * (second_moment - 1.0).max(0.0) / points.count().powf(1.5);
        let measured = FEW_PASSES * variance + if is_smooth { 0.0 } else { missed + least };
        let rounding = MIN_STDERR * (1.0 + value.abs());
        // Only a mass that is not far out has this error, and one near 1 has it in its complement.
        let masses = (2.0 * value.abs()).min(proposal.stages.len() as f64);
        let fitting = if is_smooth { 0.0 } else { MASS_ERROR * masses };
        // A layer that some points met shows in the variance instead.
        let stderr = measured.sqrt().max(unseen) + rounding + fitting;
        let is_converged = points.count() / second_moment >= MIN_EFFECTIVE_SIZE;
        Ok(Self { log: Smooth { value, slopes }, stderr, is_converged })
    }

    /// The mean of the two in which the other has that weight.
    pub fn blend(mut self, other: Self, weight: Smooth) -> Self {
        if self.log.value == f64::NEG_INFINITY || other.log.value == f64::NEG_INFINITY {
            return other;
        }
        let gap = other.log.value - self.log.value;
        self.log.value += weight.value * gap;
        if let (Some(slopes), Some(other), Some(by_weight)) =
            (&mut self.log.slopes, &other.log.slopes, &weight.slopes)
        {
            slopes.scale(1.0 - weight.value);
            slopes.add_scaled(weight.value, other);
            slopes.add_scaled(gap, by_weight);
        }
        let stderr = ((1.0 - weight.value) * self.stderr).hypot(weight.value * other.stderr);
        let is_converged = if weight.value < 0.5 { self.is_converged } else { other.is_converged };
        Self { log: self.log, stderr, is_converged }
    }
}
