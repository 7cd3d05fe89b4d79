//! The scale of a Student t vector, `s = √(χ²_df / df)`, as one more variable to draw.
//!
//! `X = Z / s` lies in a box when `Z` lies in `s` times the box.

use serde::{Deserialize, Serialize};

use crate::body::Slabs;
use crate::numeric::density::log_chi_peak;
use crate::numeric::simd::*;
use crate::rounding::propagation::{Fit, Prior, Site};
use crate::{Result, Run, Vector};

/// The tail scale of a logistic distribution that is close to the standard normal.
const LOGISTIC: f64 = 0.6;
/// A bound on how fast the balance of forces on `ln s` can change: many rows make a steep wall.
const STEEPEST: f64 = 50.0;
/// The left tail is this much heavier than the target's seems, which flattens further out.
const HEAVIER: f64 = 1.6;
/// Beyond this the scale would underflow or overflow, and the box no longer changes.
const LOG_RANGE: f64 = 300.0;

/// Draws `ln s = location + left · ln(u) - right · ln(1 - u)`: smooth in `u`, with tails at least
/// as heavy as the target's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale {
    df: f64,
    location: f64,
    left: f64,
    right: f64,
    /// The scale at which the sites were fitted.
    reference: f64,
    /// The rate at which the sites fade as the scale grows past that.
    fading: f64,
    /// The log weight as a polynomial in [`Self::shift`], constant term first.
    log_weight: [f64; 3],
}

impl Scale {
    /// A scale for a target whose log has that mode and deviation, and that slope far to the left.
    pub fn new(df: f64, mode: f64, deviation: f64, left_slope: f64) -> Self {
        let left = (LOGISTIC * deviation).max(HEAVIER / left_slope);
        let right = (LOGISTIC * deviation).min(0.5);
        let at_mode = left.sqrt() / (left.sqrt() + right.sqrt());
        let location = mode - left * at_mode.ln() + right * (1.0 - at_mode).ln();
        Self {
            df,
            location,
            left,
            right,
            reference: mode.exp(),
            fading: 0.0,
            log_weight: [log_chi_peak(df), 0.0, 0.0],
        }
    }

    /// How far the fit has moved at that scale, in units of its rates. A growing box soon stops
    /// binding, so on that side the shift levels off where the sites vanish.
    #[inline(always)]
    pub fn shift<S: Simd>(&self, scale: Lanes<S>) -> Lanes<S> {
        let distance = scale - self.reference;
        if self.fading == 0.0 {
            return distance;
        }
        distance
            .simd_gt(0.0)
            .select((-exp(distance.max(0.0) * -self.fading) + 1.0) / self.fading, distance)
    }

    /// The scale at this share, and its log weight.
    #[inline(always)]
    pub fn draw<S: Simd>(&self, share: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        /// `(e^x - 1 - x) / x²`.
        const SERIES: [f64; 5] = [1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0];
        let rest = -share + 1.0;
        let log_scale = ln(share) * self.left - ln(rest) * self.right + self.location;
        let scale = exp(log_scale.clamp(-LOG_RANGE, LOG_RANGE));
        let x = log_scale * 2.0;
        let excess =
            x.abs().simd_lt(0.01).select(x * x * polynomial(x, &SERIES), scale * scale - 1.0 - x);
        let stretch = (rest * self.left + share * self.right) / (share * rest);
        let log_weight = polynomial(self.shift(scale), &self.log_weight) + ln(stretch);
        (scale, excess.mul_add(-self.df / 2.0, log_weight))
    }
}

/// How a fit moves with the scale, near the scale that matters most.
#[derive(Clone, Debug)]
pub struct Drift {
    scale: Scale,
    /// The derivatives of each site's slope and centre.
    pub rates: Vec<Site>,
    /// The derivative of the fit's mean.
    pub mean_rate: Vector,
}

