//! Rounding by the covariance of samples, which needs nothing but membership.
//!
//! Chains that start far out in a density's tail can look round while they are still on their way.
//! Their log densities give that away, by varying more than those of any settled chains can.

use super::extent::Extents;
use super::whitening::{whiten, whitening};
use crate::body::{Oracle, ask, require_resolved};
use crate::density::{Density, Target, Weight};
use crate::numeric::affine::Affine;
use crate::numeric::linalg::column;
use crate::numeric::random::Seed;
use crate::run::Phase;
use crate::walk::chords::Chords;
use crate::walk::metropolis::{ACCEPTANCE, Metropolis, Population, adapted, step_cost};
use crate::walk::{Segment, Walk};
use crate::{Error, Matrix, Result, Run, Vector};

/// Chains in one unit of work, unless the body wants them all in one call.
const GROUP: usize = 16;
/// Points kept of each chain in one round.
const SNAPSHOTS: usize = 8;
/// The round that confirms a frame is this many times longer, so that a long axis would show.
const CONFIRMATION: usize = 3;
/// A body that has grown by this factor since the first look is taken as unbounded.
const MAX_GROWTH: f64 = 1e11;
/// Chains are on their way while their log densities vary by this many times the target's bound.
const UNSETTLED: f64 = 2.0;
/// In a round target, no step is worth making longer than this.
const MAX_STEP: f64 = 8.0;
const MAX_ROUNDS: usize = 400;
/// Log densities that are rounded by more than this no longer give the target's shape.
const MAX_LOG_ROUNDING: f64 = 0.05;

/// A body's target distribution in near-isotropic position.
#[derive(Clone, Debug)]
pub struct Isotropic {
    /// From the round coordinates to the body's.
    pub frame: Affine,
    /// Points of the target in the round coordinates, one a column.
    pub points: Matrix,
    /// A step size for [`Metropolis`] there.
    pub step_size: f64,
    /// The membership tests and exits that it took.
    pub queries: f64,
}

impl Isotropic {
    /// Rounds the density on the body, from one interior point and with no scale given.
    /// A `convex` body is held to its word.
    pub fn new(target: &Target, start: &[f64], convex: bool, run: &Run) -> Result<Self> {
        let Target { body, density, .. } = target;
        let dim = body.dim();
        let run = &target.run(run);
        let is_uniform = density.is_uniform();
        // Under a density the body may be unbounded, so the search stops at the scale of a standard one.
        let extents = Extents::new(
            body.as_ref(),
            start,
            2.0,
            if is_uniform { f64::INFINITY } else { 1.0 },
            run,
        )?;
        let first_scales = Vector::from_fn(dim, |axis, _| {
            (extents.reaches[2 * axis] + extents.reaches[2 * axis + 1]) / 2.0
        });
        let flies = is_uniform && body.tracer().is_some();
        let chains = if flies { 32 } else { (2 * dim).max(128).next_multiple_of(2 * GROUP) };
        let mut state = Self {
            frame: Affine {
                matrix: Matrix::from_diagonal(&first_scales),
                shift: Vector::from_column_slice(start),
            },
            points: Matrix::zeros(dim, chains),
            step_size: 1.0 / dim as f64,
            queries: extents.queries as f64,
        };
        let outcome = state.settle(target, flies, convex, run);
        // Lost digits can also make a body seem unbounded or not convex, so they are named first.
        let may_be_lost_digits = match &outcome {
            Ok(()) | Err(Error::Invalid(_)) => true,
            // Under other densities chains can truly run off, and lose their digits on the way.
            Err(Error::Unbounded(_)) => density.has_finite_mass(),
            Err(_) => false,
        };
        if may_be_lost_digits {
            require_precision(target, &state.frame, &state.points, run)?;
        }
        outcome.map(|()| state)
    }

    /// Explores and whitens in turn, until the target looks round twice in a row.
    fn settle(&mut self, target: &Target, flies: bool, convex: bool, run: &Run) -> Result<()> {
        let (dim, chains) = self.points.shape();
        let first_scales = self.frame.matrix.diagonal();
        let mut length = 1;
        for round in 0..MAX_ROUNDS {
            run.report(Phase::new("rounding", round, "rounds"));
            let view = target.pull_back(&self.frame.clone().into(), run)?;
            let folds = self.explore(&view, flies, length, Seed::PREPARATION.child(round), run)?;
            let (mut change, looks_round) = whitening(&folds, run)?;
            let is_settled = view.density.is_uniform() || is_settled(&view.density, &folds)?;
            let is_round = looks_round && is_settled;
            self.queries += (chains / 2 + 1) as f64;
            if !holds_midpoints(view.body.as_ref(), &self.points, &change.shift, run)? {
                if convex {
                    return Err(Error::Invalid(
                        "the set is not convex: a point between two of its points is outside"
                            .into(),
                    ));
                }
                change.shift.fill(0.0);
            }
            if !is_settled {
                keep_better_half(&view.density, &mut self.points)?;
            }
            whiten(&mut self.points, &change, run)?;
            self.frame = self.frame.after(&change, run)?;
            // A step that grew with the chains' spread would leave them stuck, and so seeming settled.
            self.step_size = self.step_size.min(MAX_STEP / (dim as f64).sqrt());
            if is_round && length == CONFIRMATION {
                return Ok(());
            }
            length = if is_round { CONFIRMATION } else { 1 };
            if (0..dim)
                .any(|axis| self.frame.matrix.row(axis).norm() > MAX_GROWTH * first_scales[axis])
            {
                return Err(Error::Unbounded(format!(
                    "the body is unbounded, or over {MAX_GROWTH:e} times longer than it is wide at the start point"
                )));
            }
        }
        Err(Error::Unbounded("the body's size never settles: it is unbounded or not convex".into()))
    }

