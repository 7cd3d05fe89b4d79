//! Independent draws of a plain distribution, kept if they lie in the body.

use rand::RngExt;
use rand_distr::Gamma;
use serde::{Deserialize, Serialize};

use super::{Segment, Walk};
use crate::body::{Oracle, ask};
use crate::density::Target;
use crate::numeric::gamma_tilt;
use crate::numeric::linalg::chosen_columns;
use crate::numeric::map::Map;
use crate::numeric::random::{Stream, fill_normal, uniform};
use crate::{Matrix, Result, Run, Vector, cost};

/// The draws of one question to the body.
pub const BATCH: usize = 128;
/// Within the rows no log chance is above 0, and rounding cannot take one to this.
const BROKEN_ROW: f64 = 1.0;

/// A distribution that can be drawn from with no walk.
#[derive(Clone, Serialize, Deserialize)]
pub enum Plain {
    StandardGaussian,
    /// The logs of a Dirichlet's shares, in the coordinates of an orthonormal basis.
    ///
    /// Its gamma variates are drawn at other `rates`, and then thinned. That is exact on a body where the
    /// product of the shares with each of the `rows` is at most 0.
    LogDirichlet {
        alpha: Vector,
        rates: Vector,
        /// One a column.
        rows: Matrix,
        basis: Map,
    },
}

impl Plain {
    /// The same with about the most draws in the body.
    pub fn aimed(&self, run: &Run) -> Result<Self> {
        let mut aimed = self.clone();
        if let Self::LogDirichlet { alpha, rates, rows, .. } = &mut aimed {
            *rates = gamma_tilt::rates(alpha, rows, run)?;
        }
        Ok(aimed)
    }

    /// The log of the body's mass, less that of its [share](Self::share).
    pub fn log_bound(&self) -> f64 {
        match self {
            Self::StandardGaussian => 0.0,
            Self::LogDirichlet { alpha, rates, .. } => -alpha.dot(&rates.map(f64::ln)),
        }
    }

    /// A batch of points, less those that are thinned out.
    fn draw(&self, dim: usize, stream: &mut Stream) -> Vec<f64> {
        let mut points = vec![0.0; BATCH * dim];
        let Self::LogDirichlet { alpha, rates, basis, .. } = self else {
            fill_normal(stream, &mut points);
            return points;
        };
        let logs = thinned_log_gammas(alpha, rates, stream);
        let count = logs.len() / alpha.len();
        points.truncate(count * dim);
        basis.pull_each(&logs, count, &mut points);
        points
    }

    /// The points of one batch that lie in the body.
    pub fn hits(&self, body: &dyn Oracle, stream: &mut Stream, run: &Run) -> Result<Vec<f64>> {
        let points = self.draw(body.dim(), stream);
        let mut inside = vec![false; points.len() / body.dim()];
        ask(body, &points, &mut inside, run)?;
        Ok(chosen_columns(&points, body.dim(), &inside))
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
            Self::LogDirichlet { alpha, basis, .. } => {
                cost::log_gammas(alpha.len()) + cost::mapping(basis.entries())
            }
        };
        extra + cost::metropolis_step(body.costs(), body.dim())
    }
}

/// The logs of a batch of gamma variates of those shapes and rates, thinned to stand for a rate of 1.
fn thinned_log_gammas(shapes: &Vector, rates: &Vector, stream: &mut Stream) -> Vec<f64> {
    // Under a shape of 1 a variate could underflow, so its log is held. The others wait for the thinning.
    let mut variates = vec![0.0; BATCH * shapes.len()];
    let mut log_chances = [0.0; BATCH];
    for (index, (&shape, &rate)) in shapes.iter().zip(rates).enumerate() {
        let raised = if shape < 1.0 { shape + 1.0 } else { shape };
        let gamma = Gamma::new(raised, 1.0 / rate).expect("the shape and the rate are positive");
        let own = variates[index..].iter_mut().step_by(shapes.len());
        for (variate, log_chance) in own.zip(&mut log_chances) {
            *variate = stream.sample(gamma);
            if shape < 1.0 {
                // It is one of the next shape, times a power of a uniform.
                *variate = variate.ln() + uniform(stream).ln() / shape;
            }
            if rate != 1.0 {
                *log_chance += (rate - 1.0) * if shape < 1.0 { variate.exp() } else { *variate };
            }
        }
    }
    let mut logs = Vec::new();
    for (draw, log_chance) in variates.chunks_exact(shapes.len()).zip(log_chances) {
        if log_chance < BROKEN_ROW && (log_chance >= 0.0 || uniform(stream).ln() < log_chance) {
            let log =
                |(&variate, &shape): (&f64, &f64)| if shape < 1.0 { variate } else { variate.ln() };
            logs.extend(draw.iter().zip(shapes).map(log));
        }
    }
    logs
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
