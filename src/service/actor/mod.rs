//! The actor that serves one experiment: take calls, move the learner, commit, reply.
//!
//! All that it holds can be rebuilt from the store, so it throws its state away whenever a commit
//! fails, and leaves memory when idle.

mod episodes;
mod eviction;
mod inline;
mod jobs;
mod mailbox;
mod state;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tracing::Instrument;

pub(super) use inline::InlineActor;
pub(super) use mailbox::{Command, Mailbox, Needs};
pub(super) use state::ActorState;

use super::{Error, Experiment, Result, limits};
use crate::domain::Event;
use crate::store::{StoreError, Transaction};
use eviction::{Eviction, TICK};
use mailbox::{Call, Queue};

/// Calls that share one commit. More would make the first of them wait longer.
const MOST_CALLS: usize = 64;
/// After meeting another replica's writes, the log counts as contended for this long, and each
/// batch takes the store's write lock first. That costs three round trips, but a lost race costs a reload.
const CONTENDED_TIME: Duration = Duration::from_secs(5);
/// The second attempt takes the write lock, and so cannot lose a race. A third is needed only if [`CONTENDED_TIME`] ran
/// out between the two.
const MOST_ATTEMPTS: usize = 3;

struct Actor {
    experiment: Arc<Experiment>,
    /// Loaded by the first call, and dropped whenever it may be ahead of the store.
    state: Option<Box<ActorState>>,
    contended_until: Option<Instant>,
    eviction: Eviction,
}

impl Actor {
    fn spawn(experiment: Arc<Experiment>, queue: Queue) {
        let span = tracing::info_span!(parent: None, "experiment", id = %experiment.id);
        let tasks = experiment.service.0.tasks.clone();
        let actor = Self { experiment, state: None, contended_until: None, eviction: Eviction::new() };
        tasks.spawn(actor.run(queue).instrument(span));
    }

    async fn run(mut self, mut queue: Queue) {
        let stopping = self.experiment.service.0.stopping.clone();
        let (stopped, tick) = (stopping.cancelled(), tokio::time::sleep(TICK));
        tokio::pin!(stopped, tick);
        loop {
            tokio::select! {
                biased;
                () = &mut tick => match self.eviction.tick(&self.experiment, self.state.as_deref_mut()) {
                    Some(pause) => tick.set(tokio::time::sleep(pause)),
                    None => break,
                },
                () = job_done(&mut self.state) => {}
                Some(call) = queue.recv() => {
                    if self.eviction.is_idle() {
                        tick.set(tokio::time::sleep(TICK));
                    }
                    if let Err(Error::NotFound(_)) = self.serve(call, &mut queue).await {
                        break;
                    }
                }
                () = &mut stopped => break,
            }
        }
        queue.close();
        while let Some(call) = queue.recv().await {
            // Its callers have been told of any failure.
            let _ = self.serve(call, &mut queue).await;
        }
        if let Some(mut state) = self.state.take() {
            state.jobs.save(&state.learner).await;
            self.experiment.service.release_memory();
        }
    }

