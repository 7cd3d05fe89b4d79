//! How a Gaussian fit follows a Student t's scale.
//!
//! The fit is made at the likeliest scale and on either side of it. Its precision stays that of the
//! first, and its slopes and mean are interpolated through all three.

use super::ordering::Staircase;
use super::scale::Scale;
use crate::body::Slabs;
use crate::rounding::propagation::{Fit, Prior, Site};
use crate::{Matrix, Result, Run, Vector};

/// A bound on how fast the balance of forces on `ln s` can change: many rows make a steep wall.
const STEEPEST: f64 = 50.0;

/// A site keeps at most this multiple of the precision that it has at a large scale, once that is
/// stretched back. A row that stops binding would otherwise keep the points from where the set has grown.
const LASTING: f64 = 3.0;
/// The density of `ln s` is followed to the left until it has fallen by this many e-folds.
const DEPTH: f64 = 12.0;
/// To the right it falls ever faster, so this many do.
const RIGHT_DEPTH: f64 = 2.0;
/// That takes steps of at most this in `ln s`, and at most this many.
const LONGEST_STEP: f64 = 1.5;
const MAX_STEPS: usize = 20;
/// Slabs whose limits all lie this near 0 are as good as a cone, and the force no longer changes.
const CONE: f64 = 0.01;

/// The rates at which a fit moves with each of [`Scale::shifts`].
#[derive(Clone, Debug)]
pub struct Drift {
    scale: Scale,
    /// Those of each site's slope and centre.
    site_rates: [Vec<Site>; 2],
    /// Those of the fit's mean.
    pub mean_rates: [Vector; 2],
    /// Each site's share of its row's precision. The row's probability grows as that power of the scale.
    pub pinned: Vec<f64>,
}

/// The fit to the slabs at one scale, and the forces on `ln s` there.
struct Scaled {
    log_scale: f64,
    fit: Fit,
    up: f64,
    down: f64,
}

impl Scaled {
    fn new(
        slabs: &Slabs,
        df: f64,
        log_scale: f64,
        start: Option<&Self>,
        tolerance: f64,
        run: &Run,
    ) -> Result<Self> {
        let shrink = (-log_scale).exp();
        let intervals = slabs.intervals.iter().map(|ends| ends.standardized(0.0, shrink)).collect();
        let scaled = Slabs { normals: slabs.normals.clone(), intervals };
        let sites = match start {
            Some(start) => start.sites_at(log_scale),
            None => vec![Site::default(); slabs.intervals.len()],
        };
        let fit = Fit::new(&scaled, &Prior::Gaussian, sites, tolerance, run)?;
        // By scale invariance the derivative of ln P in ln s is E[dim - |Z|²], which a fit gives.
        let up = df + fit.strengths().sum::<f64>();
        let down = df / (shrink * shrink) + fit.mean.norm_squared();
        Ok(Self { log_scale, fit, up, down })
    }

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

    /// The derivative of the log density of `ln s`.
    fn force(&self) -> f64 {
        self.up - self.down
    }

    /// A measure of the same that is close to linear in `ln s`.
    fn imbalance(&self) -> f64 {
        (self.up / self.down).ln()
    }
}

/// How far the log density of `ln s` falls from one scale to another, by the trapezoid rule.
fn fall(from: &Scaled, to: &Scaled) -> f64 {
    (from.force() + to.force()) / 2.0 * (from.log_scale - to.log_scale)
}

/// The fit at a scale beyond which little mass lies, so that its rates are seldom extrapolated.
fn right_end(mode: &Scaled, moved: impl Fn(&Scaled, f64) -> Result<Scaled>) -> Result<Scaled> {
    // A χ density of `up` degrees of freedom falls by about four e-folds over this step. It falls
    // less where rows stop binding on the way.
    let step = ((8.0 / mode.up + 4.0 / mode.up.sqrt()).ln_1p() / 2.0).min(LONGEST_STEP);
    let mut last = moved(mode, step)?;
    let mut fallen = fall(mode, &last);
    for _ in 1..MAX_STEPS {
        if fallen >= RIGHT_DEPTH {
            break;
        }
        let next = moved(&last, step / 2.0)?;
        fallen += fall(&last, &next);
        last = next;
    }
    Ok(last)
}

/// The mean slope at which the log density of `ln s` falls to the left of its mode. It can fall
/// steeply while wide limits close in, and then level off once the set is as good as a cone.
fn left_slope(
    slabs: &Slabs,
    mode: &Scaled,
    below: &Scaled,
    deviation: f64,
    df: f64,
    moved: impl Fn(&Scaled, f64) -> Result<Scaled>,
) -> Result<f64> {
    let limits = slabs.intervals.iter().flat_map(|ends| [ends.lower.abs(), ends.upper.abs()]);
    let farthest = limits.filter(|limit| limit.is_finite()).fold(0.0, f64::max);
    let step = (4.5 * deviation).min(LONGEST_STEP);
    let mut last = moved(below, -step)?;
    let mut fallen = fall(mode, below) + fall(below, &last);
    for _ in 1..MAX_STEPS {
        if fallen >= DEPTH || farthest * last.log_scale.exp() < CONE {
            break;
        }
        let next = moved(&last, -step)?;
        fallen += fall(&last, &next);
        last = next;
    }
    // Far to the left the force is df plus the number of pinned directions, so less than half of one is
    // the fit's error, which can dwarf a small df.
    let force = if last.force() > df + 0.5 { last.force() } else { df };
    let distance = mode.log_scale - last.log_scale + (DEPTH - fallen).max(0.0) / force;
    Ok((fallen.max(DEPTH) / distance).min(force))
}

