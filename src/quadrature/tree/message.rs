//! One step of the recursion: integrates a node out, at each point of its parent's grid.

use super::Node;
use super::grid::Grid;
use crate::numeric::normal::{LN_SQRT_2PI, log_masses};
use crate::numeric::simd::*;

/// Terms this many e-folds below the largest are left out.
const DEPTH: f64 = 34.0;

/// Adds the node's message to the parent's logs, less a constant that it returns. A leaf has no grid.
pub fn send(node: &Node, own: Option<&Grid>, parent: &mut Grid) -> f64 {
    let mut message = vec![0.0; parent.points.len()];
    let constant = match own {
        Some(own) => vectorized!(simd => convolve(simd, node, own, &parent.points, &mut message)),
        None => {
            let given = |point: &f64| node.limits.standardized(node.slope * point, node.deviation);
            log_masses(&parent.points.iter().map(given).collect::<Vec<_>>(), &mut message);
            0.0
        }
    };
    parent.logs.iter_mut().zip(message).for_each(|(sum, log)| *sum += log);
    let top = parent.logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    parent.logs.iter_mut().for_each(|sum| *sum -= top);
    constant + top
}

/// Writes `ln ∫ N(x; slope · point, deviation²) exp(logs(x)) dx` for each point, less the returned constant.
///
/// The exponent is concave in `x`, so the terms that count are one stretch about its peak.
#[simd]
fn convolve<S: Simd>(simd: S, node: &Node, own: &Grid, points: &[f64], out: &mut [f64]) -> f64 {
    let curvature = -0.5 / node.deviation.powi(2);
    // The weights of a very narrow interval would underflow in the sum.
    let unit = own.weights[0];
    let weights: Vec<f64> = own.weights.iter().map(|weight| weight / unit).collect();
    let mut exponents = vec![Lanes::splat(simd, 0.0); own.points.len()];
    let mut start = 0;
    for (points, out) in points.as_chunks::<LANES>().0.iter().zip(out.as_chunks_mut::<LANES>().0) {
        let means = Lanes::from_slice(simd, points) * node.slope;
        let mut top = Lanes::splat(simd, f64::NEG_INFINITY);
        let mut end = start;
        while end < exponents.len() {
            exponents[end] = exponent(own, end, means, curvature);
            top = top.max(exponents[end]);
            end += 1;
            if exponents[end - 1].simd_lt(top - DEPTH).all_true() {
                break;
            }
        }
        while start > 0 {
            start -= 1;
            exponents[start] = exponent(own, start, means, curvature);
            top = top.max(exponents[start]);
            if exponents[start].simd_lt(top - DEPTH).all_true() {
                break;
            }
        }
        let mut sum = Lanes::splat(simd, 0.0);
        for (&exponent, &weight) in exponents[start..end].iter().zip(&weights[start..end]) {
            sum = exp(exponent - top).mul_add(weight, sum);
        }
        (ln(sum) + top).store_slice(out);
        start = start.midpoint(end);
    }
    unit.ln() - node.deviation.ln() - LN_SQRT_2PI
}

#[inline(always)]
fn exponent<S: Simd>(own: &Grid, index: usize, means: Lanes<S>, curvature: f64) -> Lanes<S> {
    let distance = means - own.points[index];
    (distance * curvature).mul_add(distance, own.logs[index])
}
