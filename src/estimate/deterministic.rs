//! Chooses among the deterministic rules of low dimensions.

use crate::body::{Interval, Slabs};
use crate::estimate::{Estimate, Method, Shortfall};
use crate::numeric::linalg::column;
use crate::numeric::noncentrality::Noncentrality;
use crate::numeric::simd::dot;
use crate::quadrature::{
    self, Faces, Facets, MAX_DIM, MAX_RANK, MAX_ROWS, Quadrature, ScaledBox, SmallBox,
};
use crate::{Matrix, Result, Run};

/// The error to ask of the rule for boxes of this dimension.
fn attainable(dim: usize, rtol: f64) -> f64 {
    if dim <= MAX_RANK { 1e-12 } else { (rtol / 100.0).clamp(1e-12, 1e-5) }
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
            ..Self::exact(log_value.clamp(f64::NEG_INFINITY, 0.0))
        }
    }
}

/// The probability of slabs with unit normals, if some rule can vouch for it.
/// No rule is asked for less than the relative error `slack`.
pub fn probability(
    slabs: &Slabs,
    df: f64,
    rtol: f64,
    slack: f64,
    run: &Run,
) -> Result<Option<Estimate>> {
    let by_facets = outside(slabs, df, rtol)?.map(Estimate::complement);
    if let Some(found) = by_facets.filter(|found| is_precise(found.log_stderr, rtol)) {
        return Ok(Some(found));
    }
    Ok(by_rule(slabs, df, rtol, slack, run)?.map(|found| judged(found, rtol)))
}

/// The probability of a Gaussian box with unit normals, if its faces give it within that many nanoseconds.
pub fn by_faces(slabs: &Slabs, rtol: f64, work: f64, run: &Run) -> Result<Option<Estimate>> {
    /// Looser bounds save little.
    const LOOSEST: f64 = 1e-3;
    /// Random points would not get below this error either.
    const BEYOND_SAMPLING: f64 = 1e-7;
    let correlation =
        |i: usize, j: usize| dot(column(&slabs.normals, i), column(&slabs.normals, j));
    let Some(faces) = Faces::new(&slabs.intervals, correlation) else { return Ok(None) };
    let wanted = (rtol / 2.0).min(LOOSEST);
    let found = faces.probability(wanted, wanted.max(BEYOND_SAMPLING), work, run)?;
    Ok(found.map(|found| judged(found, rtol)))
}

/// The probability that a Student t is outside slabs of rank 3 that hold the origin, if the sum over
/// their facets can vouch for it. Nested quadrature at every scale takes hundreds of times as long.
pub fn outside(slabs: &Slabs, df: f64, rtol: f64) -> Result<Option<Estimate>> {
    /// Well above this, the terms that underflow do not count.
    const MIN_LOG: f64 = -600.0;
    let (rank, rows) = slabs.normals.shape();
    let may_pay = df.is_finite() && rank < rows && rows <= MAX_ROWS;
    let Some(facets) = may_pay.then(|| Facets::new(&slabs.normals, &slabs.intervals)).flatten()
    else {
        return Ok(None);
    };
    let (found, _) = quadrature::student(df, |scales, out| {
        out.iter_mut().zip(scales).for_each(|(out, &scale)| *out = facets.outside(scale));
        Ok(())
    })?;
    Ok((found.log_value > MIN_LOG && is_precise(found.error, rtol)).then(|| found.into()))
}

/// Whether a quick rule's answer with that error may stand for the careful one.
fn is_precise(error: f64, rtol: f64) -> bool {
    error <= rtol.min(1e-10)
}

/// Whether nested quadrature takes the slabs.
pub fn is_nested(slabs: &Slabs) -> bool {
    let (rank, rows) = slabs.normals.shape();
    rank <= MAX_RANK && rows <= MAX_ROWS
}

/// Whether slabs that nested quadrature takes have any mass at that scale of a noncentral t.
pub fn has_mass(
    slabs: &Slabs,
    noncentrality: &Noncentrality,
    scale: f64,
    run: &Run,
) -> Result<bool> {
    let intervals = noncentrality.limits_at(&slabs.intervals, scale);
    Ok(quadrature::polyhedron(&slabs.normals, &intervals, run)?.log_value > f64::NEG_INFINITY)
}

/// The probability of such slabs, which have some mass at the scale `start`.
pub fn noncentral(
    slabs: &Slabs,
    noncentrality: &Noncentrality,
    df: f64,
    start: f64,
    rtol: f64,
    run: &Run,
) -> Result<Estimate> {
    let reach: f64 = noncentrality.shifts.iter().map(|shift| shift.abs()).sum();
    let found = quadrature::noncentral_student(df, noncentrality.scales, start, |scales, out| {
        let limits = |scale| noncentrality.limits_at(&slabs.intervals, scale);
        at_scales(slabs, scales, limits, 0.0, out, run)?;
        for out in out.iter_mut().filter(|out| out.log_value.is_finite()) {
            // A limit is rounded before its shift is taken off, and the log's slope in it is about this.
            let slope = 1.0 + (-2.0 * out.log_value).max(0.0).sqrt();
            out.error += 4.0 * f64::EPSILON * reach * slope;
        }
        Ok(())
    })?;
    Ok(judged(found, rtol))
}

