//! The analytic centre of a polytope and its Dikin ellipsoid, from any starting point.
//!
//! With the normals as the rows of `A`, the centre solves `A x + s = b`, `A' λ = 0` and `s λ = 1`
//! for positive slacks `s` and multipliers `λ`. Newton's method on all three at once needs no
//! feasible start, and moves a slack by an order of magnitude a step.

use crate::body::Polytope;
use crate::numeric::affine::Affine;
use crate::numeric::linalg::{Triangle, column, column_mut, gram, view};
use crate::numeric::simd::{add_scaled, dot};
use crate::{Matrix, Result, Run, Vector};

/// The Newton decrement at which the centre is close enough.
const ACCURACY: f64 = 0.2;
/// A step goes this share of the way to where a slack or multiplier would vanish.
const STEP_SHARE: f64 = 0.95;
/// Extra solves that reuse a factorisation to lengthen its step.
const CORRECTORS: usize = 4;
/// Correctors steer each `s λ` to within this factor of 1.
const PRODUCT_SPREAD: f64 = 3.0;
/// A Cholesky pivot under this share of its diagonal entry has lost too many digits to go on with.
const WEAK_PIVOT: f64 = 1e-7;
/// A slack under this share of its terms may be rounding error.
const ROUNDING: f64 = 1e-14;
/// A step that closes in on facets this much slower than it leaves others looks like a ray.
const RAY_RATIO: f64 = 1e-9;

/// The search is inside once the slacks that it carries are within this share of the real ones.
const SLACK_AGREEMENT: f64 = 0.01;
/// A step gains about a power of ten, so a thorough search spans the range of doubles.
const QUICK_STEPS: usize = 60;
const THOROUGH_STEPS: usize = 600;

/// How long to search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Give up at the first sign that the polytope is empty, flat or unbounded.
    Quick,
    /// Go on through those signs, for a polytope that is known to be bounded.
    Thorough,
}

/// An approximate analytic centre.
#[derive(Clone, Debug)]
pub struct Center {
    /// Sends the origin to the centre and the unit ball to the Dikin ellipsoid, which lies inside.
    pub frame: Affine,
    /// The log of the determinant of the frame's matrix.
    pub log_determinant: f64,
    /// The ellipsoid, enlarged by this factor, contains the polytope.
    pub outer_radius: f64,
}

/// The end of a search. Rounding can make a prism look bounded or a flat body thin, so a caller
/// who must tell these apart checks the slacks against the size of the frame.
#[derive(Clone, Debug)]
pub enum Search {
    /// The centre.
    Found(Center),
    /// The polytope seems to be unbounded in this direction.
    Ray(Vector),
    /// The polytope seems to be empty or flat, or to contain a line.
    Failed,
}

/// Searches from `start`, which may lie outside.
pub fn analytic_center(
    polytope: &Polytope,
    start: Vector,
    patience: Patience,
    run: &Run,
) -> Result<Search> {
    let (dim, facets) = polytope.normals().shape();
    if facets <= dim {
        return Ok(Search::Failed);
    }
    let quick = patience == Patience::Quick;
    let mut state = State::new(polytope, start);
    // The share of the first infeasibility that is left; a flat body never gets rid of it.
    let mut infeasibility = 1.0;
    let mut balanced = false;
    for _ in 0..if quick { QUICK_STEPS } else { THOROUGH_STEPS } {
        run.check()?;
        let actual = polytope.slacks(state.point.as_slice());
        let inside =
            actual.iter().zip(&state.slacks).all(|(a, s)| (a - s).abs() <= SLACK_AGREEMENT * s);
        if inside {
            state.slacks.copy_from(&actual);
        } else if quick && (infeasibility < ROUNDING || balanced && actual.dot(&state.duals) < 0.0)
        {
            break;
        }
        let near = inside && state.imbalance().norm() <= 1.0;
        if near {
            state.duals = state.slacks.map(f64::recip);
        }
        let Some(factor) = state.factorize(run)? else { break };
        let step = state.newton_step(&factor, &(&actual - &state.slacks));
        let rates = (&step.slacks - (&actual - &state.slacks)).component_div(&state.slacks);
        let decrement = rates.norm();
        if !decrement.is_finite() {
            break;
        }
        if near && decrement <= ACCURACY {
            return state.into_center(&factor, decrement, run).map(Search::Found);
        }
        if quick && rates.min() > -RAY_RATIO * rates.max() {
            return Ok(Search::Ray(state.unwhitened(&step.point)));
        }
        let (primal, dual) = state.step_lengths(&step);
        state.point += state.unwhitened(&step.point) * primal;
        state.slacks += step.slacks * primal;
        state.duals += step.duals * dual;
        infeasibility = if primal == 1.0 { 1.0 } else { infeasibility * (1.0 - primal) };
        balanced |= dual == 1.0;
    }
    Ok(Search::Failed)
}

