//! Makes each equality hold to the rounding of its own terms, as `contains` demands.
//!
//! A lift can compute a tiny variable from large ones. Solving each row again for its largest term mends
//! that, but along a chain of nearly dependent rows it magnifies rounding. So some points decide.

use super::CHAINS;
use super::substitution::{Across, Substitution};
use crate::body::TOLERANCE;
use crate::presolve::sparse::{Echelon, Role, System};
use crate::{Error, Result, Run};

/// A row that the others cancel to this share holds well enough by them.
const CLEAR: f64 = 1e-3;
/// The rare point whose terms are far smaller than usual is repaired by the caller.
const MIN_FEASIBLE: usize = CHAINS * 3 / 4;

/// What to apply to lifted points such as these. A role's anchor counts only if its weight is zero.
pub fn polish(
    system: &System,
    roles: &[Role],
    points: &[Across],
    run: &Run,
) -> Result<Substitution> {
    let by_size = |(&role, lanes): (&Role, &Across)| {
        let size =
            lanes.iter().map(|x| x.abs() / CHAINS as f64).sum::<f64>().max(f64::MIN_POSITIVE);
        if role.weight > 0.0 { Role { anchor: 0.0, weight: size, priority: 0 } } else { role }
    };
    let by_size: Vec<Role> = roles.iter().zip(points).map(by_size).collect();
    let rows: Vec<_> = system.all_rows().cloned().collect();
    let solved =
        Substitution::new(&Echelon::new(&rows, &by_size, CLEAR, system.max_terms(), run)?, true);
    let mut polished = points.to_vec();
    solved.apply(&mut polished);
    match (feasible(system, &polished), feasible(system, points)) {
        (after, before) if after >= before.max(MIN_FEASIBLE) => Ok(solved),
        (_, MIN_FEASIBLE..) => Ok(Substitution::default()),
        _ => Err(Error::too_skewed()),
    }
}

/// The number of points that meet every row once they are clipped to the bounds.
fn feasible(system: &System, points: &[Across]) -> usize {
    let meets_all = |&chain: &usize| {
        let value = |variable: usize| match system.bounds.get(variable) {
            Some(&[lower, upper]) => points[variable][chain].clamp(lower, upper),
            None => 1.0,
        };
        system.all_rows().all(|row| {
            let terms = || row.iter().map(|&(variable, a)| a * value(variable));
            terms().sum::<f64>().abs() <= TOLERANCE * terms().map(f64::abs).sum::<f64>()
        })
    };
    (0..CHAINS).filter(meets_all).count()
}
