//! Explores the density of the log of a Student t's scale, given that the point is in the slabs.
//!
//! With `t = ln s` that density is `exp(df t - df s² / 2) P(s)`, where `P(s)` is the Gaussian mass of
//! the slabs stretched by `s`. By scale invariance `d ln P / dt = E[dim - |Z|²]`, which a fit gives.
//! So each fit yields the slope of the log density, and the trapezoid rule yields its fall.

use crate::body::Slabs;
use crate::rounding::propagation::{Fit, Prior, Site};
use crate::{Result, Run};

/// No search takes more steps than this.
const MAX_STEPS: usize = 20;
/// The longest step into a tail, in `t`.
const LONGEST_STEP: f64 = 1.5;
/// The fit below the mode is at most this far from it, in `t`.
const MAX_GAP: f64 = 0.5;
/// The rate at which [`Probe::imbalance`] falls with `t` for a χ density, as on a cone.
const CHI_STEEPNESS: f64 = 2.0;
/// A bound on that rate: many rows make a steep wall.
const STEEPEST: f64 = 50.0;
/// The bounds on one step towards the mode.
const LEFT_STEP: f64 = -10.0;
const RIGHT_STEP: f64 = 0.5;
/// The mode is found to within this many standard deviations.
const MODE_TOLERANCE: f64 = 0.1;
/// The density is followed to the left until it has fallen by this many e-folds.
const LEFT_DEPTH: f64 = 12.0;
/// Slabs whose limits all lie this near 0 are as good as a cone, and the slope no longer changes.
/// Searching on would double the time of a small problem with a small `df`.
const CONE: f64 = 0.01;

/// The fit to the slabs at one scale. The log density of `t` has the slope `gain - loss` there.
pub struct Probe {
    pub log_scale: f64,
    pub fit: Fit,
    /// `df + dim - tr cov(Z)`: the degrees of freedom, and the directions that the slabs pin.
    gain: f64,
    /// `df s² + |E Z|²`.
    loss: f64,
}

impl Probe {
    /// The sites stretched with the slabs, which a small set would otherwise leave far behind.
    fn sites_at(&self, log_scale: f64) -> Vec<Site> {
        let ratio = (log_scale - self.log_scale).exp();
        let stretched = |site: &Site| Site {
            precision: site.precision / (ratio * ratio),
            slope: site.slope / ratio,
            center: site.center * ratio,
            ..*site
        };
        self.fit.sites.iter().map(stretched).collect()
    }

    fn slope(&self) -> f64 {
        self.gain - self.loss
    }

    /// It has the sign of the slope, and is close to linear in `t`.
    fn imbalance(&self) -> f64 {
        (self.gain / self.loss).ln()
    }

    /// How far the log density falls from here to there, by the trapezoid rule.
    fn fall_to(&self, other: &Self) -> f64 {
        (self.slope() + other.slope()) / 2.0 * (self.log_scale - other.log_scale)
    }
}

/// The shape of the density of `t`, and the fits at three scales that span its bulk.
pub struct Marginal {
    /// About one standard deviation below the mode.
    pub below: Probe,
    pub mode: Probe,
    /// Little mass lies beyond this scale, so the fits are seldom extrapolated.
    pub above: Probe,
    /// The standard deviation of `t`, from the curvature of its log density at the mode.
    pub deviation: f64,
    /// The mean slope of the log density to the left of the mode.
    pub left_slope: f64,
}

impl Marginal {
    /// Each fit is made to that tolerance.
    pub fn new(slabs: &Slabs, df: f64, tolerance: f64, run: &Run) -> Result<Self> {
        let search = Search { slabs, df, tolerance, run };
        let (mode, steepness) = search.mode()?;
        // At the root of `ln(gain / loss)`, `gain - loss` falls `gain` times as fast as that does.
        let by_secant = mode.gain * steepness;
        let gap = by_secant.powf(-0.5).min(MAX_GAP);
        let below = search.step(&mode, -gap)?;
        // A χ density of curvature `c` has the slope `c (1 - exp(-2 gap)) / 2` at `gap` below its mode.
        let from_below = (below.slope() - mode.slope()) / (0.5 * (1.0 - (-2.0 * gap).exp()));
        // `by_secant` is too great on a cone, where the search takes no step. `from_below` is where many limits
        // bind at once, and alone would take up to 7 times the evaluations.
        let deviation = by_secant.min(from_below).max(df).powf(-0.5);
        // A χ density of `gain` degrees of freedom falls by about four e-folds over this step.
        let chi_step = (8.0 / mode.gain + 4.0 / mode.gain.sqrt()).ln_1p() / 2.0;
        let above = search.step(&mode, chi_step.min(LONGEST_STEP))?;
        let left_slope = search.left_slope(&mode, &below, deviation)?;
        Ok(Self { below, mode, above, deviation, left_slope })
    }
}

/// What all probes have in common.
struct Search<'a> {
    slabs: &'a Slabs,
    df: f64,
    tolerance: f64,
    run: &'a Run,
}

