//! The distribution of `Σ weight · chi2(df, noncentrality) + sigma · Z`, to relative accuracy in both tails.
//!
//! With `K` its cumulant generating function, `P(Q > x) = ∫ exp(K(s) - s x) ds / (2πi s)` along a
//! contour that crosses the real axis between 0 and the first singularity. Through the saddle point
//! nothing cancels. `docs/methods.md` has the derivation.

pub mod batch;
mod contour;
mod exponent;
pub mod form;
mod saddle;
pub mod student;
mod tail;

pub use tail::widened;
