//! Running a learner's background work, and storing what it has learned.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::domain::{Event, Id, Record};
use crate::learn::{Checkpoint, Learner, Outcome};
use crate::service::{Error, Lane, Result, Service};

/// The time between checkpoints of a busy experiment. After a crash, the learning of this period is done again.
const SAVE_EVERY: Duration = Duration::from_secs(5);
/// A large checkpoint is stored less often, so that it takes at most this many bytes a second.
const SAVED_BYTES_A_SECOND: f64 = 500_000.0;
/// The pause after a failed job doubles from the first of these up to the second.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(10)];

type Condition = Box<dyn Fn(&Learner) -> bool + Send + Sync>;
type Finished = Result<(Outcome, Option<Checkpoint>)>;

pub struct Jobs {
    service: Service,
    experiment: Id,
    running: Option<AbortOnDropHandle<Finished>>,
    /// While jobs fail: the last failure, how long to pause after it, and when it came.
    failure: Option<(Error, Duration, Instant)>,
    /// Callers who wait for a condition to hold. Dropping a sender tells its caller to go on.
    waiting: Vec<(Condition, oneshot::Sender<()>)>,
    /// How long solving the first candidates took, which is the cost of loading the experiment again.
    pub warm_up: Duration,
    unsaved: bool,
    next_save: Instant,
}

impl Jobs {
    pub fn new(service: Service, experiment: Id) -> Self {
        Self {
            service,
            experiment,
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

    /// Why there are no candidates.
    pub fn last_failure(&self) -> Error {
        let none = || Error::Busy("the first candidates are being solved".into());
        self.failure.as_ref().map_or_else(none, |(error, ..)| error.clone())
    }

    /// Ends the pause after a failed job, if this record changes settings or removes data, and so may remove the cause.
    pub fn note(&mut self, record: &Record) {
        if let (Some((_, pause, _)), Event::Settings(_) | Event::Learn(_) | Event::Answer { answer: None, .. }) =
            (&mut self.failure, &record.event)
        {
            *pause = Duration::ZERO;
        }
    }

    /// Starts the job that is due, if any is.
    pub fn start(&mut self, learner: &mut Learner, lockstep: bool) {
        let pausing = self.failure.as_ref().is_some_and(|(_, pause, since)| since.elapsed() < *pause);
        if self.is_running() {
            return;
        }
        let Some(job) = (!pausing).then(|| learner.job()).flatten() else {
            self.waiting.clear();
            return;
        };
        let lane = match self.waiting.is_empty() {
            _ if lockstep || !learner.ready() => Lane::Urgent,
            false => Lane::Report,
            true => Lane::Background,
        };
        let (service, facts) = (self.service.clone(), self.service.store().facts(self.experiment));
        let save = Instant::now() >= self.next_save;
        let work = move || -> Finished {
            let started = Instant::now();
            let outcome = job.run(&facts)?;
            metrics::histogram!("medusa_job_seconds").record(started.elapsed());
            let checkpoint = save.then(|| outcome.checkpoint());
            Ok((outcome, checkpoint))
        };
        self.running = Some(AbortOnDropHandle::new(tokio::spawn(async move { service.compute(lane, work).await? })));
    }

    /// Waits for the running job, and hands its outcome to the learner. Safe to cancel.
    pub async fn finish(&mut self, learner: &mut Learner) {
        let Some(running) = &mut self.running else { return };
        let finished = running.await.unwrap_or_else(|panic| Err(panic.into()));
        self.running = None;
        match finished {
            Ok((outcome, checkpoint)) => {
                learner.finish(outcome);
                (self.failure, self.unsaved) = (None, true);
                checkpoint.into_iter().for_each(|checkpoint| self.save_in_background(checkpoint));
                self.waiting.retain(|(holds, caller)| !holds(learner) && !caller.is_closed());
            }
            Err(error) => {
                tracing::warn!(%error, "learning failed; the earlier candidates go on serving");
                metrics::counter!("medusa_job_failures_total").increment(1);
                learner.abandon();
                self.waiting.clear();
                let [first, longest] = RETRY_PAUSES;
                let pause = self.failure.take().map_or(first, |(_, pause, _)| (2 * pause).clamp(first, longest));
                self.failure = Some((error, pause, Instant::now()));
            }
        }
    }

    /// Waits until there are candidates to advise from, and in lockstep for all work that is due. A failed job ends the wait.
    pub async fn wait(&mut self, learner: &mut Learner, lockstep: bool) {
        let first = (!learner.ready()).then(Instant::now);
        while lockstep || !learner.ready() {
            self.start(learner, lockstep);
            if !self.is_running() {
                break;
            }
            self.finish(learner).await;
        }
        self.warm_up = first.map_or(self.warm_up, |started| started.elapsed());
    }

    /// Returns `None` if the condition holds now. Otherwise it returns a receiver that closes once the condition holds,
    /// or no more jobs are due, or one fails.
    pub fn until(
        &mut self,
        learner: &Learner,
        holds: impl Fn(&Learner) -> bool + Send + Sync + 'static,
    ) -> Option<oneshot::Receiver<()>> {
        (!holds(learner)).then(|| {
            let (caller, receiver) = oneshot::channel();
            self.waiting.push((Box::new(holds), caller));
            receiver
        })
    }

    /// Stores a checkpoint between jobs, if one is due or the experiment is about to go idle.
    pub fn save_if_due(&mut self, learner: &Learner, going_idle: bool) {
        let due = going_idle || Instant::now() >= self.next_save;
        if self.unsaved && due && !self.is_running() {
            let checkpoint = tokio::task::block_in_place(|| learner.checkpoint());
            self.save_in_background(checkpoint);
        }
    }

    fn save_in_background(&mut self, checkpoint: Checkpoint) {
        let pause = Duration::from_secs_f64(checkpoint.cache.len() as f64 / SAVED_BYTES_A_SECOND);
        (self.unsaved, self.next_save) = (false, Instant::now() + pause.max(SAVE_EVERY));
        let (store, id) = (self.service.store().clone(), self.experiment);
        self.service.0.tasks.spawn(async move { warn_of(store.save_checkpoint(id, checkpoint).await) });
    }

    /// Stores a checkpoint, if anything has been learned since the last.
    pub async fn save(&mut self, learner: &Learner) {
        if self.unsaved {
            let checkpoint = learner.checkpoint();
            warn_of(self.service.store().save_checkpoint(self.experiment, checkpoint).await);
        }
    }
}

fn warn_of(saved: std::result::Result<(), crate::store::StoreError>) {
    if let Err(error) = saved {
        tracing::warn!(%error, "a checkpoint was not stored; the log still holds every fact");
    }
}
