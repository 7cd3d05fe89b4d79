//! How fast a cloud's power rises, and when the cloud has settled.

use crate::numeric::affine::Affine;
use crate::numeric::statistics::median;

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

/// After `power`, for chains with those log densities.
pub fn next_power(power: f64, logs: &[f64]) -> f64 {
    let center = median(logs);
    let spread = median(&logs.iter().map(|log| (log - center).abs()).collect::<Vec<_>>());
    let next = (GROWTH * power).max(FIRST_SPREAD / spread);
    // A last small rise would cost a whole stage.
    if next * GROWTH.sqrt() < 1.0 { next } else { 1.0 }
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
