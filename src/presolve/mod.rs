//! From constraints to a centred polytope in their affine hull.

pub mod center;
pub mod elimination;
pub mod ranges;
