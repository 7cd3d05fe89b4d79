//! Volumes, Gaussian probabilities and samples of high-dimensional convex sets.
//!
//! Start from [`volume`], [`sample`], [`probability`] or [`box_probability`]. A body of your own
//! implements [`Oracle`], and a density [`Density`]. Points and normals are the *columns* of a
//! [`Matrix`], which is the memory layout of NumPy's rows.

#![warn(missing_docs)]
// Batches, likelihoods, executors and some kinds of body are reached only from Python.
#![cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]

// Each module imports only from those before it. Blank lines keep rustfmt from sorting them.
mod error;

mod cost;

mod run;

mod numeric;

mod body;

mod density;

mod presolve;

mod walk;

mod rounding;

mod quadrature;

mod sequential;

mod boxes;

mod field;

mod estimate;

mod quadratic;

mod likelihood;

mod truncated;

mod plan;

mod api;

#[cfg(feature = "python")]
mod bindings;

pub use api::{Samples, box_probability, probability, sample, volume};
pub use body::{Cursor, Oracle, Polytope, Tracer, UnitBall};
pub use cost::Costs;
pub use density::elliptical::Elliptical;
pub use density::exponential::Exponential;
pub use density::{Density, Uniform};
pub use error::{Error, Result};
pub use estimate::driver::Goal;
pub use estimate::{Estimate, Method, Shortfall};
pub use numeric::linalg::{Matrix, Vector};
pub use plan::choice::walk::Walk;
pub use run::Run;
