//! The pilot that chooses a guided proposal's order, tempering and resampling.
//!
//! Its points are never part of a result, so choosing by them biases nothing.

use super::driver::{Estimator, Goal, estimate};
use super::sequential::Sequential;
use crate::body::Polytope;
use crate::cost;
use crate::estimate::{Estimate, Method};
use crate::numeric::lattice::Lattice;
use crate::numeric::random::Seed;
use crate::numeric::statistics::mean_and_variance;
use crate::numeric::weights::Tally;
use crate::rounding::propagation::Prior;
use crate::sequential::guide::Guide;
use crate::sequential::integrator::{Integrator, Pass};
use crate::sequential::layers::Layers;
use crate::{Result, Run};

/// The shares of the sites' precision to try, in turn; a flat prior needs some. The first is for
/// samplers only: its rare large weights skew the replicas of an estimate, whose intervals then
/// cover too little.
const GAUSSIAN_SHARES: [f64; 5] = [0.85, 0.55, 0.33, 0.17, 0.0];
const FLAT_SHARES: [f64; 4] = [0.85, 0.7, 0.55, 0.4];
/// With no more stages than this one direction can make up the variance, and its skew then shows
/// even at the second share.
const FEW_STAGES: usize = 24;
/// Without a pilot: the share that gave the least error on probits and lopsided boxes of up to that
/// many stages. Larger boxes may need resampling, and their pilots cost little beside their runs.
const SHARES_BY_RULE: [(usize, f64); 3] = [(12, 0.2), (FEW_STAGES, 0.33), (64, 0.45)];
/// Fewer and larger lattices halve the time. Lopsided square boxes still cover 98% with these.
const REPLICAS_BY_RULE: usize = 16;
/// A lower share is taken if its variance is within this factor of the best: a pilot is too short
/// to see the rare huge weights that high shares have.
const CAUTION: f64 = 1.5;
/// Genz's order suits lattices well, so another must cut the variance to this share of his.
const CLEARLY_BETTER: f64 = 0.85;
/// Weights with a smaller relative variance than this are not worth a second try.
const EVEN: f64 = 0.01;
/// A refit that takes this many nanoseconds is worth saving.
const EXPENSIVE_REFIT: f64 = 1e6;
/// Terms of up to this size may cancel in a log weight without harm.
const HARMLESS_CANCELLATION: f64 = 1e5;
/// Resampling pays from this relative variance of a weight.
const RESAMPLE_FROM: f64 = 1.5;
/// The points of one pass of a pilot.
const PASS_POINTS: f64 = 256.0;
/// Those of a second pilot, and the share of its rival's run that it may cost.
const SECOND_PASS_POINTS: f64 = 2048.0;
const SECOND_SHARE: f64 = 0.15;
/// Passes that resample count only as wholes, and this many give a rough variance.
const RESAMPLED_PASSES: usize = 6;
const MAX_PASSES: f64 = 32.0;
/// One step of tuning may cost this share of the run that it prepares.
const STEP_SHARE: f64 = 0.04;
/// Weights have collapsed if a typical pass of a first pilot is at some point worth fewer points than this.
const LEAST_SURVIVORS: f64 = 12.0;

/// A guided integrator, and what its pilot saw.
pub struct Tuned {
    /// The guide, perhaps in a new order.
    pub guide: Guide,
    /// The share of the sites' precision that the integrator uses.
    pub tempering: f64,
    /// The estimator.
    pub estimator: Sequential,
    /// The relative variance of one point; infinite if the weights collapsed, since a sample
    /// variance then says nothing.
    pub variance: f64,
    /// The points that the pilot took.
    pub evaluations: f64,
}

/// Tries integrators, all on the same random numbers.
struct Pilot<'a> {
    passes: usize,
    /// The points of one pass.
    size: f64,
    resamples: bool,
    seed: Seed,
    points: f64,
    run: &'a Run,
}

struct Trial {
    share: f64,
    integrator: Integrator,
    /// Of one weight, summed over the resamplings.
    variance: f64,
    /// The same from the spread of whole passes. It is noisy, but it shows the harm that shared
    /// ancestors do after resampling.
    between: f64,
}

