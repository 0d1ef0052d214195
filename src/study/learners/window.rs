//! Q-learning that takes the last k actions and observations for the state.
//!
//! It learns from rewards alone, and needs no model. It cannot beat the best policy with so short a memory.

use foldhash::HashMap;
use rand::RngExt;

use super::{Recent, remember};
use crate::learn::random::Rng;
use crate::pomdp::{Action, Element, Model, State};
use crate::study::Trial;
use crate::study::agent::{Agent, Outcome, earned_with, explore};

/// Stored steps that are learned from again after each new one, which makes the most of few steps.
const REPLAYS: usize = 30;
/// A value's nth update has the rate n to the minus this. Lower forgets early targets sooner, with more noise.
const RATE_DECAY: f64 = 0.6;

pub struct Window {
    discount: f64,
    actions: usize,
    recent: Recent,
    /// The row of `values` for each window seen.
    rows: HashMap<Recent, usize>,
    /// By row and action: the value, and how often it has been updated.
    values: Vec<(f64, u32)>,
    /// The row before, the outcome and the row after.
    steps: Vec<(usize, Outcome, usize)>,
    progress: f64,
}

impl Window {
    pub fn new(trial: &Trial, length: usize) -> Self {
        let (actions, discount, recent) =
            (trial.truth.spaces().actions.count(), trial.truth.discount(), vec![None; length]);
        Self {
            discount,
            actions,
            recent,
            rows: HashMap::default(),
            values: Vec::new(),
            steps: Vec::new(),
            progress: 0.0,
        }
    }

    fn row(&mut self) -> usize {
        let next = self.rows.len();
        let row = *self.rows.entry(self.recent.clone()).or_insert(next);
        self.values.resize(self.rows.len() * self.actions, (0.0, 0));
        row
    }

    /// The best of the actions that have been tried.
    fn best(&self, row: usize) -> Option<(Action, f64)> {
        let tried =
            self.values[row * self.actions..][..self.actions].iter().enumerate().filter(|(_, value)| value.1 > 0);
        tried.map(|(action, value)| (Action::new(action), value.0)).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn update(&mut self, (row, outcome, next): (usize, Outcome, usize)) {
        let target = outcome.reward + self.discount * self.best(next).map_or(0.0, |best| best.1);
        let (value, updates) = &mut self.values[row * self.actions + outcome.action.index()];
        *updates += 1;
        *value += f64::from(*updates).powf(-RATE_DECAY) * (target - *value);
    }
}

impl Agent for Window {
    fn begin(&mut self, progress: f64, _: &mut Rng) {
        self.recent.fill(None);
        self.progress = progress;
    }

    fn act(&mut self, _: &mut dyn FnMut() -> State, rng: &mut Rng) -> Action {
        let row = self.row();
        let chosen = explore(self.progress, self.actions, rng).or(self.best(row).map(|best| best.0));
        chosen.unwrap_or_else(|| Action::new(rng.random_range(0..self.actions)))
    }

    fn learn(&mut self, outcome: Outcome, rng: &mut Rng) {
        let before = self.row();
        remember(&mut self.recent, outcome.action, outcome.observation);
        let step = (before, outcome, self.row());
        self.steps.push(step);
        self.update(step);
        for _ in 0..REPLAYS {
            self.update(self.steps[rng.random_range(0..self.steps.len())]);
        }
    }

    /// A window that was never seen gets the action that is best in most others.
    fn earned(&self, truth: &Model, runs: usize) -> f64 {
        let mut votes = vec![0; self.actions];
        self.steps.iter().filter_map(|step| self.best(step.0)).for_each(|best| votes[best.0.index()] += 1);
        let usual = Action::new((0..self.actions).max_by_key(|&action| votes[action]).unwrap_or(0));
        let act = |recent: &Recent| self.rows.get(recent).and_then(|&row| self.best(row)).map_or(usual, |best| best.0);
        earned_with(truth, runs, &vec![None; self.recent.len()], act, remember)
    }
}
