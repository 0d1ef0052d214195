//! What the learner knows: values, candidates, progress and the posterior.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, oneshot};

use super::experiment::Command;
use super::run::Run;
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
struct Inspect<T>(fn(&mut Run) -> T);

impl<T: Send + 'static> Command for Inspect<T> {
    type Reply = T;

    async fn run(&self, run: &mut Run) -> Result<T> {
        Ok(self.0(run))
    }
}

struct Values(String);

impl Command for Values {
    type Reply = (u32, u64, Vec<ActionValue>);

    async fn run(&self, run: &mut Run) -> Result<Self::Reply> {
        let key = run.require(&self.0).await?;
        run.open(key).await?;
        Ok((run.episode(key).now.step, run.lag(), run.learner.values(key)))
    }
}

impl Run {
    fn lag(&self) -> u64 {
        self.learner.lag(self.ledger.standing.totals.steps)
    }
}

impl Experiment {
    async fn wait(self: &Arc<Self>, ask: fn(&mut Run) -> Option<oneshot::Receiver<()>>) -> Result<()> {
        if let Some(receiver) = self.call(Inspect(ask)).await? {
            // However the wait ends, the caller goes on with the best that there is.
            let _ = tokio::time::timeout(LONGEST_WAIT, receiver).await;
        }
        Ok(())
    }

    /// The episode's step, the candidates' lag and each action's value, once the candidates reflect all data.
    pub async fn values(self: &Arc<Self>, episode: String) -> Result<(u32, u64, Vec<ActionValue>)> {
        self.wait(|run| {
            run.learner.refresh();
            run.until(|run| run.learner.is_fresh())
        })
        .await?;
        self.call(Values(episode)).await
    }

    /// The candidates that are serving now.
    pub async fn candidates(self: &Arc<Self>) -> Result<Vec<learn::Standing>> {
        self.call(Inspect(|run| run.learner.candidates())).await
    }

    /// How far learning has come, and how many steps the candidates lag.
    pub async fn progress(self: &Arc<Self>) -> Result<(Progress, u64)> {
        self.call(Inspect(|run| (run.learner.progress(), run.lag()))).await
    }

    /// The posterior given every fact so far. Callers at the same time share one survey.
    pub async fn learned(self: &Arc<Self>) -> Result<Arc<Learned>> {
        let wanted = self.service.standing(self.id).await?.head;
        let mut latest = self.learned.lock().await;
        if let Some(learned) = latest.as_ref().filter(|learned| learned.head >= wanted) {
            return Ok(learned.clone());
        }
        self.wait(|run| run.until(|run| run.lag() <= SURVEYED_BACKLOG)).await?;
        let take = |run: &mut Run| (run.ledger.standing.head, run.ledger.standing.totals.steps, run.learner.survey());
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
