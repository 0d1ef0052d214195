//! Simulated worlds, and runs of learners in them.

mod knowledge;
mod recorded;
mod trial;
pub mod worlds;
mod yardstick;

pub use knowledge::{Knowledge, hide_numbers};
pub use recorded::Recorded;
pub use trial::{EpisodeResult, Robot, Run, Trial};
pub use yardstick::{Yardstick, earned};
