//! A simplex basis in which each move is absorbed by variables with room to spare, and its tableau.

use super::echelon::{Echelon, Role};
use super::swaps::Swaps;
use super::system::System;
use crate::numeric::sparse::Coefficient;
use crate::run::Phase;
use crate::{Error, Result, Run};

/// The swaps work on a tableau without smaller entries than this, so it is made afresh a few times.
const ROUGH: f64 = 1e-5;
const MAX_ROUNDS: usize = 4;
const FEW_SWAPS: usize = 10;
/// A smaller entry moves no variable by more than single precision would.
const NEGLIGIBLE: f64 = 1e-9;
/// 1 GB, with the walk's own copy.
pub const MAX_TABLEAU_ENTRIES: usize = 40_000_000;

/// The change of a basic variable for one of a free variable, each in units of its weight.
#[derive(Clone, Copy)]
pub struct Entry {
    pub column: u32,
    pub value: f32,
}

impl Coefficient for Entry {
    fn column(&self) -> usize {
        self.column as usize
    }

    fn times(&self, factor: &Self) -> Self {
        Self { column: self.column, value: self.value * factor.value }
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        Some(Self { column: self.column, value: self.value + other.value })
            .filter(|sum| !sum.is_negligible())
    }

    fn is_negligible(&self) -> bool {
        self.value.abs() < ROUGH as f32
    }
}

pub struct Basis {
    /// Solved for the basic variables.
    pub echelon: Echelon,
    /// The basic variables that are watched, each with its row of the tableau.
    pub basics: Vec<usize>,
    pub rows: Vec<Vec<Entry>>,
}

impl Basis {
    /// The variables with a priority have no bound, and are always basic.
    pub fn new(system: &System, roles: &[Role], run: &Run) -> Result<Self> {
        let mut basis = Self::of(system.echelon(roles, run)?, roles, run)?;
        for round in 0..MAX_ROUNDS {
            run.report(Phase::new("choice of a basis", round, "rounds"));
            let mut swaps = Swaps::new(&basis.basics, &basis.rows, roles.len());
            swaps.enlarge(run)?;
            // Swaps of large entries leave errors, so they are checked on a fresh tableau.
            let is_last = swaps.count <= FEW_SWAPS || round + 1 == MAX_ROUNDS;
            if is_last {
                swaps.shorten(run)?;
            }
            if swaps.count == 0 {
                break;
            }
            let mut forced = roles.to_vec();
            forced.iter_mut().for_each(|role| role.priority *= 2);
            swaps.basics.into_iter().for_each(|basic| forced[basic].priority = 1);
            drop(basis);
            basis = Self::of(system.echelon(&forced, run)?, roles, run)?;
            if is_last {
                break;
            }
        }
        Ok(basis)
    }

    /// By substituting the rows into each other, from the last.
    fn of(echelon: Echelon, roles: &[Role], run: &Run) -> Result<Self> {
        let mut basics = Vec::new();
        let mut rows: Vec<Vec<(u32, f64)>> = Vec::new();
        let mut row_of = vec![None; roles.len()];
        let mut sums = vec![0.0; roles.len()];
        let mut is_listed = vec![false; roles.len()];
        let mut listed = Vec::new();
        let mut entries = 0;
        for solution in echelon.solutions.iter().rev().filter(|row| roles[row.pivot].is_watched()) {
            run.check()?;
            for term in &solution.terms {
                let factor = term.value * roles[term.column].weight / roles[solution.pivot].weight;
                let own = [(term.column as u32, 1.0)];
                let row: &[_] = row_of[term.column].map_or(&own, |row: usize| &rows[row]);
                for &(column, value) in row {
                    sums[column as usize] += factor * value;
                    if !std::mem::replace(&mut is_listed[column as usize], true) {
                        listed.push(column);
                    }
                }
            }
            listed.sort_unstable();
            listed.iter().for_each(|&column| is_listed[column as usize] = false);
            let row = listed.drain(..).map(|at| (at, std::mem::take(&mut sums[at as usize])));
            rows.push(row.filter(|entry| entry.1.abs() > NEGLIGIBLE).collect());
            entries += rows[basics.len()].len();
            Error::check_fill(entries, MAX_TABLEAU_ENTRIES, "tableau")?;
            row_of[solution.pivot] = Some(basics.len());
            basics.push(solution.pivot);
        }
        let single = |(column, value): (u32, f64)| Entry { column, value: value as f32 };
        let rows = rows.into_iter().map(|row| row.into_iter().map(single).collect()).collect();
        Ok(Self { echelon, basics, rows })
    }
}
