//! A Student t in up to three dimensions: Gaussian boxes and their gradients, averaged over the scale.

use super::faces::differentiate;
use super::standard::{Standard, probabilities, small_boxes};
use super::{Likelihoods, PlainBoxes};
use crate::numeric::simd::add_scaled;
use crate::quadrature::{Attempt, Quadrature, ScaleNode, attempts, log_scale_density, student};
use crate::{Result, Run};

/// The error that one scale may add, relative to the greatest term.
const TOLERANCE: f64 = 1e-10;
/// Nodes with a smaller share of the probability are left out of its gradient.
const MIN_SHARE: f64 = 1e-11;

/// Fills in the results of one member, which `scale` standardised to `case`.
pub fn fill<const N: usize>(
    boxes: &PlainBoxes,
    member: usize,
    case: &Standard<N>,
    scale: [f64; N],
    out: &mut Likelihoods,
    run: &Run,
) -> Result<()> {
    let mut terms = Terms { boxes, member, case, log_greatest: f64::NEG_INFINITY, run };
    let (found, nodes) = student(boxes.df(member), |scales, out| {
        out.copy_from_slice(&terms.probabilities(scales)?);
        Ok(())
    })?;
    out.log_value[member] = found.log_value;
    out.log_stderr[member] = found.error;
    if !boxes.gradient {
        return Ok(());
    }
    let nodes: Vec<ScaleNode> = nodes.collect();
    let logs = terms.probabilities(&nodes.iter().map(|node| node.scale).collect::<Vec<_>>())?;
    let mut gaussians = Likelihoods::of_empty_boxes(N, nodes.len(), true);
    gaussians.log_value = logs.iter().map(|found| found.log_value).collect();
    let shares: Vec<f64> = (nodes.iter().zip(&logs))
        .map(|(node, own)| (node.log_weight + own.log_value - found.log_value).exp())
        .collect();
    let felt: Vec<usize> = (0..nodes.len()).filter(|&index| shares[index] > MIN_SHARE).collect();
    let cases: Vec<_> = felt.iter().map(|&index| case.scaled(nodes[index].scale)).collect();
    differentiate(&felt, &cases, &vec![scale; felt.len()], &mut gaussians, run)?;
    for index in felt {
        let share = shares[index];
        let of_limit = shares[index] * nodes[index].scale;
        let parts = out.gradients(N, member).into_iter().zip(gaussians.gradients(N, index));
        for ((part, own), factor) in parts.zip([of_limit, of_limit, of_limit, share]) {
            add_scaled(part, factor, own);
        }
        out.df[member] += share * nodes[index].by_df;
    }
    Ok(())
}

/// The Gaussian probabilities of one member's box at any scales.
struct Terms<'a, const N: usize> {
    boxes: &'a PlainBoxes<'a>,
    member: usize,
    case: &'a Standard<N>,
    /// Of the probabilities so far, each times its scale's density.
    log_greatest: f64,
    run: &'a Run,
}

impl<const N: usize> Terms<'_, N> {
    /// The fast rule's value serves at an unlikely scale even if it has cancelled.
    fn probabilities(&mut self, scales: &[f64]) -> Result<Vec<Quadrature>> {
        let cases: Vec<_> = scales.iter().map(|&scale| self.case.scaled(scale)).collect();
        let normals = |_| self.case.precise_normals(self.boxes.cov(self.member));
        if N == 1 {
            return probabilities(N, &cases, normals, self.run);
        }
        let mut tried: Vec<(f64, Attempt)> = Vec::with_capacity(scales.len());
        attempts(N, &small_boxes(&cases), TOLERANCE, |index, attempt| {
            let log_density = log_scale_density(self.boxes.df(self.member), scales[index]);
            self.log_greatest =
                self.log_greatest.max(log_density + (attempt.value - attempt.error).ln());
            tried.push((log_density, attempt));
        });
        let settle = |((log_density, attempt), case): ((f64, Attempt), &Standard<N>)| {
            let Attempt { value, error, proven, .. } = attempt;
            if let Some(found) = proven {
                return Ok(found);
            }
            if log_density + (error / TOLERANCE).ln() < self.log_greatest {
                // The cap lets the terms fall with a small scale, so that they keep a single peak.
                let narrowest =
                    case.limits.iter().fold(1.0, |least: f64, limits| least.min(limits.width));
                let value = value.max(error).min(narrowest);
                let error = error.min(narrowest);
                return Ok(Quadrature { log_value: value.ln(), error: error / value });
            }
            let found = case.careful_probability(&normals(0), self.run)?;
            self.log_greatest = self.log_greatest.max(log_density + found.log_value);
            Ok(found)
        };
        tried.into_iter().zip(&cases).map(settle).collect()
    }
}
