//! Swaps basic variables for free ones, so that the tableau's columns become short.
//!
//! A swap multiplies the basis's volume by its entry, so large entries go first. Among entries near 1
//! the volume says little, and the sum of all squared entries decides. In a network that is the total
//! stretch of the spanning tree.

use super::basis::{Entry, MAX_TABLEAU_ENTRIES};
use crate::numeric::sparse::{Coefficient, Rows};
use crate::{Error, Result, Run};

/// A larger entry is swapped.
const MAX_ENTRY: f32 = 1.05;
/// A swap that would double the entries must gain this much more in volume.
const FILL_PENALTY: f32 = 8.0;
/// A smaller entry is no candidate for shortening the columns.
const MIN_PIVOT: f32 = 0.3;
/// The squared entries must fall by this much.
const MIN_GAIN: f32 = 0.05;
const MAX_PASSES: usize = 3;
/// The passes together read at most this many entries: about half a second.
const MAX_READS: usize = 400_000_000;

/// A tableau in single precision, without its small entries.
pub struct Swaps {
    pub basics: Vec<usize>,
    pub count: usize,
    rows: Rows<Entry>,
    variables: usize,
}

impl Swaps {
    pub fn new(basics: &[usize], rows: &[Vec<Entry>], variables: usize) -> Self {
        let rough = |row: &Vec<Entry>| row.iter().copied().filter(|e| !e.is_negligible()).collect();
        let rows = Rows::new(rows.iter().map(rough).collect(), variables);
        Self { basics: basics.to_vec(), count: 0, rows, variables }
    }

    /// Swaps large entries, the largest first.
    pub fn enlarge(&mut self, run: &Run) -> Result<()> {
        let sizes = self.rows.all().iter().flatten().map(|entry| entry.value.abs());
        let mut threshold = sizes.fold(0.0, f32::max).min(f32::MAX);
        loop {
            threshold = threshold.sqrt().max(MAX_ENTRY);
            let before = self.count;
            for index in 0..self.basics.len() {
                let row = self.rows.all()[index].iter().copied();
                let largest = row.max_by_key(|entry| entry.value.abs().to_bits());
                if let Some(pivot) = largest.filter(|entry| entry.value.abs() > threshold)
                    && pivot.value.abs()
                        > MAX_ENTRY * (1.0 + FILL_PENALTY * self.growth(index, pivot))
                {
                    self.swap(index, pivot, run)?;
                }
            }
            // Rounding could let the swaps go round in a circle.
            if (threshold == MAX_ENTRY && self.count == before) || self.count > 4 * self.variables {
                return Ok(());
            }
        }
    }

    /// Makes each row's best swap, if the squared entries fall by a greater share than the entries grow.
    pub fn shorten(&mut self, run: &Run) -> Result<()> {
        let mut scratch = Scratch::new(self.basics.len(), self.variables);
        for _ in 0..MAX_PASSES {
            let before = self.count;
            let squares: f32 = self.rows.all().iter().map(|row| squared_length(row)).sum();
            for index in 0..self.basics.len() {
                if scratch.reads > MAX_READS {
                    return Ok(());
                }
                run.check()?;
                if let Some((pivot, gain)) = scratch.best_swap(&self.rows, index)
                    && gain > MIN_GAIN + squares * self.growth(index, pivot)
                {
                    self.swap(index, pivot, run)?;
                }
            }
            if self.count == before {
                break;
            }
        }
        Ok(())
    }

    /// The least share by which a swap adds to the entries.
    fn growth(&self, index: usize, pivot: Entry) -> f32 {
        let fill = self.rows.least_fill(pivot.column(), self.rows.all()[index].len());
        fill as f32 / (self.rows.entries() + self.variables) as f32
    }

    fn swap(&mut self, index: usize, pivot: Entry, run: &Run) -> Result<()> {
        run.check()?;
        let mut solution = self.rows.take(index);
        solution.retain(|entry| entry.column != pivot.column);
        let leaving = Entry { column: self.basics[index] as u32, value: -1.0 };
        solution.insert(solution.partition_point(|e| e.column < leaving.column), leaving);
        solution.iter_mut().for_each(|entry| entry.value /= -pivot.value);
        self.rows.substitute(pivot.column(), &solution, |_| {});
        self.rows.put(index, solution);
        self.basics[index] = pivot.column();
        self.count += 1;
        Error::check_fill(self.rows.entries(), MAX_TABLEAU_ENTRIES, "tableau").map(drop)
    }
}

fn squared_length(row: &[Entry]) -> f32 {
    row.iter().map(|entry| entry.value * entry.value).sum()
}

/// Of one column, over the rows but the pivot's.
#[derive(Clone, Copy, Default)]
struct Sums {
    /// The pivot row's entry.
    own: f32,
    squares: f32,
    /// Each entry times the product of its row with the pivot's.
    overlap: f32,
}

struct Scratch {
    columns: Vec<Sums>,
    is_listed: Vec<bool>,
    reads: usize,
}

impl Scratch {
    fn new(rows: usize, variables: usize) -> Self {
        Self { columns: vec![Sums::default(); variables], is_listed: vec![false; rows], reads: 0 }
    }

    /// The pivot of that row that takes most from the squared entries, and how much.
    ///
    /// With `R = 1 + |row|²`, a pivot `p` adds `R (1 + squares) / p² - 2 overlap / p - R`.
    fn best_swap(&mut self, rows: &Rows<Entry>, index: usize) -> Option<(Entry, f32)> {
        let row = &rows.all()[index];
        let candidates = || row.iter().copied().filter(|entry| entry.value.abs() >= MIN_PIVOT);
        for entry in row {
            self.columns[entry.column()] = Sums { own: entry.value, ..Sums::default() };
        }
        let mut others = Vec::new();
        for other in candidates().flat_map(|entry| rows.users(entry.column())) {
            self.reads += 1;
            if other != index && !std::mem::replace(&mut self.is_listed[other], true) {
                others.push(other);
            }
        }
        for other in others {
            self.is_listed[other] = false;
            let entries = &rows.all()[other];
            self.reads += 2 * entries.len();
            let product: f32 = entries.iter().map(|e| e.value * self.columns[e.column()].own).sum();
            for entry in entries {
                let sums = &mut self.columns[entry.column()];
                sums.squares += entry.value * entry.value;
                sums.overlap += entry.value * product;
            }
        }
        let length = 1.0 + squared_length(row);
        let with_gain = |pivot: Entry| {
            let Sums { own, squares, overlap } = self.columns[pivot.column()];
            (pivot, length + 2.0 * overlap / own - length * (1.0 + squares) / (own * own))
        };
        let best = candidates().map(with_gain).max_by(|a, b| a.1.total_cmp(&b.1));
        row.iter().for_each(|entry| self.columns[entry.column()].own = 0.0);
        best
    }
}
