//! Hamiltonian Monte Carlo with reflections, for any density on any body (Afshar and Domke 2015).
//!
//! Straight flights alternate with kicks. Metropolis corrects for any force that depends on the place
//! alone, so a fitted quadratic supplies it where the density has no gradient. Many chains move in
//! step, so that a vectorised density gets them all in one call.

mod drift;
mod ensemble;
mod modes;
mod pace;
mod sidestep;
mod surrogate;

use serde::{Deserialize, Serialize};

pub use self::ensemble::{Blend, Ensemble};
pub use self::modes::{Location, Mode, Modes, log_scores, part_of, table_of};
pub use self::pace::Pace;
pub use self::surrogate::Surrogate;
use super::metropolis::Population;
use super::{Segment, Walk};
use crate::density::{Density, Target};
use crate::numeric::linalg::column_mut;
use crate::numeric::random::Stream;
use crate::{Matrix, Result, Run, cost};

/// The size of the slice step before a draw, times the dimension. Nearly every first try passes.
const SLICE_SIZE: f64 = 0.1;

/// The walk within each mode, with jumps between them.
#[derive(Serialize, Deserialize)]
pub struct Hamiltonian(pub Modes);

/// The chains that are in one mode for now.
struct Group<'a> {
    mode: &'a Mode,
    part: &'a Target,
    chains: Vec<usize>,
    ensemble: Ensemble<'a>,
}

impl Group<'_> {
    /// Writes the chains' points, given in the mode's coordinates, to their places among all.
    fn write(&self, round: &Matrix, all: &mut Matrix) {
        let points = self.mode.location.frame.images(round.as_slice(), self.chains.len());
        for (&chain, point) in self.chains.iter().zip(points.chunks_exact(all.nrows())) {
            column_mut(all, chain).copy_from_slice(point);
        }
    }

    /// Writes a draw of each chain, a slice step away from it so that none repeats. Returns the
    /// number of evaluations.
    fn draw(&self, all: &mut Matrix, stream: &mut Stream, run: &Run) -> Result<usize> {
        let ensemble = &self.ensemble;
        let mut moved =
            Population::at(self.part, ensemble.points.clone(), ensemble.logs().to_vec());
        moved.slice(SLICE_SIZE / all.nrows() as f64, stream, run)?;
        self.write(&moved.points, all);
        Ok(moved.queries)
    }
}

impl Hamiltonian {
    fn grouped<'a>(
        &'a self,
        parts: &'a [Target],
        states: &Matrix,
        stream: &mut Stream,
        run: &'a Run,
    ) -> Result<Vec<Group<'a>>> {
        let assigned = self.0.assign(states, stream);
        let mut groups = Vec::new();
        for (index, (mode, part)) in self.0.0.iter().zip(parts).enumerate() {
            let chains: Vec<usize> =
                (0..assigned.len()).filter(|&i| assigned[i] == index).collect();
            if !chains.is_empty() {
                let round = mode.location.whiten.map_columns(&states.select_columns(&chains));
                let ensemble =
                    Ensemble::new(part, &mode.surrogate, mode.table.as_ref(), round, run)?;
                groups.push(Group { mode, part, chains, ensemble });
            }
        }
        Ok(groups)
    }
}

/// Writes the groups' points to `states`, and returns their evaluations.
fn disband(groups: Vec<Group>, states: &mut Matrix) -> usize {
    groups.iter().for_each(|group| group.write(&group.ensemble.points, states));
    groups.iter().map(|group| group.ensemble.evaluations).sum()
}

/// The rough cost of one trajectory, in nanoseconds.
pub fn trajectory_cost(target: &Target, pace: Pace) -> f64 {
    let (body, dim) = (&target.body, target.dim());
    let is_traced = body.as_polytope().is_none() && body.tracer().is_some();
    let steps = pace.steps() as f64;
    let per_gradient = if target.density.has_gradient() { 1.0 } else { dim as f64 + 1.0 };
    let ends = 1.0 + pace.sidesteps();
    let gradients = if pace.uses_gradient { steps + pace.sidesteps() } else { 0.0 };
    let evaluations = ends + gradients * per_gradient;
    steps * cost::leapfrog_step(body.costs(), dim, is_traced)
        + evaluations * target.density.cost(dim)
}

impl Walk for Hamiltonian {
    type Context = Target;

    fn cost(&self, target: &Target) -> f64 {
        trajectory_cost(target, self.0.0[0].pace)
    }

    fn log_densities(&self, target: &Target, draws: &[f64], run: &Run) -> Result<Vec<f64>> {
        target.logs(draws, run)
    }

    fn advance(
        &self,
        target: &Target,
        Segment { states, thin, draws, stream }: Segment,
        run: &Run,
    ) -> Result<f64> {
        let Self(modes) = self;
        let parts = (0..modes.0.len()).map(|mode| modes.part(mode, target, run));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let mut groups = self.grouped(&parts, states, stream, run)?;
        let mut drawn = states.clone();
        let mut evaluations = 0;
        for draw in 0..draws.len() / states.len() {
            for _ in 0..thin {
                if parts.len() > 1 {
                    evaluations += disband(groups, states);
                    evaluations += modes.jump(target, states, stream, run)?;
                    groups = self.grouped(&parts, states, stream, run)?;
                }
                for Group { mode, ensemble, .. } in &mut groups {
                    ensemble.step(mode.pace, Blend::power(1.0), stream, run)?;
                }
            }
            for group in &groups {
                evaluations += group.draw(&mut drawn, stream, run)?;
            }
            super::record(&mut drawn, draw, draws);
        }
        Ok((evaluations + disband(groups, states)) as f64)
    }
}
