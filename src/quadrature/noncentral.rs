//! A noncentral t as a mixture of Gaussians, over the scales at which its set is not empty.

use super::Quadrature;
use super::adaptive::{Domain, Span, integrate};
use super::student::log_scale_density;
use crate::Result;
use crate::numeric::chi;
use crate::numeric::interval::Interval;

/// No scale has a log beyond this, so that none turns an infinite limit into NaN.
const LOG_RANGE: f64 = 600.0;
/// The relative error asked of the integral.
const TOLERANCE: f64 = 1e-12;
/// A set that still has mass this far away in `ln s` is wide enough for the search for the peak.
const WIDE: f64 = 3.0;
/// These leave of that distance what a double can tell.
const BISECTIONS: usize = 52;

/// `ln E[P(s); s in scales]` for `s = sqrt(chi²_df / df)`, given `ln P` and its error at several `s`.
///
/// `P` must be log-concave, and positive at `start`.
pub fn noncentral_student(
    df: f64,
    scales: Interval,
    start: f64,
    mut log_probability: impl FnMut(&[f64], &mut [Quadrature]) -> Result<()>,
) -> Result<Quadrature> {
    let scale_at = |log_scale: f64| log_scale.clamp(-LOG_RANGE, LOG_RANGE).exp();
    let start = start.ln();
    let mut has_mass = |log_scale: f64| {
        let mut found = [Quadrature::ZERO];
        log_probability(&[scale_at(log_scale)], &mut found)?;
        Ok(found[0].log_value > f64::NEG_INFINITY)
    };
    let support = Span::new(
        edge(start, scales.lower.ln(), &mut has_mass)?,
        edge(start, scales.upper.ln(), &mut has_mass)?,
    );
    let middle = 0f64.clamp(support.start, support.end);
    let reach = (20.0 / df).sqrt().min(WIDE);
    let windows =
        [Span::new(middle - reach, middle + reach), Span::new(start - WIDE, start + WIDE)];
    let domain = Domain { support, windows: &windows, breaks: &[], tolerance: TOLERANCE };
    let log_peak = chi::log_peak(df);
    let found = integrate(&domain, &mut |log_scales, out| {
        log_probability(&log_scales.iter().map(|&at| scale_at(at)).collect::<Vec<_>>(), out)?;
        for (out, &log_scale) in out.iter_mut().zip(log_scales) {
            out.log_value += log_peak - df * chi::fall(log_scale);
            out.error += TOLERANCE + 4.0 * f64::EPSILON * out.log_value.abs();
        }
        Ok(())
    })?;
    // Rounding moves an end of the scales, where the density is at most about this high.
    let height = |end: f64| (log_peak + log_scale_density(df, end) - found.log_value).exp();
    let ends = [scales.lower, scales.upper].into_iter().filter(|end| end.is_normal());
    let steepest =
        (df.sqrt() + 1.0) * (1.0 - found.log_value) + 1.0 / (support.end - support.start);
    let by_ends: f64 = ends.map(|end| 8.0 * f64::EPSILON * height(end).min(steepest)).sum();
    Ok(Quadrature { error: found.error + by_ends, ..found }.capped())
}

/// Where the mass ends on the way from `inside` to `limit`; or `limit`, if it goes on for long.
fn edge(
    mut inside: f64,
    limit: f64,
    has_mass: &mut impl FnMut(f64) -> Result<bool>,
) -> Result<f64> {
    let mut outside = limit.clamp(inside - WIDE, inside + WIDE);
    if has_mass(outside)? {
        return Ok(limit);
    }
    for _ in 0..BISECTIONS {
        let middle = inside.midpoint(outside);
        *(if has_mass(middle)? { &mut inside } else { &mut outside }) = middle;
    }
    Ok(outside)
}
