//! Adding a history file to an experiment: all of it or none.

mod file;
mod held;

use std::sync::Arc;

use super::writer::Writer;
use super::{Experiment, Lane, Result};
use crate::domain::Event;
use file::{Addition, Track};

/// Records that are encoded and sent together.
const SENT_AT_ONCE: usize = 256;

/// What an import added, and how many steps and answers it left out as already held.
#[derive(Clone, Copy, Debug, Default)]
pub struct Imported {
    pub episodes: u64,
    pub steps: u64,
    pub answers: u64,
    pub skipped: u64,
}

impl Experiment {
    /// Takes CSV or JSON Lines.
    pub async fn import(self: &Arc<Self>, file: impl AsRef<[u8]> + Send + 'static) -> Result<Imported> {
        let (experiment, store) = (self.clone(), self.service.store());
        let read = move || file::read(file.as_ref(), experiment.spaces());
        let mut tracks = self.service.compute(Lane::Report, read).await??;
        // Most of a growing log is held already. Finding that out first keeps the transaction short.
        let seen = self.service.summary(self.id).await?.head;
        let mut imported = Imported::default();
        imported.skipped += held::sift(&store.bulk_history(self.id, seen), &mut tracks).await?;

        let mut writer = self.writer().await?;
        let head = writer.ledger.summary.head;
        if head != seen {
            imported.skipped += held::sift(&store.bulk_history(self.id, head), &mut tracks).await?;
        }
        for track in tracks {
            add(track, &mut writer, &mut imported).await?;
        }
        writer.commit().await?;
        self.wake();
        self.service.release_memory();
        Ok(imported)
    }
}

async fn add(track: Track, writer: &mut Writer<'_>, imported: &mut Imported) -> Result<()> {
    let ledger = &mut writer.ledger;
    let (key, mut episode_reward) = track.held.map_or((ledger.next_episode(), 0.0), |held| (held.key, held.reward));
    if track.held.is_none() {
        ledger.write(key, 0, Event::Start { id: track.id.to_string(), request_key: None, start: track.start });
        imported.episodes += 1;
    }
    let mut queries = track.queries;
    for row in track.rows {
        let ledger = &mut writer.ledger;
        match row.addition {
            Addition::Step(report) => {
                episode_reward += report.reward.unwrap_or_default();
                ledger.write(key, row.step, Event::Step { report, episode_reward });
                imported.steps += 1;
            }
            Addition::Answer(source, answer) => {
                ledger.write(key, row.step, Event::Answer { source, answer: Some(answer) });
                let was = queries.remove(&row.step);
                if let Some(status) = ledger.summary.once_answered(was).filter(|&status| Some(status) != was) {
                    ledger.move_query(was, status);
                }
                imported.answers += 1;
            }
        }
        if ledger.pending.len() >= SENT_AT_ONCE {
            writer.flush().await?;
        }
    }
    Ok(())
}
