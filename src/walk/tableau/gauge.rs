//! How far chains are from the centre, as a share of the way to the boundary of all the bounds.

use serde::{Deserialize, Serialize};

use super::CHAINS;
use super::substitution::Across;
use crate::presolve::sparse::{Role, System};

/// Single precision leaves no chain with a greater gauge than this.
pub const MAX_GAUGE: f64 = 1.001;

/// Each variable that moves, with the inverses of its bounds' offsets from the centre.
#[derive(Serialize, Deserialize)]
pub struct Gauge(Vec<(usize, [f64; 2])>);

impl Gauge {
    /// The anchors of the roles are the centre.
    pub fn new(system: &System, roles: &[Role]) -> Self {
        let moving = (0..roles.len()).filter(|&variable| !system.is_fixed(variable));
        let inverses = |at: usize| system.bounds[at].map(|end| 1.0 / (end - roles[at].anchor));
        Self(moving.map(|variable| (variable, inverses(variable))).collect())
    }

    /// Exactly 1 for a chain that is inside. One with a NaN counts as inside.
    #[inline(always)]
    pub fn beyond_one(&self, offsets: &[Across]) -> Across {
        let mut gauges = [1.0; CHAINS];
        for &(variable, [below, above]) in &self.0 {
            for (gauge, x) in gauges.iter_mut().zip(&offsets[variable]) {
                let used = x * if *x < 0.0 { below } else { above };
                *gauge = if used > *gauge { used } else { *gauge };
            }
        }
        gauges
    }
}
