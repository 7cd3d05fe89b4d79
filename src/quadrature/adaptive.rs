//! Adaptive quadrature, in log scale, of a function on the line that has a single peak.

use std::f64::consts::PI;
use std::sync::LazyLock;

use super::Quadrature;
use crate::Result;
use crate::numeric::simd::*;

/// Nodes in a panel: enough to resolve half a Gaussian bell to machine precision.
pub const NODES: usize = 6 * LANES;
/// Evenly spaced points in one round of the search for the peak.
const SCOUTS: usize = 2 * LANES;
/// The integrand is dropped where it is this many e-folds below its peak.
const DEPTH: f64 = 38.0;
/// A round changes the window about sevenfold, so these span the range of doubles.
const MOST_ROUNDS: usize = 400;
/// Enough to bisect down to several steps as sharp as doubles allow.
const MOST_PANELS: usize = 300;
/// The highest Chebyshev coefficients that measure a panel's error: two of each parity.
const TAIL: usize = 4;

/// The ends of a part of the line.
pub type Span = (f64, f64);
/// Writes the log of the function and its error at each of up to [`NODES`] points.
pub type Integrand<'a> = &'a mut dyn FnMut(&[f64], &mut [Quadrature]) -> Result<()>;

/// What is known of an integral beforehand.
pub struct Plan<'a> {
    /// The range of integration.
    pub support: Span,
    /// Where to look for the function, in turn. If it is zero in all of them, so is the integral.
    pub windows: &'a [Span],
    /// Points where it may not be smooth, in increasing order.
    pub breaks: &'a [f64],
    /// The relative error to reach, beyond that of the integrand itself.
    pub tolerance: f64,
}

/// The Clenshaw-Curtis rule on `[0, 1]`. It includes the ends, so no step can hide beside them.
struct Rule {
    nodes: [f64; NODES],
    weights: [f64; NODES],
    tail: [[f64; NODES]; TAIL],
}

static RULE: LazyLock<Rule> = LazyLock::new(|| {
    use std::array::from_fn;
    const DEGREE: usize = NODES - 1;
    let halved = |index: usize| if index.is_multiple_of(DEGREE) { 0.5 } else { 1.0 };
    let angle = |index: usize| PI * (index % (2 * DEGREE)) as f64 / DEGREE as f64;
    // The share of a node's value in a Chebyshev coefficient.
    let share = |order: usize, node: usize| {
        2.0 / DEGREE as f64 * halved(order) * halved(node) * angle(order * node).cos()
    };
    let weight = |node| (0..NODES).step_by(2).map(move |k| share(k, node) / (1.0 - (k * k) as f64));
    Rule {
        nodes: from_fn(|node| (angle(node) / 2.0).sin().powi(2)),
        weights: from_fn(|node| weight(node).sum()),
        tail: from_fn(|back| from_fn(|node| share(DEGREE - back, node))),
    }
});

/// A part of the integral, in units of the peak.
struct Panel {
    span: Span,
    value: f64,
    truncation: f64,
    /// The error that the integrand's own error causes.
    noise: f64,
}

impl Panel {
    fn new(span: Span, peak: f64, integrand: Integrand) -> Result<Self> {
        /// Only a log so large that rounding moves it by hundreds can rise this far above the peak.
        const MOST_RISE: f64 = 300.0;
        #[simd]
        fn exponentiate<S: Simd>(simd: S, logs: &mut [f64; NODES]) {
            for chunk in logs.chunks_exact_mut(LANES) {
                exp(Lanes::from_slice(simd, chunk).min(MOST_RISE)).store_slice(chunk);
            }
        }
        let (rule, length) = (&*RULE, span.1 - span.0);
        let mut found = [Quadrature::ZERO; NODES];
        integrand(&rule.nodes.map(|node| between(span, node)), &mut found)?;
        let mut values = found.map(|found| found.log_value - peak);
        vectorized!(simd => exponentiate(simd, &mut values));
        let errors: [f64; NODES] =
            std::array::from_fn(|i| if values[i] > 0.0 { values[i] * found[i].error } else { 0.0 });
        let tail: f64 = rule.tail.iter().map(|shares| dot(shares, &values).abs()).sum();
        Ok(Self {
            span,
            value: length * dot(&rule.weights, &values),
            truncation: length * tail,
            noise: length * dot(&rule.weights, &errors),
        })
    }

    fn excess(&self) -> f64 {
        (self.truncation - self.noise).max(0.0)
    }
}

/// The point at that share of the span, exact at both ends.
fn between((start, end): Span, share: f64) -> f64 {
    start * (1.0 - share) + end * share
}

