//! Affine maps that make a body round.

pub mod covariance;
pub mod ellipsoid;
pub mod enclosing;
pub mod extent;
mod overlap;
pub mod propagation;
mod sweeps;
pub mod weighted;
