//! Independent chains that compete, so that no wrong mode of the posterior is for ever.
//!
//! A Gibbs chain does not cross from one labelling of the states to another once it has much data.
//! So chains are ranked by cross-validated likelihood, and the losers keep starting again: afresh,
//! or from the leader with a split move.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::chain::{Chain, Target};
use super::labels::{Namings, swap_labels};
use super::split::split;
use crate::learn::data::{Percept, Statistics};
use crate::learn::inference::moments::Moments;
use crate::learn::prior::{Hyperparameters, RowKey, dirichlet};
use crate::learn::random::{Rng, choose, softmax};

const CHAINS: usize = 4;
/// The sweeps that a new chain gets to prove itself. More find harder modes; fewer try more starts.
const PROBATION: usize = 50;
/// The share of new chains that owe nothing to the leader.
const AFRESH: f64 = 0.4;
/// A chain this many standard deviations of a score behind the leader is out of the running.
const HOPELESS: f64 = 5.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Population {
    /// The leader comes first.
    chains: Vec<Chain>,
    /// How much scores differ between chains in the same mode, in nats.
    noise: f64,
}

/// The chains that agree with one another, pooled.
pub struct Mode {
    pub moments: Moments,
    /// Its posterior mass relative to the leading mode's.
    pub weight: f64,
}

impl Population {
    pub fn leader(&self) -> &Chain {
        &self.chains[0]
    }

    pub fn is_empty(&self) -> bool {
        self.chains.is_empty()
    }

    /// Gives each chain some sweeps. Returns whether the lead passed to another mode.
    pub fn compete(&mut self, target: &Target, sweeps: usize, rng: &mut Rng) -> bool {
        if self.chains.is_empty() {
            self.chains = (0..CHAINS).map(|_| afresh(target, rng)).collect();
        } else {
            self.replace_losers(target, rng);
        }
        let before = self.leader().mean.clone();
        let moved = self.each(rng, |at, chain, rng| {
            chain.search(target, sweeps, rng);
            let renamed = Namings::of(target, &chain.mean).improve(target, &chain.mean, rng);
            renamed.or_else(|| swap_labels(target, &chain.mean, sweeps / 4, at == 0, rng)).map(|theta| {
                chain.theta = theta;
                chain.search(target, sweeps / 2, rng);
            })
        });
        let mut noises: Vec<f64> = self.chains.iter().map(|chain| chain.noise).collect();
        noises.sort_by(f64::total_cmp);
        self.noise = (noises[CHAINS / 2] / 2.0).max(0.7 * self.noise).max(1.0);
        (self.rank(target) || moved[0].is_some()) && !self.agree(target, &self.leader().mean, &before)
    }

    /// Gives the place of each chain that has had its chance to a new one. The runner-up stays while
    /// it is in the running.
    fn replace_losers(&mut self, target: &Target, rng: &mut Rng) {
        for at in 1..CHAINS {
            let (chain, leader) = (&self.chains[at], self.leader());
            if chain.age < PROBATION || (at == 1 && self.standing(chain) > -HOPELESS) {
                continue;
            }
            let proposal = match at {
                1 => Some(leader.theta.clone()),
                _ if rng.random_bool(AFRESH) => None,
                _ => split(target, &leader.mean, rng),
            };
            self.chains[at] =
                proposal.map_or_else(|| afresh(target, rng), |theta| Chain::at(theta, leader.trust.clone()));
        }
    }

    /// Works on all chains in parallel, each with a random stream of its own.
    fn each<T: Send>(&mut self, rng: &mut Rng, work: impl Fn(usize, &mut Chain, &mut Rng) -> T + Sync) -> Vec<T> {
        let streams: Vec<Rng> = self.chains.iter().map(|_| Rng::from_rng(rng)).collect();
        self.chains
            .par_iter_mut()
            .zip(streams)
            .enumerate()
            .map(|(at, (chain, mut rng))| work(at, chain, &mut rng))
            .collect()
    }

