//! The volume of a zonotope, from random ones of the parallelepipeds that tile it.
//!
//! That volume is `2ⁿ Σ |det|` over all choices of `n` generators (Shephard 1974). Generators are drawn
//! in turn, each in proportion to its distance from the span of the earlier ones. Those distances
//! multiply to the determinant, so a tile's weight is the product of their sums, over `n!`.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use super::Method;
use super::driver::{Estimator, Job, Profile};
use super::replicas::Replica;
use crate::numeric::linalg::{Triangle, column, column_mut, gram, view};
use crate::numeric::random::{Seed, Stream, uniform};
use crate::numeric::simd::{add_scaled, dot, vectorized};
use crate::numeric::weights::Tally;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::{Matrix, Result, Run, cost};

/// Each round halves the error of the logs of Lewis's weights (Cohen and Peng 2015).
const LEWIS_ROUNDS: usize = 8;
/// With a smaller share of effective tiles in the pilot, large weights may be too rare to be seen.
const MIN_EFFECTIVE_SHARE: f64 = 0.2;
/// The least tiles of a replica.
const LEAST_TILES: f64 = 4.0;

#[derive(Serialize, Deserialize)]
pub struct Tiles {
    /// One a row.
    generators: Matrix,
    log_factor: f64,
}

impl Tiles {
    pub const PILOT: usize = 128;

    /// Takes one generator a column. `None` if a pilot finds the weights too uneven.
    ///
    /// The generators are brought to Lewis's position, `Σ g g' / |g| = I`. There a generator's length
    /// is about its share of the tiles.
    pub fn new(generators: &Matrix, seed: Seed, run: &Run) -> Result<Option<Self>> {
        let dim = generators.nrows() as f64;
        let mut log_factor = dim * LN_2 - libm::lgamma(dim + 1.0);
        let mut generators = generators.clone();
        for _ in 0..LEWIS_ROUNDS {
            let mut roots = generators.clone();
            for mut root in roots.column_iter_mut() {
                root /= root.norm().sqrt().max(f64::MIN_POSITIVE);
            }
            let Some(factor) = Triangle::cholesky(gram(view(&roots), run)?, run)? else {
                return Ok(None);
            };
            factor.solve(&mut generators, run)?;
            log_factor += factor.log_determinant();
        }
        let own = Self { generators: generators.transpose(), log_factor };
        let size = own.weights(Self::PILOT, &mut seed.stream(), run)?.effective_size();
        Ok((size >= MIN_EFFECTIVE_SHARE * Self::PILOT as f64).then_some(own))
    }

    fn weights(&self, tiles: usize, stream: &mut Stream, run: &Run) -> Result<Tally> {
        let (count, dim) = self.generators.shape();
        let mut weights = Tally::default();
        let mut rest = self.generators.clone();
        let mut scratch = vec![0.0; count];
        let mut pacer = run.pacer(cost::tile(count, dim) / dim as f64);
        for _ in 0..tiles {
            rest.copy_from(&self.generators);
            let mut log_weight = self.log_factor;
            for left in (1..=dim).rev() {
                pacer.tick()?;
                let share = uniform(stream);
                log_weight +=
                    vectorized!(_simd => take_one(&mut rest, left, share, &mut scratch)).ln();
            }
            weights.merge(Tally::of(log_weight));
        }
        Ok(weights)
    }
}

/// Picks a row by its length in the first `left` columns, and reflects those so that the last is along it.
/// Returns the sum of the lengths. `share` is a uniform number.
#[inline(always)]
fn take_one(rest: &mut Matrix, left: usize, share: f64, by_row: &mut [f64]) -> f64 {
    by_row.fill(0.0);
    for axis in 0..left {
        by_row.iter_mut().zip(column(rest, axis)).for_each(|(sum, x)| *sum += x * x);
    }
    by_row.iter_mut().for_each(|square| *square = square.sqrt());
    let mut total = 0.0;
    for length in by_row.iter_mut() {
        total += *length;
        *length = total;
    }
    let chosen = by_row.partition_point(|below| *below < share * total);

    let mut mirror: Vec<f64> = (0..left).map(|axis| rest[(chosen, axis)]).collect();
    mirror[left - 1] += dot(&mirror, &mirror).sqrt().copysign(mirror[left - 1]);
    by_row.fill(0.0);
    for (axis, entry) in mirror.iter().enumerate() {
        add_scaled(by_row, *entry, column(rest, axis));
    }
    let factor = -2.0 / dot(&mirror, &mirror);
    for (axis, entry) in mirror[..left - 1].iter().enumerate() {
        add_scaled(column_mut(rest, axis), factor * entry, by_row);
    }
    total
}

impl Estimator for Tiles {
    type Context = ();

    fn profile(&self) -> Profile {
        let (count, dim) = self.generators.shape();
        let plain = Profile::new(Method::Sequential, LEAST_TILES, cost::tile(count, dim));
        Profile { rounding: 1e-12, ..plain }
    }

    /// Generators that no draw took make less than 3 of the tiles, 19 times in 20.
    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        UNSEEN_POINTS / (count * effort)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let weights = self.weights(effort as usize, &mut seed.stream(), run)?;
        Ok(vec![Replica::of_weights(weights, effort)])
    }
}
