//! Models for the tests of files and solvers.

use medusa::format::read_model;
use medusa::pomdp::{Action, Draft, Model, Observation, RewardRule, Space, Spaces, State, Table};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const TIGER: &str = include_str!("samples/tiger.pomdp");
pub const DOOR: &str = include_str!("samples/door.pomdpx");

pub fn read(text: &str) -> Model {
    read_model(text).unwrap_or_else(|faults| panic!("{faults}"))
}

/// Asserts that each text is refused with a message that has these words.
pub fn check_refusals(cases: &[(String, &str)]) {
    for (text, words) in cases {
        let message = read_model(text).err().unwrap_or_else(|| panic!("accepted, not {words:?}")).to_string();
        assert!(message.contains(words), "{message:?} lacks {words:?}");
    }
}

/// A model with these numbers of states, actions and observations, and some zeros in its rows.
pub fn random(seed: u64, [states, actions, observations]: [usize; 3], discount: f64) -> Model {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let density = rng.random_range(0.1..1.0);
    let mut row = |count: usize| {
        let mut weights: Vec<f64> =
            (0..count).map(|_| f64::from(rng.random_bool(density)) * rng.random::<f64>().powi(3)).collect();
        weights[rng.random_range(0..count)] += 0.5;
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(move |weight| weight / total)
    };
    let start = row(states).collect();
    let mut table = |count| Table::from_rows((0..actions * states).map(|_| (0..).zip(row(count))));
    let (transitions, sensor) = (table(states), table(observations));
    let rule = |_| {
        let mut pick = |count: usize, chance| rng.random_bool(chance).then(|| rng.random_range(0..count as u32));
        RewardRule {
            action: pick(actions, 0.95).map(Action),
            state: pick(states, 0.95).map(State),
            next: pick(states, 0.2).map(State),
            observation: pick(observations, 0.2).map(Observation),
            reward: rng.random_range(-5.0..5.0),
        }
    };
    let spaces = Spaces::new(
        Space::counted(states).unwrap(),
        Space::counted(actions).unwrap(),
        Space::counted(observations).unwrap(),
    );
    let rewards = (0..2 * actions * states).map(rule).collect();
    Draft { spaces, discount, start, transitions, observations: sensor, rewards }.check().unwrap()
}
