//! The `smoothed` learner's posterior: Gibbs sampling over all steps, at a flat cost.
//!
//! Rival chains sample the recent stretches alone. Once there are older ones, a further chain
//! adds their counts, and follows the rivals' leader if that finds a better mode.

mod backing;
mod chain;
mod drift;
mod relabel;
mod rivals;
mod smoother;
mod survey;
#[cfg(test)]
mod tests;
mod vagueness;

use serde::{Deserialize, Serialize};

use self::chain::{Chain, Target};
pub use self::drift::Change;
use self::rivals::Rivals;
pub use self::smoother::Smoother;
use self::vagueness::Vagueness;
use super::history::{History, News};
use super::log::LogError;
use super::prior::Prior;
use super::random::Rng;
use super::source::Source;
use super::stretch::Stretch;
use super::tally::{Counts, Tally};

/// About the nanoseconds of sweeping for each step that the window can hold, and the bounds on the sweeps.
type Effort = (usize, usize, usize);
/// For each chain in a round, and for each rival of a learner that has settled.
const ROUND: Effort = (500, 3, 40);
const TICK_OVER: Effort = (0, 2, 2);
/// The further rounds that data get when they arrive all at once, as from an import.
const CATCH_UP_ROUNDS: f64 = 24.0;
/// With this many new steps at once, the controllers have outrun the sampler.
const FLOOD: usize = 1_500;
/// How many old steps are counted again for each new one. More keep old counts closer to the model.
const REVISITS: usize = 10;
/// Paths averaged in old stretches. Their counts stand for a long time, so noise in them would too.
const OLD_PATHS: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Smoothed {
    rivals: Rivals,
    /// The chain that heeds the old counts too.
    whole: Option<Chain>,
    vagueness: Vagueness,
    pub changes: Vec<Change>,
    /// The mean counts of the best chain's last run.
    pub counts: Vec<f64>,
    /// Old steps that are due to be counted again.
    allowance: usize,
}

fn target<'a>(prior: &'a Prior, decay: Option<f64>, history: &'a History, changes: &'a [Change]) -> Target<'a> {
    let (recent, judged) = (history.recent(), history.recent_and_witnesses());
    Target { prior, decay, changes, base: drift::base_counts(prior, changes), recent, judged, old: Counts::default() }
}

fn whole_target<'a>(prior: &'a Prior, decay: Option<f64>, history: &'a History, changes: &'a [Change]) -> Target<'a> {
    Target { old: history.old_counts(prior, decay), ..target(prior, decay, history, changes) }
}

fn sweeps(target: &Target, history: &History, (nanoseconds, least, most): Effort) -> usize {
    (nanoseconds * history.window / target.sweep_cost()).clamp(least, most)
}

/// Makes counts that rest on the prior counts `used` rest on those `given`.
fn restate(counts: &mut [f64], used: &[f64], given: &[f64]) {
    counts.iter_mut().zip(used.iter().zip(given)).for_each(|(count, (used, given))| *count += given - used);
}

impl Smoothed {
    /// Brings the chains up to date with a history. Returns whether earlier draws no longer hold.
    ///
    /// A learner that has `settled` only keeps its rivals ticking over, once its history is longer
    /// than the window or its steps come in a flood.
    pub fn update(
        &mut self,
        history: &mut History,
        news: News,
        settled: bool,
        source: &Source,
        decay: Option<f64>,
        rng: &mut Rng,
    ) -> Result<bool, LogError> {
        if !news.any && !self.rivals.is_empty() {
            return Ok(false);
        }
        let mut upset = self.judge_prior(source.prior, decay, history) || news.reconsidered;
        let prior = self.vagueness.in_force(source.prior);
        if news.reconsidered {
            self.reopen_changes(history);
        }
        let share = news.size as f64 / (history.recent_size() + history.old_size()).max(1_000) as f64;

        // Deep in a long backlog, the rivals' window would be gone before anyone drew from it.
        let passing =
            history.old_size() > 2 * history.window && source.head - history.cursor > 2 * history.window as u64;
        let (rounds, effort) = match settled && !upset && (self.whole.is_some() || news.size >= FLOOD) {
            true => (1, TICK_OVER),
            false => (1 + (CATCH_UP_ROUNDS * share * share.sqrt()) as usize, ROUND),
        };
        for _ in 0..if passing && self.whole.is_some() { 0 } else { rounds } {
            upset |= self.compete(prior, decay, history, effort, rng);
        }
        if decay.is_none() {
            upset |= self.notice_change(source.prior, history, rng);
        }
        self.allowance = history.take_turns(self.allowance + REVISITS * news.size);
        self.count_old(history, source, decay, rng)?;
        if passing {
            self.vagueness.suspend();
        } else if let Some(other) = self.vagueness.alternative(source.prior) {
            let target = target(other, decay, history, &self.changes);
            let sweeps = rounds * sweeps(&target, history, effort) / 2 + 1;
            self.vagueness.prepare(&target, self.rivals.leader(), sweeps, rng);
        }
        let target = whole_target(prior, decay, history, &self.changes);
        if history.frontier() > 0 {
            let whole = self.whole.get_or_insert_with(|| self.rivals.leader().clone());
            self.counts = whole.run(&target, sweeps(&target, history, ROUND), rng).counts();
        } else {
            self.counts = self.rivals.leader().clone().run(&target, 2, rng).counts();
        }
        restate(&mut self.counts, prior.counts(), source.prior.counts());
        Ok(upset)
    }

