//! Random models for the solvers' own tests.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::pomdp::{Draft, Element, Model, RewardRule, Space, Spaces, State, Table};

/// A model with these numbers of hidden states, actions and sensor readings, in each of some `rooms`.
///
/// Each action leads to one or two rooms, and the room is observed. The states' order is shuffled, and
/// odd seeds start in any room.
pub fn random(seed: u64, [hidden, actions, readings]: [usize; 3], rooms: usize, discount: f64) -> Model {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut numbers = Vec::from_iter(0..rooms * hidden);
    numbers.shuffle(rng);
    let spaces = Spaces::new(
        Space::counted(rooms * hidden).unwrap(),
        Space::counted(actions).unwrap(),
        Space::counted(rooms * readings).unwrap(),
    );
    let (mut transitions, mut observations) = (vec![Vec::new(); spaces.rows()], vec![Vec::new(); spaces.rows()]);
    let mut rewards = Vec::new();
    for (action, room) in spaces.actions.iter().flat_map(|action| (0..rooms).map(move |room| (action, room))) {
        let exits = [(room + action.index()) % rooms, rng.random_range(0..rooms)];
        for inner in 0..hidden {
            let state = State::new(numbers[room * hidden + inner]);
            let mut row = |count: usize, likeliest: usize| {
                let mut weights = Vec::from_iter((0..count).map(|_| rng.random_range(-0.5..0.5f64).max(0.0)));
                weights[likeliest] += 1.0;
                let total: f64 = weights.iter().sum();
                Vec::from_iter(weights.into_iter().map(|weight| weight / total).enumerate())
            };
            let next = |(at, p): (usize, f64)| (numbers[exits[at / hidden] * hidden + at % hidden] as u32, p);
            transitions[spaces.row(action, state)] = row(2 * hidden, inner).into_iter().map(next).collect();
            let seen = |(reading, p): (usize, f64)| ((room * readings + reading) as u32, p);
            observations[spaces.row(action, state)] = row(readings, inner % readings).into_iter().map(seen).collect();
            let reward = rng.random_range(-3.0..3.0) + if inner % actions == action.index() { 4.0 } else { -2.0 };
            rewards.push(RewardRule { action: Some(action), state: Some(state), reward, ..Default::default() });
        }
    }
    let (mut start, first) = (vec![0.0; numbers.len()], &numbers[..hidden * if seed % 2 == 1 { rooms } else { 1 }]);
    first.iter().for_each(|&state| start[state] = (first.len() as f64).recip());
    let (transitions, observations) = (Table::from_rows(transitions), Table::from_rows(observations));
    Draft { spaces, discount, start, transitions, observations, rewards: rewards.into_iter().collect() }
        .check()
        .unwrap()
}
