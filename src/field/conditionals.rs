//! A sparse factor, laid out to draw one site after another across SIMD lanes.
//!
//! A stage's *value* is its site's distance from the mean, in deviations given the earlier stages. It is a
//! combination of earlier values plus a standard normal *innovation*. A value keeps a *slot* only while
//! later stages read it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::simd::*;
use crate::numeric::sparse::Cholesky;
use crate::sequential::panel::{PANEL, multiply_panel};
use crate::{Result, Run};

/// A smaller coefficient is left out. Distant sites have many, and their products would be subnormal.
const NEGLIGIBLE: f64 = 1e-15;

/// [`PANEL`] successive stages, whose sums over the earlier ones are formed together.
#[derive(Serialize, Deserialize)]
struct Panel {
    /// Its part of the sources and coefficients.
    entries: Range<usize>,
    /// For each of its stages, the coefficients that the later ones give it.
    within: [[f64; PANEL]; PANEL],
    /// Where its values go.
    slots: [u32; PANEL],
    /// After it, no slot from this one on is read before it is written.
    live: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Conditionals {
    /// The site of each stage.
    pub sites: Vec<usize>,
    /// Its deviation given the earlier stages.
    pub deviations: Vec<f64>,
    /// The number of slots.
    pub width: usize,
    panels: Vec<Panel>,
    /// The slots that the panels read.
    sources: Vec<u32>,
    coefficients: Vec<[f64; PANEL]>,
}

/// What a pass does at each stage. Its method must be `#[inline(always)]`.
pub trait Draw<S: Simd> {
    /// Adds the innovation to what the earlier stages give the value.
    fn draw(&mut self, simd: S, stage: usize, value: &mut Across);
}

impl Conditionals {
    /// With a stage for each site that `matters`, and for those that it depends on.
    pub fn new(factor: &Cholesky, matters: impl Fn(usize) -> bool, run: &Run) -> Result<Self> {
        let order = factor.order();
        let places = drawing_order(factor, |place| matters(order[place]));
        let pivot = |place| factor.column(place).next().expect("there is a diagonal").1;
        let mut stages = vec![0; order.len()];
        places.iter().enumerate().for_each(|(stage, &place)| stages[place] = stage);
        let mut all = Self {
            sites: places.iter().map(|&place| order[place]).collect(),
            deviations: places.iter().map(|&place| 1.0 / pivot(place)).collect(),
            width: 0,
            panels: Vec::with_capacity(places.len().div_ceil(PANEL)),
            sources: Vec::new(),
            coefficients: Vec::new(),
        };
        // The last entry that reads each stage. Until the slots are known, the sources are stages.
        let mut last_reads = vec![None; places.len()];
        let mut pacer = run.pacer(1e4);
        for (number, members) in places.chunks(PANEL).enumerate() {
            pacer.tick()?;
            let start = all.sources.len();
            let mut within = [[0.0; PANEL]; PANEL];
            for (lane, &place) in members.iter().enumerate() {
                for (below, entry) in factor.column(place).skip(1) {
                    let source = stages[below];
                    let coefficient = -entry * all.deviations[source];
                    if coefficient.abs() < NEGLIGIBLE {
                        continue;
                    }
                    if let Some(own) = source.checked_sub(number * PANEL) {
                        within[own][lane] = coefficient;
                        continue;
                    }
                    let at = last_reads[source].filter(|&at| at >= start).unwrap_or_else(|| {
                        all.sources.push(source as u32);
                        all.coefficients.push([0.0; PANEL]);
                        all.sources.len() - 1
                    });
                    last_reads[source] = Some(at);
                    all.coefficients[at][lane] = coefficient;
                }
            }
            let entries = start..all.sources.len();
            all.panels.push(Panel { entries, within, slots: [0; PANEL], live: 0 });
        }
        all.assign_slots(&last_reads);
        Ok(all)
    }

    /// Each value takes the lowest free slot. Slot 0 takes those that nothing reads.
    fn assign_slots(&mut self, last_reads: &[Option<usize>]) {
        let mut slots = vec![0; last_reads.len()];
        let mut is_taken = vec![true];
        let mut free = BinaryHeap::new();
        let mut live = 1;
        for (number, panel) in self.panels.iter_mut().enumerate() {
            for at in panel.entries.clone() {
                let stage = self.sources[at] as usize;
                self.sources[at] = slots[stage] as u32;
                if last_reads[stage] == Some(at) {
                    is_taken[slots[stage]] = false;
                    free.push(Reverse(slots[stage]));
                }
            }
            for (stage, own) in (number * PANEL..last_reads.len()).zip(&mut panel.slots) {
                if last_reads[stage].is_some() {
                    slots[stage] = free.pop().map_or(is_taken.len(), |Reverse(slot)| slot);
                    is_taken.resize(is_taken.len().max(slots[stage] + 1), true);
                    is_taken[slots[stage]] = true;
                    live = live.max(slots[stage] + 1);
                    *own = slots[stage] as u32;
                }
            }
            while !is_taken[live - 1] {
                live -= 1;
            }
            panel.live = live;
        }
        self.width = is_taken.len();
    }

