//! The straight flights between two kicks, in each kind of body.

use crate::body::{Oracle, ask};
use crate::numeric::linalg::{column, column_mut};
use crate::numeric::simd::add_scaled;
use crate::walk::billiard::{Particle, Table};
use crate::walk::ray::Ray;
use crate::{Matrix, Result, Run};

/// Trajectories under way, one a column.
pub struct Trajectories {
    pub points: Matrix,
    pub velocities: Matrix,
    /// The time of each one's steps; 0 once it is refused.
    pub times: Vec<f64>,
    /// Whether each is known to be in the body, and not refused.
    pub inside: Vec<bool>,
}

/// A flight keeps volume and is reversible, with or without reflections.
pub enum Drift<'a> {
    /// In a polytope.
    Glide(Particle<'a>),
    /// In a body with chords and normals.
    Trace(Ray<'a>),
    /// Through the boundary of a body that is known by membership alone.
    Free,
}

impl<'a> Drift<'a> {
    /// `table` is that of the body, if it is a polytope.
    pub fn new(body: &'a dyn Oracle, table: Option<&'a Table>, run: &'a Run) -> Self {
        let traced = || body.tracer().map(|tracer| Self::Trace(Ray::new(body, tracer, run)));
        let gliding = table.map(|table| Self::Glide(Particle::new(table, run)));
        gliding.or_else(traced).unwrap_or(Self::Free)
    }

    /// One step of each trajectory.
    pub fn fly(&mut self, flown: &mut Trajectories) -> Result<()> {
        let Trajectories { points, velocities, times, inside } = flown;
        match self {
            Self::Glide(particle) => {
                particle.glide(points.as_mut_slice(), velocities.as_mut_slice(), times, inside)?;
            }
            Self::Trace(ray) => {
                for (chain, time) in times.iter_mut().enumerate().filter(|(_, time)| **time > 0.0) {
                    let point = column_mut(points, chain);
                    ray.direction.copy_from_slice(column(velocities, chain));
                    let until = ray.exit(point)?;
                    inside[chain] = ray.fly(point, until, *time)?;
                    column_mut(velocities, chain).copy_from_slice(&ray.direction);
                    if !inside[chain] {
                        *time = 0.0;
                    }
                }
            }
            Self::Free => {
                for (chain, &time) in times.iter().enumerate() {
                    add_scaled(column_mut(points, chain), time, column(velocities, chain));
                }
                inside.fill(false);
            }
        }
        Ok(())
    }
}

impl Trajectories {
    /// Asks the body about those whose place the flight left in doubt.
    pub fn locate(&mut self, body: &dyn Oracle, run: &Run) -> Result<()> {
        let mut doubtful = Vec::new();
        for (chain, (inside, &time)) in self.inside.iter_mut().zip(&self.times).enumerate() {
            *inside &= time > 0.0;
            if !*inside && time > 0.0 {
                doubtful.push(chain);
            }
        }
        let mut answers = vec![false; doubtful.len()];
        ask(body, self.points.select_columns(&doubtful).as_slice(), &mut answers, run)?;
        doubtful.into_iter().zip(answers).for_each(|(chain, answer)| self.inside[chain] = answer);
        Ok(())
    }
}
