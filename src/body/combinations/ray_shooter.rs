//! Follows rays to the boundary of a hull or zonotope, each from the facet that the last one hit.
//!
//! Every answer is checked against the columns themselves: a combination shows that the exit is
//! in the body, and a plane that nothing lies beyond it. A basis that has lost accuracy or cycles
//! is dropped for a cold start, so the inverse needs no regular refactorisation.

use super::columns::Columns;
use super::dual_simplex::{DualSimplex, Pivot};
use crate::body::Tracer;
use crate::numeric::random::Seed;
use crate::numeric::simd::*;
use crate::{Error, Result};

/// How far a coefficient may pass its bounds, on the first cold start and on each further one.
const TOLERANCES: [f64; 4] = [1e-13, 1e-12, 1e-10, 1e-9];
/// An answer is accepted with an error of this many tolerances, since many columns add to it.
const ACCEPTED_ERROR: f64 = 1e3;
/// A point this little outside, relative to its length, is on the boundary.
pub const BOUNDARY: f64 = 1e-12;
/// Rays take one to five pivots for each row. This many mean cycling.
const PIVOTS_PER_ROW: usize = 100;
/// A ray that meets the plane at a smaller sine would make the basis ill-conditioned.
const MIN_INCIDENCE: f64 = 0.01;
/// The segments of a detour before a cold start is the better way.
const DETOUR_SEGMENTS: usize = 6;
/// The first segment, as a share of the distance from the origin. Each further one is twice as long.
const FIRST_SEGMENT: f64 = 0.25;
/// With no more columns than this for each row, any two facets have many of them in common.
const FEW_COLUMNS: usize = 3;

pub struct RayShooter<'a> {
    columns: &'a Columns,
    simplex: DualSimplex<'a>,
    warm: bool,
    start: Vec<f64>,
    /// Of length 1.
    heading: Vec<f64>,
    /// Where the last ray met the current plane.
    landing: Vec<f64>,
    last_time: f64,
}

impl<'a> RayShooter<'a> {
    pub fn new(columns: &'a Columns) -> Self {
        let [start, heading, landing] = std::array::from_fn(|_| vec![0.0; columns.origin.len()]);
        let simplex = DualSimplex::new(columns);
        Self { columns, simplex, warm: false, start, heading, landing, last_time: 0.0 }
    }

    pub fn contains(&mut self, point: &[f64]) -> Result<bool> {
        let needed = self.set_heading(point) * (1.0 - BOUNDARY);
        if needed == 0.0 || !needed.is_finite() {
            return Ok(needed == 0.0);
        }
        self.start.copy_from_slice(&self.columns.origin);
        Ok(vectorized!(simd => shoot(simd, self, needed))? >= needed)
    }

    /// Returns the direction's length in the columns' unit.
    fn set_heading(&mut self, direction: &[f64]) -> f64 {
        let largest = direction.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
        for (out, x) in self.heading.iter_mut().zip(direction) {
            *out = x / largest;
        }
        let length = dot(&self.heading, &self.heading).sqrt();
        self.heading[..direction.len()].iter_mut().for_each(|x| *x /= length);
        length * largest / self.columns.unit
    }

    /// The sine of the angle at which the ray heads out through the current plane.
    #[inline(always)]
    fn incidence(&mut self) -> f64 {
        self.simplex.read_normal();
        let normal = &self.simplex.normal[..self.columns.dim];
        dot(normal, &self.heading[..normal.len()]) / dot(normal, normal).sqrt()
    }

    /// Whether the last facet is a better start than none, if this ray is as long as the last.
    fn lands_nearby(&self) -> bool {
        let miss = |axis: usize| {
            (self.start[axis] + self.last_time * self.heading[axis] - self.landing[axis]).powi(2)
        };
        self.columns.count() <= FEW_COLUMNS * self.columns.rows
            || (0..self.columns.dim).map(miss).sum::<f64>() < dot(&self.landing, &self.landing)
    }

