//! Baum-Welch on the whole history, with no oracle.
//!
//! It has MEDUSA's prior, and keeps the best of several starts. Nothing tells it which state is
//! which, so where the prior is symmetric it picks among the mirror images by chance.

use std::sync::Arc;

use super::refit_is_due;
use crate::learn::random::Rng;
use crate::learn::{Prior, Recording, plan_quickly};
use crate::pomdp::{Action, Belief, Filter, Model, State};
use crate::solve::Policy;
use crate::study::agent::{Agent, Outcome, explore};
use crate::study::{Trial, earned};

/// The fresh starts that compete with the model so far in each fit.
const RESTARTS: usize = 2;
/// A fit ends after this many iterations, or when one gains less than this many nats.
const MOST_ITERATIONS: usize = 60;
const LEAST_GAIN: f64 = 0.02;
/// Its schedule of random actions starts at this share of the run, since its model soon beats chance.
const HEAD_START: f64 = 0.35;

pub struct Em {
    prior: Arc<Prior>,
    recording: Recording,
    steps: usize,
    fitted: usize,
    theta: Vec<f64>,
    model: Model,
    policy: Policy,
    belief: Belief,
    filter: Filter,
    progress: f64,
}

impl Em {
    pub fn new(trial: &Trial) -> Self {
        let (prior, model) = (trial.prior.clone(), trial.prior.mean_model().clone());
        Self {
            recording: Recording::default(),
            steps: 0,
            fitted: 0,
            theta: prior.normalised(prior.counts()),
            policy: plan_quickly(&model, 0, None).policy,
            belief: model.start().clone(),
            filter: Filter::new(model.spaces().states.count()),
            progress: 0.0,
            prior,
            model,
        }
    }

    fn fit(&mut self, rng: &mut Rng) {
        let starts = (0..RESTARTS).map(|_| self.prior.draw(rng)).chain([self.theta.clone()]);
        let best = starts.map(|theta| self.climb(theta)).max_by(|a, b| a.0.total_cmp(&b.0));
        self.theta = best.expect("there is a start").1;
        self.model = self.prior.model(&self.theta);
        self.fitted = self.steps;
    }

    /// The log posterior density and the θ of the local maximum that EM reaches.
    fn climb(&self, mut theta: Vec<f64>) -> (f64, Vec<f64>) {
        let mut reached = f64::NEG_INFINITY;
        for _ in 0..MOST_ITERATIONS {
            let (density, counts) = self.recording.expected_counts(&self.prior, &theta);
            theta = self.prior.normalised(&counts);
            if density - std::mem::replace(&mut reached, density) < LEAST_GAIN {
                break;
            }
        }
        (reached, theta)
    }
}

impl Agent for Em {
    fn begin(&mut self, progress: f64, rng: &mut Rng) {
        if refit_is_due(self.steps, self.fitted) {
            self.fit(rng);
            self.policy = plan_quickly(&self.model, 0, Some(&self.policy)).policy;
        }
        self.recording.begin();
        (self.belief, self.progress) = (self.model.start().clone(), progress);
    }

    fn act(&mut self, _: &mut dyn FnMut() -> State, rng: &mut Rng) -> Action {
        let actions = self.model.spaces().actions.count();
        explore(self.progress + HEAD_START, actions, rng).unwrap_or_else(|| self.policy.best(&self.belief).0)
    }

    fn learn(&mut self, Outcome { action, observation, .. }: Outcome, _: &mut Rng) {
        self.recording.push(action, observation);
        self.filter.update(&self.model, &mut self.belief, action, observation);
        self.steps += 1;
    }

    fn conclude(&mut self, rng: &mut Rng) {
        self.fit(rng);
    }

    fn earned(&self, truth: &Model, runs: usize) -> f64 {
        earned(truth, &self.model, runs)
    }
}
