//! A Gaussian or Student t of any shape, as a mixture of the round potentials that the billiard
//! follows.
//!
//! Let the log density be `f · x - x' Λ x / 2`, with `Λ` diagonal and `k` its greatest entry. Given a
//! draw `z` from `N((k - Λ) x, k - Λ)`, it is `(f + z) · x - k |x|² / 2`. So drawing `z` and flying in
//! turn keeps the target, and nothing is ever refused. A Student t is first given its scale.

use rand::RngExt;
use rand_distr::{Gamma, StandardNormal};
use serde::{Deserialize, Serialize};

use super::billiard::Particle;
use super::flight_time;
use crate::numeric::affine::Affine;
use crate::numeric::linalg::{eigenvectors, gram, product, transposed, view};
use crate::numeric::random::Stream;
use crate::{Matrix, Result, Run, Vector};

/// A small scale widens the target, and lengthens a flight by up to this factor.
const MAX_STRETCH: f64 = 1e3;

/// The standard normal or Student t density of an affine image, along its principal axes.
#[derive(Serialize, Deserialize)]
pub struct Elliptical {
    /// The diagonal of `Λ`.
    curvatures: Vector,
    /// `f`.
    force: Vector,
    student: Option<Student>,
}

/// Given the point, a Student t's squared scale is `χ²(degrees) / (df + |image|²)`.
#[derive(Serialize, Deserialize)]
struct Student {
    degrees: f64,
    /// `df + |image|²` at the origin.
    at_origin: f64,
    /// The squared scale at which the target is round.
    usual: f64,
}

/// The orthonormal axes along which `|matrix · x|²` has no cross terms, and its coefficients there.
pub fn principal_axes(matrix: &Matrix, run: &Run) -> Result<(Matrix, Vector)> {
    let axes = eigenvectors(&gram(transposed(matrix), run)?)?;
    let images = product(view(matrix), view(&axes), run)?;
    let curvatures = Vector::from_fn(axes.ncols(), |axis, _| images.column(axis).norm_squared());
    Ok((axes, curvatures))
}

impl Elliptical {
    /// The density of `whiten(axes · x)`, and those orthonormal axes. The target should be round
    /// when a Student t has that squared scale.
    pub fn new(whiten: &Affine, df: f64, squared_scale: f64, run: &Run) -> Result<(Self, Matrix)> {
        let (axes, curvatures) = principal_axes(&whiten.matrix, run)?;
        let force = -axes.tr_mul(&whiten.matrix.tr_mul(&whiten.shift));
        let student = df.is_finite().then(|| Student {
            degrees: df + whiten.shift.len() as f64,
            at_origin: df + whiten.shift.norm_squared(),
            usual: squared_scale,
        });
        Ok((Self { curvatures, force, student }, axes))
    }

    /// About the flights in which a Student t's scale forgets its start.
    ///
    /// Each coordinate shows little of that slow change, so a pilot would miss it. The point tells
    /// the scale through every axis that the density confines, and not the facets.
    pub fn relaxation(&self) -> f64 {
        /// The variance of a half-normal, `1 - 2/π`: an axis with this curvature already follows
        /// the scale fully.
        const CUT_IN_HALF: f64 = 0.36;
        let Some(student) = &self.student else { return 1.0 };
        let share = |curvature: &f64| (student.usual * curvature / CUT_IN_HALF).min(1.0);
        let following: f64 = self.curvatures.iter().map(share).sum();
        1.0 + 2.0 * following / (student.degrees - following)
    }

    /// Draws a potential given the particle's point, and flies the launched particle in it.
    /// `time_fraction` is a factor on the time.
    pub fn fly(
        &self,
        particle: &mut Particle,
        time_fraction: f64,
        stream: &mut Stream,
    ) -> Result<()> {
        let terms = || {
            let point = particle.point().iter().map(|&x| f64::from(x));
            point.zip(self.curvatures.iter().zip(&self.force))
        };
        let mut squared_scale = 1.0;
        let mut stretch = 1.0;
        if let Some(student) = &self.student {
            let rise: f64 =
                terms().map(|(x, (curvature, force))| x * (curvature * x - 2.0 * force)).sum();
            let chi_square =
                Gamma::new(student.degrees / 2.0, 2.0).expect("the degrees are positive");
            squared_scale = stream.sample(chi_square) / (student.at_origin + rise);
            stretch = (student.usual / squared_scale).sqrt().clamp(1.0, MAX_STRETCH);
        }
        let stiffness = squared_scale * self.curvatures.max();
        let draw_force = |(x, (curvature, force)): (f64, (&f64, &f64))| {
            let gap = stiffness - squared_scale * curvature;
            let noise: f64 = stream.sample(StandardNormal);
            (squared_scale * force + gap * x + gap.sqrt() * noise) as f32
        };
        let force: Vec<f32> = terms().map(draw_force).collect();
        particle.set_force(&force);
        // A stiff potential needs little more than a quarter of its period.
        let deviation = (stretch.powi(-2) + stiffness).powf(-0.5);
        particle.fly(stiffness, flight_time(stream) * deviation * time_fraction)
    }
}
