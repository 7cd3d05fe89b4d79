//! Annealing of a polytope by exact billiard flights, with `U = |x|² / 2`.
//!
//! `β` falls several times within a flight, so that the swings of `U` cancel in the weight. What
//! does not cancel is mostly the flight's total energy. So each step also speeds the particle up, and
//! counts that in the weight with its Jacobian, which takes the energy's share of the variance out
//! without bias (escorted switching: Vaikuntanathan and Jarzynski 2008).

use serde::{Deserialize, Serialize};

use super::schedule::{Knot, Schedule, Settings, knots};
use crate::body::{Oracle, Polytope};
use crate::estimate::Method;
use crate::estimate::driver::{Estimator, Job, Profile};
use crate::estimate::replicas::Replica;
use crate::numeric::normal::LN_SQRT_2PI;
use crate::numeric::random::{Seed, Stream, uniform};
use crate::numeric::statistics::mean_and_variance;
use crate::walk::billiard::{Particle, Table};
use crate::{Result, Run, Vector};

/// The share of the starting Gaussian that lies inside.
const START_INSIDE: f64 = 0.5;
/// Enough starting draws that a chain all but never lacks one inside.
const MIN_DRAWS: f64 = 24.0;
/// A flight's time, in root-mean-square coordinates.
const FLIGHT_TIME: f64 = 5.5;
const STEPS_PER_FLIGHT: usize = 5;
/// The share of `U`'s variance that is taken to outlive the escort, however little the pilot sees.
const MIN_FRICTION: f64 = 0.02;
const PILOT_CHAINS: usize = 2;
/// Each pilot chain's flights at a knot, after one to settle.
const PILOT_FLIGHTS: usize = 14;

/// Measures `exp(force · x - stiffness · |x|² / 2)` on a polytope around the origin.
#[derive(Serialize, Deserialize)]
pub struct BilliardAnnealing {
    table: Table,
    stiffness: f64,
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
}

/// What the flights at one `β` need to know.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Escort {
    /// The mean of `U`, which sets a flight's time.
    potential: f64,
    /// The regression of `U` on the kinetic energy, which sets the gain in speed.
    regression: f64,
}

impl Settings for Escort {
    fn towards(self, other: Self, share: f64) -> Self {
        Self {
            potential: self.potential.towards(other.potential, share),
            regression: self.regression.towards(other.regression, share),
        }
    }
}

impl BilliardAnnealing {
    /// Tunes the schedule by a pilot. The result is multiplied by `exp(log_factor)`.
    pub fn new(
        polytope: &Polytope,
        stiffness: f64,
        force: &Vector,
        log_factor: f64,
        seed: Seed,
        run: &Run,
    ) -> Result<Self> {
        let table = Table::new(polytope, force, run)?;
        let dim = polytope.dim() as f64;
        let mut particle = Particle::new(&table, run);
        let mut stream = seed.stream();
        let draw = |_| particle.launch(&mut stream).map(|()| particle.least_frequency());
        let mut frequencies = (0..64).map(draw).collect::<Result<Vec<f64>>>()?;
        frequencies.sort_by(f64::total_cmp);
        let first = (frequencies[(START_INSIDE * 64.0) as usize].powi(2) - stiffness).max(0.1);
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
        Ok(Self { table, stiffness, first, log_start, schedule, draws_per_flight })
    }

    /// The predicted variance of the log value, times the nanoseconds spent.
    pub fn inefficiency(&self) -> f64 {
        (self.schedule.variance + (1.0 / START_INSIDE - 1.0) / self.draws_per_flight)
            * self.profile().cost
    }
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
        if particle.least_frequency().powi(2) < stiffness {
            if inside == 0 {
                particle.settle(stiffness);
            }
            inside += 1;
        }
    }
    Ok(inside as f64 / draws as f64)
}

/// The time of one step of a flight. A fixed one could resonate with the body.
fn step_time(potential: f64, dim: usize, stream: &mut Stream) -> f64 {
    FLIGHT_TIME * (2.0 * potential / dim as f64).sqrt() * (0.85 + 0.3 * uniform(stream))
        / STEPS_PER_FLIGHT as f64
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
    let mut fly = |beta: f64| {
        particle.launch(stream)?;
        let time = step_time(typical, table.dim(), stream);
        let before = particle.bounces;
        let mut flight = Flight::default();
        for _ in 0..STEPS_PER_FLIGHT {
            particle.fly(stiffness + beta, time)?;
            let (potential, kinetic) = particle.energies();
            flight.potential += potential / STEPS_PER_FLIGHT as f64;
            flight.kinetic += kinetic / STEPS_PER_FLIGHT as f64;
        }
        flight.bounces = (particle.bounces - before) as f64;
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
        settings: Escort { potential, regression },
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
            let time = step_time(escort.potential, dim, stream);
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
        Ok(vec![Replica::of_one_weight(log_value, (draws + flights + particle.bounces) as f64)])
    }
}
