//! Learning from a whole history file, as `medusa learn` and Python's `learn` do.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Judgement, Recorded};
use crate::format::evidence::by_name;
use crate::format::prior::{Lessons, PriorSpec, carry_over};
use crate::learn::{LogError, Posterior, Prior, Question, Settings, Snapshot, UnitSummary};
use crate::pomdp::Faults;

/// What a [`Fit`] is working on.
#[derive(Clone, Copy, Debug)]
pub enum Phase {
    /// With the number of the log's entries that have been read.
    Fitting(u64),
    Intervals,
    Judging,
}

/// What was learned from a file, and how well that explains it.
pub struct Fit<'a> {
    pub recorded: &'a Recorded,
    pub prior: Arc<Prior>,
    pub snapshot: Snapshot,
    pub posterior: Posterior,
    /// Those that stand out most come first.
    pub units: Vec<UnitSummary>,
    pub judgement: Judgement,
    /// The log-likelihood by cross-validation, where there is one.
    pub held_out: Option<f64>,
}

impl<'a> Fit<'a> {
    pub fn new(
        recorded: &'a Recorded,
        prior: Arc<Prior>,
        settings: Settings,
        progress: impl Fn(Phase),
    ) -> Result<Self, LogError> {
        let (log, reliability) = (&recorded.log, settings.reliability);
        let mut snapshot = Snapshot::of_whole_log(prior.clone(), settings, log.head());
        progress(Phase::Fitting(0));
        snapshot.catch_up(log, |reached| progress(Phase::Fitting(reached)))?;
        progress(Phase::Intervals);
        let (posterior, units) = (snapshot.posterior(log)?, snapshot.units(log)?);
        progress(Phase::Judging);
        let judgement = Judgement::of_posterior(recorded, &prior, &posterior, reliability)?;
        let held_out = snapshot.held_out(log)?.filter(|_| judgement.observations > 0);
        Ok(Self { recorded, prior, snapshot, posterior, units, judgement, held_out })
    }

    /// The steps whose true state would teach most. With `only_present`, these are the last steps of episodes
    /// that are not done.
    pub fn questions(&mut self, most: usize, only_present: bool) -> Result<Vec<Question>, LogError> {
        let Recorded { log, episodes, .. } = self.recorded;
        let is_present = |key, step| episodes.get(&key).is_some_and(|own| !own.done && step == own.steps());
        self.snapshot.questions_among(log, most, &|key, step| !only_present || is_present(key, step))
    }

    /// Questions with the file's own episode ids and times.
    pub fn questions_json(&self, questions: &[Question]) -> Value {
        let named = |Question { episode, step, information, belief }: &Question| {
            let episode = &self.recorded.episodes[episode];
            json!({
                "episode": episode.id, "step": step, "time": episode.time(*step), "information": information,
                "belief": by_name(&self.prior.mean_model().spaces().states, belief.iter().copied())
            })
        };
        questions.iter().map(named).collect()
    }

    /// The posterior as a prior, to go on learning from.
    pub fn next_prior(&self) -> Result<PriorSpec, Faults> {
        Ok(PriorSpec::of(&carry_over(&self.prior, &Lessons::of(&self.prior, &self.posterior))?))
    }
}
