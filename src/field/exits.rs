//! The chance that a field leaves its box, by the union sampler of Owen, Maximov and Chertkov (2019).
//!
//! A point breaks one limit, picked by its chance, and weighs the sum of all chances over the number that it breaks.

use serde::{Deserialize, Serialize};

use super::conditionals::{Conditionals, Draw};
use super::precision::Field;
use crate::numeric::block::{Across, BLOCK, GROUPS};
use crate::numeric::interval::Interval;
use crate::numeric::normal::{Cut, log_masses};
use crate::numeric::random::{Stream, fill_normal, uniform};
use crate::numeric::simd::*;
use crate::numeric::weights::Tally;
use crate::{Result, Run};

/// One limit of one site.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Exit {
    stage: usize,
    /// 1 for an upper limit, and -1 for a lower one.
    side: f64,
    /// From the mean towards that side, in the site's deviations.
    distance: f64,
    /// The share of all chances that this one and those before it have.
    cumulative: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Exits {
    conditionals: Conditionals,
    /// Of each stage's value.
    limits: Vec<Interval>,
    exits: Vec<Exit>,
    /// The log of the sum of their chances: Bonferroni's bound.
    log_bound: f64,
    /// The error that rounding leaves in a log weight.
    pub rounding: f64,
}

/// The distances of a site's lower and upper limit from its mean, in its deviations.
fn distances(limits: Interval, variance: f64) -> [f64; 2] {
    [-limits.lower / variance.sqrt(), limits.upper / variance.sqrt()]
}

fn log_tails(distances: impl Iterator<Item = f64>) -> (Vec<f64>, Tally) {
    let beyond: Vec<_> = distances.map(Interval::above).collect();
    let mut logs = vec![0.0; beyond.len()];
    log_masses(&beyond, &mut logs);
    let mut total = Tally::default();
    logs.iter().for_each(|&log| total.merge(Tally::of(log)));
    (logs, total)
}

impl Exits {
    /// The sum of the chances of breaking each limit.
    pub fn bonferroni(field: &Field, limits: &[Interval], run: &Run) -> Result<f64> {
        let sites = limits.iter().zip(&field.prior(run)?.variances);
        let all = sites.flat_map(|(&limits, &variance)| distances(limits, variance));
        Ok(log_tails(all.filter(|distance| distance.is_finite())).1.log_sum().exp())
    }

    /// Some limit must be finite.
    pub fn new(field: &Field, limits: &[Interval], run: &Run) -> Result<Self> {
        let variances = &field.prior(run)?.variances;
        let factor = field.factor(std::iter::empty(), run)?;
        let conditionals = Conditionals::new(&factor, |site| !limits[site].is_line(), run)?;
        let mut exits = Vec::new();
        for (stage, &site) in conditionals.sites.iter().enumerate() {
            for (side, distance) in
                [-1.0, 1.0].into_iter().zip(distances(limits[site], variances[site]))
            {
                if distance.is_finite() {
                    exits.push(Exit { stage, side, distance, cumulative: 0.0 });
                }
            }
        }
        let (logs, total) = log_tails(exits.iter().map(|exit| exit.distance));
        let log_bound = total.log_sum();
        let mut cumulative = 0.0;
        for (exit, log) in exits.iter_mut().zip(logs) {
            cumulative += (log - log_bound).exp();
            exit.cumulative = cumulative;
        }
        let own = |(&site, &unit): (&usize, &f64)| limits[site].standardized(0.0, unit);
        Ok(Self {
            limits: conditionals.sites.iter().zip(&conditionals.deviations).map(own).collect(),
            conditionals,
            exits,
            log_bound,
            rounding: (field.prior(run)?.rounding + 10.0 * f64::EPSILON) * (1.0 + log_bound.abs()),
        })
    }

    /// The rough cost of one point, in nanoseconds.
    pub fn cost(&self) -> f64 {
        2.0 * self.conditionals.cost()
    }

    /// The weights of that many blocks of points.
    pub fn weights(&self, blocks: usize, stream: &mut Stream, run: &Run) -> Result<Tally> {
        let mut weights = Tally::default();
        let mut scratch = [(); 2].map(|()| vec![Across([0.0; BLOCK]); self.limits.len()]);
        let total = self.exits[self.exits.len() - 1].cumulative;
        for _ in 0..blocks {
            run.check()?;
            let broken = [(); BLOCK].map(|()| {
                let share = total * uniform(stream);
                self.exits[self.exits.partition_point(|exit| exit.cumulative < share)]
            });
            let counts =
                vectorized!(simd => count_broken(simd, self, &broken, &mut scratch, stream));
            weights.add(&Across(counts.0.map(|count| self.log_bound - count.max(1.0).ln())));
        }
        Ok(weights)
    }
}

/// Draws a point beyond each of these limits, and counts all the limits that it breaks.
#[simd]
fn count_broken<S: Simd>(
    simd: S,
    exits: &Exits,
    broken: &[Exit; BLOCK],
    [directions, innovations]: &mut [Vec<Across>; 2],
    stream: &mut Stream,
) -> Across {
    let zero = Across([0.0; BLOCK]);
    directions.fill(zero);
    broken.iter().enumerate().for_each(|(lane, exit)| directions[exit.stage].0[lane] = exit.side);
    exits.conditionals.pull_back(simd, directions);
    fill_normal(stream, bytemuck::cast_slice_mut(innovations));

    // Free innovations move along the direction until the site is where its own tail puts it.
    let [mut products, mut squares, mut moves] = [zero; 3];
    for (direction, innovation) in directions.iter().zip(innovations.iter()) {
        for lane in 0..BLOCK {
            products.0[lane] += direction.0[lane] * innovation.0[lane];
            squares.0[lane] += direction.0[lane] * direction.0[lane];
        }
    }
    let distances = Across(broken.map(|exit| exit.distance));
    let uniforms = Across([(); BLOCK].map(|()| uniform(stream)));
    for group in 0..GROUPS {
        let beyond = -Cut::below(-distances.load(simd, group), uniforms.load(simd, group)).point;
        let square = squares.load(simd, group);
        moves.store(group, beyond.mul_sub(square.sqrt(), products.load(simd, group)) / square);
    }
    let mut count = Count { limits: &exits.limits, directions, innovations, moves, broken: zero };
    let mut slots = vec![zero; exits.conditionals.width];
    exits.conditionals.advance(simd, 0..exits.limits.len(), &mut slots, &mut count);
    count.broken
}

struct Count<'a> {
    limits: &'a [Interval],
    directions: &'a [Across],
    innovations: &'a [Across],
    moves: Across,
    broken: Across,
}

impl<S: Simd> Draw<S> for Count<'_> {
    #[inline(always)]
    fn draw(&mut self, simd: S, stage: usize, value: &mut Across) {
        let Interval { lower, upper, .. } = self.limits[stage];
        for group in 0..GROUPS {
            let free = value.load(simd, group) + self.innovations[stage].load(simd, group);
            let moved = self.moves.load(simd, group);
            let drawn = self.directions[stage].load(simd, group).mul_add(moved, free);
            value.store(group, drawn);
            let count = self.broken.load(simd, group);
            let is_broken = drawn.simd_lt(lower) | drawn.simd_gt(upper);
            self.broken.store(group, is_broken.select(count + 1.0, count));
        }
    }
}
