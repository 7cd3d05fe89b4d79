//! Volumes, Gaussian probabilities and samples of high-dimensional convex sets.

pub mod body;
pub mod boxes;
pub mod cost;
pub mod density;
pub mod error;
pub mod estimate;
pub mod likelihood;
pub mod numeric;
pub mod plan;
pub mod presolve;
pub mod quadrature;
pub mod rounding;
pub mod run;
pub mod sequential;
pub mod walk;

#[cfg(feature = "python")]
mod bindings;

pub use error::{Error, Result};
pub use numeric::linalg::{Matrix, Vector};
pub use run::Run;
