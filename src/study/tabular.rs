//! Planning over a finite set of summaries of the history, taken for the states of an MDP.

use crate::pomdp::{Action, Belief, Draft, Element, RewardRule, Space, Spaces, State, Table};
use crate::solve::qmdp;

/// Weighted transitions between summaries, with their rewards.
pub struct Tabular {
    states: usize,
    actions: usize,
    /// By action and state: the weight of each next state, and the weighted sum of the rewards.
    rows: Vec<(Vec<(u32, f64)>, f64)>,
}

impl Tabular {
    pub fn new(states: usize, actions: usize) -> Self {
        Self { states, actions, rows: vec![Default::default(); states * actions] }
    }

    pub fn add(&mut self, state: usize, action: Action, next: usize, reward: f64, weight: f64) {
        let row = &mut self.rows[action.index() * self.states + state];
        row.0.push((next as u32, weight));
        row.1 += weight * reward;
    }

    /// Each state's best action and value. An action that was never tried in a state stays there,
    /// with the worst reward seen.
    pub fn solve(&self, discount: f64) -> Vec<(Action, f64)> {
        let total = |row: &(Vec<(u32, f64)>, f64)| row.0.iter().map(|cell| cell.1).sum::<f64>();
        let rewards: Vec<Option<f64>> =
            self.rows.iter().map(|row| (total(row) > 0.0).then(|| row.1 / total(row))).collect();
        let worst = rewards.iter().flatten().copied().reduce(f64::min).unwrap_or(0.0);
        let counted = "there is a state and an action";
        let spaces = Spaces::new(
            Space::counted(self.states).expect(counted),
            Space::counted(self.actions).expect(counted),
            Space::counted(1).expect(counted),
        );
        let transitions = Table::from_rows(self.rows.iter().enumerate().map(|(at, row)| match total(row) {
            total if total > 0.0 => row.0.iter().map(|&(next, weight)| (next, weight / total)).collect(),
            _ => vec![((at % self.states) as u32, 1.0)],
        }));
        let rule = |(row, reward): (usize, &Option<f64>)| {
            let (action, state) = spaces.row_key(row);
            RewardRule {
                action: Some(action),
                state: Some(state),
                reward: reward.unwrap_or(worst),
                ..Default::default()
            }
        };
        let rewards = rewards.iter().enumerate().map(rule).collect();
        let observations = Table::from_rows(self.rows.iter().map(|_| [(0, 1.0)]));
        let start = vec![1.0 / self.states as f64; self.states];
        let model =
            Draft { spaces, discount, start, transitions, observations, rewards }.check().expect("rows are normalised");
        let policy = qmdp::solve(&model).policy;
        (0..self.states).map(|state| policy.best(&Belief::certain(State::new(state)))).collect()
    }
}
