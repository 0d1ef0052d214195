//! The bounds on what the service takes in and keeps.

use crate::format::limits::Limits;

/// What readers check before they build a new model.
pub const MODEL: Limits = Limits { cells: CELLS, name_length: NAME_LENGTH };
/// Probabilities in a model, counting all that the prior leaves possible.
pub const CELLS: usize = 5_000_000;
/// The same, times the number of candidates, each of which holds 8 bytes for each.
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
/// Characters in a name, an episode's id, a source or a time.
pub const NAME_LENGTH: usize = 200;
/// Bytes in the keys and values of one step's context.
pub const CONTEXT_BYTES: usize = 16 << 10;
/// Below this size, no sum of rewards or prices can overflow.
pub const REWARD: f64 = 1e100;

/// Why `text` cannot be a name, if it cannot.
pub fn check_name(what: &str, text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        Err(format!("{what} must not be blank"))
    } else if text.chars().count() > NAME_LENGTH {
        Err(format!("{what} may have at most {NAME_LENGTH} characters"))
    } else if text.contains(char::is_control) {
        Err(format!("{what} must not hold control characters"))
    } else {
        Ok(())
    }
}

pub fn check_episode_id(id: &str) -> Result<(), String> {
    if matches!(id, "." | "..") {
        return Err(format!("{id:?} cannot be an episode's id, since clients drop it from a URL"));
    }
    check_name("an episode's id", id)
}

pub fn check_reward(reward: f64) -> Result<(), String> {
    if reward.abs() <= REWARD {
        Ok(())
    } else {
        Err(format!("a reward must be finite, and at most {REWARD:e} in size"))
    }
}

pub fn check_context(context: &std::collections::BTreeMap<String, String>) -> Result<(), String> {
    let bytes: usize = context.iter().map(|(key, value)| key.len() + value.len()).sum();
    if bytes <= CONTEXT_BYTES {
        return Ok(());
    }
    Err(format!(
        "the context has {bytes} bytes, and the limit is {CONTEXT_BYTES}; give a link in place of a large text"
    ))
}
