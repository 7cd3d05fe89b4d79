//! The normal distribution function by Plackett's identity, one problem to a SIMD lane.
//!
//! The derivative of `F_n` in one correlation is that pair's density times a conditional `F_(n-2)`
//! (Plackett 1954, Biometrika 41). Growing one variable's correlations from zero thus gives
//! `F_n = Φ F_(n-1) + Σ_j ∫ φ_2 F_(n-2)`, as Genz (2004, Statistics and Computing 14) does for `n = 3`.

use std::f64::consts::{FRAC_1_PI, TAU};

use super::MAX_DIM;
use super::rule::{Integral, Node};
use crate::numeric::normal::cdf;
use crate::numeric::simd::*;

/// Nodes that go through each step together. A node's steps are one long chain of dependent
/// operations, and the processor overlaps only short ones.
const NODES_AT_ONCE: usize = 14;

/// The event that standardised variables are all below their limits.
pub struct Corner<S: Simd> {
    pub upper: [Lanes<S>; MAX_DIM],
    /// Symmetric, with ones on the diagonal.
    pub correlation: [[Lanes<S>; MAX_DIM]; MAX_DIM],
}

/// A probability as a sum of terms of either sign.
#[derive(Clone, Copy)]
pub struct Sum<S: Simd> {
    pub value: Lanes<S>,
    /// The total size of the terms that are integrals.
    pub integrals: Lanes<S>,
    /// The sum of their estimated errors.
    pub truncation: Lanes<S>,
}

impl<S: Simd> Corner<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let one = Lanes::splat(simd, 1.0);
        Self { upper: [one; MAX_DIM], correlation: [[one; MAX_DIM]; MAX_DIM] }
    }

    /// The diagonal of the inverse correlation: huge or NaN if that is not definite.
    #[inline(always)]
    pub fn precisions<const N: usize>(&self) -> [Lanes<S>; N] {
        const MIN_PIVOT: f64 = 1e-30;
        let mut swept = [[self.upper[0]; N]; N];
        for (row, source) in swept.iter_mut().zip(&self.correlation) {
            row.copy_from_slice(&source[..N]);
        }
        for k in 0..N {
            let pivot_row = swept[k];
            let inverse = swept[k][k].max(MIN_PIVOT).recip();
            for i in 0..N {
                let factor = if i == k { -inverse } else { pivot_row[i] * inverse };
                for j in 0..N {
                    swept[i][j] = if i == k {
                        pivot_row[j] * inverse
                    } else {
                        swept[i][j] - factor * pivot_row[j]
                    };
                }
                swept[i][k] = factor;
            }
        }
        let mut diagonal = swept[0];
        for (i, entry) in diagonal.iter_mut().enumerate() {
            *entry = -swept[i][i];
        }
        diagonal
    }

    /// Puts last the variable that the others explain least, and returns its precision.
    #[inline(always)]
    fn pivot<const N: usize>(&mut self) -> Lanes<S> {
        let precisions = self.precisions::<N>();
        let last = N - 1;
        let mut least = precisions[last];
        for (i, &precision) in precisions[..last].iter().enumerate() {
            let swap = precision.simd_lt(least);
            least = swap.select(precision, least);
            let (own, other) = (self.upper[i], self.upper[last]);
            self.upper[i] = swap.select(other, own);
            self.upper[last] = swap.select(own, other);
            for k in (0..last).filter(|&k| k != i) {
                let (own, other) = (self.correlation[i][k], self.correlation[last][k]);
                self.set_correlation(i, k, swap.select(other, own));
                self.set_correlation(last, k, swap.select(own, other));
            }
        }
        least
    }

    #[inline(always)]
    pub fn set_correlation(&mut self, i: usize, j: usize, value: Lanes<S>) {
        (self.correlation[i][j], self.correlation[j][i]) = (value, value);
    }

    /// The probability for the leading `dim` variables, which may be reordered.
    ///
    /// Integrals within integrals take the `inner` rule.
    #[inline(always)]
    pub fn probability(&mut self, dim: usize, rule: &[Node], inner: &[Node]) -> Sum<S> {
        let simd = self.upper[0].simd;
        let zero = Lanes::splat(simd, 0.0);
        match dim {
            1 => Sum { value: cdf(self.upper[0]), integrals: zero, truncation: zero },
            2 => pair(simd, self, rule),
            3 => peel::<S, 3, 1>(simd, self, rule, inner),
            4 => peel::<S, 4, 2>(simd, self, rule, inner),
            _ => peel::<S, 5, 3>(simd, self, rule, inner),
        }
    }
}

