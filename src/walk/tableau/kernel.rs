//! One sweep over the columns of a tableau.
//!
//! A move mirrors its variable in the middle of its chord (overrelaxation), or draws it anew there.
//! Under a density the chord is first cut to a random slice (Neal 2003), on which either is exact.

use std::f32::consts::LN_2;

use fearless_simd::{f32x16, u32x16};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::CHAINS;
use super::visits::random_order;
use crate::cost;
use crate::numeric::random::Stream;
use crate::numeric::simd::*;
use crate::numeric::singles::Singles;

/// How one variable follows a move, and limits it to `ends - offset / rate`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Entry {
    pub place: u32,
    pub rate: f32,
    negative_inverse: f32,
    ends: [f32; 2],
}

impl Entry {
    pub fn new(place: usize, rate: f32, bounds: [f64; 2]) -> Self {
        let [first, second] = bounds.map(|end| (end / f64::from(rate)) as f32);
        let ends = [first.min(second), first.max(second)];
        Self { place: place as u32, rate, negative_inverse: -rate.recip(), ends }
    }
}

/// Each column ends with its own free variable.
#[derive(Default, Serialize, Deserialize)]
pub struct Columns {
    entries: Vec<Entry>,
    ends: Vec<usize>,
    /// The columns of one sweep. At first each comes once.
    pub visits: Vec<u32>,
}

