//! Simulated worlds, and runs of learners in them.

mod agent;
mod compare;
mod evaluation;
mod executor;
mod judgement;
mod knowledge;
pub mod learners;
mod recorded;
mod tabular;
pub mod trend;
mod trial;
pub mod worlds;
mod yardstick;

pub use agent::Performance;
pub use compare::{Contender, Mean, Record, best_record};
pub use evaluation::Evaluation;
pub use executor::Executor;
pub use judgement::{Finding, Judgement, Unlikely};
pub use knowledge::{Knowledge, hide_numbers};
pub use recorded::{Recorded, RecordedEpisode};
pub use trial::{EpisodeResult, Robot, Run, Trial};
pub use yardstick::{Yardstick, earned};
