//! The share of a Gaussian that lies in a body, by counting its draws.

use serde::{Deserialize, Serialize};

use super::Method;
use super::driver::{Estimator, Job, Profile};
use super::replicas::Replica;
use crate::body::{Body, ask};
use crate::density::Target;
use crate::numeric::random::{Stream, fill_normal};
use crate::{Result, Run, cost};

/// The draws of one question to the body.
const BATCH: usize = 128;

/// For the standard Gaussian, and the body of its context.
#[derive(Serialize, Deserialize)]
pub struct Hits {
    cost: f64,
}

impl Hits {
    pub fn new(body: &Body) -> Self {
        Self { cost: BATCH as f64 * cost::metropolis_step(body.costs(), body.dim()) }
    }

    /// The share of that many batches of draws that lie in the body.
    pub fn share(body: &Body, batches: usize, stream: &mut Stream, run: &Run) -> Result<f64> {
        let mut points = vec![0.0; BATCH * body.dim()];
        let mut inside = [false; BATCH];
        let mut hits = 0;
        for _ in 0..batches {
            fill_normal(stream, &mut points);
            ask(body.as_ref(), &points, &mut inside, run)?;
            hits += inside.iter().filter(|inside| **inside).count();
        }
        Ok(hits as f64 / (batches * BATCH) as f64)
    }
}

impl Estimator for Hits {
    type Context = Target;

    fn profile(&self) -> Profile {
        Profile::new(Method::Annealing, 1.0, self.cost)
    }

    /// A part that no draw meets holds less than 3 of them, 19 times in 20.
    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        1.5 / (count * effort * BATCH as f64)
    }

    fn replicas(
        &self,
        target: &Target,
        Job { seed, effort }: Job,
        run: &Run,
    ) -> Result<Vec<Replica>> {
        let share = Self::share(&target.body, effort as usize, &mut seed.stream(), run)?;
        Ok(vec![Replica::new(share.ln(), f64::NEG_INFINITY, effort * BATCH as f64)])
    }
}
