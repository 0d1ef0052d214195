//! Independent chains that compete, so that no wrong mode of the posterior is for ever.
//!
//! A Gibbs chain does not cross from one labelling of the states to another once it has much data.
//! So chains are compared by likelihood, and the losers keep starting again: afresh, or from
//! the leader with the mending that the answers suggest.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::chain::{Chain, Target};
use super::relabel::Confusion;
use crate::learn::posterior::Moments;
use crate::learn::random::{Rng, choose, softmax};

const CHAINS: usize = 4;
/// The sweeps that a fresh chain gets to prove itself. More find harder modes; fewer try more starts.
const PROBATION: usize = 60;
/// A chain this many noise units behind the leader is out of the running.
const HOPELESS: f64 = 6.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rivals {
    /// The leader comes first.
    chains: Vec<Chain>,
    /// How much scores differ between chains in the same mode, in nats.
    noise: f64,
    /// The leader's [`Confusion::suspicion`].
    pub suspicion: Vec<f32>,
}

/// The chains that agree with one another, pooled.
pub struct Mode {
    pub moments: Moments,
    /// Its posterior mass relative to the leading mode's.
    pub weight: f64,
}

impl Rivals {
    pub fn leader(&self) -> &Chain {
        &self.chains[0]
    }

    pub fn is_empty(&self) -> bool {
        self.chains.is_empty()
    }

    /// Lets a chain take the last place.
    pub fn admit(&mut self, chain: Chain) {
        self.chains[CHAINS - 1] = Chain { age: 0, ..chain };
    }

    /// Gives each chain some sweeps. Returns whether the lead passed to another mode.
    pub fn compete(&mut self, target: &Target, sweeps: usize, rng: &mut Rng) -> bool {
        if self.chains.is_empty() {
            self.chains = (0..CHAINS).map(|_| Chain::from_answers(target, rng)).collect();
        } else {
            self.replace_losers(target, rng);
        }
        self.run(target, sweeps, rng);
        let incumbent = self.leader().clone();
        let confusion = Confusion::of(target, &incumbent.mean, rng);
        self.suspicion = confusion.suspicion(target.prior.layout().states);
        if let Some(theta) = confusion.renamed(target.prior, &incumbent.mean)
            && target.score(&theta) > incumbent.score - HOPELESS * self.noise
        {
            let mut challenger = Chain::at(theta);
            challenger.run(target, sweeps, rng);
            self.chains[CHAINS - 1] = challenger;
        }
        self.rank(target);
        self.leader().score > incumbent.score && !self.agree(target, self.leader(), &incumbent)
    }

    /// Gives the place of each chain that has had its chance to a new one. The runner-up stays while
    /// it is in the running.
    fn replace_losers(&mut self, target: &Target, rng: &mut Rng) {
        for at in 1..CHAINS {
            let chain = &self.chains[at];
            if chain.age < PROBATION || (at == 1 && self.standing(chain) > -HOPELESS) {
                continue;
            }
            let leader = self.leader();
            let twinned = Confusion::of(target, &leader.mean, rng).twinned(target.prior, &leader.mean, rng);
            self.chains[at] = match twinned {
                Some(theta) if at < CHAINS - 1 || rng.random() => Chain::at(theta),
                None if at == 1 => leader.clone(),
                _ => Chain::from_answers(target, rng),
            };
        }
    }

    fn run(&mut self, target: &Target, sweeps: usize, rng: &mut Rng) -> Vec<Moments> {
        let streams: Vec<Rng> = self.chains.iter().map(|_| Rng::from_rng(rng)).collect();
        let runs = self.chains.par_iter_mut().zip(streams).map(|(chain, mut rng)| chain.run(target, sweeps, &mut rng));
        let moments: Vec<Moments> = runs.collect();
        // A draw's log density varies by √(d / 2) for d free parameters, and a run's mean by a fraction of that.
        self.noise = 1.0 + moments[0].informed_parameters(target.prior).sqrt() / 8.0;
        moments
    }

    /// The leader keeps its place against a rival that is only as good, so that a tie between mirror
    /// images does not flip the posterior to and fro.
    fn rank(&mut self, target: &Target) {
        let held = self.chains[0].score + self.noise;
        self.chains[1..].sort_by(|a, b| b.score.total_cmp(&a.score));
        if self.chains[1].score > held {
            self.chains.sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        // The runner-up's place is safe, so it goes to a chain that knows of another mode.
        let dissents = |chain: &Chain| self.standing(chain) > -HOPELESS && !self.agree(target, self.leader(), chain);
        if let Some(at) = self.chains[1..].iter().position(dissents) {
            self.chains[1..=at + 1].rotate_right(1);
        }
    }

    /// How far a chain is ahead of the leader, in noise units.
    fn standing(&self, chain: &Chain) -> f64 {
        (chain.score - self.leader().score) / self.noise
    }

    /// Whether two chains are in one mode. Within a mode their average is about as good as the
    /// worse of them; between modes it is far worse.
    pub fn agree(&self, target: &Target, one: &Chain, other: &Chain) -> bool {
        let average: Vec<f64> = one.mean.iter().zip(&other.mean).map(|(a, b)| (a + b) / 2.0).collect();
        target.score(&average) > one.score.min(other.score) - self.noise
    }

    /// A draw from a chain that is picked by its standing.
    pub fn draw(&mut self, target: &Target, sweeps: usize, rng: &mut Rng) -> Vec<f64> {
        let weights = softmax(self.chains.iter().map(|chain| self.standing(chain)));
        let chain = &mut self.chains[choose(&weights, rng.random()).unwrap_or(0)];
        for _ in 0..sweeps {
            chain.sweep(target, rng);
        }
        chain.theta.clone()
    }

    /// Runs the chains that are in the running at length, and pools them by mode, the leader's first.
    pub fn modes(&mut self, target: &Target, sweeps_in_all: usize, rng: &mut Rng) -> Vec<Mode> {
        let least = self.leader().score - HOPELESS * self.noise;
        self.chains.retain(|chain| chain.score >= least);
        let runs = self.run(target, sweeps_in_all.div_ceil(self.chains.len()), rng);
        let mut ranked: Vec<_> = self.chains.iter().zip(runs).enumerate().collect();
        let merit = |at: usize, chain: &Chain| chain.score + if at == 0 { self.noise } else { 0.0 };
        ranked.sort_by(|a, b| merit(b.0, b.1.0).total_cmp(&merit(a.0, a.1.0)));
        let best = ranked[0].1.0.score;
        let mut modes: Vec<(&Chain, Mode)> = Vec::new();
        for (_, (chain, moments)) in ranked {
            let standing = (chain.score - best) / self.noise;
            match modes.iter_mut().find(|(first, _)| self.agree(target, first, chain)) {
                _ if standing < -HOPELESS => {}
                Some((_, mode)) => mode.moments.merge(&moments),
                None => modes.push((chain, Mode { moments, weight: standing.exp() })),
            }
        }
        modes.into_iter().map(|(_, mode)| mode).collect()
    }
}
