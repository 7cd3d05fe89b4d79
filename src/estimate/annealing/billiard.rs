//! Annealing of a polytope, with or without curved walls, by exact billiard flights, with `U = |x|² / 2`.
//!
//! `β` falls several times within a flight, so that the swings of `U` cancel in the weight. What
//! does not cancel is mostly the flight's total energy. So each step also speeds the particle up, and
//! counts that in the weight with its Jacobian, which takes the energy's share of the variance out
//! without bias (escorted switching: Vaikuntanathan and Jarzynski 2008).

use serde::{Deserialize, Serialize};

use super::Potential;
use super::schedule::{Knot, Schedule, Settings, knots};
use crate::body::Walled;
use crate::estimate::Method;
use crate::estimate::driver::{Estimator, Job, Profile};
use crate::estimate::replicas::Replica;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::random::{Seed, Stream, uniform};
use crate::numeric::statistics::mean_and_variance;
use crate::numeric::weights::Tally;
use crate::walk::billiard::{Particle, Table};
use crate::{Result, Run};

/// The share of the starting Gaussian that lies inside.
const START_INSIDE: f64 = 0.5;
/// Enough starting draws that a chain all but never lacks one inside.
const MIN_DRAWS: f64 = 24.0;
/// A flight's time, in root-mean-square coordinates.
const FLIGHT_TIME: f64 = 5.5;
/// A flight along a round wall keeps its distance from it, however long it lasts. So flights are cut
/// short to about this many hits of walls, plus one for that many bounces at facets.
const WALL_HITS: f64 = 5.0;
const BOUNCES_PER_HIT: f64 = 2.0;
const STEPS_PER_FLIGHT: usize = 5;
/// The share of `U`'s variance that is taken to outlive the escort, however little the pilot sees.
const MIN_FRICTION: f64 = 0.02;
const PILOT_CHAINS: usize = 2;
/// Each pilot chain's flights at a knot, after one to settle.
const PILOT_FLIGHTS: usize = 14;
/// The log of the starting stiffness is sought in this range, by this many bisections.
const LOG_STIFFNESSES: [f64; 2] = [-10.0, 70.0];
const BISECTIONS: usize = 14;
/// A relief is averaged over one further flight for this many on the path.
const FLIGHTS_PER_RELIEF: usize = 8;

/// Measures a [`Potential`] on a body around the origin.
#[derive(Serialize, Deserialize)]
pub struct BilliardAnnealing {
    table: Table,
    stiffness: f64,
    relief: Vec<f64>,
    first: f64,
    /// The log mass of the starting Gaussian on the whole space.
    log_start: f64,
    schedule: Schedule<Escort>,
    draws_per_flight: f64,
}

/// What a pilot saw of one flight.
#[derive(Clone, Copy, Default)]
struct Flight {
    /// The means of `U` and of the kinetic energy.
    potential: f64,
    kinetic: f64,
    bounces: f64,
    /// The share of [`FLIGHT_TIME`] that it took.
    time_fraction: f64,
}

/// What the flights at one `β` need to know.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Escort {
    /// The mean time of a flight.
    time: f64,
    /// The regression of `U` on the kinetic energy, which sets the gain in speed.
    regression: f64,
}

impl Settings for Escort {
    fn towards(self, other: Self, share: f64) -> Self {
        Self {
            time: self.time.towards(other.time, share),
            regression: self.regression.towards(other.regression, share),
        }
    }
}

