//! Running experiments: the order of writes, background solving, and eviction.
//!
//! Each experiment in use has one [`actor`], which runs [`commands`] in turn, commits their records
//! together and only then replies. Imports and changes of settings need no learner, so they go to the
//! log through a [`writer`] instead. Reads of the past go straight to the store.

mod actor;
mod browse;
mod commands;
mod create;
mod error;
mod experiment;
mod export;
mod import;
mod keys;
mod learned;
pub mod limits;
mod listing;
mod mlflow;
mod setup;
mod trend;
mod workers;
mod writer;

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use browse::{Page, QueryContext};
pub use commands::{Advised, OracleReply};
pub use create::ExperimentSpec;
pub use error::{Error, Result};
pub use experiment::Experiment;
pub use import::Imported;
pub use keys::Keys;
pub use learned::Learned;
pub use listing::{listed_settings, setting_text};
pub use workers::Lane;

use crate::domain::{Id, Micros, Summary};
use crate::store::Store;
use workers::Workers;

/// All experiments of one database. Clones share everything.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

/// Loading an experiment takes one of these locks, chosen by its id, so that it is loaded only once at a time.
const LOADING_LOCKS: usize = 64;

struct Shared {
    store: Store,
    workers: Workers,
    /// An experiment stays for as long as its actor or any request holds it.
    loaded: Mutex<HashMap<Id, Weak<Experiment>>>,
    loading: [tokio::sync::Mutex<()>; LOADING_LOCKS],
    /// Kibibytes for experiments that are idle but still in memory.
    idle_memory: Arc<Semaphore>,
    exports: Arc<Semaphore>,
    /// Limits how many request threads read and encode pages of exports at once.
    export_threads: Semaphore,
    release_due: AtomicBool,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Service {
    /// `threads` is the most that any one kind of background work may use.
    pub fn new(store: Store, threads: usize) -> Self {
        let service = Self(Arc::new(Shared {
            store,
            workers: Workers::new(threads),
            loaded: Mutex::default(),
            loading: std::array::from_fn(|_| ().into()),
            idle_memory: Arc::new(Semaphore::new(limits::IDLE_KIB as usize)),
            exports: Arc::new(Semaphore::new(limits::EXPORTS)),
            export_threads: Semaphore::new(threads.div_ceil(2)),
            release_due: AtomicBool::new(false),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }));
        service.purge(None);
        service
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Runs CPU-bound work off the request threads. A panic becomes an error.
    pub async fn compute<T: Send + 'static>(&self, lane: Lane, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.0.workers.run(lane, work).await
    }

    /// The experiment's model and prior, and the way to call on it.
    pub async fn experiment(&self, id: Id) -> Result<Arc<Experiment>> {
        match self.in_memory(id) {
            Some(experiment) => Ok(experiment),
            // Boxed, or every request would carry room for it.
            None => Box::pin(self.load(id)).await,
        }
    }

    async fn load(&self, id: Id) -> Result<Arc<Experiment>> {
        let place = foldhash::fast::FixedState::default().hash_one(id) as usize % LOADING_LOCKS;
        let _loading = self.0.loading[place].lock().await;
        if let Some(experiment) = self.in_memory(id) {
            return Ok(experiment);
        }
        let experiment = Experiment::load(self.clone(), id).await?;
        self.loaded().insert(id, Arc::downgrade(&experiment));
        Ok(experiment)
    }

    /// The experiment's settings and totals, straight from the store.
    pub async fn find(&self, id: Id) -> Result<Option<Summary>> {
        Ok(self.store().summary(id).await?)
    }

    /// [`Service::find`] for an experiment that must exist.
    pub async fn summary(&self, id: Id) -> Result<Summary> {
        self.find(id).await?.ok_or_else(|| Error::no_experiment(id))
    }

    /// Experiments, newest first, from after the one that was created at this time with this id.
    pub async fn summaries(&self, after: Option<(Micros, Id)>, most: u32) -> Result<Page<Summary, (Micros, Id)>> {
        let found = self.store().summaries(after, most + 1).await?;
        Ok(Page::of(found, most, |last| (last.created_at, last.id)))
    }

    pub async fn delete(&self, id: Id) -> Result<()> {
        if !self.store().delete(id).await? {
            return Err(Error::no_experiment(id));
        }
        if let Some(experiment) = self.in_memory(id) {
            experiment.wake();
        }
        self.purge(Some(id));
        Ok(())
    }

    /// Frees the space of a deleted experiment, or of all that an earlier process left behind.
    fn purge(&self, only: Option<Id>) {
        let store = self.store().clone();
        self.spawn(async move {
            let ids = match only {
                Some(id) => vec![id],
                None => store.deleted().await?,
            };
            for id in ids {
                store.purge(id).await?;
            }
            Ok(())
        });
    }

    /// Returns freed memory to the system after a short delay. That takes milliseconds, so calls within the delay share
    /// it.
    fn release_memory(&self) {
        const DELAY: Duration = Duration::from_secs(1);
        if !self.0.release_due.swap(true, Ordering::Relaxed) {
            let service = self.clone();
            self.spawn(async move {
                tokio::time::sleep(DELAY).await;
                service.0.release_due.store(false, Ordering::Relaxed);
                Ok(tokio::task::spawn_blocking(workers::release_memory).await?)
            });
        }
    }

    /// Runs a chore that may be cut short when the service stops.
    fn spawn(&self, chore: impl Future<Output = Result<()>> + Send + 'static) {
        let chore = self.0.stopping.clone().run_until_cancelled_owned(chore);
        self.0.tasks.spawn(async move {
            if let Some(Err(error)) = chore.await {
                tracing::warn!(%error, "a background chore failed");
            }
        });
    }

    /// Lets each experiment finish its calls and store its checkpoint.
    pub async fn stop(&self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        self.store().close().await;
    }

    pub fn experiments_in_memory(&self) -> usize {
        self.loaded().len()
    }

    fn loaded(&self) -> std::sync::MutexGuard<'_, HashMap<Id, Weak<Experiment>>> {
        self.0.loaded.lock().expect("nothing panics under this lock")
    }

    fn in_memory(&self, id: Id) -> Option<Arc<Experiment>> {
        self.loaded().get(&id)?.upgrade()
    }
}

impl Drop for Experiment {
    fn drop(&mut self) {
        let mut loaded = self.service.loaded();
        // It may have been loaded again already.
        if loaded.get(&self.id).is_some_and(|entry| entry.strong_count() == 0) {
            loaded.remove(&self.id);
        }
    }
}
