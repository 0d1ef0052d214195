//! Answers as likelihoods of states.

use serde::{Deserialize, Serialize};

use super::log::Answer;
use crate::learn::prior::FLOOR;
use crate::pomdp::{Element, State};

pub(super) fn floored(likelihood: f64) -> f32 {
    if likelihood > 0.0 { (likelihood as f32).max(FLOOR) } else { 0.0 }
}

/// The likelihood in each state of all that sources say about one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// In order of state.
    pub named: Vec<(State, f32)>,
    pub other: f32,
}

impl Evidence {
    /// Sources err independently, and a wrong answer is equally likely in all states that it leaves
    /// out. Of sure answers that contradict each other, the later stands.
    pub fn of<'a>(answers: impl Iterator<Item = &'a Answer> + Clone, states: usize, reliability: f64) -> Self {
        let mut named: Vec<State> = answers.clone().flat_map(|answer| answer.states.iter().copied()).collect();
        named.sort_unstable();
        named.dedup();
        // The last likelihood is that of every state that no answer names.
        let mut joint = vec![1.0; named.len() + 1];
        joint[named.len()] = f64::from(named.len() < states);
        for answer in answers.filter(|answer| answer.states.len() < states) {
            let (right, size) = (answer.reliability.unwrap_or(reliability), answer.states.len());
            let mut alone = vec![(1.0 - right) / (states - size) as f64; joint.len()];
            for at in answer.states.iter().filter_map(|state| named.binary_search(state).ok()) {
                alone[at] = right / size as f64;
            }
            joint.iter_mut().zip(&alone).for_each(|(joint, alone)| *joint *= alone);
            if joint.iter().all(|&likelihood| likelihood == 0.0) {
                joint = alone;
            }
            let largest = joint.iter().copied().fold(0.0, f64::max);
            joint.iter_mut().for_each(|likelihood| *likelihood /= largest);
        }
        let other = floored(joint[named.len()]);
        Self { named: named.into_iter().zip(joint.into_iter().map(floored)).collect(), other }
    }

    pub fn likelihood(&self, state: State) -> f32 {
        self.named.binary_search_by_key(&state, |named| named.0).map_or(self.other, |at| self.named[at].1)
    }

    /// Multiplies each state's weight by its likelihood.
    pub fn weigh(&self, weights: &mut [f32]) {
        let mut rest = 0;
        for &(state, likelihood) in &self.named {
            weights[rest..state.index()].iter_mut().for_each(|p| *p *= self.other);
            weights[state.index()] *= likelihood;
            rest = state.index() + 1;
        }
        weights[rest..].iter_mut().for_each(|p| *p *= self.other);
    }

    /// The named states, each with its share of the likelihood among them.
    pub fn shares(&self) -> impl Iterator<Item = (State, f64)> {
        let total: f32 = self.named.iter().map(|named| named.1).sum();
        self.named.iter().map(move |&(state, likelihood)| (state, (likelihood / total.max(FLOOR)).into()))
    }
}
