//! The share of a plain distribution that lies in a body, by counting its draws.

use serde::{Deserialize, Serialize};

use super::Method;
use super::driver::{Estimator, Job, Profile};
use super::replicas::Replica;
use crate::density::Target;
use crate::sequential::layers::UNSEEN_POINTS;
use crate::walk::rejection::{BATCH, Plain, Rejection};
use crate::{Result, Run};

/// A replica has about this many hits at least, so that it is not skewed.
const LEAST_HITS: f64 = 16.0;

/// For the body of its context.
#[derive(Serialize, Deserialize)]
pub struct Hits {
    plain: Plain,
    least_batches: f64,
    cost: f64,
}

impl Hits {
    pub fn new(Rejection { plain, share }: Rejection, target: &Target) -> Self {
        let cost = BATCH as f64 * plain.cost(target.body.as_ref());
        Self { plain, least_batches: (LEAST_HITS / (share * BATCH as f64)).ceil(), cost }
    }
}

impl Estimator for Hits {
    type Context = Target;

    fn profile(&self) -> Profile {
        Profile::new(Method::MonteCarlo, self.least_batches, self.cost)
    }

    /// A part that no draw meets holds less than 3 of them, 19 times in 20.
    fn unseen(&self, count: f64, effort: f64, _: f64) -> f64 {
        UNSEEN_POINTS / (count * effort * BATCH as f64)
    }

    fn replicas(
        &self,
        target: &Target,
        Job { seed, effort }: Job,
        run: &Run,
    ) -> Result<Vec<Replica>> {
        let share =
            self.plain.share(target.body.as_ref(), effort as usize, &mut seed.stream(), run)?;
        Ok(vec![Replica::new(share.ln(), f64::NEG_INFINITY, effort * BATCH as f64)])
    }
}
