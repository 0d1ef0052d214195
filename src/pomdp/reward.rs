//! Rewards, which may depend on the next state and the observation.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Action, Observation, Spaces, State, Table};

/// The largest size of a reward. Sums of larger ones, or their squares, could overflow.
pub const LARGEST_REWARD: f64 = 1e100;

/// Why a number cannot be a reward, if it cannot.
pub fn check_reward(reward: f64) -> Result<(), String> {
    if reward.abs() <= LARGEST_REWARD {
        Ok(())
    } else {
        Err(format!("a reward must be finite, and at most {LARGEST_REWARD:e} in size"))
    }
}

/// The reward of every step that matches. `None` matches anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RewardRule {
    pub action: Option<Action>,
    pub state: Option<State>,
    pub next: Option<State>,
    pub observation: Option<Observation>,
    pub reward: f64,
}

/// Action, state, next state and observation, with [`ANY`] for a wildcard.
type Key = [u32; 4];
const ANY: u32 = u32::MAX;

/// Rules in order: the last that matches a step gives its reward, and none gives zero.
///
/// The rules are kept rather than their expectation, because a learned model reaches next states
/// and observations with other probabilities than the model that the rules came with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rewards {
    rules: Vec<RewardRule>,
    last_with_key: HashMap<Key, u32>,
    /// Each pattern of wildcards in use, as a key with zeros for the fixed parts.
    patterns: Vec<Key>,
}

impl Rewards {
    pub fn push(&mut self, rule: RewardRule) {
        let key = [
            rule.action.map_or(ANY, |a| a.0),
            rule.state.map_or(ANY, |s| s.0),
            rule.next.map_or(ANY, |s| s.0),
            rule.observation.map_or(ANY, |z| z.0),
        ];
        let pattern = key.map(|part| if part == ANY { ANY } else { 0 });
        if !self.patterns.contains(&pattern) {
            self.patterns.push(pattern);
        }
        self.last_with_key.insert(key, self.rules.len() as u32);
        self.rules.push(rule);
    }

    pub fn rules(&self) -> &[RewardRule] {
        &self.rules
    }

    pub fn get(&self, action: Action, state: State, next: State, observation: Observation) -> f64 {
        let step = [action.0, state.0, next.0, observation.0];
        let matching = self.patterns.iter().filter_map(|pattern| {
            let key: Key = std::array::from_fn(|part| step[part] | pattern[part]);
            self.last_with_key.get(&key)
        });
        matching.max().map_or(0.0, |&rule| self.rules[rule as usize].reward)
    }

    /// Whether any reward depends on the next state or the observation.
    pub fn depend_on_outcome(&self) -> bool {
        self.fixes(2) || self.fixes(3)
    }

    pub fn depend_on_observation(&self) -> bool {
        self.fixes(3)
    }

    /// Whether any rule has no wildcard in this part of its [`Key`].
    fn fixes(&self, part: usize) -> bool {
        self.patterns.iter().any(|pattern| pattern[part] != ANY)
    }

    /// The expected reward of each row of the tables.
    pub(super) fn expected(&self, spaces: &Spaces, transitions: &Table, observations: &Table) -> Vec<f64> {
        let (by_outcome, by_observation) = (self.depend_on_outcome(), self.depend_on_observation());
        let of_row = |row| {
            let (action, state) = spaces.row_key(row);
            let on_reaching = |next| {
                if !by_observation {
                    return self.get(action, state, next, Observation(0));
                }
                let seen = observations.row(spaces.row(action, next));
                seen.map(|(z, p)| p * self.get(action, state, next, Observation(z))).sum()
            };
            if !by_outcome {
                return on_reaching(State(0));
            }
            transitions.row(row).map(|(next, p)| p * on_reaching(State(next))).sum()
        };
        (0..spaces.rows()).map(of_row).collect()
    }
}

impl FromIterator<RewardRule> for Rewards {
    fn from_iter<I: IntoIterator<Item = RewardRule>>(rules: I) -> Self {
        let mut rewards = Self::default();
        rules.into_iter().for_each(|rule| rewards.push(rule));
        rewards
    }
}
