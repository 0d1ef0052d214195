//! Running a learner's background work, and storing what it has learned.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::run::Run;
use super::{Error, Lane, Result};
use crate::learn::{Checkpoint, Outcome};

/// The time between checkpoints of a busy experiment: the learning that a crash makes it do again.
const SAVE_EVERY: Duration = Duration::from_secs(5);
/// A large checkpoint is stored less often, so that it takes at most this many bytes a second.
const SAVED_BYTES_A_SECOND: f64 = 500_000.0;
/// The pause after a failed job doubles from the first of these up to the second.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(10)];

type Condition = fn(&Run) -> bool;
type Finished = Result<(Outcome, Option<Checkpoint>)>;

pub(super) struct Jobs {
    running: Option<AbortOnDropHandle<Finished>>,
    /// While jobs fail: the last failure, how long to pause after it, and when it came.
    failure: Option<(Error, Duration, Instant)>,
    /// Callers who wait for a condition to hold. Dropping a sender tells its caller to go on.
    waiting: Vec<(Condition, oneshot::Sender<()>)>,
    /// How long the first candidates took, which is what leaving memory would cost.
    pub warm_up: Duration,
    unsaved: bool,
    next_save: Instant,
}

impl Jobs {
    pub fn new() -> Self {
        Self {
            running: None,
            failure: None,
            waiting: Vec::new(),
            warm_up: Duration::ZERO,
            unsaved: false,
            next_save: Instant::now() + SAVE_EVERY,
        }
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    fn saving(&mut self, checkpoint: &Checkpoint) {
        let pause = Duration::from_secs_f64(checkpoint.cache.len() as f64 / SAVED_BYTES_A_SECOND);
        (self.unsaved, self.next_save) = (false, Instant::now() + pause.max(SAVE_EVERY));
    }
}

impl Run {
    /// Starts the job that is due, if any is. Nothing may be pending, since a job reads the store.
    pub fn start_job(&mut self) {
        let pausing = self.jobs.failure.as_ref().is_some_and(|(_, pause, since)| since.elapsed() < *pause);
        if self.jobs.is_running() {
            return;
        }
        let Some(job) = (!pausing).then(|| self.learner.job()).flatten() else {
            self.jobs.waiting.clear();
            return;
        };
        let lane = match self.jobs.waiting.is_empty() {
            _ if self.is_lockstep() || !self.learner.ready() => Lane::Urgent,
            false => Lane::Report,
            true => Lane::Background,
        };
        let (service, facts) = (self.experiment.service.clone(), self.store().facts(self.experiment.id));
        let save = Instant::now() >= self.jobs.next_save;
        let work = move || -> Finished {
            let started = Instant::now();
            let outcome = job.run(&facts)?;
            metrics::histogram!("medusa_job_seconds").record(started.elapsed());
            let checkpoint = save.then(|| outcome.checkpoint());
            Ok((outcome, checkpoint))
        };
        self.jobs.running =
            Some(AbortOnDropHandle::new(tokio::spawn(async move { service.compute(lane, work).await? })));
    }

    /// Waits for the running job, and hands its outcome to the learner. Safe to cancel.
    pub async fn finish_job(&mut self) {
        let Some(running) = &mut self.jobs.running else { return };
        let finished = running.await.unwrap_or_else(|panic| Err(panic.into()));
        self.jobs.running = None;
        match finished {
            Ok((outcome, checkpoint)) => {
                self.learner.finish(outcome);
                (self.jobs.failure, self.jobs.unsaved) = (None, true);
                checkpoint.into_iter().for_each(|checkpoint| self.save_in_background(checkpoint));
                let mut waiting = std::mem::take(&mut self.jobs.waiting);
                waiting.retain(|(holds, caller)| !holds(self) && !caller.is_closed());
                self.jobs.waiting = waiting;
            }
            Err(error) => {
                tracing::warn!(%error, "learning failed; the earlier candidates go on serving");
                metrics::counter!("medusa_job_failures_total").increment(1);
                self.learner.abandon();
                self.jobs.waiting.clear();
                let [first, longest] = RETRY_PAUSES;
                let pause = self.jobs.failure.take().map_or(first, |(_, pause, _)| longest.min(2 * pause));
                self.jobs.failure = Some((error, pause, Instant::now()));
            }
        }
    }

    /// Waits until there are candidates to advise from, and in lockstep for all work that is due.
    pub async fn prepare(&mut self) -> Result<()> {
        let first = (!self.learner.ready()).then(Instant::now);
        while self.is_lockstep() || !self.learner.ready() {
            self.start_job();
            if !self.jobs.is_running() {
                break;
            }
            self.finish_job().await;
        }
        self.jobs.warm_up = first.map_or(self.jobs.warm_up, |started| started.elapsed());
        match &self.jobs.failure {
            _ if self.learner.ready() => Ok(()),
            Some((error, ..)) => Err(error.clone()),
            None => Err(Error::Internal("the learner has no candidates and no work to do".into())),
        }
    }

    /// `None` if the condition holds. The receiver closes when it does, or when jobs stop coming.
    pub fn until(&mut self, holds: Condition) -> Option<oneshot::Receiver<()>> {
        (!holds(self)).then(|| {
            let (caller, receiver) = oneshot::channel();
            self.jobs.waiting.push((holds, caller));
            receiver
        })
    }

    /// Stores a checkpoint between jobs, if one is due or the experiment is about to rest.
    pub fn save_if_due(&mut self, resting: bool) {
        let due = resting || Instant::now() >= self.jobs.next_save;
        if self.jobs.unsaved && due && !self.jobs.is_running() {
            let checkpoint = tokio::task::block_in_place(|| self.learner.checkpoint());
            self.save_in_background(checkpoint);
        }
    }

    fn save_in_background(&mut self, checkpoint: Checkpoint) {
        self.jobs.saving(&checkpoint);
        let (store, id) = (self.store().clone(), self.experiment.id);
        self.experiment.service.0.tasks.spawn(async move { note(store.save_checkpoint(id, checkpoint).await) });
    }

    /// Stores a checkpoint, if anything has been learned since the last.
    pub async fn save(&mut self) {
        if self.jobs.unsaved {
            let checkpoint = self.learner.checkpoint();
            note(self.store().save_checkpoint(self.experiment.id, checkpoint).await);
        }
    }
}

fn note(saved: std::result::Result<(), crate::store::StoreError>) {
    if let Err(error) = saved {
        tracing::warn!(%error, "a checkpoint was not stored; the log still holds every fact");
    }
}
