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
    /// The sparse methods cannot take the polytope, though the dense ones may.
    #[error("{0}")]
    NotSparse(String),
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

    /// Rounding kept a sparse method from a result.
    pub(crate) fn too_skewed() -> Self {
        Self::NotSparse("the polytope is too thin or too skewed for the sparse methods".into())
    }

    /// The entries of a sparse factor, unless they are beyond its limit.
    pub(crate) fn check_fill(entries: usize, limit: usize, factor: &str) -> Result<usize> {
        if entries <= limit {
            return Ok(entries);
        }
        Err(Self::NotSparse(format!(
            "the constraints fill in too much: their {factor} needs more than the limit of {} million entries",
            limit / 1_000_000
        )))
    }
}

impl From<faer::sparse::FaerError> for Error {
    fn from(error: faer::sparse::FaerError) -> Self {
        Self::Foreign(Box::new(error))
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
