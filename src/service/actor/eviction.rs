//! When quiet episodes and idle experiments leave memory.

use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;

use super::ActorState;
use crate::domain::Summary;
use crate::learn::{Learner, Prior};
use crate::service::{Experiment, limits, setup};

/// How often an experiment that is in use is looked at.
pub const TICK: Duration = Duration::from_secs(1);
/// An episode that has been quiet for this long leaves memory. Resuming it takes three reads.
const EPISODE_TIMEOUT: Duration = Duration::from_secs(120);
/// The timeout when memory holds more than half of [`limits::ACTIVE_EPISODES`].
const CROWDED_TIMEOUT: Duration = Duration::from_secs(1);
/// The bounds on the grace period, for which an experiment counts as in use after a call. Within them, the period is
/// the experiment's age at its last write. So a slow robot keeps its candidates, and yet thousands of experiments that
/// were each used briefly do not pile up.
const GRACE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(120)];
/// The grace period is also at least this many times as long as solving the first candidates took. Otherwise polling an
/// experiment could keep the solvers busy with reloading it.
const WARM_UP_FACTOR: u32 = 20;
/// The longest that an idle experiment keeps its share of the memory for idle ones.
const LONGEST_IDLE: Duration = Duration::from_secs(30 * 60);

pub struct Eviction {
    last_call: Instant,
    /// The experiment's age at this actor's last write.
    age: Duration,
    /// Its share of the memory for idle experiments, while it is one.
    idle_share: Option<OwnedSemaphorePermit>,
}

impl Eviction {
    pub fn new() -> Self {
        Self { last_call: Instant::now(), age: Duration::ZERO, idle_share: None }
    }

    pub fn is_idle(&self) -> bool {
        self.idle_share.is_some()
    }

    pub fn note_call(&mut self) {
        (self.last_call, self.idle_share) = (Instant::now(), None);
    }

    pub fn note_write(&mut self, summary: &Summary) {
        self.age = Duration::from_micros((summary.updated_at - summary.created_at).max(0) as u64);
    }

    /// Returns the time until the next tick, or `None` if the experiment should leave memory.
    pub fn tick(&mut self, experiment: &Experiment, mut state: Option<&mut ActorState>) -> Option<Duration> {
        if self.is_idle() {
            return None;
        }
        let quiet = self.last_call.elapsed();
        if state.as_mut().map_or(quiet < TICK, |state| self.maintain(state, quiet)) {
            return Some(TICK);
        }
        let kibibytes = u32::try_from(bytes(&experiment.prior, state.map(|state| &state.learner)) >> 10).ok()?;
        self.idle_share = Some(experiment.service.0.idle_memory.clone().try_acquire_many_owned(kibibytes).ok()?);
        Some(LONGEST_IDLE)
    }

    /// Evicts quiet episodes, starts a job and saves a checkpoint if those are due, and returns whether the experiment
    /// still counts as in use.
    fn maintain(&self, state: &mut ActorState, quiet: Duration) -> bool {
        if state.episodes.len() > limits::ACTIVE_EPISODES / 2 {
            state.evict(state.episodes.unused_for(CROWDED_TIMEOUT));
        } else if !state.is_lockstep() {
            // A resumed episode's beliefs differ a little, so in lockstep the clock must not decide.
            state.evict(state.episodes.unused_for(EPISODE_TIMEOUT));
        }
        state.start_job();
        let grace = self.age.max(WARM_UP_FACTOR * state.jobs.warm_up).clamp(GRACE[0], GRACE[1]);
        state.jobs.save_if_due(&state.learner, quiet >= grace);
        state.jobs.is_running() || quiet < grace
    }
}

/// Roughly the memory that an experiment takes. A learner counts its prior itself.
fn bytes(prior: &Prior, learner: Option<&Learner>) -> usize {
    /// The actor, its queue and the learner's fixed parts.
    const OVERHEAD: usize = 32 << 10;
    /// A cell's outcome, its probability and the ways in which it comes about.
    const PRIOR_CELL: usize = 48;
    OVERHEAD + learner.map_or(PRIOR_CELL * setup::cells(prior), Learner::bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::history::Conventions;
    use crate::learn::Settings;
    use crate::study::{Recorded, worlds};

    #[test]
    fn an_experiment_s_size_counts_its_history() {
        let prior = worlds::named("tiger").unwrap().prior;
        let bytes_after = |steps| {
            let file = format!("action,observation\n{}", "listen,hear-left\n".repeat(steps));
            let conventions = Conventions::of(prior.mean_model(), None, None).unwrap();
            let log = Recorded::read(file.as_bytes(), prior.mean_model().spaces(), conventions).unwrap().log;
            let mut learner = Learner::new(prior.clone(), Settings::default(), log.head(), None);
            while let Some(job) = learner.job() {
                learner.finish(job.run(&log).unwrap());
            }
            bytes(&prior, Some(&learner))
        };
        assert!(bytes_after(10_000) > bytes_after(10) + 4 * 10_000);
    }
}
