//! What an experiment's log holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Setup;
use crate::learn::{Answer, Entry, EpisodeKey, Fact, Mission, Percept};
use crate::pomdp::{Action, Belief, Observation, State};

/// Microseconds since 1970.
pub type Micros = i64;

pub fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

/// One row of the log.
#[derive(Clone, Debug)]
pub struct Record {
    pub seq: u64,
    /// Zero for settings.
    pub episode: EpisodeKey,
    /// The step whose state it is about, so the report of step t is at t + 1. Zero for `Learn` and settings.
    pub step: u32,
    pub at: Micros,
    pub event: Event,
    /// The advice given for this step. On an answer it holds only the reply's warnings, if there were any.
    pub advice: Option<LoggedAdvice>,
    /// The new status of this step's query, and all open queries, if the record changes them.
    pub query: Option<(QueryStatus, Vec<OpenQuery>)>,
    pub totals: Totals,
}

#[derive(Clone, Debug)]
pub enum Event {
    Settings(Box<Setup>),
    Start {
        id: String,
        request_key: Option<String>,
        start: Start,
    },
    Step {
        report: Report,
        episode_reward: f64,
    },
    /// An import added to a step that was held already, or at step 0 to the start.
    Amendment {
        amendment: Amendment,
        /// Over all of the episode's steps so far.
        episode_reward: f64,
    },
    /// `None` retracts the source's answer.
    Answer {
        source: String,
        answer: Option<Answer>,
    },
    Learn(bool),
    /// Only the advice changed.
    Advice,
    /// Only the query's status changed.
    Query,
}

impl Record {
    /// What a learner is to make of this record, if anything.
    pub fn entry(&self) -> Option<Entry> {
        let fact = match &self.event {
            Event::Start { start, .. } => start.fact(),
            Event::Step { report, .. } => Fact::Step {
                action: report.action,
                percept: report.percept.clone(),
                reward: report.reward,
                done: report.done,
            },
            Event::Amendment { amendment, .. } => amended(amendment.reward, amendment.done)?,
            Event::Answer { source, answer } => Fact::Answer { source: source.clone(), answer: answer.clone() },
            Event::Learn(learn) => Fact::Learn(*learn),
            Event::Settings(_) | Event::Advice | Event::Query => return None,
        };
        Some(entry(self.seq, self.episode, self.step, fact))
    }
}

/// The learner's fact for an amendment. One that only adds a time or a note has none.
pub(crate) fn amended(reward: Option<f64>, done: bool) -> Option<Fact> {
    (reward.is_some() || done).then_some(Fact::Amend { reward, done })
}

/// Makes a learner's entry. The learner numbers a step by the state that it leaves, and the log by the state that it
/// arrives in, which is one more.
pub(crate) fn entry(seq: u64, episode: EpisodeKey, step: u32, fact: Fact) -> Entry {
    Entry { seq, episode, step: step - u32::from(matches!(fact, Fact::Step { .. } | Fact::Amend { .. })), fact }
}

/// How an episode began.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub belief: Option<Vec<(State, f64)>>,
    /// An observation of the start state, with the action whose sensor gave it.
    pub seen: Option<(Action, Observation)>,
    pub learn: bool,
    pub explore: bool,
    /// Whether the episode happened after those before it in the log. A live one always did; an imported one may not
    /// have.
    pub dated: bool,
    pub mission: Mission,
    pub info: StepInfo,
}

impl Start {
    pub fn fact(&self) -> Fact {
        let Self { seen, learn, explore, dated, .. } = *self;
        let (belief, mission) = (self.belief.clone().and_then(Belief::from_weights), self.mission.clone());
        Fact::Start { belief, seen, learn, explore, dated, mission }
    }
}

/// What a controller did at a step, and what came of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub action: Action,
    pub percept: Percept,
    pub reward: Option<f64>,
    pub done: bool,
    pub info: StepInfo,
}

/// What an import adds to a report that is stored already. The action and the observation never change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amendment {
    /// The step's reward, in place of any that it had.
    pub reward: Option<f64>,
    /// Whether the step turns out to have ended its episode.
    pub done: bool,
    /// A time, and further keys of the context.
    pub info: StepInfo,
}

impl Amendment {
    pub fn apply(&self, report: &mut Report) {
        (report.reward, report.done) = (self.reward.or(report.reward), self.done || report.done);
        self.apply_info(&mut report.info);
    }

    pub fn apply_info(&self, info: &mut StepInfo) {
        info.time = self.info.time.clone().or(info.time.take());
        info.context.extend(self.info.context.clone());
    }
}

/// What else a controller says of the step that it has arrived at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepInfo {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub context: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Vec<Action>>,
    /// The state, if it is known anyway. A record of it as an answer follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
}

/// Advice as it was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoggedAdvice {
    /// The action and the chance that it had. `None` once the episode is done.
    pub action: Option<(Action, f64)>,
    pub exploratory: bool,
    pub belief: Vec<(State, f64)>,
    pub lag: u64,
    /// The code of the reason for asking the oracle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Where a query stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum QueryStatus {
    Open,
    Answered,
    Declined,
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenQuery {
    pub episode: EpisodeKey,
    pub step: u32,
    pub since: Micros,
}

/// Running sums over an experiment's log.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub steps: u64,
    pub episodes: u64,
    /// Episodes that are done.
    pub finished: u64,
    /// Queries that were asked and then answered.
    pub answered: u64,
    pub reward: f64,
    /// The reward of episodes that are done.
    pub finished_reward: f64,
    /// The price of the answered queries.
    pub paid: f64,
}

impl Totals {
    /// The mean return of the episodes that ended after `earlier`, if any did.
    pub fn episode_return_since(&self, earlier: &Self) -> Option<f64> {
        mean(self.finished_reward - earlier.finished_reward, self.finished - earlier.finished)
    }

    /// The mean reward of the steps after `earlier`, if there were any.
    pub fn step_reward_since(&self, earlier: &Self) -> Option<f64> {
        mean(self.reward - earlier.reward, self.steps - earlier.steps)
    }
}

fn mean(sum: f64, count: u64) -> Option<f64> {
    (count > 0).then(|| sum / count as f64)
}
