//! `K(s) - s x` at `s = c (1 + z)`, for complex `z` across SIMD lanes.
//!
//! A term adds `-shape · ln(1 - rate z) + poisson · rate z / (1 - rate z)` to the value at `c`.

use std::f64::consts::PI;

use super::form::{Exceedance, Term};
use crate::numeric::complex::{Complex, odd_reciprocals};
use crate::numeric::double_double::DoubleDouble;
use crate::numeric::simd::*;

/// The series in `v²` of `(artanh(v) - v) / v³`, exact to rounding for `|v| <= 1/3`.
const ARTANH: [f64; 16] = odd_reciprocals(3, 1.0);
/// The most factors in one product. Each has a modulus of 1/2 at least.
const MAX_FACTORS: usize = 256;

/// Whether the term's mean is so many deviations from 0 that it must be taken out of the term and
/// the limit beforehand. `count` terms that are not centred add an error of 1e-11 or so.
fn is_centered(term: &Term, point: f64, count: usize) -> bool {
    let is_heavy = (term.df > 20.0 && term.df * count as f64 > 1e4) || term.noncentrality > 400.0;
    is_heavy && (term.weight * point).abs() < 0.25
}

/// The limit less the means of the terms that are centred at that point.
pub fn centered_limit(event: &Exceedance, point: f64) -> f64 {
    let centered = event.terms.iter().filter(|term| is_centered(term, point, event.terms.len()));
    let mean = |term: &Term| DoubleDouble::dot(&[term.weight; 2], &[term.df, term.noncentrality]);
    centered.fold(DoubleDouble::from(event.limit), |rest, term| rest - mean(term)).rounded()
}

/// A term under the exponential tilt to `c`: a gamma variable whose shape has a Poisson part.
#[derive(Clone, Copy)]
pub struct Tilted {
    /// `2 c · weight`.
    tilt: f64,
    /// `tilt / (1 - tilt)`.
    rate: f64,
    shape: f64,
    poisson: f64,
    is_centered: bool,
}

impl Tilted {
    /// Of one of `count` terms.
    #[inline]
    pub fn new(term: &Term, point: f64, count: usize) -> Self {
        let tilt = (2.0 * term.weight * point).max(-1e305);
        let inverse = 1.0 / (1.0 - tilt);
        Self {
            tilt,
            rate: tilt * inverse,
            shape: 0.5 * term.df,
            poisson: 0.5 * term.noncentrality * inverse,
            is_centered: is_centered(term, point, count),
        }
    }

    /// Its value at `z = 0`.
    fn level(&self) -> f64 {
        let Self { tilt, shape, poisson, .. } = *self;
        if !self.is_centered {
            return poisson * tilt - shape * (-tilt).ln_1p();
        }
        // -ln(1 - t) = 2 artanh(v), with v = t / (2 - t).
        let v = tilt / (2.0 - tilt);
        let series = ARTANH.iter().rev().fold(0.0, |sum, term| term + sum * v * v);
        poisson * tilt * tilt + shape * v * (tilt + 2.0 * v * v * series)
    }

    /// Its derivative there.
    #[inline]
    pub fn slope(&self) -> f64 {
        let Self { tilt, rate, shape, poisson, .. } = *self;
        if self.is_centered {
            return rate * (shape + poisson * (2.0 - tilt)) * tilt;
        }
        rate * (shape + poisson)
    }

    #[inline]
    pub fn curvature(&self) -> f64 {
        self.rate * (self.shape + 2.0 * self.poisson) * self.rate
    }
}

/// `level + slope · z + (spread · z)² / 2`, plus the terms.
pub struct Exponent {
    pub level: f64,
    /// The sum of the sizes of the parts of `level` and `slope`, to which their rounding is proportional.
    pub size: f64,
    slope: f64,
    spread: f64,
    /// The terms with positive weights, and those with negative ones, each in order of df.
    plain: [Vec<Tilted>; 2],
    /// Their derivatives at 0 are in `slope`.
    centered: Vec<Tilted>,
    largest_rate: f64,
    is_central: bool,
}

