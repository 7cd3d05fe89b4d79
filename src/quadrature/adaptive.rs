//! Adaptive quadrature, in log scale, of a function on the line that has a single peak.

use std::f64::consts::PI;
use std::sync::LazyLock;

use super::Quadrature;
use crate::Result;
use crate::numeric::simd::*;

/// The most nodes in a panel: enough to resolve half a Gaussian bell to machine precision.
pub const NODES: usize = 6 * LANES;
/// Evenly spaced points in one round of the search for the peak.
const SEARCH_POINTS: usize = 2 * LANES;
/// Fewer nodes resolve it to each of these tolerances.
const PANEL_SIZES: [(f64, usize); 3] = [(5e-4, 2 * LANES), (1e-8, 3 * LANES), (0.0, NODES)];
/// The integrand is dropped this many e-folds below its peak, or this many below the tolerance.
const MAX_DEPTH: f64 = 38.0;
const DEPTH_MARGIN: f64 = 10.5;
/// The latter leaves out less than this share of the tolerance, even of a tail a thousand times as
/// long as the peak is wide.
const DROPPED_SHARE: f64 = 0.03;
/// A round changes the window about sevenfold, so these span the range of doubles.
const MAX_ROUNDS: usize = 400;
/// Enough to bisect down to several steps as sharp as doubles allow.
const MAX_PANELS: usize = 300;
/// The highest Chebyshev coefficients that measure a panel's error: two of each parity.
const TAIL: usize = 4;

/// A part of the line.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: f64,
    pub end: f64,
}

impl Span {
    pub fn new(start: f64, end: f64) -> Self {
        Self { start, end }
    }

    fn length(self) -> f64 {
        self.end - self.start
    }

    /// The point at that share of its length, exact at both ends.
    fn at(self, share: f64) -> f64 {
        self.start * (1.0 - share) + self.end * share
    }

    fn within(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }
}

/// Writes the log of the function and its error at each of up to [`NODES`] points.
pub type Integrand<'a> = &'a mut dyn FnMut(&[f64], &mut [Quadrature]) -> Result<()>;

/// What is known of an integral beforehand.
pub struct Domain<'a> {
    /// The range of integration.
    pub support: Span,
    /// Where to look for the function, in turn. If it is zero in all of them, so is the integral.
    pub windows: &'a [Span],
    /// Points where it may not be smooth, in increasing order.
    pub breaks: &'a [f64],
    /// The relative error to reach, beyond that of the integrand itself.
    pub tolerance: f64,
}

/// How many e-folds below its peak an integrand is dropped, for that tolerance.
pub fn depth(tolerance: f64) -> f64 {
    (DEPTH_MARGIN - tolerance.ln()).min(MAX_DEPTH)
}

/// A Clenshaw-Curtis rule on `[0, 1]`. It includes the ends, so no step can hide beside them.
struct Rule {
    nodes: Vec<f64>,
    weights: Vec<f64>,
    tail: [Vec<f64>; TAIL],
}

impl Rule {
    fn new(size: usize) -> Self {
        let degree = size - 1;
        let halved = |index: usize| if index.is_multiple_of(degree) { 0.5 } else { 1.0 };
        let angle = |index: usize| PI * (index % (2 * degree)) as f64 / degree as f64;
        // The factor on a node's value in a Chebyshev coefficient.
        let factor = |order: usize, node: usize| {
            2.0 / degree as f64 * halved(order) * halved(node) * angle(order * node).cos()
        };
        let weight =
            |node| (0..size).step_by(2).map(move |k| factor(k, node) / (1.0 - (k * k) as f64));
        let coefficient = |order: usize| (0..size).map(|node| factor(order, node)).collect();
        Self {
            nodes: (0..size).map(|node| (angle(node) / 2.0).sin().powi(2)).collect(),
            weights: (0..size).map(|node| weight(node).sum()).collect(),
            tail: std::array::from_fn(|back| coefficient(degree - back)),
        }
    }

    fn for_tolerance(tolerance: f64) -> &'static Self {
        static RULES: LazyLock<[Rule; PANEL_SIZES.len()]> =
            LazyLock::new(|| PANEL_SIZES.map(|(_, size)| Rule::new(size)));
        &RULES[PANEL_SIZES.partition_point(|&(least, _)| tolerance < least)]
    }
}

/// A part of the integral, in units of the peak.
struct Panel {
    span: Span,
    value: f64,
    truncation: f64,
    /// The error that the integrand's own error causes.
    noise: f64,
}

impl Panel {
    fn new(rule: &Rule, span: Span, peak: f64, integrand: Integrand) -> Result<Self> {
        /// Only a log so large that rounding moves it by hundreds can rise this far above the peak.
        const MAX_RISE: f64 = 300.0;
        #[simd]
        fn exponentiate<S: Simd>(simd: S, logs: &mut [f64]) {
            for chunk in logs.as_chunks_mut::<LANES>().0 {
                exp(Lanes::from_slice(simd, chunk).min(MAX_RISE)).store_slice(chunk);
            }
        }
        let size = rule.nodes.len();
        let length = span.length();
        let found = &mut [Quadrature::ZERO; NODES][..size];
        let [points, values, errors] = &mut [[0.0; NODES]; 3];
        let [points, values, errors] = [points, values, errors].map(|all| &mut all[..size]);
        points.iter_mut().zip(&rule.nodes).for_each(|(point, &node)| *point = span.at(node));
        integrand(points, found)?;
        values.iter_mut().zip(&*found).for_each(|(value, found)| *value = found.log_value - peak);
        vectorized!(simd => exponentiate(simd, values));
        for ((error, &value), found) in errors.iter_mut().zip(&*values).zip(&*found) {
            *error = if value > 0.0 { value * found.error } else { 0.0 };
        }
        let tail: f64 = rule.tail.iter().map(|factors| dot(factors, values).abs()).sum();
        Ok(Self {
            span,
            value: length * dot(&rule.weights, values),
            truncation: length * tail,
            noise: length * dot(&rule.weights, errors),
        })
    }

