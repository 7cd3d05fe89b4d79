//! Linear constraints in standard form: equalities and bounds.

use super::echelon::{Echelon, Role};
use crate::body::TOLERANCE;
use crate::numeric::sparse::SparseRow;
use crate::presolve::ranges::Ranges;
use crate::{Error, Result, Run};

/// Rows `a · x - b`, whose constant stands in the column after the last variable.
#[derive(Clone)]
pub struct Given {
    /// At most zero.
    pub inequalities: Vec<SparseRow>,
    pub equalities: Vec<SparseRow>,
    pub bounds: Ranges,
    /// One for each variable, or none for the uniform density.
    pub terms: Vec<LogTerm>,
    /// The entries that a Cholesky factor may have.
    pub max_fill: usize,
}

/// One variable's part of a separable log density: `slope · x - precision · (x - mean)² / 2`.
#[derive(Clone, Copy, Default)]
pub struct LogTerm {
    pub slope: f64,
    pub precision: f64,
    pub mean: f64,
}

impl LogTerm {
    pub fn is_flat(&self) -> bool {
        self.slope == 0.0 && self.precision == 0.0
    }

    pub fn slope_at(&self, value: f64) -> f64 {
        self.slope - self.precision * (value - self.mean)
    }

    /// Of the density raised to that power.
    pub fn tempered(self, power: f64) -> Self {
        Self { slope: power * self.slope, precision: power * self.precision, mean: self.mean }
    }

    /// A variable with neither a bound nor a curvature merely follows the others, so it is solved for first.
    pub fn priority(&self, bounds: [f64; 2]) -> u8 {
        u8::from(self.precision == 0.0 && bounds.iter().all(|bound| bound.is_infinite()))
    }
}

/// One of the given constraints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    Inequality(usize),
    Equality(usize),
    /// The end is 0 for the lower bound and 1 for the upper.
    Bound {
        variable: usize,
        end: usize,
    },
}

/// The given variables, and then the slack of each inequality.
pub struct System {
    /// The inequalities' rows and then the equalities', all zero. Those that follow from the others
    /// are empty, and stand among the dependent ones instead.
    rows: Vec<SparseRow>,
    dependent: Vec<SparseRow>,
    rank: usize,
    pub bounds: Ranges,
    pub terms: Vec<LogTerm>,
    /// The number of given variables.
    pub ambient_dim: usize,
    pub max_fill: usize,
}

impl System {
    pub fn new(Given { inequalities, equalities, mut bounds, mut terms, max_fill }: Given) -> Self {
        let ambient_dim = bounds.len();
        let slacks = inequalities.len();
        bounds.resize(ambient_dim + slacks, [0.0, f64::INFINITY]);
        terms.resize(bounds.len(), LogTerm::default());
        let mut rows = inequalities;
        rows.extend(equalities);
        for (index, row) in rows.iter_mut().enumerate() {
            let constant = row.pop_if(|term| term.0 == ambient_dim);
            row.extend((index < slacks).then_some((ambient_dim + index, 1.0)));
            row.extend(constant.map(|(_, value)| (bounds.len(), value)));
        }
        for [lower, upper] in &mut bounds {
            if *lower > *upper
                && *lower - *upper <= TOLERANCE * (lower.abs() + upper.abs()).min(f64::MAX)
            {
                *lower = *upper;
            }
        }
        Self { rank: rows.len(), rows, dependent: Vec::new(), bounds, terms, ambient_dim, max_fill }
    }

    pub fn variables(&self) -> usize {
        self.bounds.len()
    }

    pub fn is_uniform(&self) -> bool {
        self.terms.iter().all(LogTerm::is_flat)
    }

    pub fn is_fixed(&self, variable: usize) -> bool {
        self.bounds[variable][0] == self.bounds[variable][1]
    }

    /// Sets apart the rows that the others and the fixed variables imply, and gives the echelon form.
    ///
    /// Only this decides the rank. Its weights are the variables' typical scales, since the wild ones
    /// of a thin set could let rounding pass for a pivot.
    pub fn settle_rank(&mut self, scales: &[f64], run: &Run) -> Result<(Echelon, Vec<Role>)> {
        let role = |(index, &scale): (usize, &f64)| match self.is_fixed(index) {
            true => Role { anchor: self.bounds[index][0], weight: 0.0, priority: 0 },
            false => Role { anchor: 0.0, weight: scale, priority: 0 },
        };
        let roles: Vec<Role> = scales.iter().enumerate().map(role).collect();
        let echelon = Echelon::new(&self.rows, &roles, 0.0, self.max_terms(), run)?;
        let mut kept = vec![Vec::new(); self.rows.len()];
        for solution in &echelon.solutions {
            kept[solution.row] = std::mem::take(&mut self.rows[solution.row]);
        }
        let others = std::mem::replace(&mut self.rows, kept);
        self.dependent.extend(others.into_iter().filter(|row| !row.is_empty()));
        self.rank = echelon.solutions.len();
        Ok((echelon, roles))
    }

    /// Of the independent rows.
    pub fn echelon(&self, roles: &[Role], run: &Run) -> Result<Echelon> {
        let echelon = Echelon::new(&self.rows, roles, 0.0, self.max_terms(), run)?;
        if echelon.solutions.len() == self.rank { Ok(echelon) } else { Err(Error::too_skewed()) }
    }

    /// Of an elimination: 1.6 GB at most.
    pub fn max_terms(&self) -> usize {
        self.max_fill * 5 / 2
    }

    pub fn all_rows(&self) -> impl Iterator<Item = &SparseRow> {
        self.rows.iter().chain(&self.dependent)
    }

    /// Each row and its negative, both at most zero.
    pub fn one_sided(&self) -> Vec<SparseRow> {
        let negated = |row: &SparseRow| row.iter().map(|&(column, a)| (column, -a)).collect();
        self.all_rows().flat_map(|row| [row.clone(), negated(row)]).collect()
    }

    /// The bounds of a variable that no number meets.
    pub fn crossed_bounds(&self) -> Option<Vec<Constraint>> {
        let is_crossed = |&[lower, upper]: &[f64; 2]| {
            lower > upper || lower == f64::INFINITY || upper == f64::NEG_INFINITY
        };
        let variable = self.bounds.iter().position(is_crossed)?;
        Some(vec![self.bound(variable, 0), self.bound(variable, 1)])
    }

    pub fn bound(&self, variable: usize, end: usize) -> Constraint {
        match variable.checked_sub(self.ambient_dim) {
            Some(row) => Constraint::Inequality(row),
            None => Constraint::Bound { variable, end },
        }
    }

    pub fn row(&self, index: usize) -> Constraint {
        match index.checked_sub(self.variables() - self.ambient_dim) {
            Some(row) => Constraint::Equality(row),
            None => Constraint::Inequality(index),
        }
    }
}
