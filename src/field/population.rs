//! Takes a population of points through a field's stages, and resamples it on the way.

use std::ops::Range;

use super::conditionals::Draw;
use super::proposal::Proposal;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::lattice::Lattice;
use crate::numeric::random::{Stream, uniform};
use crate::numeric::simd::*;
use crate::sequential::cut::{Cut, Masses, Room, STAGES_PER_LOG};
use crate::sequential::kernel::Block;
use crate::sequential::points::{tent, wrapped};
use crate::sequential::resampling::{Pass, Replacement};
use crate::{Result, Run};

/// The stages between two looks at the weights, each of which costs about as much as one stage.
const STRETCH: usize = 48;
/// A small field gets at least this many looks.
const MIN_STRETCHES: usize = 20;
/// These first stages take independent numbers. Strata would remove nearly all the variance that a hub makes,
/// and leave the error to rare weights in its tail, which most runs miss.
const UNSTRATIFIED: usize = 4;
/// The share of its size that a population must be worth. A lattice evens out only points of like weight, so
/// this is higher than a dense box's: against 0.7 it takes an eighth off the variance.
const RESAMPLE_BELOW: f64 = 0.9;
/// The numbers that a population may hold.
const MAX_NUMBERS: usize = 1 << 25;

/// The uniform numbers of one stage: a coordinate of a shifted lattice.
#[derive(Clone, Copy)]
struct Strata {
    step: f64,
    shift: f64,
}

/// Those of one block in one stretch.
#[derive(Clone, Copy)]
struct Uniforms<'a> {
    /// The stretch's first stage, from which the strata count.
    first: usize,
    strata: &'a [Strata],
    /// For the field's first stages, in place of their strata.
    independent: &'a [Across],
    block: usize,
}

/// Points in blocks, with room for all their values if one of them is to be traced back.
pub struct Population<'a> {
    proposal: &'a Proposal,
    blocks: Vec<Block>,
    lattice: Lattice,
    /// By block and then by stage. It is empty unless points are traced.
    values: Vec<Across>,
    /// Those of the last pass, each with the number of stages before it.
    resamplings: Vec<(usize, Vec<Replacement>)>,
}

impl Proposal {
    /// The most points that a population can hold.
    pub fn max_population(&self, traces: bool) -> f64 {
        (MAX_NUMBERS / (self.conditionals.width + if traces { self.dim() } else { 0 })) as f64
    }

    /// With one point for each of the lattice's.
    pub fn population(&self, lattice: Lattice, traces: bool) -> Population<'_> {
        let blocks = (lattice.size as usize).div_ceil(BLOCK);
        Population {
            proposal: self,
            blocks: vec![Block::new(self.conditionals.width); blocks],
            lattice,
            values: vec![Across([0.0; BLOCK]); if traces { blocks * self.dim() } else { 0 }],
            resamplings: Vec::new(),
        }
    }
}

