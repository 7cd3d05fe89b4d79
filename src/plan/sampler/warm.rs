//! Any walk as a sampler: tuned once, with warm chains kept for later calls.

use super::Sampler;
use crate::density::Target;
use crate::numeric::map::Map;
use crate::walk::Walk;
use crate::walk::chains::{Chains, Progress, Report, Request};
use crate::walk::walker::Walker;
use crate::{Matrix, Result, Run};

/// The chains that tune a walk which moves one chain at a time.
pub const PILOT_CHAINS: usize = 4;

/// A call gets one chain for that many draws, within those numbers of chains. But it gets no more than
/// leave each chain that length, or than [`PILOT_CHAINS`] if they do not.
#[derive(Clone, Copy)]
struct Spread {
    draws: usize,
    least: usize,
    most: usize,
    length: Option<usize>,
}

pub struct Warm<W: Walk> {
    name: &'static str,
    chains: Chains<W>,
    context: W::Context,
    start: Progress,
    spread: Spread,
    /// The verdict of the pilot, if there was one.
    pub mixes: Option<bool>,
    /// The body wants all chains in one call, on the calling thread.
    is_vectorized: bool,
}

impl<W: Walk<Context: Send> + 'static> Warm<W> {
    /// `output` leads from the walk's coordinates to the user's.
    pub fn new(
        name: &'static str,
        walk: W,
        context: W::Context,
        states: Matrix,
        thin: usize,
        output: Map,
    ) -> Self {
        let chains = Chains { walker: Walker(walk), frame: output, is_projective: false, width: 1 };
        let start = Progress::new(states, thin.max(1));
        let spread = Spread { draws: 1000, least: 4, most: 16, length: None };
        Self { name, chains, context, start, spread, mixes: None, is_vectorized: false }
    }

    /// Moves that many chains together, at the cost of one.
    pub fn in_lanes(mut self, width: usize) -> Self {
        self.chains.width = width;
        self.spread = Spread { draws: 64, least: 2 * width, most: 16 * width, length: Some(16) };
        self
    }

    pub fn tune(&mut self, run: &Run) -> Result<()> {
        self.tune_below(f64::INFINITY, run)
    }

    /// Gives up, as not mixing, once a draw would cost more than a rival's.
    pub fn tune_below(&mut self, rival_cost: f64, run: &Run) -> Result<()> {
        // The shift could round away a far body's whole spread, and with it any sign of drift.
        let shift = self.chains.frame.shift().clone();
        if !self.chains.is_projective {
            self.chains.frame.shift_mut().fill(0.0);
        }
        self.mixes = Some(self.chains.tune(&self.context, &mut self.start, rival_cost, run)?);
        *self.chains.frame.shift_mut() = shift;
        Ok(())
    }

    pub fn tuned(mut self, run: &Run) -> Result<Box<dyn Sampler>> {
        self.tune(run)?;
        Ok(Box::new(self))
    }

    pub fn walk(&self) -> &W {
        &self.chains.walker.0
    }

    /// The rough cost of a draw, in nanoseconds.
    pub fn cost(&self) -> f64 {
        self.start.thin as f64 * self.walk().cost(&self.context)
    }
}

impl<W: Walk<Context = Target>> Warm<W> {
    /// Moves the chains in groups of that width, or all together if the body wants that.
    pub fn in_groups(mut self, width: usize) -> Self {
        self.is_vectorized = self.context.is_single_threaded();
        self.chains.width = if self.is_vectorized { 1024 } else { width };
        self.spread = match self.is_vectorized {
            true => Spread { draws: 16, least: 16, most: 256, length: None },
            false => Spread {
                draws: 1000,
                least: (2 * width).max(4),
                most: (2 * width).max(16),
                length: None,
            },
        };
        self.chains.is_projective = self.context.is_on_cone();
        self
    }
}

impl<W: Walk<Context: Send>> Sampler for Warm<W> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn chains_for(&self, points: usize) -> usize {
        let chains = (points / self.spread.draws).clamp(self.spread.least, self.spread.most);
        // A power of two divides evenly among most numbers of cores.
        let even = |chains: usize| -> usize { 1 << chains.ilog2() };
        let long_enough =
            self.spread.length.map_or(points, |length| even((points / length).max(PILOT_CHAINS)));
        even(chains).min(long_enough).min(points)
    }

    fn sample(&self, request: Request, out: &mut [f64], run: &Run) -> Result<Report> {
        let run = if self.is_vectorized { run.single_threaded() } else { run.clone() };
        let is_tuned = self.mixes.is_some();
        // The pilot has thinned as far as is any use.
        let given_up = (self.mixes == Some(false)).then_some(self.start.thin);
        let request = Request { thin: request.thin.or(given_up), ..request };
        let report =
            self.chains.sample(&self.context, &self.start, is_tuned, request, out, &run)?;
        Ok(Report { mixed: report.mixed && self.mixes != Some(false), ..report })
    }
}
