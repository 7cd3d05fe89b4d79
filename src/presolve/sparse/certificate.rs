//! Proves that variables have no room, that there is no point at all, or that the mass is infinite.
//!
//! Take a sum of rows in which every variable enters by its slack, with a positive coefficient. If its
//! constant is zero, so are all those slacks; if it is positive, the set is empty. Newton's multipliers
//! only propose the sum, so their accuracy never decides between thin and flat.

use super::echelon::Role;
use super::equations::Equations;
use super::path::Variable;
use super::system::System;
use crate::body::TOLERANCE;
use crate::numeric::sparse::{Projection, SparseRow};
use crate::presolve::ranges::OUTWARD;

/// A variable is a candidate if meeting the equalities would take this share of its slack.
const SHRINKING: f64 = 0.25;
/// A sum must be this share of its terms to have a sure sign.
const SURE: f64 = 1e-7;
/// A variable that a step moves by less than this share of its weight has found its centre.
const MINOR: f64 = 1e-6;
/// A ray that changes a row or the density by less than this share of its terms runs along it.
const ALONG: f64 = 1e-13;

/// With the variables and the ends of their bounds.
pub enum Verdict {
    Open,
    Tight(Vec<(usize, usize)>),
    Empty(Vec<(usize, usize)>),
}

/// `repair` is the least move that meets the equalities.
pub fn judge(
    system: &System,
    variables: &[Variable],
    equations: &Equations,
    repair: &Projection,
) -> Verdict {
    let shrinking_end = |index: usize| {
        let Variable { anchor, offset, .. } = variables[index];
        let end = system.bounds[index].iter().position(|&bound| bound == anchor)?;
        (-repair.step[index] / offset > SHRINKING).then_some(end)
    };
    let ends: Vec<Option<usize>> = (0..variables.len()).map(shrinking_end).collect();
    let sum = Sum { equations, multipliers: &repair.multipliers, ends: &ends };

    let mut rows: Vec<usize> = (0..equations.constants.len()).collect();
    let mut homogeneous = rows.clone();
    let bounds = sum.prune(&mut rows);
    let total = |of: &dyn Fn(usize) -> f64| rows.iter().map(|&row| of(row)).sum::<f64>();
    let constant = |row: usize| -repair.multipliers[row] * equations.constants[row];
    let gap = total(&constant);
    let noise = TOLERANCE * total(&|row| repair.multipliers[row].abs() * equations.magnitudes[row]);
    if gap > SURE * total(&|row| constant(row).abs()) {
        return if gap > noise { Verdict::Empty(bounds) } else { Verdict::Tight(bounds) };
    }
    homogeneous.retain(|&row| equations.constants[row] == 0.0);
    let bounds = sum.prune(&mut homogeneous);
    if bounds.is_empty() { Verdict::Open } else { Verdict::Tight(bounds) }
}

/// The step without its minor components, if no bound, row or fall of the density stops that.
pub fn certified_ray(
    system: &System,
    equations: &Equations,
    roles: &[Role],
    step: &[f64],
) -> Option<Vec<f64>> {
    let major =
        |(&rate, role): (&f64, &Role)| if rate.abs() > MINOR * role.weight { rate } else { 0.0 };
    let mut ray: Vec<f64> = step.iter().zip(roles).map(major).collect();
    let is_open = |(variable, &rate): (usize, &f64)| {
        let end = system.bounds[variable][usize::from(rate > 0.0)];
        rate == 0.0 || (end.is_infinite() && system.terms[variable].precision == 0.0)
    };
    let share = |terms: &mut dyn Iterator<Item = f64>| {
        let (sum, size) =
            terms.fold((0.0, f64::MIN_POSITIVE), |(sum, size), x| (sum + x, size + x.abs()));
        sum / size
    };
    let holds = |row: &SparseRow| share(&mut row.iter().map(|&(at, a)| a * ray[at])).abs() < ALONG;
    if !ray.iter().enumerate().all(is_open) || !equations.projector.rows().iter().all(holds) {
        return None;
    }
    equations.complete(&mut ray, false);
    let rise = share(&mut system.terms.iter().zip(&ray).map(|(term, rate)| term.slope * rate));
    (rise > -ALONG).then_some(ray)
}

struct Sum<'a> {
    equations: &'a Equations,
    multipliers: &'a [f64],
    /// The bound that each candidate nears.
    ends: &'a [Option<usize>],
}

impl Sum<'_> {
    /// Drops rows until every variable of the rest enters by its slack, and returns those bounds.
    fn prune(&self, chosen: &mut Vec<usize>) -> Vec<(usize, usize)> {
        let rows = self.equations.projector.rows();
        chosen.retain(|&row| rows[row].iter().all(|term| self.ends[term.0].is_some()));
        let mut sums = vec![0.0; self.ends.len()];
        let mut sizes = sums.clone();
        loop {
            for &row in chosen.iter() {
                for &(variable, coefficient) in &rows[row] {
                    sums[variable] -= self.multipliers[row] * coefficient;
                    sizes[variable] += (self.multipliers[row] * coefficient).abs();
                }
            }
            let enters = |variable: usize| {
                let is_positive =
                    |&end: &usize| -OUTWARD[end] * sums[variable] > SURE * sizes[variable];
                self.ends[variable].filter(is_positive)
            };
            let (kept, dropped): (Vec<usize>, Vec<usize>) =
                chosen.iter().partition(|&&row| rows[row].iter().all(|t| enters(t.0).is_some()));
            if dropped.is_empty() {
                return (0..sums.len()).filter_map(|at| Some((at, enters(at)?))).collect();
            }
            for &(variable, _) in chosen.iter().flat_map(|&row| &rows[row]) {
                (sums[variable], sizes[variable]) = (0.0, 0.0);
            }
            *chosen = kept;
        }
    }
}
