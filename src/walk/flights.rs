//! The billiard as a sampler of a polytope, with or without curved walls.

use serde::{Deserialize, Serialize};

use super::billiard::{Particle, Table};
use super::elliptical::Elliptical;
use super::{Segment, Walk, by_chain, flight_time};
use crate::body::{CenteredWall, Polytope, Walled};
use crate::numeric::linalg::column;
use crate::numeric::random::{Stream, uniform};
use crate::numeric::simd::dot;
use crate::{Matrix, Result, Run, Vector, cost};

/// Single precision is trusted not to be wrong about a slack by this share of the limit.
const TRUSTED: f32 = 1e-3;
/// The flights in which a chain forgets that it started at the centre of a round body.
const WARM_UP: usize = 16;

/// Samples a density on a body around the origin.
#[derive(Serialize, Deserialize)]
pub struct Flights {
    table: Table,
    normals: Matrix,
    limits: Vector,
    walls: Vec<CenteredWall>,
    potential: Potential,
    /// The least length that the target needs resolved.
    finest: f64,
    /// A factor on the time of every flight.
    time_fraction: f64,
}

#[derive(Serialize, Deserialize)]
enum Potential {
    /// That of the table's force and this stiffness.
    Fixed { stiffness: f64, deviation: f64 },
    /// A new one for each flight.
    Drawn(Elliptical),
}

impl Flights {
    /// For `exp(force · x - stiffness · |x|² / 2)`. `deviation` is about the target's greatest
    /// standard deviation.
    pub fn new(
        body: &Walled,
        stiffness: f64,
        force: &Vector,
        deviation: f64,
        run: &Run,
    ) -> Result<Self> {
        Self::with_potential(body, force, Potential::Fixed { stiffness, deviation }, run)
    }

    /// For the uniform density on a round polytope.
    pub fn uniform(polytope: Polytope, run: &Run) -> Result<Self> {
        let no_force = Vector::zeros(polytope.normals().nrows());
        Self::new(&polytope.into(), 0.0, &no_force, 1.0, run)
    }

    /// For a Gaussian or Student t that is round on the body.
    pub fn elliptical(body: &Walled, density: Elliptical, run: &Run) -> Result<Self> {
        Self::with_potential(body, &Vector::zeros(body.dim()), Potential::Drawn(density), run)
    }

    fn with_potential(
        body: &Walled,
        force: &Vector,
        potential: Potential,
        run: &Run,
    ) -> Result<Self> {
        let polytope = &body.polytope;
        let walls = body.centered_walls(run)?;
        Ok(Self {
            table: Table::new(polytope, &walls, force, run)?,
            walls,
            normals: polytope.normals().clone(),
            limits: polytope.limits().clone(),
            potential,
            finest: polytope.inner_radius().min(1.0),
            time_fraction: 1.0,
        })
    }

    /// For a target that owes that share of its precision to round walls.
    pub fn among_round_walls(self, share: f64) -> Self {
        /// Within a ball, a flight of the usual length would end opposite its start.
        const SHORTENING: f64 = 0.45;
        Self { time_fraction: 1.0 - SHORTENING * share.min(1.0), ..self }
    }

    /// The rough cost of a nearly independent draw from a round polytope, in nanoseconds.
    pub fn cost_of_a_draw(polytope: &Polytope) -> f64 {
        let (dim, facets) = polytope.normals().shape();
        cost::billiard_draw(dim, facets)
    }

    /// The state of a new chain that has forgotten its start at the centre.
    pub fn warm_state(&self, stream: &mut Stream, run: &Run) -> Result<Matrix> {
        let mut state = Matrix::zeros(self.table.dim(), 1);
        let draws = &mut vec![0.0; state.len()];
        self.advance(&(), Segment { states: &mut state, thin: WARM_UP, draws, stream }, run)?;
        Ok(state)
    }

    /// That many next draws of one chain, a flight apart.
    pub fn draws(
        &self,
        states: &mut Matrix,
        count: usize,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<Matrix> {
        let mut draws = Matrix::zeros(states.nrows(), count);
        self.advance(&(), Segment { states, thin: 1, draws: draws.as_mut_slice(), stream }, run)?;
        Ok(draws)
    }

    /// The same of a new chain.
    pub fn draws_from_center(
        &self,
        count: usize,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<Matrix> {
        self.draws(&mut self.warm_state(stream, run)?, count, stream, run)
    }

    /// Writes the particle's point, pulled in by a hair if rounding has left it outside.
    ///
    /// Singles are so few that they would repeat, so the digits that they lack are drawn at random.
    fn read(&self, particle: &Particle, point: &mut [f64], stream: &mut Stream) {
        for (out, &single) in point.iter_mut().zip(particle.point()) {
            let x = f64::from(single);
            let spacing = f64::from(f32::EPSILON) * (x.abs() + self.finest);
            *out = x + spacing * (uniform(stream) - 0.5);
        }
        let used = |facet| dot(column(&self.normals, facet), point) / self.limits[facet];
        let walls = particle.walls_within(TRUSTED).map(|wall| self.walls[wall].usage(point));
        let gauge = particle.facets_within(TRUSTED).map(used).chain(walls).fold(0.0, f64::max);
        if gauge >= 1.0 {
            // Mirrors the point in the boundary, along its ray from the origin.
            point.iter_mut().for_each(|x| *x /= gauge * gauge * (1.0 + 1e-9));
        }
    }
}

impl Walk for Flights {
    type Context = ();

    fn cost(&self, _: &()) -> f64 {
        let has_new_force = matches!(self.potential, Potential::Drawn(_));
        let launches = if has_new_force { cost::LAUNCHES_PER_FORCE } else { 1.0 };
        cost::bounces_per_flight(self.table.dim()) * self.table.bounce_cost()
            + launches * self.table.launch_cost()
    }

    fn advance(
        &self,
        _: &(),
        Segment { states, thin, draws, stream }: Segment,
        run: &Run,
    ) -> Result<f64> {
        let mut particle = Particle::new(&self.table, run);
        for (state, draws) in by_chain(states, draws) {
            particle.place(state);
            for draw in draws.chunks_exact_mut(state.len()) {
                for _ in 0..thin {
                    particle.launch(stream)?;
                    match &self.potential {
                        Potential::Fixed { stiffness, deviation } => particle.fly(
                            *stiffness,
                            flight_time(stream) * deviation * self.time_fraction,
                        )?,
                        Potential::Drawn(density) => {
                            density.fly(&mut particle, self.time_fraction, stream)?
                        }
                    }
                }
                self.read(&particle, draw, stream);
            }
            self.read(&particle, state, stream);
        }
        Ok(particle.bounces as f64)
    }
}
