//! The dual simplex method for the greatest `t` with `start + t · heading = Σ λ_j column_j`.
//!
//! The heading is always in place 0 of the basis. The other basic columns span a plane whose
//! normal has `normal · heading = 1`. Columns above that plane are at their upper bound and those
//! below at their lower one, so every basis gives a supporting plane and an upper bound on `t`.
//! A pivot turns the plane about a ridge, past as many columns as keep lowering the bound.

use super::basis::Basis;
use super::breakpoints::Breakpoints;
use super::columns::Columns;
use super::panels::padded;
use crate::numeric::random::{Stream, uniform};
use crate::numeric::simd::*;

/// A column that is closer than this to the ridge would make the basis singular.
const MIN_PIVOT: f64 = 1e-11;
/// The share of the tolerance within which heights count as tied.
const TIE: f64 = 0.1;

/// What a call of [`DualSimplex::pivot`] found.
#[derive(PartialEq)]
pub enum Pivot {
    Made,
    /// Every coefficient is within its bounds.
    Optimal,
    /// The line misses the body, and the normal separates them.
    Missed,
}

/// A basic column and its bounds. The placeholders of a cold start have no index and must be 0.
#[derive(Clone, Copy, Default)]
struct Basic {
    index: Option<usize>,
    lower: f64,
    upper: f64,
}

pub struct DualSimplex<'a> {
    columns: &'a Columns,
    basis: Basis,
    basics: Vec<Basic>,
    /// 1 for a column at its upper bound, -1 at its lower one, and 0 in the basis.
    sides: Vec<f64>,
    /// `normal · column` and its rate of change as the plane turns.
    heights: Vec<f64>,
    rates: Vec<f64>,
    breakpoints: Breakpoints,
    start: Vec<f64>,
    heading: Vec<f64>,
    /// The sum of the columns outside the basis, each times its bound, less the start.
    excess: Vec<f64>,
    residual: Vec<f64>,
    /// How far a coefficient may pass its bounds.
    tolerance: f64,
    /// The current plane's outward normal, after [`Self::read_normal`].
    pub normal: Vec<f64>,
}

impl<'a> DualSimplex<'a> {
    pub fn new(columns: &'a Columns) -> Self {
        let by_row = || vec![0.0; padded(columns.rows)];
        let by_column = || vec![0.0; padded(columns.count())];
        Self {
            columns,
            basis: Basis::new(columns.rows),
            basics: vec![Basic::default(); columns.rows],
            sides: by_column(),
            heights: by_column(),
            rates: by_column(),
            breakpoints: Breakpoints::new(padded(columns.count())),
            start: by_row(),
            heading: by_row(),
            excess: by_row(),
            residual: by_row(),
            tolerance: 0.0,
            normal: by_row(),
        }
    }

    /// Forgets the basis, and takes the supporting plane that faces the heading.
    #[inline(always)]
    pub fn restart<S: Simd>(&mut self, simd: S, heading: &[f64], tolerance: f64) {
        self.tolerance = tolerance;
        self.normal.copy_from_slice(heading);
        self.columns.touch(&mut self.normal);
        self.basis.reset(&self.normal);
        self.basics.fill(Basic::default());
        self.columns.transposed.multiply(simd, &self.normal, &mut self.heights);
        for (side, height) in self.sides.iter_mut().zip(&self.heights[..self.columns.count()]) {
            *side = if *height > tolerance { 1.0 } else { -1.0 };
        }
        self.start.fill(0.0);
        self.sum_excess();
    }

    /// Moves each height away from the plane by a random amount, so that no ties are left.
    pub fn perturb(&mut self, stream: &mut Stream) {
        for (height, side) in self.heights.iter_mut().zip(&self.sides) {
            *height += side * self.tolerance * uniform(stream);
        }
    }

    /// Keeps the plane and changes the ray, which must head out through that plane.
    #[inline(always)]
    pub fn aim<S: Simd>(&mut self, simd: S, start: &[f64], heading: &[f64]) {
        self.read_normal();
        let scale = 1.0 / dot(&self.normal, heading).abs();
        self.heights.iter_mut().for_each(|height| *height *= scale);
        add_scaled(&mut self.excess, 1.0, &self.start);
        add_scaled(&mut self.excess, -1.0, start);
        self.start.copy_from_slice(start);
        self.heading.copy_from_slice(heading);
        self.basis.exchange(simd, 0, heading, &self.excess);
    }

    /// Where the ray meets the current plane.
    pub fn time(&self) -> f64 {
        self.basis.values[0]
    }

    #[inline(always)]
    pub fn read_normal(&mut self) {
        self.basis.row(0, 1.0, &mut self.normal);
    }

    /// The coefficient of a basic column, which the basis solves for with the opposite sign.
    #[inline(always)]
    fn coefficient(&self, place: usize) -> f64 {
        -self.basis.values[place]
    }

    /// The bound of a column outside the basis, and 0 for one inside.
    #[inline(always)]
    fn bound(&self, index: usize) -> f64 {
        let side = self.sides[index];
        side.max(0.0) * self.columns.upper[index] - side.min(0.0) * self.columns.lower[index]
    }

