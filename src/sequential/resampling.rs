//! Replaces the points of low weight by copies of better ones.

use super::kernel::Block;
use crate::numeric::block::BLOCK;
use crate::numeric::random::{Stream, uniform};

/// Systematic resampling in place: survivors stay, and their extra copies fill the gaps.
///
/// The `size` points have `drawn` stages behind them, and all get their mean weight.
pub fn resample(
    blocks: &mut [Block],
    size: usize,
    drawn: usize,
    log_mean: f64,
    stream: &mut Stream,
) {
    let mut gaps = Vec::new();
    let mut copies = Vec::new();
    let mut reached = uniform(stream);
    for point in 0..size {
        let log_weight = &mut blocks[point / BLOCK].log_weight.0[point % BLOCK];
        reached += (std::mem::replace(log_weight, log_mean) - log_mean).exp();
        let offspring = reached as usize;
        reached -= offspring as f64;
        match offspring {
            0 => gaps.push(point),
            _ => copies.extend(std::iter::repeat_n(point, offspring - 1)),
        }
    }
    for (gap, source) in gaps.into_iter().zip(copies) {
        let (to, from) = (gap % BLOCK, source % BLOCK);
        blocks[gap / BLOCK].scale.0[to] = blocks[source / BLOCK].scale.0[from];
        if let Ok([target, origin]) = blocks.get_disjoint_mut([gap / BLOCK, source / BLOCK]) {
            for (target, origin) in target.coordinates[..drawn].iter_mut().zip(&origin.coordinates)
            {
                target.0[to] = origin.0[from];
            }
        } else {
            blocks[gap / BLOCK].coordinates[..drawn]
                .iter_mut()
                .for_each(|own| own.0[to] = own.0[from]);
        }
    }
}
