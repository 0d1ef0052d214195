//! The posterior of rewards that are guesses.
//!
//! A guess keeps its sign, and its size is log-normal. Reported rewards [pin it down](reported) where
//! there are any. What is left is learned from the [actions that an oracle gives](demonstrated), with a
//! set of particles. Each particle is a standard normal number for each reward.

mod demonstrated;
mod reported;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use self::demonstrated::Demonstrations;
use crate::learn::data::History;
use crate::learn::filter::Likelihood;
use crate::learn::prior::Prior;
use crate::learn::random::{Rng, choose, softmax};
use crate::pomdp::{Model, RewardRule, Task};

/// The standard deviation of the log of a reward's size. One guess in twenty is out by more than ten times.
const DOUBT: f64 = 1.2;
/// The particles, and the Metropolis moves of each after new answers. Each move takes a solve.
const PARTICLES: usize = 32;
const MOVES: usize = 5;

/// What is known of one guessed reward.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RewardEstimate {
    pub guess: f64,
    pub mean: f64,
    /// The ends of its 95% interval.
    pub low: f64,
    pub high: f64,
    /// The reported rewards that were taken to be this one.
    pub reports: u64,
}

/// The mean of a reward's reports, its standard error, and their number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Pinned(f64, f64, u64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RewardPosterior {
    /// In the order of the prior's guesses, or empty before any data.
    pinned: Vec<Option<Pinned>>,
    /// With each one's log-likelihood. Empty until an oracle has given an action.
    particles: Vec<(Vec<f64>, f64)>,
    /// The actions that they reflect, as each one's segment, position and number, and the steps then.
    answers: Vec<(u64, usize, u32)>,
    steps: u64,
}

/// The model with the guessed rewards at these values.
pub fn with_values(prior: &Prior, model: Model, values: &[f64]) -> Model {
    if values.is_empty() {
        return model;
    }
    let learned = |rule: &RewardRule| RewardRule { reward: value_of(prior, values, rule.reward), ..*rule };
    model.with_rewards(model.rewards().rules().iter().map(learned).collect())
}

/// What a reward of the model is, where the guessed ones have these values.
pub fn value_of(prior: &Prior, values: &[f64], reward: f64) -> f64 {
    prior.guessed_rewards().iter().position(|&guess| guess == reward).map_or(reward, |at| values[at])
}

impl RewardPosterior {
    fn value(&self, prior: &Prior, at: usize, normal: f64) -> f64 {
        match self.pinned.get(at).copied().flatten() {
            Some(Pinned(mean, error, _)) => mean + error * normal,
            None => prior.guessed_rewards()[at] * (DOUBT * normal).exp(),
        }
    }

    fn values(&self, prior: &Prior, normals: &[f64]) -> Vec<f64> {
        normals.iter().enumerate().map(|(at, &normal)| self.value(prior, at, normal)).collect()
    }

