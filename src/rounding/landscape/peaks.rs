//! Narrow peaks on top of a broad mode or on its flank, which no valley parts from it.

use super::cloud::{Cloud, cycled};
use super::summit::{Climb, SHRINKING, placed, summit};
use crate::density::{Density, Target, Weight, log_of_one};
use crate::numeric::affine::Affine;
use crate::numeric::statistics::{mean_and_variance, median};
use crate::walk::hamiltonian::{Pace, Surrogate};
use crate::{Matrix, Result, Run};

/// The climb to a peak.
const CLIMB: Climb = Climb { shrinking: SHRINKING, precision: 1e-5 };
/// The mode's points are then drawn towards the summit by powers of this factor, to about 1e-5 in all.
const CONTRACTION: f64 = 0.75;
const PROFILE_STEPS: i32 = 40;
/// Drawn in to a share `t` of their distance from any point, the points of a log-concave density gain at
/// most `n (1 - t)` in their mean log. A peak is foreign to the rest if they gain this much more.
const FOREIGN: f64 = 2.0;
/// It counts if the log of its rough mass over the heaviest mode's is above this.
const LEAST_LOG_SHARE: f64 = -7.0;

/// A peak that is too high to belong to the mode that it stands on.
pub struct Peak {
    /// From coordinates of about the peak's scale to the mode's round ones.
    frame: Affine,
    /// Points above the floor, in the peak's coordinates.
    points: Matrix,
    /// A log density halfway up from the mode's points to the peak's.
    floor: f64,
}

impl Peak {
    /// Climbs from the highest scout. The `points` are the mode's, and `log_share` is the log of its mass
    /// over the heaviest mode's.
    pub fn find(view: &Target, points: &Matrix, log_share: f64, run: &Run) -> Result<Option<Self>> {
        let dim = view.dim() as f64;
        let summit = summit(view, points, log_share.exp(), CLIMB, run)?;
        let offsets = placed(points, 1.0, &-&summit);
        let own_logs = view.logs(points.as_slice(), run)?;
        let height = median(&own_logs);
        let mut found = None;
        let mut greatest_share = LEAST_LOG_SHARE - log_share;
        for scale in (1..=PROFILE_STEPS).map(|step| CONTRACTION.powi(step)) {
            let logs = view.logs(placed(&offsets, scale, &summit).as_slice(), run)?;
            let rises = logs.iter().zip(&own_logs).map(|(log, own)| log - own);
            let rise = mean_and_variance(rises.filter(|rise| rise.is_finite())).0;
            let share = rise + dim * scale.ln();
            let floor = height + rise / 2.0;
            let above: Vec<usize> = (0..logs.len()).filter(|&point| logs[point] > floor).collect();
            let is_foreign = rise > dim * (1.0 - scale) + FOREIGN;
            if is_foreign && share > greatest_share && !above.is_empty() {
                let shift = &summit * (1.0 - scale);
                let frame = Affine { shift, ..Affine::scaling(view.dim(), scale) };
                found = Some(Self { frame, points: cycled(points, &above, logs.len()), floor });
                greatest_share = share;
            }
        }
        Ok(found)
    }

    /// Chains on the peak, given those of its mode.
    pub fn cloud(&self, mode: &Cloud, run: &Run) -> Result<Cloud> {
        Ok(Cloud {
            frame: mode.frame.after(&self.frame, run)?,
            points: self.points.clone(),
            surrogate: Surrogate::flat(self.points.nrows()),
            pace: Pace { uses_gradient: mode.pace.uses_gradient, ..Pace::FIRST },
            ..mode.clone()
        })
    }

    /// The mode's target without what lies below the floor, so that chains stay on the peak.
    pub fn alone(&self, target: &Target) -> Target {
        let density = AboveFloor { density: target.density.clone(), floor: self.floor };
        Target::new(target.body.clone(), Weight::new(density))
    }
}

struct AboveFloor {
    density: Weight,
    floor: f64,
}

impl Density for AboveFloor {
    fn log_at(&self, point: &[f64]) -> Result<f64> {
        log_of_one(self, point)
    }

    fn log_each(&self, points: &[f64], out: &mut [f64]) -> Result<()> {
        self.density.log_each(points, out)?;
        out.iter_mut().filter(|log| **log <= self.floor).for_each(|log| *log = f64::NEG_INFINITY);
        Ok(())
    }

    fn gradient_each(&self, points: &[f64], count: usize, out: &mut [f64]) -> Result<bool> {
        self.density.gradient_each(points, count, out)
    }

    fn cost(&self, dim: usize) -> f64 {
        self.density.cost(dim)
    }

    fn is_single_threaded(&self) -> bool {
        self.density.is_single_threaded()
    }
}
