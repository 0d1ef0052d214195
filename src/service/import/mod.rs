//! Adding a history file to an experiment: all of it or none.

mod compare;
mod dating;
mod file;
mod held;
mod naming;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::writer::Writer;
use super::{Error, Experiment, Lane, Result, limits};
use crate::domain::{Amendment, Event, Ledger, QueryStatus};
use crate::format::history::{Conventions, turns};
use crate::learn::EpisodeKey;
use crate::pomdp::Fault;
use file::{Addition, File, FileEpisode, Row};

/// Records that are encoded and sent together.
const SENT_AT_ONCE: usize = 256;

/// What an import added, and how many steps and answers it left out as already held.
#[derive(Clone, Debug, Default)]
pub struct Imported {
    pub episodes: u64,
    pub steps: u64,
    pub answers: u64,
    /// Held steps that gained a reward, an end, a time or a note.
    pub amended: u64,
    pub skipped: u64,
    /// The episode that a file without an episode column went into.
    pub episode: Option<String>,
    pub warnings: Vec<String>,
}

/// A file on its way in, cut down to what the log lacks.
struct Import<'a> {
    experiment: &'a Experiment,
    file: File,
    /// Whether its episode's id is the service's to choose.
    is_unnamed: bool,
    /// The head of the log that it was last compared with.
    seen: Option<u64>,
    imported: Imported,
}

impl Experiment {
    /// Takes CSV or JSON. `episode` is the id for a file that names no episodes.
    pub async fn import(
        self: &Arc<Self>,
        file: impl AsRef<[u8]> + Send + 'static,
        episode: Option<String>,
        conventions: Conventions,
    ) -> Result<Imported> {
        let experiment = self.clone();
        let file = self
            .service
            .compute(Lane::Report, move || file::read(file.as_ref(), experiment.spaces(), conventions))
            .await??;
        let mut import = Import::new(self, file, episode)?;
        // Most of a growing log is held already, and finding that out takes time. So it is done
        // before each lock is taken, and again under it only if someone has written meanwhile.
        import.sift(self.service.summary(self.id).await?.head).await?;
        let lock = self.write_lock.lock().await;
        import.sift(self.service.summary(self.id).await?.head).await?;
        let mut writer = self.writer(lock).await?;
        import.sift(writer.ledger.summary.head).await?;

        let Import { file, mut imported, .. } = import;
        add(file.episodes, &mut writer, &mut imported).await?;
        writer.commit().await?;
        self.wake();
        self.service.release_memory();
        Ok(imported)
    }
}

impl<'a> Import<'a> {
    fn new(experiment: &'a Experiment, mut file: File, id: Option<String>) -> Result<Self> {
        if let Some(id) = &id {
            limits::check_episode_id(id).map_err(Fault::new)?;
            if file.names_episodes {
                return Err(Fault::new("the file names its episodes itself, so leave ?episode out").into());
            }
            file.episodes.iter_mut().for_each(|episode| episode.id = id.as_str().into());
        }
        let warnings = file.warnings.iter().map(Fault::to_string).collect();
        let is_unnamed = !file.names_episodes && id.is_none();
        let imported = Imported { skipped: file.superseded, episode: id, warnings, ..Imported::default() };
        Ok(Self { experiment, file, is_unnamed, seen: None, imported })
    }

    async fn sift(&mut self, head: u64) -> Result<()> {
        if self.seen.replace(head) == Some(head) {
            return Ok(());
        }
        let history = self.experiment.service.store().bulk_history(self.experiment.id, head);
        if let Some(episode) = self.file.episodes.first_mut().filter(|one| self.is_unnamed && one.held.is_none()) {
            episode.id = naming::choose(&history, episode).await?;
            self.imported.episode = Some(episode.id.to_string());
        }
        match held::sift(&history, &mut self.file.episodes).await {
            Ok(skipped) => self.imported.skipped += skipped,
            Err(Error::Invalid(mut faults))
                if self.is_unnamed && self.file.episodes.iter().any(|one| one.held.is_some()) =>
            {
                faults.push(Fault::new(naming::HOW_TO_NAME));
                return Err(faults.into());
            }
            Err(error) => return Err(error),
        }
        dating::check(&history, &mut self.file.episodes).await
    }
}

/// Writes the episodes, with their steps in the order in which they were taken.
async fn add(episodes: Vec<FileEpisode>, writer: &mut Writer<'_>, imported: &mut Imported) -> Result<()> {
    let turns = turns(episodes.iter().map(|episode| episode.rows.iter().map(|row| row.overall)));
    let (mut waiting, mut begun): (Vec<_>, _) = (episodes.into_iter().map(Some).collect(), HashMap::default());
    for (place, count) in turns {
        let mut adding = match waiting[place].take() {
            Some(episode) => Adding::begin(episode, &mut writer.ledger, imported),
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
struct Adding {
    key: EpisodeKey,
    rows: std::vec::IntoIter<Row>,
    queries: BTreeMap<u32, QueryStatus>,
    latest: u32,
    was_done: bool,
    reward: f64,
    /// Whether its latest step's records, from which its reward is read, have an earlier sum.
    reward_is_stale: bool,
}

impl Adding {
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
