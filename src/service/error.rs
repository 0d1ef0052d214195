//! Why a call was not carried out.

use crate::domain::{Episode, Id};
use crate::pomdp::{Fault, Faults};
use crate::store::StoreError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Faults),
    #[error("{0}")]
    NotFound(String),
    /// The call does not fit what has already happened.
    #[error("{message}")]
    Conflict { message: String, expected_step: Option<u32> },
    /// A queue is full. Nothing was done, and the call may be tried again.
    #[error("{0}")]
    Busy(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Internal(String),
}

impl Error {
    pub fn no_experiment(id: impl std::fmt::Display) -> Self {
        Self::NotFound(format!("there is no experiment with the id {:?}", id.to_string()))
    }

    pub(super) fn no_episode(experiment: Id, id: &str) -> Self {
        Self::NotFound(format!("experiment {experiment} has no episode with the id {id:?}"))
    }

    pub fn no_unit(unit: &str) -> Self {
        Self::NotFound(format!("no episode that is learned from has the unit {unit:?}"))
    }

    pub(super) fn conflict(message: impl Into<String>) -> Self {
        Self::Conflict { message: message.into(), expected_step: None }
    }

    /// A conflict that says which step the episode expects.
    pub(super) fn out_of_turn(episode: &Episode, cause: String) -> Self {
        let step = episode.latest.step;
        if episode.latest.is_done() {
            return Self::conflict(format!("{cause}; the episode ended with the report of step {}", step - 1));
        }
        Self::Conflict { message: format!("{cause}; the step expected is {step}"), expected_step: Some(step) }
    }

    pub(super) fn key_reused() -> Self {
        Fault::new("this Idempotency-Key was used before, with another body").into()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Invalid(fault.into())
    }
}

impl From<crate::learn::LogError> for Error {
    fn from(error: crate::learn::LogError) -> Self {
        Self::Store(StoreError::Unavailable(error.0))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Internal(error.to_string())
    }
}
