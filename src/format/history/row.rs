//! One row of a history, by name, and its way to and from records.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Event, Note, Record};
use crate::format::evidence::{self, by_name};
use crate::format::json::Weights;
use crate::learn::{Answer, Percept};
use crate::pomdp::{Fault, Faults, Spaces};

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
}

/// An episode's id. Logs often number their episodes, so a JSON number will do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(super) struct Id(pub String);

impl TryFrom<serde_json::Value> for Id {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        match value {
            serde_json::Value::String(id) if !id.is_empty() => Ok(Self(id)),
            serde_json::Value::Number(id) => Ok(Self(id.to_string())),
            _ => Err("an episode's id is a string that is not empty, or a number"),
        }
    }
}

impl Row {
    /// Whether the row says anything of its episode as a whole.
    pub fn has_start(&self) -> bool {
        let noted = self.start_time.is_some() || self.start_context.is_some();
        self.start.is_some() || self.learn.is_some() || self.explore.is_some() || noted
    }

    pub fn take_start(&mut self, spaces: &Spaces) -> Result<Event, Faults> {
        Ok(Event::Start {
            belief: self.start.take().map(|start| evidence::belief(spaces, &start)).transpose()?,
            learn: self.learn.take().unwrap_or(true),
            explore: self.explore.take().unwrap_or(true),
            note: Note { time: self.start_time.take(), context: self.start_context.take().unwrap_or_default() },
        })
    }

    /// The answer, the step and the next state, as far as the row has them.
    pub fn into_records(
        mut self,
        spaces: &Spaces,
        episode: &Arc<str>,
        step: u32,
    ) -> Result<[Option<Record>; 3], Faults> {
        let mut faults = Faults::default();
        let answer = faults.note(self.take_answer(spaces)).flatten();
        let next = self.next_state.as_ref().and_then(|name| {
            let state = faults.note(spaces.states.find(name).map_err(|cause| Fault::at("/next_state", cause)))?;
            Some(Event::Answer { source: None, answer: Answer { states: vec![state], reliability: Some(1.0) } })
        });
        let taken = faults.note(self.into_step(spaces)).flatten();
        let record = |step, event: Option<Event>| event.map(|event| Record { episode: episode.clone(), step, event });
        faults.or([record(step, answer), record(step, taken), record(step + 1, next)])
    }

    fn take_answer(&mut self, spaces: &Spaces) -> Result<Option<Event>, Faults> {
        // A sheet may have its source and reliability filled all the way down.
        if self.state.is_none() && self.states.is_none() {
            return Ok(None);
        }
        let answer = evidence::answer(spaces, self.state.as_deref(), self.states.as_deref(), self.reliability)?;
        Ok(Some(Event::Answer { source: self.source.take(), answer }))
    }

    fn into_step(self, spaces: &Spaces) -> Result<Option<Event>, Faults> {
        let Some(action) = &self.action else { return self.check_no_step().map(|()| None) };
        let mut faults = Faults::default();
        let mut find =
            |pointer, name| faults.note(spaces.actions.find(name).map_err(|cause| Fault::at(pointer, cause)));
        let (action, advised) =
            (find("/action", action), self.advised.as_ref().and_then(|name| find("/advised", name)));
        let (seen, likelihoods) = (self.observation.as_deref(), self.likelihoods.as_ref());
        let percept = faults.note(evidence::percept(spaces, seen, likelihoods, self.other_likelihood));
        if self.probability.is_some_and(|p| !(0.0..=1.0).contains(&p)) {
            faults.push(Fault::at("/probability", "a probability must be from 0 to 1"));
        }
        let Self { reward, probability, time, .. } = self;
        let (done, note) = (self.done.unwrap_or(false), Note { time, context: self.context.unwrap_or_default() });
        let step = |(action, percept)| Event::Step { action, percept, reward, done, advised, probability, note };
        faults.or(action.zip(percept).map(step))
    }

    fn check_no_step(&self) -> Result<(), Faults> {
        let sensed = self.observation.is_some() || self.likelihoods.is_some() || self.next_state.is_some();
        if sensed || self.reward.is_some_and(|reward| reward != 0.0) || self.done == Some(true) {
            let cause =
                "the action is missing; an observation, reward or end belongs in the row of the action before it";
            return Err(Fault::at("/action", cause).into());
        }
        Ok(())
    }

    /// Fills in the columns of one event.
    pub fn add(&mut self, spaces: &Spaces, event: &Event) {
        let noted = |note: &Note| (note.time.clone(), Some(note.context.clone()).filter(|context| !context.is_empty()));
        match event {
            Event::Start { belief, learn, explore, note } => {
                self.start = belief.as_ref().map(|belief| by_name(&spaces.states, belief.entries().iter().copied()));
                (self.learn, self.explore) = ((!learn).then_some(false), (!explore).then_some(false));
                (self.start_time, self.start_context) = noted(note);
            }
            Event::Answer { source, answer } => {
                let mut names = answer.states.iter().map(|&state| spaces.states.name(state).to_owned());
                match answer.states.len() {
                    1 => self.state = names.next(),
                    _ => self.states = Some(names.collect()),
                }
                (self.source, self.reliability) = (source.clone(), answer.reliability);
            }
            Event::Step { action, percept, reward, done, advised, probability, note } => {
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
            Percept::Seen(observation) => self.observation = Some(spaces.observations.name(*observation).into()),
            Percept::Soft(soft) => {
                self.likelihoods = Some(by_name(&spaces.observations, soft.listed.iter().copied()));
                self.other_likelihood = Some(soft.other).filter(|&other| other != 0.0);
            }
        }
    }
}
