//! One entry of the vector that a replica may carry: what its points show of one function.

use itertools::izip;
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

    /// The vector of one or more parts together, each given with its weight. The weights sum to 1.
    pub fn pooled(parts: &[(f64, &[Self])]) -> Vec<Self> {
        // Differences from one of the means keep a constant exact.
        let origins = parts[0].1;
        let mut offsets = vec![0.0; origins.len()];
        for &(weight, vector) in parts {
            for (offset, part, origin) in izip!(&mut offsets, vector, origins) {
                *offset += weight * (part.mean - origin.mean);
            }
        }
        let start = |(offset, origin): (&f64, &Self)| {
            let mean = origin.mean + offset;
            Self { mean, variance: 0.0, strongest: Point { weight: 0.0, value: mean } }
        };
        let mut pooled: Vec<Self> = offsets.iter().zip(origins).map(start).collect();
        for &(weight, vector) in parts {
            for (whole, part) in pooled.iter_mut().zip(vector) {
                whole.variance += weight * (part.variance + (part.mean - whole.mean).powi(2));
                let point = Point { weight: weight * part.strongest.weight, ..part.strongest };
                if point.weight > 0.0 && point.pull(whole.mean) >= whole.strongest.pull(whole.mean)
                {
                    whole.strongest = point;
                }
            }
        }
        pooled
    }
}
