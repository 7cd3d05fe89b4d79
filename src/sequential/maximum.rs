//! Finds the largest coordinate of a Gaussian vector at each point of a block, across SIMD lanes.

use serde::{Deserialize, Serialize};

use super::kernel::Block;
use super::panel::{PANEL, multiply_panel};
use crate::Matrix;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::linalg::column;
use crate::numeric::normal::tail_quantile;
use crate::numeric::simd::*;

/// A few coordinates that are computed together.
#[derive(Serialize, Deserialize)]
struct Panel {
    /// Their places in the vector, and their means.
    members: Vec<(usize, f64)>,
    /// For each variable, up to the last that any of them involves.
    coefficients: Vec<[f64; PANEL]>,
}

/// The coordinates of `mean + root' Z`.
#[derive(Serialize, Deserialize)]
pub struct Candidates {
    /// Their number.
    pub count: usize,
    /// The length of `Z`.
    pub rank: usize,
    panels: Vec<Panel>,
}

impl Candidates {
    /// `root` has a column for each coordinate.
    pub fn new(mean: &[f64], root: &Matrix) -> Self {
        let length =
            |index| column(root, index).iter().rposition(|&x| x != 0.0).map_or(0, |k| k + 1);
        // A pivoted root is triangular in this order, which saves half of the work.
        let mut order: Vec<usize> = (0..mean.len()).collect();
        order.sort_by_cached_key(|&index| length(index));
        let panel = |members: &[usize]| {
            let entries = |axis: usize| {
                std::array::from_fn(|lane| members.get(lane).map_or(0.0, |&own| root[(axis, own)]))
            };
            Panel {
                members: members.iter().map(|&index| (index, mean[index])).collect(),
                coefficients: (0..length(members[members.len() - 1])).map(entries).collect(),
            }
        };
        Self {
            count: mean.len(),
            rank: root.nrows(),
            panels: order.chunks(PANEL).map(panel).collect(),
        }
    }

    /// The rough cost of one point and its mirror image, in nanoseconds.
    pub fn cost(&self) -> f64 {
        let entries = self.panels.iter().map(|panel| panel.coefficients.len() * PANEL).sum();
        crate::cost::sequential_point(self.rank, self.count, entries)
    }

    /// Adds one to the winner at each point of a block of uniform numbers, and at its mirror image.
    /// `wins` has one more entry, at the end, for ties.
    pub fn tally(&self, block: &mut Block, wins: &mut [u64]) {
        let winners = vectorized!(simd => winners(simd, self, &mut block.coordinates));
        for side in winners {
            for (winner, log_weight) in side.0.into_iter().zip(block.log_weight.0) {
                wins[winner as usize] += u64::from(log_weight == 0.0);
            }
        }
    }
}

#[simd]
fn winners<S: Simd>(simd: S, candidates: &Candidates, points: &mut [Across]) -> [Across; 2] {
    for coordinate in points.iter_mut() {
        for group in 0..GROUPS {
            let uniform = coordinate.load(simd, group);
            let size = tail_quantile(ln(uniform.min(-uniform + 1.0)));
            coordinate.store(group, uniform.simd_lt(0.5).select(-size, size));
        }
    }
    let tie = Lanes::splat(simd, candidates.count as f64);
    let mut highest = [[Lanes::splat(simd, f64::NEG_INFINITY); GROUPS]; 2];
    let mut leaders = [[tie; GROUPS]; 2];
    let mut sums = [Across([0.0; BLOCK]); PANEL];
    for panel in &candidates.panels {
        multiply_panel(simd, &panel.coefficients, points.iter(), &mut sums);
        for (&(index, mean), sum) in panel.members.iter().zip(&sums) {
            let own = Lanes::splat(simd, index as f64);
            for group in 0..GROUPS {
                let deviation = sum.load(simd, group);
                for (side, value) in [deviation + mean, -deviation + mean].into_iter().enumerate() {
                    let (high, leader) = (&mut highest[side][group], &mut leaders[side][group]);
                    *leader =
                        value.simd_gt(*high).select(own, value.simd_eq(*high).select(tie, *leader));
                    *high = high.max(value);
                }
            }
        }
    }
    let mut found = [Across([0.0; BLOCK]); 2];
    for (found, leaders) in found.iter_mut().zip(leaders) {
        for (group, leader) in leaders.into_iter().enumerate() {
            found.store(group, leader);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Vector;
    use crate::numeric::random::{Seed, fill_normal, uniform};

    #[test]
    fn every_level_matches_the_obvious_loop() {
        let stream = &mut Seed(1).stream();
        let mut root = Matrix::zeros(9, 14);
        fill_normal(stream, root.as_mut_slice());
        root.fill_lower_triangle(0.0, 1);
        let mut mean = Vector::zeros(14);
        fill_normal(stream, mean.as_mut_slice());
        let candidates = Candidates::new(mean.as_slice(), &root);
        let start = [(); 9].map(|()| Across([(); BLOCK].map(|()| uniform(stream))));
        at_every_level!(simd => {
            let mut points = start;
            let found = winners(simd, &candidates, &mut points);
            for lane in 0..BLOCK {
                let deviations = root.tr_mul(&Vector::from_fn(9, |axis, _| points[axis].0[lane]));
                assert_eq!(found[0].0[lane], (&mean + &deviations).imax() as f64);
                assert_eq!(found[1].0[lane], (&mean - &deviations).imax() as f64);
            }
        });
    }
}
