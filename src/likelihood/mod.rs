//! Smooth log likelihoods of a batch of boxes: cuts it into chunks for threads or an executor.
//!
//! A *member* is one box of the batch, with its own pieces of the inputs.
//!
//! The chunks depend on the inputs alone and are added up in order, so no bit depends on the workers.

mod chunk;
mod conditional;

mod chunking;
mod inputs;
mod integral;
mod observed;
mod outputs;
mod reduction;
mod slopes;
mod source;
mod valid;

use std::sync::{Mutex, PoisonError};

pub use inputs::Inputs;
use outputs::Collector;
pub use outputs::{Outputs, Unconverged};
use serde::{Deserialize, Serialize};
pub use slopes::PARTS;
pub use source::Source;

use self::chunk::{Chunk, ChunkResults};
use self::chunking::Chunking;
use crate::numeric::random::Seed;
use crate::run::Work;
use crate::{Error, Result, Run};

/// The numbers that the chunks which are at an executor together may take.
const WAVE_ENTRIES: usize = 1 << 25;

/// What the members of a likelihood share.
#[derive(Serialize, Deserialize)]
pub struct Likelihood {
    /// The most points that a member gets; by default as many as it needs.
    points: Option<f64>,
    /// Member `i` draws from child `i` of this.
    seed: Seed,
    /// Whether an invalid member gets NaN, and is no error.
    allows_invalid: bool,
    /// For each input, whether its gradient or its scores are wanted.
    wants_slopes: [bool; PARTS],
    wants_scores: [bool; PARTS],
    /// Whether the covariance is known to be one, and exactly symmetric.
    is_cov_checked: bool,
}

impl Likelihood {
    /// Member `i` uses the `i`th child of the seed.
    pub fn new(points: Option<f64>, seed: Seed, allows_invalid: bool) -> Self {
        let none = [false; PARTS];
        Self {
            points,
            seed,
            allows_invalid,
            wants_slopes: none,
            wants_scores: none,
            is_cov_checked: false,
        }
    }

    /// Writes the results of a batch of that shape to `out`, whose gradients start at zero.
    pub fn fill(
        mut self,
        shape: &[usize],
        inputs: Inputs<Source>,
        out: Outputs,
        run: &Run,
    ) -> Result<Unconverged> {
        let count = out.log_value.len();
        if count == 0 {
            return Ok(Unconverged::default());
        }
        self.wants_scores = out.scores.each_ref().map(Option::is_some);
        self.wants_slopes =
            std::array::from_fn(|part| self.wants_scores[part] || out.gradient[part].is_some());
        let mut checked = valid::CheckedCovariance::default();
        // Rebound, so that it can borrow the checked covariance.
        let mut inputs = inputs;
        if inputs.cov.pieces.is_shared() {
            match checked.read(inputs.cov.pieces.data, inputs.mean.pieces.length, run) {
                Ok(()) => {
                    inputs.cov.pieces.data = checked.matrix.as_slice();
                    self.is_cov_checked = true;
                }
                // Each chunk then finds its members invalid.
                Err(Error::Invalid(_)) if self.allows_invalid => {}
                Err(error) => return Err(error),
            }
        }
        let mut collector = Collector::new(shape, &inputs, out, self.allows_invalid);
        self.spread(count, &inputs, &mut collector, run)?;
        Ok(collector.unconverged)
    }

    fn spread(
        &self,
        count: usize,
        inputs: &Inputs<Source>,
        collector: &mut Collector,
        run: &Run,
    ) -> Result<()> {
        let Chunking { members_at_once, member_cost } = Chunking::new(self, count, inputs);
        let chunk = |first: usize| Chunk::new(inputs, first, members_at_once.min(count - first));
        let mut firsts = (0..count).step_by(members_at_once);
        let total_cost = count as f64 * member_cost;
        if run.has_executor() {
            while firsts.len() > 0 {
                let mut wave = Vec::new();
                let mut entries = 0;
                while let Some(first) = (entries < WAVE_ENTRIES).then(|| firsts.next()).flatten() {
                    let unit = chunk(first).into_owned();
                    entries += unit.entries(&self.wants_scores);
                    wave.push(unit);
                }
                let found = run.spread(self, &(), wave, total_cost)?;
                found.into_iter().try_for_each(|found| collector.add(found))?;
            }
            return Ok(());
        }
        // Members too few to occupy the threads are done in turn, each on all of them.
        if firsts.len() == 1 || (members_at_once == 1 && count < run.threads()) {
            return firsts.try_for_each(|first| collector.add(chunk(first).evaluate(self, run)?));
        }
        let collector = Mutex::new(collector);
        let evaluate = |first: usize, run: &Run| {
            let found = chunk(first).evaluate(self, run)?;
            collector.lock().unwrap_or_else(PoisonError::into_inner).add(found)
        };
        run.map(firsts.collect(), total_cost, evaluate).map(drop)
    }
}

impl Work for Likelihood {
    type Context = ();
    type Unit = Chunk<'static>;
    type Output = ChunkResults;

    fn perform(&self, _: &(), chunk: Self::Unit, run: &Run) -> Result<ChunkResults> {
        chunk.evaluate(self, run)
    }
}
