//! Moves a cloud's chains, and adapts their force and their pace.

use super::cloud::{Cloud, GROUP, Trail};
use super::schedule::Effort;
use crate::density::Target;
use crate::numeric::random::Seed;
use crate::numeric::statistics::median;
use crate::walk::hamiltonian::{Blend, Ensemble, Pace, table_of, trajectory_cost};
use crate::{Error, Result, Run};

/// The chains are looked at each time that their squared jumps add up to this multiple of their
/// variance. Between independent draws it is 2.
const TRAVEL: f64 = 1.2;
/// Chains that have just been copied from a few count as having this variance.
const MIN_VARIANCE: f64 = 0.05;
/// The trajectories on which each force is judged.
const RACE_TRAJECTORIES: usize = 4;
/// A rescue must gain this much in log density, plus the `√n` by which settled chains can differ.
const CLEAR_GAIN: f64 = 3.0;

impl Cloud {
    /// Takes the faster of the two forces. The density's gradient allows longer trajectories than the
    /// surrogate's, but each costs more, and poles at the boundary shorten its steps.
    pub fn choose_force(&mut self, view: &Target, seed: Seed, run: &Run) -> Result<usize> {
        let Some(rival) = self.rival.as_mut().filter(|_| !self.pace.is_unbeatable()) else {
            return Ok(0);
        };
        let stream = &mut seed.stream();
        let table = table_of(view.body.as_ref(), run)?;
        let points = self.points.columns(0, GROUP).into_owned();
        let mut chains = Ensemble::new(view, &self.surrogate, table.as_ref(), points, run)?;
        let mut speed = |pace: &mut Pace| {
            let before = chains.travel();
            let mut cost = 0.0;
            for _ in 0..RACE_TRAJECTORIES {
                cost += trajectory_cost(view, *pace);
                *pace = pace.adapted(chains.step(*pace, Blend::power(self.power), stream, run)?);
            }
            Ok::<_, Error>((chains.travel() - before) / cost)
        };
        if speed(&mut self.pace)? < speed(rival)? {
            std::mem::swap(&mut self.pace, rival);
        }
        Ok(chains.evaluations)
    }

    /// Moves the chains on the power of the density, and adapts their pace.
    pub fn explore(
        &mut self,
        view: &Target,
        effort: Effort,
        seed: Seed,
        run: &Run,
    ) -> Result<Trail> {
        self.follow(Blend::power(self.power), view, effort, seed, run)
    }

    /// Moves chains that have stalled onto the surrogate, if the density is far higher there.
    ///
    /// Chains far out in a tail that is heavier than the surrogate's are refused every step inwards.
    pub fn rescue(
        &mut self,
        view: &Target,
        effort: Effort,
        seed: Seed,
        run: &Run,
    ) -> Result<Option<Trail>> {
        let body = Target::uniform(view.body.clone());
        let mut moved = Self { pace: Pace::FIRST, ..self.clone() };
        let trail = moved.follow(
            Blend { surrogate: self.power, density: 0.0 },
            &body,
            effort,
            seed,
            run,
        )?;
        let height =
            |cloud: &Self| Ok::<_, Error>(median(&view.logs(cloud.points.as_slice(), run)?));
        let gain = self.power * (height(&moved)? - height(self)?);
        if gain <= CLEAR_GAIN + (view.dim() as f64).sqrt() {
            return Ok(None);
        }
        self.points = moved.points;
        Ok(Some(trail))
    }

    fn follow(
        &mut self,
        blend: Blend,
        view: &Target,
        effort: Effort,
        seed: Seed,
        run: &Run,
    ) -> Result<Trail> {
        let Effort { looks, most_trajectories, .. } = effort;
        let count = self.points.ncols();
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
                let far_enough = chains.travel() + TRAVEL * variance;
                for _ in 0..most_trajectories {
                    pace = pace.adapted(chains.step(pace, blend, stream, run)?);
                    trail.trajectories += 1.0 / (looks + 1) as f64;
                    if chains.travel() > far_enough {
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
}
