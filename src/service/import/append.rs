//! Appending a file's new rows to the log.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Imported;
use super::file::{Addition, FileEpisode, Row};
use crate::domain::{Amendment, Event, Ledger, QueryStatus};
use crate::format::history::turns;
use crate::learn::EpisodeKey;
use crate::service::Result;
use crate::service::writer::Writer;

/// Records that are encoded and sent together.
const SENT_AT_ONCE: usize = 256;

/// Writes the episodes, with their steps in the order in which they were taken.
pub async fn episodes(episodes: Vec<FileEpisode>, writer: &mut Writer<'_>, imported: &mut Imported) -> Result<()> {
    let turns = turns(episodes.iter().map(|episode| episode.rows.iter().map(|row| row.overall)));
    let (mut waiting, mut begun): (Vec<_>, _) = (episodes.into_iter().map(Some).collect(), HashMap::default());
    for (place, count) in turns {
        let mut adding = match waiting[place].take() {
            Some(episode) => PartlyWritten::begin(episode, &mut writer.ledger, imported),
            None => begun.remove(&place).expect("an episode with a turn left has rows left"),
        };
        for _ in 0..count {
            adding.add_next(&mut writer.ledger, imported);
            flush_if_due(writer).await?;
        }
        if adding.rows.len() > 0 {
            begun.insert(place, adding);
        } else if adding.reward_is_stale {
            let event = Event::Amendment { amendment: Amendment::default(), episode_reward: adding.reward };
            writer.ledger.write(adding.key, adding.latest, event);
        }
        flush_if_due(writer).await?;
    }
    Ok(())
}

async fn flush_if_due(writer: &mut Writer<'_>) -> Result<()> {
    if writer.ledger.pending.len() >= SENT_AT_ONCE {
        writer.flush().await?;
    }
    Ok(())
}

/// An episode that is partly written.
struct PartlyWritten {
    key: EpisodeKey,
    rows: std::vec::IntoIter<Row>,
    queries: BTreeMap<u32, QueryStatus>,
    latest: u32,
    was_done: bool,
    reward: f64,
    /// Whether its latest step's records, from which its reward is read, have an earlier sum.
    reward_is_stale: bool,
}

impl PartlyWritten {
    fn begin(episode: FileEpisode, ledger: &mut Ledger, imported: &mut Imported) -> Self {
        let FileEpisode { id, start, rows, held, queries, .. } = episode;
        let (key, reward) = held.as_ref().map_or((ledger.next_episode(), 0.0), |held| (held.key, held.reward));
        let (latest, was_done) = held.as_ref().map_or((0, false), |held| (held.step, held.done));
        match held.map(|held| held.amendment) {
            None => {
                ledger.write(key, 0, Event::Start { id: id.to_string(), request_key: None, start });
                imported.episodes += 1;
            }
            Some(Some(amendment)) => {
                ledger.write(key, 0, Event::Amendment { amendment: *amendment, episode_reward: reward });
            }
            Some(None) => {}
        }
        Self { key, rows: rows.into_iter(), queries, latest, was_done, reward, reward_is_stale: false }
    }

    fn add_next(&mut self, ledger: &mut Ledger, imported: &mut Imported) {
        let Some(Row { step, addition, .. }) = self.rows.next() else { return };
        match addition {
            Addition::Step(report) => {
                self.reward += report.reward.unwrap_or_default();
                ledger.write(self.key, step, Event::Step { report, episode_reward: self.reward });
                (self.latest, self.reward_is_stale) = (step, false);
                imported.steps += 1;
            }
            Addition::Amended(amended) => {
                let (_, amendment, change) = *amended;
                self.reward += change;
                ledger.add_reward(change, self.was_done);
                ledger.write(self.key, step, Event::Amendment { amendment, episode_reward: self.reward });
                self.reward_is_stale = step < self.latest && (self.reward_is_stale || change != 0.0);
                imported.amended += 1;
            }
            Addition::Answer(source, answer) => {
                ledger.write(self.key, step, Event::Answer { source, answer: Some(answer) });
                let was = self.queries.remove(&step);
                if let Some(status) = ledger.summary.once_answered(was).filter(|&status| Some(status) != was) {
                    ledger.move_query(was, status);
                }
                imported.answers += 1;
            }
        }
    }
}
