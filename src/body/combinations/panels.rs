//! A small matrix laid out for products with a vector.

use crate::numeric::simd::*;

/// Independent sums, enough to hide the latency of a multiply-add.
const CHAINS: usize = 4;

/// One vector's worth of a column, on a cache line of its own.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct CacheLine(pub [f64; LANES]);

/// A matrix stored [`LANES`] rows at a time, and padded with zeros.
#[derive(Clone, Debug)]
pub struct Panels {
    lines: Vec<CacheLine>,
    width: usize,
}

/// The length of a vector that goes with [`Panels`].
pub fn padded(length: usize) -> usize {
    length.next_multiple_of(LANES)
}

impl Panels {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let width = columns.next_multiple_of(CHAINS);
        Self { lines: vec![CacheLine([0.0; LANES]); rows.div_ceil(LANES) * width], width }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        let panel = &self.lines[row / LANES * self.width..][..self.width];
        panel.iter().map(move |line| line.0[row % LANES])
    }

    pub fn set_row(&mut self, row: usize, entries: impl Iterator<Item = f64>) {
        let panel = &mut self.lines[row / LANES * self.width..][..self.width];
        for (line, entry) in panel.iter_mut().zip(entries) {
            line.0[row % LANES] = entry;
        }
    }

    #[inline(always)]
    pub fn panels_mut(&mut self) -> impl Iterator<Item = &mut [CacheLine]> {
        self.lines.chunks_exact_mut(self.width)
    }

    /// `out = self · vector`.
    #[inline(always)]
    pub fn multiply<S: Simd>(&self, simd: S, vector: &[f64], out: &mut [f64]) {
        let factors = vector.as_chunks::<CHAINS>().0;
        for (panel, out) in
            self.lines.chunks_exact(self.width).zip(out.as_chunks_mut::<LANES>().0.iter_mut())
        {
            let mut sums = [Lanes::splat(simd, 0.0); CHAINS];
            for (lines, factors) in panel.as_chunks::<CHAINS>().0.iter().zip(factors) {
                for chain in 0..CHAINS {
                    let line = Lanes::from_slice(simd, &lines[chain].0);
                    sums[chain] = line.mul_add(factors[chain], sums[chain]);
                }
            }
            ((sums[0] + sums[1]) + (sums[2] + sums[3])).store_slice(out);
        }
    }
}
