//! The facts that a learner learns from, and how it reads them back.
//!
//! A learner keeps only a bounded part of its history. The rest waits in a [`Log`], which the
//! service keeps in its database and the simulator in memory.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::pomdp::{Action, Belief, Observation, Reading, State, Task};

/// An episode, known by the sequence number of its [`Fact::Start`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EpisodeKey(pub u64);

/// One fact at its place in an experiment's log.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// From 1. It may skip numbers, and facts that were written together may share one.
    pub seq: u64,
    pub episode: EpisodeKey,
    /// The step that the fact is about; 0 for [`Fact::Start`] and [`Fact::Learn`].
    pub step: u32,
    pub fact: Fact,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// An episode began, from the model's start belief unless another is given. It is `dated` if its
    /// place in the log is its place in time, which a file's order alone does not vouch for.
    /// `seen` is an observation of the start state, with the action whose sensor gave it.
    Start {
        belief: Option<Belief>,
        seen: Option<(Action, Observation)>,
        learn: bool,
        explore: bool,
        dated: bool,
        mission: Mission,
    },
    /// The action taken at this step, what was perceived on arriving at the next, any reward reported,
    /// and whether the step ended the episode.
    Step { action: Action, percept: Percept, reward: Option<f64>, done: bool },
    /// What is now known of a step that came before: its reward, or that it ended the episode.
    Amend { reward: Option<f64>, done: bool },
    /// What a source says of the state at this step, in place of whatever it said before.
    /// `None` takes its word back.
    Answer { source: String, answer: Option<Answer> },
    /// The episode was taken out of the posterior, or put back.
    Learn(bool),
}

impl Fact {
    /// The start of a live episode that is explored in and learned from.
    pub const START: Self =
        Self::Start { belief: None, seen: None, learn: true, explore: true, dated: true, mission: Mission::PLAIN };

    /// A step with a plain observation and no reward.
    pub fn seen(action: Action, observation: Observation) -> Self {
        Self::Step { action, percept: Percept::Seen(observation), reward: None, done: false }
    }

    /// The word of an unnamed source that the state is this one.
    pub fn state(state: State) -> Self {
        Self::Answer { source: String::new(), answer: Some(Answer::state(state)) }
    }
}

/// Who runs an episode, and to what end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mission {
    /// The robot, user or asset, which has probabilities of its own around the fleet's.
    pub unit: Option<Arc<str>>,
    pub task: Option<Arc<Task>>,
}

impl Mission {
    /// No unit in particular, with the model's own rewards.
    pub const PLAIN: Self = Self { unit: None, task: None };
}

/// What the sensors gave after an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Percept {
    /// No evidence at all.
    Missing,
    Seen(Observation),
    Soft(Box<Likelihoods>),
    Read(Box<Readings>),
}

/// What some of a model's named sensors gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Readings {
    /// By the sensor's place, in order.
    pub values: Vec<(usize, Reading)>,
    /// The model's observation, where only numbers are read beside it.
    pub observation: Option<Observation>,
}

/// A recogniser's likelihood of each observation, on any scale. At least one is positive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Likelihoods {
    pub listed: Vec<(Observation, f64)>,
    /// The likelihood of each observation that is not listed.
    pub other: f64,
}

/// An oracle's word that the state is one of `states`, or of the action that it would have taken.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// Distinct. Empty if, and only if, there is an action.
    pub states: Vec<State>,
    pub action: Option<Action>,
    /// The chance that it is right, in (0, 1], where it differs from the experiment's setting.
    pub reliability: Option<f64>,
}

impl Answer {
    pub fn state(state: State) -> Self {
        Self { states: vec![state], action: None, reliability: None }
    }

    pub fn action(action: Action) -> Self {
        Self { states: Vec::new(), action: Some(action), reliability: None }
    }

    /// A state that is known beyond doubt.
    pub fn sure(state: State) -> Self {
        Self { reliability: Some(1.0), ..Self::state(state) }
    }
}

/// Some consecutive steps of one episode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub episode: EpisodeKey,
    pub steps: RangeInclusive<u32>,
}

/// Where in a log something is said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Spot {
    /// The observation of an episode's start state.
    Start(EpisodeKey),
    /// The action at a step, and the percept after it.
    Step(EpisodeKey, u32),
    /// The answers about a step.
    Answer(EpisodeKey, u32),
}

/// The log could not be read.
#[derive(Debug, thiserror::Error)]
#[error("the log could not be read: {0}")]
pub struct LogError(pub String);

/// Read access to one experiment's facts. All methods return entries in order of `seq`.
pub trait Log: Sync {
    /// The entries with these sequence numbers.
    fn entries(&self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>, LogError>;

    /// Of those, each `Start`, and each `Step` whose number is a positive multiple of `every`.
    fn milestones(&self, seqs: RangeInclusive<u64>, every: u32) -> Result<Vec<Entry>, LogError> {
        let mut entries = self.entries(seqs)?;
        entries.retain(|entry| match entry.fact {
            Fact::Start { .. } => true,
            Fact::Step { .. } => entry.step > 0 && entry.step.is_multiple_of(every),
            Fact::Amend { .. } | Fact::Answer { .. } | Fact::Learn(_) => false,
        });
        Ok(entries)
    }

    /// Up to sequence number `head`: every `Start` and `Learn` of the spans' episodes, and every
    /// `Step`, `Amend` and `Answer` within the spans. Spans do not overlap, and no entry comes twice.
    fn spans(&self, spans: &[Span], head: u64) -> Result<Vec<Entry>, LogError>;
}
