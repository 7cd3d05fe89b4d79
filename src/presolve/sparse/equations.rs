//! The equalities among the variables that are watched, factored for one set of weights.

use super::echelon::{Echelon, Role};
use super::system::System;
use crate::numeric::sparse::Projector;
use crate::{Error, Result, Run};

/// The rows are eliminated again once two weights have changed by this factor against each other.
const MAX_DRIFT: f64 = 1e4;

/// A variable with a priority is solved for first, and then takes no part in the normal matrix.
pub struct Equations {
    pub echelon: Echelon,
    pub projector: Projector,
    /// The constant of each of the projector's rows.
    pub constants: Vec<f64>,
    /// The size of the numbers that each of those came from.
    pub magnitudes: Vec<f64>,
    /// Those of the elimination.
    pub roles: Vec<Role>,
}

impl Equations {
    /// Factors the equations for the roles' weights. The old elimination serves, with its anchors, while
    /// its pivots suit them.
    pub fn refresh<'a>(
        kept: &'a mut Option<Self>,
        system: &System,
        roles: &[Role],
        run: &Run,
    ) -> Result<&'a Self> {
        let equations = match kept.take().filter(|old| !old.is_stale(roles)) {
            Some(old) => kept.insert(old),
            None => kept.insert(Self::new(system, roles.to_vec(), run)?),
        };
        equations.projector.set_weights(roles.iter().map(|role| role.weight).collect(), run)?;
        Ok(equations)
    }

    fn new(system: &System, roles: Vec<Role>, run: &Run) -> Result<Self> {
        let echelon = system.echelon(&roles, run)?;
        let watched = || echelon.solutions.iter().filter(|row| roles[row.pivot].is_watched());
        let constants = watched().map(|row| row.constant()).collect();
        let magnitudes = watched().map(|row| row.constant.map_or(0.0, |c| c.magnitude())).collect();
        let is_pivot = echelon.is_pivot(roles.len());
        let projector = Projector::new(
            watched().map(|row| row.row()).collect(),
            &is_pivot,
            system.max_fill,
            run,
        )?;
        Ok(Self { echelon, projector, constants, magnitudes, roles })
    }

    /// Whether the pivots no longer suit these weights.
    pub fn is_stale(&self, roles: &[Role]) -> bool {
        let moving = self.roles.iter().zip(roles).filter(|(old, _)| old.weight > 0.0);
        let changes = moving.map(|(old, new)| new.weight / old.weight);
        let (least, most) = changes.fold((1.0, 1.0), |(a, b), x: f64| (x.min(a), x.max(b)));
        most > MAX_DRIFT * least
    }

    /// Passes the force on the variables that have a priority to those that they follow.
    pub fn watched_force(&self, mut force: Vec<f64>) -> Vec<f64> {
        self.echelon.reduce(&mut force, |pivot| self.roles[pivot].priority > 0);
        force
    }

    /// The move of the watched variables within the hull that such a force makes.
    pub fn direction(&self, force: Vec<f64>) -> Result<Vec<f64>> {
        let no_changes = vec![0.0; self.constants.len()];
        let step = self.projector.project(&self.watched_force(force), &no_changes).step;
        if self.projector.is_met(&step, &no_changes) { Ok(step) } else { Err(Error::too_skewed()) }
    }

    /// Overwrites the offsets of the variables that have a priority. Without `constants` they make a
    /// direction.
    pub fn complete(&self, offsets: &mut [f64], constants: bool) {
        let following =
            self.echelon.solutions.iter().filter(|row| self.roles[row.pivot].priority > 0);
        for row in following.rev() {
            let sum: f64 = row.terms.iter().map(|term| term.value * offsets[term.column]).sum();
            offsets[row.pivot] = if constants { sum + row.constant() } else { sum };
        }
    }
}
