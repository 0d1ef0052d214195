//! A history file as a log that a learner can read, with the way back to its lines.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use crate::format::history::{Conventions, Event, Reader, Record, Start, turns};
use crate::learn::{Answer, Entry, EpisodeKey, Fact, MemoryLog, Mission, Spot};
use crate::pomdp::{Fault, Faults, Spaces};

#[derive(Debug, Default)]
pub struct Recorded {
    pub log: MemoryLog,
    pub episodes: BTreeMap<EpisodeKey, RecordedEpisode>,
    pub steps: u64,
    pub answers: u64,
    /// What was moved or not used in reading the file.
    pub warnings: Vec<Fault>,
}

#[derive(Debug, Default)]
pub struct RecordedEpisode {
    pub id: Arc<str>,
    pub mission: Mission,
    pub done: bool,
    /// The line and the time of the start, and then of each step. A step in a gap has the line after the gap.
    arrivals: Vec<(usize, Option<Box<str>>)>,
    /// The line of the last answer about each step's state.
    answers: BTreeMap<u32, usize>,
}

impl RecordedEpisode {
    pub fn steps(&self) -> u32 {
        self.arrivals.len() as u32 - 1
    }

    /// When it arrived at a step, if the file says.
    pub fn time(&self, step: u32) -> Option<&str> {
        self.arrivals[step as usize].1.as_deref()
    }

    /// Takes in its next row, unless that is out of place.
    fn follow(&mut self, row: &mut Row) -> Result<(), String> {
        let (step, reached) = (row.step, self.arrivals.len().saturating_sub(1) as u32);
        match row.fact {
            _ if step > reached => {
                return Err(format!("has step {step} but no action at step {reached}; steps count from 0"));
            }
            _ if step < reached => {
                return Err(format!("has step {step} twice, with different actions or observations"));
            }
            Fact::Step { .. } if self.done => return Err(format!("has step {step} after it was done")),
            Fact::Answer { answer: Some(Answer { action: Some(_), .. }), .. } => {}
            Fact::Answer { .. } => drop(self.answers.insert(step, row.line)),
            _ => self.arrivals.push((row.line, row.time.take())),
        }
        self.done |= row.done;
        Ok(())
    }
}

struct Row {
    line: usize,
    step: u32,
    done: bool,
    overall: Option<u64>,
    time: Option<Box<str>>,
    fact: Fact,
}

impl Row {
    fn of(line: usize, step: u32, event: Event) -> Self {
        let (fact, note, done, overall) = match event {
            Event::Start(Start { belief, seen, learn, explore, dated, mission, note }) => {
                (Fact::Start { belief, seen, learn, explore, dated, mission }, Some(note), false, None)
            }
            Event::Step { action, percept, reward, done, overall, note, .. } => {
                (Fact::Step { action, percept, reward, done }, Some(note), done, overall)
            }
            Event::Answer { source, answer } => {
                (Fact::Answer { source: source.unwrap_or_default(), answer: Some(answer) }, None, false, None)
            }
        };
        Self { line, step, done, overall, time: note.and_then(|note| note.when().map(Box::from)), fact }
    }
}

impl Recorded {
    /// Rows may come in any order, and one that repeats another counts once.
    pub fn read(input: impl Read, spaces: &Spaces, conventions: Conventions) -> Result<Self, Faults> {
        let mut reader = Reader::new(input, spaces)?.with(conventions);
        let (mut episodes, mut faults) = (Vec::<(RecordedEpisode, Vec<Row>)>::new(), Faults::default());
        for read in reader.by_ref() {
            let Some((line, Record { episode: id, step, event })) = faults.note(read) else { continue };
            if let Event::Start(Start { mission, .. }) = &event {
                episodes
                    .push((RecordedEpisode { id, mission: mission.clone(), ..RecordedEpisode::default() }, Vec::new()));
            }
            episodes.last_mut().expect("an episode's start comes first").1.push(Row::of(line, step, event));
        }
        let (mut episodes, mut faults) = (faults.or(episodes)?, Faults::default());
        for (episode, rows) in &mut episodes {
            rows.sort_by_key(|row| (row.step, matches!(row.fact, Fact::Step { .. })));
            rows.dedup_by(|row, earlier| {
                (row.step, row.done, &row.fact) == (earlier.step, earlier.done, &earlier.fact)
            });
            faults.note(rows.iter_mut().try_for_each(|row| {
                episode
                    .follow(row)
                    .map_err(|cause| Fault::on_line(row.line, format!("episode {:?} {cause}", episode.id)))
            }));
        }
        Ok(Self { warnings: reader.warnings(), ..Self::of(faults.or(episodes)?) })
    }

    fn of(episodes: Vec<(RecordedEpisode, Vec<Row>)>) -> Self {
        let turns = turns(episodes.iter().map(|(_, rows)| rows.iter().map(|row| row.overall)));
        let mut unwritten: Vec<_> =
            episodes.into_iter().map(|(episode, rows)| (episode, None, rows.into_iter())).collect();
        let mut recorded = Self::default();
        for (place, count) in turns {
            let (episode, key, rows) = &mut unwritten[place];
            let key = *key.get_or_insert_with(|| {
                let key = EpisodeKey(recorded.log.head() + 1);
                recorded.episodes.insert(key, std::mem::take(episode));
                key
            });
            for Row { step, fact, .. } in rows.take(count) {
                recorded.steps += u64::from(matches!(fact, Fact::Step { .. }));
                recorded.answers += u64::from(matches!(fact, Fact::Answer { .. }));
                recorded.log.push(Entry { seq: recorded.log.head() + 1, episode: key, step, fact });
            }
        }
        recorded
    }

    pub fn line(&self, spot: Spot) -> usize {
        match spot {
            Spot::Start(episode) => self.episodes[&episode].arrivals[0].0,
            Spot::Step(episode, step) => self.episodes[&episode].arrivals[step as usize + 1].0,
            Spot::Answer(episode, step) => self.episodes[&episode].answers[&step],
        }
    }
}
