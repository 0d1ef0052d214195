//! Steps and answers as CSV or JSON Lines, read and written one row at a time.

mod cell;
mod header;
mod json_rows;
mod reader;
mod row;
mod sheet;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use reader::{CUT_OFF, ONLY_EPISODE, Reader};
pub use writer::Writer;

use crate::learn::{Answer, Percept};
use crate::pomdp::{Action, Belief};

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
    Start { belief: Option<Belief>, learn: bool, explore: bool, note: Note },
    /// The action taken and what followed. `advised` and `probability` are the advice given for this step.
    Step {
        action: Action,
        percept: Percept,
        reward: Option<f64>,
        done: bool,
        advised: Option<Action>,
        probability: Option<f64>,
        note: Note,
    },
    /// A source's word on the state before this step's action.
    Answer { source: Option<String>, answer: Answer },
}

/// What tells a person which moment is meant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    pub time: Option<String>,
    pub context: BTreeMap<String, String>,
}
