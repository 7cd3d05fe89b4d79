//! Chains on a power of the density, with the coordinates in which they are round.

use super::valleys::{DEEP, basins};
use crate::density::Target;
use crate::numeric::affine::Affine;
use crate::numeric::statistics::{median, median_deviation};
use crate::rounding::whitening::{whiten, whitening};
use crate::walk::hamiltonian::{Pace, Surrogate};
use crate::{Matrix, Result, Run};

/// Chains in one unit of work, unless the target wants them all in one call.
pub const GROUP: usize = 32;
/// A chain lags if its log density is this many times `1 + √n` below the median. Under a log-concave
/// density the standard deviation is `√n` at most.
const LAGGING: f64 = 4.0;
/// It is stranded if it exceeds the surrogate by this many median deviations more than the others do.
const STRANDED: f64 = 6.0;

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
    /// The pace with the other force, if there is a choice.
    pub rival: Option<Pace>,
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
    pub fn of(&self, chains: std::ops::Range<usize>) -> Matrix {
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

    /// The groups of chains that valleys keep apart at this power.
    pub fn basins(&self, view: &Target, run: &Run) -> Result<Vec<Vec<usize>>> {
        basins(view, &self.points, DEEP / self.power, run)
    }

    /// The chains that keep up with the others. One that lags far behind would set the scale for all.
    ///
    /// It may show by its low density, or by lying where the surrogate falls far below the density.
    pub fn leaders(&self, view: &Target, among: &[usize], run: &Run) -> Result<Vec<usize>> {
        let points = self.points.select_columns(among);
        let logs = view.logs(points.as_slice(), run)?;
        let excesses = self.surrogate.excesses(&points, &logs);
        let usual_log = median(&logs);
        let least_log = usual_log - LAGGING * (1.0 + (view.dim() as f64).sqrt()) / self.power;
        let most_excess =
            median(&excesses) + STRANDED * (median_deviation(&excesses) + 1.0 / self.power);
        let keeps_up = |&slot: &usize| {
            logs[slot] >= least_log && (logs[slot] >= usual_log || excesses[slot] <= most_excess)
        };
        Ok((0..logs.len()).filter(keeps_up).map(|slot| among[slot]).collect())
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
        for points in trail.looks.iter_mut().chain([&mut self.points]) {
            whiten(points, &change, run)?;
        }
        self.frame = self.frame.after(&change, run)?;
        Ok((change, is_round))
    }
}
