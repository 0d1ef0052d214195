//! An experiment that its caller drives, in place of an actor. It is for a scratch database in the caller's own process.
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
pub struct Resident {
    /// Held for a whole request, which may read the store between its commands.
    turn: Mutex<()>,
    held: Mutex<Option<Held>>,
}

struct Held {
    state: ActorState,
    facts: Arc<MemoryLog>,
    /// The last record that `facts` reflects.
    copied: u64,
    storing: Option<Batch>,
}

/// The first pending records, on their way to the store, and the episodes that they finish.
struct Batch {
    records: usize,
    finished: Vec<EpisodeKey>,
    stored: JoinHandle<std::result::Result<(), StoreError>>,
}

impl Service {
    /// Runs a request about an experiment. Unless it only steps, the store is brought up to date
    /// before it, and the learner after it.
    pub async fn in_turn<T>(&self, id: Id, only_steps: bool, request: impl Future<Output = T>) -> Result<T> {
        let experiment = self.experiment(id).await?;
        let Some(resident) = &experiment.resident else { return Ok(request.await) };
        let _turn = resident.turn.lock().await;
        if only_steps {
            return Ok(request.await);
        }
        resident.settle().await?;
        let reply = request.await;
        resident.settle().await?;
        Ok(reply)
    }
}

impl Resident {
    pub async fn call<C: Command>(&self, experiment: &Arc<Experiment>, command: C) -> Result<C::Reply> {
        let mut held = self.held.lock().await;
        let held = match &mut *held {
            Some(held) => held,
            empty => empty.insert(Box::pin(Held::load(experiment.clone())).await?),
        };
        if held.state.ledger.pending.len() >= BATCH + held.storing.as_ref().map_or(0, |batch| batch.records) {
            Box::pin(held.store()).await?;
        }
        if C::NEEDS == Needs::Candidates {
            held.state.check_ready()?;
        }
        let reply = command.run(&mut held.state).await;
        held.work().await?;
        reply
    }

    /// Stores all records, and takes in those of imports and changes of settings.
    async fn settle(&self) -> Result<()> {
        let mut place = self.held.lock().await;
        let Some(held) = &mut *place else { return Ok(()) };
        while !held.state.ledger.pending.is_empty() {
            held.store().await?;
        }
        match held.state.catch_up().await {
            Ok(true) => held.read_back().await,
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

impl Held {
    async fn load(experiment: Arc<Experiment>) -> Result<Self> {
        let state = ActorState::load(experiment).await?;
        let mut held = Self { state, facts: Arc::default(), copied: 0, storing: None };
        held.read_back().await.map(|()| held)
    }

    /// Copies the facts that others have stored, and learns from them.
    async fn read_back(&mut self) -> Result<()> {
        let (experiment, head) = (&self.state.experiment, self.state.ledger.summary.head);
        let (stored, unread) = (experiment.service.store().facts(experiment.id), self.copied + 1..=head);
        let entries = experiment.service.compute(Lane::Urgent, move || stored.entries(unread)).await??;
        entries.into_iter().for_each(|entry| Arc::make_mut(&mut self.facts).push(entry));
        self.copied = head;
        self.work().await
    }

    /// Runs every job that is due.
    async fn work(&mut self) -> Result<()> {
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
