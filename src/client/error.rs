//! Why a call failed.

use crate::pomdp::{Fault, Faults};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The call makes no sense, and was not sent.
    #[error(transparent)]
    Invalid(#[from] Faults),
    /// The service would not do it, for the reason in its problem details.
    #[error("{detail}")]
    Refused { status: u16, detail: String },
    /// No reply came from the service itself. The call may have counted, and is safe to repeat.
    #[error("the service is away: {0}")]
    Away(String),
    /// A controller's folder cannot be used.
    #[error(transparent)]
    Folder(#[from] std::io::Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Invalid(fault.into())
    }
}

impl Error {
    /// The error for a reply that is not a success. A reply without problem details comes from a proxy or a gateway.
    pub fn of_reply(status: u16, body: &[u8]) -> Self {
        #[derive(serde::Deserialize)]
        struct Problem {
            detail: String,
        }

        match (status, serde_json::from_slice(body).ok().map(|Problem { detail }| detail)) {
            (408 | 429 | 502..=504, Some(detail)) => Self::Away(format!("{detail} (status {status})")),
            (408 | 429 | 500.., None) => Self::Away(format!("a gateway replied with status {status}")),
            (_, Some(detail)) => Self::Refused { status, detail },
            (_, None) => {
                let detail = format!("the reply has status {status} and is not Medusa's; check the URL and any proxy");
                Self::Refused { status, detail }
            }
        }
    }
}