    /// The mean and the standard deviation of one reward's normal number.
    fn moments(&self, at: usize) -> (f64, f64) {
        let (normals, count) = (self.particles.iter().map(|own| own.0[at]), self.particles.len() as f64);
        let mean = normals.clone().sum::<f64>() / count;
        if count > 1.0 {
            (mean, (normals.map(|z| (z - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt())
        } else {
            (0.0, 1.0)
        }
    }

    /// The values at the mean of their logarithms. Actions tell only of ratios, and this keeps those.
    pub fn mean(&self, prior: &Prior) -> Vec<f64> {
        (0..prior.guessed_rewards().len()).map(|at| self.value(prior, at, self.moments(at).0)).collect()
    }

    pub fn draw(&self, prior: &Prior, draws: usize, rng: &mut Rng) -> Vec<Vec<f64>> {
        let mut normals: Vec<_> = self.particles.iter().map(|own| own.0.clone()).collect();
        if normals.is_empty() {
            normals = (0..draws).map(|_| normal(prior, rng)).collect();
        } else {
            normals.shuffle(rng);
        }
        normals.iter().cycle().take(draws).map(|normals| self.values(prior, normals)).collect()
    }

    /// Whether any guess has had no report.
    pub fn is_in_doubt(&self, prior: &Prior) -> bool {
        self.pinned.iter().flatten().count() < prior.guessed_rewards().len()
    }

    /// Whether there are guesses, and neither a report nor an action has told of any.
    pub fn is_untaught(&self, prior: &Prior) -> bool {
        !prior.guessed_rewards().is_empty() && self.answers.is_empty() && self.pinned.iter().all(Option::is_none)
    }

    pub fn estimates(&self, prior: &Prior) -> Vec<RewardEstimate> {
        /// The normal quantile, widened for a spread that few particles have measured.
        const REACH: f64 = 2.2;
        let estimate = |(at, &guess): (usize, &f64)| {
            let (centre, spread) = self.moments(at);
            let [one, mean, other] = [-REACH, 0.0, REACH].map(|side| self.value(prior, at, centre + side * spread));
            let reports = self.pinned.get(at).copied().flatten().map_or(0, |pinned| pinned.2);
            RewardEstimate { guess, mean, low: one.min(other), high: one.max(other), reports }
        };
        prior.guessed_rewards().iter().enumerate().map(estimate).collect()
    }

    /// Takes in the history under the mean θ. `problem` gives the model to solve for some values and a
    /// task. Returns whether earlier draws no longer hold.
    pub fn update(
        &mut self,
        likelihood: &Likelihood,
        history: &History,
        theta: &[f64],
        problem: &(dyn Fn(&[f64], Option<&Task>) -> Model + Sync),
        rng: &mut Rng,
    ) -> bool {
        let (prior, before) = (likelihood.prior, self.mean(likelihood.prior));
        let found = reported::pin(likelihood, history, theta, &before, rng);
        // A rare reward may have had no report within the window.
        let kept = |at: usize| self.pinned.get(at).copied().flatten().filter(|_| history.frontier() > 0);
        self.pinned = found.into_iter().enumerate().map(|(at, pinned)| pinned.or(kept(at))).collect();
        let moved = before.iter().zip(self.mean(prior)).any(|(before, now)| (now - before).abs() > 0.1 * before.abs());

        let segments = history.recent_and_anchors();
        let answers = segments
            .iter()
            .flat_map(|own| own.demonstrations.iter().map(|shown| (own.key, shown.position, shown.action.0)));
        let answers: Vec<_> = answers.collect();
        let is_news = answers != self.answers;
        if answers.is_empty() {
            self.particles.clear();
        } else if is_news || moved || history.steps > 2 * self.steps {
            // Many answers at once, as from a file, are further than one update can go.
            let rounds = 1 + (answers.len() / (self.answers.len() + 1)).min(4);
            let demonstrations = Demonstrations::new(likelihood, &segments, theta, problem, &self.mean(prior));
            self.weigh(prior, &demonstrations, rounds * MOVES, rng);
            self.steps = history.steps;
        }
        self.answers = answers;
        moved || is_news
    }

    /// Resample-move: the particles are drawn again by their gain in likelihood, and then make Crank-Nicolson
    /// moves, which leave the normal prior as it is.
    fn weigh(&mut self, prior: &Prior, demonstrations: &Demonstrations, moves: usize, rng: &mut Rng) {
        if self.particles.is_empty() {
            self.particles = (0..PARTICLES).map(|_| (normal(prior, rng), 0.0)).collect();
        }
        let score = |own: &Self, normals: &[Vec<f64>]| {
            demonstrations.ln_likelihoods(normals.iter().map(|z| own.values(prior, z)).collect())
        };
        let normals: Vec<_> = self.particles.iter().map(|own| own.0.clone()).collect();
        let scores = score(self, &normals);
        let (weights, offset) =
            (softmax(scores.iter().zip(&self.particles).map(|(now, own)| now - own.1)), rng.random::<f32>());
        let drawn = (0..PARTICLES).map(|at| choose(&weights, (at as f32 + offset) / PARTICLES as f32).unwrap_or(0));
        self.particles = drawn.map(|at| (normals[at].clone(), scores[at])).collect();
        for _ in 0..moves {
            let propose = |own: &(Vec<f64>, f64)| {
                let size: f64 = [0.15, 0.4, 0.8][rng.random_range(0..3)];
                own.0
                    .iter()
                    .zip(normal(prior, rng))
                    .map(|(z, noise)| (1.0 - size * size).sqrt() * z + size * noise)
                    .collect()
            };
            let proposals: Vec<Vec<f64>> = self.particles.iter().map(propose).collect();
            let scores = score(self, &proposals);
            for (own, proposed) in self.particles.iter_mut().zip(proposals.into_iter().zip(scores)) {
                if rng.random::<f64>().ln() < proposed.1 - own.1 {
                    *own = proposed;
                }
            }
        }
    }
}

fn normal(prior: &Prior, rng: &mut Rng) -> Vec<f64> {
    prior.guessed_rewards().iter().map(|_| rng.sample(StandardNormal)).collect()
}
