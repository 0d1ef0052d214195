//! How a [`Record`] is laid out in the log's columns.

use std::sync::Arc;

use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};

use super::sql::{Columns, Value, json};
use super::{Result, StoreError};
use crate::domain::{Amendment, Event, Id, Record, Report, Start, StepInfo, Totals, amended, entry};
use crate::learn::{Answer, Entry, EpisodeKey, Fact, Likelihoods, Mission, Percept, Readings};
use crate::pomdp::{Action, Observation, Reading, State, Task};

/// The columns that a learner needs. It reads each row many times, so they are few. The last tells a live start from an
/// imported one, which has no advice.
pub const FACT: &str = "log.seq, log.episode, log.step, log.kind, log.name, log.action, log.observation, log.evidence, \
    log.reward, log.done, log.unit, log.advice IS NOT NULL";
pub const TOTALS: &str =
    "log.steps, log.episodes, log.finished, log.answered, log.total_reward, log.finished_reward, log.paid";
/// All columns, of which [`record`] reads all but the first.
pub const RECORD: &str = "log.*";

#[derive(Serialize, Deserialize)]
struct StartEvidence {
    belief: Option<Vec<(State, f64)>>,
    learn: bool,
    explore: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seen: Option<(Action, Observation)>,
    /// Where it is not stored, an episode is dated if it came live.
    #[serde(default)]
    dated: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task: Option<Arc<Task>>,
}

impl StartEvidence {
    fn into_start(self, is_live: bool, unit: Option<&str>, info: StepInfo) -> Start {
        let Self { belief, learn, explore, seen, dated, task } = self;
        let mission = Mission { unit: unit.map(Arc::from), task };
        Start { belief, seen, learn, explore, dated: dated.unwrap_or(is_live), mission, info }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StepEvidence {
    Soft { listed: Vec<(Observation, f64)>, other: f64 },
    Read { readings: Vec<(usize, Reading)> },
}

#[derive(Serialize, Deserialize)]
struct AnswerEvidence {
    states: Vec<State>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    action: Option<Action>,
    reliability: Option<f64>,
}

/// The columns that depend on the kind of event.
#[derive(Default)]
struct Cells<'a> {
    kind: &'static str,
    name: Option<&'a str>,
    action: Option<u32>,
    observation: Option<u32>,
    evidence: Option<String>,
    reward: Option<f64>,
    episode_reward: Option<f64>,
    done: Option<bool>,
    request_key: Option<&'a str>,
    details: Option<String>,
    unit: Option<&'a str>,
}

fn cells(event: &Event) -> Cells<'_> {
    let of_kind = |kind| Cells { kind, ..Cells::default() };
    let details = |info: &StepInfo| (*info != StepInfo::default()).then(|| json(info));
    match event {
        Event::Settings(setup) => Cells { details: Some(json(setup)), ..of_kind("settings") },
        Event::Start { id, request_key, start: Start { belief, seen, learn, explore, dated, mission, info } } => {
            Cells {
                name: Some(id),
                evidence: Some(json(&StartEvidence {
                    belief: belief.clone(),
                    learn: *learn,
                    explore: *explore,
                    seen: *seen,
                    dated: Some(*dated),
                    task: mission.task.clone(),
                })),
                unit: mission.unit.as_deref(),
                request_key: request_key.as_deref(),
                details: details(info),
                ..of_kind("start")
            }
        }
        Event::Step { report, episode_reward } => {
            let (observation, evidence) = match &report.percept {
                Percept::Missing => (None, None),
                Percept::Seen(observation) => (Some(observation.0), None),
                Percept::Soft(soft) => {
                    (None, Some(json(&StepEvidence::Soft { listed: soft.listed.clone(), other: soft.other })))
                }
                Percept::Read(read) => (
                    read.observation.map(|seen| seen.0),
                    Some(json(&StepEvidence::Read { readings: read.values.clone() })),
                ),
            };
            Cells {
                action: Some(report.action.0),
                observation,
                evidence,
                reward: report.reward,
                episode_reward: Some(*episode_reward),
                done: Some(report.done),
                details: details(&report.info),
                ..of_kind("step")
            }
        }
        Event::Amendment { amendment, episode_reward } => Cells {
            reward: amendment.reward,
            episode_reward: Some(*episode_reward),
            done: Some(amendment.done),
            details: details(&amendment.info),
            ..of_kind("amendment")
        },
        Event::Answer { source, answer: Some(Answer { states, action, reliability }) } => Cells {
            name: Some(source),
            evidence: Some(json(&AnswerEvidence {
                states: states.clone(),
                action: *action,
                reliability: *reliability,
            })),
            ..of_kind("answer")
        },
        Event::Answer { source, answer: None } => Cells { name: Some(source), ..of_kind("retraction") },
        Event::Learn(learn) => Cells { evidence: Some(json(learn)), ..of_kind("learn") },
        Event::Advice => of_kind("advice"),
        Event::Query => of_kind("query"),
    }
}

