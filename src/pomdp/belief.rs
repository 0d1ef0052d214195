//! Distributions over states, and Bayes' rule on them.

use serde::{Deserialize, Serialize};

use super::table::pick;
use super::{Action, Element, Model, Observation, State};

/// A sparse distribution over states, in no particular order. It is never empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Belief {
    entries: Vec<(State, f64)>,
}

impl Belief {
    /// Normalises weights of distinct states. `None` if none is positive.
    pub fn from_weights(weights: impl IntoIterator<Item = (State, f64)>) -> Option<Self> {
        let mut entries: Vec<_> = weights.into_iter().filter(|entry| entry.1 > 0.0).collect();
        let total: f64 = entries.iter().map(|entry| entry.1).sum();
        entries.iter_mut().for_each(|entry| entry.1 /= total);
        (total > 0.0 && total.is_finite()).then_some(Self { entries })
    }

    pub fn certain(state: State) -> Self {
        Self { entries: vec![(state, 1.0)] }
    }

    pub fn uniform(states: usize) -> Self {
        Self { entries: (0..states).map(|s| (State::new(s), 1.0 / states as f64)).collect() }
    }

    /// The possible states, with their probabilities.
    #[inline]
    pub fn entries(&self) -> &[(State, f64)] {
        &self.entries
    }

    pub fn probability(&self, state: State) -> f64 {
        self.entries.iter().find(|entry| entry.0 == state).map_or(0.0, |entry| entry.1)
    }

    /// The probability of each of a model's `states`, in order.
    pub fn dense(&self, states: usize) -> Vec<f64> {
        let mut probabilities = vec![0.0; states];
        self.entries.iter().for_each(|&(state, p)| probabilities[state.index()] = p);
        probabilities
    }

    /// The expectation of one value for each state.
    #[inline]
    pub fn dot(&self, values: &[f64]) -> f64 {
        self.entries.iter().map(|&(state, p)| p * values[state.index()]).sum()
    }

    /// The state at `quantile`, in [0, 1): a draw when `quantile` is uniform.
    pub fn draw(&self, quantile: f64) -> State {
        State(pick(self.entries.iter().map(|&(state, p)| (state.0, p)), quantile))
    }

    /// Bayes' rule. Returns the probability of the evidence; at zero the belief is left as it was.
    #[inline]
    pub fn condition(&mut self, likelihood: impl Fn(State) -> f64) -> f64 {
        let (mut kept, mut total) = (0, 0.0);
        for at in 0..self.entries.len() {
            let (state, p) = self.entries[at];
            let weight = p * likelihood(state);
            // Subnormal weights are slow, and their reciprocal overflows.
            if weight >= f64::MIN_POSITIVE {
                self.entries[kept] = (state, weight);
                kept += 1;
                total += weight;
            }
        }
        if kept > 0 {
            self.entries.truncate(kept);
            let scale = total.recip();
            self.entries.iter_mut().for_each(|entry| entry.1 *= scale);
        }
        total
    }

    /// Bayes' rule. If the belief rules the evidence out, it trusts the evidence alone, and returns false.
    #[inline]
    pub fn condition_or_restart(
        &mut self,
        states: impl Iterator<Item = State>,
        likelihood: impl Fn(State) -> f64,
    ) -> bool {
        let is_possible = self.condition(&likelihood) > 0.0;
        if !is_possible && let Some(afresh) = Self::from_weights(states.map(|state| (state, likelihood(state)))) {
            *self = afresh;
        }
        is_possible
    }
}

/// Scratch space for moving beliefs through a model without allocating.
#[derive(Clone, Debug)]
pub struct Filter {
    /// All zero between calls.
    mass: Vec<f64>,
    reached: Vec<State>,
}

impl Filter {
    pub fn new(states: usize) -> Self {
        Self { mass: vec![0.0; states], reached: Vec::new() }
    }

    /// Moves a belief through an action, before anything is observed.
    pub fn predict(&mut self, model: &Model, belief: &mut Belief, action: Action) {
        for &(state, p) in &belief.entries {
            for (next, chance) in model.transitions().row(model.spaces().row(action, state)) {
                let (mass, added) = (&mut self.mass[next as usize], p * chance);
                if *mass == 0.0 && added > 0.0 {
                    self.reached.push(State(next));
                }
                *mass += added;
            }
        }
        belief.entries.clear();
        belief.entries.extend(self.reached.drain(..).map(|s| (s, std::mem::take(&mut self.mass[s.index()]))));
    }

    /// Moves a belief through an action and an observation, and returns the observation's
    /// probability. At zero the belief is the prediction alone.
    pub fn update(&mut self, model: &Model, belief: &mut Belief, action: Action, observation: Observation) -> f64 {
        self.predict(model, belief, action);
        belief.condition(|next| model.observations().probability(model.spaces().row(action, next), observation.0))
    }
}
