//! Affine maps that make a body round.

pub mod center;
pub mod covariance;
pub mod elimination;
pub mod ellipsoid;
pub mod enclosing;
pub mod extent;
mod overlap;
pub mod propagation;
pub mod ranges;
mod sweeps;
pub mod weighted;
