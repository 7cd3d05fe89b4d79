//! From the probability that is asked for to the contour integrals that give it without cancellation.

use super::contour::{Integral, Integrand, Rule};
use super::exponent::Exponent;
use super::form::{Exceedance, Term};
use super::saddle::saddle;
use crate::estimate::{Estimate, Method, Shortfall};
use crate::run::Pacer;
use crate::{Result, Run, cost};

/// A term with less `df + noncentrality` is weak: it is nearly always next to 0.
const WEAK: f64 = 0.02;
/// Beyond this size the rounding of the exponent hides the integrand's shape.
const MAX_SIZE: f64 = 1e13;
/// The log of the ratio of Chernoff's bound to the probability is then below this: it has the logs
/// of the saddle's width and of the leading df.
const CHERNOFF_GAP: f64 = 800.0;
/// A log beyond this counts as infinite.
const MAX_LOG: f64 = 1e306;
/// Of a value that underflows only the log is asked, to this relative error.
const LOG_RTOL: f64 = 1e-9;

/// The probability of the event, or with `complement` of its opposite.
pub fn probability(event: &Exceedance, complement: bool, rtol: f64, run: &Run) -> Result<Estimate> {
    let turned = |found: Estimate, turn: bool| if turn { found.complement() } else { found };
    if let Some(happens) = event.outcome() {
        return Ok(certain(happens != complement));
    }
    let pacer = run.pacer(cost::quadratic_nodes(event.terms.len()));
    let mut tails = Tails { tolerance: (0.1 * rtol).clamp(1e-14, 1e-5), nodes: 0, pacer };
    let mut by_side = |is_mirrored: bool| {
        let found = if is_mirrored { tails.upper(&event.mirrored()) } else { tails.upper(event) }?;
        Ok::<_, crate::Error>((found, turned(found, is_mirrored != complement)))
    };
    // The side away from the mean is the smaller one, unless the form is very skewed.
    let is_mirrored = event.excess() < 0.0;
    let (tail, mut found) = by_side(is_mirrored)?;
    if tail.log_value > -0.1 || tail.log_stderr == f64::INFINITY {
        let (_, other) = by_side(!is_mirrored)?;
        if other.log_stderr < found.log_stderr || found.log_value == f64::NEG_INFINITY {
            found = other;
        }
    }
    let evaluations = tails.nodes as f64;
    Ok(widened(Estimate { method: Method::Quadrature, evaluations, ..found }, f64::EPSILON, rtol))
}

/// With that much more in its error bound, and judged against `rtol`.
pub fn widened(found: Estimate, error: f64, rtol: f64) -> Estimate {
    let log_stderr = found.log_stderr + error;
    let underflows = found.log_value < f64::MIN_POSITIVE.ln() && log_stderr.is_finite();
    let is_met = log_stderr <= rtol || (underflows && log_stderr <= -LOG_RTOL * found.log_value);
    Estimate { log_stderr, shortfall: (!is_met).then_some(Shortfall::Rounding), ..found }
}

fn certain(happens: bool) -> Estimate {
    Estimate::exact(if happens { 0.0 } else { f64::NEG_INFINITY })
}

fn bounded(log_value: f64, log_stderr: f64) -> Estimate {
    Estimate { log_stderr, ..Estimate::exact(log_value) }
}

struct Tails<'run> {
    tolerance: f64,
    nodes: usize,
    pacer: Pacer<'run>,
}

impl Tails<'_> {
    /// The probability of the event, by its own integral.
    fn upper(&mut self, event: &Exceedance) -> Result<Estimate> {
        if let Some(happens) = event.outcome() {
            return Ok(certain(happens));
        }
        let (mut event, log_factor) = event.standardized();
        let saddle = saddle(&event, &mut self.pacer)?;
        let side = (event.limit - event.sigma * saddle.point * event.sigma).signum();
        let weak = take_weak(&mut event, saddle.point);
        let main = Exponent::new(&event, saddle.point);
        // The integral is then what the weak terms add to the probability of the others.
        let without = if weak.is_some() { self.upper(&event)? } else { certain(false) };
        let found =
            self.add_integral(without, &Integrand { main, weak, width: saddle.width, side })?;
        let rounding = -4.0 * f64::EPSILON * log_factor;
        Ok(bounded(found.log_value + log_factor, found.log_stderr + rounding).at_most_one())
    }

    fn add_integral(&mut self, known: Estimate, integrand: &Integrand) -> Result<Estimate> {
        let Exponent { level, size, .. } = integrand.main;
        let rounding = 3.0 * f64::EPSILON * size;
        if size > MAX_LOG {
            // Even the log underflows.
            return Ok(known);
        }
        if size > MAX_SIZE {
            return Ok(bounded(level, CHERNOFF_GAP + 4.0 * rounding));
        }
        let Self { tolerance, nodes, pacer } = self;
        let mut rule = Rule { integrand, tolerance: *tolerance, nodes, pacer };
        let Some(Integral { value, error }) = rule.integral()? else {
            return Ok(bounded(level, f64::INFINITY));
        };
        let top = level.max(known.log_value);
        let (own, other) = ((level - top).exp(), (known.log_value - top).exp());
        let sum = own * value + other;
        if sum <= 0.0 {
            return Ok(bounded(level, f64::INFINITY));
        }
        let inherited = if other > 0.0 { other * known.log_stderr } else { 0.0 };
        let error = (own * (error + rounding * value.abs()) + inherited) / sum;
        let log_value = top + sum.ln();
        Ok(bounded(log_value, error + f64::EPSILON * log_value.abs()))
    }
}

/// If the leading term is weak, takes it out of the event with the other positive terms that are
/// about as weak, and gives their exponent. The whole integrand would cancel down to their df.
fn take_weak(event: &mut Exceedance, point: f64) -> Option<Exponent> {
    let leading = event.leading().filter(|term| term.mass() < WEAK)?;
    let most = WEAK.min(100.0 * leading.mass());
    let is_weak = |term: &Term| term.weight > 0.0 && term.mass() < most;
    let (terms, others) = event.terms.iter().copied().partition(is_weak);
    let weak = Exponent::new(&Exceedance { terms, sigma: 0.0, limit: 0.0 }, point);
    // Together, or far out in the tail, they may be strong.
    (weak.level < 1.0).then(|| {
        event.terms = others;
        weak
    })
}
