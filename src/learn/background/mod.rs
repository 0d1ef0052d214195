//! The work that is done away from the control loop, when it is due, and its form in a cache.

mod checkpoint;
mod job;
mod schedule;
mod snapshot;

pub use checkpoint::Checkpoint;
pub use job::{Job, Outcome};
pub(super) use schedule::Schedule;
pub use snapshot::Snapshot;
