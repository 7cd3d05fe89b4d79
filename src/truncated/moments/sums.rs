//! The weighted means of tilted points over one shifted lattice, across SIMD lanes.

use super::Weighted;
use super::controls::LineSums;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::linalg::{add_product, columns, set_product, view};
use crate::numeric::simd::*;
use crate::numeric::weights::Tally;
use crate::sequential::kernel::Block;
use crate::sequential::points::ShiftedLattice;
use crate::truncated::kernel::propose;
use crate::{Matrix, Result, Run, Vector};

/// Sums of terms times weights. Once all points are in, the weights are scaled to sum to 1.
pub struct Sums {
    pub weights: Tally,
    /// The coordinates' offsets from the centre, and then the controls' residuals.
    pub values: Vector,
    /// Of all values with the leading ones.
    pub products: Matrix,
    pub lines: Vec<LineSums>,
    pub inverse_squared_scales: f64,
}

impl Sums {
    /// With the products of all values and that many `leading` ones.
    pub fn of(
        weighted: &Weighted,
        points: &ShiftedLattice,
        leading: usize,
        run: &Run,
    ) -> Result<Self> {
        let count = weighted.center.len() + weighted.controls.len();
        let mut sums = Self {
            weights: Tally::default(),
            values: Vector::zeros(count),
            products: Matrix::zeros(count, leading),
            lines: vec![LineSums::default(); weighted.controls.len()],
            inverse_squared_scales: 0.0,
        };
        vectorized!(simd => add_points(simd, &mut sums, weighted, points, run))?;
        sums.rescale((sums.weights.log_largest - sums.weights.log_sum()).exp());
        Ok(sums)
    }

    fn rescale(&mut self, factor: f64) {
        let lines = bytemuck::cast_slice_mut(&mut self.lines);
        for part in [self.values.as_mut_slice(), self.products.as_mut_slice(), lines] {
            part.iter_mut().for_each(|sum| *sum *= factor);
        }
        self.inverse_squared_scales *= factor;
    }
}

#[simd]
fn add_points<S: Simd>(
    simd: S,
    sums: &mut Sums,
    weighted: &Weighted,
    points: &ShiftedLattice,
    run: &Run,
) -> Result<()> {
    let Weighted { stages, tilt, center, controls, .. } = weighted;
    let (rank, dim) = (stages.rank(), center.len());
    let (count, leading) = sums.products.shape();
    let zero = Lanes::splat(simd, 0.0);
    let mut block = Block::new(rank);
    let mut roots = Across([0.0; BLOCK]);
    let mut stretches = roots;
    // The values, and then the controls' shifts.
    let mut table = vec![roots; count + controls.len()];
    let mut pacer = run.pacer(BLOCK as f64 * weighted.point_cost());
    for number in 0..points.blocks() {
        pacer.tick()?;
        points.fill(number, weighted.scale.is_some(), &mut block);
        for group in 0..GROUPS {
            let (drawn, log_ratio) = match &weighted.scale {
                Some(scale) => scale.draw(block.scale.load(simd, group)),
                None => (zero + 1.0, zero),
            };
            block.scale.store(group, drawn);
            block.log_weight.store(group, block.log_weight.load(simd, group) + log_ratio);
        }
        propose(simd, stages, tilt, &mut block, GROUPS);
        let log_unit = sums.weights.log_largest;
        sums.weights.add(&block.log_weight);
        if sums.weights.log_largest == f64::NEG_INFINITY {
            continue;
        } else if number > 0 && sums.weights.log_largest > log_unit {
            sums.rescale((log_unit - sums.weights.log_largest).exp());
        }

        // Each value is multiplied by the root of its weight, so that one product sums them all.
        for group in 0..GROUPS {
            let root = exp((block.log_weight.load(simd, group) - sums.weights.log_largest) * 0.5);
            let counts = root.simd_gt(0.0);
            let stretch = counts.select(block.scale.load(simd, group).recip(), zero);
            sums.inverse_squared_scales += (root * stretch * root * stretch).reduce_sum();
            roots.store(group, root);
            stretches.store(group, stretch);
            // Points of weight zero may have overflowed.
            if !counts.all_true() {
                for across in &mut block.coordinates {
                    across.store(group, counts.select(across.load(simd, group), zero));
                }
            }
        }
        let variables = columns(bytemuck::cast_slice(&block.coordinates), BLOCK, rank);
        let (offsets, lines) = table.split_at_mut(dim);
        let loadings = view(&stages.loadings).get(..rank, ..);
        set_product(bytemuck::cast_slice_mut(offsets), variables, loadings);
        for (across, &center) in offsets.iter_mut().zip(center) {
            for group in 0..GROUPS {
                let offset = across.load(simd, group).mul_sub(stretches.load(simd, group), center);
                across.store(group, offset * roots.load(simd, group));
            }
        }
        if !lines.is_empty() {
            set_product(bytemuck::cast_slice_mut(lines), variables, view(&controls.slopes));
            let (positions, shifts) = lines.split_at_mut(controls.len());
            controls.residuals(simd, positions, shifts, &roots, &mut sums.lines);
        }
        for (sum, across) in sums.values.as_mut_slice().iter_mut().zip(&table) {
            let mut total = zero;
            for group in 0..GROUPS {
                total = across.load(simd, group).mul_add(roots.load(simd, group), total);
            }
            *sum += total.reduce_sum();
        }
        let values = columns(bytemuck::cast_slice(&table[..count]), BLOCK, count);
        let products = sums.products.as_mut_slice();
        add_product(products, 1.0, values.transpose(), values.get(.., ..leading));
    }
    Ok(())
}
