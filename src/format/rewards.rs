//! The JSON entries that give the rewards of a model or of an episode.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::json::each;
use super::limits::{self, Limits};
use super::select::{Names, Selection, selecting};
use crate::pomdp::{Faults, RewardRule, Rewards, Spaces};

/// Declares a JSON entry that gives a reward to the steps that it matches, with any further fields.
///
/// Serde cannot refuse unknown fields beside a flattened struct, so the shared fields come from a macro.
macro_rules! reward_entry {
    ($(#[$attribute:meta])* $name:ident { $($fields:tt)* }) => {
        selecting! {
            $(#[$attribute])*
            #[derive(Default)]
            $name {
                #[serde(skip_serializing_if = "Option::is_none")]
                #[schema(value_type = Option<String>, nullable = false)]
                pub next_state: Option<Names>,
                #[serde(skip_serializing_if = "Option::is_none")]
                #[schema(value_type = Option<String>, nullable = false)]
                pub observation: Option<Names>,
                pub reward: f64,
                $($fields)*
            }
        }

        impl $name {
            pub(super) fn of(spaces: &Spaces, rule: &RewardRule) -> Self {
                Self {
                    action: rule.action.map(|action| Names::of(&spaces.actions, action)),
                    state: rule.state.map(|state| Names::of(&spaces.states, state)),
                    next_state: rule.next.map(|next| Names::of(&spaces.states, next)),
                    observation: rule.observation.map(|seen| Names::of(&spaces.observations, seen)),
                    reward: rule.reward,
                    ..Self::default()
                }
            }

            /// Adds its rules, unless that makes more than `most`.
            pub(super) fn add_to(&self, rewards: &mut Rewards, spaces: &Spaces, most: usize) -> Result<(), Faults> {
                let mut faults = Faults::default();
                let actions = faults.note(Selection::of(&spaces.actions, "action", &self.action, &self.actions));
                let states = faults.note(Selection::of(&spaces.states, "state", &self.state, &self.states));
                let nexts = faults.note(Selection::of(&spaces.states, "next_state", &self.next_state, &None));
                let seen = faults.note(Selection::of(&spaces.observations, "observation", &self.observation, &None));
                let (Some(actions), Some(states), Some(nexts), Some(seen)) = (actions, states, nexts, seen) else {
                    return Err(faults);
                };
                let (actions, states, nexts, seen) = (patterns(actions), patterns(states), patterns(nexts), patterns(seen));
                let added = [actions.len(), states.len(), nexts.len(), seen.len()].into_iter().fold(1, usize::saturating_mul);
                limits::check("reward rules", added.saturating_add(rewards.rules().len()), most)?;
                for (&action, &state) in actions.iter().flat_map(|action| states.iter().map(move |state| (action, state))) {
                    for (&next, &observation) in nexts.iter().flat_map(|next| seen.iter().map(move |seen| (next, seen))) {
                        rewards.push(RewardRule { action, state, next, observation, reward: self.reward });
                    }
                }
                Ok(())
            }
        }
    };
}

reward_entry! {
    /// The reward of each step that matches. A field that is left out, or is `*`, matches anything.
    ModelReward {}
}

reward_entry! {
    /// The reward of each step that matches, as in a model.
    EpisodeReward {
        /// Whether such a step ends the episode. The controller still reports `done`.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(nullable = false)]
        pub done: Option<bool>,
    }
}

/// A model's rules. Faults point under `/rewards`.
pub(super) fn rewards(spaces: &Spaces, entries: &[ModelReward], limits: Limits) -> Result<Rewards, Faults> {
    let (mut rewards, mut faults) = (Rewards::default(), Faults::default());
    each(&mut faults, entries, |at, entry| {
        entry.add_to(&mut rewards, spaces, limits.rules()).map_err(|found| found.under(&format!("/rewards/{at}")))
    });
    faults.or(rewards)
}

/// Each listed member, or one `None` for all.
fn patterns<E>(selection: Selection<E>) -> Vec<Option<E>> {
    match selection {
        Selection::All(_) => vec![None],
        Selection::Listed(members) => members.into_iter().map(Some).collect(),
    }
}
