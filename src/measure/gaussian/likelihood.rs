//! Spreads the rows of a smooth log likelihood over threads or an executor.

use serde::{Deserialize, Serialize};

use super::Broadcast;
use super::batch::UNIT_COST;
use crate::numeric::lattice::Lattice;
use crate::numeric::random::Seed;
use crate::numeric::simd::LANES;
use crate::orthant::likelihood::{Likelihoods, MAX_EXACT_DIM, rows};
use crate::orthant::low;
use crate::run::Work;
use crate::{Result, Run};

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
        let dim = self.dim as f64;
        let each = if self.dim <= MAX_EXACT_DIM {
            low::cost(self.dim)
        } else {
            self.points * dim * (3.0 + 0.1 * dim)
        };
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
        let lattice = Lattice::at_most(self.points / LANES as f64);
        let generator = lattice.generator(self.dim);
        rows(
            self.dim,
            lower,
            upper,
            mean,
            cov,
            first,
            (lattice.size, &generator),
            self.seed,
            self.gradient,
            run,
        )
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