impl Columns {
    pub fn push(&mut self, column: Vec<Entry>) {
        self.visits.push(self.count() as u32);
        self.entries.extend(column);
        self.ends.push(self.entries.len());
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// Of one sweep of all chains.
    pub fn cost(&self) -> f64 {
        self.visits.iter().map(|&index| cost::tableau_move(self.column(index as usize).len())).sum()
    }

    #[inline(always)]
    pub fn column(&self, index: usize) -> &[Entry] {
        &self.entries[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

/// The log density `slopes · free - stiffness · Σ precision · offset² / 2`.
#[derive(Serialize, Deserialize)]
pub struct Potential {
    /// For each column.
    slopes: Vec<f32>,
    curvatures: Vec<f32>,
    /// For each place.
    precisions: Vec<f32>,
    pub is_curved: bool,
}

impl Potential {
    pub fn new(columns: &Columns, slopes: Vec<f32>, precisions: Vec<f32>) -> Self {
        let term = |entry: &Entry| precisions[entry.place as usize] * entry.rate * entry.rate;
        let curvature = |index: usize| columns.column(index).iter().map(term).sum();
        let is_curved = precisions.iter().any(|&precision| precision > 0.0);
        Self {
            slopes,
            curvatures: (0..columns.count()).map(curvature).collect(),
            precisions,
            is_curved,
        }
    }
}

/// What the moves of one sweep keep to.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    pub columns: &'a Columns,
    /// With its stiffness.
    pub potential: Option<(&'a Potential, f32)>,
    pub is_overrelaxed: bool,
}

impl Sweep<'_> {
    /// The basic variables' bounds count only if `WALLED`, and the precisions only if `CURVED`.
    #[inline(always)]
    pub fn perform<S: Simd, const WALLED: bool, const CURVED: bool>(
        self,
        simd: S,
        state: &mut Singles,
        stream: &mut Stream,
    ) {
        let (state, _) = state.as_chunks_mut::<CHAINS>();
        let zero = f32x16::splat(simd, 0.0);
        let precisions = self.potential.map_or(&[][..], |(potential, _)| &potential.precisions);
        for visit in random_order(self.columns.visits.len(), stream) {
            let index = self.columns.visits[visit] as usize;
            let entries = self.columns.column(index);
            let open = Chord { down: zero - f32::INFINITY, up: zero + f32::INFINITY, pull: zero };
            // Two at a time, so that neither waits for the other.
            let mut halves = [open; 2];
            let (own, basics) = entries.split_last().expect("a column has its own variable");
            let (pairs, odd) = basics.as_chunks::<2>();
            for [first, second] in pairs {
                halves[0].meet::<WALLED, CURVED>(first, state, precisions);
                halves[1].meet::<WALLED, CURVED>(second, state, precisions);
            }
            for entry in odd {
                halves[0].meet::<WALLED, CURVED>(entry, state, precisions);
            }
            halves[1].meet::<true, CURVED>(own, state, precisions);
            // Rounding can leave a chain just outside.
            let mut down = halves[0].down.max(halves[1].down).min(zero);
            let mut up = halves[0].up.min(halves[1].up).max(zero);
            if let Some((potential, stiffness)) = self.potential {
                let slope =
                    (halves[0].pull + halves[1].pull).mul_add(-stiffness, potential.slopes[index]);
                let curvature = stiffness * potential.curvatures[index];
                let [below, above] = slice(slope, curvature, exponentials(simd, stream));
                down = down.max(below);
                up = up.min(above);
            }
            let step = match self.is_overrelaxed {
                true => down + up,
                false => (up - down).mul_add(uniforms(simd, stream), down),
            };
            for entry in entries {
                let lanes = &mut state[entry.place as usize];
                step.mul_add(entry.rate, f32x16::from_slice(simd, lanes)).store_slice(lanes);
            }
        }
    }
}

/// The steps that some variables allow, and the slope of their potential.
#[derive(Clone, Copy)]
struct Chord<S: Simd> {
    down: f32x16<S>,
    up: f32x16<S>,
    pull: f32x16<S>,
}

impl<S: Simd> Chord<S> {
    #[inline(always)]
    fn meet<const WALLED: bool, const CURVED: bool>(
        &mut self,
        entry: &Entry,
        state: &[[f32; CHAINS]],
        precisions: &[f32],
    ) {
        let offsets = f32x16::from_slice(self.up.simd, &state[entry.place as usize]);
        if WALLED {
            self.down = self.down.max(offsets.mul_add(entry.negative_inverse, entry.ends[0]));
            self.up = self.up.min(offsets.mul_add(entry.negative_inverse, entry.ends[1]));
        }
        if CURVED {
            self.pull = offsets.mul_add(entry.rate * precisions[entry.place as usize], self.pull);
        }
    }
}

/// The steps `t` at which `slope · t - curvature · t² / 2` has fallen to `-depth`.
#[inline(always)]
fn slice<S: Simd>(slope: f32x16<S>, curvature: f32, depth: f32x16<S>) -> [f32x16<S>; 2] {
    let sum = slope.mul_add(slope, depth * (2.0 * curvature)).sqrt() + slope.abs();
    let downhill = (depth + depth) / sum;
    // With neither slope nor curvature this is infinite too.
    let uphill = (sum + f32::MIN_POSITIVE) / curvature;
    let rises = slope.simd_gt(0.0);
    [-rises.select(downhill, uphill), rises.select(uphill, downhill)]
}

/// Strictly between 0 and 1, and symmetric.
#[inline(always)]
fn uniforms<S: Simd>(simd: S, stream: &mut Stream) -> f32x16<S> {
    let mut words = [0_u64; CHAINS / 2];
    for word in &mut words {
        *word = stream.next_u64();
    }
    let bits = u32x16::from_slice(simd, bytemuck::cast_slice(&words));
    f32x16::from_bits((bits >> 9) | 1_f32.to_bits()) - (1.0 - f32::EPSILON / 2.0)
}

/// Standard exponential numbers, to seven digits.
#[inline(always)]
fn exponentials<S: Simd>(simd: S, stream: &mut Stream) -> f32x16<S> {
    // Split the uniform number into a power of two and a factor between 1/√2 and √2.
    const LEAST: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    const ROUNDER: f32 = (1 << 23) as f32;
    let shifted = uniforms(simd, stream).to_bits() + (1_f32.to_bits() - LEAST);
    let power = f32x16::from_bits((shifted >> 23) | ROUNDER.to_bits()) - (ROUNDER + 127.0);
    let factor = f32x16::from_bits((shifted & ((1 << 23) - 1)) + LEAST);
    // `ln(factor) = 2 artanh(ratio)`.
    let ratio = (factor - 1.0) / (factor + 1.0);
    let square = ratio * ratio;
    let series = square.mul_add(2.0 / 7.0, 0.4).mul_add(square, 2.0 / 3.0).mul_add(square, 2.0);
    -series.mul_add(ratio, power * LN_2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::Seed;

    #[test]
    fn exponentials_are_the_logs_of_uniform_numbers() {
        at_every_level!(simd => for seed in 0..500 {
            let drawn = uniforms(simd, &mut Seed(seed).stream());
            let found = exponentials(simd, &mut Seed(seed).stream());
            for lane in 0..CHAINS {
                assert!((f64::from(found[lane]) / -f64::from(drawn[lane]).ln() - 1.0).abs() < 5e-7);
            }
        });
    }

    #[test]
    fn slices_end_where_the_density_has_fallen_by_their_depth() {
        const INF: f32 = f32::INFINITY;
        at_every_level!(simd => for (slope, curvature, expected) in [
            (0.0, 0.0, [-INF, INF]),
            (2.0, 0.0, [-1.0, INF]),
            (-2.0, 0.0, [-INF, 1.0]),
            (0.0, 1.0, [-2.0, 2.0]),
            (1.0, 2.0, [-1.0, 2.0]),
        ] {
            let ends = slice(f32x16::splat(simd, slope), curvature, f32x16::splat(simd, 2.0));
            assert_eq!(ends.map(|end| end[0]), expected);
        });
    }
}