impl BilliardAnnealing {
    /// Tunes the schedule by a pilot.
    pub fn new(body: &Walled, potential: Potential, seed: Seed, run: &Run) -> Result<Self> {
        let Potential { log_factor, force, stiffness, relief } = potential;
        let table = Table::new(&body.polytope, &body.centered_walls(run)?, &force, run)?;
        let dim = body.dim() as f64;
        let mut particle = Particle::new(&table, run);
        let mut stream = seed.stream();
        let draw = |_| particle.launch(&mut stream).map(|()| least_stiffness(&particle));
        let mut needed = (0..64).map(draw).collect::<Result<Vec<f64>>>()?;
        needed.sort_by(f64::total_cmp);
        let first = (needed[(START_INSIDE * 64.0) as usize] - stiffness).max(0.1);
        let start = stiffness + first;
        let log_start = log_factor
            + dim * (LN_SQRT_2PI - start.ln() / 2.0)
            + force.norm_squared() / (2.0 * start);

        let flights = (knots(first).count() * PILOT_FLIGHTS * PILOT_CHAINS) as f64;
        let pilots = run.map(
            (0..PILOT_CHAINS).collect(),
            flights * dim * table.bounce_cost(),
            |chain, run| pilot(&table, stiffness, first, &mut seed.child(chain).stream(), run),
        )?;
        let knot = |index: usize| {
            knot(&table, pilots.iter().flat_map(|pilot| pilot[index].iter().copied()).collect())
        };
        let schedule = Schedule::new(first, &(0..pilots[0].len()).map(knot).collect::<Vec<_>>());
        let draws_per_flight =
            schedule.draws_per_step(1.0 / START_INSIDE - 1.0, table.launch_cost());
        Ok(Self { table, stiffness, relief, first, log_start, schedule, draws_per_flight })
    }

    /// The predicted variance of the log value, times the nanoseconds spent.
    pub fn inefficiency(&self) -> f64 {
        (self.schedule.variance + (1.0 / START_INSIDE - 1.0) / self.draws_per_flight)
            * self.profile().cost
    }

    /// The log of the mean factor that the relief gives the density, over flights at the path's end.
    fn log_relief(
        &self,
        particle: &mut Particle,
        flights: usize,
        stream: &mut Stream,
    ) -> Result<f64> {
        let mut factors = Tally::default();
        for _ in 0..flights {
            particle.launch(stream)?;
            let time = step_time(self.schedule.at(1.0).1.time, stream);
            for _ in 0..STEPS_PER_FLIGHT {
                particle.fly(self.stiffness, time)?;
                let terms = particle.point().iter().zip(&self.relief);
                factors.merge(Tally::of(
                    terms.map(|(&x, relief)| relief * f64::from(x * x) / 2.0).sum(),
                ));
            }
        }
        Ok(factors.log_sum() - ((flights * STEPS_PER_FLIGHT) as f64).ln())
    }
}

/// About the least stiffness of a Gaussian whose draw by the particle's velocity is inside.
fn least_stiffness(particle: &Particle) -> f64 {
    let [mut low, mut high] = LOG_STIFFNESSES;
    for _ in 0..BISECTIONS {
        let middle = (low + high) / 2.0;
        *if particle.lands_inside(middle.exp()) { &mut high } else { &mut low } = middle;
    }
    high.exp()
}

/// Puts the particle on the first draw of the Gaussian that is inside, and returns the share inside.
fn start(
    particle: &mut Particle,
    stiffness: f64,
    draws: usize,
    stream: &mut Stream,
) -> Result<f64> {
    let mut inside = 0;
    for _ in 0..draws {
        particle.launch(stream)?;
        if particle.lands_inside(stiffness) {
            if inside == 0 {
                particle.settle(stiffness);
            }
            inside += 1;
        }
    }
    Ok(inside as f64 / draws as f64)
}

/// Where `U` has that mean.
fn flight_time(potential: f64, dim: usize) -> f64 {
    FLIGHT_TIME * (2.0 * potential / dim as f64).sqrt()
}

/// The time of one step of a flight of about that time. A fixed one could resonate with the body.
fn step_time(time: f64, stream: &mut Stream) -> f64 {
    time * (0.85 + 0.3 * uniform(stream)) / STEPS_PER_FLIGHT as f64
}

