//! The `smoothed` learner's posterior: Gibbs sampling over all steps, at a flat cost.
//!
//! A population of chains samples the window of recent segments alone, so that old counts can never
//! outvote a better mode. Once there are older segments, a further chain adds their counts. It gives
//! the posterior its centre, and the population gives it its shape.

mod chain;
mod change_point;
mod gauges;
mod labels;
mod pooling;
mod population;
mod split;
mod summary;
#[cfg(test)]
mod tests;
mod units;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::chain::{Chain, Target};
use self::labels::Namings;
use self::population::{Draw, Population};
pub use self::units::{Difference, UnitSummary, Units};
use super::moments::Moments;
use crate::learn::data::{Change, Counts, History, LogError, News, Segment, Source, Statistics};
use crate::learn::filter::{Calibration, Likelihood, Links, RewardSensor};
use crate::learn::prior::Prior;
use crate::learn::random::Rng;

/// About the nanoseconds of sweeping, and the bounds on the sweeps.
type Effort = (usize, usize, usize);
/// For each chain in a round.
const ROUND: Effort = (8_000_000, 3, 15);
/// When all the data arrive at once, rounds go on until this many have found no better mode.
const PATIENCE: f64 = 24.0;
/// How many old steps are counted again for each new one. More keep old counts closer to the model.
const REVISITS: usize = 10;
/// Paths averaged in old segments. Their counts stand for a long time, so noise in them would too.
const OLD_PATHS: usize = 4;

/// The settings that the sampler depends on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub decay: Option<f64>,
    pub reward_evidence: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gibbs {
    options: Options,
    population: Population,
    /// The chain that heeds the old counts too, and the spread of the leader's draws without them.
    whole: Option<(Chain, Moments)>,
    pub calibration: Arc<Calibration>,
    /// Oldest first. Those within the window are found anew in each update, and so can be undone.
    pub changes: Vec<Change>,
    /// Old steps that are due to be counted again.
    allowance: usize,
    pub units: Units,
}

fn sweeps(target: &Target, (nanoseconds, least, most): Effort) -> usize {
    (nanoseconds / target.sweep_cost()).clamp(least, most)
}

impl Gibbs {
    pub fn new(options: Options) -> Self {
        let (population, calibration) = (Population::default(), Arc::default());
        Self {
            options,
            population,
            whole: None,
            calibration,
            changes: Vec::new(),
            allowance: 0,
            units: Units::default(),
        }
    }

