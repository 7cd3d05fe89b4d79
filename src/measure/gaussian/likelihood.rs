//! Spreads the rows of a smooth log likelihood over threads or an executor.

use serde::{Deserialize, Serialize};

use super::Broadcast;
use super::batch::UNIT_COST;
use crate::numeric::random::Seed;
use crate::orthant::likelihood::{Batch, Likelihoods, cost, rows};
use crate::run::Work;
use crate::{Error, Result, Run};

/// What the rows of a likelihood share.
#[derive(Serialize, Deserialize)]
pub struct Likelihood {
    /// The coordinates of a row.
    pub dim: usize,
    /// About how many points a row gets.
    pub points: f64,
    /// The root of the rows' randomisations.
    pub seed: Seed,
    /// Whether gradients are wanted.
    pub gradient: bool,
}

impl Likelihood {
    /// The results for `count` rows, in pieces of consecutive rows.
    pub fn evaluate(
        &self,
        count: usize,
        [lower, upper, mean, cov]: [Broadcast<&[f64]>; 4],
        run: &Run,
    ) -> Result<Vec<Likelihoods>> {
        let each = cost(self.dim, false, Some(self.points));
        let (at_once, cost) = ((UNIT_COST / each).max(1.0) as usize, count as f64 * each);
        let part = |first: usize| {
            [&lower, &upper, &mean, &cov]
                .map(|input| input.part(first, at_once.min(count - first)).data)
        };
        let firsts = (0..count).step_by(at_once);
        if run.has_executor() {
            run.spread(
                self,
                &(),
                firsts.map(|first| (first, part(first).map(<[f64]>::to_vec))).collect(),
                cost,
            )
        } else {
            run.map(firsts.collect(), cost, |first, run| self.rows(first, part(first), run))
        }
    }

    fn rows(
        &self,
        first: usize,
        [lower, upper, mean, cov]: [&[f64]; 4],
        run: &Run,
    ) -> Result<Likelihoods> {
        let seed = |row: usize| self.seed.child(first + row);
        let (dim, points, gradient) = (self.dim, Some(self.points), self.gradient);
        let df = &[f64::INFINITY];
        let batch = Batch {
            dim,
            lower,
            upper,
            mean,
            cov,
            df,
            most_rank: dim,
            seed: &seed,
            points,
            gradient,
        };
        let found = rows(&batch, run)?;
        match found.invalid.first() {
            Some((_, cause)) if first == 0 && cov.len() == dim * dim => {
                Err(Error::Invalid(cause.clone()))
            }
            Some((row, cause)) => {
                Err(Error::Invalid(format!("row {} of the batch: {cause}", first + row)))
            }
            None => Ok(found),
        }
    }
}

impl Work for Likelihood {
    type Context = ();
    type Unit = (usize, [Vec<f64>; 4]);
    type Output = Likelihoods;

    fn perform(&self, _: &(), (first, inputs): Self::Unit, run: &Run) -> Result<Likelihoods> {
        self.rows(first, inputs.each_ref().map(Vec::as_slice), run)
    }
}
