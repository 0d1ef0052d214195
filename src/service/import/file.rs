//! Reading a history file into episodes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use crate::domain::{Amendment, DEFAULT_SOURCE, QueryStatus, Report, Start, StepInfo};
use crate::format::history::{self, Conventions, Event, Note, Reader, Record};
use crate::learn::{Answer, EpisodeKey};
use crate::pomdp::{Fault, Faults, Spaces};
use crate::service::limits;

/// A history file.
pub struct File {
    /// In order of time if they are dated, and otherwise as they first appear.
    pub episodes: Vec<FileEpisode>,
    /// Whether it has an episode column. Without one, it has one episode at most.
    pub names_episodes: bool,
    /// What was left out or moved in reading it.
    pub warnings: Vec<Fault>,
    /// The number of answers that were dropped because the same source answers for the same step later in the file.
    pub superseded: u64,
}

/// What a file has of one episode.
pub struct FileEpisode {
    pub id: Arc<str>,
    /// Its first line.
    pub line: usize,
    pub start: Start,
    /// By step, with the arrival at a step before its answers.
    pub rows: Vec<Row>,
    pub held: Option<StoredEpisode>,
    /// The status of each query of the episode that the rows may answer.
    pub queries: BTreeMap<u32, QueryStatus>,
}

/// The state in the log of an episode that the file continues.
pub struct StoredEpisode {
    pub key: EpisodeKey,
    pub step: u32,
    pub done: bool,
    pub reward: f64,
    /// What the file adds to its start.
    pub amendment: Option<Box<Amendment>>,
}

pub struct Row {
    pub line: usize,
    /// As the log counts it: a report is at the step that it leads to.
    pub step: u32,
    /// A step's number among those of all episodes, if the file gives it.
    pub overall: Option<u64>,
    pub addition: Addition,
}

pub enum Addition {
    Step(Report),
    /// A step that is held, with what this report adds to it, and by how much its reward changes.
    Amended(Box<(Report, Amendment, f64)>),
    Answer(String, Answer),
}

impl Row {
    pub fn report(&self) -> Option<&Report> {
        match &self.addition {
            Addition::Step(report) => Some(report),
            Addition::Amended(amended) => Some(&amended.0),
            Addition::Answer(..) => None,
        }
    }
}

pub fn read(file: &[u8], spaces: &Spaces, conventions: Conventions) -> Result<File, Faults> {
    if file.trim_ascii().is_empty() {
        return Err(Fault::new("the file is empty").into());
    }
    let (mut episodes, mut places, mut faults) = (Vec::<FileEpisode>::new(), HashMap::default(), Faults::default());
    let mut reader = Reader::new(file, spaces)?.with(conventions).allowing_cut().at_most(limits::IMPORTED_RECORDS);
    for (count, read) in reader.by_ref().enumerate() {
        let Some((line, record)) = faults.note(read) else { continue };
        if count >= limits::IMPORTED_RECORDS {
            let cause = format!("an import may have {} steps and answers; split the file", limits::IMPORTED_RECORDS);
            return Err(Fault::on_line(line, cause).into());
        }
        faults.note(check(&record).map_err(|cause| Fault::on_line(line, cause)));
        let Record { episode: id, step, event } = record;
        let (step, overall, addition) = match event {
            Event::Start(history::Start { belief, seen, learn, explore, dated, mission, note }) => {
                let start = Start {
                    belief: belief.map(|b| b.entries().to_vec()),
                    seen,
                    learn,
                    explore,
                    dated,
                    mission,
                    info: info(note),
                };
                places.insert(id.clone(), episodes.len());
                episodes.push(FileEpisode { id, line, start, rows: Vec::new(), held: None, queries: BTreeMap::new() });
                continue;
            }
            Event::Step { action, percept, reward, done, overall, note, .. } => (
                step.saturating_add(1),
                overall,
                Addition::Step(Report { action, percept, reward, done, info: info(note) }),
            ),
            Event::Answer { source, answer } => {
                (step, None, Addition::Answer(source.unwrap_or_else(|| DEFAULT_SOURCE.into()), answer))
            }
        };
        if let Some(&place) = places.get(&id) {
            episodes[place].rows.push(Row { line, step, overall, addition });
        }
    }
    let superseded = episodes.iter_mut().map(|episode| put_in_order(&mut episode.rows)).sum();
    faults.or(File { episodes, names_episodes: reader.names_episodes(), warnings: reader.warnings(), superseded })
}

/// Sorts the rows, keeps only each source's last answer for a step, and returns how many it dropped.
fn put_in_order(rows: &mut Vec<Row>) -> u64 {
    rows.sort_by_key(|row| (row.step, row.report().is_none()));
    let mut keep = Vec::with_capacity(rows.len());
    for of_step in rows.chunk_by(|a, b| a.step == b.step).rev() {
        let mut sources = BTreeSet::new();
        keep.extend(of_step.iter().rev().map(|row| match &row.addition {
            Addition::Answer(source, _) => sources.insert(source),
            _ => true,
        }));
    }
    let before = rows.len();
    rows.retain(|_| keep.pop() == Some(true));
    (before - rows.len()) as u64
}

fn info(note: Note) -> StepInfo {
    StepInfo { time: note.time, context: note.context, ..StepInfo::default() }
}

/// Applies the limits that the same data would meet in a call to the API.
fn check(record: &Record) -> Result<(), String> {
    let check_note = |note: &Note| {
        note.time.iter().try_for_each(|time| limits::check_name("the time", time))?;
        limits::check_context(&note.context)
    };
    match &record.event {
        Event::Start(start) => {
            start.mission.unit.iter().try_for_each(|unit| limits::check_name("the unit", unit))?;
            limits::check_episode_id(&record.episode).and_then(|()| check_note(&start.note))
        }
        Event::Step { reward, note, .. } => reward.map_or(Ok(()), limits::check_reward).and_then(|()| check_note(note)),
        Event::Answer { source, .. } => source.iter().try_for_each(|source| limits::check_name("the source", source)),
    }
}