impl Pilot<'_> {
    fn build(&mut self, guide: &Guide, share: f64) -> Result<Trial> {
        let proposal = guide.proposal(Some(&*guide.tempered(share, self.run)?));
        self.measure(share, Integrator::new(proposal, self.resamples))
    }

    fn measure(&mut self, share: f64, integrator: Integrator) -> Result<Trial> {
        let lattice = Lattice::at_most(self.size);
        let (size, points) =
            (f64::from(lattice.size), f64::from(lattice.size) * self.passes as f64);
        let passes: Vec<Pass> =
            self.run.map((0..self.passes).collect(), points * integrator.cost(), |pass, run| {
                Ok(integrator.passes(lattice, 1, &mut self.seed.child(pass).stream(), run)?[0])
            })?;
        self.points += points;
        let mean = |of: fn(&Pass) -> f64| mean_and_variance(passes.iter().map(of)).0;
        let mut all = Tally::default();
        passes.iter().for_each(|pass| all.merge(pass.weights));
        let variance = match mean(|pass| pass.bottleneck)
            < LEAST_SURVIVORS * (self.size / PASS_POINTS).sqrt()
        {
            true => f64::INFINITY,
            false if integrator.resamples => mean(|pass| pass.variance),
            false => (points / all.effective_size() - 1.0).max(0.0),
        };
        let between = size * mean_and_variance(passes.iter().map(|pass| pass.weights.log_sum())).1;
        Ok(Trial { share, integrator, variance, between })
    }
}

impl Tuned {
    /// Tunes for the goal, at a small share of what reaching it will cost.
    pub fn for_estimate(guide: Guide, goal: Goal, run: &Run) -> Result<Self> {
        Self::new(guide, goal, true, run)
    }

    /// A sampler, unlike an estimate, cannot resample and has no error bar to protect.
    pub fn for_sampler(guide: Guide, run: &Run) -> Result<Self> {
        Self::new(guide, Goal::new(0.01, Seed::PREPARATION.0), false, run)
    }

    fn new(mut guide: Guide, goal: Goal, is_estimate: bool, run: &Run) -> Result<Self> {
        let is_gaussian = matches!(guide.prior, Prior::Gaussian);
        let (rank, rows) = guide.staircase.slabs.normals.shape();
        let refit_cost = cost::refit(rank, rows);
        let skipped = match is_estimate {
            true if is_gaussian && rank <= FEW_STAGES && guide.staircase.factors() == 0 => 2,
            is_estimate => usize::from(is_estimate),
        };
        let shares = &(if is_gaussian { &GAUSSIAN_SHARES[..] } else { &FLAT_SHARES })[skipped..];
        let mut pilot = Pilot {
            passes: 1,
            size: PASS_POINTS,
            resamples: false,
            seed: goal.pilot_seed(),
            points: 0.0,
            run,
        };

        if guide.staircase.factors() > 0 {
            let proposal = guide.proposal(Some(&*guide.tempered(shares[0], run)?));
            let integrator = Integrator::new(proposal, false);
            return Ok(Self::of(
                guide,
                Trial { share: shares[0], integrator, variance: 0.0, between: 0.0 },
                &pilot,
            ));
        }
        if is_gaussian && rows > rank {
            guide = guide.reordered(run)?;
        }
        // A first look shows how much work lies ahead.
        let mut chosen = pilot.build(&guide, shares[0])?;
        let points =
            (chosen.variance.min(1e3) / goal.variance())
                .min(goal.max_evaluations.unwrap_or(f64::INFINITY))
                .min(run.within_share().time_left().map_or(f64::INFINITY, |left| {
                    left.as_nanos() as f64 / chosen.integrator.cost()
                }));
        let allowance = STEP_SHARE * points * chosen.integrator.cost();
        let mut uneven = chosen.variance;
        if is_estimate && guide.drift.is_some() && (RESAMPLE_FROM..f64::INFINITY).contains(&uneven)
        {
            // A Student t's scale can make up the variance, and a lattice removes that part unless it resamples.
            pilot.passes = RESAMPLED_PASSES;
            chosen = pilot.measure(shares[0], chosen.integrator)?;
            uneven = uneven.min(chosen.between);
        }
        pilot.resamples = is_estimate && uneven > RESAMPLE_FROM;
        let least_passes = if pilot.resamples {
            RESAMPLED_PASSES
        } else {
            1 + usize::from(chosen.variance > 5.0 * EVEN)
        };
        pilot.passes =
            ((STEP_SHARE * points / PASS_POINTS).min(MAX_PASSES) as usize).max(least_passes);
        if pilot.passes > 1 {
            chosen = pilot.measure(
                shares[0],
                Integrator { resamples: pilot.resamples, ..chosen.integrator },
            )?;
        }
        let steps = match refit_cost > allowance {
            true if chosen.variance < EVEN => 0,
            true if is_gaussian && guide.drift.is_none() && refit_cost > EXPENSIVE_REFIT => 1,
            _ => shares.len(),
        };
        let mut least = chosen.variance;
        for share in shares.iter().copied().skip(1).take(steps) {
            let trial = pilot.build(&guide, share)?;
            // On a tiny set, weak sites with steep slopes leave weights that are mere rounding.
            let cancels =
                |trial: &Trial| trial.integrator.proposal.cancellation.max(HARMLESS_CANCELLATION);
            if trial.variance.is_infinite() && guide.drift.is_none()
                || trial.variance > CAUTION * least
                || cancels(&trial) > 10.0 * cancels(&chosen)
            {
                break;
            }
            chosen = trial;
            least = least.min(chosen.variance);
        }
        if is_gaussian && rows == rank && 4.0 * refit_cost < allowance {
            let reordered = guide.reordered(run)?;
            let trial = pilot.build(&reordered, chosen.share)?;
            if trial.variance < CLEARLY_BETTER * chosen.variance {
                (guide, chosen) = (reordered, trial);
            }
        }
        chosen.integrator.resamples &= chosen.variance > RESAMPLE_FROM / 2.0;
        Ok(Self::of(guide, chosen, &pilot))
    }

