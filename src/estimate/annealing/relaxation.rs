//! The volume of a sparse polytope, by annealing its equalities from loose to exact.
//!
//! Every variable starts from its own cut exponential `ψ`, of greatest entropy. A basic variable `x` is
//! then tied to the value `y` that the free ones give it, by a Gaussian of deviation `ε = β²`. With `x`
//! integrated out the free variables have the density `Π ψ(free) · Π m(y)`, where `m` is `ψ` blurred by
//! that Gaussian. At `ε = 0` the slopes of all `ψ` cancel, which leaves the polytope's indicator.
//!
//! The free variables keep their spread all along, so the path's length grows with the number of
//! equalities, and not with the dimension.

use serde::{Deserialize, Serialize};

use super::schedule::{Knot, Schedule, knots};
use crate::estimate::Method;
use crate::estimate::driver::{Estimator, Goal, Job, Profile};
use crate::estimate::replicas::Replica;
use crate::numeric::normal::Cut;
use crate::numeric::random::{Seed, Stream, uniform};
use crate::numeric::simd::*;
use crate::numeric::singles::Singles;
use crate::numeric::statistics::mean_and_variance;
use crate::numeric::tilted::Tilted;
use crate::run::Phase;
use crate::walk::tableau::kernel::{Potential, Sweep};
use crate::walk::tableau::{CHAINS, Gauge, MAX_GAUGE, SWEEPS_BETWEEN_LIFTS, Tableau};
use crate::{Error, Result, Run, cost};

/// Above this `ε` a move is absorbed by the gap `y - x`, and below it by `x`.
const LOOSE: f64 = 0.6;
/// One sweep in this many draws its moves, and the others are overrelaxed.
const PERIOD: usize = 2;
/// The first `ε²`, as a multiple of the mean of `|y|²`. The first weights then vary by less than 0.1.
const FIRST_LOOSENESS: f64 = 10.0;
/// Nanoseconds: twenty minutes of one core, which is ample for a model of human metabolism.
const WORK_LIMIT: f64 = 1200e9;
const PILOT_GROUPS: usize = 2;
/// The pilot's steps from one knot to the next.
const PILOT_STEPS: usize = 32;

#[derive(Serialize, Deserialize)]
struct Ties {
    tableau: Tableau,
    /// Of each place's `ψ`.
    slopes: Vec<f64>,
    /// Of one step of all chains.
    cost: f64,
    /// The free variables' `ψ`, and the Gaussians of the gaps.
    potential: Potential,
}

#[derive(Serialize, Deserialize)]
pub struct Relaxation {
    ties: Ties,
    /// Of all bounds, since the tableau may lack those that seem far.
    gauge: Gauge,
    /// The log mass of the free variables' `ψ`, in the caller's measure.
    log_start: f64,
    first: f64,
    schedule: Schedule<f64>,
}

impl Relaxation {
    /// The tableau is about the means of greatest entropy, in units of those deviations. The result is
    /// multiplied by `exp(log_factor)`.
    pub fn new(
        tableau: Tableau,
        gauge: Gauge,
        log_factor: f64,
        seed: Seed,
        run: &Run,
    ) -> Result<Self> {
        let ties = Ties::new(tableau);
        let free = (ties.tableau.basics()..ties.slopes.len()).map(|place| {
            ties.tilted(place).log_integral() + ties.tableau.tracked[place].weight.ln()
        });
        let log_start = log_factor + free.sum::<f64>();
        if !log_start.is_finite() {
            return Err(Error::too_skewed());
        }
        let columns = &ties.tableau.columns;
        let rates = (0..columns.count()).flat_map(|index| columns.column(index));
        let first =
            (FIRST_LOOSENESS * rates.map(|e| f64::from(e.rate).powi(2)).sum::<f64>()).powf(0.25);

        run.report(Phase::new("tuning", 0, "rounds"));
        let betas: Vec<f64> = knots(first).collect();
        let work = (PILOT_GROUPS * PILOT_STEPS * betas.len()) as f64 * ties.cost;
        let pilots = run.map((0..PILOT_GROUPS).collect(), work, |group, run| {
            ties.pilot(&betas, &mut seed.child(group).stream(), run)
        })?;
        let friction = |gap: usize| {
            let sums = pilots.iter().flat_map(|pilot| pilot[gap]);
            mean_and_variance(sums).1 * PILOT_STEPS as f64 / (betas[gap] - betas[gap + 1]).powi(2)
        };
        let knot = |index: usize| {
            let sides = [index.saturating_sub(1), index.min(betas.len() - 2)];
            let friction = (friction(sides[0]) * friction(sides[1])).sqrt();
            Knot { friction, cost: ties.cost / CHAINS as f64, settings: 0.0 }
        };
        let schedule = Schedule::new(first, &(0..betas.len()).map(knot).collect::<Vec<_>>());
        Ok(Self { ties, gauge, log_start, first, schedule })
    }

