//! Blocks of points that lie across SIMD lanes.

use super::simd::*;

/// Vectors in a block: enough independent work to hide the latency of the normal functions.
pub const GROUPS: usize = 4;
/// Points in a block.
pub const BLOCK: usize = GROUPS * LANES;

/// One number for each point of a block.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Across(pub [f64; BLOCK]);

impl Across {
    /// The lanes of one group.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, group: usize) -> Lanes<S> {
        Lanes::from_slice(simd, &self.0[group * LANES..][..LANES])
    }

    /// Overwrites one group.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, group: usize, lanes: Lanes<S>) {
        lanes.store_slice(&mut self.0[group * LANES..][..LANES]);
    }
}
