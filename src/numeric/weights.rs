//! Sums of weights that are given by their logs.

use crate::numeric::block::{Across, GROUPS};
use crate::numeric::simd::*;

/// The sum of some weights and of their squares, relative to the largest.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    /// The log of the largest weight.
    pub log_largest: f64,
    sum: f64,
    squares: f64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { log_largest: f64::NEG_INFINITY, sum: 0.0, squares: 0.0 }
    }
}

impl Tally {
    /// The tally of one weight.
    pub fn of(log_weight: f64) -> Self {
        Self { log_largest: log_weight, sum: 1.0, squares: 1.0 }
    }

    /// Adds a block of weights.
    pub fn add(&mut self, log_weights: &Across) {
        vectorized!(simd => add(simd, self, log_weights));
    }

    /// Adds the weights of another tally.
    pub fn merge(&mut self, other: Self) {
        if other.log_largest > f64::NEG_INFINITY {
            self.rebase(other.log_largest);
            let factor = (other.log_largest - self.log_largest).exp();
            self.sum += factor * other.sum;
            self.squares += factor * factor * other.squares;
        }
    }

    #[inline(always)]
    fn rebase(&mut self, log_weight: f64) {
        if log_weight > self.log_largest {
            let factor = (self.log_largest - log_weight).exp();
            *self = Self {
                log_largest: log_weight,
                sum: self.sum * factor,
                squares: self.squares * factor * factor,
            };
        }
    }

    /// The log of the sum.
    pub fn log_sum(&self) -> f64 {
        self.log_largest + self.sum.ln()
    }

    /// The number of equal weights that would be as good.
    pub fn effective_size(&self) -> f64 {
        if self.sum > 0.0 { self.sum * self.sum / self.squares } else { 0.0 }
    }
}

#[simd]
fn add<S: Simd>(simd: S, tally: &mut Tally, log_weights: &Across) {
    let mut largest = log_weights.load(simd, 0);
    for group in 1..GROUPS {
        largest = largest.max(log_weights.load(simd, group));
    }
    tally.rebase(largest.reduce_max());
    if tally.log_largest > f64::NEG_INFINITY {
        let mut sum = Lanes::splat(simd, 0.0);
        let mut squares = Lanes::splat(simd, 0.0);
        for group in 0..GROUPS {
            let weight = exp(log_weights.load(simd, group) - tally.log_largest);
            sum += weight;
            squares = weight.mul_add(weight, squares);
        }
        tally.sum += sum.reduce_sum();
        tally.squares += squares.reduce_sum();
    }
}