/// A record's values, in the table's order.
pub fn values(experiment: Id, record: &Record) -> [Value; 26] {
    let (cells, totals) = (cells(&record.event), &record.totals);
    [
        experiment.into(),
        record.seq.into(),
        record.episode.0.into(),
        record.step.into(),
        cells.kind.into(),
        cells.name.into(),
        cells.action.into(),
        cells.observation.into(),
        cells.evidence.into(),
        record.at.into(),
        cells.reward.into(),
        cells.episode_reward.into(),
        cells.done.into(),
        cells.request_key.into(),
        cells.details.into(),
        record.advice.as_ref().map(json).into(),
        record.query.as_ref().map(|(status, _)| word(status)).into(),
        record.query.as_ref().map(|(_, inbox)| json(inbox)).into(),
        totals.steps.into(),
        totals.episodes.into(),
        totals.finished.into(),
        totals.answered.into(),
        totals.reward.into(),
        totals.finished_reward.into(),
        totals.paid.into(),
        cells.unit.into(),
    ]
}

/// The name of a unit variant.
pub fn word(variant: &impl Serialize) -> String {
    json(variant).replace('"', "")
}

/// The inverse of [`word`].
pub fn variant<T: DeserializeOwned>(word: &str) -> Result<T> {
    Ok(T::deserialize(IntoDeserializer::<serde_json::Error>::into_deserializer(word))?)
}

/// The [`FACT`] columns.
struct Core<'r> {
    seq: u64,
    episode: EpisodeKey,
    step: u32,
    kind: &'r str,
    name: Option<&'r str>,
    action: Option<i64>,
    observation: Option<i64>,
    evidence: Option<&'r str>,
}

impl<'r> Core<'r> {
    fn read(columns: &mut Columns<'r>) -> Result<Self> {
        Ok(Self {
            seq: columns.count()?,
            episode: EpisodeKey(columns.count()?),
            step: columns.count()? as u32,
            kind: columns.get()?,
            name: columns.get()?,
            action: columns.get()?,
            observation: columns.get()?,
            evidence: columns.get()?,
        })
    }

    fn evidence<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.evidence.unwrap_or("null"))?)
    }

    fn name(&self) -> String {
        self.name.unwrap_or_default().into()
    }

    fn step(&self) -> Result<(Action, Percept)> {
        let action = self.action.ok_or_else(|| StoreError::Unreadable(format!("row {} has no action", self.seq)))?;
        let observation = self.observation.map(|seen| Observation(seen as u32));
        let percept = match self.evidence.map(serde_json::from_str).transpose()? {
            None => observation.map_or(Percept::Missing, Percept::Seen),
            Some(StepEvidence::Soft { listed, other }) => Percept::Soft(Box::new(Likelihoods { listed, other })),
            Some(StepEvidence::Read { readings }) => {
                Percept::Read(Box::new(Readings { values: readings, observation }))
            }
        };
        Ok((Action(action as u32), percept))
    }

    fn answer(&self) -> Result<Option<Answer>> {
        let evidence: Option<AnswerEvidence> = self.evidence()?;
        Ok(evidence.map(|AnswerEvidence { states, action, reliability }| Answer { states, action, reliability }))
    }

    fn unknown(&self) -> StoreError {
        StoreError::Unreadable(format!("row {} is of the unknown kind {:?}", self.seq, self.kind))
    }
}

