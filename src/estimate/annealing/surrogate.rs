//! Annealing from a Gaussian that is cut to the body, to any density that it stands in for.
//!
//! The path is short, since its length depends on how far the density is from a Gaussian and not on
//! its scale or on the body. Chains start from the walk's own draws of the cut Gaussian.

use serde::{Deserialize, Serialize};

use super::schedule::{Knot, Schedule, Settings, fluctuation, knots};
use crate::density::Target;
use crate::estimate::Method;
use crate::estimate::driver::{Estimator, Job, Profile, REPLICAS};
use crate::estimate::replicas::Replica;
use crate::numeric::random::{Seed, Stream};
use crate::walk::hamiltonian::{Blend, Ensemble, Modes, Pace, Surrogate, trajectory_cost};
use crate::{Matrix, Result, Run};

/// The schedule's level falls from this to 0, while the density's share rises from 0 to 1. Its knots
/// are that much closer at the end, where tails that are heavier than a Gaussian's fill.
const FIRST_LEVEL: f64 = 12.0;
/// A chain is fresh once its squared jumps add up to this for each coordinate. Correlations with its
/// start are then about `exp(-FRESH / 2)`.
const FRESH: f64 = 24.0;
/// The pilot settles at a knot for about this much of that travel, and measures for as much again.
const PILOT_TRAVEL: f64 = 2.0;
const PILOT_STEPS: std::ops::RangeInclusive<usize> = 4..=400;
const MAX_WARM_UP: usize = 100_000;
/// The chains that move together, and those of a target that wants large batches.
const CHAINS: usize = 32;
const BATCHED_CHAINS: usize = 64;
/// A chain lasts at least this many autocorrelation times; the weights of shorter ones are skewed.
const MIN_RELAXATIONS: f64 = 4.0;
/// Rare excursions make pilot runs underestimate the variance.
const MARGIN: f64 = 2.0;

impl Settings for Pace {
    fn towards(self, other: Self, share: f64) -> Self {
        Pace::towards(self, other, share)
    }
}

/// Measures one part of a target, relative to the integral of its reference over the body.
#[derive(Serialize, Deserialize)]
pub struct SurrogateAnnealing {
    modes: Modes,
    part: usize,
    /// The log of the Gaussian that the path starts from.
    reference: Surrogate,
    /// Points of it, one for each of the chains that move together.
    starts: Matrix,
    start_pace: Pace,
    /// The trajectories in which a chain forgets those.
    warm_up: usize,
    schedule: Schedule<Pace>,
    least_steps: f64,
    /// The evaluations of the density that tuning took.
    pub evaluations: f64,
}

fn blend(level: f64) -> Blend {
    Blend::between(1.0 - level / FIRST_LEVEL)
}

/// The mean squared jump of a coordinate, added up over all moves.
fn travel(chains: &Ensemble) -> f64 {
    chains.squared_jumps / chains.points.len() as f64
}

