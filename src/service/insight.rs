//! What the learner knows: values, candidates, progress and the posterior.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, oneshot};

use super::actor::{ActorState, Command};
use super::{Experiment, Lane, Result};
use crate::learn::{self, ActionValue, Posterior, Progress};
use crate::solve::Solution;

/// The longest that a call waits for the candidates to catch up.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A survey reads a backlog of this many steps itself. It leaves a longer one to the jobs, whose work is kept.
const SURVEYED_BACKLOG: u64 = 10_000;

/// The posterior at one place in the log.
pub struct Learned {
    head: u64,
    pub steps: u64,
    pub posterior: Posterior,
    plan: OnceCell<Arc<Solution>>,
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

    /// The posterior given every fact so far. Callers at the same time share one survey.
    pub async fn learned(self: &Arc<Self>) -> Result<Arc<Learned>> {
        let wanted = self.service.summary(self.id).await?.head;
        let mut latest = self.learned.lock().await;
        if let Some(learned) = latest.as_ref().filter(|learned| learned.head >= wanted) {
            return Ok(learned.clone());
        }
        self.wait(|state| {
            let steps = state.ledger.summary.totals.steps;
            state.jobs.until(&state.learner, move |learner| learner.lag(steps) <= SURVEYED_BACKLOG)
        })
        .await?;
        let take = |state: &mut ActorState| {
            (state.ledger.summary.head, state.ledger.summary.totals.steps, state.learner.survey())
        };
        let (head, steps, survey) = self.call(Inspect(take)).await?;
        let facts = self.service.store().facts(self.id);
        let posterior = self.service.compute(Lane::Report, move || survey.run(&facts)).await??;
        Ok(latest.insert(Arc::new(Learned { head, steps, posterior, plan: OnceCell::new() })).clone())
    }

    /// The policy of the posterior's mean model, well solved.
    pub async fn plan(self: &Arc<Self>) -> Result<Arc<Solution>> {
        let learned = self.learned().await?;
        let (source, prior) = (learned.clone(), self.prior.clone());
        let solve = move || Arc::new(learn::plan(&source.posterior.model(&prior)));
        learned.plan.get_or_try_init(|| self.service.compute(Lane::Report, solve)).await.cloned()
    }
}
