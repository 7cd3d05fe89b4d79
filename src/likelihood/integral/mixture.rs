//! A Student t in up to three dimensions: Gaussian boxes and their gradients, averaged over the scale.

use super::faces::differentiate;
use super::standard::{Standard, probabilities, small_boxes};
use super::{Likelihoods, PlainBoxes};
use crate::numeric::simd::add_scaled;
use crate::quadrature::{ScaleNode, ScaledBox, student};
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
    let mut scaled = ScaledBox::new(N, boxes.df(member), TOLERANCE);
    let normals = |_| case.precise_normals(boxes.cov(member));
    let mut at_scales = |scales: &[f64]| {
        let cases: Vec<_> = scales.iter().map(|&scale| case.scaled(scale)).collect();
        if N == 1 {
            return probabilities(N, &cases, normals, run);
        }
        let careful = |index: usize| cases[index].careful_probability(&normals(index), run);
        scaled.probabilities(scales, &small_boxes(&cases), &careful)
    };
    let (found, nodes) = student(boxes.df(member), |scales, out| {
        out.copy_from_slice(&at_scales(scales)?);
        Ok(())
    })?;
    out.log_value[member] = found.log_value;
    out.log_stderr[member] = found.error;
    if !boxes.gradient {
        return Ok(());
    }
    let nodes: Vec<ScaleNode> = nodes.collect();
    let logs = at_scales(&nodes.iter().map(|node| node.scale).collect::<Vec<_>>())?;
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
