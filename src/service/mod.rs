//! Running experiments: the order of writes, background solving, and eviction.
//!
//! Each experiment in use has one task, which takes calls in turn, moves the learner, commits
//! their records together and only then replies. All that it holds can be rebuilt from the store,
//! so it throws its state away whenever a commit fails, and leaves memory when idle.

mod answers;
mod browse;
mod control;
mod create;
mod episode;
mod error;
mod experiment;
mod export;
mod import;
mod insight;
mod jobs;
mod keys;
mod ledger;
pub mod limits;
mod listing;
mod mirror;
mod residents;
mod run;
mod setup;
mod task;
mod workers;

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use answers::Verdict;
pub use browse::{Asked, Page};
pub use control::Advised;
pub use create::Recipe;
pub use episode::{Episode, Moment};
pub use error::{Error, Result};
pub use experiment::Experiment;
pub use import::Imported;
pub use insight::Learned;
pub use keys::Keys;
pub use listing::listed_settings;
pub use workers::Lane;

use crate::store::{Id, Micros, Standing, Store};
use workers::Workers;

/// All experiments of one database. Clones share everything.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

/// An experiment in memory, or being read into it.
type Slot = Arc<OnceCell<Arc<Experiment>>>;

struct Shared {
    store: Store,
    workers: Workers,
    loaded: Mutex<HashMap<Id, Slot>>,
    /// Kibibytes for experiments that are idle but still in memory.
    idle_room: Arc<Semaphore>,
    exports: Arc<Semaphore>,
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
            idle_room: Arc::new(Semaphore::new(limits::IDLE_KIB as usize)),
            exports: Arc::new(Semaphore::new(limits::EXPORTS)),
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
        let slot = self.loaded().entry(id).or_default().clone();
        if let Some(experiment) = slot.get() {
            return Ok(experiment.clone());
        }
        // In a task of its own, so that a caller who hangs up leaves no empty slot behind.
        let service = self.clone();
        let loading = tokio::spawn(async move {
            let found = slot.get_or_try_init(|| Experiment::load(service.clone(), id)).await.cloned();
            found.inspect_err(|_| service.forget(id))
        });
        loading.await?
    }

    /// The experiment's settings and totals, straight from the store.
    pub async fn find(&self, id: Id) -> Result<Option<Standing>> {
        Ok(self.store().standing(id).await?)
    }

    /// The same, for an experiment that must exist.
    pub async fn standing(&self, id: Id) -> Result<Standing> {
        self.find(id).await?.ok_or_else(|| Error::no_experiment(id))
    }

    /// Experiments, newest first, from after the one that was created at this time with this id.
    pub async fn standings(&self, after: Option<(Micros, Id)>, most: u32) -> Result<Page<Standing, (Micros, Id)>> {
        let found = self.store().standings(after, most + 1).await?;
        Ok(Page::of(found, most, |last| (last.created_at, last.id)))
    }

    pub async fn delete(&self, id: Id) -> Result<()> {
        if !self.store().delete(id).await? {
            return Err(Error::no_experiment(id));
        }
        if let Some(experiment) = self.in_memory(id) {
            experiment.wake();
        }
        self.forget(id);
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

    fn loaded(&self) -> std::sync::MutexGuard<'_, HashMap<Id, Slot>> {
        self.0.loaded.lock().expect("nothing panics under this lock")
    }

    fn in_memory(&self, id: Id) -> Option<Arc<Experiment>> {
        self.loaded().get(&id)?.get().cloned()
    }

    fn forget(&self, id: Id) {
        // Dropped outside the lock, since freeing a large model takes a while.
        let _slot = self.loaded().remove(&id);
    }
}
