//! Follows a population's weights, and replaces its points of low weight by copies of better ones.

use super::kernel::Block;
use crate::numeric::block::BLOCK;
use crate::numeric::random::{Stream, uniform};
use crate::numeric::weights::Tally;

/// What one pass of a population through all stages found.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    size: usize,
    /// The final weights, whose mean estimates the integral.
    pub weights: Tally,
    /// The relative variance of one weight, summed over the resamplings.
    pub variance: f64,
    /// The least effective size at any resampling or at the end.
    pub bottleneck: f64,
    /// The log of the greatest share of the sum that one weight had then.
    pub log_largest_share: f64,
}

/// A point that gave way, and the one whose copy took its place.
#[derive(Clone, Copy)]
pub struct Replacement {
    pub gap: usize,
    pub source: usize,
}

impl Pass {
    pub fn start(size: usize) -> Self {
        Self {
            size,
            weights: Tally::default(),
            variance: 0.0,
            bottleneck: size as f64,
            log_largest_share: f64::NEG_INFINITY,
        }
    }

    /// Takes note of the weights, before they are resampled or at the end.
    pub fn record(&mut self, weights: Tally) {
        let effective = weights.effective_size();
        self.weights = weights;
        self.variance += self.size as f64 / effective - 1.0;
        self.bottleneck = self.bottleneck.min(effective);
        self.log_largest_share =
            self.log_largest_share.max(weights.log_largest - weights.log_sum());
    }

    /// The log of the mean weight.
    pub fn log_mean(&self) -> f64 {
        self.weights.log_sum() - (self.size as f64).ln()
    }

    /// Resamples if the weights are worth less than `least_share` of their number. Later stages, if there are
    /// any, read the first `live` coordinates.
    ///
    /// Returns the replacements in the order of their gaps, or `None` if the pass is over.
    pub fn review(
        &mut self,
        blocks: &mut [Block],
        live: Option<usize>,
        least_share: f64,
        stream: &mut Stream,
    ) -> Option<Vec<Replacement>> {
        let mut weights = Tally::default();
        blocks.iter().for_each(|block| weights.add(&block.log_weight));
        let effective = weights.effective_size();
        if live.is_some() && effective >= least_share * self.size as f64 {
            return Some(Vec::new());
        }
        self.record(weights);
        let live = live.filter(|_| effective > 0.0)?;
        let replacements = self.level(blocks, stream);
        replacements.iter().for_each(|&replacement| copy(blocks, replacement, live));
        Some(replacements)
    }

    /// Systematic resampling: survivors stay, their extra copies fill the gaps, and all get the mean weight.
    fn level(&self, blocks: &mut [Block], stream: &mut Stream) -> Vec<Replacement> {
        let log_mean = self.log_mean();
        let mut gaps = Vec::new();
        let mut sources = Vec::new();
        let mut reached = uniform(stream);
        for point in 0..self.size {
            let log_weight = &mut blocks[point / BLOCK].log_weight.0[point % BLOCK];
            reached += (std::mem::replace(log_weight, log_mean) - log_mean).exp();
            let offspring = reached as usize;
            reached -= offspring as f64;
            match offspring {
                0 => gaps.push(point),
                _ => sources.extend(std::iter::repeat_n(point, offspring - 1)),
            }
        }
        gaps.into_iter().zip(sources).map(|(gap, source)| Replacement { gap, source }).collect()
    }
}

fn copy(blocks: &mut [Block], Replacement { gap, source }: Replacement, live: usize) {
    let (to, from) = (gap % BLOCK, source % BLOCK);
    blocks[gap / BLOCK].scale.0[to] = blocks[source / BLOCK].scale.0[from];
    if let Ok([target, origin]) = blocks.get_disjoint_mut([gap / BLOCK, source / BLOCK]) {
        for (target, origin) in target.coordinates[..live].iter_mut().zip(&origin.coordinates) {
            target.0[to] = origin.0[from];
        }
    } else {
        blocks[gap / BLOCK].coordinates[..live].iter_mut().for_each(|own| own.0[to] = own.0[from]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heavy_weight_counts_though_it_was_resampled_away() {
        let weights = |logs: [f64; 4]| {
            let mut tally = Tally::default();
            logs.into_iter().for_each(|log| tally.merge(Tally::of(log)));
            tally
        };
        let mut pass = Pass::start(4);
        pass.record(weights([27f64.ln(), 0.0, 0.0, 0.0]));
        pass.record(weights([0.0; 4]));
        assert!((pass.log_largest_share.exp() - 0.9).abs() < 1e-12);
    }
}