/// The `a` with which `exp(z) = (1 + a t)⁴` takes `tanh(z)` from 0 to `correlation` on `[0, 1]`.
///
/// Fisher's `z` sends the singularity at correlation one to infinity, and this is nearly linear in
/// it at no cost in transcendental functions.
#[inline(always)]
fn growth<S: Simd>(correlation: Lanes<S>) -> Lanes<S> {
    ((correlation + 1.0) / (-correlation + 1.0)).sqrt().sqrt().sqrt() - 1.0
}

/// Two variables: `Φ(h) Φ(k) + ∫ exp(-h²/2 - (k cosh z - h sinh z)²/2) / (2π cosh z) dz`.
#[simd]
fn pair<S: Simd>(simd: S, corner: &Corner<S>, rule: &[Node]) -> Sum<S> {
    let h = corner.upper[0];
    let k = corner.upper[1];
    let correlation = corner.correlation[1][0];
    let mirrored = correlation.simd_lt(0.0).select(-k, k);
    let rising = mirrored - h;
    let falling = mirrored + h;
    let floor = h * h * -0.5;
    let rate = growth(correlation.abs());
    let mut integral = Integral::new(simd);
    let mut exponents = [floor; NODES_AT_ONCE];
    let mut factors = [floor; NODES_AT_ONCE];
    for nodes in rule.chunks(NODES_AT_ONCE) {
        for ((node, exponent), factor) in nodes.iter().zip(&mut exponents).zip(&mut factors) {
            let root = rate.mul_add(node.at, 1.0);
            let cube = root * root * root;
            let exp_z = cube * root;
            let square = exp_z.mul_add(exp_z, 1.0);
            let inverse = (exp_z * square).recip();
            let twice_residual = rising.mul_add(exp_z, falling * square * inverse);
            *exponent = (twice_residual * twice_residual).mul_add(-0.125, floor);
            *factor = cube * exp_z * inverse;
        }
        times_exp(&mut factors[..nodes.len()], &exponents);
        for (node, &height) in nodes.iter().zip(&factors) {
            integral.add(node, height);
        }
    }
    let factor = rate * (4.0 * FRAC_1_PI);
    let integrals = integral.value * factor;
    Sum {
        value: cdf(h).mul_add(cdf(k), integrals.copysign(correlation)),
        integrals,
        truncation: integral.error(rule.len()) * factor,
    }
}

#[inline(always)]
fn times_exp<S: Simd>(factors: &mut [Lanes<S>], exponents: &[Lanes<S>]) {
    for (factor, &exponent) in factors.iter_mut().zip(exponents) {
        *factor *= exp(exponent);
    }
}

