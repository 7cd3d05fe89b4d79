//! The mass within ellipsoids, from the sequential proposal for a polytope.
//!
//! An ellipsoid `|y| <= 1` is replaced by the factor `exp(-pressure (|y|² - 1) / 2)`, which leaves a
//! Gaussian on a polytope. Each point's weight takes that factor back, and is 0 outside. One wall
//! then costs a relative variance of about `√dim`, which is far less than an annealing.

use serde::{Deserialize, Serialize};

use super::Method;
use super::driver::{Estimator, Job, Profile};
use super::replicas::Replica;
use crate::numeric::affine::Affine;
use crate::numeric::block::BLOCK;
use crate::numeric::random::{Seed, Stream};
use crate::numeric::simd::dot;
use crate::numeric::weights::Tally;
use crate::sequential::independence::Independence;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::walk::Walk;
use crate::{Result, Run, cost};

const PILOT_BLOCKS: usize = 96;
/// With a greater relative variance than this, the pilot sees too little, and annealing is as fast.
const MAX_VARIANCE: f64 = 80.0;
/// The weights of a replica are worth at least about this many even ones, so that it is not skewed.
const LEAST_EFFECTIVE_SIZE: f64 = 10.0;

/// An ellipsoid that was replaced by its factor.
#[derive(Serialize, Deserialize)]
pub struct Softened {
    /// From a draw to `y`.
    pub image: Affine,
    pub pressure: f64,
}

#[derive(Serialize, Deserialize)]
pub struct WithinWalls {
    proposal: Independence,
    walls: Vec<Softened>,
    least_blocks: f64,
}

impl WithinWalls {
    /// `None` if a pilot finds the weights too uneven.
    pub fn new(
        proposal: Independence,
        walls: Vec<Softened>,
        seed: Seed,
        run: &Run,
    ) -> Result<Option<Self>> {
        let own = Self { proposal, walls, least_blocks: 1.0 };
        let size = own.weights(PILOT_BLOCKS, &mut seed.stream(), run)?.effective_size();
        let least_blocks = (LEAST_EFFECTIVE_SIZE * PILOT_BLOCKS as f64 / size).ceil();
        Ok((size * MAX_VARIANCE > Self::PILOT_POINTS).then_some(Self { least_blocks, ..own }))
    }

    pub const PILOT_POINTS: f64 = (PILOT_BLOCKS * BLOCK) as f64;

    fn weights(&self, blocks: usize, stream: &mut Stream, run: &Run) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut images = Vec::new();
        self.proposal.weigh(blocks, stream, run, |draws, logs| {
            for Softened { image, pressure } in &self.walls {
                images.resize(BLOCK * image.shift.len(), 0.0);
                image.apply(draws, BLOCK, &mut images);
                for (log, y) in logs.0.iter_mut().zip(images.chunks_exact(image.shift.len())) {
                    let excess = dot(y, y) - 1.0;
                    *log += if excess <= 0.0 { pressure * excess / 2.0 } else { f64::NEG_INFINITY };
                }
            }
            tally.add(logs);
        })?;
        Ok(tally)
    }
}

impl Estimator for WithinWalls {
    type Context = ();

    fn profile(&self) -> Profile {
        let entries: usize = self.walls.iter().map(|wall| wall.image.matrix.len()).sum();
        let point = self.proposal.cost(&()) + cost::mapping(entries);
        Profile::new(Method::Sequential, self.least_blocks, BLOCK as f64 * point)
    }

    /// A part outside the walls that no point meets holds less than 3 of them, 19 times in 20.
    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        UNSEEN_POINTS / (count * effort * BLOCK as f64)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let weights = self.weights(effort as usize, &mut seed.stream(), run)?;
        Ok(vec![Replica::of_weights(weights, effort * BLOCK as f64)])
    }
}
