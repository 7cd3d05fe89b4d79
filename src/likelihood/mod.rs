//! Smooth log likelihoods of a batch of boxes: cuts it into chunks for threads or an executor.
//!
//! The chunks depend on the inputs alone and are added up in order, so no bit depends on the workers.

mod chunk;
mod conditional;
mod dense;
mod density;
mod inputs;
mod integral;
mod outputs;
mod reduction;
mod slopes;
mod valid;

use std::sync::{Mutex, PoisonError};

pub use inputs::{Inputs, Source};
use outputs::Collector;
pub use outputs::{Outputs, Unconverged};
use serde::{Deserialize, Serialize};
pub use slopes::PARTS;

use self::chunk::{Chunk, Found};
use crate::boxes::Broadcast;
use crate::cost;
use crate::numeric::random::Seed;
use crate::run::Work;
use crate::{Error, Result, Run};

/// The numbers that the reduced covariances of a chunk may take.
const CHUNK_ENTRIES: usize = 1 << 22;
/// The numbers that the chunks which are at an executor together may take.
const WAVE_ENTRIES: usize = 1 << 25;
/// The rows from which the cost of a batch is estimated.
const SAMPLED_ROWS: usize = 32;

/// What the rows of a likelihood share.
#[derive(Serialize, Deserialize)]
pub struct Likelihood {
    /// The most points that a row gets; by default as many as it needs.
    points: Option<f64>,
    /// Row `i` draws from child `i` of this.
    seed: Seed,
    /// Whether an invalid row gets NaN, and is no error.
    allows_invalid: bool,
    /// For each input, whether its gradient or its scores are wanted.
    wants_slopes: [bool; PARTS],
    wants_scores: [bool; PARTS],
    /// Whether the covariance is known to be one, and exactly symmetric.
    is_cov_checked: bool,
}

/// How a batch is cut.
struct Plan {
    rows_at_once: usize,
    /// In nanoseconds.
    row_cost: f64,
}

impl Likelihood {
    /// Row `i` uses the `i`th child of the seed.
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
        let mut checked = valid::Covariance::default();
        // Rebound, so that it can borrow the checked covariance.
        let mut inputs = inputs;
        if inputs.cov.pieces.is_shared() {
            match checked.read(inputs.cov.pieces.data, inputs.mean.pieces.length, run) {
                Ok(()) => {
                    inputs.cov.pieces.data = checked.matrix.as_slice();
                    self.is_cov_checked = true;
                }
                // Each chunk then finds its rows invalid.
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
        let Plan { rows_at_once, row_cost } = self.plan(count, inputs);
        let chunk = |first: usize| Chunk::new(inputs, first, rows_at_once.min(count - first));
        let mut firsts = (0..count).step_by(rows_at_once);
        let total_cost = count as f64 * row_cost;
        if run.has_executor() {
            while firsts.len() > 0 {
                let (mut wave, mut entries) = (Vec::new(), 0);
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
        // Rows too few to occupy the threads are done in turn, each on all of them.
        if firsts.len() == 1 || (rows_at_once == 1 && count < run.threads()) {
            return firsts.try_for_each(|first| collector.add(chunk(first).evaluate(self, run)?));
        }
        let collector = Mutex::new(collector);
        let evaluate = |first: usize, run: &Run| {
            let found = chunk(first).evaluate(self, run)?;
            collector.lock().unwrap_or_else(PoisonError::into_inner).add(found)
        };
        run.map(firsts.collect(), total_cost, evaluate).map(drop)
    }

    /// Looks only at which limits are finite or observed, so it is the same for nearby inputs.
    fn plan(&self, count: usize, inputs: &Inputs<Source>) -> Plan {
        if count == 1 {
            return Plan { rows_at_once: 1, row_cost: cost::UNIT };
        }
        let sampled = count.min(SAMPLED_ROWS);
        let dim = inputs.mean.pieces.length as f64;
        let (mut row_cost, mut factor_cost, mut most_limited) = (0.0, 0.0, 1);
        for row in (0..sampled).map(|index| index * count / sampled) {
            let one = inputs.map(|input| Broadcast { data: input.get(row), ..input.pieces });
            let [known, limited] = one.counts(0);
            let used = (known + limited) as f64;
            let width = if inputs.rows.is_some() { dim.max(used) } else { used };
            if limited > 0 {
                row_cost += integral::cost(limited, one.df.data[0].is_finite(), self.points);
            }
            // Beside the integral: reading the row and, for some, a reduction and a check.
            row_cost += cost::reading_a_row(width);
            if inputs.rows.is_some() || known > 0 {
                row_cost += cost::REDUCING_A_ROW;
                factor_cost += cost::product(4.0 * used * width * width);
            }
            if !self.is_cov_checked {
                factor_cost += cost::checking_a_covariance(dim);
            }
            most_limited = most_limited.max(limited);
        }
        (row_cost, factor_cost) = (row_cost / sampled as f64, factor_cost / sampled as f64);
        let mut rows_at_once = (3.0 * cost::UNIT / (row_cost + factor_cost)) as usize;
        if self.is_cov_checked && inputs.rows.as_ref().is_none_or(|rows| rows.pieces.is_shared()) {
            // Rows with one mask share a factorisation, which should be a small part of their work.
            let sharing = (8.0 * factor_cost / row_cost) as usize;
            rows_at_once = rows_at_once.max(sharing.min(count.div_ceil(8)));
        }
        let rows_at_once = rows_at_once.min(CHUNK_ENTRIES / most_limited.pow(2)).max(1);
        Plan { rows_at_once, row_cost: row_cost + factor_cost }
    }
}

impl Work for Likelihood {
    type Context = ();
    type Unit = Chunk<'static>;
    type Output = Found;

    fn perform(&self, _: &(), chunk: Self::Unit, run: &Run) -> Result<Found> {
        chunk.evaluate(self, run)
    }
}
