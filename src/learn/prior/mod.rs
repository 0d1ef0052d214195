//! Dirichlet priors over a model's rows.
//!
//! Each uncertain row draws one component from each of its Dirichlets, and the combination
//! decides the outcome. All Dirichlets' components are numbered in one sequence, so a vector of
//! counts, or a vector θ of probabilities, describes them all.

pub(super) mod dirichlet;
mod exchangeable;
mod extension;
mod hierarchy;
mod layout;
mod reward_levels;
mod terms;
mod trust;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use self::extension::Extension;
pub(super) use self::extension::Leak;
pub(super) use self::hierarchy::Hierarchy;
pub(super) use self::layout::{Arrival, Block, FLOOR, LANES, Layout, Lines, NO_CELL};
pub(super) use self::reward_levels::{Levels, MOST_LEVELS, RewardLevels, Side};
use self::terms::Terms;
pub(super) use self::terms::product;
pub use self::trust::Trust;
pub(super) use self::trust::{Hyperparameters, tables};
use super::random::Rng;
use crate::pomdp::{Action, Belief, Model, State, Table};

/// A named Dirichlet distribution. Its counts are positive and finite.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dirichlet {
    pub name: String,
    pub counts: Vec<f64>,
    /// What each component is called, or nothing.
    pub components: Vec<String>,
    pub trust: Trust,
}

/// One row of probabilities in a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowKey {
    Start,
    Transition(Action, State),
    /// By the state arrived in.
    Observation(Action, State),
}

/// An uncertain row.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub key: RowKey,
    /// The indices of the Dirichlets that it draws from independently. One may repeat.
    pub factors: Vec<usize>,
    /// The state or observation for each combination of components, the last factor's varying fastest.
    pub outcomes: Vec<u32>,
}

/// What is known of a model before learning.
#[derive(Debug)]
pub struct Prior {
    dirichlets: Vec<Dirichlet>,
    rows: Arc<Vec<Row>>,
    /// Where each Dirichlet's components begin, and the last one's end.
    offsets: Vec<usize>,
    counts: Vec<f64>,
    /// The Dirichlet of each component.
    owners: Vec<u32>,
    /// The mean model. It has a cell for everything that can happen.
    mean: Arc<Model>,
    /// The cells of the start belief, as a table of one row.
    start: Table,
    terms: Arc<Terms>,
    /// The rows that may have outcomes which the designer overlooked, in order.
    open: Vec<RowKey>,
    /// The rewards that are guesses, ascending.
    guessed_rewards: Vec<f64>,
    /// Empty but in an [extended](Prior::extended) prior.
    extension: Extension,
    layout: OnceLock<Layout>,
    hierarchy: OnceLock<Hierarchy>,
    exchangeable: OnceLock<Vec<Vec<State>>>,
    extended: OnceLock<Box<Prior>>,
}

impl Prior {
    /// Rows that `rows` leaves out are certain, as `model` gives them. No key may come twice.
    pub fn new(model: &Model, dirichlets: Vec<Dirichlet>, rows: Vec<Row>) -> Self {
        Self::build(model, dirichlets, Arc::new(rows), Extension::default())
    }

    /// Lets these rows gain outcomes that they now rule out, if the data insist. Each must be
    /// uncertain, or have one outcome.
    pub fn with_open_rows(self, mut open: Vec<RowKey>) -> Self {
        open.retain(|&key| key != RowKey::Start);
        open.sort_unstable();
        open.dedup();
        Self { open, extended: OnceLock::new(), ..self }
    }

    /// Takes the model's rewards for guesses. Those that are equal are learned as one, and zeros stay.
    pub fn with_guessed_rewards(self) -> Self {
        let mut guessed_rewards: Vec<f64> = self.mean.rewards().rules().iter().map(|rule| rule.reward).collect();
        guessed_rewards.retain(|&reward| reward != 0.0);
        guessed_rewards.sort_by(f64::total_cmp);
        guessed_rewards.dedup();
        Self { guessed_rewards, extended: OnceLock::new(), ..self }
    }

