//! Coordinate moves along the columns of a simplex tableau, with one chain in each SIMD lane.
//!
//! Moving a free variable changes only the basic ones of its column, so a move costs that column's
//! entries. The moves are in single precision, in offsets from a centre and in units of each variable's
//! weight. After a few sweeps the basic variables are *lifted*: computed again in double precision.

mod gauge;
pub mod kernel;
mod polish;
mod sampler;
mod substitution;
mod visits;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

pub use self::gauge::{Gauge, MAX_GAUGE};
use self::kernel::{Columns, Entry};
pub use self::sampler::TableauWalk;
use self::substitution::{Across, Substitution};
use crate::numeric::random::Seed;
use crate::numeric::singles::{Singles, WIDTH};
use crate::presolve::ranges::Ranges;
use crate::presolve::sparse::{Basis, Role};

/// The chains that move together.
pub const CHAINS: usize = WIDTH;
/// The sweeps after which single precision has drifted by about 1e-6 deviations.
pub const SWEEPS_BETWEEN_LIFTS: usize = 16;

/// A variable that the moves keep track of.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tracked {
    pub variable: usize,
    pub weight: f64,
    /// As offsets, in units of the weight.
    pub bounds: [f64; 2],
}

#[derive(Serialize, Deserialize)]
pub struct Tableau {
    pub columns: Columns,
    /// By *place*: the basic variables that matter to a move, and then the free ones.
    pub tracked: Vec<Tracked>,
    lift: Substitution,
    variables: usize,
}

impl Tableau {
    /// The anchors of the roles are the centre.
    pub fn new(basis: &Basis, roles: &[Role], bounds: &Ranges) -> Self {
        // Neighbours in memory keep their order in a sweep, so they should be unrelated in the model.
        let mut free: Vec<usize> = basis.echelon.free(roles).collect();
        free.shuffle(&mut Seed::PREPARATION.stream());
        let tracked = |variable: usize| {
            let Role { anchor, weight, .. } = roles[variable];
            Tracked {
                variable,
                weight,
                bounds: bounds[variable].map(|end| (end - anchor) / weight),
            }
        };
        let tracked: Vec<Tracked> = basis.basics.iter().copied().chain(free).map(tracked).collect();
        let entry = |place: usize, rate: f32| Entry::new(place, rate, tracked[place].bounds);
        let mut by_variable = vec![Vec::new(); roles.len()];
        for (place, row) in basis.rows.iter().enumerate() {
            row.iter().for_each(|e| by_variable[e.column as usize].push(entry(place, e.value)));
        }
        let mut columns = Columns::default();
        for (place, free) in tracked.iter().enumerate().skip(basis.basics.len()) {
            let mut column = std::mem::take(&mut by_variable[free.variable]);
            column.push(entry(place, 1.0));
            columns.push(column);
        }
        let lift = Substitution::new(&basis.echelon, false);
        Self { columns, tracked, lift, variables: roles.len() }
    }

    /// The place of the first free variable.
    pub fn basics(&self) -> usize {
        self.tracked.len() - self.columns.count()
    }

    pub fn free(&self) -> &[Tracked] {
        &self.tracked[self.basics()..]
    }

    /// All chains at the centre, by place and then by chain.
    pub fn state(&self) -> Singles {
        Singles::zeros(self.tracked.len() * CHAINS)
    }

    /// The same for all variables, in their own units.
    pub fn offsets(&self) -> Vec<Across> {
        vec![[0.0; CHAINS]; self.variables]
    }

    /// Computes all offsets from the state's free variables.
    #[inline(always)]
    pub fn lift(&self, state: &Singles, offsets: &mut [Across]) {
        self.lift_scaled(state, &[1.0; CHAINS], offsets);
    }

    /// The same, times a factor for each chain.
    #[inline(always)]
    fn lift_scaled(&self, state: &Singles, factors: &Across, offsets: &mut [Across]) {
        for (free, lanes) in self.free().iter().zip(&state.as_chunks::<CHAINS>().0[self.basics()..])
        {
            offsets[free.variable] =
                std::array::from_fn(|chain| f64::from(lanes[chain]) * free.weight * factors[chain]);
        }
        self.lift.apply(offsets);
    }

    /// Rounds the offsets to a state.
    #[inline(always)]
    pub fn round(&self, offsets: &[Across], state: &mut Singles) {
        for (tracked, lanes) in self.tracked.iter().zip(state.as_chunks_mut::<CHAINS>().0) {
            let unit = tracked.weight.recip();
            *lanes = offsets[tracked.variable].map(|offset| (offset * unit) as f32);
        }
    }
}
