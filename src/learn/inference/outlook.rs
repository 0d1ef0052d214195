//! What plans depend on besides θ: the rewards, and how much a recogniser tells.

use std::sync::Arc;

use super::recogniser::Recogniser;
use super::{FIT_STEPS, Inference, posterior};
use crate::learn::prior::Prior;
use crate::learn::random::Rng;
use crate::pomdp::{Model, Task};

impl Inference {
    /// Learns what only plans depend on: the recogniser and the rewards. Returns whether earlier plans no longer hold.
    pub(super) fn update_outlook(&mut self, prior: &Prior, rng: &mut Rng) -> bool {
        let recogniser = Arc::new(Recogniser::fit(prior.mean_model(), &self.latest(FIT_STEPS.0)));
        let is_new = (*recogniser == Recogniser::default()) != (*self.recogniser == Recogniser::default());
        self.recogniser = recogniser;
        if prior.guessed_rewards().is_empty() {
            return is_new;
        }
        let (mut rewards, theta) = (self.rewards.clone(), self.centre(prior, None));
        let mut sparse = theta.clone();
        prior.shut_leaks(&mut sparse);
        let problem = |values: &[f64], task: Option<&Task>| self.problem(prior, &sparse, values, task);
        let moved = rewards.update(&self.likelihood(prior), &self.history, &theta, &problem, rng);
        self.rewards = rewards;
        is_new || moved
    }

    /// The model that a planner solves for θ, values of the guessed rewards, and a task.
    pub fn problem(&self, prior: &Prior, theta: &[f64], rewards: &[f64], task: Option<&Task>) -> Model {
        let model = posterior::completed(prior, prior.model(theta), rewards, &self.likelihood(prior).calibration);
        posterior::as_planned(model, task, &self.recogniser)
    }
}
