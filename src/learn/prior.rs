//! Dirichlet priors over a model's rows.
//!
//! Each uncertain row draws one component from each of its Dirichlets, and the combination
//! decides the outcome. All Dirichlets' components are numbered in one sequence, so a vector of
//! counts, or a vector θ of probabilities, describes them all.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::dirichlet;
use super::layout::Layout;
use super::random::Rng;
use crate::pomdp::{Action, Belief, Model, State, Table};

/// A named Dirichlet distribution. Its counts are positive and finite.
#[derive(Clone, Debug, PartialEq)]
pub struct Dirichlet {
    pub name: String,
    pub counts: Vec<f64>,
    /// What each component is called, or nothing.
    pub components: Vec<String>,
}

impl Dirichlet {
    /// Whether it is a way of saying that nothing is known of three or more outcomes, and yet weighs more than one step.
    fn is_vague(&self) -> bool {
        let (size, each) = (self.counts.len() as f64, self.counts[0]);
        size > 2.0 && each <= 1.0 && size * each > 1.0 && self.counts.iter().all(|&count| count == each)
    }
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
    rows: Vec<Row>,
    /// Where each Dirichlet's components begin, and the last one's end.
    offsets: Vec<usize>,
    counts: Vec<f64>,
    /// The Dirichlet of each component.
    owners: Vec<u32>,
    /// The mean model. It has a cell for everything that can happen.
    mean: Model,
    /// The cells of the start belief, as a table of one row.
    start: Table,
    terms: Terms,
    layout: OnceLock<Layout>,
    weakened: OnceLock<Option<Box<Prior>>>,
}

/// The ways in which each cell can come about. Cells are numbered through the transitions, then
/// the observations, then the start. A certain cell has no terms.
#[derive(Debug, Default)]
struct Terms {
    of_cell: Vec<u32>,
    of_term: Vec<u32>,
    components: Vec<u32>,
}

impl Prior {
    /// Rows that `rows` leaves out are certain, as `model` gives them. No key may come twice.
    pub fn new(model: &Model, dirichlets: Vec<Dirichlet>, rows: Vec<Row>) -> Self {
        let mut offsets = vec![0];
        let (mut counts, mut owners) = (Vec::new(), Vec::new());
        for (index, dirichlet) in dirichlets.iter().enumerate() {
            counts.extend_from_slice(&dirichlet.counts);
            owners.resize(counts.len(), index as u32);
            offsets.push(counts.len());
        }
        let by_key: HashMap<RowKey, &Row> = rows.iter().map(|row| (row.key, row)).collect();
        let spaces = model.spaces();
        let keyed = |kind: fn(Action, State) -> RowKey| {
            move |row| {
                let (action, state) = spaces.row_key(row);
                kind(action, state)
            }
        };
        let mut terms = Terms { of_cell: vec![0], of_term: vec![0], components: Vec::new() };
        let mut widen = |given: &Table, key_of: &dyn Fn(usize) -> RowKey| {
            Table::from_rows((0..given.rows()).map(|row| match by_key.get(&key_of(row)) {
                Some(uncertain) => terms.push_uncertain(uncertain, &offsets),
                None => terms.push_certain(given.row(row)),
            }))
        };
        let transitions = widen(model.transitions(), &keyed(RowKey::Transition));
        let observations = widen(model.observations(), &keyed(RowKey::Observation));
        let given_start = Table::from_rows([model.start().entries().iter().map(|&(s, p)| (s.0, p))]);
        let start = widen(&given_start, &|_| RowKey::Start);
        let mean = model.with_dynamics(model.start().clone(), transitions, observations);
        let mut prior = Self {
            dirichlets,
            rows,
            offsets,
            counts,
            owners,
            mean,
            start,
            terms,
            layout: OnceLock::new(),
            weakened: OnceLock::new(),
        };
        prior.mean = prior.model(&prior.normalised(&prior.counts));
        prior
    }

    pub fn dirichlets(&self) -> &[Dirichlet] {
        &self.dirichlets
    }

    /// The uncertain rows.
    pub fn rows(&self) -> &[Row] {
        &self.rows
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
            table
        });
        let start = Belief::from_weights(start.row(0).map(|(state, p)| (State(state), p)));
        self.mean.with_dynamics(start.expect("θ is a distribution"), transitions, observations)
    }

    /// Draws θ.
    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        dirichlet::draw(self, &self.counts, rng)
    }

    /// The same prior, with each vague Dirichlet worth one step in all. `None` if it has none.
    pub fn weakened(&self) -> Option<&Self> {
        let weaken = |dirichlet: &Dirichlet| match dirichlet.counts.len() {
            size if dirichlet.is_vague() => Dirichlet { counts: vec![1.0 / size as f64; size], ..dirichlet.clone() },
            _ => dirichlet.clone(),
        };
        let make = || Box::new(Self::new(&self.mean, self.dirichlets.iter().map(weaken).collect(), self.rows.clone()));
        self.weakened.get_or_init(|| self.dirichlets.iter().any(Dirichlet::is_vague).then(make)).as_deref()
    }

    /// The number of cells in all tables.
    pub(super) fn cells(&self) -> usize {
        self.terms.of_cell.len() - 1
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
        self.layout.get_or_init(|| Layout::new(&self.mean))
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
        let terms = &self.terms;
        let bounds = &terms.of_term[terms.of_cell[cell] as usize..=terms.of_cell[cell + 1] as usize];
        bounds.windows(2).map(|term| &terms.components[term[0] as usize..term[1] as usize])
    }

    /// A cell's probability under `theta`, or `None` if it is certain.
    #[inline]
    pub(super) fn chance(&self, cell: usize, theta: &[f64]) -> Option<f64> {
        let terms = self.terms(cell);
        (terms.len() > 0).then(|| terms.map(|term| product(term, theta)).sum())
    }
}

/// The probability of one combination of components.
#[inline]
pub(super) fn product(term: &[u32], theta: &[f64]) -> f64 {
    term.iter().map(|&component| theta[component as usize]).product()
}

impl Terms {
    fn push_certain(&mut self, row: impl Iterator<Item = (u32, f64)>) -> Vec<(u32, f64)> {
        let cells: Vec<_> = row.filter(|cell| cell.1 != 0.0).collect();
        self.of_cell.extend(cells.iter().map(|_| self.of_term.len() as u32 - 1));
        cells
    }

    /// Returns the row's cells, with probabilities yet to be filled in.
    fn push_uncertain(&mut self, row: &Row, offsets: &[usize]) -> Vec<(u32, f64)> {
        let mut combinations: Vec<usize> = (0..row.outcomes.len()).collect();
        combinations.sort_by_key(|&combination| row.outcomes[combination]);
        let mut cells = Vec::new();
        for same in combinations.chunk_by(|&a, &b| row.outcomes[a] == row.outcomes[b]) {
            for &combination in same {
                let mut rest = combination;
                for &factor in row.factors.iter().rev() {
                    let size = offsets[factor + 1] - offsets[factor];
                    self.components.push((offsets[factor] + rest % size) as u32);
                    rest /= size;
                }
                self.of_term.push(self.components.len() as u32);
            }
            self.of_cell.push(self.of_term.len() as u32 - 1);
            cells.push((row.outcomes[same[0]], 1.0));
        }
        cells
    }
}
