//! Numbers with about 32 digits, as unevaluated sums of two doubles (Dekker 1971, Numer. Math. 18).

use std::iter::Sum;
use std::ops::{Add, Div, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

use super::simd::*;

/// The number `high + low`, of which `high` is the nearest double. It may be infinite.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct DoubleDouble {
    high: f64,
    low: f64,
}

impl DoubleDouble {
    /// The nearest double.
    pub fn rounded(self) -> f64 {
        self.high
    }

    /// The inner product, with the rounding errors summed apart (Ogita, Rump and Oishi 2005).
    pub fn dot(a: &[f64], b: &[f64]) -> Self {
        #[simd]
        fn kernel<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> ([f64; LANES], [f64; LANES]) {
            let (mut highs, mut lows) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
            for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0.iter()) {
                let (a, b) = (Lanes::from_slice(simd, a), Lanes::from_slice(simd, b));
                let product = a * b;
                let sum = highs + product;
                let from_product = sum - highs;
                let lost = (highs - (sum - from_product)) + (product - from_product);
                (highs, lows) = (sum, lows + (lost + a.mul_add_precise(b, -product)));
            }
            (highs.into(), lows.into())
        }
        let whole = a.len() - a.len() % LANES;
        let rest: Self =
            a[whole..].iter().zip(&b[whole..]).map(|(&a, &b)| Self::from(a) * b.into()).sum();
        if whole == 0 {
            return rest;
        }
        let (highs, lows) = vectorized!(simd => kernel(simd, a, b));
        // Overflow leaves the errors undefined.
        let errors = lows.into_iter().filter(|low| low.is_finite()).sum();
        highs.into_iter().chain([errors]).map(Self::from).sum::<Self>() + rest
    }

    /// The square root, by one Newton step from that of the nearest double.
    pub fn sqrt(self) -> Self {
        let root = self.high.sqrt();
        Self::corrected(root, (self - Self::from(root) * Self::from(root)).high / (2.0 * root))
    }

    /// A double with a correction that is no larger, and that overflow may have left undefined.
    fn corrected(value: f64, correction: f64) -> Self {
        let high = value + correction;
        if high.is_finite() {
            Self { high, low: correction - (high - value) }
        } else {
            value.into()
        }
    }

    /// The exact sum of two doubles, by Knuth's two-sum.
    fn sum_of(a: f64, b: f64) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }
}

impl From<f64> for DoubleDouble {
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Neg for DoubleDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Add for DoubleDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (highs, lows) =
            (Self::sum_of(self.high, other.high), Self::sum_of(self.low, other.low));
        let most = Self::corrected(highs.high, highs.low + lows.high);
        Self::corrected(most.high, most.low + lows.low)
    }
}

impl Sub for DoubleDouble {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for DoubleDouble {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = self.high * other.high;
        let lost = self.high.mul_add(other.high, -product);
        Self::corrected(product, lost + (self.high * other.low + self.low * other.high))
    }
}

impl Div for DoubleDouble {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let quotient = self.high / other.high;
        Self::corrected(quotient, (self - other * Self::from(quotient)).high / other.high)
    }
}

impl Sum for DoubleDouble {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_survive_cancellation() {
        let [one, three, tiny] = [1.0, 3.0, 1e-25].map(DoubleDouble::from);
        assert_eq!((one + tiny - one).rounded(), 1e-25);
        assert!((one / three * three - one).rounded().abs() < 1e-31);
        assert!((three.sqrt() * three.sqrt() - three).rounded().abs() < 1e-30);
    }

    #[test]
    fn an_inner_product_keeps_what_its_terms_round_away() {
        let (over, under) = (1.0 + f64::EPSILON, 1.0 - f64::EPSILON);
        let found = DoubleDouble::dot(&[over; 19], &[under; 19]) - 19.0.into();
        assert_eq!(found.rounded(), -19.0 * f64::EPSILON * f64::EPSILON);
    }

    #[test]
    fn infinity_and_zero_pass_through() {
        let [zero, three, infinity] = [0.0, 3.0, f64::INFINITY].map(DoubleDouble::from);
        assert_eq!((infinity - three) * three / -three, -infinity);
        assert_eq!(zero.sqrt(), zero);
    }
}
