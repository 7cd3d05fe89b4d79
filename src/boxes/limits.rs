//! A row's limits about its mean, and whether a row that does not vary keeps to them.

use serde::{Deserialize, Serialize};

use crate::body::TOLERANCE;
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::interval::Interval;
use crate::numeric::semidefinite;
use crate::{Error, Result};

/// The limits of a row less its mean, with the digits that the subtraction would round away.
#[derive(Clone, Copy)]
pub struct Centered {
    pub lower: DoubleDouble,
    pub upper: DoubleDouble,
    pub width: f64,
}

impl Centered {
    pub fn new(lower: f64, upper: f64, mean: DoubleDouble) -> Self {
        let width = Interval::new(lower, upper).width;
        Self {
            lower: DoubleDouble::from(lower) - mean,
            upper: DoubleDouble::from(upper) - mean,
            width,
        }
    }

    pub fn line() -> Self {
        Self::new(f64::NEG_INFINITY, f64::INFINITY, DoubleDouble::default())
    }

    pub fn over(self, factor: DoubleDouble) -> Self {
        let (a, b) = (self.lower / factor, self.upper / factor);
        let (lower, upper) = if factor.rounded() > 0.0 { (a, b) } else { (b, a) };
        Self { lower, upper, width: self.width / factor.rounded().abs() }
    }

    pub fn intersect(self, other: Self) -> Self {
        let lower = if self.lower > other.lower { self.lower } else { other.lower };
        let upper = if self.upper < other.upper { self.upper } else { other.upper };
        let gap = if lower < upper { (upper - lower).rounded() } else { 0.0 };
        Self { lower, upper, width: gap.min(self.width).min(other.width) }
    }

    pub fn standardized(self, deviation: f64) -> Interval {
        let [lower, upper, width] =
            [self.lower.rounded(), self.upper.rounded(), self.width].map(|x| x / deviation);
        Interval { lower, upper, width }
    }
}

/// The mean of a row, as its terms.
#[derive(Clone, Copy)]
pub enum RowMean<'a> {
    Coordinate(f64),
    /// The row `a`, and the mean of the vector that it multiplies.
    Product(&'a [f64], &'a [f64]),
}

impl RowMean<'_> {
    pub fn value(self) -> DoubleDouble {
        match self {
            Self::Coordinate(mean) => mean.into(),
            Self::Product(row, mean) => DoubleDouble::dot(row, mean),
        }
    }

    /// Whether this is `factor` times the other, but for the rounding of their terms.
    pub fn is_multiple_of(self, other: Self, factor: DoubleDouble) -> bool {
        let excess = (self.value() - other.value() * factor).rounded();
        let size = self.magnitude() + other.magnitude() * factor.rounded().abs();
        excess.abs() <= 4.0 * f64::EPSILON * size
    }

    /// Whether the terms cancel, within the tolerance for equalities.
    pub fn is_zero(self) -> bool {
        self.value().rounded().abs() <= TOLERANCE * self.magnitude()
    }

    /// The sum of the terms' absolute values.
    fn magnitude(self) -> f64 {
        match self {
            Self::Coordinate(mean) => mean.abs(),
            Self::Product(row, mean) => row.iter().zip(mean).map(|(a, x)| (a * x).abs()).sum(),
        }
    }
}

/// The scales by which to judge a row whose terms may cancel.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cancellation {
    /// The sum of the terms' deviations.
    pub spread: f64,
    /// The greatest deviation that a constant row can get from rounding in the covariance; 0 if the
    /// row is plainly not constant.
    pub noise: f64,
}

impl Cancellation {
    /// Whether a row that always equals its mean keeps to its limits, within the tolerance for
    /// equalities.
    pub fn is_within(self, limits: Centered, mean: RowMean) -> bool {
        let value = mean.value().rounded();
        let size = self.spread + mean.magnitude();
        let holds = |excess: f64, limit: f64| {
            excess < f64::INFINITY && excess <= TOLERANCE * limit.abs() + TOLERANCE * size
        };
        let (lower, upper) = (limits.lower.rounded(), limits.upper.rounded());
        holds(lower, value + lower) && holds(-upper, value + upper)
    }

    /// Whether the limits meet, within the same tolerance. Limits that cross do not.
    pub fn is_equality(self, limits: Centered, mean: RowMean) -> bool {
        let (lower, upper) = (limits.lower.rounded(), limits.upper.rounded());
        let size = self.spread + mean.magnitude();
        limits.width == 0.0 && (lower - upper).abs() <= TOLERANCE * size
    }

    /// Whether the density lies on an equality along which it varies by no more than noise.
    ///
    /// Like the covariance, the mean may be rounded to single precision. A miss is forgiven if that
    /// explains it and it is lost in the noise, and is real if neither holds.
    pub fn lies_on(self, limits: Centered, mean: RowMean) -> Result<bool> {
        let miss = limits.lower.rounded().abs();
        let rounding = semidefinite::ROUNDING * (self.spread + mean.magnitude());
        if self.is_within(limits, mean) || miss <= rounding.min(self.noise) {
            return Ok(true);
        }
        if miss > rounding.max(self.noise) {
            return Ok(false);
        }
        Err(Error::Invalid(format!(
            "cov is singular to rounding along an equality, and the mean misses that equality by \
             {miss:.1e}, which may or may not be rounding; move the mean onto the equality, or \
             leave the equality out"
        )))
    }
}
