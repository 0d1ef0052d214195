//! The task that serves one experiment: take calls, move the learner, commit, reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tracing::Instrument;

use super::experiment::Call;
use super::run::Run;
use super::{Error, Experiment, Result, limits};
use crate::store::StoreError;

/// Calls that share one commit. More would make the first of them wait longer.
const MOST_CALLS: usize = 64;
/// How often a task that is not resting tidies up.
const TICK: Duration = Duration::from_secs(1);
/// After meeting another replica's writes, the task takes the store's lock before each batch for
/// this long. That costs three round trips, but a lost race costs a reload.
const WARY_TIME: Duration = Duration::from_secs(5);
/// A wary attempt cannot lose a race, so a third is only for a change of mind in between.
const MOST_ATTEMPTS: usize = 3;
/// The longest that an idle experiment keeps its share of the memory for idle ones.
const LONGEST_REST: Duration = Duration::from_secs(30 * 60);

type Queue = mpsc::Receiver<Box<dyn Call>>;

pub(super) fn start(experiment: Arc<Experiment>, queue: Queue) {
    let span = tracing::info_span!(parent: None, "experiment", id = %experiment.id);
    let tasks = experiment.service.0.tasks.clone();
    let task = Task { experiment, run: None, wary_until: None, used: Instant::now(), rest: None };
    tasks.spawn(task.live(queue).instrument(span));
}

struct Task {
    experiment: Arc<Experiment>,
    /// Loaded by the first call, and dropped whenever it may be ahead of the store.
    run: Option<Box<Run>>,
    wary_until: Option<Instant>,
    used: Instant,
    /// Its share of the memory for idle experiments, while it is one.
    rest: Option<OwnedSemaphorePermit>,
}

impl Task {
    async fn live(mut self, mut queue: Queue) {
        let stopping = self.experiment.service.0.stopping.clone();
        let (stopped, tick) = (stopping.cancelled(), tokio::time::sleep(TICK));
        tokio::pin!(stopped, tick);
        loop {
            tokio::select! {
                biased;
                () = &mut tick => match self.tidy() {
                    Some(pause) => tick.set(tokio::time::sleep(pause)),
                    None => break,
                },
                () = job_done(&mut self.run) => {}
                Some(call) = queue.recv() => {
                    if self.rest.take().is_some() {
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
        if let Some(mut run) = self.run.take() {
            run.save().await;
            self.experiment.service.release_memory();
        }
    }

    /// Returns the time until the next tick, or `None` if the experiment should leave memory.
    fn tidy(&mut self) -> Option<Duration> {
        if self.rest.is_some() {
            return None;
        }
        let idle = self.used.elapsed();
        if self.run.as_mut().map_or(idle < TICK, |run| run.tidy(idle)) {
            return Some(TICK);
        }
        let bytes = super::run::bytes_of(&self.experiment.prior, self.run.as_deref());
        let room = self.experiment.service.0.idle_room.clone();
        self.rest = Some(room.try_acquire_many_owned(u32::try_from(bytes >> 10).ok()?).ok()?);
        Some(LONGEST_REST)
    }

    /// Serves a call, and with it any others that are waiting.
    async fn serve(&mut self, first: Box<dyn Call>, queue: &mut Queue) -> Result<()> {
        // In lockstep, the work that one call makes due comes before the next.
        let most = if self.run.as_ref().is_none_or(|run| run.is_lockstep()) { 1 } else { MOST_CALLS };
        let mut calls = vec![first];
        calls.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(most - 1));
        let committed = if self.run.as_ref().is_some_and(|run| run.is_heavy()) {
            tokio::task::block_in_place(|| Handle::current().block_on(self.commit(&mut calls)))
        } else {
            self.commit(&mut calls).await
        };
        if committed.is_err() {
            // Those in the queue would each wait for the same failure in turn.
            calls.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(limits::QUEUED_CALLS));
        }
        calls.into_iter().for_each(|call| call.reply(committed.clone()));
        if let Some(run) = &mut self.run {
            run.carry_on();
        }
        self.used = Instant::now();
        committed
    }

    async fn commit(&mut self, calls: &mut [Box<dyn Call>]) -> Result<()> {
        let experiment = self.experiment.clone();
        let mut others_wrote = experiment.pen.lock().await;
        for _ in 0..MOST_ATTEMPTS {
            let result = self.attempt(calls, *others_wrote).await;
            if matches!(result, Err(Error::NotFound(_))) || self.run.as_ref().is_some_and(|run| run.is_ahead()) {
                self.run = None;
            }
            if !matches!(result, Err(Error::Store(StoreError::Conflict))) {
                *others_wrote &= result.is_err();
                return result;
            }
            metrics::counter!("medusa_lost_races_total").increment(1);
            self.wary_until = Some(Instant::now() + WARY_TIME);
        }
        Err(Error::Busy("other replicas keep writing to this experiment".into()))
    }

    /// Fails with a conflict if the calls were run on a state that another replica had moved on from.
    async fn attempt(&mut self, calls: &mut [Box<dyn Call>], others_wrote: bool) -> Result<()> {
        let (store, id) = (self.experiment.service.store(), self.experiment.id);
        let run = match &mut self.run {
            Some(run) => run,
            None => self.run.insert(Box::new(Run::load(self.experiment.clone()).await?)),
        };
        run.prepare().await?;
        let wary = self.wary_until.is_some_and(|until| Instant::now() < until);
        let turn = if wary { Some(store.turn(id).await?) } else { None };
        if (wary || others_wrote) && run.catch_up().await? {
            self.wary_until = wary.then(|| Instant::now() + WARY_TIME);
            run.prepare().await?;
        }
        for call in calls {
            call.attempt(run).await;
        }
        run.commit(turn).await
    }
}

/// Takes in the running job's outcome when it comes. Safe to cancel.
async fn job_done(run: &mut Option<Box<Run>>) {
    match run {
        Some(run) if run.jobs.is_running() => {
            run.finish_job().await;
            run.start_job();
        }
        _ => std::future::pending().await,
    }
}
