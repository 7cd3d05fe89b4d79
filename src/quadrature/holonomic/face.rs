//! The law of the free variables on one face of a box, where the others are each at a limit.

use itertools::izip;

use super::Variable;
use super::path::{PANELS, Panel};
use crate::Matrix;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::simd::*;

/// A face's density is raised to this log, so that it can be divided by. It then counts for nothing.
const MIN_LOG_DENSITY: f64 = -600.0;

/// A number at each node of a segment: a vector for each of its panels.
pub type Nodes<S> = [Lanes<S>; PANELS];

/// A number that changes along the path, with its derivative in `t`.
#[derive(Clone, Copy)]
struct Moving<S: Simd> {
    value: Nodes<S>,
    rate: Nodes<S>,
}

pub struct Face<S: Simd> {
    pub index: usize,
    free: Vec<Variable>,
    means: Vec<Moving<S>>,
    /// The lower triangle, row after row.
    cov: Vec<Moving<S>>,
    inverse_variances: Vec<Nodes<S>>,
    /// The density of the fixed variables is the exponential of the first times the second.
    exponent: Nodes<S>,
    factor: Nodes<S>,
    /// -1 if an odd number of them are at a lower limit.
    sign: f64,
    /// The regression of each free variable on the one that was fixed last.
    slopes: Vec<Moving<S>>,
    /// The rate of the log of each free variable's deviation.
    widenings: Vec<Nodes<S>>,
}

/// The place of an entry in a lower triangle.
#[inline(always)]
fn packed(row: usize, column: usize) -> usize {
    let (row, column) = (row.max(column), row.min(column));
    row * (row + 1) / 2 + column
}

impl<S: Simd> Face<S> {
    /// A whole box of these variables, while they are independent.
    #[inline(always)]
    pub fn new(simd: S, free: &[Variable]) -> Self {
        let [zeros, ones] = [[Lanes::splat(simd, 0.0); PANELS], [Lanes::splat(simd, 1.0); PANELS]];
        let still = Moving { value: zeros, rate: zeros };
        let count = free.len();
        let mut cov = vec![still; packed(count, 0)];
        (0..count).for_each(|row| cov[packed(row, row)].value = ones);
        Self {
            index: 0,
            free: free.to_vec(),
            means: vec![still; count],
            cov,
            inverse_variances: vec![ones; count],
            exponent: zeros,
            factor: ones,
            sign: 1.0,
            slopes: vec![still; count],
            widenings: vec![zeros; count],
        }
    }

    /// Gives a whole box these correlations, times the `t` of each node.
    #[inline(always)]
    pub fn scale(&mut self, simd: S, correlation: &Matrix, panels: &[Panel; PANELS]) {
        for row in 0..self.free.len() {
            for column in 0..row {
                let Moving { value, rate } = &mut self.cov[packed(row, column)];
                for (value, rate, panel) in izip!(value, rate, panels) {
                    *rate = Lanes::splat(simd, correlation[(row, column)]);
                    *value = *rate * Lanes::from_slice(simd, &panel.t);
                }
            }
        }
    }

    /// Becomes the part of another face where one more variable is at a limit. No earlier one is fixed yet.
    /// With two limits, `end = 1` must come just before `end = 0`, which reuses the covariances.
    #[inline(always)]
    pub fn lay_on(&mut self, parent: &Self, fixed: usize, end: usize) {
        let own = &parent.free[fixed];
        if end + 1 == own.ends {
            self.condition(parent, fixed);
        }
        self.index = parent.index + (end + 1) * own.stride;
        self.sign = parent.sign * own.signs[end];
        let mean = &parent.means[fixed];
        let mut gaps = mean.value;
        for (panel, gap) in gaps.iter_mut().enumerate() {
            *gap = -*gap + own.limits[end];
            let square = *gap * *gap * parent.inverse_variances[fixed][panel];
            self.exponent[panel] = square.mul_add(-0.5, parent.exponent[panel] - LN_SQRT_2PI);
        }
        for (row, (new, slope)) in self.means.iter_mut().zip(&self.slopes).enumerate() {
            let old = &parent.means[row + usize::from(row >= fixed)];
            for (panel, &gap) in gaps.iter().enumerate() {
                let rate = (-slope.value[panel]).mul_add(mean.rate[panel], old.rate[panel]);
                new.rate[panel] = slope.rate[panel].mul_add(gap, rate);
                new.value[panel] = slope.value[panel].mul_add(gap, old.value[panel]);
            }
        }
    }

