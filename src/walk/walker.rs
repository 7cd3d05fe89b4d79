//! A walk as work for threads or an executor.

use serde::{Deserialize, Serialize};

use super::{Segment, Walk};
use crate::numeric::random::Seed;
use crate::run::Work;
use crate::{Matrix, Result, Run};

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Walker<W: Walk>(pub W);

/// One unit of work: `count` further draws of some chains.
#[derive(Serialize, Deserialize)]
pub struct Stretch {
    pub states: Matrix,
    pub seed: Seed,
    pub thin: usize,
    pub count: usize,
    pub draw_length: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Drawn {
    /// In the walk's coordinates, by chain and then by draw.
    pub draws: Vec<f64>,
    pub outcome: Outcome,
}

/// All that a stretch leaves but its draws.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub states: Matrix,
    pub log_densities: Vec<f64>,
    pub evaluations: f64,
}

impl<W: Walk> Work for Walker<W> {
    type Context = W::Context;
    type Unit = Stretch;
    type Output = Drawn;

    fn perform(&self, context: &W::Context, unit: Stretch, run: &Run) -> Result<Drawn> {
        let Stretch { mut states, seed, thin, count, draw_length } = unit;
        let mut draws = vec![0.0; count * states.ncols() * draw_length];
        let segment =
            Segment { states: &mut states, thin, draws: &mut draws, stream: &mut seed.stream() };
        let evaluations = self.0.advance(context, segment, run)?;
        let log_densities = self.0.log_densities(context, &draws, run)?;
        let evaluations = evaluations + log_densities.len() as f64;
        Ok(Drawn { draws, outcome: Outcome { states, log_densities, evaluations } })
    }
}
