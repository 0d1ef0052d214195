//! Removing the rows of a file that the log already has.

use foldhash::HashMap;

use super::compare;
use super::file::{Addition, FileEpisode, Row, StoredEpisode};
use crate::domain::{Amendment, Event, Record, Timestep};
use crate::learn::{EpisodeKey, Span};
use crate::pomdp::{Fault, Faults};
use crate::service::{Result, limits};
use crate::store::History;

/// Episodes that are looked up together.
const EPISODES_AT_ONCE: usize = 64;
/// Steps of each that are read together. With the above, it bounds the records in memory.
const STEPS_AT_ONCE: u32 = 256;

/// Drops the rows that are stored already or repeated in the file, and returns how many. A row that adds to a stored
/// step becomes an amendment. It fails if a row contradicts the log, or if the remaining steps leave a gap.
pub async fn deduplicate(history: &History, episodes: &mut Vec<FileEpisode>) -> Result<u64> {
    let count = |episodes: &[FileEpisode]| episodes.iter().map(|episode| episode.rows.len() as u64).sum::<u64>();
    let (before, mut faults) = (count(episodes), Faults::default());
    for chunk in episodes.chunks_mut(EPISODES_AT_ONCE) {
        let ids: Vec<&str> = chunk.iter().map(|episode| &*episode.id).collect();
        let found = history.episodes_named(&ids).await?;
        let found: HashMap<&str, _> = found.iter().map(|held| (held.id.as_str(), held)).collect();
        for episode in chunk.iter_mut() {
            faults.note(merge_repeats(episode));
            let Some(held) = found.get(&*episode.id) else { continue };
            let refusal = |how| Fault::on_line(episode.line, format!("episode {:?} is already held, {how}", held.id));
            let amendment = faults.note(compare::starts(&episode.start, held).map_err(refusal));
            let amendment = amendment.filter(|amendment| *amendment != Amendment::default()).map(Box::new);
            let Timestep { step, reward, .. } = held.latest;
            episode.held = Some(StoredEpisode { key: held.key, step, done: held.latest.is_done(), reward, amendment });
        }
        drop_stored(history, chunk, &mut faults).await?;
        for episode in chunk {
            faults.note(check_order(episode));
        }
    }
    faults.or(())?;
    episodes.retain(|episode| {
        episode.held.as_ref().is_none_or(|held| held.amendment.is_some()) || !episode.rows.is_empty()
    });
    Ok(before - count(episodes))
}

async fn drop_stored(history: &History, episodes: &mut [FileEpisode], faults: &mut Faults) -> Result<()> {
    let mut unread: Vec<_> = episodes.iter_mut().map(|episode| std::mem::take(&mut episode.rows).into_iter()).collect();
    loop {
        let next_span = |(episode, rows): (&FileEpisode, &std::vec::IntoIter<Row>)| {
            let (held, first) = (episode.held.as_ref()?, rows.as_slice().first()?.step);
            (first <= held.step)
                .then(|| Span { episode: held.key, steps: first..=held.step.min(first + STEPS_AT_ONCE) })
        };
        let spans: Vec<Option<Span>> = episodes.iter().zip(&unread).map(next_span).collect();
        let wanted: Vec<Span> = spans.iter().flatten().cloned().collect();
        if wanted.is_empty() {
            episodes.iter_mut().zip(unread).for_each(|(episode, rest)| episode.rows.extend(rest));
            return Ok(());
        }
        let mut held = HashMap::<(EpisodeKey, u32), Vec<Record>>::default();
        for record in history.within(&wanted).await? {
            held.entry((record.episode, record.step)).or_default().push(record);
        }
        for ((episode, rows), span) in episodes.iter_mut().zip(&mut unread).zip(spans) {
            let Some(span) = span else { continue };
            let within = rows.as_slice().partition_point(|row| span.steps.contains(&row.step));
            let (mut rows, latest) = (rows.take(within).peekable(), episode.held.as_ref().map_or(0, |held| held.step));
            while let Some(step) = rows.peek().map(|row| row.step) {
                let mut held = StoredStep::of(&held[&(span.episode, step)], step == latest);
                while let Some(row) = rows.next_if(|row| row.step == step) {
                    if let Some(row) = faults.note(held.deduplicate(&episode.id, row)).flatten() {
                        episode.queries.extend(held.timestep.query.map(|status| (step, status)));
                        episode.rows.push(row);
                    }
                }
            }
        }
    }
}

