//! A history file as a log that a learner can read.

use std::io::Read;
use std::sync::Arc;

use foldhash::HashMap;

use crate::format::history::{Event, Reader, Record};
use crate::learn::{Entry, EpisodeKey, Fact, MemoryLog};
use crate::pomdp::{Fault, Faults, Spaces};

#[derive(Debug, Default)]
pub struct Recorded {
    pub log: MemoryLog,
    pub episodes: u64,
    pub steps: u64,
    pub answers: u64,
}

struct Row {
    line: usize,
    step: u32,
    done: bool,
    fact: Fact,
}

impl Recorded {
    /// Rows may come in any order, and one that repeats another counts once.
    pub fn read(input: impl Read, spaces: &Spaces) -> Result<Self, Faults> {
        let (mut episodes, mut places) = (Vec::<(Arc<str>, Vec<Row>)>::new(), HashMap::default());
        let mut faults = Faults::default();
        for read in Reader::new(input, spaces)? {
            let Some((line, Record { episode, step, event })) = faults.note(read) else { continue };
            let place = *places.entry(episode.clone()).or_insert_with(|| {
                episodes.push((episode, Vec::new()));
                episodes.len() - 1
            });
            let done = matches!(event, Event::Step { done: true, .. });
            episodes[place].1.push(Row { line, step, done, fact: fact(event) });
        }
        let (mut recorded, mut faults) = (faults.or(Self::default())?, Faults::default());
        for (id, rows) in episodes {
            faults.note(recorded.add(&id, rows));
        }
        faults.or(recorded)
    }

    fn add(&mut self, id: &str, mut rows: Vec<Row>) -> Result<(), Fault> {
        rows.sort_by_key(|row| (row.step, matches!(row.fact, Fact::Step { .. })));
        rows.dedup_by(|row, earlier| (row.step, row.done, &row.fact) == (earlier.step, earlier.done, &earlier.fact));
        let (episode, mut reached, mut ended) = (EpisodeKey(self.log.head() + 1), 0, false);
        for Row { line, step, done, fact } in rows {
            let is_step = matches!(fact, Fact::Step { .. });
            let refuse = |cause| Err(Fault::on_line(line, format!("episode {id:?} {cause}")));
            if step > reached {
                return refuse(format!("has step {step} but no action at step {reached}; steps count from 0"));
            } else if step < reached {
                return refuse(format!("has step {step} twice, with different actions or observations"));
            } else if is_step && ended {
                return refuse(format!("has step {step} after it was done"));
            }
            (reached, ended) = (reached + u32::from(is_step), ended || done);
            self.answers += u64::from(matches!(fact, Fact::Answer { .. }));
            self.log.push(Entry { seq: self.log.head() + 1, episode, step, fact });
        }
        self.episodes += 1;
        self.steps += u64::from(reached);
        Ok(())
    }
}

fn fact(event: Event) -> Fact {
    match event {
        Event::Start { belief, learn, explore, .. } => Fact::Start { belief, seen: None, learn, explore, dated: false },
        Event::Step { action, percept, reward, .. } => Fact::Step { action, percept, reward },
        Event::Answer { source, answer } => Fact::Answer { source: source.unwrap_or_default(), answer: Some(answer) },
    }
}