    /// The variance of the log value times the nanoseconds spent, to be divided by
    /// [`Goal::variance`].
    pub fn inefficiency(&self, goal: Goal) -> f64 {
        self.schedule.variance * self.schedule.cost * self.profile().evenness_overhead(goal)
    }
}

impl Estimator for Relaxation {
    type Context = ();

    fn profile(&self) -> Profile {
        let profile =
            Profile::new(Method::Annealing, self.schedule.least_steps(), self.schedule.cost);
        Profile { width: CHAINS, work_limit: WORK_LIMIT, ..profile.lognormal() }
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let stream = &mut seed.stream();
        let steps = effort as usize;
        let mut chains = Chains::new(&self.ties, self.first, stream);
        let betas = (1..steps).map(|step| {
            run.report_from_unit(Phase::new("annealing", step, "steps").of(steps));
            self.schedule.at(step as f64 / steps as f64).0
        });
        chains.anneal(betas.chain([0.0]), stream, run)?;
        let mut offsets = self.ties.tableau.offsets();
        self.ties.tableau.lift(&chains.state, &mut offsets);
        for (log_weight, gauge) in
            chains.log_weights.iter_mut().zip(self.gauge.beyond_one(&offsets))
        {
            if log_weight.is_nan() {
                return Err(Error::too_skewed());
            } else if gauge > MAX_GAUGE {
                *log_weight = f64::NEG_INFINITY;
            }
        }
        let moves = (steps * self.ties.tableau.columns.count()) as f64;
        let replica = |log: f64| Replica::of_one_weight(self.log_start + log, moves);
        Ok(chains.log_weights.map(replica).to_vec())
    }
}

impl Ties {
    /// The free variables' slopes follow from the basic ones', so that all cancel exactly.
    fn new(tableau: Tableau) -> Self {
        let basics = tableau.basics();
        let mut slopes: Vec<f64> =
            tableau.tracked[..basics].iter().map(|t| Tilted::centered(t.bounds).slope).collect();
        for index in 0..tableau.columns.count() {
            let (_, entries) = tableau.columns.column(index).split_last().expect("it has its own");
            slopes.push(
                -entries.iter().map(|e| f64::from(e.rate) * slopes[e.place as usize]).sum::<f64>(),
            );
        }
        let precisions = (0..slopes.len()).map(|place| f32::from(place < basics)).collect();
        let free = slopes[basics..].iter().map(|&slope| slope as f32).collect();
        let cost = tableau.columns.cost() + cost::blurring(basics);
        Self {
            potential: Potential::new(&tableau.columns, free, precisions),
            tableau,
            slopes,
            cost,
        }
    }

    fn tilted(&self, place: usize) -> Tilted {
        Tilted { slope: self.slopes[place], ends: self.tableau.tracked[place].bounds }
    }

    /// What each chain's log weight gains from each knot to the next.
    fn pilot(&self, betas: &[f64], stream: &mut Stream, run: &Run) -> Result<Vec<[f64; CHAINS]>> {
        let mut chains = Chains::new(self, betas[0], stream);
        let gain = |ends: &[f64]| {
            // The last step of all can lose a chain, which says nothing of the friction.
            let last = ends[1].max(ends[0] / PILOT_STEPS as f64);
            let beta = |step: usize| ends[0] + (last - ends[0]) * step as f64 / PILOT_STEPS as f64;
            chains.log_weights = [0.0; CHAINS];
            chains.anneal((1..=PILOT_STEPS).map(beta), stream, run)?;
            Ok(chains.log_weights)
        };
        betas.windows(2).map(gain).collect()
    }
}

struct Chains<'a> {
    ties: &'a Ties,
    /// A basic place holds the part of `y` that absorbs the moves, and `held` the rest.
    state: Singles,
    held: Singles,
    looseness: f64,
    log_weights: [f64; CHAINS],
    steps: usize,
}

impl<'a> Chains<'a> {
    /// Draws the free variables, and ties them at that `β`.
    fn new(ties: &'a Ties, beta: f64, stream: &mut Stream) -> Self {
        let tableau = &ties.tableau;
        let mut state = tableau.state();
        for (place, lanes) in
            state.as_chunks_mut::<CHAINS>().0.iter_mut().enumerate().skip(tableau.basics())
        {
            lanes.fill_with(|| ties.tilted(place).quantile(uniform(stream)) as f32);
        }
        let held = Singles::zeros(tableau.basics() * CHAINS);
        let mut chains = Self {
            ties,
            state,
            held,
            looseness: f64::INFINITY,
            log_weights: [0.0; CHAINS],
            steps: 0,
        };
        chains.lift(&mut tableau.offsets());
        vectorized!(simd => tighten(simd, &mut chains, beta * beta, stream));
        chains
    }