impl Exponent {
    /// About that point, for a standardized event.
    pub fn new(event: &Exceedance, point: f64) -> Self {
        let count = event.terms.len();
        let spread = event.sigma * point;
        let shift = point * centered_limit(event, point);
        let mut levels = Vec::with_capacity(count + 1);
        levels.push(0.5 * spread * spread - shift);
        let mut slope = DoubleDouble::from(spread * spread - shift);
        let mut size = spread * spread + shift.abs();
        let mut plain = [Vec::with_capacity(count), Vec::with_capacity(count)];
        let mut centered = Vec::new();
        let mut largest_rate: f64 = 0.0;
        for term in &event.terms {
            let tilted = Tilted::new(term, point, count);
            let own = tilted.level();
            levels.push(own);
            size += own.abs().max(tilted.slope().abs());
            largest_rate = largest_rate.max(tilted.rate.abs());
            if tilted.is_centered {
                slope = slope + DoubleDouble::from(tilted.slope());
                centered.push(tilted);
            } else {
                plain[usize::from(term.weight < 0.0)].push(tilted);
            }
        }
        for terms in &mut plain {
            terms.sort_unstable_by(|a, b| a.shape.total_cmp(&b.shape));
        }
        let is_central = event.terms.iter().all(|term| term.noncentrality == 0.0);
        // Thousands of like terms would round alike in a plain sum.
        let level = DoubleDouble::dot(&levels, &vec![1.0; levels.len()]).rounded();
        let slope = slope.rounded();
        Self { level, size, slope, spread, plain, centered, largest_rate, is_central }
    }

    fn plain_terms(&self) -> impl Iterator<Item = &Tilted> {
        self.plain.iter().flatten()
    }

    /// The `z` of this modulus have no product with a rate that overflows.
    pub fn reach(&self) -> f64 {
        1e307 / self.largest_rate.max(1.0)
    }

    /// If the exponential ends as a power of `z`: from what modulus, to rounding, and minus that power.
    pub fn power_law(&self) -> Option<(f64, f64)> {
        (self.slope == 0.0 && self.spread == 0.0 && self.centered.is_empty()).then(|| {
            let starts = self.plain_terms().map(|term| (1.0 + term.poisson) / term.rate.abs());
            (1e17 * starts.fold(1.0, f64::max), self.plain_terms().map(|term| term.shape).sum())
        })
    }

    /// The rounding error of the terms within about that width of 0, in units of epsilon.
    pub fn noise(&self, width: f64) -> f64 {
        let count = (self.plain[0].len() + self.plain[1].len()) as f64;
        let drift = 0.5 * count.sqrt() * width;
        self.plain_terms().map(|term| 2.0 * term.shape + drift * term.slope().abs()).sum()
    }

    /// The size of the linear part at those points.
    #[inline(always)]
    pub fn linear_size<S: Simd>(&self, z: Complex<S>) -> Lanes<S> {
        z.size() * self.slope.abs()
    }

    /// The value less `level`, at points of the upper half plane of which the last is the farthest.
    #[inline(always)]
    pub fn at<S: Simd>(&self, z: Complex<S>) -> Complex<S> {
        let gaussian = z * self.spread;
        let mut sum = z * self.slope + gaussian * gaussian * 0.5;
        // The square of a product of so many factors cannot overflow.
        let bits =
            ((2.0 + self.largest_rate * z.size()[LANES - 1]).to_bits() >> 52) as usize - 1022;
        let factors = (500 / bits).min(MAX_FACTORS);
        for (terms, sign) in self.plain.iter().zip([1.0, -1.0]) {
            for block in terms.chunks(factors.max(1)) {
                // Terms with the same df share one logarithm.
                let mut rest = block;
                while !rest.is_empty() {
                    let alike;
                    (alike, rest) = rest.split_at(alike_count(rest));
                    let log = log_product(alike, z, factors == 0);
                    sum.re = log.re.mul_add(-alike[0].shape, sum.re);
                    sum.im = log.im.mul_add(sign * alike[0].shape, sum.im);
                }
                if !self.is_central {
                    sum = sum + poisson_parts(block, z);
                }
            }
        }
        for term in &self.centered {
            sum = sum + centered_part(term, z);
        }
        sum
    }
}

