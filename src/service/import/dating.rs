//! Deciding whether a file's episodes happened after those in the log.

use jiff::Timestamp;

use super::file::FileEpisode;
use crate::domain::{Episode, StepInfo};
use crate::format::history::{is_earlier, when};
use crate::service::Result;
use crate::store::History;

/// How many of the latest episodes are searched for a dated one that has steps.
const LOOKED_AT: u32 = 16;

/// Marks the new episodes as undated, unless their times show that they follow the latest dated episode. Otherwise an
/// old log that is loaded late could look like a change in the world, and the learner would forget the present.
pub async fn check(history: &History, episodes: &mut [FileEpisode]) -> Result<()> {
    let is_new = |episode: &&FileEpisode| episode.held.is_none();
    let Some(first) = episodes.iter().find(is_new).filter(|first| first.start.dated) else { return Ok(()) };
    let held = history.episodes(&history.latest_episodes(LOOKED_AT).await?).await?;
    let with_steps = held.iter().filter(|held| held.latest.step > 0 && held.start.dated);
    let Some(latest) = with_steps.max_by_key(|held| held.key) else { return Ok(()) };
    let first_step = || first.rows.iter().find_map(|row| time(&row.report()?.info));
    let times = time(&first.start.info).or_else(first_step).zip(began(latest));
    let earlier = times.and_then(|(new, held)| is_earlier(new, &held));
    if earlier != Some(false) {
        episodes.iter_mut().for_each(|episode| episode.start.dated = false);
    }
    Ok(())
}

fn time(info: &StepInfo) -> Option<&str> {
    when(info.time.as_deref(), &info.context)
}

/// When an episode began: the time that its controller gave, or else when the service heard of it.
fn began(episode: &Episode) -> Option<String> {
    let own = time(&episode.start.info).or_else(|| time(episode.latest.info()?)).map(str::to_owned);
    own.or_else(|| Timestamp::from_microsecond(episode.started_at).ok().map(|at| at.to_string()))
}
