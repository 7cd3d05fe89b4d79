//! The families of distributions along which any body can be annealed.

use serde::{Deserialize, Serialize};

use crate::body::{Tracer, UnitBall, ask};
use crate::density::{Density, Target};
use crate::numeric::linalg::{column, column_mut};
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::random::{Stream, fill_normal, uniform};
use crate::numeric::simd::dot;
use crate::numeric::weights::Tally;
use crate::walk::chords::tracer;
use crate::walk::metropolis::{ACCEPTANCE, Population};
use crate::{Error, Matrix, Result, Run};

/// A family of distributions `target · exp(-β U)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Path {
    /// The density on the body, with `U = |x|² / 2`. It needs membership alone.
    Gaussian,
    /// Directions from the origin, weighted by `exp(U)` with `U = n ln(distance to the boundary)`,
    /// whose mean is the volume over the unit ball's. At `β = 1` they are uniform, and for a body
    /// that is much like a ball the path is short.
    Radial,
}

/// Chains on a path.
pub trait Annealed {
    /// One chain's `U`.
    fn energy(&self, chain: usize) -> f64;
    /// Moves every chain, and returns the share that moved.
    fn step(&mut self, size: f64, beta: f64, stream: &mut Stream, run: &Run) -> Result<f64>;
    /// The questions put to the body so far.
    fn queries(&self) -> usize;
}

/// Chains at the start of a path, each with the weights of its starting draws.
pub struct Start<'a> {
    /// The chains.
    pub chains: Box<dyn Annealed + 'a>,
    /// Each chain's weights, whose sum estimates the mass at the start.
    pub weights: Vec<Tally>,
}

impl Path {
    /// The share of steps to accept. Radial steps vary in size, and the small ones nearly all pass.
    pub fn acceptance(&self) -> f64 {
        if matches!(self, Self::Radial) { 0.45 } else { ACCEPTANCE }
    }

    /// Starts `count` chains, each on one of `draws` draws of its own, picked by weight.
    pub fn start<'a>(
        self,
        target: &'a Target,
        beta: f64,
        count: usize,
        draws: usize,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<Start<'a>> {
        let body = target.body.as_ref();
        let dim = body.dim();
        let mut points = Matrix::zeros(dim, count);
        if self == Self::Radial {
            let tracers =
                (0..count).map(|_| tracer(body, "radial annealing")).collect::<Result<_>>()?;
            let mut rays = Rays {
                tracers,
                directions: points,
                energies: vec![f64::NEG_INFINITY; count],
                queries: 0,
            };
            rays.step(1.0, 1.0, stream, run)?;
            return Ok(Start {
                chains: Box::new(rays),
                weights: vec![Tally::of(UnitBall::euclidean(dim).log_volume()); count],
            });
        }
        let mut drawn = points.clone();
        let log_factor = dim as f64 * (LN_SQRT_2PI - beta.ln() / 2.0) - (draws as f64).ln();
        let mut weights = vec![Tally::default(); count];
        let mut inside = vec![false; count];
        let mut logs = vec![0.0; count];
        for _ in 0..draws {
            fill_normal(stream, drawn.as_mut_slice());
            drawn /= beta.sqrt();
            ask(body, drawn.as_slice(), &mut inside, run)?;
            target.density.log_each(drawn.as_slice(), &mut logs)?;
            for chain in (0..count).filter(|&chain| inside[chain]) {
                weights[chain].merge(Tally::of(logs[chain] + log_factor));
                if uniform(stream).ln() < logs[chain] + log_factor - weights[chain].log_sum() {
                    column_mut(&mut points, chain).copy_from_slice(column(&drawn, chain));
                }
            }
        }
        let mut population = Population::new(target, points)?;
        population.queries = count * draws;
        Ok(Start { chains: Box::new(population), weights })
    }
}

impl Annealed for Population<'_> {
    fn energy(&self, chain: usize) -> f64 {
        let point = column(&self.points, chain);
        dot(point, point) / 2.0
    }

    fn step(&mut self, size: f64, beta: f64, stream: &mut Stream, run: &Run) -> Result<f64> {
        Population::step(self, size, beta, stream, run)
    }

    fn queries(&self) -> usize {
        self.queries
    }
}

struct Rays<'a> {
    /// One for each chain, so that each can start from its last answer.
    tracers: Vec<Box<dyn Tracer + 'a>>,
    /// Of length `√n`, as points of a round body are.
    directions: Matrix,
    energies: Vec<f64>,
    queries: usize,
}

impl Annealed for Rays<'_> {
    fn energy(&self, chain: usize) -> f64 {
        self.energies[chain]
    }

    fn step(&mut self, size: f64, beta: f64, stream: &mut Stream, run: &Run) -> Result<f64> {
        let (dim, count) = self.directions.shape();
        let origin = vec![0.0; dim];
        let mut normal = vec![0.0; dim];
        let mut proposal = vec![0.0; dim];
        let length = (dim as f64).sqrt();
        let mut moved = 0;
        for (chain, tracer) in self.tracers.iter_mut().enumerate() {
            run.check()?;
            let direction = column_mut(&mut self.directions, chain);
            // A chain that points into a corner can leave it only by small steps.
            let size = if beta == 1.0 { 1.0 } else { size.min(1.0) * uniform(stream) };
            fill_normal(stream, &mut proposal);
            proposal
                .iter_mut()
                .zip(&*direction)
                .for_each(|(new, old)| *new = size * *new + (1.0 - size * size).sqrt() * old);
            let scale = length / dot(&proposal, &proposal).sqrt();
            proposal.iter_mut().for_each(|entry| *entry *= scale);
            let energy = dim as f64 * (length * tracer.exit(&origin, &proposal, &mut normal)?).ln();
            if energy == f64::INFINITY {
                return Err(Error::Unbounded("the body is unbounded: it holds a whole ray".into()));
            }
            if beta == 1.0 || uniform(stream).ln() < (1.0 - beta) * (energy - self.energies[chain])
            {
                direction.copy_from_slice(&proposal);
                self.energies[chain] = energy;
                moved += 1;
            }
        }
        self.queries += count;
        Ok(f64::from(moved) / count as f64)
    }

    fn queries(&self) -> usize {
        self.queries
    }
}
