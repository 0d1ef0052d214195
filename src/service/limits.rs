//! The bounds on what the service takes in and keeps.

use crate::format::limits::Limits;
pub use crate::format::request::{NAME_LENGTH, check_context, check_episode_id, check_name};
pub use crate::pomdp::{LARGEST_REWARD, check_reward};

/// What readers check before they build a new model.
pub const MODEL: Limits = Limits { cells: CELLS, name_length: NAME_LENGTH };
/// Probabilities in a model, counting all that the prior leaves possible.
pub const CELLS: usize = 5_000_000;
/// Probabilities in all candidates together. Each takes 8 bytes.
pub const CELLS_IN_CANDIDATES: usize = 200_000_000;
/// Calls that may wait for one experiment.
pub const QUEUED_CALLS: usize = 1_024;
/// Episodes of one experiment that are in use at the same time. Any number may lie open.
pub const ACTIVE_EPISODES: usize = 10_000;
/// Sources that may answer for one step.
pub const SOURCES: usize = crate::format::evidence::MOST_SOURCES;
/// The largest setting of an inbox's size.
pub const INBOX_SIZE: i32 = 100;
/// Starts, steps and answers in one import.
pub const IMPORTED_RECORDS: usize = 5_000_000;
/// Exports under way. One whose reader has stalled holds only a few pages of text.
pub const EXPORTS: usize = 256;
/// The memory that idle experiments may keep, so that their next call finds them ready.
pub const IDLE_KIB: u32 = 64 << 10;

/// Why an answer from one more than [`SOURCES`] is refused.
pub(super) fn too_many_sources() -> String {
    format!("at most {SOURCES} sources may answer for one step")
}
