//! Deterministic Gaussian and Student probabilities in a few dimensions.
//!
//! [`boxes`] is fast and may decline; [`polyhedron`] is slower and always answers; [`student()`]
//! mixes either over the scale. [`Faces`] takes larger boxes, and may decline too.

mod adaptive;
mod facets;
mod holonomic;
mod ladder;
mod nested;
mod noncentral;
mod plackett;
mod rounded;
mod rule;
mod scaled;
mod slab;
mod student;
#[cfg(test)]
pub(crate) mod tests;
mod tree;
mod wedge;

pub use facets::Facets;
pub use holonomic::Faces;
pub use ladder::{AT_ONCE, Attempt, MAX_STIFFNESS, MIN_PROBABILITY, attempts, boxes};
pub use nested::{MAX_RANK, MAX_ROWS, polyhedron, polyhedron_within};
pub use noncentral::noncentral_student;
pub use rounded::intervals;
pub use scaled::ScaledBox;
pub use student::{ScaleNode, student, student_within};
pub use tree::{Node, Tree};
pub use wedge::Wedge;

use crate::numeric::interval::Interval;

/// The most dimensions that [`boxes`] takes.
pub const MAX_DIM: usize = 5;

/// A box for normal variables of mean zero and variance one. Only the leading entries are read.
#[derive(Clone, Copy, Debug, Default)]
pub struct SmallBox {
    /// A width of 0 empties the box.
    pub limits: [Interval; MAX_DIM],
    /// The correlations, of which those below the diagonal are read.
    pub correlation: [[f64; MAX_DIM]; MAX_DIM],
}

/// A probability found by quadrature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quadrature {
    /// The log of the probability.
    pub log_value: f64,
    /// A cautious estimate of the absolute error of `log_value`, rounding included.
    pub error: f64,
}

impl Quadrature {
    /// The probability of an empty or flat set.
    pub const ZERO: Self = Self { log_value: f64::NEG_INFINITY, error: 0.0 };

    /// A log probability that rounding may have pushed above zero.
    fn capped(self) -> Self {
        Self { log_value: self.log_value.min(0.0), ..self }
    }
}
