//! A measure and how far it can be trusted.

use serde::{Deserialize, Serialize};

use crate::numeric::student::two_sided_quantile;

/// How an estimate was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Method {
    /// A closed form.
    Exact,
    /// A deterministic rule.
    Quadrature,
    /// The plain sequential integrator.
    Genz,
    /// The sequential integrator, guided by a Gaussian fit.
    Sequential,
    /// Importance sampling of a union of rare events.
    Union,
    /// Annealed importance sampling.
    Annealing,
    /// A product of ratios of nested balls.
    NestedBalls,
    /// The share of draws in which an event happens.
    MonteCarlo,
}

impl Method {
    /// Every method, in order.
    pub const ALL: [Self; 8] = [
        Self::Exact,
        Self::Quadrature,
        Self::Genz,
        Self::Sequential,
        Self::Union,
        Self::Annealing,
        Self::NestedBalls,
        Self::MonteCarlo,
    ];

    /// As the Python package spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Quadrature => "quadrature",
            Self::Genz => "genz",
            Self::Sequential => "sequential",
            Self::Union => "union",
            Self::Annealing => "annealing",
            Self::NestedBalls => "nested-balls",
            Self::MonteCarlo => "monte-carlo",
        }
    }
}

/// Why an estimate is not converged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Shortfall {
    /// The limit on work came before the tolerance.
    Work,
    /// The deadline came before the tolerance.
    Time,
    /// A few weights dominate, so the standard error may be too small.
    UnevenWeights,
    /// The tolerance is finer than double precision allows.
    Rounding,
    /// The walk cannot be trusted to reach all of the density's mass.
    Coverage,
}

impl Shortfall {
    /// Every shortfall, in order.
    pub const ALL: [Self; 5] =
        [Self::Work, Self::Time, Self::UnevenWeights, Self::Rounding, Self::Coverage];

    /// For the end user, whose keyword for the tolerance has that name.
    pub fn explanation(self, tolerance: &str) -> String {
        match self {
            Self::Work => format!(
                "the limit on work came before {tolerance} was reached; \
                 raise {tolerance} or max_evaluations"
            ),
            Self::Time => format!("the timeout came before {tolerance} was reached"),
            Self::UnevenWeights => {
                "a few weights dominate, so the error bar may be too narrow".into()
            }
            Self::Rounding => format!("{tolerance} is finer than double precision allows"),
            Self::Coverage => {
                "the walk may miss some of the density: it has too many modes, too sharp a \
                peak, too heavy a tail or too thin a ridge"
                    .into()
            }
        }
    }
}

/// A measure, in log scale.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// The log of the measure.
    pub log_value: f64,
    /// The standard error of `log_value`; for a deterministic rule, a bound on its error.
    pub log_stderr: f64,
    /// The degrees of freedom of `log_stderr`.
    pub dof: f64,
    /// `None` if the estimate is converged.
    pub shortfall: Option<Shortfall>,
    /// How it was made.
    pub method: Method,
    /// The points, bounces or membership tests that it took.
    pub evaluations: f64,
}

impl Estimate {
    /// A value from a closed form.
    pub fn exact(log_value: f64) -> Self {
        Self {
            log_value,
            log_stderr: 0.0,
            dof: f64::INFINITY,
            shortfall: None,
            method: Method::Exact,
            evaluations: 0.0,
        }
    }

    /// The measure itself, which can overflow or underflow where its log does not.
    pub fn value(&self) -> f64 {
        self.log_value.exp()
    }

    /// Multiplied by an exact factor.
    pub fn scaled(self, log_factor: f64) -> Self {
        Self { log_value: self.log_value + log_factor, ..self }
    }

    /// One over the measure.
    pub fn inverse(self) -> Self {
        Self { log_value: -self.log_value, ..self }
    }

    /// For a probability or a share, which noise can take beyond 1. Unlike `min`, `clamp` keeps a NaN.
    pub fn at_most_one(self) -> Self {
        Self { log_value: self.log_value.clamp(f64::NEG_INFINITY, 0.0), ..self }
    }

    /// The half-width of the 95% interval of the log value.
    pub fn half_width(&self) -> f64 {
        student_quantile(self.dof) * self.log_stderr
    }

    /// The product with an independent estimate.
    pub fn times(self, other: Self) -> Self {
        let log_value = self.log_value + other.log_value;
        let evaluations = self.evaluations + other.evaluations;
        let is_zero = |part: Self| {
            part.log_value == f64::NEG_INFINITY
                && part.shortfall.is_none()
                && part.log_stderr != f64::INFINITY
        };
        if is_zero(self) || is_zero(other) {
            return Self { evaluations, ..Self::exact(log_value) };
        }
        // The errors of deterministic rules can all have one sign.
        let log_stderr = match self.dof.min(other.dof).is_infinite() {
            true => self.log_stderr + other.log_stderr,
            false => self.log_stderr.hypot(other.log_stderr),
        };
        // Welch and Satterthwaite's degrees of freedom.
        let spread = |part: Self| (part.log_stderr / log_stderr).powi(4) / part.dof;
        let dof = 1.0 / (spread(self) + spread(other));
        Self {
            log_value,
            log_stderr,
            dof: if dof.is_nan() { self.dof.min(other.dof) } else { dof },
            shortfall: self.shortfall.max(other.shortfall),
            method: self.method.max(other.method),
            evaluations,
        }
    }

    /// The sum with an independent estimate.
    pub fn plus(self, other: Self) -> Self {
        let log_value = log_sum(self.log_value, other.log_value);
        Self::combined(log_value, [(self, 0.0), (other, 0.0)])
    }

    /// The probability of this event or of an independent other one.
    pub fn either(self, other: Self) -> Self {
        let [neither, nor] = [self, other].map(|event| event.complement().log_value);
        let log_value = log_sum(self.log_value, neither + other.log_value);
        Self::combined(log_value, [(self, nor), (other, neither)])
    }

    /// The value of a function of two estimates, each given with the log of its derivative.
    fn combined(log_value: f64, parts: [(Self, f64); 2]) -> Self {
        // To first order the errors combine as in a product, each scaled by its part's share.
        let [first, second] = parts.map(|(part, log_derivative)| {
            let share = (part.log_value + log_derivative - log_value).exp();
            let log_stderr = match part.log_stderr {
                f64::INFINITY => f64::INFINITY,
                log_stderr if share > 0.0 => share * log_stderr,
                _ => 0.0,
            };
            Self { log_value: 0.0, log_stderr, ..part }
        });
        Self { log_value, ..first.times(second) }
    }

    /// One minus this probability.
    pub fn complement(self) -> Self {
        let log_value = self.log_value.clamp(f64::NEG_INFINITY, 0.0);
        let log_rest =
            if log_value < -1.0 { (-log_value.exp()).ln_1p() } else { (-log_value.exp_m1()).ln() };
        let log_stderr = match self.log_stderr {
            0.0 | f64::INFINITY => self.log_stderr,
            log_stderr => log_stderr * (log_value - log_rest).exp(),
        };
        Self { log_value: log_rest, log_stderr, ..self }
    }
}

fn log_sum(a: f64, b: f64) -> f64 {
    let (low, high) = if a < b { (a, b) } else { (b, a) };
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

/// The 97.5% point of Student's t.
pub fn student_quantile(dof: f64) -> f64 {
    two_sided_quantile(0.05, dof)
}
