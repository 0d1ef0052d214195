//! An episode's own rewards as JSON.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::json::each;
use super::model_json::ModelReward;
use super::select::{Names, selecting};
use crate::pomdp::{Fault, Faults, Rewards, Spaces, Task, TaskRule};

/// An entry counts once for each combination of the names that it lists.
const MOST_RULES: usize = 10_000;
/// Sums of larger rewards could overflow.
const LARGEST_REWARD: f64 = 1e100;

selecting! {
    /// The reward of each step that matches, as in a model.
    EpisodeReward {
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<String>, nullable = false)]
        pub next_state: Option<Names>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<String>, nullable = false)]
        pub observation: Option<Names>,
        pub reward: f64,
        /// Whether such a step ends the episode. The controller still reports `done`.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(nullable = false)]
        pub done: Option<bool>,
    }
}

/// `None` for no entries. Faults point under `/rewards`.
pub fn task(spaces: &Spaces, entries: &[EpisodeReward]) -> Result<Option<Task>, Faults> {
    let (mut rules, mut faults) = (Vec::new(), Faults::default());
    each(&mut faults, entries, |at, entry| {
        let EpisodeReward { action, actions, state, states, next_state, observation, reward, done } = entry.clone();
        let (mut own, done) = (Rewards::default(), done == Some(true));
        let mut checked = ModelReward { action, actions, state, states, next_state, observation, reward }
            .add_to(&mut own, spaces, MOST_RULES);
        let mut refuse = |pointer, cause: String| checked = Err(Fault::at(pointer, cause).into());
        if rules.len() + own.rules().len() > MOST_RULES {
            refuse("", format!("an episode's rewards may name at most {MOST_RULES} kinds of step"));
        } else if reward.is_nan() || reward.abs() > LARGEST_REWARD {
            refuse("/reward", format!("a reward must be finite, and at most {LARGEST_REWARD:e} in size"));
        } else if done && own.depend_on_observation() {
            refuse("/done", "an entry that ends the episode cannot name an observation; name the states".into());
        } else {
            rules.extend(own.rules().iter().map(|&rule| TaskRule { rule, done }));
        }
        checked.map_err(|found| found.under(&format!("/rewards/{at}")))
    });
    faults.or((!rules.is_empty()).then_some(Task { rules }))
}

/// The inverse of [`task`], with an entry for each rule.
pub fn entries(spaces: &Spaces, task: &Task) -> Vec<EpisodeReward> {
    let entry = |own: &TaskRule| {
        let ModelReward { action, actions, state, states, next_state, observation, reward } =
            ModelReward::of(spaces, &own.rule);
        EpisodeReward {
            action,
            actions,
            state,
            states,
            next_state,
            observation,
            reward,
            done: own.done.then_some(true),
        }
    };
    task.rules.iter().map(entry).collect()
}
