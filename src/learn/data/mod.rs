//! The facts, and the forms in which a learner holds them.

mod change;
mod clue;
mod evidence;
mod history;
mod log;
mod memory_log;
mod roster;
mod segment;
mod source;
mod statistics;
mod trajectory;

pub use change::Change;
pub(super) use evidence::Evidence;
pub(super) use history::{History, News};
pub use log::{Answer, Entry, EpisodeKey, Fact, Likelihoods, Log, LogError, Mission, Percept, Readings, Span, Spot};
pub use memory_log::MemoryLog;
pub(super) use roster::Member;
pub(super) use segment::{Move, Origin, Segment};
pub(super) use source::Source;
pub(super) use statistics::{Counts, Statistics, shares};
pub(super) use trajectory::Trajectory;
