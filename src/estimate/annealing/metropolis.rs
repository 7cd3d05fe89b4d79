//! Annealing of any body by Metropolis steps, one question to the body each.

use serde::{Deserialize, Serialize};

use super::paths::Path;
use super::schedule::{Knot, Schedule, fluctuation, knots};
use crate::density::Target;
use crate::estimate::Method;
use crate::estimate::driver::{Estimator, Job, Profile, REPLICAS};
use crate::estimate::replicas::Replica;
use crate::numeric::random::{Seed, Stream};
use crate::numeric::weights::Tally;
use crate::walk::metropolis::{adapted, step_cost};
use crate::{Error, Result, Run};

/// The effective share of the starting Gaussian's draws that must lie inside.
const START_INSIDE: f64 = 0.2;
/// Enough starting draws that a chain rarely lacks one inside.
const MIN_DRAWS: f64 = 24.0;
/// A chain lasts at least this many autocorrelation times; the weights of shorter ones are skewed.
const MIN_RELAXATIONS: f64 = 4.0;
/// Near `β = 0` chains make rare, long excursions into corners. A pilot misses them, so that end
/// gets this much more friction than it shows.
const UNSEEN_FRICTION: f64 = 4.0;
/// They make pilot runs underestimate the variance too, so the final run gets a wider margin.
const MARGIN: f64 = 2.5;
/// The chains of a body that wants large batches.
const BATCHED_CHAINS: usize = 128;
/// The least steps of the pilot at a knot, to settle and again to measure.
const PILOT_STEPS: usize = 10;
/// On the Gaussian path, queries times the variance are never much below this times `dim²`.
const MIN_QUERIES: f64 = 0.1;
/// About the queries of a pilot. A path that meets the goal in fewer needs no rival.
const PILOT_QUERIES: f64 = 1e4;

/// Measures a density on a body whose target is near isotropic position.
#[derive(Serialize, Deserialize)]
pub struct MetropolisAnnealing {
    path: Path,
    first: f64,
    /// Its setting is the log of the step size.
    schedule: Schedule<f64>,
    draws_per_step: f64,
    least_steps: f64,
    /// The chains that move together.
    width: usize,
    /// The questions that tuning put to the body.
    pub queries: f64,
}

impl MetropolisAnnealing {
    /// Tunes the paths that the target allows and keeps the best for a log variance of `variance`.
    pub fn new(target: &Target, variance: f64, seed: Seed, run: &Run) -> Result<Self> {
        let stream = &mut seed.stream();
        if !target.density.is_uniform() || target.body.tracer().is_none() {
            return Self::on_path(target, Path::Gaussian, stream, run);
        }
        let radial = Self::on_path(target, Path::Radial, stream, run)?;
        let at_best = MIN_QUERIES * (target.dim() as f64).powi(2) * step_cost(target);
        let second_pilot = PILOT_QUERIES * step_cost(target);
        if radial.inefficiency() < at_best.max(second_pilot * variance) {
            return Ok(radial);
        }
        let gaussian = Self::on_path(target, Path::Gaussian, stream, run)?;
        let queries = radial.queries + gaussian.queries;
        let best = if radial.inefficiency() < gaussian.inefficiency() { radial } else { gaussian };
        Ok(Self { queries, ..best })
    }

    fn on_path(target: &Target, path: Path, stream: &mut Stream, run: &Run) -> Result<Self> {
        let body = &target.body;
        let batched = body.costs().single_threaded;
        let (count, width, cost) = match path {
            Path::Radial => (16, 1, crate::cost::radial_step(body.costs(), body.dim())),
            Path::Gaussian if batched => (64, BATCHED_CHAINS, step_cost(target)),
            Path::Gaussian => (32, 8, step_cost(target)),
        };
        let mut first = 1.0;
        let mut queries = 0;
        let mut chains = loop {
            let start = path.start(target, first, count, 8, stream, run)?;
            let mut all = Tally::default();
            start.weights.iter().for_each(|weights| all.merge(*weights));
            if path == Path::Radial || all.effective_size() >= START_INSIDE * (8 * count) as f64 {
                break start.chains;
            }
            queries += start.chains.queries();
            first *= if all.effective_size() > 0.0 { 1.3 } else { 2.0 };
            if first > 1e30 {
                return Err(Error::Invalid(
                    "the set is not convex: its mean is not inside it".into(),
                ));
            }
        };

        let mut found = Vec::new();
        let mut size = 0.5 / first.sqrt();
        let mut steps = PILOT_STEPS;
        let mut slowest: f64 = 1.0;
        for beta in knots(first) {
            let mut energies = Vec::with_capacity(count * (steps + 1));
            let mut log_size = 0.0;
            let largest = if path == Path::Radial { 1.0 } else { beta.powf(-0.5) };
            for step in 0..2 * steps {
                size = adapted(size, chains.step(size, beta, stream, run)?, path.acceptance())
                    .min(largest);
                if step >= steps {
                    log_size += size.ln() / steps as f64;
                    energies.extend((0..count).map(|chain| chains.energy(chain)));
                }
            }
            let (variance, time) = fluctuation(&energies, count);
            slowest = slowest.max(time);
            let unseen = 1.0 + UNSEEN_FRICTION * (1.0 - beta.ln_1p() / first.ln_1p()).powi(4);
            found.push(Knot { friction: variance * time * unseen, cost, settings: log_size });
            steps = PILOT_STEPS.max((time / 4.0) as usize).min(4 * steps);
        }
        let schedule = Schedule::new(first, &found);
        let draws_per_step = if path == Path::Radial {
            0.0
        } else {
            schedule.draws_per_step(1.0 / START_INSIDE - 1.0, cost)
        };
        let queries = (queries + chains.queries()) as f64;
        drop(chains);
        let least_steps = schedule.least_steps().max(MIN_RELAXATIONS * slowest);
        Ok(Self { path, first, schedule, draws_per_step, least_steps, width, queries })
    }

    fn inefficiency(&self) -> f64 {
        self.schedule.variance * self.profile().cost
    }
}

impl Estimator for MetropolisAnnealing {
    type Context = Target;

    fn profile(&self) -> Profile {
        let cost = self.schedule.cost * (1.0 + self.draws_per_step);
        let replicas = self.width.max(2 * REPLICAS);
        let plain = Profile::new(Method::Annealing, self.least_steps, cost);
        Profile { replicas, width: self.width, rounding: 1e-13, margin: MARGIN, ..plain }
    }

    fn replicas(
        &self,
        target: &Target,
        Job { seed, effort }: Job,
        run: &Run,
    ) -> Result<Vec<Replica>> {
        let stream = &mut seed.stream();
        let steps = effort as usize;
        let draws = (effort * self.draws_per_step).max(MIN_DRAWS) as usize;
        let start = self.path.start(target, self.first, self.width, draws, stream, run)?;
        let mut chains = start.chains;
        let mut beta = self.first;
        let mut log_values: Vec<f64> = start.weights.iter().map(Tally::log_sum).collect();
        for step in 1..=steps {
            let (next, log_size) = self.schedule.at(step as f64 / steps as f64);
            for (chain, log_value) in log_values.iter_mut().enumerate() {
                *log_value += (beta - next) * chains.energy(chain);
            }
            beta = next;
            chains.step(log_size.exp(), beta, stream, run)?;
        }
        let evaluations = chains.queries() as f64 / self.width as f64;
        Ok(log_values
            .into_iter()
            .map(|log_value| Replica::of_one_weight(log_value, evaluations))
            .collect())
    }
}
