//! Gaussian fields with a sparse precision: their boxes, their draws and their excursions.
//!
//! The columns of a sparse Cholesky factor, from the last to the first, give each site's distribution
//! given those drawn before it. So a point costs the factor's entries, and holds only the sites that
//! later columns still read.

mod conditionals;
mod exits;
mod failures;
mod forest;
mod population;
mod precision;
mod proposal;
mod walk;

pub use exits::Exits;
pub use failures::FirstFailures;
pub use precision::Field;
pub use proposal::Proposal;
pub use walk::Populations;
