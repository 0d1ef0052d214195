//! Runs an experiment's commands on the caller's thread, in place of an actor. It serves the Python package's
//! experiments that are not kept, whose database is a temporary file.
//!
//! The commands are the same, but a step waits for no other thread and no commit. Records go to the
//! store in batches, behind the steps, and jobs read a copy of the facts in memory. The pace is lockstep.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::{ActorState, Command, Needs};
use crate::domain::{Id, Record};
use crate::learn::{EpisodeKey, Log, MemoryLog};
use crate::service::{Error, Experiment, Lane, Result, Service, limits};
use crate::store::StoreError;

/// Records that are stored together. A larger batch costs less for each, but commands search the pending ones.
const BATCH: usize = 200;

#[derive(Default)]
pub struct InlineActor {
    /// Held for a whole request, which may read the store between its commands.
    request_lock: Mutex<()>,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    state: ActorState,
    facts: Arc<MemoryLog>,
    /// The last record that `facts` reflects.
    copied: u64,
    storing: Option<Batch>,
}

/// A write that is under way: how many of the pending records it has, and the episodes to evict once it ends.
struct Batch {
    records: usize,
    finished: Vec<EpisodeKey>,
    stored: JoinHandle<std::result::Result<(), StoreError>>,
}

impl Service {
    /// Runs a request from the embedded API. With an inline actor, requests run one at a time. Unless the request is
    /// part of the control loop (`only_steps`), pending records are stored before it, and the learner takes in what it
    /// wrote after it.
    pub async fn run_embedded<T>(&self, id: Id, only_steps: bool, request: impl Future<Output = T>) -> Result<T> {
        let experiment = self.experiment(id).await?;
        let Some(inline) = &experiment.inline else { return Ok(request.await) };
        let _request = inline.request_lock.lock().await;
        if only_steps {
            return Ok(request.await);
        }
        inline.sync_with_store().await?;
        let reply = request.await;
        inline.sync_with_store().await?;
        Ok(reply)
    }
}

impl InlineActor {
    pub async fn call<C: Command>(&self, experiment: &Arc<Experiment>, command: C) -> Result<C::Reply> {
        let mut loaded = self.loaded.lock().await;
        let loaded = match &mut *loaded {
            Some(loaded) => loaded,
            empty => empty.insert(Box::pin(Loaded::load(experiment.clone())).await?),
        };
        if loaded.state.ledger.pending.len() >= BATCH + loaded.storing.as_ref().map_or(0, |batch| batch.records) {
            Box::pin(loaded.store()).await?;
        }
        if C::NEEDS == Needs::Candidates {
            loaded.state.check_ready()?;
        }
        let reply = command.run(&mut loaded.state).await;
        loaded.run_jobs().await?;
        reply
    }

    /// Stores all records, and takes in those of imports and changes of settings.
    async fn sync_with_store(&self) -> Result<()> {
        let mut place = self.loaded.lock().await;
        let Some(loaded) = &mut *place else { return Ok(()) };
        while !loaded.state.ledger.pending.is_empty() {
            loaded.store().await?;
        }
        match loaded.state.catch_up().await {
            Ok(true) => loaded.read_back().await,
            Ok(false) => Ok(()),
            Err(Error::NotFound(_)) => {
                // The state holds the experiment that holds it, so this is what frees both.
                *place = None;
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}

impl Loaded {
    async fn load(experiment: Arc<Experiment>) -> Result<Self> {
        let state = ActorState::load(experiment).await?;
        let mut loaded = Self { state, facts: Arc::default(), copied: 0, storing: None };
        loaded.read_back().await.map(|()| loaded)
    }

    /// Copies the facts that others have stored, and learns from them.
    async fn read_back(&mut self) -> Result<()> {
        let (experiment, head) = (&self.state.experiment, self.state.ledger.summary.head);
        let (stored, unread) = (experiment.service.store().facts(experiment.id), self.copied + 1..=head);
        let entries = experiment.service.compute(Lane::Urgent, move || stored.entries(unread)).await??;
        entries.into_iter().for_each(|entry| Arc::make_mut(&mut self.facts).push(entry));
        self.copied = head;
        self.run_jobs().await
    }

    /// Runs every job that is due.
    async fn run_jobs(&mut self) -> Result<()> {
        let ActorState { experiment, ledger, learner, .. } = &mut self.state;
        let new = &ledger.pending[ledger.pending.partition_point(|record| record.seq <= self.copied)..];
        new.iter().filter_map(Record::entry).for_each(|entry| Arc::make_mut(&mut self.facts).push(entry));
        self.copied = ledger.summary.head;
        while let Some(job) = learner.job() {
            let facts = self.facts.clone();
            let done = experiment.service.compute(Lane::Urgent, move || job.run(&*facts)).await;
            let outcome = done.and_then(|done| Ok(done?)).inspect_err(|_| learner.abandon())?;
            learner.finish(outcome);
        }
        // No job is due, so this only lets go of callers who wait for one.
        self.state.start_job();
        Ok(())
    }

    /// Waits for the batch that is on its way, and sends the next.
    async fn store(&mut self) -> Result<()> {
        let state = &mut self.state;
        if let Some(Batch { records, finished, stored }) = self.storing.take() {
            stored.await??;
            state.ledger.pending.drain(..records);
            state.evict(finished);
        }
        let records = state.ledger.pending.clone();
        if !records.is_empty() {
            let (store, id) = (state.store().clone(), state.experiment.id);
            let mut finished = state.episodes.finished();
            // Episodes that are never said to be done would otherwise use up the limit.
            if state.episodes.len() > limits::ACTIVE_EPISODES / 2 {
                finished = state.episodes.unused_for(Duration::ZERO);
            }
            let count = records.len();
            let stored = tokio::spawn(async move { store.append(id, records).await });
            self.storing = Some(Batch { records: count, finished, stored });
        }
        Ok(())
    }
}
