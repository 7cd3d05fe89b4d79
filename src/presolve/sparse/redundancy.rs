//! Fixes the variables that the equalities determine, and drops the bounds that others imply.
//!
//! Both show in a few random directions of the hull: a determined variable never moves, and the
//! variables of an unbranched pathway move in proportion.

use super::Interior;
use super::echelon::Role;
use super::path::Center;
use super::system::System;
use crate::numeric::linalg::view;
use crate::numeric::parallel::{Column, for_groups};
use crate::numeric::random::Seed;
use crate::presolve::ranges::{NO_BOUNDS, Ranges, drop_implied};
use crate::{Error, Matrix, Result, Run};

const DIRECTIONS: usize = 3;
/// Variables whose moves agree within this share are taken for copies, which moves a bound by as little.
const PARALLEL: f64 = 1e-10;

pub fn reduce(mut system: System, found: Center, run: &Run) -> Result<Interior> {
    let Center { point: mut center, mut weights, scales, declared_dim, hidden } = found;
    let count = system.variables();
    let stream = &mut Seed::PREPARATION.child(1).stream();
    let (plain, roles) = system.settle_rank(&scales, run)?;
    let dim = plain.free(&roles).count();
    // With the free variables at zero, a determined one that is zero comes out exactly so.
    let mut values = vec![None; count];
    plain.complete(&mut values, true);
    let rates = plain.random_direction(&roles, stream);
    for index in (0..count).filter(|&index| roles[index].weight > 0.0 && rates[index] == 0.0) {
        let [lower, upper] = system.bounds[index];
        center[index] = values[index].map_or(0.0, |term| term.value).clamp(lower, upper);
        system.bounds[index] = [center[index]; 2];
        weights[index] = 0.0;
    }
    let (plain, roles) = system.settle_rank(&scales, run)?;
    if plain.free(&roles).count() != dim {
        return Err(Error::too_skewed());
    }

    // With the unbounded variables basic, the directions are about as long in every bounded one's room.
    let weighted = |(index, role): (usize, Role)| {
        let priority = system.terms[index].priority(system.bounds[index]);
        Role { weight: weights[index], priority, ..role }
    };
    let roles: Vec<Role> = roles.into_iter().enumerate().map(weighted).collect();
    let echelon = system.echelon(&roles, run)?;
    let mut moves = Matrix::zeros(DIRECTIONS, count);
    for mut direction in moves.row_iter_mut() {
        direction.copy_from_slice(&echelon.random_direction(&roles, stream));
    }
    let mut needed = drop_implied(&system.one_sided(), system.bounds.clone());
    for_groups(view(&moves), 0..count, PARALLEL, |group| {
        merge(group, &center, &weights, &mut needed)
    });
    Ok(Interior { system, needed, center, weights, dim, declared_dim, hidden, ray: None })
}

/// Gives the tightest bounds of the copies to the one that has least room, and frees the others.
fn merge(group: &[Column], center: &[f64], weights: &[f64], bounds: &mut Ranges) {
    let room = |copy: &&Column| weights[copy.index] / copy.leading.abs();
    let Some(&keeper) = group.iter().min_by(|a, b| room(a).total_cmp(&room(b))) else { return };
    for copy in group.iter().filter(|copy| copy.index != keeper.index) {
        let ratio = keeper.leading / copy.leading;
        let ends = std::mem::replace(&mut bounds[copy.index], NO_BOUNDS);
        let [first, second] =
            ends.map(|end| center[keeper.index] + ratio * (end - center[copy.index]));
        let [lower, upper] = &mut bounds[keeper.index];
        *lower = lower.max(first.min(second));
        *upper = upper.min(first.max(second));
    }
}
