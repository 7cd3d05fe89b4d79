//! The event that a quadratic form exceeds a limit, and its scaling.

use crate::numeric::precise::binary_unit;

/// A negative weight this many times the rest of the event matters only where its chi-square is
/// so near 0 that its distribution function is a power.
const DOMINANT: f64 = 1e60;

/// `weight · chi2(df, noncentrality)`, with a weight that is not 0.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub weight: f64,
    pub df: f64,
    pub noncentrality: f64,
}

impl Term {
    /// The mean of the chi-square.
    pub fn mass(&self) -> f64 {
        self.df + self.noncentrality
    }
}

/// The event `Σ terms + sigma · Z > limit`.
#[derive(Clone, Debug)]
pub struct Exceedance {
    pub terms: Vec<Term>,
    pub sigma: f64,
    pub limit: f64,
}

impl Exceedance {
    /// The event that the form is below the limit.
    pub fn mirrored(&self) -> Self {
        let terms = self.terms.iter().map(|&term| Term { weight: -term.weight, ..term }).collect();
        Self { terms, sigma: self.sigma, limit: -self.limit }
    }

    /// How far the limit is above the mean.
    pub fn excess(&self) -> f64 {
        self.limit - self.terms.iter().map(|term| term.weight * term.mass()).sum::<f64>()
    }

    /// Whether the event happens, if the form's support settles that.
    pub fn outcome(&self) -> Option<bool> {
        let lacks =
            |sign: f64| self.sigma == 0.0 && self.terms.iter().all(|t| sign * t.weight < 0.0);
        if self.limit == f64::INFINITY || (self.limit >= 0.0 && lacks(1.0)) {
            return Some(false);
        }
        (self.limit == f64::NEG_INFINITY || (self.limit <= 0.0 && lacks(-1.0))).then_some(true)
    }

    /// The term with the largest positive weight, which has the first singularity.
    pub fn leading(&self) -> Option<Term> {
        let positive = self.terms.iter().filter(|term| term.weight > 0.0);
        positive.copied().reduce(|best, term| if term.weight > best.weight { term } else { best })
    }

    /// An event with numbers of moderate size, and the log of this one's probability over its.
    pub fn standardized(&self) -> (Self, f64) {
        let reaches = self.terms.iter().map(|term| term.weight * term.mass().max(1.0));
        let size = reaches.fold(self.limit.abs().max(self.sigma), f64::max);
        let unit = binary_unit(size.clamp(1e-307, 1e307));
        // Nothing may underflow to 0, which would change the support.
        let scaled = |value: f64| match value / unit {
            0.0 if value != 0.0 => f64::MIN_POSITIVE.copysign(value),
            ratio => ratio,
        };
        let mut log_factor = 0.0;
        let standard = |&term: &Term| {
            let weight = scaled(term.weight);
            if weight < -DOMINANT {
                log_factor -= 0.5 * term.df * ((-term.weight / DOMINANT).ln() - unit.ln());
            }
            Term { weight: weight.max(-DOMINANT), ..term }
        };
        let terms = self.terms.iter().map(standard).collect();
        (Self { terms, sigma: scaled(self.sigma), limit: scaled(self.limit) }, log_factor)
    }
}