    /// Other Dirichlets over the same model, with the same rows open and the same rewards guessed.
    pub fn with_dirichlets(&self, dirichlets: Vec<Dirichlet>, rows: Vec<Row>) -> Self {
        let (open, guessed_rewards) = (self.open.clone(), self.guessed_rewards.clone());
        Self { open, guessed_rewards, ..Self::new(&self.mean, dirichlets, rows) }
    }

    fn build(model: &Model, dirichlets: Vec<Dirichlet>, rows: Arc<Vec<Row>>, extension: Extension) -> Self {
        let (offsets, counts, owners) = numbered(&dirichlets);
        let by_key: HashMap<RowKey, &Row> = rows.iter().map(|row| (row.key, row)).collect();
        let leaks: HashMap<RowKey, &Leak> = extension.leaks.iter().map(|leak| (leak.key, leak)).collect();
        let spaces = model.spaces();
        let keyed = |kind: fn(Action, State) -> RowKey| {
            move |row| {
                let (action, state) = spaces.row_key(row);
                kind(action, state)
            }
        };
        let mut terms = Terms::new();
        let mut widen = |given: &Table, key_of: &dyn Fn(usize) -> RowKey| {
            Table::from_rows((0..given.rows()).map(|row| {
                let key = key_of(row);
                terms.push_row(given.row(row), by_key.get(&key).copied(), leaks.get(&key).copied(), &offsets)
            }))
        };
        let transitions = widen(model.transitions(), &keyed(RowKey::Transition));
        let observations = widen(model.observations(), &keyed(RowKey::Observation));
        let given_start = Table::from_rows([model.start().entries().iter().map(|&(s, p)| (s.0, p))]);
        let start = widen(&given_start, &|_| RowKey::Start);
        let (mean, terms) =
            (Arc::new(model.with_dynamics(model.start().clone(), transitions, observations)), Arc::new(terms));
        let mut prior = Self {
            dirichlets,
            rows,
            offsets,
            counts,
            owners,
            mean,
            start,
            terms,
            open: Vec::new(),
            guessed_rewards: Vec::new(),
            extension,
            layout: OnceLock::new(),
            hierarchy: OnceLock::new(),
            exchangeable: OnceLock::new(),
            extended: OnceLock::new(),
        };
        prior.mean = Arc::new(prior.model(&prior.normalised(&prior.counts)));
        prior
    }

    pub fn dirichlets(&self) -> &[Dirichlet] {
        &self.dirichlets
    }

    /// The uncertain rows.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The rows that may gain outcomes, in order.
    pub fn open_rows(&self) -> &[RowKey] {
        &self.open
    }

    /// The rewards that are learned, as they were guessed, ascending.
    pub fn guessed_rewards(&self) -> &[f64] {
        &self.guessed_rewards
    }

    /// The model with each Dirichlet at its mean.
    pub fn mean_model(&self) -> &Model {
        &self.mean
    }

    /// The counts of all components.
    pub fn counts(&self) -> &[f64] {
        &self.counts
    }

    /// The components of each Dirichlet.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + '_ {
        self.offsets.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// The mean θ of Dirichlets with these counts.
    pub fn normalised(&self, counts: &[f64]) -> Vec<f64> {
        let mut theta = counts.to_vec();
        for group in self.groups() {
            let total: f64 = counts[group.clone()].iter().sum();
            theta[group].iter_mut().for_each(|p| *p /= total);
        }
        theta
    }

    /// The model in which each component has its probability in `theta`.
    pub fn model(&self, theta: &[f64]) -> Model {
        let mut first_cell = 0;
        let [transitions, observations, start] = self.tables().map(|table| {
            let cells = table.probabilities().iter().enumerate();
            let filled = cells.map(|(cell, &certain)| self.chance(first_cell + cell, theta).unwrap_or(certain));
            let table = table.with_probabilities(filled.collect());
            first_cell += table.outcomes().len();
            // Leaks that are shut leave zeros, and solvers and files must not pay for those.
            match table.probabilities().contains(&0.0) {
                true => Table::from_rows((0..table.rows()).map(|row| table.row(row))),
                false => table,
            }
        });
        let start = Belief::from_weights(start.row(0).map(|(state, p)| (State(state), p)));
        self.mean.with_dynamics(start.expect("θ is a distribution"), transitions, observations)
    }

