//! Intervals with running bounds on their rounding errors, and their normal probabilities.

use super::Quadrature;
use super::adaptive::NODES;
use crate::numeric::interval::Interval;
use crate::numeric::normal::log_masses;

/// The relative error that standardising leaves in a limit, or in an entry of a normal.
pub const ROUNDING: f64 = 2.0 * f64::EPSILON;

/// An interval with bounds on the absolute errors of its ends and its width.
#[derive(Clone, Copy)]
pub struct RoundedInterval {
    pub value: Interval,
    pub lower_error: f64,
    pub upper_error: f64,
    pub width_error: f64,
}

/// The size that a relative error is a share of. Infinity is exact.
#[inline(always)]
fn magnitude(x: f64) -> f64 {
    if x.is_finite() { x.abs() } else { 0.0 }
}

impl RoundedInterval {
    pub const LINE: Self =
        Self { value: Interval::LINE, lower_error: 0.0, upper_error: 0.0, width_error: 0.0 };

    /// From an interval whose three numbers each have the relative error [`ROUNDING`].
    pub fn new(value: Interval) -> Self {
        Self { value, ..Self::LINE }.with_relative_error(ROUNDING)
    }

    fn with_relative_error(mut self, share: f64) -> Self {
        self.lower_error += share * magnitude(self.value.lower);
        self.upper_error += share * magnitude(self.value.upper);
        self.width_error += share * magnitude(self.value.width);
        self
    }

    /// The same with that much more error in each end.
    #[inline(always)]
    pub fn blurred(self, error: f64) -> Self {
        Self {
            lower_error: self.lower_error + error,
            upper_error: self.upper_error + error,
            ..self
        }
    }

    /// The image under division by a number other than zero that has this absolute error.
    pub fn over(self, divisor: f64, error: f64) -> Self {
        let size = divisor.abs();
        let mut image = Self {
            value: self.value.standardized(0.0, divisor),
            lower_error: self.lower_error / size,
            upper_error: self.upper_error / size,
            width_error: self.width_error / size,
        };
        if divisor < 0.0 {
            std::mem::swap(&mut image.lower_error, &mut image.upper_error);
        }
        image.with_relative_error(error / size)
    }

    /// The interval moved down by a distance that has this absolute error.
    #[inline(always)]
    pub fn minus(self, distance: f64, error: f64) -> Self {
        Self { value: self.value.minus(distance), ..self }.blurred(error)
    }

    /// The common part. One that is no wider than its error has width zero.
    #[inline(always)]
    pub fn intersect(self, other: Self) -> Self {
        if other.value.encloses(self.value) {
            return self;
        }
        if self.value.encloses(other.value) {
            return other;
        }
        let (left, right) =
            if self.value.lower < other.value.lower { (self, other) } else { (other, self) };
        let (lower, upper) = (right.value.lower, left.value.upper);
        let width_error = right.lower_error + left.upper_error;
        let width = if upper - lower > width_error { upper - lower } else { 0.0 };
        Self {
            value: Interval { lower, upper, width },
            lower_error: right.lower_error,
            upper_error: left.upper_error,
            width_error,
        }
    }

    /// The error in the log of its probability.
    fn error(&self, log_mass: f64) -> f64 {
        /// Smaller errors of an end count in full, since an exponential costs more than they matter.
        const SLIGHT: f64 = 1e-13;
        /// Below this [`log_masses`] no longer subtracts two tails.
        const NARROW: f64 = 0.99 * crate::numeric::normal::NARROW;
        let Interval { lower, upper, width } = self.value;
        let depth = lower.max(-upper);
        let breadth = width * depth.abs().max(1.0);
        let cancellation = if breadth < NARROW { 0.0 } else { 8.0 / breadth };
        let own = f64::EPSILON * (4.0 - 2.0 * log_mass + cancellation);
        let nearest = depth.max(0.0);
        // An end acts through the density there, relative to that at the likeliest point.
        let felt = |end: f64, error: f64| {
            if error < SLIGHT {
                return error;
            }
            let distance = (end.abs() - error).max(nearest);
            error * (0.5 * (nearest - distance) * (nearest + distance)).exp()
        };
        let shift = felt(lower, self.lower_error) + felt(upper, self.upper_error);
        let opening = if width < 1.0 { self.width_error / width } else { 0.0 };
        // The density at `x >= 0` is below `x + 1.25` times the tail beyond it.
        own + shift * (nearest + 1.25) + opening
    }
}

/// The standard normal probability of each interval.
pub fn interval_probabilities(intervals: &[RoundedInterval], out: &mut [Quadrature]) {
    for (intervals, out) in intervals.chunks(NODES).zip(out.chunks_mut(NODES)) {
        let mut values = [Interval::default(); NODES];
        for (value, interval) in values.iter_mut().zip(intervals) {
            *value = interval.value;
        }
        let mut logs = [0.0; NODES];
        log_masses(&values[..intervals.len()], &mut logs[..intervals.len()]);
        for ((out, interval), log_value) in out.iter_mut().zip(intervals).zip(logs) {
            *out = if interval.value.width > 0.0 && log_value > f64::NEG_INFINITY {
                Quadrature { log_value, error: interval.error(log_value) }
            } else {
                Quadrature::ZERO
            };
        }
    }
}

/// The same for intervals that only standardising has rounded.
pub fn intervals(limits: impl Iterator<Item = Interval>) -> Vec<Quadrature> {
    let intervals: Vec<_> = limits.map(RoundedInterval::new).collect();
    let mut found = vec![Quadrature::ZERO; intervals.len()];
    interval_probabilities(&intervals, &mut found);
    found.iter_mut().for_each(|found| *found = found.capped());
    found
}
