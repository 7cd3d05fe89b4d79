//! Student's t as a mixture of Gaussians over the log of their scale.

use super::Quadrature;
use super::adaptive::{Domain, NODES, Span, depth, integrate_with_nodes};
use crate::numeric::chi;
use crate::{Error, Result};

/// Smaller scales count as this one, so that none turns an infinite limit into NaN.
const MIN_SCALE: f64 = 1e-280;
/// The relative error asked of the integral, unless the caller allows more.
const TOLERANCE: f64 = 1e-12;
/// The first window holds the density of the scale to this many e-folds below where it is dropped.
const WINDOW_MARGIN: f64 = 7.0;

/// One node of a rule over the scale.
pub struct ScaleNode {
    /// The scale.
    pub scale: f64,
    /// The log of the rule's weight times the scale's density.
    pub log_weight: f64,
    /// The derivative of that in `df`.
    pub by_df: f64,
}

/// The log density of `ln s`, but for a constant.
pub fn log_scale_density(df: f64, scale: f64) -> f64 {
    -df * chi::fall(scale.ln())
}

/// `ln E[P(s)]` for `s = sqrt(chi²_df / df)`, given `ln P` and its error at several `s` at once.
///
/// `P(s)` must be the Gaussian mass of a convex set scaled by `s`. That is log-concave in `s`, so the
/// integrand has a single peak. The rule comes too, for other means over the same law.
pub fn student(
    df: f64,
    log_probability: impl FnMut(&[f64], &mut [Quadrature]) -> Result<()>,
) -> Result<(Quadrature, impl Iterator<Item = ScaleNode>)> {
    student_within(df, 0.0, log_probability)
}

/// The same, with the relative tolerance loosened to `slack` if that is greater.
pub fn student_within(
    df: f64,
    slack: f64,
    mut log_probability: impl FnMut(&[f64], &mut [Quadrature]) -> Result<()>,
) -> Result<(Quadrature, impl Iterator<Item = ScaleNode>)> {
    if !(df > 0.0 && df.is_finite()) {
        return Err(Error::Invalid(format!("df must be positive and finite, not {df}")));
    }
    let tolerance = TOLERANCE.max(slack);
    // Bounds on the two solutions of `fall(u) = drop`.
    let drop = (depth(tolerance) + WINDOW_MARGIN) / df;
    let left = -drop - drop.sqrt();
    let right = 0.5 * (2.0 * (drop + drop.sqrt())).ln_1p();
    let domain = Domain {
        support: Span::new(f64::NEG_INFINITY, f64::INFINITY),
        windows: &[Span::new(left, right), Span::new(MIN_SCALE.ln(), right)],
        breaks: &[0.0],
        tolerance,
    };
    let log_peak = chi::log_peak(df);
    let scale_at = |log_scale: f64| log_scale.exp().clamp(MIN_SCALE, 1.0 / MIN_SCALE);
    let (found, nodes) = integrate_with_nodes(&domain, &mut |log_scales, out| {
        let mut scales = [0.0; NODES];
        for (scale, log_scale) in scales.iter_mut().zip(log_scales) {
            *scale = scale_at(*log_scale);
        }
        log_probability(&scales[..log_scales.len()], out)?;
        for (out, &log_scale) in out.iter_mut().zip(log_scales) {
            out.log_value += log_peak - df * chi::fall(log_scale);
            out.error += TOLERANCE + 4.0 * f64::EPSILON * (out.log_value.abs() + log_peak.abs());
        }
        Ok(())
    })?;
    let peak_slope = chi::log_peak_slope(df);
    let node = move |(log_scale, weight): (f64, f64)| ScaleNode {
        scale: scale_at(log_scale),
        log_weight: weight.ln() + log_peak - df * chi::fall(log_scale),
        by_df: peak_slope - chi::fall(log_scale),
    };
    Ok((found.capped(), nodes.map(node)))
}
