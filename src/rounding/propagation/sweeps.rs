//! The iteration of expectation propagation: all sites at once, damped.

use std::ops::RangeInclusive;

use super::overlap::copies;
use super::{Fit, Prior, Site};
use crate::body::Slabs;
use crate::numeric::interval::Interval;
use crate::numeric::moments::Moments;
use crate::numeric::random::{Seed, fill_normal};
use crate::run::Phase;
use crate::{Result, Run, Vector};

/// A sweep shrinks a variance about fourfold, so this many reach any set that doubles can describe.
const MAX_SWEEPS: usize = 600;
/// A fit that is near the right scale but has not converged gets this many.
const MAX_NEAR_SWEEPS: usize = 40;
/// A sweep that takes the log determinant this far beyond all earlier ones is still finding the scale.
const PROGRESS: f64 = 0.3;
/// The most that a fit may leave to gain in one direction, however loose its tolerance.
const JOINT_TOLERANCE: f64 = 0.003;
/// Sites stay within this multiple of their cavity's precision under the standard normal prior. The
/// integrator cuts each row exactly, so a sharper site would only cost digits.
const MAX_SHARPNESS: f64 = 1e4;
/// The sites are fitted again if some row's multiplicity was wrong by more than this factor.
const RECOUNT_FROM: f64 = 1.5;
const MAX_RECOUNTS: usize = 3;
/// A polytope's fit is a little narrow with this many copies of a row, and guides better so: counting
/// them raised the variance of a point by a third on flux spaces.
const HARMLESS_COPIES: f64 = 3.0;

/// The share of each change that the first sweep makes, and the range of that share later.
pub const FIRST_DAMPING: f64 = 0.7;
const DAMPINGS: RangeInclusive<f64> = 0.02..=0.9;
/// The range of the divisor by which one sweep changes the damping.
const DAMPING_DIVISORS: RangeInclusive<f64> = 0.8..=3.0;

/// The next damping, given the projection of this step on the last one, in units of the last one.
///
/// Near a fixed point, dividing by `1 - agreement` would reach it at once (Aitken's extrapolation).
pub fn adapted(damping: f64, agreement: f64) -> f64 {
    let divisor = (1.0 - agreement).clamp(*DAMPING_DIVISORS.start(), *DAMPING_DIVISORS.end());
    (damping / divisor).clamp(*DAMPINGS.start(), *DAMPINGS.end())
}

/// The same from the two steps. The first step has a last one of zero.
pub fn next_damping(damping: f64, step: &Vector, last: &Vector) -> f64 {
    let square = last.norm_squared();
    if square > 0.0 { adapted(damping, step.dot(last) / square) } else { damping }
}

impl Fit {
    /// Improves the sites until what is left to gain is about `tolerance` in the variance of a log
    /// weight.
    pub fn new(
        slabs: &Slabs,
        prior: &Prior,
        sites: Vec<Site>,
        tolerance: f64,
        run: &Run,
    ) -> Result<Self> {
        let start = Self::with_sites(&slabs.normals, prior, sites, run)?;
        let mut fit = start.settled(slabs, prior, tolerance, run)?;
        let uncounted = if matches!(prior, Prior::Gaussian) { 0.0 } else { HARMLESS_COPIES };
        for _ in 0..MAX_RECOUNTS {
            let mut counts = copies(&fit, &slabs.intervals, run)?;
            counts.iter_mut().for_each(|copies| *copies = (*copies - uncounted).max(0.0));
            let is_off = |(site, copies): (&Site, &f64)| {
                ((1.0 + site.copies) / (1.0 + copies)).ln().abs() > RECOUNT_FROM.ln()
            };
            if !fit.sites.iter().zip(&counts).any(is_off) {
                break;
            }
            fit.sites.iter_mut().zip(counts).for_each(|(site, copies)| site.copies = copies);
            fit = fit.settled(slabs, prior, tolerance, run)?;
        }
        Ok(fit)
    }

    fn settled(mut self, slabs: &Slabs, prior: &Prior, tolerance: f64, run: &Run) -> Result<Self> {
        let mut damping = FIRST_DAMPING;
        let mut last_step = Vector::zeros(2 * self.sites.len());
        let mut least = f64::INFINITY;
        let mut most = f64::NEG_INFINITY;
        let mut near_sweeps = 0;
        for sweeps in 0..MAX_SWEEPS {
            run.report(Phase::new("rounding", sweeps, "sweeps"));
            run.check()?;
            let sweep = Sweep::new(&self, &slabs.intervals, prior);
            let log_determinant = self.factor.log_determinant();
            near_sweeps +=
                usize::from((least - PROGRESS..most + PROGRESS).contains(&log_determinant));
            (least, most) = (least.min(log_determinant), most.max(log_determinant));
            let joint = sweep.joint(&self);
            let is_settled = sweep.step.norm_squared() < tolerance
                && joint.shift.powi(2) + joint.tightening.powi(2) / 2.0 < JOINT_TOLERANCE;
            if is_settled || near_sweeps > MAX_NEAR_SWEEPS {
                break;
            }
            // Rows that are much alike overshoot together, and successive steps then disagree.
            damping = next_damping(damping, &sweep.step, &last_step);
            // Together they may narrow the fit only about as much as the strongest change would alone.
            let allowed = (2.0 * sweep.max_tightening).max(1.0);
            let step_size = damping.min(allowed / joint.tightening.max(allowed));
            let moved = |(site, change): (&Site, &Change)| site.moved(*change, step_size);
            let sites = self.sites.iter().zip(&sweep.changes).map(moved).collect();
            last_step = sweep.step;
            drop(self);
            self = Self::with_sites(&slabs.normals, prior, sites, run)?;
        }
        Ok(self)
    }
}

