//! Why a computation can stop.

use std::convert::Infallible;

use postcard::{DeserializerError, SerializerError, UnexpectedEnd};

/// The result of any fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a computation stopped. The messages are written for the end user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input breaks a stated condition.
    #[error("{0}")]
    Invalid(String),
    /// The set has no points.
    #[error("{0}")]
    Empty(String),
    /// The set has infinite measure.
    #[error("{0}")]
    Unbounded(String),
    /// The set has no interior.
    #[error("{0}")]
    Flat(String),
    /// The deadline passed.
    #[error("the timeout passed before there was a result")]
    Timeout,
    /// Another thread of the same call failed first.
    #[error("the call was cancelled")]
    Cancelled,
    /// The caller's own code failed: a membership test, a watcher or an executor.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// The refusal of a problem that double precision cannot resolve.
    pub fn ill_conditioned() -> Self {
        Self::Invalid("the problem is too ill-conditioned for double precision".into())
    }
}

impl From<SerializerError<Infallible, Infallible>> for Error {
    fn from(error: SerializerError<Infallible, Infallible>) -> Self {
        Self::Foreign(Box::new(error))
    }
}

impl From<DeserializerError<UnexpectedEnd, Infallible>> for Error {
    fn from(error: DeserializerError<UnexpectedEnd, Infallible>) -> Self {
        Self::Foreign(Box::new(error))
    }
}
