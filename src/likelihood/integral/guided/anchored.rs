//! The limits of one variable, in terms whose derivatives do not cancel however narrow they are.

use super::super::LimitSlopes;
use crate::numeric::interval::Interval;

/// A limit beyond this many deviations is no limit; the second is for a Student t with `df` below 1.
const FAR: f64 = 1e30;
const FAR_IN_HEAVY_TAILS: f64 = 1e100;

/// An interval as its end nearer to zero, and its width.
#[derive(Clone, Copy, Debug)]
pub struct Anchored {
    pub anchor: f64,
    /// 1 if the anchor is the lower end, and -1 if it is the upper.
    pub side: f64,
    /// Infinite if there is no other end.
    pub width: f64,
}

/// The derivatives in an interval's anchor, which slides it, and in its width.
#[derive(Clone, Copy, Debug, Default)]
pub struct AnchoredSlopes {
    pub anchor: f64,
    pub width: f64,
}

impl Anchored {
    /// `None` if the interval is as good as the whole line.
    pub fn new(Interval { lower, upper, width }: Interval, df: f64) -> Option<Self> {
        let far = if df < 1.0 { FAR_IN_HEAVY_TAILS } else { FAR };
        let (anchor, side) = if lower > -upper { (lower, 1.0) } else { (upper, -1.0) };
        let width = if width < far.max(anchor * side) { width } else { f64::INFINITY };
        (anchor * side > -far).then_some(Self { anchor, side, width })
    }

    /// The interval by its two ends.
    pub fn interval(&self) -> Interval {
        let far = self.anchor + self.side * self.width;
        Interval { lower: self.anchor.min(far), upper: self.anchor.max(far), width: self.width }
    }

    /// The derivative in the log of a factor on the width.
    pub fn widening(&self, by_width: f64) -> f64 {
        if self.width.is_finite() { self.width * by_width } else { 0.0 }
    }

    /// The derivatives in the two ends.
    pub fn end_slopes(&self, slopes: AnchoredSlopes) -> LimitSlopes {
        let far = self.side * slopes.width;
        let near = slopes.anchor - far;
        let (lower, upper) = if self.side > 0.0 { (near, far) } else { (far, near) };
        LimitSlopes { lower, upper, slide: slopes.anchor }
    }
}