    fn excess(&self) -> f64 {
        (self.truncation - self.noise).max(0.0)
    }
}

/// The span outside which the function is negligible, and about the log of its peak.
fn locate(domain: &Domain, mut window: Span, integrand: Integrand) -> Result<(Span, f64)> {
    /// The factor by which a window reaches out on a side where the function goes on.
    const REACH: f64 = 4.0;
    let depth = depth(domain.tolerance);
    let mut support = domain.support;
    let mut peak = f64::NEG_INFINITY;
    for _ in 0..MAX_ROUNDS {
        window = window.within(support);
        let length = window.length();
        if length <= 0.0 || !length.is_finite() {
            break;
        }
        let points: [f64; SEARCH_POINTS] =
            std::array::from_fn(|i| window.at(i as f64 / (SEARCH_POINTS - 1) as f64));
        let mut found = [Quadrature::ZERO; SEARCH_POINTS];
        integrand(&points, &mut found)?;
        // A narrow peak that an earlier round met can lie far above all of this round's points.
        let highest = found.iter().fold(f64::NEG_INFINITY, |high, found| high.max(found.log_value));
        peak = peak.max(highest);
        let matters = |at: &Quadrature| at.log_value.is_finite() && at.log_value >= highest - depth;
        let (Some(first), Some(last)) =
            (found.iter().position(matters), found.iter().rposition(matters))
        else {
            break;
        };
        support.start = if first > 0 { points[first - 1] } else { support.start };
        support.end = if last + 1 < SEARCH_POINTS { points[last + 1] } else { support.end };
        // The window holds all that matters, and that fills at least a third of it.
        if window.start <= support.start
            && support.end <= window.end
            && last - first >= SEARCH_POINTS / 3
        {
            break;
        }
        window = Span::new(window.start - REACH * length, window.end + REACH * length);
    }
    Ok((window.within(support), peak))
}

/// The log of the integral, and its error.
pub fn integrate(domain: &Domain, integrand: Integrand) -> Result<Quadrature> {
    integrate_with_nodes(domain, integrand).map(|(found, _)| found)
}

/// The same, and the nodes and weights of the rule that it ended with.
pub fn integrate_with_nodes(
    domain: &Domain,
    integrand: Integrand,
) -> Result<(Quadrature, impl Iterator<Item = (f64, f64)> + use<>)> {
    let mut found = Quadrature::ZERO;
    let mut panels = Vec::new();
    for &window in domain.windows {
        let (span, peak) = locate(domain, window, integrand)?;
        if peak > f64::NEG_INFINITY {
            found = refine(domain, span, peak, integrand, &mut panels)?;
            break;
        }
    }
    let rule = Rule::for_tolerance(domain.tolerance);
    let nodes = move |Panel { span, .. }| {
        let nodes = rule.nodes.iter().zip(&rule.weights);
        nodes.map(move |(&node, weight)| (span.at(node), weight * span.length()))
    };
    Ok((found, panels.into_iter().flat_map(nodes)))
}

/// Halves the worst panel until the error is within the tolerance or lost in the noise.
fn refine(
    domain: &Domain,
    span: Span,
    peak: f64,
    integrand: Integrand,
    panels: &mut Vec<Panel>,
) -> Result<Quadrature> {
    let rule = Rule::for_tolerance(domain.tolerance);
    panels.reserve(8);
    let inside =
        domain.breaks.iter().copied().filter(|&point| span.start < point && point < span.end);
    let mut start = span.start;
    for end in inside.chain([span.end]) {
        panels.push(Panel::new(rule, Span::new(start, end), peak, integrand)?);
        start = end;
    }
    let total = |panels: &[Panel], part: fn(&Panel) -> f64| panels.iter().map(part).sum::<f64>();
    while panels.len() < MAX_PANELS
        && total(panels, Panel::excess) > domain.tolerance * total(panels, |panel| panel.value)
    {
        let by_excess = |&a: &usize, &b: &usize| panels[a].excess().total_cmp(&panels[b].excess());
        let worst = (0..panels.len()).max_by(by_excess).unwrap_or(0);
        let whole = panels[worst].span;
        let middle = whole.at(0.5);
        if middle <= whole.start || middle >= whole.end {
            break;
        }
        panels[worst] = Panel::new(rule, Span::new(whole.start, middle), peak, integrand)?;
        panels.push(Panel::new(rule, Span::new(middle, whole.end), peak, integrand)?);
    }
    let value = total(panels, |panel| panel.value);
    if value <= 0.0 {
        // The peak is narrower than the spacing of doubles, so its height is all that is known.
        return Ok(Quadrature { log_value: peak, error: f64::INFINITY });
    }
    let log_value = peak + value.ln();
    let rounding = f64::EPSILON * (4.0 + peak.abs() + log_value.abs());
    let error = total(panels, |panel| panel.truncation + panel.noise) / value + rounding;
    let is_shallow = depth(domain.tolerance) < MAX_DEPTH;
    let dropped = if is_shallow { DROPPED_SHARE * domain.tolerance } else { 0.0 };
    Ok(Quadrature { log_value, error: error + dropped })
}
