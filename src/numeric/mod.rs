//! Numerical building blocks that know nothing of convex sets.

pub mod affine;
pub mod block;
mod coefficients;
pub mod components;
pub mod double_double;
pub mod gamma;
pub mod interval;
pub mod lattice;
pub mod legendre;
pub mod linalg;
pub mod normal;
pub mod pivoted;
pub mod precise;
pub mod random;
pub mod semidefinite;
pub mod simd;
pub mod singles;
pub mod statistics;
pub mod tape;
pub mod weights;
