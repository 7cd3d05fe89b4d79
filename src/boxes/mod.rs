//! Gaussian and Student t boxes: from the user's arrays to a standard form that keeps their digits.

mod covariance;
mod dependence;
mod event;
mod inputs;
pub mod limits;
mod multiples;
mod small;

pub use covariance::{Covariance, Factored};
pub use event::{Event, MAX_DF};
pub use inputs::{Boxes, Broadcast};

use crate::Error;

/// The error with the box's place in a batch of that shape.
pub fn named(mut error: Error, mut index: usize, shape: &[usize]) -> Error {
    let (Error::Invalid(cause) | Error::Empty(cause) | Error::Unbounded(cause), false) =
        (&mut error, shape.is_empty())
    else {
        return error;
    };
    let mut place = Vec::new();
    for length in shape.iter().rev() {
        place.insert(0, (index % length).to_string());
        index /= length;
    }
    *cause = format!("row {} of the batch: {cause}", place.join(", "));
    error
}
