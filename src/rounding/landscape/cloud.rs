//! Chains on a power of the density, with the coordinates in which they are round.

use super::slopes::gradients;
use super::valleys::{DEEP, basins};
use crate::density::{Density, Target};
use crate::numeric::affine::Affine;
use crate::numeric::linalg::Triangle;
use crate::numeric::random::Seed;
use crate::numeric::statistics::median;
use crate::rounding::covariance::whitening;
use crate::walk::hamiltonian::{Blend, Ensemble, Pace, Surrogate, table_of, trajectory_cost};
use crate::{Matrix, Result, Run};

/// Chains in one unit of work, unless the target wants them all in one call.
pub const GROUP: usize = 32;
/// The chains are looked at each time that their squared jumps add up to this multiple of their
/// variance. Between independent draws it is 2.
const TRAVEL: f64 = 1.2;
/// Chains that have just been copied from a few count as having this variance.
const MIN_VARIANCE: f64 = 0.05;
/// The trajectories from one look to the next are at most this multiple of the dimension plus 10.
const MAX_TRAJECTORIES: usize = 6;
/// A chain lags if its log density is this many times `1 + √n` below the median. Under a log-concave
/// density the standard deviation is `√n` at most.
const LAGGING: f64 = 4.0;

/// Chains, and all that moves them.
#[derive(Clone)]
pub struct Cloud {
    /// From the cloud's coordinates to the target's.
    pub frame: Affine,
    /// One chain a column. Their number is a multiple of twice [`GROUP`].
    pub points: Matrix,
    /// Of the density itself, not of its power.
    pub surrogate: Surrogate,
    pub pace: Pace,
    pub power: f64,
}

/// What the chains saw on their way.
pub struct Trail {
    /// Their points at each look.
    pub looks: Vec<Matrix>,
    /// The trajectories from one look to the next.
    pub trajectories: f64,
    pub evaluations: usize,
}

impl Trail {
    /// The points that those chains had, look after look.
    fn of(&self, chains: std::ops::Range<usize>) -> Matrix {
        let parts = self.looks.iter().map(|look| look.columns(chains.start, chains.len()));
        let entries: Vec<f64> = parts.flat_map(|part| Vec::from(part.into_owned().data)).collect();
        let dim = self.looks[0].nrows();
        Matrix::from_vec(dim, entries.len() / dim, entries)
    }
}

/// That many columns, taken from the chosen ones in turn.
pub fn cycled(points: &Matrix, chosen: &[usize], count: usize) -> Matrix {
    points.select_columns(&chosen.iter().copied().cycle().take(count).collect::<Vec<_>>())
}

impl Cloud {
    /// The target in the cloud's coordinates.
    pub fn view(&self, target: &Target, run: &Run) -> Result<Target> {
        target.pull_back(&self.frame.clone().into(), run)
    }

    /// The same with its chains on the chosen ones.
    pub fn of_chains(&self, chosen: &[usize]) -> Self {
        Self { points: cycled(&self.points, chosen, self.points.ncols()), ..self.clone() }
    }

    /// Moves the chains and adapts their pace, for one look that is left out and `looks` more.
    pub fn explore(&mut self, view: &Target, looks: usize, seed: Seed, run: &Run) -> Result<Trail> {
        let (dim, count) = self.points.shape();
        let table = table_of(view.body.as_ref(), run)?;
        let width = if view.is_single_threaded() { count } else { GROUP };
        let cost = (count * looks) as f64 * 2.0 * trajectory_cost(view, self.pace);
        let firsts: Vec<usize> = (0..count).step_by(width).collect();
        let moved = run.map(firsts.clone(), cost, |first, run| {
            let stream = &mut seed.child(first).stream();
            let points = self.points.columns(first, width).into_owned();
            let mut chains = Ensemble::new(view, &self.surrogate, table.as_ref(), points, run)?;
            let mut pace = self.pace;
            let mut trail = Trail { looks: Vec::new(), trajectories: 0.0, evaluations: 0 };
            for _ in 0..=looks {
                let variance = chains.points.column_variance().mean().max(MIN_VARIANCE);
                let far_enough = chains.squared_jumps + TRAVEL * variance * (dim * width) as f64;
                for _ in 0..MAX_TRAJECTORIES * (dim + 10) {
                    pace =
                        pace.adapted(chains.step(pace, Blend::power(self.power), stream, run)?);
                    trail.trajectories += 1.0 / (looks + 1) as f64;
                    if chains.squared_jumps > far_enough {
                        break;
                    }
                }
                trail.looks.push(chains.points.clone());
            }
            Ok((Trail { evaluations: chains.evaluations, ..trail }, pace))
        })?;
        let mut all =
            Trail { looks: vec![self.points.clone(); looks], trajectories: 0.0, evaluations: 0 };
        for (&first, (trail, _)) in firsts.iter().zip(&moved) {
            for (look, own) in all.looks.iter_mut().zip(&trail.looks[1..]) {
                look.columns_mut(first, width).copy_from(own);
            }
            all.trajectories += trail.trajectories / firsts.len() as f64;
            all.evaluations += trail.evaluations;
        }
        self.pace = Pace::mean(&moved.iter().map(|(_, pace)| *pace).collect::<Vec<_>>());
        self.points.copy_from(&all.looks[looks - 1]);
        Ok(all)
    }