    /// Turns the plane until the ray heads out through it, as after a bounce it does not. Rays from
    /// the origin are aimed ever further along the heading from the last landing.
    #[inline(always)]
    fn detour<S: Simd>(&mut self, simd: S) -> bool {
        for segment in 0..DETOUR_SEGMENTS {
            if self.incidence() > MIN_INCIDENCE {
                return true;
            }
            let normal = &self.simplex.normal;
            // The target must stay well on the plane's side of the origin.
            let furthest = 0.5 * dot(normal, &self.landing) / dot(normal, &self.heading).abs();
            let share = FIRST_SEGMENT * f64::from(1 << segment);
            let stride = (share * dot(&self.landing, &self.landing).sqrt()).min(furthest);
            add_scaled(&mut self.landing, stride, &self.heading);
            self.simplex.aim(simd, &self.columns.origin, &self.landing);
            for _ in 0..PIVOTS_PER_ROW * self.columns.rows {
                match self.simplex.pivot(simd) {
                    Pivot::Made if self.incidence() > MIN_INCIDENCE => return true,
                    Pivot::Made => {}
                    Pivot::Optimal => break,
                    Pivot::Missed => return false,
                }
            }
        }
        false
    }

    /// The exit time, or any bound on it below `needed`; `None` if it could not be confirmed.
    #[inline(always)]
    fn solve<S: Simd>(&mut self, simd: S, needed: f64, tolerance: f64) -> Option<f64> {
        let simplex = &mut self.simplex;
        let accepted = ACCEPTED_ERROR * tolerance;
        simplex.aim(simd, &self.start, &self.heading);
        self.warm = false;
        for _ in 0..PIVOTS_PER_ROW * self.columns.rows {
            if simplex.time() < needed - accepted {
                simplex.read_normal();
                self.warm = simplex.clearance(simd, needed) < 0.0;
                return self.warm.then_some(simplex.time());
            }
            match simplex.pivot(simd) {
                Pivot::Made => {}
                // Only a start that is outside by rounding can miss.
                Pivot::Missed => return (simplex.clearance(simd, 0.0) < accepted).then_some(0.0),
                Pivot::Optimal => {
                    let error = simplex.refine(simd);
                    simplex.read_normal();
                    let time = simplex.time();
                    let gap = simplex.clearance(simd, simplex.time());
                    self.warm = error + gap.abs() < accepted;
                    // Among nearly equal columns the time can fall short. A point is outside
                    // only if the plane shows it.
                    let is_reached = time < needed && simplex.clearance(simd, needed) >= 0.0;
                    return self.warm.then_some(if is_reached { needed } else { time });
                }
            }
        }
        None
    }
}

#[simd]
fn shoot<S: Simd>(simd: S, shooter: &mut RayShooter, needed: f64) -> Result<f64> {
    let warm = shooter.warm && shooter.lands_nearby() && shooter.detour(simd);
    let warm_start = warm.then_some((None, TOLERANCES[0]));
    let cold_starts = TOLERANCES.into_iter().enumerate().map(|(count, x)| (Some(count), x));
    for (cold_start, tolerance) in warm_start.into_iter().chain(cold_starts) {
        if let Some(count) = cold_start {
            shooter.simplex.restart(simd, &shooter.heading, tolerance);
            if count > 0 {
                shooter.simplex.perturb(&mut Seed::PREPARATION.child(count).stream());
            }
        }
        if let Some(time) = shooter.solve(simd, needed, tolerance) {
            // A basis that needed a looser tolerance is a poor start for the next ray.
            shooter.warm &= tolerance == TOLERANCES[0];
            let dim = shooter.columns.dim;
            shooter.landing[..dim].copy_from_slice(&shooter.start[..dim]);
            add_scaled(&mut shooter.landing, time, &shooter.heading);
            shooter.last_time = time;
            return Ok(time);
        }
    }
    Err(Error::ill_conditioned())
}

impl Tracer for RayShooter<'_> {
    fn exit(&mut self, point: &[f64], direction: &[f64], normal: &mut [f64]) -> Result<f64> {
        let speed = self.set_heading(direction);
        if speed == 0.0 {
            return Ok(f64::INFINITY);
        }
        self.start.copy_from_slice(&self.columns.origin);
        add_scaled(&mut self.start, 1.0 / self.columns.unit, point);
        let distance = vectorized!(simd => shoot(simd, self, f64::NEG_INFINITY))?;
        normal.copy_from_slice(&self.simplex.normal[..self.columns.dim]);
        Ok(distance.max(0.0) / speed)
    }
}
