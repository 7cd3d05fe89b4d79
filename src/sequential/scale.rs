//! The scale of a Student t vector, `s = √(χ²_df / df)`, as one more variable to draw.
//!
//! `X = Z / s` lies in a box when `Z` lies in `s` times the box.

use std::ops::{Add, Div, Mul};

use serde::{Deserialize, Serialize};

use crate::Vector;
use crate::numeric::chi;
use crate::numeric::simd::*;
use crate::numeric::tape::Real;

/// The tail scale of a logistic distribution that is close to the standard normal.
pub const LOGISTIC: f64 = 0.6;
/// The left tail is this much heavier than the target's seems, which flattens further out.
pub const HEAVIER: f64 = 1.6;
/// The target falls as `exp(-df s² / 2)` on the right, so no longer a tail is needed there.
pub const MAX_RIGHT: f64 = 0.5;
/// Beyond this the scale would underflow or overflow, and the box no longer changes.
const LOG_RANGE: f64 = 300.0;

/// The law `ln s = location + left · ln(u) - right · ln(1 - u)` for a uniform `u`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tails<T> {
    /// Moves `ln s`.
    pub location: T,
    /// The length of its left tail.
    pub left: T,
    /// That of its right tail.
    pub right: T,
}

impl<T: Real> Tails<T> {
    /// The law with these tails whose density peaks where `ln s` is `mode`.
    pub fn with_mode(mode: T, left: T, right: T) -> Self {
        // This `u` minimises the slope `left / u + right / (1 - u)`.
        let at_mode = left.sqrt() / (left.sqrt() + right.sqrt());
        let location = mode - left * at_mode.ln() + right * (-at_mode + 1.0).ln();
        Self { location, left, right }
    }
}

/// Draws the scale smoothly in `u`, with tails at least as heavy as the target's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale {
    /// The degrees of freedom.
    pub df: f64,
    tails: Tails<f64>,
    /// The scale at which the sites were fitted.
    pub reference: f64,
    /// The log density of `ln s` at 0.
    log_peak: f64,
    /// Its derivative in `df`.
    log_peak_slope: f64,
    /// The inner products of a fit's mean with its rates, and of the rates with each other.
    with_mean: [f64; 2],
    of_rates: [[f64; 2]; 2],
}

impl Scale {
    /// A scale for a target whose log has that mode and deviation, and that slope far to the left.
    pub fn new(df: f64, mode: f64, deviation: f64, left_slope: f64) -> Self {
        let left = (LOGISTIC * deviation).max(HEAVIER / left_slope);
        let right = (LOGISTIC * deviation).min(MAX_RIGHT);
        Self::with_tails(df, Tails::with_mode(mode, left, right), mode.exp())
    }

    /// The scale with that law, for sites that were fitted at `reference`.
    pub fn with_tails(df: f64, tails: Tails<f64>, reference: f64) -> Self {
        Self {
            df,
            tails,
            reference,
            log_peak: chi::log_peak(df),
            log_peak_slope: chi::log_peak_slope(df),
            with_mean: [0.0; 2],
            of_rates: [[0.0; 2]; 2],
        }
    }

    /// The same scale, weighted by the standard normal density at a `mean` that moves at those rates.
    pub fn moving(self, mean: &Vector, rates: &[Vector; 2]) -> Self {
        let products = |with: &Vector| rates.each_ref().map(|rate| rate.dot(with));
        Self { with_mean: products(mean), of_rates: rates.each_ref().map(products), ..self }
    }

    /// How far a fit has moved at that scale, in units of its two rates.
    ///
    /// The first term is linear, as the move of a row that pins its value is. The second bends, for
    /// the rows that stop binding as the box grows.
    #[inline(always)]
    pub fn shifts<T>(&self, scale: T) -> [T; 2]
    where
        T: Copy + Add<f64, Output = T> + Mul<Output = T> + Div<Output = T>,
    {
        let distance = scale + -self.reference;
        [distance, distance * (distance / (scale + self.reference))]
    }

    /// The scale for this uniform number, and its log weight.
    #[inline(always)]
    pub fn draw<S: Simd>(&self, uniform: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let Tails { left, right, .. } = self.tails;
        let rest = -uniform + 1.0;
        let log_scale = self.log_scale(ln(uniform), ln(rest));
        let scale = exp(log_scale.clamp(-LOG_RANGE, LOG_RANGE));
        let stretch = (rest * left + uniform * right) / (uniform * rest);
        let mut log_weight = ln(stretch) + self.log_peak;
        let [linear, bent] = self.shifts(scale);
        for (term, shift) in [linear, bent].into_iter().enumerate() {
            let [with_linear, with_bent] = self.of_rates[term];
            log_weight -=
                shift * ((linear * with_linear + bent * with_bent) * 0.5 + self.with_mean[term]);
        }
        (scale, chi::twice_fall(scale, log_scale).mul_add(-self.df / 2.0, log_weight))
    }

    /// The gradient in the law and in `df` of draws that are not [`Self::moving`], summed over the
    /// lanes. It is of their log weights times `factor`, plus their scales times `by_scale`.
    #[inline(always)]
    pub fn slopes<S: Simd>(
        &self,
        uniform: Lanes<S>,
        scale: Lanes<S>,
        factor: Lanes<S>,
        by_scale: Lanes<S>,
    ) -> (Tails<f64>, f64) {
        let Tails { left, right, .. } = self.tails;
        let rest = -uniform + 1.0;
        let log_uniform = ln(uniform);
        let log_rest = ln(rest);
        let by_log = (by_scale - factor * self.df * scale).mul_add(scale, factor * self.df);
        let by_stretch = factor / (rest * left + uniform * right);
        let tails = Tails {
            location: by_log.reduce_sum(),
            left: by_log.mul_add(log_uniform, by_stretch * rest).reduce_sum(),
            right: by_log.mul_add(-log_rest, by_stretch * uniform).reduce_sum(),
        };
        let by_df = chi::twice_fall(scale, self.log_scale(log_uniform, log_rest))
            .mul_add(-0.5, self.log_peak_slope);
        (tails, (by_df * factor).reduce_sum())
    }

    #[inline(always)]
    fn log_scale<S: Simd>(&self, log_uniform: Lanes<S>, log_rest: Lanes<S>) -> Lanes<S> {
        log_uniform * self.tails.left - log_rest * self.tails.right + self.tails.location
    }
}