impl Population<'_> {
    /// A new, independent pass. Its mean weight is an unbiased estimate of the box's probability.
    pub fn pass(&mut self, stream: &mut Stream, run: &Run) -> Result<Pass> {
        let proposal = self.proposal;
        let dim = proposal.dim();
        let size = self.lattice.size as usize;
        let mut pass = Pass::start(size);
        self.resamplings.clear();
        let log_weights = self.blocks.iter_mut().flat_map(|block| &mut block.log_weight.0);
        for (point, log_weight) in log_weights.enumerate() {
            *log_weight = if point < size { proposal.log_constant } else { f64::NEG_INFINITY };
        }
        let mut steps = self.lattice.stationary_steps();
        let length = STRETCH.min(dim.div_ceil(MIN_STRETCHES));
        let mut pacer = run.pacer(proposal.cost() * (BLOCK * length) as f64 / dim as f64);
        let mut strata = Vec::new();
        for stretch in proposal.conditionals.stretches(length) {
            strata.clear();
            let own_steps = steps.by_ref().take(stretch.len());
            strata.extend(own_steps.map(|step| Strata { step, shift: uniform(stream) }));
            let mut records = self.values.chunks_exact_mut(dim);
            for (number, block) in self.blocks.iter_mut().enumerate() {
                pacer.tick()?;
                let independent: Vec<Across> = (stretch.start..UNSTRATIFIED)
                    .map(|_| Across([(); BLOCK].map(|()| uniform(stream))))
                    .collect();
                let uniforms = Uniforms {
                    first: stretch.start,
                    independent: &independent,
                    strata: &strata,
                    block: number,
                };
                let record = records.next();
                vectorized!(simd => advance(simd, proposal, stretch.clone(), uniforms, block, record));
            }
            let live = proposal.conditionals.live_after(&stretch);
            let Some(replacements) = pass.review(&mut self.blocks, live, RESAMPLE_BELOW, stream)
            else {
                break;
            };
            if !self.values.is_empty() && !replacements.is_empty() {
                self.resamplings.push((stretch.end, replacements));
            }
        }
        Ok(pass)
    }

    /// Picks a point of the last pass by its weight, and writes its sites in the field's units.
    pub fn trace(&self, pass: &Pass, stream: &mut Stream, sites: &mut [f64]) {
        let Proposal { conditionals, means, .. } = self.proposal;
        let log_sum = pass.weights.log_sum();
        let mut left = uniform(stream);
        let mut point = 0;
        for (candidate, log_weight) in
            self.blocks.iter().flat_map(|block| block.log_weight.0).enumerate()
        {
            if left > 0.0 && log_weight > f64::NEG_INFINITY {
                left -= (log_weight - log_sum).exp();
                point = candidate;
            }
        }
        let dim = self.proposal.dim();
        let mut resamplings = self.resamplings.iter().rev().peekable();
        for (stage, &site) in conditionals.sites.iter().enumerate().rev() {
            if let Some((_, replacements)) = resamplings.next_if(|(before, _)| stage < *before)
                && let Ok(at) = replacements.binary_search_by_key(&point, |each| each.gap)
            {
                point = replacements[at].source;
            }
            let value = self.values[point / BLOCK * dim + stage].0[point % BLOCK];
            sites[site] = means[site] + conditionals.deviations[stage] * value;
        }
    }
}

#[simd]
fn advance<S: Simd>(
    simd: S,
    proposal: &Proposal,
    stretch: Range<usize>,
    uniforms: Uniforms,
    block: &mut Block,
    record: Option<&mut [Across]>,
) {
    let mut cutting = Cutting {
        proposal,
        uniforms,
        indices: Across(std::array::from_fn(|lane| (uniforms.block * BLOCK + lane) as f64)),
        log_weights: &mut block.log_weight,
        masses: Masses::new(simd),
        record,
    };
    proposal.conditionals.advance(simd, stretch, &mut block.coordinates, &mut cutting);
    cutting.masses.move_to(simd, cutting.log_weights);
}

/// One block on its way through a stretch.
struct Cutting<'a, S: Simd> {
    proposal: &'a Proposal,
    uniforms: Uniforms<'a>,
    /// The points' numbers in their population.
    indices: Across,
    log_weights: &'a mut Across,
    masses: Masses<S>,
    record: Option<&'a mut [Across]>,
}

impl<S: Simd> Draw<S> for Cutting<'_, S> {
    #[inline(always)]
    fn draw(&mut self, simd: S, index: usize, value: &mut Across) {
        let stage = &self.proposal.stages[index];
        let Strata { step, shift } = self.uniforms.strata[index - self.uniforms.first];
        let mut rooms = [Room::whole(simd); GROUPS];
        let mut drawn = self.indices;
        for (group, room) in rooms.iter_mut().enumerate() {
            let value = value.load(simd, group);
            room.narrow(-value + stage.limits.lower, -value + stage.limits.upper);
            let slope = Lanes::splat(simd, stage.slope);
            let log_weight = self.log_weights.load(simd, group);
            let log_weight = room.divide_by_site(value, stage.precision, slope, log_weight);
            self.log_weights.store(group, log_weight);
            drawn.store(group, tent(wrapped(self.indices.load(simd, group), step, shift)));
        }
        if let Some(independent) = self.uniforms.independent.get(index - self.uniforms.first) {
            drawn = *independent;
        }
        let cut = Cut {
            shape: stage.shape,
            width: Some(stage.limits.width),
            scale: None,
            allows_central: self.proposal.allows_central,
            is_drawn: true,
        };
        cut.apply(simd, &rooms, &mut drawn, self.log_weights, &mut self.masses);
        if index % STAGES_PER_LOG == STAGES_PER_LOG - 1 {
            self.masses.move_to(simd, self.log_weights);
        }
        for group in 0..GROUPS {
            value.store(group, value.load(simd, group) + drawn.load(simd, group));
        }
        if let Some(record) = &mut self.record {
            record[index] = *value;
        }
    }
}
