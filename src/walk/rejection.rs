//! Independent draws of a plain distribution, kept if they lie in the body.

use rand::RngExt;
use rand_distr::Gamma;
use serde::{Deserialize, Serialize};

use super::{Segment, Walk};
use crate::body::{Oracle, ask};
use crate::density::Target;
use crate::numeric::map::Map;
use crate::numeric::random::{Stream, fill_normal, uniform};
use crate::{Result, Run, Vector, cost};

/// The draws of one question to the body.
pub const BATCH: usize = 128;

/// A distribution that can be drawn from with no walk.
#[derive(Clone, Serialize, Deserialize)]
pub enum Plain {
    StandardGaussian,
    /// The logs of a Dirichlet's shares, in the coordinates of an orthonormal basis.
    LogDirichlet {
        alpha: Vector,
        basis: Map,
    },
}

impl Plain {
    /// Fills a batch of points.
    fn draw(&self, stream: &mut Stream, points: &mut [f64]) {
        let Self::LogDirichlet { alpha, basis } = self else { return fill_normal(stream, points) };
        let mut logs = vec![0.0; BATCH * alpha.len()];
        for (share, &alpha) in alpha.iter().enumerate() {
            // A gamma variate is one of the next shape times a power of a uniform, which would underflow.
            let gamma = Gamma::new(alpha + 1.0, 1.0).expect("alpha is positive");
            for log in logs[share..].iter_mut().step_by(basis.output_dim()) {
                *log = stream.sample(gamma).ln() + uniform(stream).ln() / alpha;
            }
        }
        basis.pull_each(&logs, BATCH, points);
    }

    /// The points of one batch that lie in the body.
    pub fn hits(&self, body: &dyn Oracle, stream: &mut Stream, run: &Run) -> Result<Vec<f64>> {
        let mut points = vec![0.0; BATCH * body.dim()];
        let mut inside = [false; BATCH];
        self.draw(stream, &mut points);
        ask(body, &points, &mut inside, run)?;
        let kept = points.chunks_exact(body.dim()).zip(inside).filter(|(_, inside)| *inside);
        Ok(kept.flat_map(|(point, _)| point).copied().collect())
    }

    /// The share of that many batches that lies in the body.
    pub fn share(
        &self,
        body: &dyn Oracle,
        batches: usize,
        stream: &mut Stream,
        run: &Run,
    ) -> Result<f64> {
        let numbers = (0..batches).map(|_| Ok(self.hits(body, stream, run)?.len()));
        Ok(numbers.sum::<Result<usize>>()? as f64 / (batches * BATCH * body.dim()) as f64)
    }

    /// The rough cost of one draw and its test, in nanoseconds.
    pub fn cost(&self, body: &dyn Oracle) -> f64 {
        let extra = match self {
            Self::StandardGaussian => 0.0,
            Self::LogDirichlet { alpha, basis } => {
                cost::log_gammas(alpha.len()) + cost::mapping(basis.entries())
            }
        };
        extra + cost::metropolis_step(body.costs(), body.dim())
    }
}

/// The plain distribution, cut to a body that holds about that share of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rejection {
    pub plain: Plain,
    pub share: f64,
}

impl Walk for Rejection {
    type Context = Target;

    fn cost(&self, target: &Target) -> f64 {
        self.plain.cost(target.body.as_ref()) / self.share
    }

    fn advance(
        &self,
        target: &Target,
        Segment { mut draws, stream, .. }: Segment,
        run: &Run,
    ) -> Result<f64> {
        let mut tried = 0;
        while !draws.is_empty() {
            let hits = self.plain.hits(target.body.as_ref(), stream, run)?;
            let (filled, rest) = draws.split_at_mut(hits.len().min(draws.len()));
            filled.copy_from_slice(&hits[..filled.len()]);
            draws = rest;
            tried += BATCH;
        }
        Ok(tried as f64)
    }
}
