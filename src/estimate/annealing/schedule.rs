//! Spaces the annealing steps so that the weights vary least for the work.

use serde::{Deserialize, Serialize};

use crate::numeric::statistics::mean_and_variance;

/// The pilot looks at values of `ln(1 + β)` about this far apart.
const KNOT_SPACING: f64 = 0.35;
/// The first pilot run aims at this variance of a log weight.
const FIRST_VARIANCE: f64 = 2.0;
/// Fewer steps than this give skewed weights, however small their variance.
const MIN_STEPS: f64 = 32.0;

/// What a pilot found at one `β`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Knot<S> {
    /// The variance that a step adds to the log weight, over `Δβ²`: that of the energy, times its autocorrelation time.
    pub friction: f64,
    /// The cost of a step, in nanoseconds.
    pub cost: f64,
    /// The move's own settings.
    pub settings: S,
}

/// What a move needs to know at one `β`.
pub trait Settings: Copy {
    /// Those that lie that share of the way to the others.
    fn towards(self, other: Self, share: f64) -> Self;
}

impl Settings for f64 {
    fn towards(self, other: Self, share: f64) -> Self {
        self + share * (other - self)
    }
}

/// A path from `β₀` down to 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule<S> {
    /// `ln(1 + β₀)`; the knots are evenly spaced from here to 0.
    top: f64,
    settings: Vec<S>,
    /// The share of the steps that come before each knot.
    shares: Vec<f64>,
    /// The variance of a log weight, times the number of steps.
    pub variance: f64,
    /// The mean cost of a step, in nanoseconds.
    pub cost: f64,
}

/// The values of `β`, from the first down to 0, at which a pilot must look.
pub fn knots(first: f64) -> impl Iterator<Item = f64> + Clone {
    let top = first.ln_1p();
    let gaps = (top / KNOT_SPACING).ceil().clamp(4.0, 60.0) as usize;
    (0..=gaps).map(move |knot| (top * (1.0 - knot as f64 / gaps as f64)).exp_m1())
}

/// The variance and the autocorrelation time of the energies of `count` chains, given step by step.
pub fn fluctuation(energies: &[f64], count: usize) -> (f64, f64) {
    let variance = mean_and_variance(energies.iter().copied()).1;
    let jumps =
        energies.iter().zip(&energies[count..]).map(|(before, after)| (after - before).powi(2));
    // The autocorrelation time of a process that takes jumps of this mean square.
    let time = (4.0 * variance / mean_and_variance(jumps).0 - 1.0).clamp(1.0, 1e7);
    // The rounding errors of a constant energy have no time scale.
    (variance, if variance > 1e-9 { time } else { 1.0 })
}

impl<S: Settings> Schedule<S> {
    /// The schedule for what the pilot found at each of the [`knots`].
    pub fn new(first: f64, knots: &[Knot<S>]) -> Self {
        let top = first.ln_1p();
        let spreads: Vec<f64> = self::knots(first)
            .zip(knots)
            .map(|(beta, knot)| knot.friction.sqrt() * (1.0 + beta))
            .collect();
        // A stretch that the pilot found quiet may only have seemed so.
        let floor = (0.05 * spreads.iter().copied().fold(0.0, f64::max)).max(1e-30);
        let mut shares = vec![0.0];
        let mut steps = 0.0;
        let mut work = 0.0;
        for (spreads, knots) in spreads.windows(2).zip(knots.windows(2)) {
            let spread = ((spreads[0] + spreads[1]) / 2.0).max(floor);
            let cost = (knots[0].cost + knots[1].cost) / 2.0;
            steps += spread / cost.sqrt();
            work += spread * cost.sqrt();
            shares.push(steps);
        }
        shares.iter_mut().for_each(|share| *share /= steps);
        let spacing = top / (knots.len() - 1) as f64;
        let settings = knots.iter().map(|knot| knot.settings).collect();
        Self {
            top,
            settings,
            shares,
            variance: steps * work * spacing * spacing,
            cost: work / steps,
        }
    }

    /// `β` and the move's settings after that share of the steps.
    pub fn at(&self, share: f64) -> (f64, S) {
        let gaps = self.shares.len() - 1;
        let gap = self.shares.partition_point(|&before| before <= share).clamp(1, gaps) - 1;
        let within = (share - self.shares[gap]) / (self.shares[gap + 1] - self.shares[gap]);
        let level = self.top * (1.0 - (gap as f64 + within) / gaps as f64);
        (level.exp_m1().max(0.0), self.settings[gap].towards(self.settings[gap + 1], within))
    }

    /// The steps of the first pilot run.
    pub fn least_steps(&self) -> f64 {
        (self.variance / FIRST_VARIANCE).max(MIN_STEPS)
    }

    /// The starting draws to make for each step, if one costs `cost` and has that relative variance.
    pub fn draws_per_step(&self, variance: f64, cost: f64) -> f64 {
        (variance * self.cost / (cost * self.variance)).sqrt().clamp(0.05, 50.0)
    }
}
