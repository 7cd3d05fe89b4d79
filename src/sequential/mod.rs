//! The sequential integrator for Gaussian, Student t and flat priors cut by slabs.

mod aim;
mod copies;
pub mod cut;
pub mod drift;
pub mod factors;
pub mod guide;
pub mod independence;
pub mod integrator;
pub mod kernel;
pub mod layers;
pub mod maximum;
pub mod ordering;
pub mod panel;
mod pivots;
pub mod points;
pub mod proposal;
pub mod resampling;
pub mod scale;