    /// For one of many Gaussian or Student boxes, where a pilot would cost about as much as the run.
    /// Those that a rule cannot tune get one all the same.
    pub fn by_rule(guide: Guide, goal: Goal, run: &Run) -> Result<Self> {
        let (rank, rows) = guide.staircase.slabs.normals.shape();
        let is_plain = rows == rank && guide.staircase.factors() == 0;
        let rule = SHARES_BY_RULE.iter().find(|(most_stages, _)| rank <= *most_stages);
        let Some(&(_, share)) = rule.filter(|_| is_plain) else {
            return Self::new(guide, goal, true, run);
        };
        let proposal = guide.proposal(Some(&*guide.tempered(share, run)?));
        let integrator = Integrator::new(proposal, false).aiming();
        let mut estimator = Sequential::new(integrator, Method::Sequential, Layers::guided(&guide));
        estimator.replicas = REPLICAS_BY_RULE;
        // Only a set with extra rows is ever compared with annealing, by its variance.
        Ok(Self { guide, tempering: share, estimator, variance: 0.0, evaluations: 0.0 })
    }

    fn of(
        guide: Guide,
        Trial { share, integrator, variance, between }: Trial,
        pilot: &Pilot,
    ) -> Self {
        let variance = match integrator.resamples {
            true if between.is_nan() => f64::INFINITY,
            true => variance.max(between / 2.0),
            false => variance,
        };
        let estimator =
            Sequential::new(integrator.aiming(), Method::Sequential, Layers::guided(&guide));
        Self { guide, tempering: share, estimator, variance, evaluations: pilot.points }
    }

    /// Whether this beats a rival of that inefficiency. A small population can collapse where a full
    /// one would not, so a expensive rival is worth a second and larger pilot.
    pub fn beats(self, rival: f64, goal: Goal, run: &Run) -> Result<Option<Self>> {
        if self.inefficiency(goal) < rival {
            return Ok(Some(self));
        }
        let integrator = Integrator::new(self.estimator.integrator.proposal, true);
        let size = f64::from(integrator.lattice(SECOND_PASS_POINTS).size);
        if RESAMPLED_PASSES as f64 * size * integrator.cost()
            > SECOND_SHARE * rival / goal.variance()
        {
            return Ok(None);
        }
        let seed = goal.pilot_seed().child(usize::MAX);
        let mut pilot = Pilot {
            passes: RESAMPLED_PASSES,
            size,
            resamples: true,
            seed,
            points: self.evaluations,
            run,
        };
        let trial = pilot.measure(self.tempering, integrator)?;
        let tuned = Self::of(self.guide, trial, &pilot);
        Ok((tuned.inefficiency(goal) < rival).then_some(tuned))
    }

    /// Runs the estimator.
    pub fn estimate(&self, goal: Goal, run: &Run) -> Result<Estimate> {
        estimate(&self.estimator, &(), goal, self.evaluations, run)
    }

    /// The predicted variance of the log value, times the nanoseconds spent.
    fn inefficiency(&self, goal: Goal) -> f64 {
        self.variance
            * self.estimator.integrator.cost()
            * self.estimator.profile().evenness_overhead(goal)
    }

    /// Whether it is not worth a billiard's pilot to find out which is faster.
    pub fn beats_any_billiard(&self, polytope: &Polytope, goal: Goal) -> bool {
        let (dim, facets) = polytope.normals().shape();
        let bounce = cost::bounce(dim + facets);
        let (pilot, at_best) = (300.0 * dim as f64 * bounce, 0.03 * (dim * dim) as f64 * bounce);
        self.inefficiency(goal) < at_best.max(pilot * goal.variance())
    }
}
