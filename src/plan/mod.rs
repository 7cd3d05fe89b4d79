//! Every choice of method.

pub mod gaussian;
pub mod sampler;
pub mod volume;
