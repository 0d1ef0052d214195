//! Adding a history file to an experiment: all of it or none.

mod compare;
mod file;
mod held;
mod naming;

use std::sync::Arc;

use super::writer::Writer;
use super::{Error, Experiment, Lane, Result, limits};
use crate::domain::{Amendment, Event};
use crate::format::history::CUT_OFF;
use crate::pomdp::Fault;
use file::{Addition, File, FileEpisode};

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
    ) -> Result<Imported> {
        let experiment = self.clone();
        let file = self.service.compute(Lane::Report, move || file::read(file.as_ref(), experiment.spaces())).await??;
        let mut import = Import::new(self, file, episode)?;
        // Most of a growing log is held already, and finding that out takes time. So it is done
        // before each lock is taken, and again under it only if someone has written meanwhile.
        import.sift(self.service.summary(self.id).await?.head).await?;
        let lock = self.write_lock.lock().await;
        import.sift(self.service.summary(self.id).await?.head).await?;
        let mut writer = self.writer(lock).await?;
        import.sift(writer.ledger.summary.head).await?;

        let Import { file, mut imported, .. } = import;
        for episode in file.episodes {
            add(episode, &mut writer, &mut imported).await?;
        }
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
        let warnings = file.cut_line.map(|line| format!("line {line} was left out: {CUT_OFF}")).into_iter().collect();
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
        Ok(())
    }
}

async fn add(episode: FileEpisode, writer: &mut Writer<'_>, imported: &mut Imported) -> Result<()> {
    let FileEpisode { id, start, rows, held, mut queries, .. } = episode;
    let ledger = &mut writer.ledger;
    let (key, mut episode_reward) = held.as_ref().map_or((ledger.next_episode(), 0.0), |held| (held.key, held.reward));
    let (mut latest, was_done) = held.as_ref().map_or((0, false), |held| (held.step, held.done));
    match held.map(|held| held.amendment) {
        None => {
            ledger.write(key, 0, Event::Start { id: id.to_string(), request_key: None, start });
            imported.episodes += 1;
        }
        Some(Some(amendment)) => drop(ledger.write(key, 0, Event::Amendment { amendment: *amendment, episode_reward })),
        Some(None) => {}
    }
    // An episode's reward is read from its latest step's records.
    let mut reward_is_stale = false;
    for row in rows {
        let ledger = &mut writer.ledger;
        match row.addition {
            Addition::Step(report) => {
                episode_reward += report.reward.unwrap_or_default();
                ledger.write(key, row.step, Event::Step { report, episode_reward });
                (latest, reward_is_stale) = (row.step, false);
                imported.steps += 1;
            }
            Addition::Amended(amended) => {
                let (_, amendment, change) = *amended;
                episode_reward += change;
                ledger.add_reward(change, was_done);
                ledger.write(key, row.step, Event::Amendment { amendment, episode_reward });
                reward_is_stale = row.step < latest && (reward_is_stale || change != 0.0);
                imported.amended += 1;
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
    if reward_is_stale {
        writer.ledger.write(key, latest, Event::Amendment { amendment: Amendment::default(), episode_reward });
    }
    Ok(())
}
