//! What the learner knows: values, candidates, progress and the posterior.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, oneshot};

use super::actor::{ActorState, Command};
use super::{Error, Experiment, Lane, Result};
use crate::learn::{self, ActionValue, Decoder, LogError, Posterior, Progress, Question, Snapshot, UnitSummary};
use crate::pomdp::{State, Task};
use crate::solve::Solution;
use crate::store::Facts;

/// The longest that a call waits for the candidates to catch up.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A snapshot reads up to this many unread steps itself. With more, the call first waits for the background jobs, since
/// their work is kept and a snapshot's is not.
const SHORT_BACKLOG: u64 = 10_000;

/// The posterior at one place in the log.
pub struct Learned {
    head: u64,
    pub steps: u64,
    pub posterior: Posterior,
    plan: OnceCell<Arc<Solution>>,
}

impl Learned {
    /// `head` is the last record that the posterior reflects, or 0 if it belongs to no hosted experiment.
    pub fn at(head: u64, steps: u64, posterior: Posterior) -> Self {
        Self { head, steps, posterior, plan: OnceCell::new() }
    }
}

/// Looks at the state in memory.
struct Inspect<T>(fn(&mut ActorState) -> T);

impl<T: Send + 'static> Command for Inspect<T> {
    type Reply = T;

    async fn run(&self, state: &mut ActorState) -> Result<T> {
        Ok(self.0(state))
    }
}

struct Values(String);

impl Command for Values {
    type Reply = (u32, u64, Vec<ActionValue>);

    async fn run(&self, state: &mut ActorState) -> Result<Self::Reply> {
        let key = state.require(&self.0).await?;
        state.open(key).await?;
        Ok((state.episode(key).latest.step, lag(state), state.learner.values(key)))
    }
}

fn lag(state: &ActorState) -> u64 {
    state.learner.lag(state.ledger.summary.totals.steps)
}

impl Experiment {
    async fn wait(self: &Arc<Self>, ask: fn(&mut ActorState) -> Option<oneshot::Receiver<()>>) -> Result<()> {
        if let Some(receiver) = self.call(Inspect(ask)).await? {
            // However the wait ends, the caller goes on with the best that there is.
            let _ = tokio::time::timeout(LONGEST_WAIT, receiver).await;
        }
        Ok(())
    }

    /// The episode's step, the candidates' lag and each action's value, once the candidates reflect all data.
    pub async fn values(self: &Arc<Self>, episode: String) -> Result<(u32, u64, Vec<ActionValue>)> {
        self.wait(|state| {
            state.learner.refresh();
            state.jobs.until(&state.learner, learn::Learner::is_fresh)
        })
        .await?;
        self.call(Values(episode)).await
    }

    /// The candidates that are serving now.
    pub async fn candidates(self: &Arc<Self>) -> Result<Vec<learn::Standing>> {
        self.call(Inspect(|state| state.learner.candidates())).await
    }

    /// How far learning has come, and how many steps the candidates lag.
    pub async fn progress(self: &Arc<Self>) -> Result<(Progress, u64)> {
        self.call(Inspect(|state| (state.learner.progress(), lag(state)))).await
    }

    /// The posterior given every fact so far. Callers at the same time share the work.
    pub async fn learned(self: &Arc<Self>) -> Result<Arc<Learned>> {
        let wanted = self.service.summary(self.id).await?.head;
        let mut latest = self.learned.lock().await;
        if let Some(learned) = latest.as_ref().filter(|learned| learned.head >= wanted) {
            return Ok(learned.clone());
        }
        let learned = self
            .on_snapshot(|snapshot, facts, (head, steps)| Ok(Learned::at(head, steps, snapshot.posterior(facts)?)))
            .await?;
        Ok(latest.insert(Arc::new(learned)).clone())
    }

