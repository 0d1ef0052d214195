//! Priors, candidates, the two learners, and the rules for acting and asking.
//!
//! A [`Learner`] takes in facts and gives advice at once. Whatever takes longer it hands out as a
//! [`Job`], which reads the facts back from a [`Log`].

mod act;
mod advice;
mod ask;
mod candidate;
mod classic;
mod dirichlet;
mod dynamics;
mod episode;
mod history;
mod job;
mod knowledge;
mod layout;
mod learner;
mod log;
mod memory_log;
mod opinion;
mod posterior;
mod prior;
pub(crate) mod random;
mod recording;
mod regret;
mod schedule;
mod settings;
mod smoothed;
mod source;
mod stretch;
mod tally;
mod trail;
mod view;

pub use advice::{Advice, Ask, Progress, Standing};
pub use ask::Reason;
pub use candidate::{check_learnable, plan, plan_quickly};
pub use episode::Warning;
pub use job::{Job, Outcome, Survey};
pub use knowledge::Checkpoint;
pub use learner::Learner;
pub use log::{Answer, Entry, EpisodeKey, Fact, Likelihoods, Log, LogError, Percept, Span};
pub use memory_log::MemoryLog;
pub use opinion::ActionValue;
pub use posterior::{Estimate, Posterior};
pub use prior::{Dirichlet, Prior, Row, RowKey};
pub use recording::Recording;
pub use settings::{ActionRule, Method, Pace, Planner, QueryRule, Settings};
pub use smoothed::Change;
