//! The Gaussian mass of a polyhedron of rank up to three, by nested quadrature in log scale.
//!
//! The mass of a section is log-concave in its position and smooth between the vertices. All terms
//! are positive, so nothing cancels however far out or thin the set is.

use super::Quadrature;
use super::adaptive::{Domain, Integrand, NODES, Span, integrate};
use super::rounded::{RoundedInterval, interval_probabilities};
use super::slab::{RoundedSlab, align, vertices};
use crate::numeric::interval::Interval;
use crate::numeric::linalg::column;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::{Error, Matrix, Result, Run};

/// The most dimensions that [`polyhedron`] takes.
pub const MAX_RANK: usize = 3;
/// The most rows that [`polyhedron`] takes: the work grows with the square of the vertices.
pub const MAX_ROWS: usize = 12;

/// The relative error asked of each integral, unless the caller allows more.
const TOLERANCE: f64 = 5e-14;
/// The normal density is negligible this far from its peak.
const BELL_RADIUS: f64 = 9.0;
/// Rows that lie in one plane but for their rounding are tilted out of it by less than this. Each would
/// make a step too sharp to integrate quickly, so its tilt is counted as an error of its limits.
const FAINT_TILT: f64 = 1e-11;
/// That error is the tilt times this distance, beyond which no mass that is a double lies.
const FARTHEST: f64 = 40.0;
/// A range must be this many times its ends' errors for a tilt to be left out.
const CLEAR_RANGE: f64 = 1e5;

/// `ln P(normal_i · Z in interval_i for all i)` for a standard normal `Z`.
///
/// The `normals` are unit vectors, one a column. An empty or flat set gives minus infinity. The error
/// covers a few roundings of each limit and of each entry, relative to its own size.
pub fn polyhedron(normals: &Matrix, intervals: &[Interval], run: &Run) -> Result<Quadrature> {
    polyhedron_within(normals, intervals, 0.0, run)
}

/// The same, with the relative tolerance loosened to `slack` if that is greater.
pub fn polyhedron_within(
    normals: &Matrix,
    intervals: &[Interval],
    slack: f64,
    run: &Run,
) -> Result<Quadrature> {
    let (rank, count) = normals.shape();
    if rank > MAX_RANK || count > MAX_ROWS || intervals.len() != count {
        return Err(Error::Invalid(format!(
            "quadrature takes up to {MAX_ROWS} rows in {MAX_RANK} dimensions, each with its limits"
        )));
    }
    let mut slabs = Vec::with_capacity(count);
    for (row, &interval) in intervals.iter().enumerate() {
        if interval.width.is_nan() || interval.width <= 0.0 {
            return Ok(Quadrature::ZERO);
        }
        let mut normal = [0.0; MAX_RANK];
        normal[..rank].copy_from_slice(column(normals, row));
        if !interval.is_line() {
            slabs.push(RoundedSlab::new(normal, RoundedInterval::new(interval)));
        }
    }
    let rank = align(&mut slabs);
    Ok(mass(rank, &slabs, TOLERANCE.max(slack), run)?.capped())
}

/// The mass of the slabs' common part, by integrating that of its sections along the first axis.
fn mass(rank: usize, slabs: &[RoundedSlab], tolerance: f64, run: &Run) -> Result<Quadrature> {
    let max_tilt = if slabs.len() > MAX_RANK { FAINT_TILT } else { 0.0 };
    let (mut range, mut oblique) = along_first_axis(slabs, max_tilt);
    // A tilt can be left out unless it is what opens or closes the range, as in a thin wedge.
    let blur = range.lower_error + range.upper_error;
    let is_tilted = |slab: &RoundedSlab| slab.length_from(1) > 0.0;
    let left_out = slabs.iter().filter(|slab| is_tilted(slab)).count() - oblique.len();
    if left_out > 0
        && range.value.width.max(range.value.lower - range.value.upper) < CLEAR_RANGE * blur
    {
        (range, oblique) = along_first_axis(slabs, 0.0);
    }
    let mut alone = [Quadrature::ZERO];
    if oblique.is_empty() || range.value.width <= 0.0 {
        interval_probabilities(&[range], &mut alone);
        return Ok(alone[0]);
    }
    // Offsets from the likeliest point keep a narrow or distant range apart from rounding.
    let (origin, support) = if range.value.lower >= 0.0 {
        (range.value.lower, Span::new(0.0, range.value.width))
    } else if range.value.upper <= 0.0 {
        (range.value.upper, Span::new(-range.value.width, 0.0))
    } else {
        (0.0, Span::new(range.value.lower, range.value.upper))
    };
    let mut breaks: Vec<f64> = vertices(rank, slabs).iter().map(|x| x - origin).collect();
    let first = breaks.iter().copied().fold(f64::INFINITY, f64::min);
    let last = breaks.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let margin = BELL_RADIUS + first.abs().max(last.abs());
    let windows = [
        Span::new(-BELL_RADIUS, BELL_RADIUS),
        Span::new(first, last),
        Span::new(first - margin, last + margin),
    ];
    breaks.extend(oblique.iter().flat_map(steps).map(|x| x - origin));
    breaks.sort_by(f64::total_cmp);
    // Rounding scatters a vertex that several faces share, and one on an end of the range.
    let close = |a: f64, b: f64| (a - b).abs() <= 8.0 * f64::EPSILON * (a + origin).abs();
    breaks.dedup_by(|a, b| close(*a, *b));
    breaks.retain(|&point| !close(point, support.start) && !close(point, support.end));

    let sections = Sections::new(rank, oblique, origin);
    let domain = Domain { support, windows: &windows, breaks: &breaks, tolerance };
    let mut integrand = |offsets: &[f64], out: &mut [Quadrature]| {
        sections.masses(offsets, out, tolerance, run)?;
        for (out, offset) in out.iter_mut().zip(offsets) {
            let exponent = offset * (origin + 0.5 * offset);
            out.log_value -= exponent;
            out.error += f64::EPSILON * exponent;
        }
        Ok(())
    };
    let found = integrate(&domain, &mut integrand)?;
    let log_value = found.log_value - 0.5 * origin * origin - LN_SQRT_2PI;
    if log_value == f64::NEG_INFINITY {
        return Ok(Quadrature::ZERO);
    }
    let ends = error_from_ends(&range, origin, support, found, &mut integrand)?;
    Ok(Quadrature { log_value, error: found.error + ends + f64::EPSILON * origin * origin })
}

