//! Affine maps that make a body round.

pub mod covariance;
pub mod ellipsoid;
pub mod enclosing;
pub mod enclosure;
pub mod entropy;
pub mod extent;
pub mod landscape;
pub mod propagation;
pub mod weighted;
mod whitening;
