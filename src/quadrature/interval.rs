//! Intervals with running bounds on their rounding errors, and their normal probabilities.

use super::Quadrature;
use super::adaptive::NODES;
use crate::numeric::normal::log_masses;

/// The relative error that standardising leaves in a limit, or in an entry of a normal.
pub const ROUNDING: f64 = 2.0 * f64::EPSILON;

/// An interval that remembers its width, and how well its ends are known.
#[derive(Clone, Copy)]
pub struct Interval {
    pub lower: f64,
    pub upper: f64,
    pub width: f64,
    /// The absolute errors of the lower and the upper end.
    pub end_errors: [f64; 2],
    /// The absolute error of the width.
    pub width_error: f64,
}

/// The size that a relative error is a share of. Infinity is exact.
#[inline(always)]
fn magnitude(x: f64) -> f64 {
    if x.is_finite() { x.abs() } else { 0.0 }
}

impl Interval {
    pub const LINE: Self = Self {
        lower: f64::NEG_INFINITY,
        upper: f64::INFINITY,
        width: f64::INFINITY,
        end_errors: [0.0; 2],
        width_error: 0.0,
    };

    /// From three numbers that each have the relative error [`ROUNDING`].
    pub fn new(lower: f64, upper: f64, width: f64) -> Self {
        Self { lower, upper, width, ..Self::LINE }.with_relative_error(ROUNDING)
    }

    fn with_relative_error(mut self, share: f64) -> Self {
        self.end_errors[0] += share * magnitude(self.lower);
        self.end_errors[1] += share * magnitude(self.upper);
        self.width_error += share * magnitude(self.width);
        self
    }

    /// The image under division by a number other than zero that has this absolute error.
    pub fn over(self, divisor: f64, error: f64) -> Self {
        let size = divisor.abs();
        let mut ends = [self.lower / divisor, self.upper / divisor];
        let mut end_errors = self.end_errors.map(|error| error / size);
        if divisor < 0.0 {
            ends.reverse();
            end_errors.reverse();
        }
        let (width, width_error) = (self.width / size, self.width_error / size);
        Self { lower: ends[0], upper: ends[1], width, end_errors, width_error }
            .with_relative_error(error / size)
    }

    /// The interval moved down by a distance that has this absolute error.
    #[inline(always)]
    pub fn minus(self, distance: f64, error: f64) -> Self {
        let end_errors = self.end_errors.map(|own| own + error);
        Self { lower: self.lower - distance, upper: self.upper - distance, end_errors, ..self }
    }

    /// The common part. One that is no wider than its error has width zero.
    #[inline(always)]
    pub fn meet(self, other: Self) -> Self {
        if other.lower <= self.lower && self.upper <= other.upper {
            return self;
        }
        if self.lower <= other.lower && other.upper <= self.upper {
            return other;
        }
        let (left, right) = if self.lower < other.lower { (self, other) } else { (other, self) };
        let (lower, upper) = (right.lower, left.upper);
        let end_errors = [right.end_errors[0], left.end_errors[1]];
        let width_error = end_errors[0] + end_errors[1];
        let width = if upper - lower > width_error { upper - lower } else { 0.0 };
        Self { lower, upper, width, end_errors, width_error }
    }

    /// The error in the log of its probability.
    fn error(&self, log_mass: f64) -> f64 {
        /// Smaller errors of an end count in full, since an exponential costs more than they matter.
        const SLIGHT: f64 = 1e-13;
        /// Below this [`log_masses`] no longer subtracts two tails.
        const NARROW: f64 = 0.99e-4;
        let depth = self.lower.max(-self.upper);
        let breadth = self.width * depth.abs().max(1.0);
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
        let shift = felt(self.lower, self.end_errors[0]) + felt(self.upper, self.end_errors[1]);
        let opening = if self.width < 1.0 { self.width_error / self.width } else { 0.0 };
        own + shift * (nearest + 1.25) + opening
    }
}

/// The standard normal probability of each interval.
pub fn interval_probabilities(intervals: &[Interval], out: &mut [Quadrature]) {
    for (intervals, out) in intervals.chunks(NODES).zip(out.chunks_mut(NODES)) {
        let (mut parts, mut logs) = ([[0.0; 3]; NODES], [0.0; NODES]);
        for (part, interval) in parts.iter_mut().zip(intervals) {
            *part = [interval.lower, interval.upper, interval.width];
        }
        log_masses(&parts[..intervals.len()], &mut logs[..intervals.len()]);
        for ((out, interval), log_value) in out.iter_mut().zip(intervals).zip(logs) {
            *out = if interval.width > 0.0 && log_value > f64::NEG_INFINITY {
                Quadrature { log_value, error: interval.error(log_value) }
            } else {
                Quadrature::ZERO
            };
        }
    }
}

/// The same for intervals given as their lower ends, upper ends and widths.
pub fn intervals(limits: impl Iterator<Item = [f64; 3]>) -> Vec<Quadrature> {
    let intervals: Vec<_> =
        limits.map(|[lower, upper, width]| Interval::new(lower, upper, width)).collect();
    let mut found = vec![Quadrature::ZERO; intervals.len()];
    interval_probabilities(&intervals, &mut found);
    found.iter_mut().for_each(|found| *found = found.capped());
    found
}
