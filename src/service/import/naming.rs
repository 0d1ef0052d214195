//! Choosing the episode for a file with no episode column: a stored one that the file continues, or a new one.
//!
//! Such episodes are named `log`, `log-2` and so on.

use std::sync::Arc;

use super::compare;
use super::file::FileEpisode;
use crate::domain::{Episode, Timestep};
use crate::format::history::ONLY_EPISODE;
use crate::learn::Span;
use crate::pomdp::Fault;
use crate::service::Result;
use crate::store::History;

/// Ids that are looked up together.
const IDS_AT_ONCE: usize = 64;
/// The file's first steps, which are compared with each of those episodes.
const COMPARED_STEPS: u32 = 256;
/// A file that has this many agreeing steps for each differing one is taken for an edited copy of the episode.
const AGREEING_PER_EDIT: usize = 20;

pub const HOW_TO_NAME: &str = "to say which episode the file is, add an episode column, or ?episode=ID to the address";

/// How a file's first steps compare with a held episode's.
#[derive(Default)]
struct Agreement {
    agreeing: usize,
    differing: usize,
    /// The line of a step that agrees in all but its time.
    other_time: Option<usize>,
}

pub async fn choose(history: &History, new: &FileEpisode) -> Result<Arc<str>> {
    let id = |number: usize| if number == 1 { ONLY_EPISODE.into() } else { format!("{ONLY_EPISODE}-{number}") };
    let (mut best, mut ambiguous, mut first) = (None::<(usize, String)>, None, 1);
    let unused = loop {
        let ids: Vec<String> = (first..first + IDS_AT_ONCE).map(id).collect();
        let found = history.episodes_named(&ids.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        for held in &found {
            match compare_with(history, new, held).await? {
                Some(Agreement { other_time: Some(line), .. }) => ambiguous = Some((line, held.id.clone())),
                Some(Agreement { agreeing, .. }) if best.as_ref().is_none_or(|best| agreeing >= best.0) => {
                    best = Some((agreeing, held.id.clone()));
                }
                _ => {}
            }
        }
        match ids.into_iter().find(|id| found.iter().all(|held| held.id != *id)) {
            Some(unused) => break unused,
            None => first += IDS_AT_ONCE,
        }
    };
    match (best, ambiguous) {
        (Some((_, id)), _) => Ok(id.into()),
        (None, Some((line, id))) => {
            Err(Fault::on_line(line, format!("episode {id:?} has the same steps, at other times; {HOW_TO_NAME}"))
                .into())
        }
        (None, None) => Ok(unused.into()),
    }
}

/// `None` if the file cannot be that episode.
async fn compare_with(history: &History, new: &FileEpisode, held: &Episode) -> Result<Option<Agreement>> {
    let (mission, held_mission) = (&new.start.mission, &held.start.mission);
    if held_mission.unit.is_some() && compare::other_mission(mission, held_mission).is_some() {
        return Ok(None);
    }
    let (Some(first), Some(last)) = (new.rows.first(), new.rows.last()) else { return Ok(Some(Agreement::default())) };
    if first.step > held.latest.step + 1 {
        return Ok(None);
    }
    let steps = first.step..=held.latest.step.min(first.step.saturating_add(COMPARED_STEPS));
    let timesteps = Timestep::gather(&history.within(&[Span { episode: held.key, steps: steps.clone() }]).await?);
    let mut agreement = Agreement::default();
    for row in new.rows.iter().take_while(|row| steps.contains(&row.step)) {
        let Some((new, old)) = row.report().zip(timesteps[&(held.key, row.step)].arrival.as_ref()) else { continue };
        match compare::reports(new, old, row.step == held.latest.step) {
            Ok(added) => {
                agreement.agreeing += 1;
                if added.info.time.is_none() && new.info.time.is_some() && new.info.time != old.info.time {
                    agreement.other_time.get_or_insert(row.line);
                }
            }
            Err(_) => agreement.differing += 1,
        }
    }
    agreement.differing += usize::from(held.latest.is_done() && last.step > held.latest.step);
    Ok((agreement.agreeing >= AGREEING_PER_EDIT * agreement.differing).then_some(agreement))
}
