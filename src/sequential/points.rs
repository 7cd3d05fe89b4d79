//! Fills blocks with the points of a randomly shifted lattice.

use super::kernel::Block;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::lattice::Lattice;
use crate::numeric::random::{Stream, uniform};
use crate::numeric::simd::*;

/// Keeps a coordinate strictly between 0 and 1.
const MARGIN: f64 = f64::EPSILON / 2.0;

/// One randomisation of a lattice rule, folded to make the integrand periodic.
///
/// The tent `u = |2x - 1|` needs no weight, so it suits any dimension. The quintic
/// `u = 10x³ - 15x⁴ + 6x⁵` has a weight that adds variance in every dimension, but its errors fall
/// far faster, so it wins once there are enough points. It also crowds the points towards both ends.
#[derive(Clone)]
pub struct ShiftedLattice {
    /// The number of points.
    pub size: usize,
    coordinates: Vec<Coordinate>,
    /// Whether any coordinate takes the quintic.
    is_weighted: bool,
}

#[derive(Clone)]
struct Coordinate {
    /// From one point to the next.
    step: f64,
    shift: f64,
    is_quintic: bool,
}

/// Whether the rule has enough points for the quintic to win in all of that many coordinates.
pub fn suits_quintic(lattice: Lattice, dim: usize) -> bool {
    f64::from(lattice.size) > 8.0 * 4f64.powi(dim.min(64) as i32)
}

impl ShiftedLattice {
    /// The rule with a shift of zero.
    pub fn new(lattice: Lattice, dim: usize, is_quintic: impl Fn(usize) -> bool) -> Self {
        let coordinate = |(index, component)| Coordinate {
            step: f64::from(component) / f64::from(lattice.size),
            shift: 0.0,
            is_quintic: is_quintic(index),
        };
        let coordinates = lattice.generator(dim).into_iter().enumerate().map(coordinate).collect();
        Self { size: lattice.size as usize, coordinates, is_weighted: (0..dim).any(is_quintic) }
    }

    /// Draws a new shift.
    pub fn shift(&mut self, stream: &mut Stream) {
        self.coordinates.iter_mut().for_each(|coordinate| coordinate.shift = uniform(stream));
    }

    /// The number of blocks that hold all the points.
    pub fn blocks(&self) -> usize {
        self.size.div_ceil(BLOCK)
    }

    /// Puts that block of points into the scale, if it is `scaled`, and then the coordinates.
    /// Lanes past the last point get weight zero.
    pub fn fill(&self, number: usize, scaled: bool, block: &mut Block) {
        vectorized!(simd => fill(simd, self, number, scaled, block));
    }
}

/// One coordinate of the lattice points with these indices.
#[inline(always)]
pub fn wrapped<S: Simd>(indices: Lanes<S>, step: f64, shift: f64) -> Lanes<S> {
    let unwrapped = indices.mul_add(step, shift);
    unwrapped - unwrapped.floor()
}

/// The fold that needs no weight.
#[inline(always)]
pub fn tent<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x.mul_sub(2.0, 1.0).abs().clamp(MARGIN, 1.0 - MARGIN)
}

#[simd]
fn fill<S: Simd>(
    simd: S,
    lattice: &ShiftedLattice,
    number: usize,
    scaled: bool,
    block: &mut Block,
) {
    let indices = Across(std::array::from_fn(|lane| (number * BLOCK + lane) as f64));
    let mut weights = [Lanes::splat(simd, 1.0); GROUPS];
    let mut slots = scaled.then_some(&mut block.scale).into_iter().chain(&mut block.coordinates);
    for (&Coordinate { step, shift, is_quintic }, slot) in
        lattice.coordinates.iter().zip(&mut slots)
    {
        for (group, weight) in weights.iter_mut().enumerate() {
            let x = wrapped(indices.load(simd, group), step, shift);
            let folded = if is_quintic {
                let bump = x - x * x;
                *weight *= bump * bump * 30.0;
                (x * x * x * x.mul_add(x.mul_sub(6.0, 15.0), 10.0)).clamp(MARGIN, 1.0 - MARGIN)
            } else {
                tent(x)
            };
            slot.store(group, folded);
        }
    }
    slots.for_each(|unused| *unused = Across([0.5; BLOCK]));
    for (group, weight) in weights.into_iter().enumerate() {
        let exists = indices.load(simd, group).simd_lt(lattice.size as f64);
        let log_weight = if lattice.is_weighted { ln(weight) } else { weight * 0.0 };
        block
            .log_weight
            .store(group, exists.select(log_weight, Lanes::splat(simd, f64::NEG_INFINITY)));
    }
}