struct State {
    point: Vector,
    slacks: Vector,
    duals: Vector,
    /// The normals in the working coordinates.
    normals: Matrix,
    /// The matrix that took the given normals to those, unless it is the identity.
    whitening: Option<Matrix>,
    log_determinant: f64,
}

struct Step {
    point: Vector,
    slacks: Vector,
    duals: Vector,
}

impl State {
    /// Facets that the start violates or touches are moved outwards; the steps bring them back.
    fn new(polytope: &Polytope, point: Vector) -> Self {
        let normals = polytope.normals().clone();
        let mut slacks = polytope.slacks(point.as_slice());
        let lengths: Vec<f64> = normals.column_iter().map(|normal| normal.norm()).collect();
        let mut violation = 0.0_f64;
        let mut nearest = f64::INFINITY;
        let mut inside = true;
        for (facet, (slack, length)) in slacks.iter().zip(&lengths).enumerate() {
            let terms = column(&normals, facet).iter().zip(&point).map(|(a, x)| (a * x).abs());
            if *slack > ROUNDING * terms.sum::<f64>() {
                nearest = nearest.min(slack / length);
            } else {
                violation = violation.max(-slack / length);
                inside = false;
            }
        }
        if !inside {
            let nearest = if nearest.is_finite() { nearest } else { 1.0 };
            let distance = nearest.max(2.0 * violation);
            slacks.iter_mut().zip(&lengths).for_each(|(s, length)| *s = s.max(distance * length));
        }
        let duals = slacks.map(f64::recip);
        Self { point, slacks, duals, normals, whitening: None, log_determinant: 0.0 }
    }

    /// `1 - s λ`.
    fn imbalance(&self) -> Vector {
        self.slacks.zip_map(&self.duals, |slack, dual| 1.0 - slack * dual)
    }

    /// The factor of `A' diag(λ/s) A`. That product squares the condition number, so a poor factor
    /// is only used to change coordinates, and the product is formed again.
    fn factorize(&mut self, run: &Run) -> Result<Option<Triangle>> {
        const ATTEMPTS: usize = 4;
        for _ in 0..ATTEMPTS {
            let mut weighted = self.normals.clone();
            for (facet, (dual, slack)) in self.duals.iter().zip(&self.slacks).enumerate() {
                let weight = (dual / slack).sqrt();
                column_mut(&mut weighted, facet).iter_mut().for_each(|entry| *entry *= weight);
            }
            let mut hessian = gram(view(&weighted), run)?;
            let diagonal = hessian.diagonal();
            // The shift outweighs rounding, so that a skew beyond 1e8 still has a factor.
            hessian.set_diagonal(&(&diagonal * (1.0 + 8.0 * f64::EPSILON * diagonal.len() as f64)));
            let Some(factor) = Triangle::cholesky(hessian, run)? else { break };
            let pivots = factor.0.diagonal();
            if pivots.iter().zip(&diagonal).all(|(pivot, entry)| pivot * pivot > WEAK_PIVOT * entry)
            {
                return Ok(Some(factor));
            }
            factor.solve(&mut self.normals, run)?;
            self.whitening = Some(self.whiten(&factor, run)?);
        }
        Ok(None)
    }

    /// Takes the whitening so far and returns it with `factor` divided out.
    fn whiten(&mut self, factor: &Triangle, run: &Run) -> Result<Matrix> {
        let dim = self.point.len();
        let mut whitening = self.whitening.take().unwrap_or_else(|| Matrix::identity(dim, dim));
        factor.solve(&mut whitening, run)?;
        self.log_determinant -= factor.log_determinant();
        Ok(whitening)
    }

    fn unwhitened(&self, direction: &Vector) -> Vector {
        self.whitening.as_ref().map_or_else(|| direction.clone(), |map| map.tr_mul(direction))
    }

