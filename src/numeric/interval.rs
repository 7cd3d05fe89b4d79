//! Intervals of the line that keep their width, however far they are moved.

use serde::{Deserialize, Serialize};

/// An interval whose width survives a shift that rounds its ends together.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Interval {
    /// The lower end; may be infinite.
    pub lower: f64,
    /// The upper end; may be infinite.
    pub upper: f64,
    /// 0 if the interval is empty.
    pub width: f64,
}

impl Interval {
    /// The whole line.
    pub const LINE: Self = Self::above(f64::NEG_INFINITY);

    /// The interval between the two ends.
    #[inline]
    pub fn new(lower: f64, upper: f64) -> Self {
        Self { lower, upper, width: if lower < upper { upper - lower } else { 0.0 } }
    }

    /// The half-line from `lower` up.
    #[inline]
    pub const fn above(lower: f64) -> Self {
        Self { lower, upper: f64::INFINITY, width: f64::INFINITY }
    }

    /// The values of `x - distance`.
    #[inline(always)]
    pub fn minus(self, distance: f64) -> Self {
        Self { lower: self.lower - distance, upper: self.upper - distance, ..self }
    }

    /// The values of `x · factor`, for a positive factor.
    #[inline(always)]
    pub fn times(self, factor: f64) -> Self {
        Self { lower: self.lower * factor, upper: self.upper * factor, width: self.width * factor }
    }

    /// The values of `(x - center) / scale`, for a scale of either sign.
    #[inline]
    pub fn standardized(self, center: f64, scale: f64) -> Self {
        let (a, b) = ((self.lower - center) / scale, (self.upper - center) / scale);
        let (lower, upper) = if scale > 0.0 { (a, b) } else { (b, a) };
        Self { lower, upper, width: self.width / scale.abs() }
    }

    /// For a standard normal: 1 if only the upper end binds, -1 if only the lower one, and 0 if both alike.
    pub fn side(self) -> f64 {
        // The difference of the densities at the two ends, over their sum.
        let side = ((self.lower.powi(2) - self.upper.powi(2)) / 4.0).tanh();
        if side.is_nan() { 0.0 } else { side }
    }

    /// Whether neither end is finite and the interval is the whole line.
    pub fn is_line(self) -> bool {
        self.lower == f64::NEG_INFINITY && self.upper == f64::INFINITY
    }

    /// Whether the other's ends lie within this one's.
    #[inline(always)]
    pub fn encloses(self, other: Self) -> bool {
        self.lower <= other.lower && other.upper <= self.upper
    }

    /// The common part. It keeps the width of an interval that lies inside the other.
    pub fn intersect(self, other: Self) -> Self {
        let is_inside =
            |inner: Self, outer: Self| outer.encloses(inner) && inner.width <= outer.width;
        if is_inside(self, other) {
            self
        } else if is_inside(other, self) {
            other
        } else {
            Self::new(self.lower.max(other.lower), self.upper.min(other.upper))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_width_outlives_its_ends() {
        let far = Interval::new(0.0, 1e-20).standardized(1.0, -2.0);
        assert_eq!((far.lower, far.upper, far.width), (0.5, 0.5, 5e-21));
        assert_eq!(Interval::new(0.0, 1.0).intersect(far).width, 5e-21);
        assert_eq!(far.intersect(Interval::above(0.6)).width, 0.0);
    }
}
