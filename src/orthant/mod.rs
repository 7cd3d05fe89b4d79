//! The sequential integrator for Gaussian, Student t and flat priors cut by slabs.

mod aim;
mod copies;
pub mod drift;
mod elimination;
pub mod factors;
pub mod guide;
pub mod independence;
pub mod integrator;
pub mod kernel;
pub mod layers;
pub mod likelihood;
pub mod low;
pub mod ordering;
pub mod points;
pub mod precise;
pub mod proposal;
pub mod scale;
pub mod semidefinite;
pub mod weights;
