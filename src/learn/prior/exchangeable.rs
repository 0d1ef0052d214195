//! States that the prior cannot tell apart.

use std::collections::BTreeMap;

use super::{Prior, RowKey};
use crate::pomdp::{Element, State};

impl Prior {
    /// Classes of two or more states whose labels could be swapped without the prior minding: their
    /// sensors have the same guess, and their moves are alike. Only answers and rewards can name them.
    pub(in crate::learn) fn exchangeable(&self) -> &[Vec<State>] {
        self.exchangeable.get_or_init(|| {
            let spaces = self.mean.spaces();
            let mut learned = vec![false; spaces.states.count()];
            for row in self.rows() {
                if let RowKey::Transition(_, state) | RowKey::Observation(_, state) = row.key {
                    learned[state.0 as usize] = true;
                }
            }
            let mut classes = BTreeMap::<Vec<(u32, u32)>, Vec<State>>::new();
            for state in spaces.states.iter().filter(|state| learned[state.0 as usize]) {
                classes.entry(self.signature(state)).or_default().push(state);
            }
            classes.into_values().filter(|class| class.len() > 1).collect()
        })
    }

    /// Whether some action pays more for this state than it does on average.
    pub(in crate::learn) fn is_rewarded(&self, state: State) -> bool {
        let (model, states) = (self.mean_model(), self.layout().states as f64);
        model.spaces().actions.iter().any(|action| match self.reward_levels().get(action) {
            Some(levels) => {
                let of = |level: &u8| levels.values[usize::from(*level)];
                of(&levels.of_state[state.index()]) > levels.of_state.iter().map(of).sum::<f64>() / states
            }
            None => {
                let rewards = model.expected_rewards(action);
                rewards[state.index()] > rewards.iter().sum::<f64>() / states + 1e-6 * model.reward_scale()
            }
        })
    }

    /// A state's rows to three digits, with a move that surely stays put written alike for all states.
    fn signature(&self, state: State) -> Vec<(u32, u32)> {
        const STAYS: u32 = u32::MAX;
        let mut signature = Vec::new();
        for action in self.mean.spaces().actions.iter() {
            for key in [RowKey::Transition(action, state), RowKey::Observation(action, state)] {
                let rounded = self.outcomes(key).map(|(outcome, p)| (outcome, (p * 1e3).round() as u32));
                let stays = |cell| matches!(key, RowKey::Transition(..)) && cell == (state.0, 1_000);
                signature
                    .extend(rounded.filter(|cell| cell.1 > 0).map(|cell| if stays(cell) { (STAYS, 1) } else { cell }));
                signature.push((STAYS, 0));
            }
        }
        signature
    }
}
