//! Fits a cloud's surrogate to the density's gradients along its trail.

use super::cloud::{Cloud, Trail};
use super::schedule::Effort;
use crate::density::Target;
use crate::numeric::statistics::mean_and_variance;
use crate::walk::hamiltonian::Surrogate;
use crate::{Result, Run};

/// The step of the differences that the surrogate is fitted to. It is long enough for a density that is
/// computed in single precision.
const DIFFERENCE: f64 = 0.01;
/// The share of their distance from the mean that the points of the local fit keep.
const DRAWN_IN: f64 = 0.35;

impl Cloud {
    /// Fits the surrogate to some of the latest points. Returns the evaluations.
    ///
    /// It first fits the points drawn in towards their mean. Unless that is close enough, it fits the points
    /// themselves too, and keeps the better. Gradients at a cusp mislead the first, and those near a pole the second.
    pub fn fit(
        &mut self,
        view: &Target,
        trail: &Trail,
        effort: Effort,
        run: &Run,
    ) -> Result<usize> {
        let all = trail.of(0..self.points.ncols());
        let wanted = effort.regressed.min(all.ncols());
        // Evenly from the last look, or else from as few looks as hold that many.
        let span = wanted.max(self.points.ncols());
        let chosen: Vec<usize> =
            (0..wanted).map(|slot| all.ncols() - 1 - slot * span / wanted).collect();
        let own_logs = view.logs(self.points.as_slice(), run)?;
        let mut evaluations = 0;
        let mut least_misfit = f64::INFINITY;
        for share in [DRAWN_IN, 1.0] {
            let points = all.select_columns(&chosen) * share;
            // A change of coordinates can round a point at the boundary out of the body.
            let logs = view.logs(points.as_slice(), run)?;
            let inside: Vec<usize> = (0..wanted).filter(|&point| logs[point].is_finite()).collect();
            if inside.is_empty() {
                continue;
            }
            let points = points.select_columns(&inside);
            let mut gradients = points.clone();
            let every = vec![true; inside.len()];
            evaluations += wanted
                + view.gradients(
                    points.as_slice(),
                    &every,
                    DIFFERENCE,
                    gradients.as_mut_slice(),
                    run,
                )?;
            gradients.apply(|slope| {
                if !slope.is_finite() {
                    *slope = 0.0
                }
            });
            let fit = Surrogate::fit(&points, &gradients, run)?;
            let excesses = fit.excesses(&self.points, &own_logs);
            let misfit =
                mean_and_variance(excesses.into_iter().filter(|excess| excess.is_finite())).1;
            // The residuals are those of the last fit, even if the first is kept.
            self.surrogate.max_residual = fit.max_residual;
            self.surrogate.misfits.clone_from(&fit.misfits);
            if misfit < least_misfit {
                (self.surrogate, least_misfit) = (fit, misfit);
            }
            if misfit * self.power.powi(2) < effort.close_enough {
                break;
            }
        }
        Ok(evaluations)
    }
}