    /// Moves the chains, and returns what two independent halves of them saw.
    fn explore(
        &mut self,
        target: &Target,
        flies: bool,
        length: usize,
        seed: Seed,
        run: &Run,
    ) -> Result<[Matrix; 2]> {
        let (dim, chains) = self.points.shape();
        let relaxation = Metropolis { size: self.step_size }.relaxation(1.0);
        let steps = length * (relaxation as usize).min(4 * dim * dim + 40).div_ceil(SNAPSHOTS);
        let flights = length * (8 * dim).div_ceil(chains).max(3);
        let (width, cost) = match (flies, target.body.costs().single_threaded) {
            (true, _) => (2, flights as f64 * Chords::Billiard.cost(target)),
            (_, alone) => {
                (if alone { chains } else { GROUP }, (steps * SNAPSHOTS) as f64 * step_cost(target))
            }
        };
        let groups = (0..chains)
            .step_by(width)
            .map(|first| (first, self.points.columns(first, width).into_owned()));
        let moved =
            run.map(groups.collect(), chains as f64 * cost, |(first, mut states), run| {
                let stream = &mut seed.child(first).stream();
                if flies {
                    let mut draws = vec![0.0; states.len() * flights];
                    let exits = Chords::Billiard.advance(
                        target,
                        Segment { states: &mut states, thin: 1, draws: &mut draws, stream },
                        run,
                    )?;
                    return Ok((states, draws, self.step_size, exits));
                }
                let mut population = Population::new(target, states)?;
                let mut size = self.step_size;
                let mut draws = vec![0.0; width * SNAPSHOTS * dim];
                for snapshot in 0..SNAPSHOTS {
                    for _ in 0..steps {
                        size = adapted(size, population.step(size, 0.0, stream, run)?, ACCEPTANCE);
                    }
                    for chain in 0..width {
                        draws[(chain * SNAPSHOTS + snapshot) * dim..][..dim]
                            .copy_from_slice(column(&population.points, chain));
                    }
                }
                Ok((population.points, draws, size, population.queries as f64))
            })?;
        let mut draws = Vec::new();
        let mut log_size = 0.0;
        let groups = moved.len();
        for (group, (states, seen, size, queries)) in moved.into_iter().enumerate() {
            self.points.columns_mut(group * width, width).copy_from(&states);
            draws.extend(seen);
            log_size += size.ln() / groups as f64;
            self.queries += queries;
        }
        self.step_size = log_size.exp();
        let (first, second) = draws.split_at(draws.len() / 2);
        Ok([first, second].map(|half| Matrix::from_column_slice(dim, half.len() / dim, half)))
    }
}

/// Refuses a target whose density or boundary is lost in rounding at the images of these points.
pub fn require_precision(
    target: &Target,
    frame: &Affine,
    points: &Matrix,
    run: &Run,
) -> Result<()> {
    let density = target.density.pull_back(&frame.clone().into(), run)?;
    let logs = log_densities(&density, points)?;
    // A density that is constant on the body loses nothing.
    if logs.min() < logs.max() && f64::EPSILON / 2.0 * logs.amin() > MAX_LOG_ROUNDING {
        return Err(Error::Invalid(format!(
            "the body lies too far out in the density's tail for double precision: the log density there is about {:.0e}",
            logs.max()
        )));
    }
    let mut images = vec![0.0; points.len()];
    frame.apply(points.as_slice(), points.ncols(), &mut images);
    require_resolved(target.body.as_ref(), &images)
}

fn log_densities(density: &Weight, points: &Matrix) -> Result<Vector> {
    let mut logs = Vector::zeros(points.ncols());
    density.log_each(points.as_slice(), logs.as_mut_slice())?;
    Ok(logs)
}

/// Whether the log densities of the points vary no more than those of the target's might.
fn is_settled(density: &Weight, folds: &[Matrix; 2]) -> Result<bool> {
    let logs = [log_densities(density, &folds[0])?, log_densities(density, &folds[1])?];
    let mean = (logs[0].mean() + logs[1].mean()) / 2.0;
    let squares: f64 = logs.iter().map(|logs| logs.add_scalar(-mean).norm_squared()).sum();
    let deviation = (squares / (2 * logs[0].len()) as f64).sqrt();
    Ok(deviation <= UNSETTLED * density.log_deviation_bound(folds[0].nrows()))
}

/// Moves the half of the chains where the density is lowest onto the other half, since a chain that
/// lags far behind would set the scale for all.
fn keep_better_half(density: &Weight, points: &mut Matrix) -> Result<()> {
    let logs = log_densities(density, points)?;
    let mut order: Vec<usize> = (0..points.ncols()).collect();
    order.sort_by(|&a, &b| logs[b].total_cmp(&logs[a]));
    let (better, worse) = order.split_at(order.len() / 2);
    for (&from, &to) in better.iter().zip(worse) {
        let leader = points.column(from).into_owned();
        points.set_column(to, &leader);
    }
    Ok(())
}

/// Whether the body holds the mean, and the midpoints of pairs of the points.
fn holds_midpoints(body: &dyn Oracle, points: &Matrix, mean: &Vector, run: &Run) -> Result<bool> {
    let (first, second) = points.as_slice().split_at(points.len() / 2);
    let midpoints = first.iter().zip(second).map(|(a, b)| (a + b) / 2.0);
    let tested: Vec<f64> = midpoints.chain(mean.iter().copied()).collect();
    let mut inside = vec![false; tested.len() / mean.len()];
    ask(body, &tested, &mut inside, run)?;
    Ok(inside.into_iter().all(|inside| inside))
}
