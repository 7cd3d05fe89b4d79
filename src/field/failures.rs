//! Draws whole fields, and finds the first site, in a given ranking, that fails to exceed its level.

use serde::{Deserialize, Serialize};

use super::conditionals::{Conditionals, Draw};
use super::precision::Field;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::random::{Seed, Stream, fill_normal};
use crate::numeric::simd::*;
use crate::run::Work;
use crate::{Result, Run};

/// The blocks of one unit of work.
const UNIT_BLOCKS: usize = 2;

/// What a stage's value is compared with.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Threshold {
    level: f64,
    /// Infinite for a site that is not ranked.
    rank: f64,
}

#[derive(Serialize, Deserialize)]
pub struct FirstFailures {
    conditionals: Conditionals,
    thresholds: Vec<Threshold>,
    ranked: usize,
}

impl FirstFailures {
    /// For these sites in this order, each with its level less its mean in the user's units.
    pub fn new(field: &Field, sites: &[usize], levels: &[f64], run: &Run) -> Result<Self> {
        let mut ranks = vec![None; field.size()];
        sites.iter().enumerate().for_each(|(rank, &site)| ranks[site] = Some(rank));
        let factor = field.factor(std::iter::empty(), run)?;
        let conditionals = Conditionals::new(&factor, |site| ranks[site].is_some(), run)?;
        let threshold = |(&site, deviation): (&usize, &f64)| Threshold {
            level: ranks[site].map_or(0.0, |rank| levels[rank] / field.units[site] / deviation),
            rank: ranks[site].map_or(f64::INFINITY, |rank| rank as f64),
        };
        let thresholds = conditionals.sites.iter().zip(&conditionals.deviations).map(threshold);
        Ok(Self { thresholds: thresholds.collect(), conditionals, ranked: sites.len() })
    }

    /// For at least that many draws, the rank of its first failure and that of its mirror image's. With no
    /// failure it is the number of ranked sites.
    pub fn of_draws(&self, draws: usize, seed: Seed, run: &Run) -> Result<Vec<[usize; 2]>> {
        let units = (0..draws.div_ceil(UNIT_BLOCKS * BLOCK)).map(|unit| seed.child(unit)).collect();
        Ok(run.spread(self, &(), units, draws as f64 * self.conditionals.cost())?.concat())
    }
}

impl Work for FirstFailures {
    type Context = ();
    type Unit = Seed;
    type Output = Vec<[usize; 2]>;

    fn perform(&self, _: &(), seed: Seed, run: &Run) -> Result<Self::Output> {
        let mut slots = vec![Across([0.0; BLOCK]); self.conditionals.width];
        let mut found = Vec::new();
        for block in 0..UNIT_BLOCKS {
            let mut search = Search {
                thresholds: &self.thresholds,
                stream: seed.child(block).stream(),
                firsts: [Across([self.ranked as f64; BLOCK]); 2],
            };
            for stretch in self.conditionals.stretches(1024) {
                run.check()?;
                vectorized!(simd => advance(simd, &self.conditionals, stretch, &mut slots, &mut search));
            }
            found.extend((0..BLOCK).map(|lane| search.firsts.map(|side| side.0[lane] as usize)));
        }
        Ok(found)
    }
}

#[simd]
fn advance<S: Simd>(
    simd: S,
    conditionals: &Conditionals,
    stretch: std::ops::Range<usize>,
    slots: &mut [Across],
    search: &mut Search,
) {
    conditionals.advance(simd, stretch, slots, search);
}

struct Search<'a> {
    thresholds: &'a [Threshold],
    stream: Stream,
    /// The least rank that has failed in each draw, and in its mirror image.
    firsts: [Across; 2],
}

impl<S: Simd> Draw<S> for Search<'_> {
    #[inline(always)]
    fn draw(&mut self, simd: S, stage: usize, value: &mut Across) {
        let Threshold { level, rank } = self.thresholds[stage];
        let mut innovations = Across([0.0; BLOCK]);
        fill_normal(&mut self.stream, &mut innovations.0);
        for group in 0..GROUPS {
            let drawn = value.load(simd, group) + innovations.load(simd, group);
            value.store(group, drawn);
            for (first, drawn) in self.firsts.iter_mut().zip([drawn, -drawn]) {
                let least = first.load(simd, group);
                first.store(group, drawn.simd_le(level).select(least.min(rank), least));
            }
        }
    }
}
