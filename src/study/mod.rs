//! Simulated worlds, and runs of learners in them.

mod knowledge;
mod trial;
pub mod worlds;

pub use knowledge::{Knowledge, hide_numbers};
pub use trial::{EpisodeResult, Robot, Run, Trial};