/// One step as the log has it.
struct StoredStep<'a> {
    records: &'a [Record],
    timestep: Timestep,
    is_latest: bool,
}

impl<'a> StoredStep<'a> {
    fn of(records: &'a [Record], is_latest: bool) -> Self {
        let mut timestep = Timestep::default();
        records.iter().for_each(|record| timestep.fold(record));
        Self { records, timestep, is_latest }
    }

    /// What a row adds to this step, if anything.
    fn deduplicate(&mut self, id: &str, mut row: Row) -> std::result::Result<Option<Row>, Fault> {
        let refuse = |cause: String| Fault::on_line(row.line, cause);
        let report = match row.addition {
            Addition::Step(report) => report,
            Addition::Amended(amended) => amended.0,
            Addition::Answer(ref source, ref answer) => {
                // An answer that was ever stored is skipped, so that uploading a file again does not undo a correction.
                let says_so = |record: &Record| matches!(&record.event, Event::Answer { source: by, answer: Some(said) } if by == source && said == answer);
                if self.records.iter().any(says_so) {
                    return Ok(None);
                }
                let is_new_source = self.timestep.answers.insert(source.clone(), answer.clone()).is_none();
                if is_new_source && self.timestep.answers.len() > limits::SOURCES {
                    return Err(refuse(limits::too_many_sources()));
                }
                return Ok(Some(row));
            }
        };
        let (held, step) = (self.timestep.arrival.as_ref().expect("a report leads to a step after 0"), row.step - 1);
        let amendment = compare::reports(&report, held, self.is_latest)
            .map_err(|how| refuse(format!("step {step} of episode {id:?} is already held, {how}")))?;
        if amendment.done && !self.is_latest {
            return Err(refuse(format!(
                "episode {id:?} is done at step {step} here, but later steps are already held"
            )));
        } else if amendment == Amendment::default() {
            return Ok(None);
        }
        let mut amended = held.clone();
        amendment.apply(&mut amended);
        limits::check_context(&amended.info.context).map_err(refuse)?;
        let change = amended.reward.unwrap_or_default() - held.reward.unwrap_or_default();
        row.addition = Addition::Amended(Box::new((report, amendment, change)));
        Ok(Some(row))
    }
}

/// Merges the steps that the file has twice.
fn merge_repeats(episode: &mut FileEpisode) -> std::result::Result<(), Faults> {
    let (id, mut faults) = (&episode.id, Faults::default());
    episode.rows.dedup_by(|row, earlier| match (&row.addition, &mut earlier.addition) {
        (Addition::Step(report), Addition::Step(first)) if row.step == earlier.step => {
            let (step, line) = (row.step - 1, earlier.line);
            let refusal =
                |how| Fault::on_line(row.line, format!("step {step} of episode {id:?} is also on line {line}, {how}"));
            faults.note(compare::reports(report, first, false).map(|added| added.apply(first)).map_err(refusal));
            true
        }
        _ => false,
    });
    faults.or(())
}

/// Fails at the first row that is out of place.
fn check_order(episode: &FileEpisode) -> std::result::Result<(), Fault> {
    let (id, (mut reached, mut done)) =
        (&episode.id, episode.held.as_ref().map_or((0, false), |held| (held.step, held.done)));
    for row in &episode.rows {
        let cause = match &row.addition {
            Addition::Amended(amended) => {
                done |= amended.1.done;
                continue;
            }
            Addition::Answer(..) if row.step <= reached => continue,
            Addition::Answer(..) => {
                format!("episode {id:?} reaches step {reached}, but this answer is for step {}", row.step)
            }
            Addition::Step(_) if done => format!("episode {id:?} was done at step {}, but goes on here", reached - 1),
            Addition::Step(report) if row.step == reached + 1 => {
                (reached, done) = (row.step, report.done);
                continue;
            }
            Addition::Step(_) => format!("episode {id:?} has step {} here, but lacks step {reached}", row.step - 1),
        };
        return Err(Fault::on_line(row.line, cause));
    }
    Ok(())
}