impl Drift {
    /// Finds the most likely scale of the points in the slabs, and the fit there.
    pub fn new(slabs: &Slabs, df: f64, tolerance: f64, run: &Run) -> Result<(Self, Fit)> {
        let mut scaled = slabs.clone();
        let mut sites = vec![Site::default(); slabs.intervals.len()];
        // By scale invariance the derivative of ln P in ln s is E[dim - |Z|²], which a fit gives.
        let mut fit_at = |log_scale: f64| -> Result<(Fit, f64, f64)> {
            let shrink = (-log_scale).exp();
            for (scaled, interval) in scaled.intervals.iter_mut().zip(&slabs.intervals) {
                *scaled = interval.standardized(0.0, shrink);
            }
            let fit = Fit::new(&scaled, &Prior::Gaussian, sites.clone(), tolerance, run)?;
            sites.clone_from(&fit.sites);
            let pinned: f64 =
                sites.iter().enumerate().map(|(i, s)| s.precision * fit.variance(i)).sum();
            let (up, down) = (df + pinned, df / (shrink * shrink) + fit.mean.norm_squared());
            Ok((fit, up, down))
        };
        let (mut mode, mut steepness) = (0.0, 2.0);
        let (mut fit, mut up, mut down) = fit_at(mode)?;
        for _ in 0..20 {
            // The secant method on ln(up / down), which is close to linear in ln s.
            let imbalance = (up / down).ln();
            let step = (imbalance / steepness).clamp(-10.0, 0.5);
            if step.abs() * (up * steepness).sqrt() < 0.1 {
                break;
            }
            mode += step;
            (fit, up, down) = fit_at(mode)?;
            steepness = ((imbalance - (up / down).ln()) / step).clamp((df / up).min(1.0), STEEPEST);
        }
        let gap = (up * steepness).powf(-0.5).min(0.5);
        let (nearby, near_up, near_down) = fit_at(mode - gap)?;
        let curvature = ((near_up - near_down) - (up - down)) / (0.5 * (1.0 - (-2.0 * gap).exp()));
        let deviation = curvature.clamp(df, STEEPEST * up).powf(-0.5);
        let (_, far_up, far_down) = fit_at(mode - (3.0 * deviation).min(10.0))?;
        let mut scale = Scale::new(df, mode, deviation, (far_up - far_down).max(df));

        let distance = mode.exp() * -(-gap).exp_m1();
        let changes =
            fit.sites.iter().zip(&nearby.sites).map(|(a, b)| (a.slope - b.slope) / distance);
        let slopes = || fit.sites.iter().map(|site| site.slope);
        let along: f64 = slopes().zip(changes.clone()).map(|(slope, change)| slope * change).sum();
        let fading = -along / slopes().map(|slope| slope * slope).sum::<f64>();
        scale.fading =
            if fading.is_finite() && fading * scale.reference > 0.01 { fading } else { 0.0 };
        Ok((Self::with_rates(scale, slabs, changes), fit))
    }

    /// The same drift for the slabs in a new order and new coordinates.
    pub fn reordered(&self, slabs: &Slabs, order: &[usize]) -> Self {
        Self::with_rates(self.scale, slabs, order.iter().map(|&row| self.rates[row].slope))
    }

    fn with_rates(scale: Scale, slabs: &Slabs, slope_rates: impl Iterator<Item = f64>) -> Self {
        let slope_rates = Vector::from_iterator(slabs.intervals.len(), slope_rates);
        let mean_rate = &slabs.normals * &slope_rates;
        let center_rates = slabs.normals.tr_mul(&mean_rate);
        let rate = |(&slope, &center): (&f64, &f64)| Site { slope, center, ..Site::default() };
        Self { scale, rates: slope_rates.iter().zip(&center_rates).map(rate).collect(), mean_rate }
    }

    /// The scale, weighted by the change of the fit's constant.
    pub fn scale(&self, fit: Option<&Fit>) -> Scale {
        let mut scale = self.scale;
        if let Some(fit) = fit {
            scale.log_weight[1] = -fit.mean.dot(&self.mean_rate);
            scale.log_weight[2] = -self.mean_rate.norm_squared() / 2.0;
        }
        scale
    }
}
