//! The rules that pick an action.
//!
//! The default is posterior sampling for reinforcement learning (Strens, 2000): one drawn model is
//! followed for a while, so that exploration that takes several steps is carried through.
//! The draw leans to the models that promise more, as in feel-good Thompson sampling (Zhang, 2022).
//! Otherwise a prize that few draws believe in, far from a small sure reward, is never looked for.
//! It leans away from a model that bets on a reward against the rest, if the robot would not feel the result.

use rand::RngExt;
use rand_distr::Exp1;

use crate::learn::ensemble::{Vote, Votes, highest};
use crate::learn::random::{Rng, choose, softmax};
use crate::learn::settings::{ActionRule, Settings};
use crate::pomdp::{Action, Element};

/// Boltzmann's temperature, as a share of the range of rewards.
const TEMPERATURE: f64 = 0.02;
/// A candidate's chance of being followed grows by this many nats for each standard deviation of value.
const OPTIMISM: f64 = 2.0;
/// It goes with this power of its weight. The whole weight would desert an explorer at its first surprise.
const TEMPERING: f64 = 0.1;
/// It falls by this many nats for a bet of the whole range of rewards.
const CAUTION: f64 = 8.0;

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
    /// Whether `sample` leans to the candidates that promise more.
    pub optimistic: bool,
    /// Whether reported rewards would show how a bet came out.
    pub feels_rewards: bool,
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
            ActionRule::Sample => {
                // An exponential race is a draw by weight that keeps its winner until the weights have moved much.
                let times = self
                    .votes
                    .all
                    .iter()
                    .zip(self.leanings())
                    .map(|(vote, weight)| (vote, rng.sample::<f64, _>(Exp1) / weight));
                times.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a candidate").0.best_among(actions)
            }
            ActionRule::Highest | ActionRule::Boltzmann => {
                choose(&chances, rng.random()).map_or(favourite, Action::new)
            }
        };
        Choice { action, probability: chances[action.index()].min(1.0), exploratory: action != favourite }
    }

    /// Each candidate's chance of being followed.
    fn leanings(&self) -> Vec<f64> {
        let (all, count) = (&self.votes.all, self.votes.all.len() as f64);
        if !self.optimistic {
            return all.iter().map(|vote| vote.weight).collect();
        }
        let mean = all.iter().map(|vote| vote.candidate.value).sum::<f64>() / count;
        let spread = (all.iter().map(|vote| (vote.candidate.value - mean).powi(2)).sum::<f64>() / count).sqrt();
        let scale = OPTIMISM / spread.max(1e-3 * self.reward_range);
        let bets = if self.feels_rewards { vec![0.0; all.len()] } else { self.votes.bets() };
        let leaning = |(vote, bet): (&Vote, &f64)| {
            TEMPERING * vote.weight.ln() + scale * (vote.candidate.value - mean) - CAUTION * bet / self.reward_range
        };
        softmax(all.iter().zip(&bets).map(leaning))
    }

    /// The rule's chance of giving each action.
    fn chances(&self, actions: &[Action]) -> Vec<f64> {
        let mut chances = vec![0.0; self.actions];
        match self.settings.action_rule {
            ActionRule::Sample => {
                let heeded = self.votes.all.iter().zip(self.leanings()).filter(|(_, weight)| *weight > 0.0);
                heeded.for_each(|(vote, weight)| chances[vote.best_among(actions).index()] += weight);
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
