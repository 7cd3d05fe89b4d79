//! Explores the density of the log of a noncentral t's scale, given that the point is in the slabs.
//!
//! Each fit gives the slope of the log density in `t = ln s`, as for a central t, with one more term for
//! the shifts. The density has one peak, but no χ shape: a limit with a large shift is a wall in `t`, and
//! the slabs may be empty beyond some scale. So the peak is bracketed, and each side is followed in
//! steps that adapt.

use super::Anchor;
use crate::body::Slabs;
use crate::numeric::noncentrality::Noncentrality;
use crate::rounding::propagation::{Fit, Prior, Site};
use crate::sequential::scale::{HEAVIER, Scale, Tails};
use crate::{Error, Result, Run};

/// No search takes more steps than this.
const MAX_STEPS: usize = 80;
/// Beyond this `t` the scale is near underflow or overflow.
const FARTHEST: f64 = 250.0;
/// The mode is found to within this many e-folds of the peak.
const MODE_TOLERANCE: f64 = 0.05;
/// Each side is followed until the density has fallen by this many e-folds.
const DEPTH: f64 = 12.0;
/// A step's length times its change of slope is at most this, plus the fall so far.
const MAX_BEND: f64 = 1.5;
/// A scale beyond which the slabs are empty is found to this share of its distance from the mode.
const EDGE_TOLERANCE: f64 = 0.05;
/// The proposal may fall this many e-folds more than its share of the density's fall. That gives a
/// normal density the tails of [`crate::sequential::scale::LOGISTIC`].
const SLACK: f64 = 2.0;
/// The least ratio of the proposal's two tails, for a mode on an edge.
const MIN_TAIL_RATIO: f64 = 1e-3;

/// The fit to the slabs at one scale, and the slope of the log density there.
struct Probe {
    log_scale: f64,
    slope: f64,
    fit: Fit,
}

/// What the search found.
pub struct Survey {
    /// A proposal whose tails are heavier than the density's.
    pub scale: Scale,
    /// The fit at the mode.
    pub fit: Fit,
    pub anchors: Vec<Anchor>,
}

/// What all probes have in common.
pub struct Search<'a> {
    pub slabs: &'a Slabs,
    pub noncentrality: &'a Noncentrality,
    pub df: f64,
    /// That of each fit.
    pub tolerance: f64,
    pub run: &'a Run,
}

