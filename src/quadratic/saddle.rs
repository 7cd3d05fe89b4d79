//! Where the contour crosses the real axis: near the minimum of `K(s) - s x - ln s`.

use super::exponent::{Tilted, centered_limit};
use super::form::Exceedance;
use crate::Result;
use crate::run::Pacer;

/// Bisection alone would cross the range of doubles and reach their precision in 60 steps.
const MAX_STEPS: i32 = 150;
/// Newton's method gets so many steps before the search widens or bisects.
const NEWTON_STEPS: i32 = 6;

/// A point near the saddle.
#[derive(Clone, Copy)]
pub struct Saddle {
    pub point: f64,
    /// The integrand's Gaussian width there, over `point`.
    pub width: f64,
}

/// Of a standardized event that its support does not settle.
pub fn saddle(event: &Exceedance, pacer: &mut Pacer) -> Result<Saddle> {
    // A leading term with hardly any df would draw the saddle up against its singularity. The
    // search gives it one at least.
    let (rate, barrier) = match event.leading() {
        Some(term) => (2.0 * term.weight, 0.5 * (1.0 - term.df).max(0.0)),
        None => (0.0, 0.0),
    };
    // The search is in `s / (1 - rate · s)`, which puts that singularity at infinity.
    let farthest = (1e15 / rate).min(1e307);
    let mut stretched = gaussian_guess(event).max(1e-300).min(farthest);
    let (mut low, mut high) = (0.0, f64::INFINITY);
    for step in 0.. {
        pacer.tick()?;
        let odds = rate * stretched;
        let point = stretched / (1.0 + odds);
        let (slope, curvature) = derivatives(event, point);
        let slope = slope + barrier * odds;
        let curvature = curvature + barrier * odds * odds;
        *(if slope < 0.0 { &mut low } else { &mut high }) = stretched;
        let is_near = slope.abs() < 0.2 * curvature.sqrt() && curvature.is_finite();
        if is_near || high < low * (1.0 + 1e-14) || low == farthest || step == MAX_STEPS {
            return Ok(Saddle { point, width: curvature.sqrt().recip() });
        }
        let factor = 1.0 + (slope / curvature).abs() * (1.0 + odds);
        let newton = if slope < 0.0 { stretched * factor } else { stretched / factor };
        let trusts_newton = step < NEWTON_STEPS || step % 2 == 1;
        let leap = 2f64.powi(1 << ((step - NEWTON_STEPS).clamp(0, 16) / 2));
        stretched = match (low, high) {
            _ if trusts_newton && low < newton && newton < high => newton,
            (0.0, _) => high / leap,
            (_, f64::INFINITY) => low * leap,
            _ => low.sqrt() * high.sqrt(),
        }
        .clamp(f64::MIN_POSITIVE, farthest);
    }
    unreachable!("the last step returns")
}

/// The saddle of a Gaussian with the same mean and variance.
fn gaussian_guess(event: &Exceedance) -> f64 {
    let variances =
        event.terms.iter().map(|t| 2.0 * t.weight.powi(2) * (t.mass() + t.noncentrality));
    let variance = variances.sum::<f64>() + event.sigma.powi(2);
    let excess = event.excess().max(0.0);
    (excess + (excess * excess + 4.0 * variance).sqrt()) / (2.0 * variance)
}

/// The first two derivatives at that point, times the point and its square.
fn derivatives(event: &Exceedance, point: f64) -> (f64, f64) {
    let gaussian = (event.sigma * point).powi(2);
    let mut slope = gaussian - point * centered_limit(event, point) - 1.0;
    let mut curvature = gaussian + 1.0;
    for term in &event.terms {
        let tilted = Tilted::new(term, point, event.terms.len());
        slope += tilted.slope();
        curvature += tilted.curvature();
    }
    (slope, curvature)
}
