//! Fitting a file's rows to what the log already holds.

use foldhash::HashMap;

use super::file::{Addition, Held, Row, Track};
use crate::domain::{Event, Record, Report};
use crate::learn::{EpisodeKey, Span};
use crate::pomdp::{Fault, Faults};
use crate::service::Result;
use crate::store::History;

/// Episodes that are looked up together.
const EPISODES_AT_ONCE: usize = 64;
/// Steps of each that are read together. With the above, it bounds the records in memory.
const STEPS_AT_ONCE: u32 = 256;

/// Drops the rows that are held or repeated, and returns how many. It fails if a row contradicts
/// one of those, or if what is left does not follow on from them.
pub async fn sift(history: &History, tracks: &mut Vec<Track>) -> Result<u64> {
    let count = |tracks: &[Track]| tracks.iter().map(|track| track.rows.len() as u64).sum::<u64>();
    let (before, mut faults) = (count(tracks), Faults::default());
    for chunk in tracks.chunks_mut(EPISODES_AT_ONCE) {
        let ids: Vec<&str> = chunk.iter().map(|track| &*track.id).collect();
        let found: HashMap<_, _> =
            history.episodes_named(&ids).await?.into_iter().map(|e| (e.id, (e.key, e.latest))).collect();
        for track in chunk.iter_mut() {
            let held = found.get(&*track.id);
            track.held =
                held.map(|(key, now)| Held { key: *key, step: now.step, done: now.is_done(), reward: now.reward });
        }
        drop_held(history, chunk, &mut faults).await?;
        for track in chunk {
            faults.note(check_order(track));
        }
    }
    tracks.retain(|track| track.held.is_none() || !track.rows.is_empty());
    Ok(faults.or(before - count(tracks))?)
}

async fn drop_held(history: &History, tracks: &mut [Track], faults: &mut Faults) -> Result<()> {
    let mut unread: Vec<_> = tracks.iter_mut().map(|track| std::mem::take(&mut track.rows).into_iter()).collect();
    loop {
        let next_span = |(track, rows): (&Track, &std::vec::IntoIter<Row>)| {
            let (held, first) = (track.held?, rows.as_slice().first()?.step);
            (first <= held.step)
                .then(|| Span { episode: held.key, steps: first..=held.step.min(first + STEPS_AT_ONCE) })
        };
        let spans: Vec<Option<Span>> = tracks.iter().zip(&unread).map(next_span).collect();
        let wanted: Vec<Span> = spans.iter().flatten().cloned().collect();
        if wanted.is_empty() {
            tracks.iter_mut().zip(unread).for_each(|(track, rest)| track.rows.extend(rest));
            return Ok(());
        }
        let mut held = HashMap::<(EpisodeKey, u32), Vec<Record>>::default();
        for record in history.within(&wanted).await? {
            held.entry((record.episode, record.step)).or_default().push(record);
        }
        for ((track, rows), span) in tracks.iter_mut().zip(&mut unread).zip(spans) {
            let Some(span) = span else { continue };
            let within = rows.as_slice().partition_point(|row| span.steps.contains(&row.step));
            for row in rows.take(within) {
                let records = &held[&(span.episode, row.step)];
                if faults.note(is_new(&track.id, &row, records)) == Some(true) {
                    let status = records.iter().rev().find_map(|record| record.query.as_ref());
                    track.queries.extend(status.map(|(status, _)| (row.step, *status)));
                    track.rows.push(row);
                }
            }
        }
    }
}

/// Whether a row adds to the records of its step.
fn is_new(id: &str, row: &Row, records: &[Record]) -> std::result::Result<bool, Fault> {
    for record in records {
        match (&row.addition, &record.event) {
            (Addition::Step(report), Event::Step { report: held, .. }) if is_same(report, held) => return Ok(false),
            (Addition::Step(_), Event::Step { .. }) => return Err(differs(id, row, "is already held")),
            // Even if it was corrected or retracted since, which uploading the file again must not undo.
            (Addition::Answer(source, answer), Event::Answer { source: by, answer: Some(said) })
                if source == by && answer == said =>
            {
                return Ok(false);
            }
            _ => {}
        }
    }
    Ok(true)
}

/// Only what is learned from counts, since a spreadsheet may round rewards and rewrite times.
fn is_same(report: &Report, other: &Report) -> bool {
    (report.action, &report.percept) == (other.action, &other.percept)
}

fn differs(id: &str, row: &Row, place: &str) -> Fault {
    let cause = format!("step {} of episode {id:?} {place}, with another action or observation", row.step - 1);
    Fault::on_line(row.line, cause)
}

/// Drops steps that the file has twice, and fails at the first row that is out of place.
fn check_order(track: &mut Track) -> std::result::Result<(), Fault> {
    let (id, mut fault) = (&track.id, None);
    track.rows.dedup_by(|row, earlier| match (&row.addition, &earlier.addition) {
        (Addition::Step(report), Addition::Step(first)) if row.step == earlier.step => {
            if !is_same(report, first) {
                fault.get_or_insert_with(|| differs(id, row, &format!("is also on line {}", earlier.line)));
            }
            true
        }
        _ => false,
    });
    let (mut reached, mut done) = track.held.map_or((0, false), |held| (held.step, held.done));
    for row in &track.rows {
        let cause = match &row.addition {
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
        return Err(fault.unwrap_or_else(|| Fault::on_line(row.line, cause)));
    }
    fault.map_or(Ok(()), Err)
}
