//! Tiger (Kaelbling, Littman and Cassandra): listen, then open the door that hides no tiger.

use super::World;
use super::blueprint::{Blueprint, Law};
use crate::pomdp::{Action, RewardRule, State};

const LISTEN: usize = 0;

pub(super) fn world() -> World {
    let mut blueprint = Blueprint::new(
        ["tiger-left", "tiger-right"],
        ["listen", "open-left", "open-right"],
        ["hear-left", "hear-right"],
    );
    let hearing = blueprint.unknown("hearing", [("correct", 0.85), ("mistaken", 0.15)]);
    let transition = |action, state| if action == LISTEN { Law::surely(state) } else { Law::AnyOf(vec![0, 1]) };
    let observation = |action, state| match action {
        LISTEN => Law::drawn(hearing, [state, 1 - state]),
        _ => Law::AnyOf(vec![0, 1]),
    };
    let rewards = [(0, None, -1.0), (1, Some(0), -100.0), (1, Some(1), 10.0), (2, Some(0), 10.0), (2, Some(1), -100.0)];
    let rewards = rewards.map(|(action, state, reward)| RewardRule {
        action: Some(Action(action)),
        state: state.map(State),
        reward,
        ..RewardRule::default()
    });
    blueprint.build(&[0, 1], transition, observation, rewards.into_iter().collect())
}
