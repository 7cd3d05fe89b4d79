//! The weight by which one estimate passes into another without a jump.

/// Rises from 0 at `x <= 0` to 1 at `x >= 1`, with two continuous derivatives.
#[derive(Clone, Copy, Default)]
pub struct SmoothStep {
    pub value: f64,
    pub slope: f64,
}

impl SmoothStep {
    /// `10x³ - 15x⁴ + 6x⁵`.
    pub fn at(x: f64) -> Self {
        let x = x.clamp(0.0, 1.0);
        Self {
            value: x.powi(3) * (10.0 + x * (6.0 * x - 15.0)),
            slope: 30.0 * (x * (1.0 - x)).powi(2),
        }
    }
}