    /// Returns whether another form of the prior has come into force.
    fn judge_prior(&mut self, given: &Prior, decay: Option<f64>, history: &mut History) -> bool {
        if self.rivals.is_empty() {
            return false;
        }
        let verdict = self.vagueness.judge(&target(given, decay, history, &self.changes), self.rivals.leader());
        let Some(chain) = verdict else { return false };
        self.rivals.admit(chain);
        history.mark_all_stale();
        true
    }

    fn best(&self) -> &Chain {
        self.whole.as_ref().unwrap_or(self.rivals.leader())
    }

    fn compete(
        &mut self,
        prior: &Prior,
        decay: Option<f64>,
        history: &mut History,
        effort: Effort,
        rng: &mut Rng,
    ) -> bool {
        let target = target(prior, decay, history, &self.changes);
        let upset = self.rivals.compete(&target, sweeps(&target, history, effort), rng);
        let Some(whole) = &mut self.whole else { return upset };
        whole.score = target.score(&whole.mean);
        let leader = self.rivals.leader();
        let beaten = upset && leader.score > whole.score && !self.rivals.agree(&target, leader, whole);
        if beaten {
            *whole = leader.clone();
            history.mark_all_stale();
        }
        beaten
    }

    /// An episode that was taken out may have been what looked like a change, so recent changes have
    /// to be found again.
    fn reopen_changes(&mut self, history: &mut History) {
        let older = self.changes.partition_point(|change| change.is_before(history.frontier()));
        if older < self.changes.len() {
            self.changes.truncate(older);
            history.mark_all_stale();
        }
    }

    fn notice_change(&mut self, given: &Prior, history: &mut History, rng: &mut Rng) -> bool {
        let prior = self.vagueness.in_force(given);
        let found =
            drift::detect(given, &whole_target(prior, None, history, &self.changes), history, &self.best().mean, rng);
        let Some(change) = found else { return false };
        history.retain_old(|component| change.dirichlets.binary_search(&prior.owner(component)).is_err());
        drift::record(&mut self.changes, change);
        self.whole = None;
        self.compete(prior, None, history, ROUND, rng);
        true
    }

    /// Counts the stretches that have grown old, and those that are due again, under the mean θ.
    fn count_old(
        &self,
        history: &mut History,
        source: &Source,
        decay: Option<f64>,
        rng: &mut Rng,
    ) -> Result<(), LogError> {
        let mut count = |stretches: &[&Stretch]| {
            let mut tally = Tally::new(source.prior, decay);
            Smoother::new(source.prior, &self.best().mean, &self.changes).count(stretches, OLD_PATHS, &mut tally, rng);
            tally.sparse()
        };
        history.recount(source, decay, &mut count)?;
        history.retire(source.prior, decay, &mut count);
        Ok(())
    }

    /// Draws from the posterior, a few sweeps apart.
    pub fn draw(
        &mut self,
        prior: &Prior,
        decay: Option<f64>,
        history: &History,
        draws: usize,
        rng: &mut Rng,
    ) -> Vec<Vec<f64>> {
        let target = whole_target(self.vagueness.in_force(prior), decay, history, &self.changes);
        let apart = sweeps(&target, history, ROUND).div_ceil(8);
        let draw = |_| match &mut self.whole {
            None => self.rivals.draw(&target, apart, rng),
            Some(whole) => {
                whole.sweep(&target, rng);
                whole.theta.clone()
            }
        };
        (0..draws).map(draw).collect()
    }
}
