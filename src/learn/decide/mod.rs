//! What to do, what to ask, and when enough is known.

mod acquisition;
mod action;
mod advice;
mod query;
mod reason;
mod verdict;

pub use acquisition::Question;
pub(super) use acquisition::{Acquisition, Information};
pub(super) use action::{Actor, Stance};
pub use advice::{Advice, Ask, Standing};
pub(super) use query::{Situation, Standpoint};
pub use reason::Reason;
pub(super) use verdict::{Assessment, extent};
pub use verdict::{Obstacle, Progress};