    /// One unit's posterior, or the fleet's if no unit is named.
    pub async fn learned_of(self: &Arc<Self>, unit: Option<String>) -> Result<Arc<Learned>> {
        let fleet = self.learned().await?;
        let Some(unit) = unit else { return Ok(fleet) };
        let missing = Error::no_unit(&unit);
        let learned = self.on_snapshot(move |snapshot, facts, (head, steps)| {
            let posterior = snapshot.unit_posterior(facts, &unit, &fleet.posterior)?;
            Ok(posterior.map(|posterior| Arc::new(Learned::at(head, steps, posterior))))
        });
        learned.await?.ok_or(missing)
    }

    /// All units, with how each differs from the fleet. Those that stand out most come first.
    pub async fn units(self: &Arc<Self>) -> Result<Vec<UnitSummary>> {
        self.on_snapshot(|snapshot, facts, _| snapshot.units(facts)).await
    }

    /// The steps most worth asking about, best first, each with its episode's id.
    pub async fn questions(self: &Arc<Self>, most: u32) -> Result<Vec<(String, Question)>> {
        let (head, questions) = self
            .on_snapshot(move |snapshot, facts, _| Ok((snapshot.head(), snapshot.questions(facts, most as usize)?)))
            .await?;
        let keys: BTreeSet<_> = questions.iter().map(|question| question.episode).collect();
        let episodes = self.service.store().history(self.id, head).episodes(&Vec::from_iter(keys)).await?;
        let ids: BTreeMap<_, _> = episodes.into_iter().map(|episode| (episode.key, episode.id)).collect();
        Ok(questions.into_iter().map(|question| (ids[&question.episode].clone(), question)).collect())
    }

    /// The likeliest states at each of these steps that an episode has reached, given all that is known now.
    pub async fn smoothed(self: &Arc<Self>, id: &str, steps: RangeInclusive<u32>) -> Result<Vec<Vec<(State, f64)>>> {
        /// The states that are listed for a step.
        const SHOWN: usize = 16;
        let episode = self.episode(id).await?.key;
        self.decoded(move |decoder| decoder.smoothed(episode, steps, SHOWN)).await
    }

    /// Runs `decode` on the log as it stands, off the request threads.
    pub async fn decoded<T: Send + 'static>(
        self: &Arc<Self>,
        decode: impl FnOnce(&mut Decoder) -> std::result::Result<T, LogError> + Send + 'static,
    ) -> Result<T> {
        self.on_snapshot(move |snapshot, facts, _| decode(&mut snapshot.decoder(facts, None)?)).await
    }

    /// Runs `work` off the request threads, on a copy of the learner's state. It also gets the log, and the log's head
    /// and number of steps at the time of the copy. The copy is taken once the learner has little of the log left to read.
    async fn on_snapshot<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Snapshot, &Facts, (u64, u64)) -> std::result::Result<T, LogError> + Send + 'static,
    ) -> Result<T> {
        self.wait(|state| {
            let steps = state.ledger.summary.totals.steps;
            state.jobs.until(&state.learner, move |learner| learner.lag(steps) <= SHORT_BACKLOG)
        })
        .await?;
        let copy = Inspect(|state| {
            let summary = &state.ledger.summary;
            ((summary.head, summary.totals.steps), state.learner.snapshot())
        });
        let ((position, mut snapshot), facts) = (self.call(copy).await?, self.service.store().facts(self.id));
        Ok(self.service.compute(Lane::Report, move || work(&mut snapshot, &facts, position)).await??)
    }

    /// The policy of a posterior's mean model, well solved, for a task or for the model's own rewards.
    pub async fn plan(&self, learned: Arc<Learned>, task: Option<Task>) -> Result<Arc<Solution>> {
        let (source, prior, is_kept) = (learned.clone(), self.prior.clone(), task.is_none());
        let solve = move || Arc::new(learn::plan(&source.posterior.problem(&prior, task.as_ref())));
        let solved = self.service.compute(Lane::Report, solve);
        if is_kept { learned.plan.get_or_try_init(|| solved).await.cloned() } else { solved.await }
    }
}
