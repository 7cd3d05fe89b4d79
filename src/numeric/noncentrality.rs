//! What makes a Student t noncentral: its rows are `(Z + shift) / s`, for `s = √(χ²_df / df)`.

use super::interval::Interval;

/// The shifts of some rows of unit variance.
#[derive(Clone, Debug)]
pub struct Noncentrality {
    /// One for each row.
    pub shifts: Vec<f64>,
    /// The values of `s` that the rows of no variance allow, which are `shift / s`.
    pub scales: Interval,
}

/// Every value of `s`.
pub const ALL_SCALES: Interval = Interval::above(0.0);

impl Noncentrality {
    /// That of these rows alone.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { shifts: rows.iter().map(|&row| self.shifts[row]).collect(), ..*self }
    }

    /// The scales that are allowed, if not all are.
    pub fn scale_limits(&self) -> Option<Interval> {
        (!self.scales.encloses(ALL_SCALES)).then_some(self.scales)
    }

    /// A scale that is allowed, and is 1 if that is.
    pub fn central_scale(&self) -> f64 {
        let Interval { lower, upper, .. } = self.scales;
        if lower < 1.0 && 1.0 < upper { 1.0 } else { lower.midpoint(upper.min(2.0 * lower + 1.0)) }
    }

    /// The limits of `Z` at that scale, for rows with these intervals.
    pub fn limits_at(&self, intervals: &[Interval], scale: f64) -> Vec<Interval> {
        let limits = |(interval, &shift): (&Interval, &f64)| interval.times(scale).minus(shift);
        intervals.iter().zip(&self.shifts).map(limits).collect()
    }
}

/// The scales at which `shift / s` lies in the interval, for a shift other than 0.
pub fn scales_within(interval: Interval, shift: f64) -> Interval {
    let inverse = interval.standardized(0.0, shift);
    let reciprocal = |end: f64| if end > 0.0 { end.recip() } else { f64::INFINITY };
    Interval::new(reciprocal(inverse.upper), reciprocal(inverse.lower))
}
