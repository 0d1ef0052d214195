//! What is earlier: among an episode's rows, and among the episodes.

use super::conventions::Conventions;
use super::steps::Episode;
use super::time::{Times, may_end_summer_time};
use crate::pomdp::Fault;

/// Episodes that overlap still count as following one another if most of them last at most this share
/// of the whole log, and at most this share of them begin at the same time.
const BRIEF: f64 = 0.1;
/// Numbers from here up are taken for a clock that all episodes share, as Unix time is. Smaller ones may be ages.
const SHARED_CLOCK: f64 = 1e9;

/// Whether the file itself gives the order of its steps, and of its episodes, so that times are not needed for it.
#[derive(Clone, Copy)]
pub(super) struct Stated {
    pub steps: bool,
    pub episodes: bool,
}

/// Sorts rows and episodes by their times, where those can be read. Returns any warning.
pub(super) fn arrange(
    episodes: &mut [Episode],
    stated: Stated,
    conventions: &Conventions,
) -> Result<Option<Fault>, Fault> {
    let written = episodes.iter().flat_map(|episode| {
        let rows = episode.rows.iter().map(|row| (row.line, &row.note));
        [(episode.line, &episode.start.note)]
            .into_iter()
            .chain(rows)
            .filter_map(|(line, note)| Some((line, note.when()?)))
    });
    let (lines, texts): (Vec<_>, Vec<_>) = written.unzip();
    let is_unused = stated.steps && stated.episodes || texts.is_empty();
    let times = match (conventions.step_length, (!is_unused).then(|| Times::read(&texts))) {
        (Some(_), _) if stated.steps => {
            return Err(Fault::new("the file numbers its steps, so it takes no step length"));
        }
        (_, None) => return Ok(None),
        (length, Some(Ok(times))) => {
            length.map_or(Ok(()), |length| length.check(&times)).map(|()| times).map_err(Fault::new)?
        }
        (Some(_), Some(Err(error))) => return Err(Fault::on_line(lines[error.at], error.cause)),
        (None, Some(Err(error))) => {
            let cause = format!("the times were not used: {}", error.cause);
            return Ok((error.is_ambiguous || error.at > 0).then(|| Fault::on_line(lines[error.at], cause)));
        }
    };
    let mut values = times.values.into_iter();
    for episode in episodes.iter_mut() {
        episode.time = episode.start.note.when().and_then(|_| values.next());
        episode.rows.iter_mut().for_each(|row| row.time = row.note.when().and_then(|_| values.next()));
        if !stated.steps {
            sort_rows(episode, times.are_dates && conventions.step_length.is_none());
        }
    }
    if !stated.episodes && are_dated(episodes, times.are_dates) {
        episodes.sort_by_cached_key(|episode| (span(episode).map(|span| ordered(span.0)), episode.id.clone()));
        episodes.iter_mut().for_each(|episode| episode.start.dated = true);
    }
    Ok(None)
}

/// Rows of the same time keep their order, which in a sheet with the newest first is from the bottom up.
fn sort_rows(episode: &mut Episode, may_be_local: bool) {
    let Some(times) = episode.rows.iter().map(|row| row.time).collect::<Option<Vec<f64>>>() else { return };
    let mut back = times.windows(2).filter(|pair| pair[1] < pair[0]).peekable();
    if back.peek().is_some() && times.is_sorted_by(|a, b| a >= b) {
        episode.rows.reverse();
    } else if !(may_be_local && back.clone().count() == 1 && back.all(|pair| may_end_summer_time(pair[0], pair[1]))) {
        episode.rows.sort_by_key(|row| row.time.map(ordered));
    }
}

/// An integer that sorts as the number does.
fn ordered(time: f64) -> i64 {
    let size = time.abs().to_bits() as i64;
    if time < 0.0 { -size } else { size }
}

/// An episode's first and last time.
fn span(episode: &Episode) -> Option<(f64, f64)> {
    let times = episode.rows.iter().filter_map(|row| row.time).chain(episode.time);
    times.map(|time| (time, time)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Whether the episodes follow one another in time. Assets that are watched side by side for years do not.
fn are_dated(episodes: &[Episode], are_dates: bool) -> bool {
    let Some(mut spans) = episodes.iter().map(span).collect::<Option<Vec<_>>>() else { return false };
    spans.sort_by_key(|span| ordered(span.0));
    if spans.windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[0].1 <= pair[1].0) {
        return true;
    }
    let whole = spans[spans.len() - 1].0 - spans[0].0;
    let brief = spans.iter().filter(|span| span.1 - span.0 <= BRIEF * whole).count();
    let together = spans.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap_or(0);
    (are_dates || spans[0].0 >= SHARED_CLOCK)
        && 2 * brief > spans.len()
        && together as f64 <= BRIEF * spans.len() as f64
}

/// The order in which episodes' rows go into a log, as an episode's place and how many of its rows come next.
///
/// Each row is given by its overall step, if it has one. A row with none stays with its neighbours,
/// so without any the episodes come whole and as they are. Each has at least one turn.
pub fn turns<R>(episodes: impl Iterator<Item = R>) -> Vec<(usize, usize)>
where
    R: Iterator<Item = Option<u64>> + Clone,
{
    let (mut turns, mut first) = (Vec::new(), 0);
    for (place, rows) in episodes.enumerate() {
        first = rows.clone().flatten().next().unwrap_or(first);
        let (mut key, mut count) = (first, 0);
        for overall in rows {
            if let Some(later) = overall.filter(|&overall| overall > key) {
                turns.push((std::mem::replace(&mut key, later), place, std::mem::take(&mut count)));
            }
            count += 1;
        }
        turns.push((key, place, count));
    }
    turns.sort_by_key(|turn| turn.0);
    turns.into_iter().map(|(_, place, count)| (place, count)).collect()
}