/// The range that the slabs with at most that tilt leave of the first axis, and the other slabs.
fn along_first_axis(slabs: &[RoundedSlab], max_tilt: f64) -> (RoundedInterval, Vec<RoundedSlab>) {
    let (direct, oblique): (Vec<RoundedSlab>, Vec<RoundedSlab>) =
        slabs.iter().partition(|slab| slab.length_from(1) <= max_tilt * slab.normal[0].abs());
    let own = direct.iter().map(|slab| slab.limits.over(slab.normal[0], slab.errors[0]));
    let range = own.fold(RoundedInterval::LINE, RoundedInterval::intersect);
    // A tilted slab can cut at either end, though its own limit lies just beyond.
    let tilts = direct.iter().map(|slab| slab.length_from(1) / slab.normal[0].abs());
    let blur = FARTHEST * tilts.fold(0.0, f64::max);
    (range.blurred(blur), oblique)
}

/// The relative error that the ends of its range give an integral over offsets from `origin`.
///
/// An end acts through the integrand's value there, which is large if a thin wedge begins at it.
fn error_from_ends(
    range: &RoundedInterval,
    origin: f64,
    support: Span,
    integral: Quadrature,
    integrand: Integrand,
) -> Result<f64> {
    /// An end has no effect if the density alone is this many e-folds below the integral.
    const NEGLIGIBLE: f64 = 80.0;
    let mut height_at = |end: f64| -> Result<f64> {
        let is_felt = end * (origin + 0.5 * end) < NEGLIGIBLE - integral.log_value;
        if !is_felt || range.lower_error == 0.0 && range.upper_error == 0.0 {
            return Ok(0.0);
        }
        let mut found = [Quadrature::ZERO];
        integrand(&[end], &mut found)?;
        // The errors come off, since a log far in a tail can be wrong by more than `exp` can take.
        let excess = found[0].log_value - integral.log_value;
        Ok((excess - (found[0].error + integral.error - 1.0).max(0.0)).exp().min(f64::MAX))
    };
    let at_lower = height_at(support.start)?;
    let at_upper = height_at(support.end)?;
    let (lower, upper) = (range.lower_error, range.upper_error);
    let apart = lower * at_lower + upper * at_upper;
    if range.value.width >= 1.0 {
        return Ok(apart);
    }
    // The ends of a narrow range move together, but for the error of its width.
    let slope = (at_upper - at_lower).abs() + 1.0 + origin.abs();
    Ok(apart.min(lower.max(upper) * slope + range.width_error * at_lower.max(at_upper)))
}

/// Brackets the steps that a slab nearly along the first axis causes, to save bisecting for them.
fn steps(slab: &RoundedSlab) -> impl Iterator<Item = f64> + use<> {
    let along = slab.normal[0];
    let reach = BELL_RADIUS * slab.length_from(1);
    let Interval { lower, upper, .. } = slab.limits.value;
    let sides = [lower - reach, lower + reach, upper - reach, upper + reach];
    sides.into_iter().filter(move |_| reach < along.abs()).map(move |side| side / along)
}

/// The sections of a polyhedron across its first axis.
struct Sections {
    rank: usize,
    /// Measured from the origin of the offsets, and in the plane scaled to `normal[1] = 1`.
    slabs: Vec<RoundedSlab>,
}

impl Sections {
    fn new(rank: usize, mut slabs: Vec<RoundedSlab>, origin: f64) -> Self {
        for slab in &mut slabs {
            slab.limits = slab.limits_at(origin);
            if rank == 2 {
                let [along, across, _] = slab.normal;
                let errors = slab.errors;
                let slope = along / across;
                slab.limits = slab.limits.over(across, errors[1]);
                slab.normal = [slope, 1.0, 0.0];
                slab.errors = [(errors[0] + slope.abs() * errors[1]) / across.abs(), 0.0, 0.0];
            }
        }
        Self { rank, slabs }
    }

    fn masses(
        &self,
        offsets: &[f64],
        out: &mut [Quadrature],
        tolerance: f64,
        run: &Run,
    ) -> Result<()> {
        if self.rank == 2 {
            let mut intervals = [RoundedInterval::LINE; NODES];
            for slab in &self.slabs {
                for (interval, &offset) in intervals.iter_mut().zip(offsets) {
                    *interval = interval.intersect(slab.limits_at(offset));
                }
            }
            interval_probabilities(&intervals[..offsets.len()], out);
            return Ok(());
        }
        run.check()?;
        for (out, &offset) in out.iter_mut().zip(offsets) {
            let section: Vec<RoundedSlab> =
                self.slabs.iter().map(|slab| slab.section(offset)).collect();
            *out = mass(self.rank - 1, &section, tolerance, run)?;
        }
        Ok(())
    }
}