    #[inline(always)]
    fn move_to(&mut self, index: usize, side: f64) {
        let before = self.bound(index);
        self.sides[index] = side;
        let change = self.bound(index) - before;
        add_scaled(&mut self.excess, change, self.columns.column(index));
    }

    #[inline(always)]
    fn sum_excess(&mut self) {
        self.excess.fill(0.0);
        add_scaled(&mut self.excess, -1.0, &self.start);
        for index in 0..self.columns.count() {
            let bound = self.bound(index);
            if bound != 0.0 {
                add_scaled(&mut self.excess, bound, self.columns.column(index));
            }
        }
    }

    #[inline(always)]
    fn violation(&self, place: usize) -> f64 {
        let basic = self.basics[place];
        let value = self.coefficient(place);
        let (above, below) = (value - basic.upper, basic.lower - value);
        if above > below { above } else { below }
    }

    /// The place whose bound is passed by the greatest distance in space: the steepest edge.
    #[inline(always)]
    fn leaving(&self) -> Option<usize> {
        let mut best = 0;
        for place in 1..self.columns.rows {
            let violation = self.violation(place);
            let score = (violation * violation / self.basis.weights[place]) as f32;
            // Positive floats are ordered like their bits, so one integer maximum finds the place.
            let key = u64::from(score.to_bits()) << 32 | place as u64;
            best = best.max(key * u64::from(violation > self.tolerance));
        }
        (best > 0).then_some(best as u32 as usize)
    }

    #[inline(always)]
    pub fn pivot<S: Simd>(&mut self, simd: S) -> Pivot {
        let Some(place) = self.leaving() else { return Pivot::Optimal };
        let columns = self.columns;
        let leaving = self.basics[place];
        let side = if self.coefficient(place) > leaving.upper { 1.0 } else { -1.0 };
        self.basis.row(place, side, &mut self.normal);
        columns.transposed.multiply(simd, &self.normal, &mut self.rates);
        let slack = TIE * self.tolerance * self.basis.weights[0].sqrt();
        let least_rate = MIN_PIVOT * self.basis.weights[place].sqrt();
        self.breakpoints.find(simd, &self.heights, &self.rates, &self.sides, slack, least_rate);

        let mut violation = self.violation(place);
        let entering = loop {
            let Some(index) = self.breakpoints.pop(simd) else { return Pivot::Missed };
            violation -= self.rates[index].abs() * (columns.upper[index] - columns.lower[index]);
            if violation <= self.tolerance {
                break index;
            }
            self.move_to(index, -self.sides[index]);
        };
        let step = (-self.heights[entering] / self.rates[entering]).max(0.0);
        add_scaled(&mut self.heights, step, &self.rates);
        self.heights[entering] = 0.0;
        self.move_to(entering, 0.0);
        if let Some(index) = leaving.index {
            self.move_to(index, side);
        }
        let (lower, upper) = (columns.lower[entering], columns.upper[entering]);
        self.basics[place] = Basic { index: Some(entering), lower, upper };
        self.basis.exchange(simd, place, columns.column(entering), &self.excess);
        Pivot::Made
    }

    /// How far the plane of `normal` that supports the body lies beyond the ray's point at that
    /// time. This is worked out from the columns alone, and renews the heights.
    #[inline(always)]
    pub fn clearance<S: Simd>(&mut self, simd: S, time: f64) -> f64 {
        self.columns.transposed.multiply(simd, &self.normal, &mut self.heights);
        let bounds = self.columns.lower.iter().zip(&self.columns.upper);
        for ((out, height), (lower, upper)) in self.rates.iter_mut().zip(&self.heights).zip(bounds)
        {
            *out = height * if *height > 0.0 { upper } else { lower };
        }
        let mut support = Lanes::splat(simd, 0.0);
        for terms in self.rates.as_chunks::<LANES>().0 {
            support += Lanes::from_slice(simd, terms);
        }
        let reached = dot(&self.normal, &self.start) + time * dot(&self.normal, &self.heading);
        (support.reduce_sum() - reached) / dot(&self.normal, &self.normal).sqrt()
    }

    /// Polishes the solution against the columns, and returns a bound on how far it was from
    /// being a point of both the ray and the body.
    #[inline(always)]
    pub fn refine<S: Simd>(&mut self, simd: S) -> f64 {
        self.sum_excess();
        self.residual.copy_from_slice(&self.excess);
        let time = self.time();
        add_scaled(&mut self.residual, -time, &self.heading);
        let mut error = 0.0;
        for place in 1..self.columns.rows {
            let Basic { index, lower, upper } = self.basics[place];
            if let Some(index) = index {
                let coefficient = self.coefficient(place);
                error += (coefficient - coefficient.clamp(lower, upper)).abs();
                add_scaled(&mut self.residual, coefficient, self.columns.column(index));
            }
        }
        self.basis.refine(simd, &self.residual);
        error + dot(&self.residual, &self.residual).sqrt()
    }
}
