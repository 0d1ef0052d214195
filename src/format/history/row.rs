//! One row of a history, by name, and its way to and from records.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::steps::{NO_SENSOR, ResolvedRow};
use super::{Event, Note, Start};
use crate::format::evidence::{self, by_name};
use crate::format::json::Weights;
use crate::format::sensors::{self, ReadingSpec};
use crate::format::task::{self, EpisodeReward};
use crate::learn::{Answer, Mission, Percept};
use crate::pomdp::{Action, Element, Fault, Faults, Space, Spaces};

/// Declares the columns once, for both formats.
macro_rules! columns {
    ($($column:ident: $kind:ty,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct Row {
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $column: Option<$kind>,)*
        }

        pub(super) const COLUMNS: &[&str] = &[$(stringify!($column)),*];

        impl Row {
            /// In the order of [`COLUMNS`].
            pub fn cells(&mut self) -> [&mut dyn super::cell::Slot; COLUMNS.len()] {
                [$(&mut self.$column),*]
            }
        }
    };
}

columns! {
    episode: Id,
    step: u32,
    state: String,
    action: String,
    observation: String,
    reward: f64,
    done: bool,
    time: String,
    context: BTreeMap<String, String>,
    likelihoods: Weights,
    other_likelihood: f64,
    states: Vec<String>,
    source: String,
    reliability: f64,
    next_state: String,
    advised: String,
    probability: f64,
    learn: bool,
    explore: bool,
    start: Weights,
    start_time: String,
    start_context: BTreeMap<String, String>,
    start_observation: String,
    start_sensor: String,
    chronological: bool,
    overall_step: u64,
    unit: Id,
    start_rewards: Vec<EpisodeReward>,
    oracle_action: String,
    readings: BTreeMap<String, ReadingSpec>,
}

/// The id of an episode or a unit. Logs often number those, so a JSON number will do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(super) struct Id(pub String);

impl TryFrom<serde_json::Value> for Id {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        match value {
            serde_json::Value::String(id) if !id.is_empty() => Ok(Self(id)),
            serde_json::Value::Number(id) => Ok(Self(id.to_string())),
            _ => Err("an id is a string that is not empty, or a number"),
        }
    }
}

impl Row {
    /// Whether the row says anything of its episode as a whole, apart from its unit.
    pub fn has_start(&self) -> bool {
        let noted = self.start_time.is_some() || self.start_context.is_some() || self.chronological.is_some();
        self.start.is_some()
            || self.start_observation.is_some()
            || self.start_rewards.is_some()
            || self.learn.is_some()
            || self.explore.is_some()
            || noted
    }

    /// `sensor` is the action whose sensor observes the start state, unless the row names one. The unit is left out.
    pub fn take_start(&mut self, spaces: &Spaces, sensor: Option<Action>) -> Result<Start, Faults> {
        let sensor = find(&spaces.actions, "/start_sensor", &self.start_sensor)?.or(sensor);
        let seen = find(&spaces.observations, "/start_observation", &self.start_observation)?;
        let sensed = |seen| sensor.map(|sensor| (sensor, seen)).ok_or_else(|| Fault::at("/start_sensor", NO_SENSOR));
        let task = self.start_rewards.take().map(|entries| task::task(spaces, &entries));
        let task = task.transpose().map_err(|faults| renamed(&faults, "/rewards", "/start_rewards"))?.flatten();
        Ok(Start {
            mission: Mission { unit: None, task: task.map(Into::into) },
            belief: self.start.take().map(|start| evidence::belief(spaces, &start)).transpose()?,
            seen: seen.map(sensed).transpose()?,
            learn: self.learn.unwrap_or(true),
            explore: self.explore.unwrap_or(true),
            dated: self.chronological.unwrap_or(false),
            note: Note { time: self.start_time.take(), context: self.start_context.take().unwrap_or_default() },
        })
    }

    /// Looks up the names of all columns but those about the start.
    pub fn resolve(self, spaces: &Spaces, line: usize) -> Result<ResolvedRow, Faults> {
        let mut faults = Faults::default();
        let (answer, seen) = (self.answer(spaces), self.observation.as_deref());
        let percept = evidence::percept(spaces, seen, self.likelihoods.as_ref(), self.other_likelihood)
            .and_then(|percept| evidence::with_readings(spaces, percept, self.readings.as_ref()));
        let row = ResolvedRow {
            line,
            step: self.step,
            time: None,
            answer: answer.and_then(|answer| faults.note(answer)).map(|answer| Box::new((self.source, answer))),
            next_state: faults.note(find(&spaces.states, "/next_state", &self.next_state)).flatten(),
            action: faults.note(find(&spaces.actions, "/action", &self.action)).flatten(),
            advised: faults.note(find(&spaces.actions, "/advised", &self.advised)).flatten(),
            percept: faults.note(percept).unwrap_or(Percept::Missing),
            reward: self.reward,
            done: self.done.unwrap_or(false),
            probability: self.probability,
            overall: self.overall_step,
            note: Note { time: self.time, context: self.context.unwrap_or_default() },
        };
        if row.probability.is_some_and(|p| !(0.0..=1.0).contains(&p)) {
            faults.push(Fault::at("/probability", "a probability must be from 0 to 1"));
        }
        faults.or(row)
    }

