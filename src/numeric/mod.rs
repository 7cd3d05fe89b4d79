//! Numerical building blocks that know nothing of convex sets.

pub mod affine;
pub mod block;
pub mod chi;
mod coefficients;
pub mod components;
pub mod double_double;
pub mod gamma;
pub mod interval;
pub mod lattice;
pub mod legendre;
pub mod linalg;
pub mod map;
pub mod moments;
pub mod normal;
pub mod parallel;
pub mod pivoted;
pub mod precise;
pub mod random;
pub mod semidefinite;
pub mod simd;
pub mod singles;
pub mod smooth_step;
pub mod statistics;
pub mod student;
pub mod tape;
pub mod weights;