impl SurrogateAnnealing {
    /// `points` are in the part's round coordinates, and so is `reference`.
    pub fn new(
        target: &Target,
        (modes, part): (&Modes, usize),
        reference: Surrogate,
        points: &Matrix,
        seed: Seed,
        run: &Run,
    ) -> Result<Self> {
        let stream = &mut seed.stream();
        let view = modes.part(part, target, run)?;
        let mode = &modes.0[part];
        let table = mode.table.as_ref();
        let width = if view.is_single_threaded() { BATCHED_CHAINS } else { CHAINS };

        let body = Target::uniform(view.body.clone());
        let mut chains =
            Ensemble::new(&body, &reference, table, points.columns(0, width).into_owned(), run)?;
        let mut start_pace = Pace::FIRST;
        let mut warm_up = 0;
        while travel(&chains) < FRESH && warm_up < MAX_WARM_UP {
            start_pace =
                start_pace.adapted(chains.step(start_pace, blend(FIRST_LEVEL), stream, run)?);
            warm_up += 1;
        }
        let starts = chains.points.clone();
        drop(chains);

        // The density's own points, since it may be zero at the others.
        let mut chains =
            Ensemble::new(&view, &reference, table, points.columns(0, width).into_owned(), run)?;
        let mut pace = mode.pace;
        let mut found = Vec::new();
        let mut slowest: f64 = 1.0;
        for level in knots(FIRST_LEVEL).collect::<Vec<_>>().into_iter().rev() {
            // The walk must keep out of where the density is zero, as it does just after the start.
            let blend = blend(level.min(0.99 * FIRST_LEVEL));
            let energies = pilot(&mut chains, &mut pace, blend, stream, run)?;
            let (variance, time) = fluctuation(&energies, width);
            slowest = slowest.max(time);
            let friction = variance * time / FIRST_LEVEL.powi(2);
            found.push(Knot { friction, cost: trajectory_cost(&view, pace), settings: pace });
        }
        found.reverse();
        let schedule = Schedule::new(FIRST_LEVEL, &found);
        let least_steps = schedule.least_steps().max(MIN_RELAXATIONS * slowest);
        let evaluations = chains.evaluations as f64;
        drop(chains);
        let modes = modes.clone();
        Ok(Self {
            modes,
            part,
            reference,
            starts,
            start_pace,
            warm_up,
            schedule,
            least_steps,
            evaluations,
        })
    }
}

/// Settles the chains and their pace on the blend. Returns each one's excess after each later step.
fn pilot(
    chains: &mut Ensemble,
    pace: &mut Pace,
    blend: Blend,
    stream: &mut Stream,
    run: &Run,
) -> Result<Vec<f64>> {
    let far_enough = travel(chains) + PILOT_TRAVEL;
    let mut steps = 0;
    while steps < *PILOT_STEPS.start()
        || (travel(chains) < far_enough && steps < *PILOT_STEPS.end())
    {
        *pace = pace.adapted(chains.step(*pace, blend, stream, run)?);
        steps += 1;
    }
    let mut energies = Vec::new();
    for _ in 0..steps {
        *pace = pace.adapted(chains.step(*pace, blend, stream, run)?);
        energies.extend((0..chains.points.ncols()).map(|chain| chains.excess(chain)));
    }
    Ok(energies)
}

impl Estimator for SurrogateAnnealing {
    type Context = Target;

    fn profile(&self) -> Profile {
        let width = self.starts.ncols();
        let plain = Profile::new(Method::Annealing, self.least_steps, self.schedule.cost);
        Profile {
            replicas: 2 * REPLICAS.max(width),
            width,
            rounding: 1e-12,
            margin: MARGIN,
            ..plain
        }
    }

    fn replicas(
        &self,
        target: &Target,
        Job { seed, effort }: Job,
        run: &Run,
    ) -> Result<Vec<Replica>> {
        let stream = &mut seed.stream();
        let view = self.modes.part(self.part, target, run)?;
        let table = self.modes.0[self.part].table.as_ref();
        let body = Target::uniform(view.body.clone());
        let mut chains = Ensemble::new(&body, &self.reference, table, self.starts.clone(), run)?;
        for _ in 0..self.warm_up {
            chains.step(self.start_pace, blend(FIRST_LEVEL), stream, run)?;
        }
        let mut chains = Ensemble::new(&view, &self.reference, table, chains.points, run)?;
        let mut log_values = vec![0.0; self.starts.ncols()];
        let mut level = FIRST_LEVEL;
        let steps = effort as usize;
        for step in 1..=steps {
            let (next, pace) = self.schedule.at(step as f64 / steps as f64);
            for (chain, log_value) in log_values.iter_mut().enumerate() {
                *log_value += (level - next) / FIRST_LEVEL * chains.excess(chain);
            }
            level = next;
            chains.step(pace, blend(level), stream, run)?;
        }
        let evaluations = chains.evaluations as f64 / log_values.len() as f64;
        Ok(log_values
            .into_iter()
            .map(|log_value| Replica::of_one_weight(log_value, evaluations))
            .collect())
    }
}