/// The span outside which the function is negligible, and about the log of its peak.
fn locate(mut support: Span, mut window: Span, integrand: Integrand) -> Result<(Span, f64)> {
    /// The factor by which a window reaches out on a side where the function goes on.
    const REACH: f64 = 4.0;
    let mut peak = f64::NEG_INFINITY;
    for _ in 0..MOST_ROUNDS {
        window = (window.0.max(support.0), window.1.min(support.1));
        let length = window.1 - window.0;
        if length <= 0.0 || !length.is_finite() {
            break;
        }
        let points: [f64; SCOUTS] =
            std::array::from_fn(|i| between(window, i as f64 / (SCOUTS - 1) as f64));
        let mut found = [Quadrature::ZERO; SCOUTS];
        integrand(&points, &mut found)?;
        // A narrow peak that an earlier round met can lie far above all of this round's points.
        let highest = found.iter().fold(f64::NEG_INFINITY, |high, found| high.max(found.log_value));
        peak = peak.max(highest);
        let matters = |at: &Quadrature| at.log_value.is_finite() && at.log_value >= highest - DEPTH;
        let (Some(first), Some(last)) =
            (found.iter().position(matters), found.iter().rposition(matters))
        else {
            break;
        };
        support.0 = if first > 0 { points[first - 1] } else { support.0 };
        support.1 = if last + 1 < SCOUTS { points[last + 1] } else { support.1 };
        if window.0 <= support.0 && support.1 <= window.1 && last - first >= SCOUTS / 3 {
            break;
        }
        window = (window.0 - REACH * length, window.1 + REACH * length);
    }
    Ok(((window.0.max(support.0), window.1.min(support.1)), peak))
}

/// The log of the integral, and its error.
pub fn integrate(plan: &Plan, integrand: Integrand) -> Result<Quadrature> {
    integrate_with_nodes(plan, integrand).map(|(found, _)| found)
}

/// The same, and the nodes and weights of the rule that it ended with.
pub fn integrate_with_nodes(
    plan: &Plan,
    integrand: Integrand,
) -> Result<(Quadrature, impl Iterator<Item = (f64, f64)> + use<>)> {
    let (mut found, mut panels) = (Quadrature::ZERO, Vec::new());
    for &window in plan.windows {
        let (span, peak) = locate(plan.support, window, integrand)?;
        if peak > f64::NEG_INFINITY {
            found = refine(plan, span, peak, integrand, &mut panels)?;
            break;
        }
    }
    let nodes = |Panel { span, .. }| {
        let rule = RULE.nodes.iter().zip(&RULE.weights);
        rule.map(move |(&node, weight)| (between(span, node), weight * (span.1 - span.0)))
    };
    Ok((found, panels.into_iter().flat_map(nodes)))
}

/// Halves the worst panel until the error is within the tolerance or lost in the noise.
fn refine(
    plan: &Plan,
    span: Span,
    peak: f64,
    integrand: Integrand,
    panels: &mut Vec<Panel>,
) -> Result<Quadrature> {
    panels.reserve(8);
    let inside = plan.breaks.iter().copied().filter(|&point| span.0 < point && point < span.1);
    let mut start = span.0;
    for end in inside.chain([span.1]) {
        panels.push(Panel::new((start, end), peak, integrand)?);
        start = end;
    }
    let total = |panels: &[Panel], part: fn(&Panel) -> f64| panels.iter().map(part).sum::<f64>();
    while panels.len() < MOST_PANELS
        && total(panels, Panel::excess) > plan.tolerance * total(panels, |panel| panel.value)
    {
        let by_excess = |&a: &usize, &b: &usize| panels[a].excess().total_cmp(&panels[b].excess());
        let worst = (0..panels.len()).max_by(by_excess).unwrap_or(0);
        let whole = panels[worst].span;
        let middle = between(whole, 0.5);
        if middle <= whole.0 || middle >= whole.1 {
            break;
        }
        panels[worst] = Panel::new((whole.0, middle), peak, integrand)?;
        panels.push(Panel::new((middle, whole.1), peak, integrand)?);
    }
    let value = total(panels, |panel| panel.value);
    if value <= 0.0 {
        // The peak is narrower than the spacing of doubles, so its height is all that is known.
        return Ok(Quadrature { log_value: peak, error: f64::INFINITY });
    }
    let log_value = peak + value.ln();
    let rounding = f64::EPSILON * (4.0 + peak.abs() + log_value.abs());
    let error = total(panels, |panel| panel.truncation + panel.noise) / value + rounding;
    Ok(Quadrature { log_value, error })
}
