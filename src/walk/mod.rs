//! Markov chains on bodies, and the driver that turns them into nearly independent draws.

pub mod billiard;
pub mod chains;
pub mod chords;
pub mod elliptical;
pub mod enclosed;
pub mod feasibility;
pub mod flights;
pub mod grid;
pub mod hamiltonian;
pub mod metropolis;
pub mod mixing;
mod ray;
pub mod rejection;
pub mod tableau;
pub mod walker;

use serde::{Serialize, de::DeserializeOwned};

use crate::numeric::random::{Stream, uniform};
use crate::run::Context;
use crate::{Matrix, Result, Run};

/// A tuned Markov chain that leaves its target distribution unchanged.
pub trait Walk: Serialize + DeserializeOwned + Send + Sync {
    /// The body and density, unless the walk holds a polytope's own tables.
    type Context: Context;

    /// Chains whose draws show a longer autocorrelation time than this are thinned further.
    const SUSPECT_TIME: f64 = chains::ALLOWED_TIME;

    /// The rough cost of one step of one chain, in nanoseconds.
    fn cost(&self, context: &Self::Context) -> f64;

    /// At each draw, if the density can have any shape. Its log may then drift slowly while no single
    /// coordinate shows that.
    fn log_densities(&self, _: &Self::Context, _draws: &[f64], _: &Run) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }

    /// Walks the segment and returns the number of evaluations.
    fn advance(&self, context: &Self::Context, segment: Segment, run: &Run) -> Result<f64>;
}

/// A stretch of some chains.
pub struct Segment<'a> {
    /// One chain a column.
    pub states: &'a mut Matrix,
    /// The steps from one draw to the next.
    pub thin: usize,
    /// Room for the draws, by chain and then by draw.
    pub draws: &'a mut [f64],
    /// The source of randomness.
    pub stream: &'a mut Stream,
}

/// Each chain's state, with the room for its draws.
pub fn by_chain<'a>(
    states: &'a mut Matrix,
    draws: &'a mut [f64],
) -> impl Iterator<Item = (&'a mut [f64], &'a mut [f64])> {
    let length = states.nrows();
    let each = draws.len() / states.ncols();
    states.as_mut_slice().chunks_exact_mut(length).zip(draws.chunks_exact_mut(each))
}

/// Writes each chain's point as its draw of that number.
fn record(points: &mut Matrix, draw: usize, draws: &mut [f64]) {
    for (point, draws) in by_chain(points, draws) {
        draws[draw * point.len()..][..point.len()].copy_from_slice(point);
    }
}

/// The time of one billiard flight through a round body, at a speed of 1 in each coordinate.
///
/// Shorter flights diffuse. Longer ones mix no better, since parts of a body that barely touch each
/// other keep their own energies. A fixed time could resonate with the body.
fn flight_time(stream: &mut Stream) -> f64 {
    2.6 * (0.7 + 0.6 * uniform(stream))
}
