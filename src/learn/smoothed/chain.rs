//! One blocked Gibbs chain: sample the states given θ, then θ given the states.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::drift::Change;
use super::smoother::Smoother;
use crate::learn::dirichlet::draw;
use crate::learn::dynamics::FLOOR;
use crate::learn::log::Percept;
use crate::learn::posterior::Moments;
use crate::learn::prior::{Prior, RowKey};
use crate::learn::random::Rng;
use crate::learn::stretch::Stretch;
use crate::learn::tally::{Counts, Tally};

/// The posterior that a chain samples.
pub struct Target<'a> {
    pub prior: &'a Prior,
    pub decay: Option<f64>,
    pub changes: &'a [Change],
    /// The prior's counts, with the little that is remembered from before each change.
    pub base: Vec<f64>,
    /// The stretches whose states are sampled, newest first.
    pub recent: Vec<&'a Stretch>,
    /// The stretches on which chains are compared.
    pub judged: Vec<&'a Stretch>,
    /// The counts of all older stretches that the chain should heed.
    pub old: Counts,
}

impl Target<'_> {
    pub fn smoother(&self, theta: &[f64]) -> Smoother<'_> {
        Smoother::new(self.prior, theta, self.changes)
    }

    /// The log-likelihood of θ, plus what the prior says for one component over another.
    ///
    /// The part of the prior that is flat is left out. It charges so much for each row with rare
    /// outcomes that a model which merges two states would outrank the one that predicts better.
    pub fn score(&self, theta: &[f64]) -> f64 {
        let preference = |group: Range<usize>| {
            let flat = self.base[group.clone()].iter().copied().fold(1.0, f64::min);
            group.map(|component| (self.base[component] - flat) * theta[component].max(FLOOR.into()).ln()).sum::<f64>()
        };
        self.smoother(theta).likelihood(&self.judged) + self.prior.groups().map(preference).sum::<f64>()
    }

    /// Roughly the nanoseconds that a sweep takes.
    pub fn sweep_cost(&self) -> usize {
        let steps: usize = self.recent.iter().map(|stretch| stretch.size()).sum();
        1_000 + steps * self.prior.layout().step_cost() + 5 * self.prior.cells() + 30 * self.base.len()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chain {
    pub theta: Vec<f64>,
    /// The mean θ of its last run.
    pub mean: Vec<f64>,
    /// The [`Target::score`] of that mean, which is far less noisy than a draw's.
    pub score: f64,
    /// Sweeps since it began.
    pub age: usize,
}

impl Chain {
    pub fn at(theta: Vec<f64>) -> Self {
        Self { mean: theta.clone(), theta, score: f64::MIN, age: 0 }
    }

    /// A chain that owes nothing to the others. It begins from what was perceived in answered states.
    pub fn from_answers(target: &Target, rng: &mut Rng) -> Self {
        /// More than 1, so that the answers outweigh a flat prior in deciding which state is which.
        const ANSWER_WEIGHT: f64 = 4.0;
        let prior = target.prior;
        let mean = prior.normalised(&target.base);
        let mut tally = Tally::new(prior, None);
        for stretch in &target.judged {
            for (position, evidence) in stretch.own_evidence().filter(|known| known.0 > 0) {
                let step = &stretch.moves[position - 1];
                let Percept::Seen(seen) = step.percept else { continue };
                for (state, share) in evidence.shares() {
                    if let Some(cell) = prior.cell(RowKey::Observation(step.action, state), seen.0) {
                        tally.share(cell, ANSWER_WEIGHT * share, &mean);
                    }
                }
            }
        }
        Self::at(draw(prior, &tally.posterior(), rng))
    }

    /// One sweep. Returns the counts of the conditional Dirichlets that θ was drawn from.
    pub fn sweep(&mut self, target: &Target, rng: &mut Rng) -> Vec<f64> {
        let mut tally = Tally::new(target.prior, target.decay);
        target.smoother(&self.theta).count(&target.recent, 1, &mut tally, rng);
        tally.add_older(&target.old);
        let mut counts = tally.counts;
        counts.iter_mut().zip(&target.base).for_each(|(count, base)| *count += base);
        self.theta = draw(target.prior, &counts, rng);
        self.age += 1;
        counts
    }

    /// Sweeps, scores itself, and returns the mixture of the conditional Dirichlets. The first
    /// quarter is left out, as the chain is still catching up with new facts.
    pub fn run(&mut self, target: &Target, sweeps: usize, rng: &mut Rng) -> Moments {
        let mut moments = Moments::new(target.prior);
        for sweep in 0..sweeps {
            let counts = self.sweep(target, rng);
            if sweep >= sweeps / 4 {
                moments.add(target.prior, &counts);
            }
        }
        self.mean = moments.mean();
        self.score = target.score(&self.mean);
        moments
    }
}
