//! PartlyWritten a history file to an experiment: all of it or none.

mod append;
mod compare;
mod dating;
mod file;
mod naming;
mod stored;

use std::sync::Arc;

use super::{Error, Experiment, Lane, Result, limits};
use crate::format::history::Conventions;
use crate::pomdp::Fault;
use file::File;

/// What an import added, and how many steps and answers it left out as already held.
#[derive(Clone, Debug, Default)]
pub struct Imported {
    pub episodes: u64,
    pub steps: u64,
    pub answers: u64,
    /// StoredEpisode steps that gained a reward, an end, a time or a note.
    pub amended: u64,
    pub skipped: u64,
    /// The episode that a file without an episode column went into.
    pub episode: Option<String>,
    pub warnings: Vec<String>,
}

/// An import under way. Its `file` keeps only the rows that the log lacks.
struct Import<'a> {
    experiment: &'a Experiment,
    file: File,
    /// Whether its episode's id is the service's to choose.
    is_unnamed: bool,
    /// The head of the log that it was last compared with.
    compared_at: Option<u64>,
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
        // Most of a growing log is stored already, and finding that out takes time. So it is done before each of the
        // two locks is taken, and again under them only if someone has written meanwhile.
        import.deduplicate(self.service.summary(self.id).await?.head).await?;
        let lock = self.write_lock.lock().await;
        import.deduplicate(self.service.summary(self.id).await?.head).await?;
        let mut writer = self.writer(lock).await?;
        import.deduplicate(writer.ledger.summary.head).await?;

        let Import { file, mut imported, .. } = import;
        append::episodes(file.episodes, &mut writer, &mut imported).await?;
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
        Ok(Self { experiment, file, is_unnamed, compared_at: None, imported })
    }

    async fn deduplicate(&mut self, head: u64) -> Result<()> {
        if self.compared_at.replace(head) == Some(head) {
            return Ok(());
        }
        let history = self.experiment.service.store().bulk_history(self.experiment.id, head);
        if let Some(episode) = self.file.episodes.first_mut().filter(|one| self.is_unnamed && one.held.is_none()) {
            episode.id = naming::choose(&history, episode).await?;
            self.imported.episode = Some(episode.id.to_string());
        }
        match stored::deduplicate(&history, &mut self.file.episodes).await {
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
