//! Gauss-Legendre rules that estimate their own error, with one integral to a SIMD lane.
//!
//! A rule of `n` nodes also gives the integrand's Legendre coefficients below degree `n`, and its
//! error is about the coefficient of degree `2n`. The decay of the last four is followed part of the
//! way there (null rules: Berntsen and Espelid 1991, ACM TOMS 17).

use crate::numeric::legendre::{GaussLegendre, legendre};
use crate::numeric::simd::*;

/// Two pairs, since symmetry can cancel all coefficients of one parity.
const NULL_RULES: usize = 4;
/// Coefficients this small are rounding, which does not decay.
const NOISE: f64 = 16.0 * f64::EPSILON;
/// Keeps the divisions of a zero integrand clear of zero and of slow subnormals.
const TINY: f64 = 1e-200;

/// One node of a rule on `[0, 1]`.
pub struct Node {
    pub at: f64,
    pub weight: f64,
    /// Its weights in the highest coefficients, from the last down.
    null_weights: [f64; NULL_RULES],
}

/// The rule of that many nodes, at least four.
pub fn rule(count: usize) -> Box<[Node]> {
    let GaussLegendre { nodes, weights } = GaussLegendre::new(count);
    let node = |(at, weight): (f64, f64)| {
        let null_weight = |back: usize| {
            let degree = count - 1 - back;
            weight * (2.0 * degree as f64 + 1.0).sqrt() * legendre(degree, 2.0 * at - 1.0).0
        };
        Node { at, weight, null_weights: std::array::from_fn(null_weight) }
    };
    nodes.into_iter().zip(weights).map(node).collect()
}

/// The sums of a rule over the nodes so far.
pub struct Integral<S: Simd> {
    pub value: Lanes<S>,
    coefficients: [Lanes<S>; NULL_RULES],
}

impl<S: Simd> Integral<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self { value: zero, coefficients: [zero; NULL_RULES] }
    }

    /// Adds the integrand's value at that node.
    #[inline(always)]
    pub fn add(&mut self, node: &Node, height: Lanes<S>) {
        self.value = height.mul_add(node.weight, self.value);
        for (coefficient, weight) in self.coefficients.iter_mut().zip(node.null_weights) {
            *coefficient = height.mul_add(weight, *coefficient);
        }
    }

    /// The estimated error of a rule of `count` nodes, for an integrand of one sign.
    #[inline(always)]
    pub fn error(&self, count: usize) -> Lanes<S> {
        let [a, b, c, d] = self.coefficients;
        let last = a.abs() + b.abs();
        let size = self.value.abs() + last + TINY;
        let decay = (last / size.mul_add(NOISE, c.abs() + d.abs())).min(1.0);
        let mut by_last_decay = decay;
        for _ in 1..count / 3 {
            by_last_decay *= decay;
        }
        // The last pair can be small by chance, so the mean decay from degree 0 counts too.
        let by_mean_decay = (last / size).sqrt();
        last * by_last_decay.max(by_mean_decay)
    }
}
