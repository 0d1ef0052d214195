//! One Gibbs chain, with two kinds of sweep.
//!
//! A *collapsed* sweep deals the segments into folds, and draws each fold's states under the
//! posterior mean given the other folds. No count supports itself, so the chain moves freely under
//! sparse priors, and the forward pass gives the cross-validated likelihood for nothing. It lacks a
//! Metropolis correction, so it is only used to find modes and to rank them.
//!
//! A *blocked* sweep draws θ given all states, then all states given θ. Draws and intervals come from these.

use serde::{Deserialize, Serialize};

use crate::learn::data::{Counts, Statistics};
use crate::learn::filter::{Likelihood, Links, Messages, Smoother};
use crate::learn::inference::moments::Moments;
use crate::learn::prior::{Hyperparameters, LANES, Prior, dirichlet};
use crate::learn::random::Rng;

/// More folds come closer to a true collapsed sampler, and each costs a pass over the model.
const FOLDS: usize = 8;
/// With fewer segments, a fold leaves too little to be predicted from, and all sweeps are blocked.
const FEWEST_FOLDS: usize = 4;
/// The hyperparameters are drawn once in this many sweeps.
const TRUST_EVERY: usize = 3;

/// The posterior that a chain samples.
#[derive(Clone)]
pub struct Target<'a> {
    pub likelihood: Likelihood<'a>,
    pub decay: Option<f64>,
    /// The segments whose states are sampled.
    pub data: Links<'a>,
    /// The counts of all older segments that the chain should heed.
    pub old: Counts,
    /// A few counts for what each changed Dirichlet last was, to remember which state is which.
    pub remembered: Vec<f64>,
}

impl<'a> Target<'a> {
    pub fn prior(&self) -> &'a Prior {
        self.likelihood.prior
    }

    /// The log-likelihood of θ, plus the prior's preference for it.
    pub fn score(&self, theta: &[f64]) -> f64 {
        self.data.ln_likelihood(&mut self.likelihood.smoother(theta)) + self.preference(theta)
    }

    fn preference(&self, theta: &[f64]) -> f64 {
        /// Between modes, what a changed Dirichlet last was counts this many times more than within one. A change
        /// seldom swaps the roles of states, and two unlucky answers must not make it seem to have.
        const CONTINUITY: f64 = 4.0;
        let remembered = self.remembered.iter().zip(theta).filter(|term| *term.0 > 0.0);
        self.prior().hierarchy().preference(theta)
            + CONTINUITY * remembered.map(|(count, p)| count * p.ln()).sum::<f64>()
    }

    /// Roughly the nanoseconds that a sweep takes.
    pub fn sweep_cost(&self) -> usize {
        let layout = self.prior().layout();
        // A segment begins and ends with whole beliefs.
        let ends = if layout.has_beam() { 12 * layout.width() * self.data.segments.len() } else { 0 };
        1_000 + ends + self.data.size() * layout.step_cost() + (self.folds() + 4) * self.fold_cost()
    }

    fn fold_cost(&self) -> usize {
        let layout = self.prior().layout();
        let slots = LANES * (layout.transition.cell_of_slot.len() + layout.observation.cell_of_slot.len());
        5 * (if layout.has_beam() { slots } else { self.prior().cells() } + self.prior().counts().len())
    }

    fn folds(&self) -> usize {
        let affordable = self.data.size() * self.prior().layout().step_cost() / self.fold_cost();
        if self.data.segments.len() < FEWEST_FOLDS { 1 } else { affordable.clamp(FEWEST_FOLDS, FOLDS) }
            .min(self.data.segments.len().max(1))
    }

    /// The segments of one fold, newest first. They are dealt in turn, so that every fold sees every
    /// part of the history, unless counts fade and so have to be added in order.
    fn fold(&self, fold: usize, folds: usize) -> impl Iterator<Item = usize> {
        let count = self.data.segments.len();
        match self.decay.is_some_and(|decay| decay < 1.0) {
            true => (fold * count / folds..(fold + 1) * count / folds).step_by(1),
            false => (fold..count).step_by(folds),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chain {
    /// Where its next sweep begins.
    pub theta: Vec<f64>,
    pub trust: Hyperparameters,
    /// The mean θ of its last search.
    pub mean: Vec<f64>,
    /// The data's counts at the end of that search.
    pub counts: Vec<f64>,
    /// The mean cross-validated log-likelihood in that search, plus the prior's preference.
    pub score: f64,
    /// The standard deviation of one sweep's score.
    pub noise: f64,
    /// Sweeps since it began.
    pub age: usize,
}

impl Chain {
    pub fn at(theta: Vec<f64>, trust: Hyperparameters) -> Self {
        Self { mean: theta.clone(), theta, trust, counts: Vec::new(), score: f64::MIN, noise: 0.0, age: 0 }
    }

    /// Collapsed sweeps, after which it has a new mean and score. The first third is left out of
    /// both, as the chain is still catching up with new facts.
    pub fn search(&mut self, target: &Target, sweeps: usize, rng: &mut Rng) {
        let (prior, mut sampler) = (target.prior(), Sampler::new(self, target, rng));
        let (mut mean, mut scores) = (vec![0.0; sampler.total.len()], Vec::new());
        for sweep in 1..sweeps.max(2) {
            let score = if sampler.folds.len() > 1 { sampler.collapsed(rng) } else { sampler.blocked(rng) };
            if sweep >= sweeps / 3 {
                let theta = sampler.mean();
                mean.iter_mut().zip(&theta).for_each(|(sum, p)| *sum += p);
                scores.push(score);
                sampler.chain.theta = theta;
            }
        }
        self.counts = sampler.data();
        let score = scores.iter().sum::<f64>() / scores.len() as f64;
        self.noise = (scores.iter().map(|own| (own - score).powi(2)).sum::<f64>() / scores.len() as f64).sqrt();
        self.mean = prior.normalised(&mean);
        self.score = score + target.preference(&self.mean);
    }

    /// Blocked sweeps. `visit` is shown each one's conditional Dirichlets, the data's part of their
    /// counts, and the hyperparameters.
    pub fn sample(
        &mut self,
        target: &Target,
        sweeps: usize,
        rng: &mut Rng,
        mut visit: impl FnMut(usize, Conditional, &mut Rng),
    ) {
        let mut sampler = Sampler::new(self, target, rng);
        for sweep in 0..sweeps {
            sampler.blocked(rng);
            let counts = sampler.chain.trust.posterior(target.prior(), &sampler.total, Some(rng));
            let data = sampler.data();
            visit(sweep, Conditional { counts: &counts, data: &data, trust: &sampler.chain.trust }, rng);
        }
        let theta = sampler.mean();
        self.theta = theta;
    }

    /// The mixture of the conditional Dirichlets over some blocked sweeps, without the first quarter.
    pub fn moments(&mut self, target: &Target, sweeps: usize, rng: &mut Rng) -> Moments {
        let mut moments = Moments::new(target.prior());
        self.sample(target, sweeps, rng, |sweep, conditional, _| {
            if sweep >= sweeps / 4 {
                conditional.add_to(target.prior(), &mut moments);
            }
        });
        moments
    }
}

/// The posterior of θ given one sweep's states.
pub struct Conditional<'a> {
    pub counts: &'a [f64],
    data: &'a [f64],
    trust: &'a Hyperparameters,
}

impl Conditional<'_> {
    pub fn add_to(&self, prior: &Prior, moments: &mut Moments) {
        moments.add(prior, self.counts, self.data);
        moments.note(prior, self.trust);
    }
}

