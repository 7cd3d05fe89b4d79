//! The ratio test: the order in which a turning plane meets the columns.

use crate::numeric::simd::*;

/// Columns that share one stored minimum, so that taking the next one reads few of them.
const GROUP: usize = 16 * LANES;

pub struct Breakpoints {
    steps: Vec<f64>,
    least_of_group: Vec<f64>,
}

impl Breakpoints {
    pub fn new(padded_count: usize) -> Self {
        let least_of_group = vec![0.0; padded_count.div_ceil(GROUP)];
        Self { steps: vec![0.0; padded_count], least_of_group }
    }

    /// Finds the step at which each `height + step · rate` crosses zero from its side.
    ///
    /// Rates below `least_rate` are noise. Every height is taken to be `slack` further from
    /// zero, so that among ties the largest rate, the most stable pivot, comes first.
    #[inline(always)]
    pub fn find<S: Simd>(
        &mut self,
        simd: S,
        heights: &[f64],
        rates: &[f64],
        sides: &[f64],
        slack: f64,
        least_rate: f64,
    ) {
        let zero = Lanes::splat(simd, 0.0);
        let never = Lanes::splat(simd, f64::INFINITY);
        let inputs = heights.as_chunks::<LANES>().0.iter().zip(rates.as_chunks::<LANES>().0.iter());
        let outputs = sides
            .as_chunks::<LANES>()
            .0
            .iter()
            .zip(self.steps.as_chunks_mut::<LANES>().0.iter_mut());
        for ((height, rate), (side, step)) in inputs.zip(outputs) {
            let side = Lanes::from_slice(simd, side);
            let distance = (Lanes::from_slice(simd, height) * side).max(zero) + slack;
            let approach = -(Lanes::from_slice(simd, rate) * side);
            approach.simd_gt(least_rate).select(distance / approach, never).store_slice(step);
        }
        for (least, steps) in self.least_of_group.iter_mut().zip(self.steps.chunks(GROUP)) {
            *least = minimum(simd, steps);
        }
    }

    /// Removes and returns the column that is met next.
    #[inline(always)]
    pub fn pop<S: Simd>(&mut self, simd: S) -> Option<usize> {
        let mut group = None;
        let mut least = f64::INFINITY;
        for (index, &step) in self.least_of_group.iter().enumerate() {
            if step < least {
                group = Some(index);
                least = step;
            }
        }
        let group = group?;
        let steps = self.steps.chunks_mut(GROUP).nth(group)?;
        let mut matches = 0_u128;
        for (index, steps) in steps.as_chunks::<LANES>().0.iter().enumerate() {
            let equal = Lanes::from_slice(simd, steps).simd_eq(least).to_bitmask();
            matches |= u128::from(equal) << (index * LANES);
        }
        let offset = matches.trailing_zeros() as usize;
        *steps.get_mut(offset)? = f64::INFINITY;
        self.least_of_group[group] = minimum(simd, steps);
        Some(group * GROUP + offset)
    }
}

#[inline(always)]
fn minimum<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let mut least = Lanes::splat(simd, f64::INFINITY);
    for values in values.as_chunks::<LANES>().0 {
        least = least.min(Lanes::from_slice(simd, values));
    }
    least.reduce_min()
}
