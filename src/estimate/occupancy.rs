//! The share of a polytope that a body inside it fills, by the billiard's points.

use serde::{Deserialize, Serialize};

use super::Method;
use super::driver::{Estimator, Job, Profile};
use super::replicas::Replica;
use crate::body::ask;
use crate::density::Target;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::walk::Walk;
use crate::walk::flights::Flights;
use crate::{Result, Run};

/// The draws of one question to the body.
const BATCH: usize = 64;

/// For the body of its context, which fills most of the polytope. The effort is a number of batches.
#[derive(Serialize, Deserialize)]
pub struct Occupancy {
    walk: Flights,
    cost: f64,
}

impl Occupancy {
    pub fn new(walk: Flights, target: &Target) -> Self {
        Self { cost: BATCH as f64 * (walk.cost(&()) + target.body.costs().membership), walk }
    }
}

impl Estimator for Occupancy {
    type Context = Target;

    fn profile(&self) -> Profile {
        Profile::new(Method::MonteCarlo, 4.0, self.cost)
    }

    /// A part that no draw meets holds less than 3 of them, 19 times in 20, and a draw lasts two flights.
    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        2.0 * UNSEEN_POINTS / (count * effort * BATCH as f64)
    }

    fn replicas(
        &self,
        target: &Target,
        Job { seed, effort }: Job,
        run: &Run,
    ) -> Result<Vec<Replica>> {
        let stream = &mut seed.stream();
        let state = &mut self.walk.warm_state(stream, run)?;
        let mut inside = [false; BATCH];
        let mut hits = 0;
        for _ in 0..effort as usize {
            let draws = self.walk.draws(state, BATCH, stream, run)?;
            ask(target.body.as_ref(), draws.as_slice(), &mut inside, run)?;
            hits += inside.iter().filter(|inside| **inside).count();
        }
        let count = effort * BATCH as f64;
        Ok(vec![Replica::new((hits as f64 / count).ln(), f64::NEG_INFINITY, count)])
    }
}
