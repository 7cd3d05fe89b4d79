//! Gauss-Legendre rules on the unit interval.

use std::f64::consts::PI;

/// The Legendre polynomials of that degree and of the one before, by the three-term recurrence.
pub fn legendre(degree: usize, x: f64) -> (f64, f64) {
    (0..degree).fold((1.0, 0.0), |(value, previous), k| {
        let k = k as f64;
        (((2.0 * k + 1.0) * x * value - k * previous) / (k + 1.0), value)
    })
}

/// A rule on `[0, 1]`.
pub struct GaussLegendre {
    /// In increasing order.
    pub nodes: Vec<f64>,
    pub weights: Vec<f64>,
}

impl GaussLegendre {
    /// The rule of that many nodes.
    pub fn new(count: usize) -> Self {
        let n = count as f64;
        let with_slope = |x: f64| {
            let (value, previous) = legendre(count, x);
            (value, n * (x * value - previous) / (x * x - 1.0))
        };
        let node = |index: usize| {
            // Newton's method from the root's asymptotic place.
            let mut x = (PI * (index as f64 + 0.75) / (n + 0.5)).cos();
            for _ in 0..5 {
                let (value, slope) = with_slope(x);
                x -= value / slope;
            }
            ((1.0 - x) / 2.0, 1.0 / ((1.0 - x * x) * with_slope(x).1.powi(2)))
        };
        let (nodes, weights) = (0..count).map(node).unzip();
        Self { nodes, weights }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_rule_is_exact_up_to_its_degree() {
        let super::GaussLegendre { nodes, weights } = super::GaussLegendre::new(12);
        let integral: f64 = nodes.iter().zip(&weights).map(|(x, w)| w * x.powi(23)).sum();
        assert!((integral - 1.0 / 24.0).abs() < 1e-15);
    }
}
