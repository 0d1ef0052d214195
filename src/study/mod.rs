//! Simulated worlds, and runs of learners in them.

mod trial;

pub use trial::{EpisodeResult, Robot, Run, Trial};
