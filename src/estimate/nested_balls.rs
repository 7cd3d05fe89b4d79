//! Volume as a product of ratios of nested balls (Dyer, Frieze and Kannan 1991).
//!
//! With `K_i` the part of the body in a ball whose radius grows by `1 + 1/n`, each
//! `vol K_(i-1) / vol K_i` is at least `1/e`, and uniform points of `K_i` estimate it. The product
//! of these shares is unbiased for the inverse of the volume, so that is what replicas average.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::driver::{Estimator, Goal, Job, Profile, REPLICAS, estimate};
use super::replicas::Replica;
use crate::body::{Intersection, UnitBall, pull_back};
use crate::density::Target;
use crate::estimate::{Estimate, Method};
use crate::numeric::map::Map;
use crate::numeric::simd::dot;
use crate::rounding::extent::inner_radius;
use crate::walk::chords::Chords;
use crate::walk::grid::GridWalk;
use crate::walk::metropolis::Metropolis;
use crate::walk::{Segment, Walk};
use crate::{Matrix, Result, Run};

/// Draws in the time that a walk takes to forget its start. Distances from the centre change faster.
const DRAWS_PER_RELAXATION: usize = 20;
/// The draws that each ball discards.
const WARM_UP_DRAWS: usize = 4 * DRAWS_PER_RELAXATION;
/// The draws that are held at once.
const DRAWS_AT_ONCE: usize = 256;

/// The walk that gives the uniform points.
#[derive(Clone, Copy, Debug)]
pub enum NestedWalk {
    /// [`GridWalk`].
    Grid,
    /// Hit-and-run on exact chords.
    Chords,
    /// Metropolis steps of this size.
    Metropolis(f64),
}

/// One ball's walk, in coordinates where that ball is the unit ball.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Phase<W: Walk> {
    radius: f64,
    /// The radius of the ball before, over this one's.
    inner: f64,
    /// The last phase walks on the whole body, so no outer radius need be certified.
    is_last: bool,
    walk: W,
    thin: usize,
}

/// The estimator of one over the volume.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct NestedBalls<W: Walk> {
    phases: Vec<Phase<W>>,
    log_first: f64,
    cost: f64,
    width: usize,
}

/// The volume of a body in near-isotropic position.
pub fn nested_balls(
    target: &Target,
    walk: NestedWalk,
    goal: Goal,
    spent: f64,
    run: &Run,
) -> Result<Estimate> {
    let dim = target.dim();
    let run = &target.run(run);
    let (first, queries) = inner_radius(target.body.as_ref(), run)?;
    let spent = spent + queries as f64;
    let deviation = |radius: f64| (1.0 / radius).min(1.0 / (dim as f64 + 2.0).sqrt());
    let inverse = match walk {
        NestedWalk::Grid => {
            let tuned = |radius: f64| {
                let walk = GridWalk::fastest(dim, first / radius);
                (walk, walk.relaxation(dim, deviation(radius)))
            };
            estimate(&NestedBalls::new(target, first, tuned), target, goal, spent, run)
        }
        NestedWalk::Chords => {
            let tuned = |_| (Chords::HitAndRun, (dim * dim) as f64);
            estimate(&NestedBalls::new(target, first, tuned), target, goal, spent, run)
        }
        NestedWalk::Metropolis(size) => {
            let tuned = |radius: f64| {
                let walk = Metropolis { size: (size / radius).min(2.0 / dim as f64) };
                let relaxation = walk.relaxation(deviation(radius));
                (walk, relaxation)
            };
            estimate(&NestedBalls::new(target, first, tuned), target, goal, spent, run)
        }
    }?;
    Ok(inverse.inverse())
}

impl<W: Walk<Context = Target>> NestedBalls<W> {
    /// `tuned` gives the walk for the ball of a radius, and its relaxation time.
    fn new(target: &Target, first: f64, tuned: impl Fn(f64) -> (W, f64)) -> Self {
        let body = &target.body;
        let n = body.dim() as f64;
        let ratio = 1.0 + 1.0 / n;
        // About half of a round body lies within √n of its centre.
        let balls = ((n.sqrt() / first).ln() / ratio.ln()).ceil().max(0.0) as i32;
        let phase = |index: i32| {
            let radius = first * ratio.powi(index);
            let (walk, relaxation) = tuned(radius);
            let thin = (relaxation as usize).div_ceil(DRAWS_PER_RELAXATION).max(1);
            Phase { radius, inner: 1.0 / ratio, is_last: index > balls, walk, thin }
        };
        let phases: Vec<_> = (1..=balls + 1).map(phase).collect();
        let cost =
            phases.iter().map(|phase| 2.0 * phase.thin as f64 * phase.walk.cost(target)).sum();
        let width = if body.costs().single_threaded { REPLICAS } else { 1 };
        Self {
            phases,
            log_first: UnitBall::euclidean(body.dim()).log_volume() + n * first.ln(),
            cost,
            width,
        }
    }
}

impl<W: Walk<Context = Target>> Estimator for NestedBalls<W> {
    type Context = Target;

    fn profile(&self) -> Profile {
        Profile {
            width: self.width,
            ..Profile::new(Method::NestedBalls, WARM_UP_DRAWS as f64, self.cost)
        }
    }

    fn replicas(
        &self,
        Target { body, .. }: &Target,
        Job { seed, effort }: Job,
        run: &Run,
    ) -> Result<Vec<Replica>> {
        let dim = body.dim();
        let wanted = effort as usize;
        let stream = &mut seed.stream();
        let mut log_values = vec![-self.log_first; self.width];
        let mut evaluations = 0.0;
        let mut states = Matrix::zeros(dim, self.width);
        let mut buffer = vec![0.0; DRAWS_AT_ONCE * dim * self.width];
        for phase in &self.phases {
            let mut part = pull_back(body, &Map::scaling(dim, phase.radius), run)?;
            if !phase.is_last {
                part = Arc::new(Intersection::new(vec![Arc::new(UnitBall::euclidean(dim)), part]));
            }
            let part = Target::uniform(part);
            let mut hits = vec![0; self.width];
            let counts =
                (0..wanted).step_by(DRAWS_AT_ONCE).map(|done| DRAWS_AT_ONCE.min(wanted - done));
            for (round, count) in std::iter::once(WARM_UP_DRAWS).chain(counts).enumerate() {
                let draws = &mut buffer[..count * dim * self.width];
                evaluations += phase.walk.advance(
                    &part,
                    Segment { states: &mut states, thin: phase.thin, draws, stream },
                    run,
                )?;
                for (hits, draws) in
                    hits.iter_mut().zip(draws.chunks_exact(count * dim)).filter(|_| round > 0)
                {
                    *hits += draws
                        .chunks_exact(dim)
                        .filter(|point| dot(point, point) <= phase.inner.powi(2))
                        .count();
                }
            }
            for (log_value, hits) in log_values.iter_mut().zip(hits) {
                *log_value += (hits as f64 / effort).ln();
            }
            states *= phase.inner;
        }
        let each = evaluations / self.width as f64;
        Ok(log_values
            .into_iter()
            .map(|log_value| Replica::of_one_weight(log_value, each))
            .collect())
    }
}
