//! Chooses among the deterministic rules of low dimensions.

use crate::body::{Interval, Slabs};
use crate::estimate::{Estimate, Method, Shortfall};
use crate::numeric::linalg::column;
use crate::numeric::simd::dot;
use crate::quadrature::{self, MAX_DIM, MAX_ROWS, Quadrature, ScaledBox, SmallBox};
use crate::{Result, Run};

/// Up to this rank the answer is always deterministic, and without slack near machine precision.
const ALWAYS: usize = 3;

/// The error to ask of the rule for boxes of this dimension.
fn attainable(dim: usize, rtol: f64) -> f64 {
    if dim <= ALWAYS { 1e-12 } else { (rtol / 100.0).clamp(1e-12, 1e-5) }
}

/// The same, for a caller that takes every answer of the rule as converged.
pub fn tolerance(dim: usize, rtol: f64) -> f64 {
    attainable(dim, rtol).min(rtol)
}

impl From<Quadrature> for Estimate {
    fn from(Quadrature { log_value, error }: Quadrature) -> Self {
        let log_stderr = if log_value == f64::NEG_INFINITY { 0.0 } else { error };
        Self {
            log_stderr,
            method: Method::Quadrature,
            evaluations: 1.0,
            ..Self::exact(log_value.min(0.0))
        }
    }
}

/// The probability of slabs with unit normals, if some rule can vouch for it.
pub fn probability(slabs: &Slabs, df: f64, rtol: f64, run: &Run) -> Result<Option<Estimate>> {
    probability_within(slabs, df, rtol, 0.0, run)
}

/// The same, with no rule asked for less than the relative error `slack`.
pub fn probability_within(
    slabs: &Slabs,
    df: f64,
    rtol: f64,
    slack: f64,
    run: &Run,
) -> Result<Option<Estimate>> {
    let judged = |found: Quadrature| Estimate {
        shortfall: is_beyond_precision(found.log_value, found.error, rtol)
            .then_some(Shortfall::Rounding),
        ..found.into()
    };
    Ok(by_rule(slabs, df, rtol, slack, run)?.map(judged))
}

/// A bound above `rtol` comes from rounding the standard form, which every other method shares.
/// Of a value that underflows only the log is asked, so 13 digits of that are enough.
pub fn is_beyond_precision(log_value: f64, error: f64, rtol: f64) -> bool {
    let underflows = log_value < f64::MIN_POSITIVE.ln();
    error > rtol && !(underflows && error <= -1e-13 * log_value)
}

fn by_rule(slabs: &Slabs, df: f64, rtol: f64, slack: f64, run: &Run) -> Result<Option<Quadrature>> {
    let (rank, rows) = slabs.normals.shape();
    if rank > ALWAYS || rows > MAX_ROWS {
        let mut found = [None];
        if rank == rows && rank <= MAX_DIM && df.is_infinite() {
            let tolerance = attainable(rank, rtol).max(slack);
            quadrature::boxes(rank, &[small_box(slabs, 1.0)], tolerance, &mut found);
        }
        return Ok(found[0]);
    }
    if df.is_infinite() {
        let mut found = [Quadrature::ZERO];
        return at_scales(slabs, &[1.0], slack, &mut found, run).map(|()| Some(found[0]));
    }
    if rank == rows && rank > 1 {
        return student_box(slabs, df, slack, run).map(Some);
    }
    quadrature::student_within(df, slack, |scales, out| at_scales(slabs, scales, slack, out, run))
        .map(|(found, _)| Some(found))
}

/// For as many slabs as dimensions.
fn student_box(slabs: &Slabs, df: f64, slack: f64, run: &Run) -> Result<Quadrature> {
    let dim = slabs.intervals.len();
    let mut scaled = ScaledBox::new(dim, df, attainable(dim, 0.0).max(slack));
    let found = quadrature::student_within(df, slack, |scales, out| {
        let boxes: Vec<SmallBox> = scales.iter().map(|&scale| small_box(slabs, scale)).collect();
        let careful = |index: usize| {
            quadrature::polyhedron_within(&slabs.normals, &boxes[index].limits[..dim], slack, run)
        };
        out.copy_from_slice(&scaled.probabilities(scales, &boxes, &careful)?);
        Ok(())
    });
    found.map(|(found, _)| found)
}

fn scaled(slabs: &Slabs, scale: f64) -> impl Iterator<Item = Interval> {
    slabs.intervals.iter().map(move |interval| interval.standardized(0.0, 1.0 / scale.max(1e-300)))
}

/// Writes the Gaussian probabilities of the slabs with their limits multiplied by each scale.
fn at_scales(
    slabs: &Slabs,
    scales: &[f64],
    slack: f64,
    out: &mut [Quadrature],
    run: &Run,
) -> Result<()> {
    let rank = slabs.normals.nrows();
    let mut quick = vec![None; scales.len()];
    if slabs.normals.is_square() {
        let boxes: Vec<SmallBox> = scales.iter().map(|&scale| small_box(slabs, scale)).collect();
        quadrature::boxes(rank, &boxes, attainable(rank, 0.0).max(slack), &mut quick);
    }
    let careful = |scale: f64| {
        let intervals: Vec<Interval> = scaled(slabs, scale).collect();
        quadrature::polyhedron_within(&slabs.normals, &intervals, slack, run)
    };
    for ((out, quick), &scale) in out.iter_mut().zip(quick).zip(scales) {
        *out = quick.map_or_else(|| careful(scale), Ok)?;
    }
    Ok(())
}

fn small_box(slabs: &Slabs, scale: f64) -> SmallBox {
    let mut small = SmallBox::default();
    for (i, interval) in scaled(slabs, scale).enumerate() {
        small.limits[i] = interval;
        for (j, correlation) in small.correlation[i][..i].iter_mut().enumerate() {
            *correlation = dot(column(&slabs.normals, i), column(&slabs.normals, j));
        }
    }
    small
}
