//! The rules that pick an action.
//!
//! The default is posterior sampling for reinforcement learning (Strens, 2000): one drawn model is
//! followed for a while, so that exploration that takes several steps is carried through.

use rand::RngExt;
use rand_distr::Exp1;

use crate::learn::ensemble::{Votes, highest};
use crate::learn::random::{Rng, choose, softmax};
use crate::learn::settings::{ActionRule, Settings};
use crate::pomdp::{Action, Element};

/// Boltzmann's temperature, as a share of the range of rewards.
const TEMPERATURE: f64 = 0.02;

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub action: Action,
    pub probability: f64,
    pub exploratory: bool,
}

pub struct Actor<'a> {
    pub settings: &'a Settings,
    pub votes: &'a Votes<'a>,
    /// The number of actions in the model.
    pub actions: usize,
    pub reward_range: f64,
}

impl Actor<'_> {
    /// The best action for the posterior as a whole.
    pub fn exploit(&self, allowed: &[Action]) -> Choice {
        Choice { action: self.votes.consensus(allowed), probability: 1.0, exploratory: false }
    }

    /// An action by the experiment's rule. As long as `rng` is the same, `sample` follows the same candidate.
    pub fn explore(&self, allowed: &[Action], rng: &mut Rng) -> Choice {
        let is_risky = |action: &Action| self.settings.never_explore.contains(action);
        let (mut actions, mut chances) = (allowed, self.chances(allowed));
        let safe: Vec<Action>;
        if allowed.iter().any(|action| is_risky(action) && chances[action.index()] > 0.0) {
            let best = self.votes.consensus(allowed);
            safe = allowed.iter().copied().filter(|action| *action == best || !is_risky(action)).collect();
            (actions, chances) = (&safe, self.chances(&safe));
        }
        let favourite = highest(actions, &chances);
        let action = match self.settings.action_rule {
            _ if chances[favourite.index()] > 1.0 - 1e-9 => favourite,
            ActionRule::Sample => self.votes.race(std::iter::repeat_with(|| rng.sample(Exp1))).best_among(actions),
            ActionRule::Highest | ActionRule::Boltzmann => {
                choose(&chances, rng.random()).map_or(favourite, Action::new)
            }
        };
        Choice { action, probability: chances[action.index()].min(1.0), exploratory: action != favourite }
    }

    /// The rule's chance of giving each action.
    fn chances(&self, actions: &[Action]) -> Vec<f64> {
        let mut chances = vec![0.0; self.actions];
        match self.settings.action_rule {
            ActionRule::Sample => {
                self.votes.weighty().for_each(|(weight, vote)| chances[vote.best_among(actions).index()] += weight);
            }
            ActionRule::Highest => {
                let mut peaks = vec![f64::NEG_INFINITY; chances.len()];
                for vote in &self.votes.all {
                    peaks.iter_mut().zip(vote.values()).for_each(|(peak, value)| *peak = peak.max(*value));
                }
                chances[highest(actions, &peaks).index()] = 1.0;
            }
            ActionRule::Boltzmann => {
                let (means, temperature) = (self.votes.mean_values(), TEMPERATURE * self.reward_range);
                let weights = softmax(actions.iter().map(|action| means[action.index()] / temperature));
                actions.iter().zip(weights).for_each(|(action, weight)| chances[action.index()] = weight);
            }
        }
        chances
    }
}