/// Reads the [`FACT`] columns. `None` for a row that means nothing to a learner.
pub fn fact(columns: &mut Columns) -> Result<Option<Entry>> {
    let core = Core::read(columns)?;
    let (reward, done) = (columns.get()?, columns.get::<Option<bool>>()? == Some(true));
    let (unit, is_live) = (columns.get()?, columns.get()?);
    let fact = match core.kind {
        "step" => core.step().map(|(action, percept)| Fact::Step { action, percept, reward, done })?,
        "start" => core.evidence::<StartEvidence>()?.into_start(is_live, unit, StepInfo::default()).fact(),
        "answer" | "retraction" => Fact::Answer { source: core.name(), answer: core.answer()? },
        "learn" => Fact::Learn(core.evidence()?),
        "amendment" => return Ok(amended(reward, done).map(|fact| entry(core.seq, core.episode, core.step, fact))),
        "settings" | "advice" | "query" => return Ok(None),
        _ => return Err(core.unknown()),
    };
    Ok(Some(entry(core.seq, core.episode, core.step, fact)))
}

/// Reads the [`RECORD`] columns.
pub fn record(columns: &mut Columns) -> Result<Record> {
    let _experiment = columns.count()?;
    let core = Core::read(columns)?;
    let (at, reward) = (columns.get()?, columns.get()?);
    let (episode_reward, done): (Option<f64>, Option<bool>) = (columns.get()?, columns.get()?);
    let (request_key, details): (_, Option<&str>) = (columns.get()?, columns.get()?);
    let advice: Option<_> = columns.json()?;
    let status = columns.get::<Option<&str>>()?.map(variant).transpose()?;
    let (query, totals, unit) = (status.zip(columns.json()?), totals(columns)?, columns.get()?);
    let info = || details.map_or_else(|| Ok(StepInfo::default()), serde_json::from_str);
    let event = match core.kind {
        "step" => {
            let (action, percept) = core.step()?;
            let report = Report { action, percept, reward, done: done == Some(true), info: info()? };
            Event::Step { report, episode_reward: episode_reward.unwrap_or_default() }
        }
        "start" => {
            let start = core.evidence::<StartEvidence>()?.into_start(advice.is_some(), unit, info()?);
            Event::Start { id: core.name(), request_key, start }
        }
        "amendment" => {
            let amendment = Amendment { reward, done: done == Some(true), info: info()? };
            Event::Amendment { amendment, episode_reward: episode_reward.unwrap_or_default() }
        }
        "answer" | "retraction" => Event::Answer { source: core.name(), answer: core.answer()? },
        "learn" => Event::Learn(core.evidence()?),
        "settings" => Event::Settings(serde_json::from_str(details.unwrap_or_default())?),
        "advice" => Event::Advice,
        "query" => Event::Query,
        _ => return Err(core.unknown()),
    };
    Ok(Record { seq: core.seq, episode: core.episode, step: core.step, at, event, advice, query, totals })
}

/// Reads the [`TOTALS`] columns.
pub fn totals(columns: &mut Columns) -> Result<Totals> {
    Ok(Totals {
        steps: columns.count()?,
        episodes: columns.count()?,
        finished: columns.count()?,
        answered: columns.count()?,
        reward: columns.get()?,
        finished_reward: columns.get()?,
        paid: columns.get()?,
    })
}
