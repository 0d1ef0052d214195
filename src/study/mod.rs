//! Following and judging policies, judging models on logs, and the built-in worlds.

// The items that are hidden from the docs serve the command line, the Python package, tests and benchmarks.

mod agent;
mod compare;
mod evaluation;
mod executor;
mod fit;
mod judgement;
mod knowledge;
#[doc(hidden)]
pub mod learners;
mod recorded;
mod tabular;
#[doc(hidden)]
pub mod trend;
mod trial;
pub mod worlds;
mod yardstick;

#[doc(hidden)]
pub use agent::Performance;
#[doc(hidden)]
pub use compare::{Contender, Mean, Record, best_record};
pub use evaluation::Evaluation;
pub use executor::Executor;
#[doc(hidden)]
pub use fit::{Fit, Phase};
pub use judgement::{Finding, Judgement, Unlikely};
#[doc(hidden)]
pub use knowledge::{Knowledge, hide_numbers};
pub use recorded::{Recorded, RecordedEpisode};
#[doc(hidden)]
pub use trial::{EpisodeResult, Robot, Run, Trial};
#[doc(hidden)]
pub use yardstick::{Yardstick, earned};
