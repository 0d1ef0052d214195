//! Reading a history file into episodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::domain::{DEFAULT_SOURCE, QueryStatus, Report, Start, StepInfo};
use crate::format::history::{Event, Note, Reader, Record};
use crate::learn::{Answer, EpisodeKey};
use crate::pomdp::{Fault, Faults, Spaces};
use crate::service::limits;

/// What a file has of one episode.
pub struct Track {
    pub id: Arc<str>,
    pub start: Start,
    /// By step, with the arrival at a step before its answers.
    pub rows: Vec<Row>,
    pub held: Option<Held>,
    /// The status of each query of the episode that the rows may answer.
    pub queries: BTreeMap<u32, QueryStatus>,
}

/// Where an episode that the log already has stands.
#[derive(Clone, Copy)]
pub struct Held {
    pub key: EpisodeKey,
    pub step: u32,
    pub done: bool,
    pub reward: f64,
}

pub struct Row {
    pub line: usize,
    /// As the log counts it: a report is at the step that it leads to.
    pub step: u32,
    pub addition: Addition,
}

pub enum Addition {
    Step(Report),
    Answer(String, Answer),
}

/// The file's episodes, in the order in which they first appear.
pub fn read(file: &[u8], spaces: &Spaces) -> Result<Vec<Track>, Faults> {
    if file.trim_ascii().is_empty() {
        return Err(Fault::new("the file is empty").into());
    }
    let (mut tracks, mut places, mut faults) = (Vec::<Track>::new(), HashMap::default(), Faults::default());
    for (count, read) in Reader::new(file, spaces)?.enumerate() {
        let Some((line, record)) = faults.note(read) else { continue };
        if count >= limits::IMPORTED_RECORDS {
            let cause = format!("an import may have {} steps and answers; split the file", limits::IMPORTED_RECORDS);
            return Err(Fault::on_line(line, cause).into());
        }
        faults.note(check(&record).map_err(|cause| Fault::on_line(line, cause)));
        let Record { episode: id, step, event } = record;
        let (step, addition) = match event {
            Event::Start { belief, learn, explore, note } => {
                let start = Start { belief: belief.map(|b| b.entries().to_vec()), learn, explore, info: info(note) };
                places.insert(id.clone(), tracks.len());
                tracks.push(Track { id, start, rows: Vec::new(), held: None, queries: BTreeMap::new() });
                continue;
            }
            Event::Step { action, percept, reward, done, note, .. } => {
                (step.saturating_add(1), Addition::Step(Report { action, percept, reward, done, info: info(note) }))
            }
            Event::Answer { source, answer } => {
                (step, Addition::Answer(source.unwrap_or_else(|| DEFAULT_SOURCE.into()), answer))
            }
        };
        if let Some(&place) = places.get(&id) {
            tracks[place].rows.push(Row { line, step, addition });
        }
    }
    for track in &mut tracks {
        track.rows.sort_by_key(|row| (row.step, matches!(row.addition, Addition::Answer(..))));
    }
    faults.or(tracks)
}

fn info(note: Note) -> StepInfo {
    StepInfo { time: note.time, context: note.context, ..StepInfo::default() }
}

/// The limits that a call would be held to.
fn check(record: &Record) -> Result<(), String> {
    let check_note = |note: &Note| {
        note.time.iter().try_for_each(|time| limits::check_name("the time", time))?;
        limits::check_context(&note.context)
    };
    match &record.event {
        Event::Start { note, .. } => limits::check_episode_id(&record.episode).and_then(|()| check_note(note)),
        Event::Step { reward, note, .. } => reward.map_or(Ok(()), limits::check_reward).and_then(|()| check_note(note)),
        Event::Answer { source, .. } => source.iter().try_for_each(|source| limits::check_name("the source", source)),
    }
}
