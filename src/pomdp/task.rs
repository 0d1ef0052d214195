//! The rewards that one episode brings with it, such as the goal of a mission.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{Element, Model, Observation, RewardRule, Rewards, Space, Spaces, State, Table};

/// Rules that are applied after a model's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub rules: Vec<TaskRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskRule {
    pub rule: RewardRule,
    /// Whether a step that gets this reward ends the episode. Such a rule names no observation.
    pub done: bool,
}

// Equality is reflexive, since a checked reward is never NaN.
impl Eq for Task {}

impl Hash for Task {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.rules.iter().for_each(|own| (own.rule.action, own.rule.state, own.rule.next).hash(hasher));
    }
}

impl Task {
    /// The model of an episode with this task. If the task can end it, the model gains a last state,
    /// which is never left and earns nothing, and a last observation, which shows that state.
    pub fn model(&self, model: &Model) -> Model {
        let (spaces, rules) = (model.spaces(), self.rules.iter().map(|own| own.rule));
        let rewards: Rewards = model.rewards().rules().iter().copied().chain(rules).collect();
        if !self.rules.iter().any(|own| own.done) {
            return model.with_rewards(rewards);
        }
        let by_step = self.rules.iter().filter(|own| own.rule.observation.is_none());
        let ends: Rewards = by_step.map(|own| RewardRule { reward: own.done.into(), ..own.rule }).collect();
        let (end, shown) = (State::new(spaces.states.count()), spaces.observations.count() as u32);
        let (mut transitions, mut observations) = (Vec::new(), Vec::new());
        let mut final_rewards = Vec::new();
        for action in spaces.actions.iter() {
            for state in spaces.states.iter() {
                let (row, mut ending) = (spaces.row(action, state), (0.0, 0.0));
                let redirect = |(next, p): (u32, f64)| {
                    if ends.get(action, state, State(next), Observation(0)) == 0.0 {
                        return (next, p);
                    }
                    ending = (ending.0 + p, ending.1 + p * rewards.get(action, state, State(next), Observation(0)));
                    (end.0, p)
                };
                transitions.push(model.transitions().row(row).map(redirect).collect());
                observations.push(model.observations().row(row).collect());
                if ending.0 > 0.0 && rewards.depend_on_outcome() {
                    let (action, state, reward) = (Some(action), Some(state), ending.1 / ending.0);
                    final_rewards.push(RewardRule { action, state, next: Some(end), observation: None, reward });
                }
            }
            transitions.push(vec![(end.0, 1.0)]);
            observations.push(vec![(shown, 1.0)]);
        }
        let mut rewards = rewards;
        final_rewards.push(RewardRule { state: Some(end), ..RewardRule::default() });
        final_rewards.into_iter().for_each(|rule| rewards.push(rule));
        let spaces = Spaces {
            states: with_done(&spaces.states),
            actions: spaces.actions.clone(),
            observations: with_done(&spaces.observations),
            sensors: spaces.sensors.clone(),
        };
        model.over(spaces, Table::from_rows(transitions), Table::from_rows(observations), rewards)
    }
}

/// The space with one more member, whose name is `done` unless that is taken.
fn with_done<E: Element>(space: &Space<E>) -> Space<E> {
    let mut name = String::from("done");
    while space.names().contains(&name) {
        name.push('_');
    }
    Space::named(space.names().iter().cloned().chain([name])).expect("the names differ")
}