impl Search<'_> {
    /// From a scale at which the slabs have an interior.
    pub fn survey(&self, start: f64) -> Result<Survey> {
        let mode = self.mode(self.probe(start.ln())?.ok_or_else(Error::ill_conditioned)?)?;
        let mut anchors = Vec::new();
        let left = self.tail(&mode, -1.0, &mut anchors)?;
        let right = self.tail(&mode, 1.0, &mut anchors)?;
        let least = MIN_TAIL_RATIO * left.max(right);
        if least == 0.0 {
            return Err(Error::ill_conditioned());
        }
        let tails = Tails::with_mode(mode.log_scale, left.max(least), right.max(least));
        let scale = Scale::with_tails(self.df, tails, mode.log_scale.exp());
        Ok(Survey { scale, fit: mode.fit, anchors })
    }

    /// `None` if the scale is not allowed, or the slabs seem empty there.
    fn probe(&self, log_scale: f64) -> Result<Option<Probe>> {
        let scale = log_scale.exp();
        let Noncentrality { shifts, scales } = self.noncentrality;
        if log_scale.abs() > FARTHEST || scale <= scales.lower || scale >= scales.upper {
            return Ok(None);
        }
        let intervals = self.noncentrality.limits_at(&self.slabs.intervals, scale);
        let slabs = Slabs { normals: self.slabs.normals.clone(), intervals };
        let sites = vec![Site::default(); shifts.len()];
        let fit = match Fit::new(&slabs, &Prior::Gaussian, sites, self.tolerance, self.run) {
            Err(Error::Invalid(_)) => return Ok(None),
            fit => fit?,
        };
        // The fit to an empty set shrinks to a point that breaks some limit.
        let is_near = |(row, site): (usize, &Site)| {
            let limits = slabs.intervals[row];
            (limits.lower - site.center).max(site.center - limits.upper) <= fit.variance(row).sqrt()
        };
        // Moving a row's limits changes the log of the mass at the rate of minus its site's slope.
        let by_shifts: f64 = fit.sites.iter().zip(shifts).map(|(site, x)| site.slope * x).sum();
        let by_stretch = fit.strengths().sum::<f64>() - fit.mean.norm_squared();
        let slope = by_stretch - by_shifts - self.df * (2.0 * log_scale).exp_m1();
        let is_sound = slope.is_finite() && fit.sites.iter().enumerate().all(is_near);
        Ok(is_sound.then_some(Probe { log_scale, slope, fit }))
    }

    /// The deviation of `t` if it had a χ density, but at most 1.
    fn first_step(&self, probe: &Probe) -> f64 {
        (2.0 * (self.df + probe.fit.strengths().sum::<f64>())).powf(-0.5).min(1.0)
    }

    /// Doubles its steps uphill until the peak is bracketed, and then bisects.
    fn mode(&self, mut best: Probe) -> Result<Probe> {
        let mut step = self.first_step(&best).copysign(best.slope);
        // A value of `t` on the other side of the peak.
        let mut beyond: Option<f64> = None;
        for _ in 0..MAX_STEPS {
            let next = match beyond {
                Some(end) if (end - best.log_scale) * best.slope < MODE_TOLERANCE => break,
                Some(end) => best.log_scale.midpoint(end),
                None => best.log_scale + step,
            };
            step *= 2.0;
            match self.probe(next)? {
                Some(probe) if probe.slope * best.slope > 0.0 => best = probe,
                Some(probe) if probe.slope.abs() < best.slope.abs() => {
                    beyond = Some(std::mem::replace(&mut best, probe).log_scale);
                }
                _ => beyond = Some(next),
            }
        }
        Ok(best)
    }

    /// The length of the proposal's tail on the side of that sign. Each fit there becomes an anchor.
    fn tail(&self, mode: &Probe, side: f64, anchors: &mut Vec<Anchor>) -> Result<f64> {
        let mut step = self.first_step(mode);
        let mut descent = -side * mode.slope;
        let mut distance = 0.0;
        let mut fall = 0.0_f64;
        let mut tail = 0.0_f64;
        for _ in 0..MAX_STEPS {
            let Some(next) = self.probe(mode.log_scale + side * (distance + step))? else {
                if step < EDGE_TOLERANCE * distance {
                    break;
                }
                step /= 3.0;
                continue;
            };
            let next_descent = -side * next.slope;
            if step * (next_descent - descent).abs() > MAX_BEND + fall {
                step /= 2.0;
                continue;
            }
            fall = (fall + step * descent.midpoint(next_descent)).max(0.0);
            descent = next_descent;
            distance += step;
            tail = tail.max(distance / (fall / HEAVIER + SLACK));
            // The root of the density gives a say to the tails, where a poor fit makes rare weights huge.
            let weight = step * (-fall / 2.0).exp();
            anchors.push(Anchor { log_scale: next.log_scale, sites: next.fit.sites, weight });
            if fall >= DEPTH {
                // The density may have levelled off, though to no less a slope than the prior's.
                return Ok(tail.max(HEAVIER / descent.max(self.df.min(1.0))));
            }
            step *= 1.5;
        }
        Ok(tail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;
    use crate::numeric::interval::Interval;
    use crate::numeric::noncentrality::ALL_SCALES;
    use crate::numeric::normal::log_mass;

    /// A fit is exact for independent rows.
    #[test]
    fn a_fit_gives_the_slope_of_the_log_density() {
        let intervals = vec![Interval::new(-1.0, 2.0), Interval::above(40.0)];
        let slabs = Slabs { normals: Matrix::identity(2, 2), intervals };
        let noncentrality = &Noncentrality { shifts: vec![-3.0, 35.0], scales: ALL_SCALES };
        let run = &Run::new(1);
        let search = Search { slabs: &slabs, noncentrality, df: 4.0, tolerance: 1e-14, run };
        let log_density = |t: f64| {
            let limits = noncentrality.limits_at(&slabs.intervals, t.exp());
            let mass: f64 = limits.iter().map(|ends| log_mass(ends.lower, ends.upper)).sum();
            mass + 4.0 * t - 2.0 * (2.0 * t).exp()
        };
        for t in [-2.0, -0.15, 0.1] {
            let exact = (log_density(t + 1e-6) - log_density(t - 1e-6)) / 2e-6;
            let found = search.probe(t).unwrap().unwrap().slope;
            assert!((found / exact - 1.0).abs() < 1e-4, "{found} for {exact} at {t}");
        }
    }
}
