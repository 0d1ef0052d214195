//! What each action's reward could tell of the state.

use crate::pomdp::{Action, Element, Model, Observation, State};

/// An action with more distinct rewards has them rounded to this many, which bounds a step's work.
pub const MOST_LEVELS: usize = 32;

/// Which state a reward depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

/// The distinct rewards of one action.
#[derive(Debug)]
pub struct Levels {
    pub side: Side,
    /// Ascending. There are at least two.
    pub values: Vec<f64>,
    /// Each state's place in `values`.
    pub of_state: Vec<u8>,
}

impl Levels {
    pub fn states(&self, level: usize) -> impl Iterator<Item = State> {
        self.of_state.iter().enumerate().filter(move |own| usize::from(*own.1) == level).map(|own| State::new(own.0))
    }
}

/// An action has no levels if its reward is the same in all states, or depends on the observation,
/// or on the states both before and after it.
#[derive(Debug, Default)]
pub struct RewardLevels(Vec<Option<Levels>>);

impl RewardLevels {
    pub fn of(model: &Model) -> Self {
        let of_action = |action| {
            let (side, rewards) = by_state(model, action)?;
            let (values, of_state) = distinct(&rewards)?;
            Some(Levels { side, values, of_state })
        };
        Self(model.spaces().actions.iter().map(of_action).collect())
    }

    #[inline(always)]
    pub fn get(&self, action: Action) -> Option<&Levels> {
        self.0.get(action.index())?.as_ref()
    }

    pub fn any(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }
}

/// An action's reward in each state, if the state on one side of it settles that.
fn by_state(model: &Model, action: Action) -> Option<(Side, Vec<f64>)> {
    let (spaces, rewards) = (model.spaces(), model.rewards());
    if !rewards.depend_on_outcome() {
        return Some((Side::Before, model.expected_rewards(action).to_vec()));
    }
    let (mut before, mut after) = (vec![None; spaces.states.count()], vec![None; spaces.states.count()]);
    let (mut by_before, mut by_after) = (true, true);
    let by_observation = rewards.rules().iter().any(|rule| rule.observation.is_some());
    for state in spaces.states.iter() {
        for (next, _) in model.transitions().row(spaces.row(action, state)) {
            let seen = model.observations().row(spaces.row(action, State(next)));
            for (observation, _) in seen.take(if by_observation { usize::MAX } else { 1 }) {
                let reward = rewards.get(action, state, State(next), Observation(observation));
                by_before &= *before[state.index()].get_or_insert(reward) == reward;
                by_after &= *after[next as usize].get_or_insert(reward) == reward;
            }
        }
    }
    // In a sparse model a reward for arriving somewhere can pass for one for leaving its only neighbour.
    let names_state =
        rewards.rules().iter().any(|rule| rule.state.is_some() && rule.action.is_none_or(|a| a == action));
    let (side, known) = match (by_before, by_after) {
        (true, _) if names_state || !by_after => (Side::Before, before),
        (_, true) => (Side::After, after),
        _ => return None,
    };
    let unreached = |state: usize| rewards.get(action, State::new(state), State::new(state), Observation(0));
    Some((
        side,
        known.into_iter().enumerate().map(|(state, reward)| reward.unwrap_or_else(|| unreached(state))).collect(),
    ))
}

/// The distinct values and each reward's place among them, if there are two or more.
fn distinct(rewards: &[f64]) -> Option<(Vec<f64>, Vec<u8>)> {
    let mut values = rewards.to_vec();
    values.sort_by(f64::total_cmp);
    let (low, high) = (values[0], values[values.len() - 1]);
    let rounding = 1e-6 * low.abs().max(high.abs());
    values.dedup_by(|later, earlier| *later - *earlier <= rounding);
    if values.len() > MOST_LEVELS {
        values = (0..MOST_LEVELS).map(|at| low + (high - low) * at as f64 / (MOST_LEVELS - 1) as f64).collect();
    }
    let nearest = |reward: &f64| values.windows(2).take_while(|pair| pair[0] + pair[1] < 2.0 * reward).count() as u8;
    let places = rewards.iter().map(nearest).collect();
    (values.len() > 1).then_some((values, places))
}
