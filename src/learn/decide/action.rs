//! The rules that pick an action.
//!
//! The default is posterior sampling for reinforcement learning (Strens, 2000): one drawn model is
//! followed for a while, so that exploration that takes several steps is carried through.
//! Which model that is depends a little on the [`Stance`].

use rand::RngExt;
use rand_distr::Exp1;
use statrs::statistics::Statistics;

use crate::learn::ensemble::{Votes, highest};
use crate::learn::random::{Rng, choose, softmax};
use crate::learn::settings::{ActionRule, Settings};
use crate::pomdp::{Action, Element};

/// Boltzmann's temperature, as a share of the range of rewards.
const TEMPERATURE: f64 = 0.02;
/// A candidate's chance of being followed goes with this power of its weight. The whole weight would desert an explorer at its first surprise.
const TEMPERING: f64 = 0.1;
/// When optimistic, that chance grows by this many nats for each standard deviation of value.
const OPTIMISM: f64 = 2.0;
/// When cautious, it falls by this many nats for a bet of the whole range of rewards.
const CAUTION: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub action: Action,
    pub probability: f64,
    pub exploratory: bool,
}

/// How `sample` picks the candidate to follow.
#[derive(Clone, Copy, Debug)]
pub enum Stance {
    /// By weight, as MEDUSA does.
    Classic,
    /// By tempered weight.
    Neutral,
    /// It also leans to those that promise more, as in feel-good Thompson sampling (Zhang, 2022). This is for a robot that
    /// feels its rewards and has yet to find one of them, which few draws may believe to be in reach.
    Optimistic,
    /// It also leans away from one that bets on this step's reward against the rest. This is for a robot that does not
    /// feel its rewards, and so would learn nothing by losing the bet.
    Cautious,
}

pub struct Actor<'a> {
    pub settings: &'a Settings,
    pub votes: &'a Votes<'a>,
    /// The number of actions in the model.
    pub actions: usize,
    pub reward_range: f64,
    pub stance: Stance,
}

impl Actor<'_> {
    /// The best action for the posterior as a whole.
    pub fn exploit(&self, allowed: &[Action]) -> Choice {
        Choice { action: self.votes.consensus(allowed), probability: 1.0, exploratory: false }
    }

    /// An action by the experiment's rule. As long as `rng` is the same, `sample` follows the same candidate.
    pub fn explore(&self, allowed: &[Action], rng: &mut Rng) -> Choice {
        let is_risky = |action: &Action| self.settings.never_explore.contains(action);
        let leanings = self.leanings();
        let (mut actions, mut chances) = (allowed, self.chances(allowed, &leanings));
        let safe: Vec<Action>;
        if allowed.iter().any(|action| is_risky(action) && chances[action.index()] > 0.0) {
            let best = self.votes.consensus(allowed);
            safe = allowed.iter().copied().filter(|action| *action == best || !is_risky(action)).collect();
            (actions, chances) = (&safe, self.chances(&safe, &leanings));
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
                    .zip(leanings)
                    .map(|(vote, weight)| (vote, rng.sample::<f64, _>(Exp1) / weight));
                times.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a candidate").0.best_among(actions)
            }
            ActionRule::Highest | ActionRule::Boltzmann => {
                choose(&chances, rng.random()).map_or(favourite, Action::new)
            }
        };
        Choice { action, probability: chances[action.index()].min(1.0), exploratory: action != favourite }
    }

    /// Each candidate's chance of being followed, if the rule is `sample`.
    fn leanings(&self) -> Vec<f64> {
        let all = &self.votes.all;
        let leans: Vec<f64> = match self.stance {
            _ if self.settings.action_rule != ActionRule::Sample => return Vec::new(),
            Stance::Classic => return all.iter().map(|vote| vote.weight).collect(),
            Stance::Neutral => vec![0.0; all.len()],
            Stance::Optimistic => {
                let values = all.iter().map(|vote| vote.candidate.value);
                let spread = values.clone().population_std_dev().max(1e-3 * self.reward_range);
                values.map(|value| OPTIMISM * value / spread).collect()
            }
            Stance::Cautious => self.votes.bets().iter().map(|bet| -CAUTION * bet / self.reward_range).collect(),
        };
        softmax(all.iter().zip(&leans).map(|(vote, lean)| TEMPERING * vote.weight.ln() + lean))
    }

    /// The rule's chance of giving each action.
    fn chances(&self, actions: &[Action], leanings: &[f64]) -> Vec<f64> {
        let mut chances = vec![0.0; self.actions];
        match self.settings.action_rule {
            ActionRule::Sample => {
                let heeded = self.votes.all.iter().zip(leanings).filter(|(_, weight)| **weight > 0.0);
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
