//! One entry of the vector that a replica may carry: what its points show of one function.

use serde::{Deserialize, Serialize};

/// The weighted moments of a function over some points.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Component {
    /// The mean.
    pub mean: f64,
    /// The variance around it, which scales a tolerance in standard deviations.
    pub variance: f64,
    /// The point that pulls the mean most. Those of all replicas show the tail of the pulls.
    pub strongest: Point,
}

/// The function at one point.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Point {
    /// The point's weight, over the sum of all.
    pub weight: f64,
    /// The function's value there.
    pub value: f64,
}

impl Point {
    /// How far it pulls that mean.
    pub fn pull(self, mean: f64) -> f64 {
        self.weight * (self.value - mean).abs()
    }
}

impl Component {
    /// Of a single point, where the function has that value.
    #[cfg(test)]
    pub fn at(value: f64) -> Self {
        Self { mean: value, variance: 0.0, strongest: Point { weight: 1.0, value } }
    }

    /// Of one or more parts together, each given with its weight. The weights sum to 1.
    pub fn pooled(parts: impl Iterator<Item = (f64, Self)> + Clone) -> Self {
        // Differences from one of the means keep a constant exact.
        let origin = parts.clone().next().map_or(f64::NAN, |(_, first)| first.mean);
        let offset: f64 = parts.clone().map(|(weight, part)| weight * (part.mean - origin)).sum();
        let mean = origin + offset;
        let mut variance = 0.0;
        let mut strongest = Point { weight: 0.0, value: mean };
        for (weight, part) in parts {
            variance += weight * (part.variance + (part.mean - mean).powi(2));
            let point = Point { weight: weight * part.strongest.weight, ..part.strongest };
            if point.pull(mean) >= strongest.pull(mean) {
                strongest = point;
            }
        }
        Self { mean, variance, strongest }
    }
}