    /// The row's answer. A source and a reliability alone make none, since a sheet may have those filled all
    /// the way down.
    fn answer(&self, spaces: &Spaces) -> Option<Result<Answer, Faults>> {
        let (state, states) = (self.state.as_deref(), self.states.as_deref());
        Some(match (&self.oracle_action, state.is_some() || states.is_some()) {
            (None, false) => return None,
            (None, true) => evidence::answer(spaces, state, states, self.reliability),
            (Some(action), false) => evidence::action_answer(spaces, action, self.reliability)
                .map_err(|faults| renamed(&faults, "/action", "/oracle_action")),
            (Some(_), true) => {
                let cause =
                    "a source gives a state or an action, not both; put one in a row of its own, from another source";
                Err(Fault::at("/oracle_action", cause).into())
            }
        })
    }

    /// Fills in the columns of one event.
    pub fn add(&mut self, spaces: &Spaces, event: &Event) {
        let noted = |note: &Note| (note.time.clone(), Some(note.context.clone()).filter(|context| !context.is_empty()));
        match event {
            Event::Start(Start { belief, seen, learn, explore, dated, mission, note }) => {
                self.unit = mission.unit.as_deref().map(|unit| Id(unit.into()));
                self.start_rewards = mission.task.as_deref().map(|task| task::entries(spaces, task));
                self.start_sensor = seen.map(|seen| spaces.actions.name(seen.0).into());
                self.start_observation = seen.map(|seen| spaces.observations.name(seen.1).into());
                self.chronological = Some(*dated);
                self.start = belief.as_ref().map(|belief| by_name(&spaces.states, belief.entries().iter().copied()));
                (self.learn, self.explore) = ((!learn).then_some(false), (!explore).then_some(false));
                (self.start_time, self.start_context) = noted(note);
            }
            Event::Answer { source, answer } => {
                let mut names = answer.states.iter().map(|&state| spaces.states.name(state).to_owned());
                match answer.states.len() {
                    0 => self.oracle_action = answer.action.map(|action| spaces.actions.name(action).into()),
                    1 => self.state = names.next(),
                    _ => self.states = Some(names.collect()),
                }
                (self.source, self.reliability) = (source.clone(), answer.reliability);
            }
            Event::Step { action, percept, reward, done, advised, probability, overall, note } => {
                self.overall_step = *overall;
                self.action = Some(spaces.actions.name(*action).into());
                self.advised = advised.map(|advised| spaces.actions.name(advised).into());
                (self.reward, self.done, self.probability) = (*reward, done.then_some(true), *probability);
                (self.time, self.context) = noted(note);
                self.add_percept(spaces, percept);
            }
        }
    }

    fn add_percept(&mut self, spaces: &Spaces, percept: &Percept) {
        match percept {
            Percept::Missing => {}
            Percept::Read(read) => {
                self.observation = read.observation.map(|seen| spaces.observations.name(seen).into());
                self.readings = Some(sensors::named(spaces, read));
            }
            Percept::Seen(observation) => self.observation = Some(spaces.observations.name(*observation).into()),
            Percept::Soft(soft) => {
                self.likelihoods = Some(by_name(&spaces.observations, soft.listed.iter().copied()));
                self.other_likelihood = Some(soft.other).filter(|&other| other != 0.0);
            }
        }
    }
}

/// Points faults at a column whose field has another name in a request.
fn renamed(faults: &Faults, field: &str, column: &str) -> Faults {
    let mut moved = Faults::default();
    for fault in faults.listed() {
        let pointer = fault.place.pointer.as_deref().unwrap_or(field).replacen(field, column, 1);
        moved.push(Fault::at(pointer, fault.message.clone()));
    }
    moved
}

fn find<E: Element>(space: &Space<E>, pointer: &str, name: &Option<String>) -> Result<Option<E>, Fault> {
    name.as_ref().map(|name| space.find(name).map_err(|cause| Fault::at(pointer, cause))).transpose()
}
