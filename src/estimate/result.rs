//! A measure and how far it can be trusted.

use serde::{Deserialize, Serialize};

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

    /// The half-width of the 95% interval of the log value.
    pub fn half_width(&self) -> f64 {
        student_quantile(self.dof) * self.log_stderr
    }

    /// The product with an independent estimate.
    pub fn times(self, other: Self) -> Self {
        let (log_value, evaluations) =
            (self.log_value + other.log_value, self.evaluations + other.evaluations);
        if [self, other]
            .iter()
            .any(|part| part.log_value == f64::NEG_INFINITY && part.shortfall.is_none())
        {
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
        let log_value = self.log_value.min(0.0);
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
    let (low, high) = (a.min(b), a.max(b));
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

/// The 97.5% point of Student's t, by its expansion in `1 / dof` (Abramowitz and Stegun 26.7.5).
pub fn student_quantile(dof: f64) -> f64 {
    1.959_964 + (2.372_271 + (2.822_499 + 2.555_850 / dof) / dof) / dof
}