/// The probability that a Student t's scale lies in the interval.
pub fn of_scales(scales: Interval, df: f64) -> Result<Estimate> {
    if scales.width == 0.0 {
        return Ok(Estimate::exact(f64::NEG_INFINITY));
    }
    let start = Noncentrality { shifts: Vec::new(), scales }.central_scale();
    let certain = |_: &[f64], out: &mut [Quadrature]| {
        out.fill(Quadrature { log_value: 0.0, error: 0.0 });
        Ok(())
    };
    quadrature::noncentral_student(df, scales, start, certain).map(Estimate::from)
}

fn judged(found: Quadrature, rtol: f64) -> Estimate {
    let is_rounded = is_beyond_precision(found.log_value, found.error, rtol);
    Estimate { shortfall: is_rounded.then_some(Shortfall::Rounding), ..found.into() }
}

/// A bound above `rtol` comes from rounding the standard form, which every other method shares.
/// Of a value that underflows only the log is asked, so 13 digits of that are enough.
pub fn is_beyond_precision(log_value: f64, error: f64, rtol: f64) -> bool {
    let underflows = log_value < f64::MIN_POSITIVE.ln();
    error > rtol && !(underflows && error <= -1e-13 * log_value)
}

fn by_rule(slabs: &Slabs, df: f64, rtol: f64, slack: f64, run: &Run) -> Result<Option<Quadrature>> {
    let (rank, rows) = slabs.normals.shape();
    if !is_nested(slabs) {
        let mut found = [None];
        if rank == rows && rank <= MAX_DIM && df.is_infinite() {
            let tolerance = attainable(rank, rtol).max(slack);
            quadrature::boxes(
                rank,
                &[small_box(&slabs.normals, &slabs.intervals)],
                tolerance,
                &mut found,
            );
        }
        return Ok(found[0]);
    }
    let limits = |scale| scaled(slabs, scale).collect();
    if df.is_infinite() {
        let mut found = [Quadrature::ZERO];
        return at_scales(slabs, &[1.0], limits, slack, &mut found, run).map(|()| Some(found[0]));
    }
    if rank == rows && rank > 1 {
        return student_box(slabs, df, slack, run).map(Some);
    }
    quadrature::student_within(df, slack, |scales, out| {
        at_scales(slabs, scales, limits, slack, out, run)
    })
    .map(|(found, _)| Some(found))
}

/// For as many slabs as dimensions.
fn student_box(slabs: &Slabs, df: f64, slack: f64, run: &Run) -> Result<Quadrature> {
    let dim = slabs.intervals.len();
    let scaled_limits = |scale| scaled(slabs, scale).collect::<Vec<_>>();
    let mut scaled = ScaledBox::new(dim, df, attainable(dim, 0.0).max(slack));
    let found = quadrature::student_within(df, slack, |scales, out| {
        let boxes: Vec<SmallBox> =
            scales.iter().map(|&scale| small_box(&slabs.normals, &scaled_limits(scale))).collect();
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

/// Writes the Gaussian probabilities of the slabs with the `limits` that each scale gives them.
fn at_scales(
    slabs: &Slabs,
    scales: &[f64],
    limits: impl Fn(f64) -> Vec<Interval>,
    slack: f64,
    out: &mut [Quadrature],
    run: &Run,
) -> Result<()> {
    let rank = slabs.normals.nrows();
    let mut quick = vec![None; scales.len()];
    if slabs.normals.is_square() {
        let small = |&scale: &f64| small_box(&slabs.normals, &limits(scale));
        let boxes: Vec<SmallBox> = scales.iter().map(small).collect();
        quadrature::boxes(rank, &boxes, attainable(rank, 0.0).max(slack), &mut quick);
    }
    let careful =
        |scale: f64| quadrature::polyhedron_within(&slabs.normals, &limits(scale), slack, run);
    for ((out, quick), &scale) in out.iter_mut().zip(quick).zip(scales) {
        *out = quick.map_or_else(|| careful(scale), Ok)?;
    }
    Ok(())
}

fn small_box(normals: &Matrix, limits: &[Interval]) -> SmallBox {
    let mut small = SmallBox::default();
    for (i, &interval) in limits.iter().enumerate() {
        small.limits[i] = interval;
        for (j, correlation) in small.correlation[i][..i].iter_mut().enumerate() {
            *correlation = dot(column(normals, i), column(normals, j));
        }
    }
    small
}
