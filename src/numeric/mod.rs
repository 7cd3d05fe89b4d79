//! Numerical building blocks that know nothing of convex sets.

pub mod affine;
mod coefficients;
pub mod components;
pub mod density;
pub mod double_double;
pub mod gamma;
pub mod lattice;
pub mod linalg;
pub mod normal;
pub mod quadrature;
pub mod random;
pub mod simd;
pub mod singles;
pub mod statistics;
pub mod tape;