/// How many of the terms, which are in order of df, have that of the first.
#[inline(always)]
fn alike_count(terms: &[Tilted]) -> usize {
    let is_alike = |term: &Tilted| term.shape == terms[0].shape;
    if terms.last().is_some_and(is_alike) {
        return terms.len();
    }
    terms.iter().take_while(|term| is_alike(term)).count()
}

/// `Σ ln(1 - rate z)` for rates of one sign, conjugated if they are positive.
///
/// Each factor then turns the product anticlockwise by less than π, so the changes of sign of its
/// imaginary part count the half turns.
#[inline(always)]
fn log_product<S: Simd>(terms: &[Tilted], z: Complex<S>, may_be_huge: bool) -> Complex<S> {
    let mut product = factor(&terms[0], z);
    let mut half_turns = Lanes::splat(z.re.simd, ROUNDER).to_bits();
    for term in &terms[1..] {
        let next = product * factor(term, z);
        half_turns += (next.im.to_bits() ^ product.im.to_bits()) >> 63;
        product = next;
    }
    let re = Lanes::from_bits(product.re.to_bits() ^ (half_turns << 63));
    let log = Complex { re, im: product.im.abs() }.ln(may_be_huge);
    Complex { re: log.re, im: (Lanes::from_bits(half_turns) - ROUNDER).mul_add(PI, log.im) }
}

#[inline(always)]
fn factor<S: Simd>(term: &Tilted, z: Complex<S>) -> Complex<S> {
    Complex { re: z.re.mul_add(-term.rate, 1.0), im: z.im * term.rate.abs() }
}

/// `Σ poisson · rate z / (1 - rate z)`.
#[inline(always)]
fn poisson_parts<S: Simd>(terms: &[Tilted], z: Complex<S>) -> Complex<S> {
    let simd = z.re.simd;
    // The fraction is -1 long before its squares overflow.
    let cap = Lanes::splat(simd, 1e100) / z.size();
    let mut sum = Complex::real(simd, 0.0);
    for term in terms {
        let moved = z.scaled(cap.min(term.rate.abs()) * term.rate.signum());
        let rest = -moved.re + 1.0;
        let square = moved.im * moved.im;
        let weight = Lanes::splat(simd, term.poisson) / rest.mul_add(rest, square);
        sum.re = moved.re.mul_add(rest, -square).mul_add(weight, sum.re);
        sum.im = moved.im.mul_add(weight, sum.im);
    }
    sum
}

/// A term less its tangent at 0.
#[inline(always)]
fn centered_part<S: Simd>(term: &Tilted, z: Complex<S>) -> Complex<S> {
    let simd = z.re.simd;
    let moved = z * term.rate;
    let rest = Complex::real(simd, 1.0) - moved;
    let v = moved.over(Complex::real(simd, 2.0) - moved);
    let square = v * v;
    let mut series = Complex::real(simd, 0.0);
    // Below 1/4 in size, `moved` has a `v` below 1/7.
    for &coefficient in ARTANH[..9].iter().rev() {
        series = series * square + Complex::real(simd, coefficient);
    }
    let near = v * (moved + square * series * 2.0);
    let excess = near.where_below(moved.size(), 0.25, (rest.ln(false) + moved) * -1.0);
    excess * term.shape + (moved * term.poisson) * moved.over(rest)
}