    fn anneal(
        &mut self,
        betas: impl Iterator<Item = f64>,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<()> {
        let mut offsets = self.ties.tableau.offsets();
        let mut pacer = run.pacer(self.ties.cost);
        for beta in betas {
            pacer.tick()?;
            vectorized!(simd => wander(simd, self, stream));
            if self.steps.is_multiple_of(SWEEPS_BETWEEN_LIFTS) {
                vectorized!(_simd => self.lift(&mut offsets));
            }
            vectorized!(simd => tighten(simd, self, beta * beta, stream));
        }
        Ok(())
    }

    #[inline(always)]
    fn lift(&mut self, offsets: &mut [[f64; CHAINS]]) {
        self.ties.tableau.lift(&self.state, offsets);
        self.ties.tableau.round(offsets, &mut self.state);
        self.held.fill(0.0);
    }
}

#[simd]
fn wander<S: Simd>(simd: S, chains: &mut Chains, stream: &mut Stream) {
    let Ties { tableau, potential, .. } = chains.ties;
    chains.steps += 1;
    let is_overrelaxed = !chains.steps.is_multiple_of(PERIOD);
    let sweep = Sweep { columns: &tableau.columns, potential: None, is_overrelaxed };
    if chains.looseness > LOOSE {
        let potential = Some((potential, chains.looseness.powi(-2) as f32));
        Sweep { potential, ..sweep }.perform::<S, false, true>(simd, &mut chains.state, stream);
    } else {
        sweep.perform::<S, true, false>(simd, &mut chains.state, stream);
    }
}

/// Weighs the change to that `ε`, and draws each `x` given its `y`.
///
/// `m(y) = exp(s y + s² ε² / 2) · P(y + s ε² + ε Z is within the bounds)`, for the slope `s`.
#[simd]
fn tighten<S: Simd>(simd: S, chains: &mut Chains, looseness: f64, stream: &mut Stream) {
    let before = std::mem::replace(&mut chains.looseness, looseness);
    let zero = Lanes::splat(simd, 0.0);
    let mut gains = [zero; CHAINS / LANES];
    let pairs = chains
        .state
        .as_chunks_mut::<CHAINS>()
        .0
        .iter_mut()
        .zip(chains.held.as_chunks_mut::<CHAINS>().0);
    for (place, (moving, held)) in pairs.enumerate() {
        let tilted = chains.ties.tilted(place);
        for (group, gain) in gains.iter_mut().enumerate() {
            let lanes = group * LANES;
            let mut values = [0.0; LANES];
            let mut shares = [0.0; LANES];
            for lane in 0..LANES {
                values[lane] = f64::from(moving[lanes + lane]) + f64::from(held[lanes + lane]);
                shares[lane] = uniform(stream);
            }
            let y = Lanes::from_slice(simd, &values);
            let shares = Lanes::from_slice(simd, &shares);
            *gain -= match before.is_finite() {
                true => blurred(tilted, y, before, shares).0,
                false => -y * tilted.slope,
            };
            if looseness == 0.0 {
                let is_inside = y.simd_ge(tilted.ends[0]) & y.simd_le(tilted.ends[1]);
                *gain = is_inside.select(*gain, zero - f64::INFINITY);
                continue;
            }
            let (log_mass, gap) = blurred(tilted, y, looseness, shares);
            *gain += log_mass;
            let (absorbing, rest) = if looseness > LOOSE { (gap, y - gap) } else { (y - gap, gap) };
            for lane in 0..LANES {
                moving[lanes + lane] = absorbing[lane] as f32;
                held[lanes + lane] = rest[lane] as f32;
            }
        }
    }
    for (weights, gain) in chains.log_weights.as_chunks_mut::<LANES>().0.iter_mut().zip(gains) {
        (Lanes::from_slice(simd, weights) + gain).store_slice(weights);
    }
}

/// `ln m(y) - s y`, and the gap `y - x` that has that share of the mass on one side.
#[inline(always)]
fn blurred<S: Simd>(
    tilted: Tilted,
    y: Lanes<S>,
    looseness: f64,
    shares: Lanes<S>,
) -> (Lanes<S>, Lanes<S>) {
    let Tilted { slope, ends: [lower, upper] } = tilted;
    let drift = slope * looseness;
    let standard = y.mul_add(-looseness.recip(), -drift);
    let width = Lanes::splat(y.simd, (upper - lower) / looseness);
    let cut =
        Cut::between(standard + lower / looseness, standard + upper / looseness, width, shares);
    (cut.log_mass() + 0.5 * drift * drift, (cut.point + drift) * -looseness)
}