/// Three or more variables: scales the correlations of the last one by `t` from 0 to 1.
///
/// `OTHERS` is `N - 2`.
#[simd]
fn peel<S: Simd, const N: usize, const OTHERS: usize>(
    simd: S,
    corner: &mut Corner<S>,
    rule: &[Node],
    inner: &[Node],
) -> Sum<S> {
    /// Any larger multiple correlation gives a valid path; this one keeps its division harmless.
    const MIN_EXPLAINED: f64 = 0.04;
    let last = N - 1;
    let zero = Lanes::splat(simd, 0.0);
    // The matrix turns singular at t = 1 / multiple, so Fisher's z is taken of t · multiple.
    let multiple = (-corner.pivot::<N>().recip() + 1.0).max(MIN_EXPLAINED).sqrt();
    let rate = growth(multiple);
    let per_multiple = multiple.recip();
    let mut sum = Sum { value: zero, integrals: zero, truncation: zero };
    let mut given = Corner::new(simd);
    let mut paths = [zero; NODES_AT_ONCE];
    let mut speeds = [zero; NODES_AT_ONCE];
    let mut exponents = [zero; NODES_AT_ONCE];
    let mut densities = [zero; NODES_AT_ONCE];
    // For each of the others its limit at each node, and its deviation's inverse and loading there.
    let mut limits = [[zero; NODES_AT_ONCE]; OTHERS];
    let mut scales = [[zero; NODES_AT_ONCE]; OTHERS];
    let mut loadings = [[zero; NODES_AT_ONCE]; OTHERS];
    for partner in 0..last {
        let along = &corner.correlation[partner];
        let limit = corner.upper[partner];
        // The others given the partner: their limits, and covariances with the last and each other.
        let mut upper = [zero; OTHERS];
        let mut link = [zero; OTHERS];
        let mut cov = [[zero; OTHERS]; OTHERS];
        for i in 0..OTHERS {
            let own = i + usize::from(i >= partner);
            upper[i] = corner.upper[own] - along[own] * limit;
            link[i] = corner.correlation[own][last] - along[own] * along[last];
            for (j, entry) in cov[i][..=i].iter_mut().enumerate() {
                let other = j + usize::from(j >= partner);
                *entry = corner.correlation[own][other] - along[own] * along[other];
            }
        }
        let mut integral = Integral::new(simd);
        let mut size = zero;
        let mut inner_truncation = zero;
        for nodes in rule.chunks(NODES_AT_ONCE) {
            // The partners share the path, if it is still at hand.
            let new = if partner == 0 || rule.len() > NODES_AT_ONCE { nodes } else { &[] };
            for ((node, path), speed) in new.iter().zip(&mut paths).zip(&mut speeds) {
                let root = rate.mul_add(node.at, 1.0);
                let cube = root * root * root;
                let seventh = cube * cube * root;
                let inverse = seventh.mul_add(root, 1.0).recip();
                *path = seventh.mul_add(root, -1.0) * inverse * per_multiple;
                *speed = seventh * inverse * inverse;
            }
            for (at, &t) in paths[..nodes.len()].iter().enumerate() {
                let correlation = t * along[last];
                let per_sd = (-correlation).mul_add(correlation, 1.0).sqrt().recip();
                let residual = correlation.mul_add(-limit, corner.upper[last]) * per_sd;
                exponents[at] = residual.mul_add(residual, limit * limit) * -0.5;
                densities[at] = speeds[at] * per_sd;
                for i in 0..OTHERS {
                    loadings[i][at] = link[i] * t * per_sd;
                    limits[i][at] = (-residual).mul_add(loadings[i][at], upper[i]);
                }
            }
            for at in 0..nodes.len() {
                densities[at] *= exp(exponents[at]);
                for i in 0..OTHERS {
                    let loading = loadings[i][at];
                    scales[i][at] = (-loading).mul_add(loading, cov[i][i]).sqrt().recip();
                }
            }
            for (at, node) in nodes.iter().enumerate() {
                for i in 0..OTHERS {
                    given.upper[i] = limits[i][at] * scales[i][at];
                    for j in 0..i {
                        let covariance = cov[i][j] - loadings[i][at] * loadings[j][at];
                        given.set_correlation(i, j, covariance * scales[i][at] * scales[j][at]);
                    }
                }
                let found = given.probability(OTHERS, inner, inner);
                if OTHERS > 1 {
                    let weight = densities[at] * node.weight;
                    size = weight.mul_add(found.integrals, size);
                    inner_truncation = weight.mul_add(found.truncation, inner_truncation);
                }
                densities[at] *= found.value;
            }
            for (node, &height) in nodes.iter().zip(&densities) {
                integral.add(node, height);
            }
        }
        let factor = along[last] * rate * per_multiple * (16.0 / TAU);
        sum.value = factor.mul_add(integral.value, sum.value);
        sum.integrals += factor.abs() * (integral.value.abs() + size);
        sum.truncation += factor.abs() * (integral.error(rule.len()) + inner_truncation);
    }
    let alone = cdf(corner.upper[last]);
    let rest = corner.probability(last, rule, inner);
    Sum {
        value: alone.mul_add(rest.value, sum.value),
        integrals: alone.mul_add(rest.integrals, sum.integrals),
        truncation: alone.mul_add(rest.truncation, sum.truncation),
    }
}