/// One chain's flights at each knot.
fn pilot(
    table: &Table,
    stiffness: f64,
    first: f64,
    stream: &mut Stream,
    run: &Run,
) -> Result<Vec<Vec<Flight>>> {
    let mut particle = Particle::new(table, run);
    start(&mut particle, stiffness + first, MIN_DRAWS as usize, stream)?;
    let mut typical = table.dim() as f64 / (2.0 * (stiffness + first));
    let mut time_fraction = 1.0;
    let mut fly = |beta: f64| {
        particle.launch(stream)?;
        let time = step_time(time_fraction * flight_time(typical, table.dim()), stream);
        (particle.bounces, particle.wall_hits) = (0, 0);
        let mut flight = Flight { time_fraction, ..Flight::default() };
        for _ in 0..STEPS_PER_FLIGHT {
            particle.fly(stiffness + beta, time)?;
            let (potential, kinetic) = particle.energies();
            flight.potential += potential / STEPS_PER_FLIGHT as f64;
            flight.kinetic += kinetic / STEPS_PER_FLIGHT as f64;
        }
        flight.bounces = particle.bounces as f64;
        let hits = particle.wall_hits as f64;
        let allowed = WALL_HITS + (flight.bounces - hits) / BOUNCES_PER_HIT;
        time_fraction = (time_fraction * (allowed / hits).clamp(0.25, 4.0).sqrt()).min(1.0);
        typical += (flight.potential - typical) * (table.dim() as f64 / 50.0).clamp(0.2, 1.0);
        Ok(flight)
    };
    knots(first)
        .map(|beta| fly(beta).and_then(|_| (0..PILOT_FLIGHTS).map(|_| fly(beta)).collect()))
        .collect()
}

fn knot(table: &Table, flights: Vec<Flight>) -> Knot<Escort> {
    let moments = |of: &dyn Fn(&Flight) -> f64| mean_and_variance(flights.iter().map(of));
    let (potential, _) = moments(&|f| f.potential);
    let (kinetic, kinetic_variance) = moments(&|f| f.kinetic);
    let covariance = moments(&|f| (f.potential - potential) * (f.kinetic - kinetic)).0;
    let regression = (covariance / kinetic_variance).max(0.0);
    let passes = moments(&|f| f.bounces).0 + 1.5 * STEPS_PER_FLIGHT as f64;
    let friction = moments(&|f| f.potential - regression * f.kinetic).1
        + MIN_FRICTION * moments(&|f| f.potential).1;
    Knot {
        friction,
        cost: table.launch_cost() + passes * table.bounce_cost(),
        settings: Escort {
            time: moments(&|f| f.time_fraction).0 * flight_time(potential, table.dim()),
            regression,
        },
    }
}

impl Estimator for BilliardAnnealing {
    type Context = ();

    fn profile(&self) -> Profile {
        let cost = self.schedule.cost + self.draws_per_flight * self.table.launch_cost();
        Profile::new(Method::Annealing, self.schedule.least_steps(), cost)
    }

    fn replicas(&self, _: &(), Job { seed, effort }: Job, run: &Run) -> Result<Vec<Replica>> {
        let mut particle = Particle::new(&self.table, run);
        let stream = &mut seed.stream();
        let dim = self.table.dim();
        let draws = (effort * self.draws_per_flight).max(MIN_DRAWS) as usize;
        let mut log_value =
            self.log_start + start(&mut particle, self.stiffness + self.first, draws, stream)?.ln();
        let flights = effort as usize;
        let mut beta = self.first;
        for flight in 0..flights {
            particle.launch(stream)?;
            let (end, escort) = self.schedule.at((flight + 1) as f64 / flights as f64);
            let time = step_time(escort.time, stream);
            let fall = (beta - end) / STEPS_PER_FLIGHT as f64;
            let speed_up = (1.0 + escort.regression * fall).sqrt() as f32;
            let heating = f64::from(speed_up).powi(2) - 1.0;
            log_value += (STEPS_PER_FLIGHT * dim) as f64 * f64::from(speed_up).ln();
            for _ in 0..STEPS_PER_FLIGHT {
                particle.fly(self.stiffness + beta, time)?;
                let (potential, kinetic) = particle.energies();
                log_value += fall * potential - heating * kinetic;
                particle.speed_up(speed_up);
                beta = (beta - fall).max(0.0);
            }
        }
        if !self.relief.is_empty() {
            log_value +=
                self.log_relief(&mut particle, flights.div_ceil(FLIGHTS_PER_RELIEF), stream)?;
        }
        Ok(vec![Replica::of_one_weight(log_value, (draws + flights + particle.bounces) as f64)])
    }
}
