//! Steps and answers as CSV or JSON Lines, and the states that a model finds in them.

mod cell;
mod conventions;
mod header;
mod json_rows;
mod order;
mod reader;
mod row;
mod sheet;
mod spellings;
mod states;
mod steps;
mod time;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use conventions::Conventions;
pub use order::turns;
pub use reader::{ONLY_EPISODE, Reader};
pub use states::StateTable;
pub use time::is_earlier;
pub use writer::Writer;

use crate::learn::{Answer, Mission, Percept};
use crate::pomdp::{Action, Belief, Observation};

/// The title of the note that stands in for a time.
const DATE: &str = "date";
/// Room for a start belief over 100,000 states. A quote left open runs into this limit.
pub const LONGEST_ROW: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Jsonl,
}

/// One thing that a history says. A row holds up to one of each kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub episode: Arc<str>,
    pub step: u32,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Read once for each episode, at step 0, before its other records.
    Start(Start),
    /// The action taken and what followed. `advised` and `probability` are the advice given for this
    /// step, and `overall` is its number among the steps of all episodes.
    Step {
        action: Action,
        percept: Percept,
        reward: Option<f64>,
        done: bool,
        advised: Option<Action>,
        probability: Option<f64>,
        overall: Option<u64>,
        note: Note,
    },
    /// A source's word on the state before this step's action, or on the action that it would have taken.
    Answer { source: Option<String>, answer: Answer },
}

/// How an episode began.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub belief: Option<Belief>,
    /// An observation of the start state, with the action whose sensor gave it.
    pub seen: Option<(Action, Observation)>,
    pub learn: bool,
    pub explore: bool,
    /// Whether its place among the episodes is its place in time.
    pub dated: bool,
    pub mission: Mission,
    pub note: Note,
}

/// What tells a person which moment is meant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    pub time: Option<String>,
    pub context: BTreeMap<String, String>,
}

impl Note {
    /// Its time, or else its date.
    pub fn when(&self) -> Option<&str> {
        when(self.time.as_deref(), &self.context)
    }
}

/// A time if there is one, or else the note titled `date`.
pub fn when<'a>(time: Option<&'a str>, context: &'a BTreeMap<String, String>) -> Option<&'a str> {
    time.or_else(|| context.iter().find(|note| note.0.eq_ignore_ascii_case(DATE)).map(|note| note.1.as_str()))
}
