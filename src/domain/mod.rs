//! What a hosted experiment is made of: its settings, the records of its log, and what they add up to.
//!
//! These are plain data and rules, with no I/O. `store` keeps them, and `service` acts on them.

mod episode;
mod id;
mod key;
mod ledger;
mod record;
mod setup;
mod summary;

pub use episode::{DEFAULT_SOURCE, Episode, Timestep};
pub use id::Id;
pub use key::{AccessKey, Role};
pub use ledger::Ledger;
pub use record::{
    Amendment, Event, LoggedAdvice, Micros, OpenQuery, QueryStatus, Record, Report, Start, StepInfo, Totals, now,
};
pub(crate) use record::{amended, entry};
pub use setup::{InboxSettings, Setup};
pub use summary::{Outline, Summary};
