//! When a polytope stays sparse, and when the dense methods are faster all the same.

use super::Options;
use crate::cost;
use crate::estimate::Method;
use crate::presolve::sparse::fits_dense;
use crate::walk::tableau::CHAINS;

/// Below this many variables the dense presolve takes a few milliseconds.
const MIN_VARIABLES: usize = 100;
/// From this many the tableau walk is several times as fast as the dense samplers, preparation included.
const MIN_WALKED_VARIABLES: usize = 10;
/// The sequential sampler makes at least about this many proposals for a draw from a polytope that is no product.
const LEAST_TRIES: f64 = 3.0;
/// Of non-zeros, for each row and variable. Networks and linear programs have 2 to 6.
const MAX_DEGREE: usize = 12;
/// More rows for each variable fill the normal matrix, while dense matrices would stay small.
const MAX_ROWS_PER_VARIABLE: usize = 4;
const MAX_DENSE_VARIABLES: usize = 2000;
/// Up to this dimension a dense fit and its pilot take about a tenth of a second.
const MAX_SMALL_DIM: usize = 300;
/// On networks and linear programs the billiard takes about this multiple of its time in a round body.
const BILLIARD_SLOWDOWN: f64 = 5.0;

/// Whether constraints of that size go to the sparse presolve.
pub fn is_sparse(variables: usize, rows: usize, nonzeros: usize) -> bool {
    variables >= MIN_VARIABLES && has_few_entries(variables, rows, nonzeros)
}

/// Whether uniform draws in that many chains, by default enough, first try the tableau walk.
pub fn suits_tableau(
    variables: usize,
    rows: usize,
    nonzeros: usize,
    chains: Option<usize>,
) -> bool {
    variables >= MIN_WALKED_VARIABLES
        && chains.is_none_or(|chains| chains >= CHAINS)
        && has_few_entries(variables, rows, nonzeros)
}

fn has_few_entries(variables: usize, rows: usize, nonzeros: usize) -> bool {
    nonzeros <= MAX_DEGREE * (variables + rows)
        && (rows <= MAX_ROWS_PER_VARIABLE * variables || variables > MAX_DENSE_VARIABLES)
}

/// The entries that a Cholesky factor may have. If the dense presolve can take over, that is half of a
/// square matrix, beyond which its products are far faster.
pub fn max_fill(variables: usize, has_fallback: bool) -> usize {
    /// 160 MB. Ctrl-C must wait for one factorisation, which at worst takes a few seconds.
    const MAX_FILL: usize = 20_000_000;
    const SMALL_FILL: usize = 20_000;
    if has_fallback { (variables.pow(2) / 2).clamp(SMALL_FILL, MAX_FILL) } else { MAX_FILL }
}

/// A polytope after the sparse presolve.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub dim: usize,
    /// With the slacks.
    pub variables: usize,
    pub facets: usize,
}

impl Size {
    fn has_dense_form(self) -> bool {
        self.dim > 0 && fits_dense(self.dim, self.variables)
    }

    /// The cost of a uniform draw beyond which the tableau walk gives way to the billiard.
    pub fn billiard_cost(self) -> f64 {
        match self.has_dense_form() {
            true => BILLIARD_SLOWDOWN * cost::billiard_draw(self.dim, self.facets),
            false => f64::INFINITY,
        }
    }

    /// Whether the dense methods are quick to prepare.
    fn is_small(self) -> bool {
        self.has_dense_form() && self.dim <= MAX_SMALL_DIM
    }

    /// Whether the sequential sampler is worth a pilot, beside draws of that cost.
    pub fn tries_sequential_draws(self, rival_cost: f64) -> bool {
        let proposal = cost::sequential_point(self.dim, self.facets, self.dim * self.facets / 2);
        self.is_small() && LEAST_TRIES * (proposal + cost::acceptance(self.dim)) < rival_cost
    }

    /// Whether the sequential integrator is worth a pilot, beside an annealing of that much work.
    pub fn tries_sequential(self, rival_work: f64) -> bool {
        self.has_dense_form() && cost::dense_preparation(self.dim) < rival_work
    }
}

/// What is tried for a volume, in this order. The first that takes the polytope measures it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VolumePlan {
    pub closed_form: bool,
    /// The plan of a dense polytope.
    pub dense: bool,
    pub estimator: Option<Estimator>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Estimator {
    /// Of the equalities.
    Annealing,
    /// That annealing or the sequential integrator, as their pilots say.
    Race,
}

/// `is_forced` says that the caller asked for the tableau walk.
pub fn volume_plan(size: Size, options: Options, is_forced: bool) -> VolumePlan {
    let estimator = match options.method {
        Some(Method::Exact) => None,
        Some(_) => Some(Estimator::Annealing),
        None => Some(Estimator::Race),
    };
    let must_be_exact = estimator.is_none();
    VolumePlan {
        closed_form: must_be_exact || size.dim == 0 || (options.takes_shortcuts() && !is_forced),
        dense: size.is_small() && (must_be_exact || !is_forced),
        estimator,
    }
}

#[cfg(test)]
mod tests {
    use super::Estimator::*;
    use super::*;

    #[test]
    fn volume_plans() {
        for (dim, method, is_forced, expected) in [
            (100, None, false, (true, true, Some(Race))),
            (1000, None, false, (true, false, Some(Race))),
            (100, Some(Method::Annealing), false, (false, true, Some(Annealing))),
            (100, Some(Method::Annealing), true, (false, false, Some(Annealing))),
            (0, Some(Method::Annealing), true, (true, false, Some(Annealing))),
            (100, Some(Method::Exact), true, (true, true, None)),
            (1000, Some(Method::Exact), false, (true, false, None)),
        ] {
            let size = Size { dim, variables: 2 * dim, facets: 2 * dim };
            let VolumePlan { closed_form, dense, estimator } =
                volume_plan(size, Options { method, shortcuts: true }, is_forced);
            assert_eq!((closed_form, dense, estimator), expected, "{dim}, {method:?}");
        }
    }

    #[test]
    fn large_constraints_with_few_nonzeros_stay_sparse() {
        for (variables, rows, nonzeros, expected) in [
            (95, 72, 360, false),
            (2583, 1805, 10_183, true),
            (1000, 1, 1000, true),
            (500, 1000, 500_000, false),
            (100, 4950, 9900, false),
            (3000, 30_000, 60_000, true),
        ] {
            assert_eq!(is_sparse(variables, rows, nonzeros), expected, "{variables}, {rows}");
        }
    }

    #[test]
    fn small_constraints_with_few_nonzeros_are_walked_in_lanes() {
        for (variables, rows, nonzeros, chains, expected) in [
            (95, 72, 360, None, true),
            (95, 72, 360, Some(32), true),
            (95, 72, 360, Some(4), false),
            (3, 1, 3, None, false),
            (30, 90, 2700, None, false),
        ] {
            assert_eq!(suits_tableau(variables, rows, nonzeros, chains), expected, "{variables}");
        }
    }

    #[test]
    fn dense_methods_are_rivals_while_they_are_small() {
        for (dim, variables, expected) in [
            (0, 200, [false; 3]),
            (81, 100, [true; 3]),
            (582, 2583, [true, false, true]),
            (1124, 4131, [true, false, false]),
            (100, 1_000_000, [false; 3]),
            (5335, 13_543, [false; 3]),
        ] {
            let size = Size { dim, variables, facets: 2 * dim };
            let found =
                [size.billiard_cost().is_finite(), size.is_small(), size.tries_sequential(10e9)];
            assert_eq!(found, expected, "{size:?}");
        }
    }
}