    /// Serves a call, and with it any others that are waiting.
    async fn serve(&mut self, first: Box<dyn Call>, queue: &mut Queue) -> Result<()> {
        // In lockstep, the work that one call makes due comes before the next.
        let most = if self.state.as_ref().is_none_or(|state| state.is_lockstep()) { 1 } else { MOST_CALLS };
        let mut calls = vec![first];
        calls.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(most - 1));
        let mut committed = self.run_batch(&mut calls).await;
        match &committed {
            // The database refused one call's data. Each is run again alone, so that only that one fails.
            Err(Error::Store(StoreError::Rejected(_))) if calls.len() > 1 => {
                for mut call in calls.drain(..) {
                    committed = Box::pin(self.run_batch(std::slice::from_mut(&mut call))).await;
                    call.reply(committed.clone());
                }
            }
            Ok(()) | Err(Error::Store(StoreError::Rejected(_))) => {}
            // Those in the queue would each wait for the same failure in turn.
            Err(_) => calls.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(limits::QUEUED_CALLS)),
        }
        calls.into_iter().for_each(|call| call.reply(committed.clone()));
        if let Some(state) = &mut self.state {
            state.evict_finished();
            state.start_job();
        }
        self.eviction.note_call();
        committed
    }

    /// Runs the calls and commits their records. A heavy learner does so off the request threads.
    async fn run_batch(&mut self, calls: &mut [Box<dyn Call>]) -> Result<()> {
        if self.state.as_ref().is_some_and(|state| state.is_heavy()) {
            return tokio::task::block_in_place(|| Handle::current().block_on(self.until_committed(calls)));
        }
        self.until_committed(calls).await
    }

    /// Attempts the calls, again if another replica wrote first.
    async fn until_committed(&mut self, calls: &mut [Box<dyn Call>]) -> Result<()> {
        let experiment = self.experiment.clone();
        let mut writes = experiment.write_lock.lock().await;
        for _ in 0..MOST_ATTEMPTS {
            let result = self.attempt(calls, writes.unseen_by_actor).await;
            if matches!(result, Err(Error::NotFound(_))) {
                self.state = None;
            }
            if !matches!(result, Err(Error::Store(StoreError::Conflict))) {
                writes.unseen_by_actor &= result.is_err();
                return result;
            }
            metrics::counter!("medusa_lost_races_total").increment(1);
            self.contended_until = Some(Instant::now() + CONTENDED_TIME);
        }
        Err(Error::Busy("other replicas keep writing to this experiment".into()))
    }

    /// Fails with a conflict if the calls were run on a state that another replica had moved on from.
    async fn attempt(&mut self, calls: &mut [Box<dyn Call>], behind: bool) -> Result<()> {
        let (store, id) = (self.experiment.service.store(), self.experiment.id);
        let state = match &mut self.state {
            Some(state) => state,
            None => self.state.insert(Box::new(ActorState::load(self.experiment.clone()).await?)),
        };
        if behind {
            state.catch_up().await?;
        }
        let needs_candidates = calls.iter().any(|call| call.needs() != Needs::Nothing);
        state.wait_for_jobs(needs_candidates).await;
        let contended = self.contended_until.is_some_and(|until| Instant::now() < until);
        let transaction = if contended { Some(store.begin(id).await?) } else { None };
        if contended && state.catch_up().await? {
            self.contended_until = Some(Instant::now() + CONTENDED_TIME);
            state.wait_for_jobs(needs_candidates).await;
        }
        for call in calls {
            call.attempt(state).await;
        }
        self.commit(transaction).await
    }

    /// Commits the pending records. With none, it still checks that the state was the latest.
    async fn commit(&mut self, transaction: Option<Transaction>) -> Result<()> {
        let (store, id) = (self.experiment.service.store(), self.experiment.id);
        let state = self.state.as_mut().expect("the calls have just run on it");
        let records = std::mem::take(&mut state.ledger.pending);
        if records.is_empty() {
            return match transaction {
                Some(transaction) => Ok(transaction.commit(&[]).await?),
                None if state.stored_head().await? == state.ledger.summary.head => Ok(()),
                None => Err(StoreError::Conflict.into()),
            };
        }
        self.eviction.note_write(&state.ledger.summary);
        let steps = records.iter().filter(|record| matches!(record.event, Event::Step { .. })).count();
        let committed = match transaction {
            Some(transaction) => transaction.commit(&records).await,
            None => store.append(id, records).await,
        };
        match committed {
            Ok(()) => metrics::counter!("medusa_steps_total").increment(steps as u64),
            // The learner has seen records that the store may not hold.
            Err(_) => self.state = None,
        }
        Ok(committed?)
    }
}

/// Takes in the running job's outcome when it comes. Safe to cancel.
async fn job_done(state: &mut Option<Box<ActorState>>) {
    match state {
        Some(state) if state.jobs.is_running() => {
            state.jobs.finish(&mut state.learner).await;
            state.start_job();
        }
        _ => std::future::pending().await,
    }
}