    /// Returns whether the leader lost its place. It keeps it against a chain that is only as good, so
    /// that a tie between mirror images does not flip the posterior to and fro.
    fn rank(&mut self, target: &Target) -> bool {
        self.chains[1..].sort_by(|a, b| b.score.total_cmp(&a.score));
        let overtaken = self.standing(&self.chains[1]) > 1.0;
        if overtaken {
            self.chains.sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        // The runner-up's place is safe, so it goes to a chain that knows of another mode.
        let dissents =
            |chain: &Chain| self.standing(chain) > -HOPELESS && !self.agree(target, &self.leader().mean, &chain.mean);
        if let Some(at) = self.chains[1..].iter().position(dissents) {
            self.chains[1..=at + 1].rotate_right(1);
        }
        overtaken
    }

    /// How far a chain is ahead of the leader, in units of noise.
    fn standing(&self, chain: &Chain) -> f64 {
        (chain.score - self.leader().score) / self.noise
    }

    /// Whether two θ are in one mode. Within a mode their average is about as good as the worse of
    /// them; between modes it is far worse.
    pub fn agree(&self, target: &Target, one: &[f64], other: &[f64]) -> bool {
        let average: Vec<f64> = one.iter().zip(other).map(|(a, b)| (a + b) / 2.0).collect();
        target.score(&average) > target.score(one).min(target.score(other)) - self.noise
    }

    /// Draws θ from chains that are picked by their standing, each under a naming of the states that is drawn too.
    pub fn draw(&self, target: &Target, draws: usize, apart: usize, rng: &mut Rng) -> Vec<Draw> {
        let weights = softmax(self.chains.iter().map(|chain| self.standing(chain)));
        let (mut shares, offset) = ([0; CHAINS], rng.random::<f32>());
        (0..draws).for_each(|at| shares[choose(&weights, (at as f32 + offset) / draws as f32).unwrap_or(0)] += 1);
        let of_chain = |at: usize, chain: &mut Chain, rng: &mut Rng| {
            let mut drawn = Vec::new();
            if shares[at] > 0 {
                let namings = Namings::of(target, &chain.mean);
                chain.sample(target, shares[at] * apart, rng, |sweep, conditional, rng| {
                    if (sweep + 1).is_multiple_of(apart) {
                        let theta = dirichlet::draw(target.prior().groups(), conditional.counts, rng);
                        let renamed = namings.draw(target, &theta, rng);
                        drawn.push(Draw { near_leader: at == 0 && renamed.is_none(), theta: renamed.unwrap_or(theta) });
                    }
                });
            }
            drawn
        };
        self.clone().each(rng, of_chain).into_iter().flatten().collect()
    }

    /// Samples the chains that are in the running at length, and pools them by mode, the leader's first.
    pub fn modes(&mut self, target: &Target, sweeps_in_all: usize, rng: &mut Rng) -> Vec<Mode> {
        const SWAPS: usize = 8;
        let least = self.leader().score - HOPELESS * self.noise;
        self.chains.retain(|chain| chain.score >= least);
        if self.chains.len() == 1 {
            self.chains.push(self.leader().clone());
        }
        let sweeps = sweeps_in_all.div_ceil(self.chains.len());
        let runs = self.each(rng, |_, chain, rng| chain.moments(target, sweeps, rng));
        let mut modes: Vec<(Vec<f64>, Mode)> = Vec::new();
        for (chain, moments) in self.chains.iter().zip(runs) {
            let mean = moments.mean();
            match modes.iter_mut().find(|(first, _)| self.agree(target, first, &mean)) {
                Some((_, mode)) => mode.moments.merge(&moments),
                None => modes.push((mean, Mode { moments, weight: self.standing(chain).exp() })),
            }
        }
        // A labelling that is as good as the leader's is a mode too, whether or not a chain is in it.
        let (mean, namings) = (&modes[0].0, Namings::of(target, &modes[0].0));
        let swapped = (0..SWAPS)
            .find_map(|_| namings.draw(target, mean, rng).or_else(|| swap_labels(target, mean, 1, false, rng)));
        if let Some(theta) = swapped {
            let moments = Chain::at(theta, self.leader().trust.clone()).moments(target, sweeps.div_ceil(4), rng);
            modes.push((Vec::new(), Mode { moments, weight: 1.0 }));
        }
        modes.into_iter().map(|(_, mode)| mode).collect()
    }
}

pub struct Draw {
    pub theta: Vec<f64>,
    /// Whether it comes from the leader, with the leader's labelling.
    pub near_leader: bool,
}

/// A chain that owes nothing to the others. It begins from the prior, and what was perceived in answered states.
fn afresh(target: &Target, rng: &mut Rng) -> Chain {
    /// More than 1, so that the answers outweigh a flat prior in deciding which state is which.
    const ANSWER_WEIGHT: f64 = 4.0;
    /// The share of the prior's mean in the start. A draw alone may all but rule out what happened.
    const SOFTENING: f64 = 0.2;
    let prior = target.prior();
    let trust = Hyperparameters::draw(prior, rng);
    let mean = prior.normalised(&trust.posterior(prior, &target.remembered, None));
    let mut statistics = Statistics::new(prior, None);
    for segment in &target.data.segments {
        for (position, evidence) in segment.own_evidence().filter(|known| known.0 > 0) {
            let step = &segment.moves[position - 1];
            let Percept::Seen(seen) = step.percept else { continue };
            for (state, share) in evidence.shares() {
                if let Some(cell) = prior.cell(RowKey::Observation(step.action, state), seen.0) {
                    statistics.share(cell, ANSWER_WEIGHT * share, &mean);
                }
            }
        }
    }
    let mut theta = dirichlet::draw(prior.groups(), &trust.posterior(prior, &statistics.counts, Some(rng)), rng);
    theta.iter_mut().zip(&mean).for_each(|(p, mean)| *p += SOFTENING * (mean - *p));
    // Some chains begin by ignoring the rewards, lest all should bend the states to fit reports that mean nothing.
    if let Some(at) = prior.fidelity() {
        theta[at..].copy_from_slice(if rng.random_bool(0.75) { &[0.95, 0.05] } else { &[0.05, 0.95] });
    }
    Chain::at(theta, trust)
}
