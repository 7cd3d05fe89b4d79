//! A Gaussian or Student t that is cut to a box, as a distribution: its draws and its moments.
//!
//! [`Stages`] puts the limits in order, and a [`Tilt`] shifts each stage's normal so that the weights
//! have a known bound. Rejection then gives exact draws, and the same weighted points give moments.
//! [`batched`] draws for many boxes at once. A method here may decline a box, and the walks then take it.

pub mod batched;
pub mod gibbs;
mod kernel;
pub mod moments;
mod rejection;
mod stages;
mod tilt;

pub use rejection::fill_with_draws;
pub use stages::{Frames, Member, Stages};

use self::tilt::Tilt;
