//! Priors, candidates, the two learners, and the rules for acting and asking.
//!
//! An [`Experiment`] is all that a program needs. Under it, a [`Learner`] takes in facts and gives
//! advice at once, and hands out whatever takes longer as a [`Job`], which reads the facts back from a [`Log`].
//!
//! Each module imports only from those after it: `experiment`, `learner`, `background`, `decide`,
//! `ensemble`, `inference`, `filter`, `data`, `prior`, `settings`, `random`.

mod background;
mod data;
mod decide;
mod ensemble;
mod experiment;
mod filter;
mod inference;
mod learner;
mod prior;
pub(crate) mod random;
mod settings;

pub use background::{Checkpoint, Job, Outcome, Snapshot};
pub use data::{
    Answer, Change, Entry, EpisodeKey, Fact, Likelihoods, Log, LogError, MemoryLog, Mission, Percept, Readings, Span,
    Spot,
};
pub use decide::{Advice, Ask, Obstacle, Progress, Question, Reason, Standing};
pub use ensemble::{ActionValue, Warning, check_learnable, plan, plan_quickly};
pub use experiment::Experiment;
pub use inference::{
    Decoder, Difference, Estimate, Misfit, Overlooked, Posterior, Recording, RewardEstimate, Score, Scorer, Shift,
    Surprise, UnitSummary,
};
pub use learner::Learner;
pub use prior::{Dirichlet, Prior, Row, RowKey, Trust};
pub use settings::{ActionRule, Method, Pace, Planner, QueryRule, Settings};
