//! Families of worlds, each drawn from a seed, with what a new user would tell of them.

mod held_out;
mod tuning;

use medusa::pomdp::{Draft, Model, RewardRule, Space, Spaces, Table};
use rand::RngExt;
use rand_chacha::ChaCha8Rng as Rng;

pub use self::held_out::HELD_OUT;
pub use self::tuning::TUNING;

/// What the user's model says of each row.
#[derive(Clone, Copy, PartialEq)]
pub enum Guess {
    /// Nothing: it is uniform.
    Blank,
    /// Which outcomes can occur.
    Support,
    /// Its likeliest outcome gets 0.9, and its others share the rest.
    Rough,
    /// The same, but outcomes with a chance under 0.12 are left out.
    Misled,
}

/// The rewards that the robot reports.
#[derive(Clone, Copy, PartialEq)]
pub enum Reports {
    None,
    Exact,
    /// Less a fifth of the range of rewards, and with noise of up to a tenth of it.
    Noisy,
    /// The action's reward in a state at random.
    Unrelated,
}

pub struct Family {
    pub name: &'static str,
    pub draw: fn(&mut Rng) -> World,
    pub guess: Guess,
    pub reports: Reports,
}

const fn family(name: &'static str, draw: fn(&mut Rng) -> World, guess: Guess, reports: Reports) -> Family {
    Family { name, draw, guess, reports }
}

/// Tables by action and state.
#[derive(Clone)]
pub struct World {
    pub transitions: Vec<Vec<Vec<f64>>>,
    pub observations: Vec<Vec<Vec<f64>>>,
    rewards: Vec<Vec<f64>>,
    start: Vec<f64>,
}

impl World {
    fn new(states: usize, actions: usize, observations: usize) -> Self {
        let table = |width| vec![vec![vec![0.0; width]; states]; actions];
        let (rewards, start) = (vec![vec![0.0; states]; actions], vec![1.0 / states as f64; states]);
        Self { transitions: table(states), observations: table(observations), rewards, start }
    }

    pub fn model(&self) -> Model {
        let (states, actions, observations) = (self.start.len(), self.rewards.len(), self.observations[0][0].len());
        let counted = "a world has some of each";
        let spaces = Spaces::new(
            Space::counted(states).expect(counted),
            Space::counted(actions).expect(counted),
            Space::counted(observations).expect(counted),
        );
        let table =
            |rows: &[Vec<Vec<f64>>]| Table::from_rows(rows.iter().flatten().map(|row| (0..).zip(row.iter().copied())));
        let rule = |(row, &reward)| {
            let (action, state) = spaces.row_key(row);
            RewardRule { action: Some(action), state: Some(state), reward, ..RewardRule::default() }
        };
        let rewards = self.rewards.iter().flatten().enumerate().map(rule).collect();
        let (transitions, observations) = (table(&self.transitions), table(&self.observations));
        Draft { spaces, discount: 0.95, start: self.start.clone(), transitions, observations, rewards }
            .check()
            .expect("rows sum to 1")
    }
}

/// A reading that is right with a chance in the range, and otherwise any other, unevenly.
fn sensor(rng: &mut Rng, truth: usize, readings: usize, right: std::ops::Range<f64>) -> Vec<f64> {
    let mut row: Vec<f64> =
        (0..readings).map(|at| if at == truth { 0.0 } else { rng.random_range(0.3..1.0) }).collect();
    let (right, others) = (rng.random_range(right), row.iter().sum::<f64>());
    row.iter_mut().for_each(|p| *p *= (1.0 - right) / others);
    row[truth] = right;
    row
}

/// A row with these chances, whose rest goes to `otherwise`.
fn moves(states: usize, chances: &[(usize, f64)], otherwise: usize) -> Vec<f64> {
    let mut row = vec![0.0; states];
    chances.iter().for_each(|&(next, p)| row[next] += p);
    row[otherwise] += 1.0 - chances.iter().map(|chance| chance.1).sum::<f64>();
    row
}
