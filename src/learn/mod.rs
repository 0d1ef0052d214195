//! Priors, candidates, the two learners, and the rules for acting and asking.

mod log;
mod prior;
mod settings;

pub use log::{Answer, Entry, EpisodeKey, Fact, Likelihoods, Log, LogError, Percept, Span};
pub use prior::{Dirichlet, Prior, Row, RowKey};
pub use settings::{ActionRule, Method, Pace, Planner, QueryRule, Settings};