impl Search<'_> {
    /// The fit at that scale, starting from those sites.
    fn probe(&self, log_scale: f64, sites: Vec<Site>) -> Result<Probe> {
        let shrink = (-log_scale).exp();
        let intervals = self.slabs.intervals.iter().map(|ends| ends.standardized(0.0, shrink));
        let scaled = Slabs { normals: self.slabs.normals.clone(), intervals: intervals.collect() };
        let fit = Fit::new(&scaled, &Prior::Gaussian, sites, self.tolerance, self.run)?;
        let gain = self.df + fit.strengths().sum::<f64>();
        let loss = self.df / (shrink * shrink) + fit.mean.norm_squared();
        Ok(Probe { log_scale, fit, gain, loss })
    }

    fn step(&self, from: &Probe, step: f64) -> Result<Probe> {
        let log_scale = from.log_scale + step;
        self.probe(log_scale, from.sites_at(log_scale))
    }

    /// The root of the imbalance by the secant method, and the rate at which it falls there.
    fn mode(&self) -> Result<(Probe, f64)> {
        let mut last = self.probe(0.0, vec![Site::default(); self.slabs.intervals.len()])?;
        let mut steepness = CHI_STEEPNESS;
        for _ in 0..MAX_STEPS {
            let step = (last.imbalance() / steepness).clamp(LEFT_STEP, RIGHT_STEP);
            let step_in_deviations = step.abs() * (last.gain * steepness).sqrt();
            if step_in_deviations < MODE_TOLERANCE {
                break;
            }
            let next = self.step(&last, step)?;
            let secant = (last.imbalance() - next.imbalance()) / step;
            // The lower bound keeps the curvature at `df` or more, which is half that of the prior.
            // A bound of 1 takes three times the evaluations on a long box with a tiny `df`.
            steepness = secant.clamp(self.df / next.gain, STEEPEST);
            last = next;
        }
        Ok((last, steepness))
    }

    /// The mean slope over a fall of [`LEFT_DEPTH`]. The log density can fall steeply while wide
    /// limits close in, and then level off once the set is as good as a cone. Taking the slope
    /// from one step, or as `df`, costs 13% or 25% more evaluations on average, and 39 times at worst.
    fn left_slope(&self, mode: &Probe, below: &Probe, deviation: f64) -> Result<f64> {
        let limits = self.slabs.intervals.iter().flat_map(|ends| [ends.lower, ends.upper]);
        let farthest = limits.map(f64::abs).filter(|limit| limit.is_finite()).fold(0.0, f64::max);
        // A normal density has fallen by 15 e-folds at 1 + 4.5 deviations, so one step often does.
        let step = (4.5 * deviation).min(LONGEST_STEP);
        let mut last = self.step(below, -step)?;
        let mut fallen = mode.fall_to(below) + below.fall_to(&last);
        for _ in 1..MAX_STEPS {
            let is_cone = farthest * last.log_scale.exp() < CONE;
            if fallen >= LEFT_DEPTH || is_cone {
                break;
            }
            let next = self.step(&last, -step)?;
            fallen += last.fall_to(&next);
            last = next;
        }
        // Far to the left the slope is df plus the number of pinned directions. So less than half a
        // direction is the fit's error, which can dwarf a small df.
        let last_slope = if last.slope() > self.df + 0.5 { last.slope() } else { self.df };
        let extrapolated = (LEFT_DEPTH - fallen).max(0.0) / last_slope;
        let distance = mode.log_scale - last.log_scale + extrapolated;
        Ok((fallen.max(LEFT_DEPTH) / distance).min(last_slope))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;
    use crate::numeric::interval::Interval;

    /// In each case the density of `s` is `s^(power - 1) exp(-rate s² / 2)`. So `t` has the mode
    /// `ln(power / rate) / 2`, the curvature `2 power`, and the slope `power` far to the left.
    #[test]
    fn the_shape_of_a_chi_density_is_found() {
        let cases: [(&str, f64, f64, f64, f64, f64); 4] = [
            ("a cone", 0.0, f64::INFINITY, 5.0, 5.0, 5.0),
            ("a cone under heavy tails", 0.0, f64::INFINITY, 0.3, 0.3, 0.3),
            ("a tiny cube pins four directions", -1e-3, 1e-3, 2.0, 6.0, 2.0),
            ("a far one shrinks the scale", 10.0, 10.001, 2.0, 6.0, 402.0),
        ];
        for (name, lower, upper, df, power, rate) in cases {
            let intervals = vec![Interval::new(lower, upper); 4];
            let slabs = Slabs { normals: Matrix::identity(4, 4), intervals };
            let found = Marginal::new(&slabs, df, 1e-6, &Run::new(1)).unwrap();
            let deviation = (2.0 * power).powf(-0.5);
            let mode = (power / rate).ln() / 2.0;
            assert!((found.mode.log_scale - mode).abs() < 0.15 * deviation, "{name}");
            assert!((found.deviation / deviation - 1.0).abs() < 0.1, "{name}");
            assert!((0.6..1.01).contains(&(found.left_slope / power)), "{name}");
            assert!(found.below.log_scale < mode && mode < found.above.log_scale, "{name}");
        }
    }
}
