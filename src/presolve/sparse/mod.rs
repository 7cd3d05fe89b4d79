//! A presolve that stays sparse: the affine hull of `S x = b` within bounds, and a point inside it.
//!
//! Each inequality gets a slack variable. [`path`] seeks the analytic centre, and fixes the variables
//! that a [`certificate`] proves to have no room. [`redundancy`] then drops what need not be watched.

mod basis;
mod certificate;
mod dense;
mod echelon;
mod equations;
mod measure;
mod path;
mod redundancy;
mod swaps;
mod system;

pub use basis::Basis;
pub use dense::{dense_form, fits_dense};
pub use echelon::{Echelon, Role};
pub use equations::Equations;
pub use measure::{closed_form, log_stretch};
pub use system::{Constraint, Given, LogTerm, System};

use self::path::{End, Path};
use super::ranges::Ranges;
use crate::run::Phase;
use crate::{Error, Result, Run};

/// A polyhedron in standard form, with a point of its relative interior.
pub struct Interior {
    /// Its fixed variables have equal bounds.
    pub system: System,
    /// The bounds that describe the same set with no copies; the others are infinite.
    pub needed: Ranges,
    /// About the analytic centre.
    pub center: Vec<f64>,
    /// About each variable's distance from its nearer bound there.
    pub weights: Vec<f64>,
    pub dim: usize,
    /// The dimension that the equalities and equal bounds leave.
    pub declared_dim: usize,
    /// The inequalities that every point meets with equality.
    pub hidden: Vec<Constraint>,
    /// A direction of infinite mass, in the given variables. The centre is then that of another density.
    pub ray: Option<Vec<f64>>,
}

impl Interior {
    /// About the centre. A variable that neither a needed bound nor a curvature bears on has a priority.
    pub fn roles(&self) -> Vec<Role> {
        let role = |index: usize| Role {
            anchor: self.center[index],
            weight: self.weights[index],
            priority: self.system.terms[index].priority(self.needed[index]),
        };
        (0..self.center.len()).map(role).collect()
    }
}

pub enum Outcome {
    Interior(Box<Interior>),
    /// No point meets these along with the equalities.
    Empty(Vec<Constraint>),
}

pub fn presolve(given: Given, run: &Run) -> Result<Outcome> {
    run.report(Phase::new("presolve", 0, "Newton steps"));
    let mut system = System::new(given);
    if let Some(crossed) = system.crossed_bounds() {
        return Ok(Outcome::Empty(crossed));
    }
    let mut path = Path::new(&mut system, run)?;
    let mut ray = None;
    loop {
        match path.follow(run)? {
            End::Centered => break,
            End::Empty(constraints) => return Ok(Outcome::Empty(constraints)),
            End::Ray(direction) if ray.is_none() => {
                ray = Some(direction);
                path.confine();
            }
            End::Ray(_) => return Err(Error::too_skewed()),
        }
    }
    let center = path.finish();
    let interior = redundancy::reduce(system, center, run)?;
    Ok(Outcome::Interior(Box::new(Interior { ray, ..interior })))
}