/// A chain at work.
struct Sampler<'a> {
    chain: &'a mut Chain,
    target: &'a Target<'a>,
    smoother: Smoother<'a>,
    messages: Messages,
    /// Each fold's counts.
    folds: Vec<Vec<f64>>,
    /// Their sum, with the old and the remembered counts.
    total: Vec<f64>,
    /// The old counts' part of that.
    old: Vec<f64>,
}

impl<'a> Sampler<'a> {
    /// Begins with a sweep under the chain's θ.
    fn new(chain: &'a mut Chain, target: &'a Target<'a>, rng: &mut Rng) -> Self {
        let mut smoother = target.likelihood.smoother(&chain.theta);
        let (messages, none) = (target.data.messages(&mut smoother), vec![0.0; chain.theta.len()]);
        let (folds, total) = (vec![none.clone(); target.folds()], target.remembered.clone());
        let mut sampler = Self { chain, target, smoother, messages, folds, total, old: none };
        sampler.sweep(false, rng);
        sampler
    }

    fn data(&self) -> Vec<f64> {
        self.total.iter().zip(&self.target.remembered).map(|(all, remembered)| (all - remembered).max(0.0)).collect()
    }

    fn mean(&self) -> Vec<f64> {
        self.target.prior().normalised(&self.chain.trust.posterior(self.target.prior(), &self.total, None))
    }

    /// Returns the cross-validated log-likelihood.
    fn collapsed(&mut self, rng: &mut Rng) -> f64 {
        self.sweep(true, rng)
    }

    /// Returns the log-likelihood of the θ that was drawn.
    fn blocked(&mut self, rng: &mut Rng) -> f64 {
        let prior = self.target.prior();
        let counts = self.chain.trust.posterior(prior, &self.total, Some(rng));
        self.smoother.set(dirichlet::draw_unstuck(prior.groups(), &counts, rng));
        self.sweep(false, rng)
    }

    fn sweep(&mut self, collapsed: bool, rng: &mut Rng) -> f64 {
        crate::solve::checkpoint();
        let (target, folds) = (self.target, self.folds.len());
        let (mut statistics, mut ln_likelihood) = (Statistics::new(target.prior(), target.decay), 0.0);
        for fold in 0..folds {
            add(&mut self.total, &self.folds[fold], -1.0);
            if collapsed {
                self.smoother.set(self.mean());
            }
            statistics.recall();
            for at in target.fold(fold, folds) {
                let counting = (&mut statistics, 1);
                ln_likelihood += target.data.sample(at, &mut self.smoother, &mut self.messages, counting, rng);
            }
            self.folds[fold] = statistics.take();
            add(&mut self.total, &self.folds[fold], 1.0);
        }
        if !target.old.0.is_empty() {
            statistics.recall();
            statistics.add_older(&target.old);
            add(&mut self.total, &self.old, -1.0);
            self.old = statistics.take();
            add(&mut self.total, &self.old, 1.0);
        }
        if self.chain.age.is_multiple_of(TRUST_EVERY) {
            self.chain.trust.resample(target.prior(), &self.total, rng);
        }
        self.chain.age += 1;
        ln_likelihood
    }
}

fn add(total: &mut [f64], counts: &[f64], sign: f64) {
    total.iter_mut().zip(counts).for_each(|(total, count)| *total = (*total + sign * count).max(0.0));
}
