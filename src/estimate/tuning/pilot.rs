//! Measures the weights of proposals, all on the same random numbers.

use super::tempered_integrator;
use crate::estimate::driver::Goal;
use crate::numeric::lattice::Lattice;
use crate::numeric::statistics::mean_and_variance;
use crate::numeric::weights::Tally;
use crate::sequential::guide::Guide;
use crate::sequential::integrator::Integrator;
use crate::sequential::resampling::Pass;
use crate::{Result, Run};

/// The points of one pass of a first pilot.
pub const PASS_POINTS: f64 = 256.0;
/// Passes that resample count only as wholes, and this many give a rough variance.
pub const RESAMPLED_PASSES: usize = 6;
/// Weights have collapsed if the mean pass is at some stage worth fewer points than this. For
/// passes of another size it is multiplied by `√(size / PASS_POINTS)`.
const MIN_EFFECTIVE_SIZE: f64 = 12.0;

/// What a pilot found of one integrator. Variances are of one point, relative to the squared mean.
#[derive(Clone, Copy, Debug)]
pub struct Findings {
    /// That of the weights, summed over the resamplings. It is infinite if they collapsed, since a
    /// sample variance then says nothing.
    pub variance: f64,
    /// The same from the spread of whole passes; NaN after one pass. It is noisy, but it shows what
    /// the lattice gains, and what common ancestors lose after resampling.
    pub variance_by_passes: f64,
    /// The size of the terms that cancel in a log weight.
    pub cancellation: f64,
}

/// An integrator that a pilot has run.
pub struct Trial {
    pub tempering: f64,
    pub integrator: Integrator,
    pub findings: Findings,
}

/// How each trial is run, and what all have taken.
pub struct Pilot<'a> {
    /// The passes of a trial.
    pub passes: usize,
    /// Whether they resample.
    pub resamples: bool,
    /// The points of all trials so far.
    pub evaluations: f64,
    pass_points: f64,
    /// That of the run which it prepares.
    goal: Goal,
    run: &'a Run,
}

impl<'a> Pilot<'a> {
    /// A pilot that does not resample.
    pub fn new(passes: usize, pass_points: f64, goal: Goal, run: &'a Run) -> Self {
        Self { passes, resamples: false, evaluations: 0.0, pass_points, goal, run }
    }

    /// Builds the guide's integrator with that tempering, and runs it.
    pub fn try_tempering(&mut self, guide: &Guide, tempering: f64) -> Result<Trial> {
        self.measure(
            tempering,
            tempered_integrator(guide, tempering, self.resamples, self.goal, self.run)?,
        )
    }

    /// Runs the trial's proposal again, with the pilot's present passes and resampling.
    pub fn repeat(&mut self, trial: Trial) -> Result<Trial> {
        self.measure(trial.tempering, Integrator::new(trial.integrator.proposal, self.resamples))
    }

    /// Runs an integrator that was built with that tempering.
    pub fn measure(&mut self, tempering: f64, integrator: Integrator) -> Result<Trial> {
        let lattice = Lattice::at_most(self.pass_points);
        let size = f64::from(lattice.size);
        let points = size * self.passes as f64;
        let one_pass = |index: usize, run: &Run| {
            let mut stream = self.goal.pilot_seed().child(index).stream();
            Ok(integrator.passes(lattice, 1, &mut stream, run)?[0])
        };
        let cost = points * integrator.cost();
        let passes: Vec<Pass> = self.run.map((0..self.passes).collect(), cost, one_pass)?;
        self.evaluations += points;

        let (_, variance_of_logs) =
            mean_and_variance(passes.iter().map(|pass| pass.weights.log_sum()));
        let findings = Findings {
            variance: self.variance_of_weights(&passes, points, integrator.resamples),
            variance_by_passes: size * variance_of_logs,
            cancellation: integrator.proposal.cancellation,
        };
        Ok(Trial { tempering, integrator, findings })
    }

    fn variance_of_weights(&self, passes: &[Pass], points: f64, resamples: bool) -> f64 {
        let mean = |of: fn(&Pass) -> f64| mean_and_variance(passes.iter().map(of)).0;
        let least_size = MIN_EFFECTIVE_SIZE * (self.pass_points / PASS_POINTS).sqrt();
        if mean(|pass| pass.bottleneck) < least_size {
            return f64::INFINITY;
        }
        if resamples {
            return mean(|pass| pass.variance);
        }
        let mut pooled = Tally::default();
        for pass in passes {
            pooled.merge(pass.weights);
        }
        (points / pooled.effective_size() - 1.0).max(0.0)
    }
}