    /// The posterior given some segments alone.
    fn target<'a>(&self, prior: &'a Prior, changes: &'a [Change], segments: Vec<&'a Segment>) -> Target<'a> {
        Target {
            likelihood: Likelihood { prior, changes, calibration: self.calibration.clone() },
            decay: self.options.decay,
            data: Links::new(segments),
            old: Counts::default(),
            remembered: change_point::remembered(prior, changes),
        }
    }

    /// The posterior given the whole history.
    fn whole_target<'a>(&self, prior: &'a Prior, changes: &'a [Change], history: &'a History) -> Target<'a> {
        let mut old = history.old_counts(prior, self.options.decay);
        for change in changes.iter().filter(|change| !change.is_before(history.frontier())) {
            old.0.retain(|count| !change.dirichlets.contains(&prior.owner(count.0 as usize)));
        }
        Target { old, ..self.target(prior, changes, history.recent()) }
    }

    /// The changes that are too old to be found again.
    fn settled_changes(&self, history: &History) -> Vec<Change> {
        self.changes.iter().filter(|change| change.is_before(history.frontier())).cloned().collect()
    }

    fn best(&self) -> &Chain {
        self.whole.as_ref().map_or(self.population.leader(), |whole| &whole.0)
    }

    pub fn is_blank(&self) -> bool {
        self.population.is_empty()
    }

    /// The mean θ in the leading mode.
    pub fn mean(&self) -> &[f64] {
        &self.best().mean
    }

    /// The data's counts in that mode, as last sampled. Empty before the first update.
    pub fn counts(&self) -> &[f64] {
        if self.population.is_empty() { &[] } else { &self.best().counts }
    }

    /// Brings the chains up to date with a history. Returns whether earlier draws no longer hold.
    ///
    /// A learner that has `settled` only keeps its population ticking over, once its history is longer
    /// than the window or its steps come in a flood. `rewards` says what each of the model's is now taken to be.
    pub fn update(
        &mut self,
        history: &mut History,
        news: News,
        (settled, rewards): (bool, &dyn Fn(f64) -> f64),
        source: &Source,
        rng: &mut Rng,
    ) -> Result<bool, LogError> {
        /// With this many new steps at once, the controllers have outrun the sampler.
        const FLOOD: usize = 1_500;
        if !news.any && !self.population.is_empty() {
            return Ok(false);
        }
        let (prior, size) = (source.prior, history.recent_size() + history.old_size());
        if self.options.reward_evidence {
            Arc::make_mut(&mut self.calibration).rewards = RewardSensor::fit(prior, &history.recent(), rewards);
        }
        let share = (news.size.max(news.reconsidered_size) as f64 / size.max(300) as f64).min(1.0);
        // In a huge model whose states the prior tells apart, searching for other modes costs much and finds none.
        let is_plain = prior.layout().has_beam() && prior.exchangeable().is_empty();
        let share = if is_plain { share.min(0.1) } else { share };
        let idle = settled && !news.reconsidered && (self.whole.is_some() || news.size >= FLOOD);
        // Deep in a long backlog, the window would be gone before anyone drew from it.
        let passing = self.whole.is_some() && source.head - history.cursor > 2 * history.window as u64;

        let mut upset = news.reconsidered;
        if news.reconsidered {
            self.changes = self.settled_changes(history);
        }
        self.calibrate_gauges(prior, history, share > 0.2, rng);
        if share > 0.5 {
            upset |= self.temper(prior, history, rng);
        }
        let (patience, effort) =
            if idle { (1, (0, 2, 2)) } else { (1 + (PATIENCE * share * share.sqrt()) as usize, ROUND) };
        let mut calm = 0;
        for _ in 0..if passing { 0 } else { 3 * patience - 2 } {
            let overtaken = self.compete(prior, history, effort, rng);
            (upset, calm) = (upset || overtaken, if overtaken { 0 } else { calm + 1 });
            if calm == patience {
                break;
            }
        }
        self.calibrate_gauges(prior, history, false, rng);
        self.update_units(history, source, upset && !passing, rng)?;
        if self.options.decay.is_none() && self.find_changes(prior, history, rng) {
            self.whole = None;
            self.compete(prior, history, ROUND, rng);
            self.update_units(history, source, true, rng)?;
            upset = true;
        }
        self.allowance = history.take_turns(self.allowance + REVISITS * news.size);
        self.count_old(history, source, rng)?;
        self.follow_old(prior, history, rng);
        Ok(upset)
    }

    fn calibrate_gauges(&mut self, prior: &Prior, history: &History, afresh: bool, rng: &mut Rng) {
        /// The latest steps that the gauges are fitted to.
        const STEPS: usize = 8_192;
        if prior.mean_model().gauges().is_empty() {
            return;
        }
        let target = self.target(prior, &self.changes, Segment::first_of(history.recent(), STEPS));
        let theta = if self.is_blank() { &prior.normalised(prior.counts())[..] } else { self.mean() };
        let errors = gauges::refit(&target.likelihood, &target.data, theta, afresh, rng);
        Arc::make_mut(&mut self.calibration).gauges = errors;
    }

    /// Data tempering: rounds on growing parts of the window, answered segments first. A sampler finds
    /// its way on a little data, where it moves freely, before more pins it down.
    fn temper(&mut self, prior: &Prior, history: &History, rng: &mut Rng) -> bool {
        const ROUNDS: usize = 4;
        let (mut segments, changes) = (history.recent_and_anchors(), self.changes.clone());
        segments.sort_by_key(|segment| segment.evidence.is_empty());
        let (mut size, mut stage, mut upset) = (0, 512, false);
        for (at, segment) in segments.iter().enumerate() {
            size += segment.size();
            if size >= stage && 2 * size <= history.recent_size() {
                let mut part = segments[..=at].to_vec();
                part.sort_by_key(|segment| std::cmp::Reverse(segment.key));
                let target = self.target(prior, &changes, part);
                (0..ROUNDS).for_each(|_| upset |= self.population.compete(&target, sweeps(&target, ROUND), rng));
                stage = 3 * size;
            }
        }
        upset
    }

    /// One round. Returns whether the posterior has passed to another mode.
    fn compete(&mut self, prior: &Prior, history: &mut History, effort: Effort, rng: &mut Rng) -> bool {
        let changes = self.changes.clone();
        let target = self.target(prior, &changes, history.recent_and_anchors());
        let overtaken = self.population.compete(&target, sweeps(&target, effort), rng);
        let Some((whole, _)) = &self.whole else { return overtaken };
        let leader = &self.population.leader().mean;
        let beaten =
            target.score(leader) > target.score(&whole.mean) && !self.population.agree(&target, leader, &whole.mean);
        if beaten {
            self.whole = None;
            history.mark_all_stale();
        }
        beaten
    }

    /// Returns whether other Dirichlets are now taken to have changed.
    fn find_changes(&mut self, prior: &Prior, history: &History, rng: &mut Rng) -> bool {
        const MOST_KEPT: usize = 32;
        let mut changes = self.settled_changes(history);
        let target = self.whole_target(prior, &changes, history);
        let mut unaware = self.best().clone();
        if changes.len() < self.changes.len() {
            unaware.search(&target, sweeps(&target, ROUND).div_ceil(2), rng);
        }
        // What a few odd units do is no change in the world. Old counts hold theirs too, so those are left out with them.
        let mut usual = history.recent();
        usual.retain(|segment| segment.unit.as_ref().is_none_or(|unit| !self.units.odd.contains(unit)));
        let are_few = usual.len() < history.held.len() && 2 * usual.len() > history.held.len();
        let target = if are_few { self.target(prior, &changes, usual) } else { target };
        let found = change_point::detect(&target, history, &unaware.mean, rng);
        let same =
            found.iter().map(|new| &new.dirichlets).eq(self.changes[changes.len()..].iter().map(|old| &old.dirichlets));
        changes.extend(found);
        let overtaken = |at: &usize| {
            let changed_later = |d: &usize| changes[at + 1..].iter().any(|later| later.dirichlets.contains(d));
            changes[*at].dirichlets.iter().all(changed_later)
        };
        if let Some(at) = (0..changes.len().saturating_sub(MOST_KEPT)).find(overtaken) {
            changes.remove(at);
        }
        self.changes = changes;
        !same
    }

    /// Counts the segments that have grown old, and those that are due again, under the mean θ.
    /// Their counts forget nothing for a change that may yet be undone.
    fn count_old(&self, history: &mut History, source: &Source, rng: &mut Rng) -> Result<(), LogError> {
        let (prior, settled, mut theta) = (source.prior, self.settled_changes(history), self.mean().to_vec());
        self.changes[settled.len()..].iter().rev().for_each(|change| change.undo(prior, &mut theta));
        let mut count = |segments: &[&Segment]| {
            let (target, mut statistics) =
                (self.target(prior, &settled, segments.to_vec()), Statistics::new(prior, self.options.decay));
            target.data.count(&mut target.likelihood.smoother(&theta), (&mut statistics, OLD_PATHS), rng);
            statistics.sparse()
        };
        history.recount(source, self.options.decay, &mut count)?;
        history.retire(prior, self.options.decay, &mut count);
        if self.settled_changes(history).len() == settled.len() {
            return Ok(());
        }
        history.mark_all_stale();
        self.count_old(history, source, rng)
    }

    /// Moves the chain that heeds the old counts, if there are any, and notes the leader's spread.
    fn follow_old(&mut self, prior: &Prior, history: &History, rng: &mut Rng) {
        /// The sweeps that the leader's spread is remembered for.
        const MEMORY: f64 = 60.0;
        if history.frontier() == 0 {
            return;
        }
        let (recent, all) =
            (self.target(prior, &self.changes, history.recent()), self.whole_target(prior, &self.changes, history));
        let leader = self.population.leader();
        let (mut chain, mut spread) = self.whole.take().unwrap_or_else(|| (leader.clone(), Moments::new(prior)));
        chain.search(&all, sweeps(&all, ROUND), rng);
        spread.fade_to(MEMORY);
        spread.merge(&leader.clone().moments(&recent, sweeps(&recent, ROUND), rng));
        self.whole = Some((chain, spread));
    }

    /// The mean θ under namings of the states that are drawn from the posterior. Empty if all are its own.
    pub fn draw_namings(&self, prior: &Prior, history: &History, draws: usize, rng: &mut Rng) -> Vec<Vec<f64>> {
        let (target, mean) = (self.target(prior, &self.changes, history.recent_and_anchors()), self.mean());
        let namings = Namings::of(&target, mean);
        let mut drawn: Vec<_> = (0..draws).filter_map(|_| namings.draw(&target, mean, rng)).collect();
        if !drawn.is_empty() {
            drawn.resize(draws, mean.to_vec());
        }
        drawn
    }

    /// Draws from the posterior, a few sweeps apart.
    ///
    /// Beyond the window, each of the leader's draws is moved to the whole history's mean, and its
    /// distance from there is scaled as the intervals are.
    pub fn draw(&self, prior: &Prior, history: &History, draws: usize, rng: &mut Rng) -> Vec<Vec<f64>> {
        let target = self.target(prior, &self.changes, history.recent_and_anchors());
        let drawn = self.population.draw(&target, draws, sweeps(&target, ROUND).div_ceil(8), rng);
        let Some((whole, spread)) = &self.whole else { return drawn.into_iter().map(|draw| draw.theta).collect() };
        let (own, all) = (spread.strengths(prior), spread.strengths_with(prior, &whole.counts, REVISITS as f64));
        let centre = &self.population.leader().mean;
        let narrowed = |Draw { mut theta, near_leader }| {
            if near_leader || self.population.agree(&target, &theta, centre) {
                for (at, p) in theta.iter_mut().enumerate() {
                    *p = whole.mean[at] * (*p / centre[at]).powf(((own[at] + 1.0) / (all[at] + 1.0)).sqrt().min(1.0));
                }
            }
            prior.normalised(&theta)
        };
        drawn.into_iter().map(narrowed).collect()
    }
}