    /// A row's possible outcomes in the mean model, with their probabilities.
    pub(super) fn outcomes(&self, key: RowKey) -> impl ExactSizeIterator<Item = (u32, f64)> + Clone + '_ {
        let spaces = self.mean.spaces();
        match key {
            RowKey::Transition(action, state) => self.mean.transitions().row(spaces.row(action, state)),
            RowKey::Observation(action, state) => self.mean.observations().row(spaces.row(action, state)),
            RowKey::Start => self.start.row(0),
        }
    }

    /// Draws θ from the counts as they stand.
    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        dirichlet::draw(self.groups(), &self.counts, rng)
    }

    /// The number of cells in all tables.
    pub(super) fn cells(&self) -> usize {
        self.terms.cells()
    }

    /// The components of one Dirichlet.
    pub(super) fn group(&self, dirichlet: usize) -> Range<usize> {
        self.offsets[dirichlet]..self.offsets[dirichlet + 1]
    }

    #[inline]
    pub(super) fn owner(&self, component: usize) -> usize {
        self.owners[component] as usize
    }

    #[inline]
    pub(super) fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| {
            let [moves, sights] = [self.mean.transitions(), self.mean.observations()].map(Table::probabilities);
            Layout::new(&self.mean, [&self.terms.twins(0, moves), &self.terms.twins(moves.len(), sights)])
        })
    }

    pub(super) fn hierarchy(&self) -> &Hierarchy {
        self.hierarchy.get_or_init(|| Hierarchy::new(self))
    }

    /// The cell in which a row has an outcome, if it can.
    #[inline(always)]
    pub(super) fn cell(&self, key: RowKey, outcome: u32) -> Option<usize> {
        let [transitions, observations, start] = self.tables();
        let (spaces, moves) = (self.mean.spaces(), transitions.outcomes().len());
        match key {
            RowKey::Transition(action, state) => transitions.cell(spaces.row(action, state), outcome),
            RowKey::Observation(action, state) => {
                // Most sensors can give any of the first observations, which saves the search.
                let row = spaces.row(action, state);
                let direct = observations
                    .cells(row)
                    .nth(outcome as usize)
                    .filter(|&cell| observations.outcomes()[cell] == outcome);
                Some(moves + direct.or_else(|| observations.cell(row, outcome))?)
            }
            RowKey::Start => Some(moves + observations.outcomes().len() + start.cell(0, outcome)?),
        }
    }

    /// The tables in the order in which cells are numbered.
    pub(super) fn tables(&self) -> [&Table; 3] {
        [self.mean.transitions(), self.mean.observations(), &self.start]
    }

    /// Each combination of components that leads to a cell.
    #[inline]
    pub(super) fn terms(&self, cell: usize) -> impl ExactSizeIterator<Item = &[u32]> + Clone {
        self.terms.of(cell)
    }

    /// A cell's probability under `theta`, or `None` if it is certain.
    #[inline]
    pub(super) fn chance(&self, cell: usize, theta: &[f64]) -> Option<f64> {
        let terms = self.terms(cell);
        (terms.len() > 0).then(|| terms.map(|term| product(term, theta)).sum())
    }
}

/// Where each Dirichlet's components begin, and all components' counts and owners.
fn numbered(dirichlets: &[Dirichlet]) -> (Vec<usize>, Vec<f64>, Vec<u32>) {
    let (mut offsets, mut counts, mut owners) = (vec![0], Vec::new(), Vec::new());
    for (index, dirichlet) in dirichlets.iter().enumerate() {
        counts.extend_from_slice(&dirichlet.counts);
        owners.resize(counts.len(), index as u32);
        offsets.push(counts.len());
    }
    (offsets, counts, owners)
}
