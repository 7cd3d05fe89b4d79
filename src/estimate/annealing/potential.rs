//! What the billiard's annealing measures, and how a Gaussian of any shape is brought to that form.

use serde::{Deserialize, Serialize};

use super::BilliardAnnealing;
use crate::numeric::affine::Affine;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::random::Seed;
use crate::rounding::weighted::Weighted;
use crate::walk::elliptical::principal_axes;
use crate::{Result, Run, Vector};

/// The most relief of one axis, and of their sum of squares. The variance of the weight that takes
/// the relief back is about half that sum.
const MAX_RELIEF: f64 = 0.04;
const MAX_SQUARED_RELIEF: f64 = 0.5;

/// The density `exp(log_factor + force · x - Σ (stiffness - relief) x² / 2)`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Potential {
    pub log_factor: f64,
    pub force: Vector,
    pub stiffness: f64,
    /// For each axis, or empty. Flights ignore it, and a last weight makes up for that.
    pub relief: Vec<f64>,
}

impl Potential {
    pub fn flat(dim: usize, log_factor: f64) -> Self {
        Self { log_factor, force: Vector::zeros(dim), stiffness: 0.0, relief: Vec::new() }
    }

    /// The standard normal density of `x + center`.
    pub fn standard_normal(center: &Vector) -> Self {
        let log_factor = -center.norm_squared() / 2.0 - center.len() as f64 * LN_SQRT_2PI;
        Self { log_factor, force: -center, stiffness: 1.0, relief: Vec::new() }
    }
}

/// For axes of those curvatures. Those above it are stretched to match it, and the others relieved.
fn stiffness_for(curvatures: &Vector) -> f64 {
    let relief = MAX_RELIEF.min((MAX_SQUARED_RELIEF / curvatures.len() as f64).sqrt());
    curvatures.max().min(curvatures.min() + relief)
}

impl Weighted {
    /// For the integral of the Gaussian in the coordinates that were given.
    ///
    /// A flight needs one stiffness for all axes. In the Gaussian's own coordinates it would cross a
    /// thin body countless times for one length.
    pub fn annealing(&self, seed: Seed, run: &Run) -> Result<BilliardAnnealing> {
        let (mut axes, curvatures) = principal_axes(&self.whiten.matrix, run)?;
        let stiffness = stiffness_for(&curvatures);
        let stretches = curvatures.map(|curvature| (curvature / stiffness).sqrt().max(1.0));
        // The schedule expects coordinates of about unit size.
        let size = stretches.norm() / (stretches.len() as f64).sqrt();
        let scales = stretches.map(|stretch| size / stretch);
        axes.column_iter_mut().zip(&scales).for_each(|(mut axis, scale)| axis *= *scale);
        let relief = |curvature: &f64| size * size * (stiffness - curvature).max(0.0);
        let at_center = Potential::standard_normal(&self.whiten.shift);
        let potential = Potential {
            log_factor: at_center.log_factor
                + self.frame.log_determinant()
                + scales.map(f64::ln).sum(),
            force: axes.tr_mul(&self.whiten.matrix.tr_mul(&at_center.force)),
            stiffness: size * size * stiffness,
            relief: curvatures.iter().map(relief).collect(),
        };
        let turn = Affine { matrix: axes, shift: Vector::zeros(scales.len()) };
        BilliardAnnealing::new(&self.body.seen_through(&turn.into(), run)?, potential, seed, run)
    }
}
