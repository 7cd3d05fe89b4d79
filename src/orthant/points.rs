//! Fills blocks with the points of a randomly shifted lattice.

use super::kernel::{Across, BLOCK, Block, GROUPS};
use crate::numeric::lattice::Lattice;
use crate::numeric::random::{Stream, uniform};
use crate::numeric::simd::*;

/// Keeps a share strictly between 0 and 1.
const MARGIN: f64 = f64::EPSILON / 2.0;

/// One randomisation of a lattice rule, folded to make the integrand periodic.
///
/// The tent `u = |2x - 1|` needs no weight, so it suits any dimension. The quintic
/// `u = 10x³ - 15x⁴ + 6x⁵` has a weight that adds variance in every dimension, but its errors fall
/// far faster, so it wins once there are enough points.
pub struct ShiftedLattice {
    /// The number of points.
    pub size: usize,
    /// Each coordinate's step from point to point, and its shift.
    coordinates: Vec<(f64, f64)>,
    /// This many coordinates in front take the quintic.
    quintics: usize,
}

/// The number of coordinates in front that take the quintic.
pub fn quintics(lattice: Lattice, dim: usize, dominant: usize) -> usize {
    if f64::from(lattice.size) > 8.0 * 4f64.powi(dim.min(64) as i32) { dim } else { dominant }
}

impl ShiftedLattice {
    /// The rule with a shift of zero, for an integrand that varies mostly in its first `dominant` coordinates.
    pub fn new(lattice: Lattice, dim: usize, dominant: usize) -> Self {
        let step = |component| (f64::from(component) / f64::from(lattice.size), 0.0);
        let coordinates = lattice.generator(dim).into_iter().map(step).collect();
        let quintics = quintics(lattice, dim, dominant);
        Self { size: lattice.size as usize, coordinates, quintics }
    }

    /// Draws a new shift.
    pub fn shift(&mut self, stream: &mut Stream) {
        self.coordinates.iter_mut().for_each(|(_, shift)| *shift = uniform(stream));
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
    for (index, (&(step, shift), slot)) in lattice.coordinates.iter().zip(&mut slots).enumerate() {
        for (group, weight) in weights.iter_mut().enumerate() {
            let unwrapped = indices.load(simd, group).mul_add(step, shift);
            let x = unwrapped - unwrapped.floor();
            let share = if index < lattice.quintics {
                let bump = x - x * x;
                *weight *= bump * bump * 30.0;
                x * x * x * x.mul_add(x.mul_sub(6.0, 15.0), 10.0)
            } else {
                x.mul_sub(2.0, 1.0).abs()
            };
            slot.store(group, share.clamp(MARGIN, 1.0 - MARGIN));
        }
    }
    slots.for_each(|unused| *unused = Across([0.5; BLOCK]));
    for (group, weight) in weights.into_iter().enumerate() {
        let exists = indices.load(simd, group).simd_lt(lattice.size as f64);
        let log_weight = if lattice.quintics > 0 { ln(weight) } else { weight * 0.0 };
        block
            .log_weight
            .store(group, exists.select(log_weight, Lanes::splat(simd, f64::NEG_INFINITY)));
    }
}