    /// The step with `A dx + ds = residual`, `A' (λ + dλ) = 0` and `λ ds + s dλ = change`.
    fn solve(&self, factor: &Triangle, residual: &Vector, change: &Vector) -> Step {
        let duals_for = |slack_step: &Vector| {
            (change - self.duals.component_mul(slack_step)).component_div(&self.slacks)
        };
        let mut force = Vector::zeros(self.point.len());
        for (facet, weight) in (&self.duals + duals_for(residual)).iter().enumerate() {
            add_scaled(force.as_mut_slice(), -weight, column(&self.normals, facet));
        }
        let point = factor.solve_both(force);
        let slacks = Vector::from_fn(residual.len(), |facet, _| {
            residual[facet] - dot(column(&self.normals, facet), point.as_slice())
        });
        Step { point, duals: duals_for(&slacks), slacks }
    }

    /// Newton's step, with Gondzio's centrality correctors where it would be cut short.
    fn newton_step(&self, factor: &Triangle, residual: &Vector) -> Step {
        let mut change = self.imbalance();
        let mut step = self.solve(factor, residual, &change);
        for _ in 0..CORRECTORS {
            let (primal, dual) = self.step_lengths(&step);
            if primal.min(dual) == 1.0 {
                break;
            }
            // The corrector aims at a step that is somewhat longer than the present one.
            let hoped = |length: f64| (1.5 * length + 0.1).min(1.0);
            let slacks = &self.slacks + &step.slacks * hoped(primal);
            let products = slacks.component_mul(&(&self.duals + &step.duals * hoped(dual)));
            change += products.map(|product| {
                let wanted = product.clamp(PRODUCT_SPREAD.recip(), PRODUCT_SPREAD);
                (wanted - product).max(-PRODUCT_SPREAD)
            });
            let corrected = self.solve(factor, residual, &change);
            let (new_primal, new_dual) = self.step_lengths(&corrected);
            if new_primal * new_dual <= primal * dual {
                break;
            }
            step = corrected;
        }
        step
    }

    fn step_lengths(&self, step: &Step) -> (f64, f64) {
        let length = |values: &Vector, changes: &Vector| {
            let fastest = values.iter().zip(changes).map(|(v, c)| -c / v).fold(0.0, f64::max);
            (STEP_SHARE / fastest.abs()).min(1.0)
        };
        (length(&self.slacks, &step.slacks), length(&self.duals, &step.duals))
    }

    fn into_center(mut self, factor: &Triangle, decrement: f64, run: &Run) -> Result<Center> {
        let matrix = self.whiten(factor, run)?.transpose();
        // At distance r in the frame, the slack ratios are positive and add up to at most
        // facets + decrement · r, and that sum is at least r.
        let outer_radius = self.slacks.len() as f64 / (1.0 - decrement);
        let frame = Affine { matrix, shift: self.point };
        Ok(Center { frame, log_determinant: self.log_determinant, outer_radius })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(normals: &[f64], limits: &[f64]) -> Search {
        let normals = Matrix::from_column_slice(2, limits.len(), normals);
        let polytope = Polytope::new(normals, Vector::from_column_slice(limits));
        analytic_center(&polytope, Vector::zeros(2), Patience::Quick, &Run::new(1)).unwrap()
    }

    #[test]
    fn a_far_and_skewed_square_is_whitened() {
        let skew = 1e-10;
        let normals = [1.0, 1.0, -1.0, -1.0, 1.0, 1.0 + skew, -1.0, -1.0 - skew];
        let Search::Found(center) = search(&normals, &[101.0, -99.0, 51.0, -49.0]) else {
            panic!("no centre")
        };
        assert!((center.frame.shift.sum() - 100.0).abs() < ACCURACY);
        assert!((center.log_determinant - (0.5 / skew).ln()).abs() < 0.1);
    }

    #[test]
    fn empty_flat_and_unbounded_polytopes_have_no_centre() {
        let triangle = [-1.0, 0.0, 0.0, -1.0, 1.0, 1.0];
        assert!(matches!(search(&triangle, &[0.0, 0.0, 1e-30]), Search::Found(_)));
        assert!(matches!(search(&triangle, &[0.0, 0.0, -1.0]), Search::Failed));
        assert!(matches!(search(&triangle, &[0.0, 0.0, 0.0]), Search::Failed));
        let half_strip = [-1.0, 0.0, 1.0, 0.0, 0.0, -1.0];
        assert!(matches!(search(&half_strip, &[0.0, 1.0, 0.0]), Search::Ray(ray) if ray[1] > 0.0));
    }
}