impl Drift {
    /// Finds the most likely scale of the points in the slabs, and the fit there.
    pub fn new(slabs: &Slabs, df: f64, tolerance: f64, run: &Run) -> Result<(Self, Fit)> {
        let moved = |start: &Scaled, step: f64| {
            Scaled::new(slabs, df, start.log_scale + step, Some(start), tolerance, run)
        };
        let mut mode = Scaled::new(slabs, df, 0.0, None, tolerance, run)?;
        let mut steepness = 2.0;
        for _ in 0..20 {
            // The secant method.
            let step = (mode.imbalance() / steepness).clamp(-10.0, 0.5);
            if step.abs() * (mode.up * steepness).sqrt() < 0.1 {
                break;
            }
            let next = moved(&mode, step)?;
            steepness = (mode.imbalance() - next.imbalance()) / step;
            steepness = steepness.clamp((df / next.up).min(1.0), STEEPEST);
            mode = next;
        }
        let gap = (mode.up * steepness).powf(-0.5).min(0.5);
        let below = moved(&mode, -gap)?;
        let curvature = (below.force() - mode.force()) / (0.5 * (1.0 - (-2.0 * gap).exp()));
        let deviation = curvature.clamp(df, STEEPEST * mode.up).powf(-0.5);
        let above = right_end(&mode, moved)?;
        let left_slope = left_slope(slabs, &mode, &below, deviation, df, moved)?;
        let scale = Scale::new(df, mode.log_scale, deviation, left_slope);
        let pinned = mode.fit.strengths().collect();
        let lasting = |(own, above): (&Site, Site)| Site {
            precision: own.precision.min(LASTING * above.precision),
            ..*own
        };
        let sites =
            mode.fit.sites.iter().zip(above.sites_at(mode.log_scale)).map(lasting).collect();
        let fit = Fit::with_sites(&slabs.normals, &Prior::Gaussian, sites, run)?;

        // Two equations for each pair of rates, solved by Cramer's rule.
        let [low, high] = [&below, &above].map(|side| scale.shifts(side.log_scale.exp()));
        let determinant = low[0] * high[1] - low[1] * high[0];
        let rates = |[of_below, of_above]: [f64; 2]| {
            let rate = |row: usize, of: fn(&Site) -> f64| {
                let change = |side: &Scaled| of(&side.fit.sites[row]) - of(&mode.fit.sites[row]);
                (of_below * change(&below) + of_above * change(&above)) / determinant
            };
            let site = |row| Site {
                slope: rate(row, |site| site.slope),
                center: rate(row, |site| site.center),
                ..fit.sites[row]
            };
            (0..slabs.intervals.len()).map(site).collect()
        };
        let site_rates = [[high[1], -low[1]], [-high[0], low[0]]].map(rates);
        Ok((Self::with_rates(scale, pinned, &slabs.normals, &fit, site_rates), fit))
    }

    /// The same drift for the slabs in a new order and new coordinates, where they have that fit.
    pub fn reordered(&self, staircase: &Staircase, fit: &Fit) -> Self {
        let reordered = |rates: &Vec<Site>| staircase.order.iter().map(|&row| rates[row]).collect();
        let site_rates = self.site_rates.each_ref().map(reordered);
        let pinned = staircase.order.iter().map(|&row| self.pinned[row]).collect();
        Self::with_rates(self.scale, pinned, &staircase.slabs.normals, fit, site_rates)
    }

    fn with_rates(
        scale: Scale,
        pinned: Vec<f64>,
        normals: &Matrix,
        fit: &Fit,
        mut rates: [Vec<Site>; 2],
    ) -> Self {
        // A mean is linear in the slopes and centres, so its rates follow from theirs in the same way.
        let mean_rates =
            rates.each_mut().map(|rates| fit.mean_with(normals, &Prior::Gaussian, rates));
        Self { scale, site_rates: rates, mean_rates, pinned }
    }

    /// The degrees of freedom.
    pub fn df(&self) -> f64 {
        self.scale.df
    }

    /// The scale at which the fit was made.
    pub fn reference(&self) -> f64 {
        self.scale.reference
    }

    /// About the standard deviation of the log of the scale, near its mode.
    pub fn log_deviation(&self) -> f64 {
        (2.0 * (self.df() + self.pinned.iter().sum::<f64>())).powf(-0.5)
    }

    /// The rates of one row's slope and centre.
    pub fn of_row(&self, row: usize) -> [Site; 2] {
        self.site_rates.each_ref().map(|rates| rates[row])
    }

    /// The scale, weighted by the change of the fit's constant.
    pub fn scale(&self, fit: Option<&Fit>) -> Scale {
        fit.map_or(self.scale, |fit| self.scale.moving(&fit.mean, &self.mean_rates))
    }
}
