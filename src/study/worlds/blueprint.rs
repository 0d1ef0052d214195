//! Builds a world's truth and prior from one description.

use std::sync::Arc;

use super::World;
use crate::learn::{Dirichlet, Prior, Row, RowKey};
use crate::pomdp::{Action, Draft, Element, Rewards, Space, Spaces, State, Table};

const DISCOUNT: f64 = 0.95;

/// How one row comes about.
pub(super) enum Law {
    /// Known to be uniform over these outcomes.
    AnyOf(Vec<usize>),
    /// Each combination of the unknowns' components leads to one outcome, the last's varying fastest.
    Drawn { unknowns: Vec<usize>, outcomes: Vec<usize> },
}

impl Law {
    pub fn surely(outcome: usize) -> Self {
        Self::AnyOf(vec![outcome])
    }

    pub fn drawn(unknown: usize, outcomes: impl IntoIterator<Item = usize>) -> Self {
        Self::Drawn { unknowns: vec![unknown], outcomes: outcomes.into_iter().collect() }
    }
}

pub(super) struct Blueprint {
    spaces: Spaces,
    discount: f64,
    dirichlets: Vec<Dirichlet>,
    /// The true probabilities of each Dirichlet.
    truths: Vec<Vec<f64>>,
}

impl Blueprint {
    pub fn new(
        states: impl IntoIterator<Item: Into<String>>,
        actions: impl IntoIterator<Item: Into<String>>,
        observations: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        const DISTINCT: &str = "a built-in world has distinct names";
        let spaces = Spaces::new(
            Space::named(states).expect(DISTINCT),
            Space::named(actions).expect(DISTINCT),
            Space::named(observations).expect(DISTINCT),
        );
        Self { spaces, discount: DISCOUNT, dirichlets: Vec::new(), truths: Vec::new() }
    }

    pub fn with_discount(self, discount: f64) -> Self {
        Self { discount, ..self }
    }

    /// Adds probabilities of which the prior knows nothing, and returns their number.
    pub fn unknown(&mut self, name: &str, truth: impl IntoIterator<Item = (impl Into<String>, f64)>) -> usize {
        let (components, truth): (Vec<String>, Vec<f64>) = truth.into_iter().map(|(name, p)| (name.into(), p)).unzip();
        self.dirichlets.push(Dirichlet {
            name: name.into(),
            counts: vec![1.0; truth.len()],
            components,
            ..Dirichlet::default()
        });
        self.truths.push(truth);
        self.truths.len() - 1
    }

    /// `transition` and `observation` take an action and a state. The world starts in any of `first`.
    pub fn build(
        self,
        first: &[usize],
        transition: impl Fn(usize, usize) -> Law,
        observation: impl Fn(usize, usize) -> Law,
        rewards: Rewards,
    ) -> World {
        let mut rows = Vec::new();
        let transitions = self.table(transition, RowKey::Transition, &mut rows);
        let observations = self.table(observation, RowKey::Observation, &mut rows);
        let mut start = vec![0.0; self.spaces.states.count()];
        first.iter().for_each(|&state| start[state] = 1.0 / first.len() as f64);
        let draft = Draft { spaces: self.spaces, discount: self.discount, start, transitions, observations, rewards };
        let truth = draft.check().expect("a built-in world is a valid model");
        World { prior: Arc::new(Prior::new(&truth, self.dirichlets, rows)), truth }
    }

    /// The true table. Its uncertain rows are added to `rows`.
    fn table(&self, law: impl Fn(usize, usize) -> Law, key: fn(Action, State) -> RowKey, rows: &mut Vec<Row>) -> Table {
        Table::from_rows((0..self.spaces.rows()).map(|row| {
            let (action, state) = self.spaces.row_key(row);
            match law(action.index(), state.index()) {
                Law::AnyOf(outcomes) => outcomes.iter().map(|&at| (at as u32, 1.0 / outcomes.len() as f64)).collect(),
                Law::Drawn { unknowns, outcomes } => {
                    let chances = unknowns.iter().fold(vec![1.0], |chances, &unknown| {
                        chances.iter().flat_map(|p| self.truths[unknown].iter().map(move |q| p * q)).collect()
                    });
                    let outcomes: Vec<u32> = outcomes.into_iter().map(|at| at as u32).collect();
                    rows.push(Row { key: key(action, state), factors: unknowns, outcomes: outcomes.clone() });
                    outcomes.into_iter().zip(chances).collect::<Vec<_>>()
                }
            }
        }))
    }
}