    /// All that does not depend on where the variable is fixed.
    #[inline(always)]
    fn condition(&mut self, parent: &Self, fixed: usize) {
        let inverse = &parent.inverse_variances[fixed];
        let variance = &parent.cov[packed(fixed, fixed)];
        for (factor, before, inverse) in izip!(&mut self.factor, parent.factor, inverse) {
            *factor = before * inverse.sqrt();
        }
        let source = |row: usize| row + usize::from(row >= fixed);
        for row in 0..self.free.len() {
            self.free[row] = parent.free[source(row)];
            let link = &parent.cov[packed(source(row), fixed)];
            let own = &mut self.slopes[row];
            for (panel, &inverse) in inverse.iter().enumerate() {
                own.value[panel] = link.value[panel] * inverse;
                own.rate[panel] =
                    (-own.value[panel]).mul_add(variance.rate[panel], link.rate[panel]) * inverse;
            }
            let olds = &parent.cov[packed(source(row), 0)..];
            let news = &mut self.cov[packed(row, 0)..][..=row];
            for (column, (new, slope)) in news.iter_mut().zip(&self.slopes).enumerate() {
                let old = &olds[source(column)];
                for panel in 0..PANELS {
                    let (less, less_rate) = (-link.value[panel], -link.rate[panel]);
                    let rate = less_rate.mul_add(slope.value[panel], old.rate[panel]);
                    new.rate[panel] = less.mul_add(slope.rate[panel], rate);
                    new.value[panel] = less.mul_add(slope.value[panel], old.value[panel]);
                }
            }
            for panel in 0..PANELS {
                let inverse = news[row].value[panel].recip();
                self.inverse_variances[row][panel] = inverse;
                self.widenings[row][panel] = news[row].rate[panel] * inverse * 0.5;
            }
        }
    }

    /// The signed density of the fixed variables at one panel's nodes, and the same without the sign and `factor`.
    #[inline(always)]
    pub fn density(&self, panel: usize) -> (Lanes<S>, Lanes<S>) {
        let height = exp(self.exponent[panel].max(MIN_LOG_DENSITY));
        (height * self.factor[panel] * self.sign, height)
    }

    /// The derivative in `t` of its probability, times its density. The `terms` are the same products with no
    /// derivative, from its own index on.
    ///
    /// Each standardised limit moves across a face with one more variable fixed, and each partial correlation
    /// across one with two more (Plackett 1954).
    #[inline(always)]
    pub fn weighted_rates(&self, terms: &[Nodes<S>]) -> Nodes<S> {
        let mut totals = [Lanes::splat(self.factor[0].simd, 0.0); PANELS];
        for (row, (own, mean, widening)) in
            izip!(&self.free, &self.means, &self.widenings).enumerate()
        {
            let entries = &self.cov[packed(row, 0)..][..row];
            for end in 0..own.ends {
                let terms = &terms[(end + 1) * own.stride..];
                for (panel, total) in totals.iter_mut().enumerate() {
                    let speed = (mean.value[panel] - own.limits[end])
                        .mul_sub(widening[panel], mean.rate[panel]);
                    *total = speed.mul_add(terms[0][panel], *total);
                }
                for (other, entry, other_widening) in izip!(&self.free, entries, &self.widenings) {
                    let mut term = terms[other.stride];
                    if other.ends == 2 {
                        for (term, &second) in term.iter_mut().zip(&terms[2 * other.stride]) {
                            *term += second;
                        }
                    }
                    for (panel, total) in totals.iter_mut().enumerate() {
                        let both = widening[panel] + other_widening[panel];
                        let speed = (-entry.value[panel]).mul_add(both, entry.rate[panel]);
                        *total = speed.mul_add(term[panel], *total);
                    }
                }
            }
        }
        totals
    }
}