/// What a row asks to add to its site.
#[derive(Clone, Copy, Default)]
pub struct Change {
    pub precision: f64,
    pub slope: f64,
}

/// What all rows ask of a fit.
struct Sweep {
    changes: Vec<Change>,
    /// Each row's shift and tightening in its own deviations, scaled so that the squared length is
    /// the variance that they would add to a log weight.
    step: Vector,
    /// The greatest factor by which one row, with its copies, would raise its precision, less 1.
    max_tightening: f64,
}

/// What the changes would do together, in the fit's standard coordinates.
struct Joint {
    /// The length of the mean's move.
    shift: f64,
    /// The change of precision in the direction where it is greatest.
    tightening: f64,
}

impl Sweep {
    fn new(fit: &Fit, intervals: &[Interval], prior: &Prior) -> Self {
        let mut changes = Vec::with_capacity(intervals.len());
        let mut step = Vector::zeros(2 * intervals.len());
        let mut max_tightening = 0.0_f64;
        for (row, (&site, &interval)) in fit.sites.iter().zip(intervals).enumerate() {
            let variance = fit.variance(row);
            let change = matched(site, variance, interval, prior);
            step[2 * row] = change.slope * variance.sqrt();
            step[2 * row + 1] = change.precision * variance * std::f64::consts::FRAC_1_SQRT_2;
            max_tightening = max_tightening.max(change.precision * variance * (1.0 + site.copies));
            changes.push(change);
        }
        Self { changes, step, max_tightening }
    }

    /// Many weak rows that are alike can leave a fit far off, though none of them asks for much.
    fn joint(&self, fit: &Fit) -> Joint {
        let part = |of: fn(&Change) -> f64| {
            Vector::from_iterator(self.changes.len(), self.changes.iter().map(of))
        };
        let shift = &fit.whitened * part(|change| change.slope);
        let precisions = part(|change| change.precision);
        // The power method, from the shift's direction and some of every other.
        let mut direction = Vector::zeros(shift.len());
        fill_normal(&mut Seed::PREPARATION.stream(), direction.as_mut_slice());
        direction = direction.normalize() + shift.try_normalize(0.0).unwrap_or(shift.clone()) * 0.9;
        let mut tightening = 0.0;
        for _ in 0..3 {
            let Some(unit) = direction.try_normalize(0.0) else { break };
            direction = &fit.whitened * fit.whitened.tr_mul(&unit).component_mul(&precisions);
            tightening = direction.norm().copysign(direction.dot(&unit));
        }
        Joint { shift: shift.norm(), tightening }
    }
}

/// The change that gives a row the mean and variance of its cavity cut to the interval.
///
/// The cavity is the fit without the row's site and those of its copies, and they split the new site
/// evenly (power EP: Minka 2004). Each would otherwise cut the tail that the others' sites leave.
pub fn matched(site: Site, variance: f64, interval: Interval, prior: &Prior) -> Change {
    let deviation = variance.sqrt();
    let own = site.precision * variance;
    let multiplicity = (1.0 + site.copies).min(1.0 / own).max(1.0);
    let cavity = (1.0 - multiplicity * own).max(0.0);
    let slope = -multiplicity * site.slope * deviation;
    let Interval { lower, upper, .. } = interval.standardized(site.center, deviation);
    // An interval that rounding has closed is opened again.
    let upper = upper.max(lower + 1e-9 * (1.0 + lower.abs()));
    let cut = Moments::of_cut_gaussian(slope, cavity, lower, upper);
    let sharpest = match prior {
        Prior::Gaussian => MAX_SHARPNESS * cavity,
        Prior::Whitened(_) | Prior::Flat(_) => f64::INFINITY,
    };
    let precision = (1.0 / cut.variance - cavity).clamp(0.0, sharpest);
    let slope = cut.mean * (precision + cavity) - slope;
    let change = Change {
        precision: precision / (multiplicity * variance) - site.precision,
        slope: slope / (multiplicity * deviation) - site.slope,
    };
    if (change.precision + change.slope).is_finite() { change } else { Change::default() }
}