    /// The groups of chains that valleys keep apart at this power.
    pub fn basins(&self, view: &Target, run: &Run) -> Result<Vec<Vec<usize>>> {
        basins(view, &self.points, DEEP / self.power, run)
    }

    /// The chains that keep up with the others. One that lags far behind would set the scale for all.
    pub fn leaders(&self, view: &Target, among: &[usize], run: &Run) -> Result<Vec<usize>> {
        let logs = view.logs(self.points.select_columns(among).as_slice(), run)?;
        let lag = LAGGING * (1.0 + (view.dim() as f64).sqrt()) / self.power;
        let least = median(&logs) - lag;
        Ok(among
            .iter()
            .zip(logs)
            .filter(|(_, log)| *log >= least)
            .map(|(chain, _)| *chain)
            .collect())
    }

    /// Goes on with the chosen chains alone, in the coordinates where their trail is white.
    /// Returns the change of coordinates, and whether the trail was nearly white already.
    pub fn whiten(
        &mut self,
        view: &Target,
        chosen: &[usize],
        trail: &mut Trail,
        run: &Run,
    ) -> Result<(Affine, bool)> {
        let count = self.points.ncols();
        // Copies stay side by side, so that the two halves are independent.
        let spread: Vec<usize> =
            (0..count).map(|slot| chosen[slot * chosen.len() / count]).collect();
        trail.looks.iter_mut().for_each(|look| *look = look.select_columns(&spread));
        let (mut change, is_round) =
            whitening(&[trail.of(0..count / 2), trail.of(count / 2..count)], run)?;
        self.points = self.points.select_columns(&spread);
        // The mean of a set that is not convex can lie outside it.
        if !view.body.contains(change.shift.as_slice())? {
            let distance = |&chain: &usize| (self.points.column(chain) - &change.shift).norm();
            let nearest = (0..count).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            change.shift = self.points.column(nearest.unwrap_or(0)).into_owned();
        }
        let root = Triangle(change.matrix.clone());
        for points in trail.looks.iter_mut().chain([&mut self.points]) {
            points.column_iter_mut().for_each(|mut point| point -= &change.shift);
            root.solve(points, run)?;
        }
        self.frame = self.frame.after(&change, run)?;
        Ok((change, is_round))
    }

    /// Fits the surrogate to about that many of the latest points. Returns the evaluations.
    pub fn fit(&mut self, view: &Target, trail: &Trail, wanted: usize, run: &Run) -> Result<usize> {
        let all = trail.of(0..self.points.ncols());
        let wanted = wanted.min(all.ncols());
        // Evenly from the last look, or else from as few looks as hold that many.
        let span = wanted.max(self.points.ncols());
        let chosen: Vec<usize> =
            (0..wanted).map(|slot| all.ncols() - 1 - slot * span / wanted).collect();
        let points = all.select_columns(&chosen);
        // A change of coordinates can round a point at the boundary out of the body.
        let logs = view.logs(points.as_slice(), run)?;
        let inside: Vec<usize> = (0..wanted).filter(|&point| logs[point].is_finite()).collect();
        if inside.is_empty() {
            return Err(crate::Error::ill_conditioned());
        }
        let points = points.select_columns(&inside);
        self.surrogate = Surrogate::fit(&points, &gradients(view, &points, run)?, run)?;
        let has_gradient = view.density.gradient_each(&[], 0, &mut [])?;
        Ok(wanted * if has_gradient { 2 } else { view.dim() + 2 })
    }
}
