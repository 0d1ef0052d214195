//! What a step tells of the state by way of its episode's own rewards.
//!
//! An episode that goes on was not in a state that ends it, and a reward that only the task gives was
//! earned where the task gives it. Neither rules a state out, since a controller may not notice an end.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use crate::pomdp::{Action, Model, RewardRule, State, Task, TaskRule};

/// The likelihood of a state that a clue speaks against.
const AGAINST: f32 = 0.01;

/// Whether the task has a say in this action's reward, so that the model's own rewards do not explain a report.
pub fn overrides(task: &Task, action: Action) -> bool {
    task.rules.iter().any(|own| own.rule.action.is_none_or(|named| named == action))
}

/// The evidence about the state before a step, and about the one after it.
pub fn clues(model: &Model, task: &Task, action: Action, reward: Option<f64>, done: bool) -> [Option<Evidence>; 2] {
    let rules = task.rules.iter().filter(|own| own.rule.action.is_none_or(|named| named == action));
    let is_reported = |rule: &RewardRule| reward.is_some_and(|paid| (paid - rule.reward).abs() <= 1e-6 * paid.abs());
    let on_side = |of: fn(&RewardRule) -> [Option<State>; 2]| {
        let is_on_side = |own: &&TaskRule| matches!(of(&own.rule), [Some(_), None]) && own.rule.observation.is_none();
        // A later rule that is not on this side may override any of those before it.
        let mut last: Vec<_> = rules.clone().rev().take_while(is_on_side).collect();
        last.reverse();
        let by_state: BTreeMap<State, &TaskRule> =
            last.iter().filter_map(|own| Some((of(&own.rule)[0]?, *own))).collect();
        let mut others =
            model.rewards().rules().iter().chain(rules.clone().rev().skip(last.len()).map(|own| &own.rule));
        let is_prize =
            reward != Some(0.0) && by_state.values().any(|own| is_reported(&own.rule)) && !others.any(is_reported);
        let likelihood = |own: &TaskRule| match is_prize {
            true => is_reported(&own.rule).then_some(1.0),
            false => (own.done && !done).then_some(AGAINST),
        };
        let named: Vec<_> = by_state.iter().filter_map(|(&state, own)| Some((state, likelihood(own)?))).collect();
        let other = if is_prize { AGAINST / model.spaces().states.count() as f32 } else { 1.0 };
        (!named.is_empty()).then_some(Evidence { named, other })
    };
    [on_side(|rule| [rule.state, rule.next]), on_side(|rule| [rule.next, rule.state])]
}
