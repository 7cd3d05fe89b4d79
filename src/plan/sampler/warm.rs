//! Any walk as a sampler: tuned once, with warm chains kept for later calls.

use super::Sampler;
use crate::density::Target;
use crate::numeric::map::Map;
use crate::walk::Walk;
use crate::walk::chains::{Chains, Progress, Report, Request};
use crate::{Matrix, Result, Run};

/// The chains that tune a walk which moves one chain at a time.
pub const PILOT_CHAINS: usize = 4;

pub struct Warm<W: Walk> {
    name: &'static str,
    chains: Chains<W>,
    context: W::Context,
    start: Progress,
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
        let chains = Chains { walk, frame: output, is_projective: false, width: 1 };
        let start = Progress { states, thin: thin.max(1), evaluations: 0.0 };
        Self { name, chains, context, start, mixes: None, is_vectorized: false }
    }

    pub fn tune(&mut self, run: &Run) -> Result<()> {
        // The shift could round away a far body's whole spread, and with it any sign of drift.
        let shift = self.chains.frame.shift().clone();
        if !self.chains.is_projective {
            self.chains.frame.shift_mut().fill(0.0);
        }
        self.mixes = Some(self.chains.tune(&self.context, &mut self.start, run)?);
        *self.chains.frame.shift_mut() = shift;
        Ok(())
    }

    pub fn tuned(mut self, run: &Run) -> Result<Box<dyn Sampler>> {
        self.tune(run)?;
        Ok(Box::new(self))
    }

    /// The rough cost of a draw, in nanoseconds.
    pub fn cost(&self) -> f64 {
        self.start.thin as f64 * self.chains.walk.cost(&self.context)
    }
}

impl<W: Walk<Context = Target>> Warm<W> {
    /// Moves the chains in groups of that width, or all together if the body wants that.
    pub fn in_groups(mut self, width: usize) -> Self {
        self.is_vectorized = self.context.body.costs().single_threaded;
        self.chains.width = if self.is_vectorized { 1024 } else { width };
        self.chains.is_projective = self.context.is_on_cone();
        self
    }
}

impl<W: Walk<Context: Send>> Sampler for Warm<W> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn chains_for(&self, points: usize) -> usize {
        let chains = if self.is_vectorized {
            (points / 16).clamp(16, 256)
        } else {
            (points / 1000).clamp(4, 16).max(2 * self.chains.width)
        };
        // A power of two divides evenly among most numbers of cores.
        (1 << chains.ilog2()).min(points)
    }

    fn sample(&self, request: Request, out: &mut [f64], run: &Run) -> Result<Report> {
        let run = if self.is_vectorized { run.single_threaded() } else { run.clone() };
        let is_tuned = self.mixes.is_some();
        let report =
            self.chains.sample(&self.context, &self.start, is_tuned, request, out, &run)?;
        Ok(Report { mixed: report.mixed && self.mixes != Some(false), ..report })
    }
}