    /// The rough cost of a point, in nanoseconds.
    pub fn cost(&self) -> f64 {
        crate::cost::field_point(self.sites.len(), self.coefficients.len() * PANEL)
    }

    /// All stages, in stretches of whole panels with at least that many but for the last.
    pub fn stretches(&self, stages: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (length, count) = (stages.next_multiple_of(PANEL), self.sites.len());
        (0..count).step_by(length).map(move |start| start..count.min(start + length))
    }

    /// The slots that stages after this stretch read, if there are any such stages.
    pub fn live_after(&self, stretch: &Range<usize>) -> Option<usize> {
        (stretch.end < self.sites.len()).then(|| self.panels[stretch.end / PANEL - 1].live)
    }

    /// Takes a block of points, whose values are in `slots`, through a stretch.
    #[inline(always)]
    pub fn advance<S: Simd>(
        &self,
        simd: S,
        stretch: Range<usize>,
        slots: &mut [Across],
        draw: &mut impl Draw<S>,
    ) {
        let mut sums = [Across([0.0; BLOCK]); PANEL];
        for first in stretch.clone().step_by(PANEL) {
            let panel = &self.panels[first / PANEL];
            let sources = self.sources[panel.entries.clone()].iter().map(|&at| &slots[at as usize]);
            multiply_panel(simd, &self.coefficients[panel.entries.clone()], sources, &mut sums);
            for (lane, stage) in (first..stretch.end).take(PANEL).enumerate() {
                let (earlier, [value, ..]) = sums.split_at_mut(lane) else { break };
                for group in 0..GROUPS {
                    let mut sum = value.load(simd, group);
                    for (source, coefficients) in earlier.iter().zip(&panel.within) {
                        sum = source.load(simd, group).mul_add(coefficients[lane], sum);
                    }
                    value.store(group, sum);
                }
                draw.draw(simd, stage, value);
                slots[panel.slots[lane] as usize] = *value;
            }
        }
    }

    /// Turns a combination of the values into the same combination of the innovations, in each lane.
    #[inline(always)]
    pub fn pull_back<S: Simd>(&self, simd: S, by_stage: &mut [Across]) {
        let zero = Across([0.0; BLOCK]);
        let mut slots = vec![zero; self.width];
        for (panel, own) in self.panels.iter().zip(by_stage.chunks_mut(PANEL)).rev() {
            let mut totals = [zero; PANEL];
            for (lane, own) in own.iter_mut().enumerate().rev() {
                let later = std::mem::replace(&mut slots[panel.slots[lane] as usize], zero);
                add_scaled(&mut own.0, 1.0, &later.0);
                add_combination(simd, own, &panel.within[lane], &totals);
                totals[lane] = *own;
            }
            if totals.iter().any(|total| total.0 != zero.0) {
                for at in panel.entries.clone() {
                    let source = &mut slots[self.sources[at] as usize];
                    add_combination(simd, source, &self.coefficients[at], &totals);
                }
            }
        }
    }
}

#[inline(always)]
fn add_combination<S: Simd>(
    simd: S,
    target: &mut Across,
    coefficients: &[f64; PANEL],
    terms: &[Across; PANEL],
) {
    for group in 0..GROUPS {
        let mut sum = target.load(simd, group);
        for (term, &coefficient) in terms.iter().zip(coefficients) {
            sum = term.load(simd, group).mul_add(coefficient, sum);
        }
        target.store(group, sum);
    }
}

/// The factor's places, depth first down its elimination tree, less the subtrees in which nothing matters.
///
/// The largest subtree goes last, since what it shares with the others then dies as it is drawn.
fn drawing_order(factor: &Cholesky, matters: impl Fn(usize) -> bool) -> Vec<usize> {
    let count = factor.order().len();
    // All roots hang from one more place.
    let mut sizes = vec![0; count + 1];
    let mut children = vec![Vec::new(); count + 1];
    for place in 0..count {
        if sizes[place] > 0 || matters(place) {
            let parent = factor.column(place).nth(1).map_or(count, |(below, _)| below);
            sizes[place] += 1;
            sizes[parent] += sizes[place];
            children[parent].push(place);
        }
    }
    let mut order = Vec::with_capacity(sizes[count] + 1);
    let mut waiting = vec![count];
    while let Some(place) = waiting.pop() {
        order.push(place);
        children[place].sort_by_key(|&child| Reverse(sizes[child]));
        waiting.extend(&children[place]);
    }
    order.split_off(1)
}
