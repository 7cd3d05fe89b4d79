//! The Gaussian stand-ins of curved walls, in coordinates where the fit is standard normal.
//!
//! A wall `g(x) <= 0` acts as the factor `exp(-λ g(x))`, whose *pressure* `λ` makes the mean gap `-g`
//! equal to `1 / λ`. Its site has that factor's mean gradient and mean curvature.

use crate::body::{Norm, Wall};
use crate::numeric::linalg::{Triangle, gram, transposed, view};
use crate::numeric::normal::{LN_SQRT_2PI, log_mass};
use crate::{Matrix, Result, Run, Vector};

/// One sweep changes a pressure by a factor in this range.
const FACTORS: [f64; 2] = [0.25, 10.0];

/// The means of `-g`, and of the gradient and Hessian of `g`.
struct Means {
    gap: f64,
    gradient: Vector,
    hessian: Matrix,
}

impl Means {
    fn of(wall: &Wall, run: &Run) -> Result<Self> {
        let mut roots = wall.rows.clone();
        let mut slopes = wall.offsets.clone();
        let mut norm = 0.0;
        match wall.norm {
            Norm::One => {
                for (mut root, slope) in roots.column_iter_mut().zip(&mut slopes) {
                    let (mean, deviation) = (*slope, root.norm().max(f64::MIN_POSITIVE));
                    let score = mean / deviation;
                    let density = (-score * score / 2.0 - LN_SQRT_2PI).exp();
                    *slope = 2.0 * log_mass(f64::NEG_INFINITY, score).exp() - 1.0;
                    norm += mean * *slope + 2.0 * deviation * density;
                    root *= (2.0 * density / deviation).sqrt();
                }
            }
            Norm::Two => {
                // The norm is taken at its root mean square, so the Hessian is `(I - y y' / norm²) / norm`.
                let spread = wall.rows.norm();
                norm = spread.hypot(wall.offsets.norm()).max(f64::MIN_POSITIVE);
                slopes /= norm;
                roots.ger(-1.0 / (1.0 + spread / norm), &(&wall.rows * &slopes), &slopes, 1.0);
                roots /= norm.sqrt();
            }
        }
        let gradient = &wall.rows * slopes - &wall.slope;
        Ok(Self { gap: wall.height - norm, gradient, hessian: gram(view(&roots), run)? })
    }
}

/// What the walls ask of a fit, for a step of Newton's method on it and on their pressures.
pub struct WallSites {
    pub precision: Matrix,
    /// The part of its trace that comes from the curvature of round walls.
    pub round_trace: f64,
    means: Vec<Means>,
    /// One a column.
    gradients: Matrix,
    /// The root of the matrix by which the gaps yield to pressure, while the mean stays.
    yielding: Triangle,
}

/// How the pressures must change if the mean stays.
pub struct Rises {
    pub each: Vector,
    /// The squared misses of the gaps, in their own deviations.
    pub mismatch: f64,
}

impl WallSites {
    pub fn new(walls: &[Wall], pressures: &Vector, run: &Run) -> Result<Self> {
        let means = walls.iter().map(|wall| Means::of(wall, run)).collect::<Result<Vec<_>>>()?;
        let count = means.len();
        // The curved parts of the gaps have this covariance.
        let covariance = |i: usize, j: usize| means[i].hessian.dot(&means[j].hessian) / 2.0;
        let mut yielding = Matrix::from_fn(count, count, covariance);
        for (wall, pressure) in pressures.iter().enumerate() {
            yielding[(wall, wall)] += means[wall].gap.max(1.0 / pressure) / pressure;
        }
        let yielding = Triangle::of_definite(yielding, run)?;

        let gradients: Vec<Vector> = means.iter().map(|means| means.gradient.clone()).collect();
        let gradients = Matrix::from_columns(&gradients);
        // A wall that is nearly flat where it is near confines its normal, as a facet does.
        let mut flat = gradients.transpose();
        yielding.solve(&mut flat, run)?;
        let mut precision = gram(transposed(&flat), run)?;
        let mut round_trace = 0.0;
        for ((wall, means), pressure) in walls.iter().zip(&means).zip(pressures) {
            precision += &means.hessian * *pressure;
            round_trace += f64::from(wall.norm == Norm::Two) * pressure * means.hessian.trace();
        }
        Ok(Self { precision, round_trace, means, gradients, yielding })
    }

    /// The `tightening` that the fit's precision has yet to undergo will widen the gaps by itself.
    pub fn rises(&self, pressures: &Vector, tightening: &Matrix) -> Rises {
        let misses = Vector::from_fn(pressures.len(), |wall, _| {
            let Means { gap, hessian, .. } = &self.means[wall];
            1.0 / pressures[wall] - gap - hessian.dot(tightening).min(hessian.trace()) / 2.0
        });
        let each = self.yielding.solve_both(misses.clone());
        Rises { mismatch: each.dot(&misses), each }
    }

    /// Of the log of all the sites, at the origin.
    pub fn slope(&self, pressures: &Vector, rises: &Rises) -> Vector {
        -(&self.gradients * (pressures + &rises.each))
    }

    /// Makes that share of the rises, and those that a `shift` of the mean calls for.
    pub fn press(&self, pressures: &mut Vector, rises: &Rises, share: f64, shift: &Vector) {
        let rises = &rises.each * share + self.yielding.solve_both(self.gradients.tr_mul(shift));
        pressures.zip_apply(&rises, |pressure, rise| {
            *pressure *= (1.0 + rise / *pressure).clamp(FACTORS[0], FACTORS[1]);
        });
    }
}
