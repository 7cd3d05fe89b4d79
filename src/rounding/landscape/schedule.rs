//! How fast a cloud's power rises, and when the cloud has settled.

use crate::numeric::affine::Affine;
use crate::numeric::statistics::median_deviation;

/// The least factor from one power to the next. It halves the deviation of a Gaussian.
const GROWTH: f64 = 4.0;
/// The next power is at least the one at which the chains' log densities have this median deviation.
const FIRST_SPREAD: f64 = 1.5;
/// A stage that takes the log volume this far beyond all earlier ones is still finding the scale.
const PROGRESS: f64 = 0.5;
/// Heavy tails never look round, so a cloud that is near its scale gets this many stages.
const MAX_NEAR_STAGES: usize = 5;
/// A cloud has not settled while it loses more of its chains than this.
const MAX_LOST: f64 = 0.1;

/// How hard a stage works.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The looks at the chains, after one that is left out.
    pub looks: usize,
    /// From one look to the next.
    pub most_trajectories: usize,
    /// The points that the surrogate is fitted to.
    pub regressed: usize,
    /// A surrogate that misses the log density by this variance is not worth bettering.
    pub close_enough: f64,
}

impl Effort {
    /// For a stage on the way, which need only keep the chains near their distribution.
    pub fn passing(dim: usize) -> Self {
        // A second fit costs as `dim²`, and on the way it is seldom the better one.
        let close_enough = 0.02 + 0.02 * (dim * dim) as f64;
        Self { looks: 2, most_trajectories: 8 + dim / 8, regressed: 16 + 5 * dim / 4, close_enough }
    }

    /// For a stage whose coordinates and surrogate may be the last.
    pub fn thorough(dim: usize) -> Self {
        Self { looks: 4, most_trajectories: 20 + dim, regressed: 40 + 3 * dim, close_enough: 0.02 }
    }

    /// Whether chains that took that many trajectories to a look were mostly stopped by the limit.
    pub fn has_stalled(self, trajectories: f64) -> bool {
        trajectories > 0.8 * self.most_trajectories as f64
    }
}

/// After `power`, for chains with those log densities.
pub fn next_power(power: f64, logs: &[f64]) -> f64 {
    let next = (GROWTH * power).max(FIRST_SPREAD / median_deviation(logs));
    // A last small rise would cost a whole stage.
    if next * GROWTH.sqrt() < 1.0 { next } else { 1.0 }
}

/// A cloud that is sliding has its power divided by this, so that it spreads as far as it must go.
pub const RETREAT: f64 = 16.0;

/// Whether a cloud that gained this much in the log of the density's power is still far from its mass.
/// One that only follows a rise of the power gains `3 dim` at most.
pub fn is_sliding(gain: f64, dim: usize) -> bool {
    gain > 10.0 * (dim + 5) as f64
}

/// What the stages at a power of 1 have shown.
#[derive(Default)]
pub struct Settling {
    /// The log volume of the frame, relative to the first, with its least and greatest value so far.
    log_volume: f64,
    least: f64,
    most: f64,
    near_stages: usize,
}

impl Settling {
    /// After a stage that changed the coordinates so, and kept that share of the chains.
    pub fn is_done(&mut self, change: &Affine, is_round: bool, kept: f64) -> bool {
        self.log_volume += change.matrix.diagonal().map(f64::ln).sum();
        let dim = change.shift.len() as f64;
        let is_still = change.shift.norm_squared() < 0.25 + 0.02 * dim && kept > 1.0 - MAX_LOST;
        let is_near = (self.least - PROGRESS..self.most + PROGRESS).contains(&self.log_volume);
        self.near_stages += usize::from(is_near && change.shift.norm_squared() < dim);
        self.least = self.least.min(self.log_volume);
        self.most = self.most.max(self.log_volume);
        (is_round && is_still) || self.near_stages > MAX_NEAR_STAGES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers() {
        for (power, spread, expected) in [
            (0.0, 150.0, 0.01),
            (0.01, 150.0, 0.04),
            (0.01, 15.0, 0.1),
            (0.2, 9.0, 1.0),
            (0.0, 0.0, 1.0),
        ] {
            assert_eq!(next_power(power, &[-spread, 0.0, spread]), expected);
        }
    }

    #[test]
    fn a_cloud_that_keeps_growing_never_settles_but_one_that_wavers_does() {
        let stages = |factors: [f64; 2]| {
            let mut settling = Settling::default();
            let is_done = |factor: &f64| settling.is_done(&Affine::scaling(1, *factor), false, 1.0);
            factors.iter().cycle().take(50).position(is_done)
        };
        assert_eq!([[2.0, 2.0], [2.0, 0.5]].map(stages), [None, Some(MAX_NEAR_STAGES + 1)]);
    }
}
