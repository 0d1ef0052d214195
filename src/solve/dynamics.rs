//! A model's tables cut into contiguous strips, so that sparse products run as dense loops.

use std::ops::Range;

use super::simd::{add_product, add_scaled, dot};
use crate::pomdp::{Action, Element, Model, State, Table};

/// A strip bridges this many zeros: multiplying them is cheaper than starting another.
const LONGEST_GAP: u32 = 6;
/// Strips of transitions that would be shorter than this are kept as single cells.
const SHORTEST_STRIP: usize = 8;
/// A row of transitions is stored densely if at least one in this many of its span is nonzero.
const THINNEST_ROW: usize = 4;

/// Consecutive states with one number each.
#[derive(Clone, Copy, Debug)]
pub struct Strip {
    /// An observation, or the state that a row or a diagonal starts from.
    pub key: u32,
    first: u32,
    len: u32,
    at: u32,
}

impl Strip {
    #[inline(always)]
    pub fn states(&self) -> Range<usize> {
        self.first as usize..(self.first + self.len) as usize
    }
}

/// One action's tables.
#[derive(Debug, Default)]
struct Strips {
    /// O(s′, z) over s′, ordered by z.
    likelihoods: Vec<Strip>,
    /// T(s, s′) over s′, ordered by s.
    rows: Vec<Strip>,
    /// T(s + i, s′ + i) over i, as grids and factored models have them.
    diagonals: Vec<Strip>,
    /// The other transitions, ordered so that neighbours add to different states.
    cells: Vec<(u32, u32, f64)>,
    numbers: Vec<f64>,
}

pub struct Dynamics<'a> {
    pub model: &'a Model,
    actions: Vec<Strips>,
}

impl<'a> Dynamics<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (spaces, states) = (model.spaces(), model.spaces().states.count());
        let strips = |action| {
            let first = spaces.row(action, State(0));
            let mut strips = Strips::default();
            strips.cut_observations(model.observations(), first..first + states, spaces.observations.count());
            strips.cut_transitions(model.transitions(), first..first + states);
            strips
        };
        Self { model, actions: spaces.actions.iter().map(strips).collect() }
    }

    /// The work of one [`Dynamics::back_up`].
    pub fn ticks(&self, action: Action) -> usize {
        let strips = &self.actions[action.index()];
        let count = strips.likelihoods.len() + strips.rows.len() + strips.diagonals.len();
        20 + self.model.spaces().states.count() / 2 + strips.numbers.len() / 3 + 8 * count + strips.cells.len() * 3 / 2
    }

    /// α(s) = R(s) + γ Σ T(s, s′) Σ O(s′, z) α_z(s′), where `successor(z)` starts with α_z.
    #[inline(always)]
    pub fn back_up<'v>(
        &self,
        action: Action,
        successor: impl Fn(u32) -> &'v [f64],
        ahead: &mut [f64],
        alpha: &mut [f64],
    ) {
        ahead.fill(0.0);
        for (strip, likelihoods) in self.likelihoods(action) {
            add_product(&mut ahead[strip.states()], likelihoods, &successor(strip.key)[strip.states()]);
        }
        self.look_ahead(action, ahead, alpha);
    }

    /// α(s) = R(s) + γ Σ T(s, s′) ahead(s′)
    #[inline(always)]
    pub fn look_ahead(&self, action: Action, ahead: &[f64], alpha: &mut [f64]) {
        self.expect(action, ahead, alpha);
        let discount = self.model.discount();
        for (value, reward) in alpha.iter_mut().zip(self.model.expected_rewards(action)) {
            *value = reward + discount * *value;
        }
    }

    /// α(s) = Σ T(s, s′) ahead(s′)
    #[inline(always)]
    pub fn expect(&self, action: Action, ahead: &[f64], alpha: &mut [f64]) {
        let strips = &self.actions[action.index()];
        alpha.fill(0.0);
        for row in &strips.rows {
            alpha[row.key as usize] = dot(strips.numbers_of(row), &ahead[row.states()]);
        }
        for diagonal in &strips.diagonals {
            add_product(&mut alpha[diagonal.key as usize..], strips.numbers_of(diagonal), &ahead[diagonal.states()]);
        }
        for &(state, next, p) in &strips.cells {
            alpha[state as usize] += p * ahead[next as usize];
        }
    }

    /// The strips of an action's observation probabilities, with their numbers.
    #[inline(always)]
    pub fn likelihoods(&self, action: Action) -> impl Iterator<Item = (&Strip, &[f64])> {
        let strips = &self.actions[action.index()];
        strips.likelihoods.iter().map(|strip| (strip, strips.numbers_of(strip)))
    }

    /// Adds to `ahead` where the `mass` goes. Returns a span of the states reached, and the work.
    #[inline(always)]
    pub fn predict(
        &self,
        action: Action,
        mass: impl Iterator<Item = (State, f64)>,
        ahead: &mut [f64],
    ) -> (Range<usize>, usize) {
        let (strips, table) = (&self.actions[action.index()], self.model.transitions());
        let first_row = self.model.spaces().row(action, State(0));
        let (mut first, mut last, mut ticks) = (u32::MAX, 0, 0);
        for (state, weight) in mass {
            let cells = table.cells(first_row + state.index());
            let outcomes = &table.outcomes()[cells.clone()];
            (first, last) = (first.min(outcomes[0]), last.max(outcomes[outcomes.len() - 1]));
            if is_dense(outcomes) {
                let row = &strips.rows[strips.rows.partition_point(|row| row.key < state.0)];
                add_scaled(&mut ahead[row.states()], weight, strips.numbers_of(row));
                ticks += 16 + row.len as usize / 4;
            } else {
                for (&next, p) in outcomes.iter().zip(&table.probabilities()[cells]) {
                    ahead[next as usize] += weight * p;
                }
                ticks += 5 + 2 * outcomes.len();
            }
        }
        (first.min(last + 1) as usize..last as usize + 1, ticks)
    }
}

#[inline(always)]
fn is_dense(outcomes: &[u32]) -> bool {
    outcomes.len() >= SHORTEST_STRIP
        && outcomes.len() * THINNEST_ROW > (outcomes[outcomes.len() - 1] - outcomes[0]) as usize
}

impl Strips {
    #[inline(always)]
    fn numbers_of(&self, strip: &Strip) -> &[f64] {
        &self.numbers[strip.at as usize..][..strip.len as usize]
    }

    /// Stores (state, number) pairs with ascending states, and zeros between them.
    fn strip(&mut self, key: u32, cells: impl Iterator<Item = (u32, f64)>) -> Strip {
        let mut cells = cells.peekable();
        let (first, at) = (cells.peek().map_or(0, |cell| cell.0), self.numbers.len());
        for (state, number) in cells {
            while self.numbers.len() < at + (state - first) as usize {
                self.numbers.push(0.0);
            }
            self.numbers.push(number);
        }
        Strip { key, first, len: (self.numbers.len() - at) as u32, at: at as u32 }
    }

    fn cut_observations(&mut self, table: &Table, rows: Range<usize>, observations: usize) {
        let mut columns = vec![Vec::new(); observations];
        for (state, row) in (0..).zip(rows) {
            table.row(row).for_each(|(observation, p)| columns[observation as usize].push((state, p)));
        }
        for (observation, column) in (0..).zip(&columns) {
            for cells in column.chunk_by(|a: &(u32, f64), b| b.0 - a.0 <= LONGEST_GAP + 1) {
                let strip = self.strip(observation, cells.iter().copied());
                self.likelihoods.push(strip);
            }
        }
    }

    fn cut_transitions(&mut self, table: &Table, rows: Range<usize>) {
        let mut sparse = Vec::with_capacity(rows.len());
        for (state, row) in (0..).zip(rows) {
            if is_dense(&table.outcomes()[table.cells(row)]) {
                let strip = self.strip(state, table.row(row));
                self.rows.push(strip);
            } else {
                sparse.push((state, table.cells(row)));
            }
        }
        // The first cell of every row, then the second, and so on.
        let mut layer: Vec<(u32, u32, f64)> = Vec::with_capacity(sparse.len());
        while !sparse.is_empty() {
            layer.clear();
            sparse.retain_mut(|(state, cells)| {
                layer.extend(cells.next().map(|cell| (*state, table.outcomes()[cell], table.probabilities()[cell])));
                cells.start < cells.end
            });
            for cells in layer.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == (b.0, b.1)) {
                if cells.len() < SHORTEST_STRIP {
                    self.cells.extend(cells);
                } else {
                    let strip = self.strip(cells[0].0, cells.iter().map(|cell| (cell.1, cell.2)));
                    self.diagonals.push(strip);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::pomdp::{Belief, Draft, Filter, Rewards, Space, Spaces};

    /// Rows that are dense, banded, scattered or a mix of these.
    fn table(rng: &mut impl RngExt, rows: u32, outcomes: u32) -> Table {
        let (style, shift) = (rng.random_range(0..4), rng.random_range(0..outcomes));
        Table::from_rows((0..rows).map(|row| {
            let cells: Vec<u32> = match if style == 3 { rng.random_range(0..3) } else { style } {
                0 => (0..outcomes).map(|_| rng.random_range(0..outcomes)).collect(),
                1 => vec![(row + shift) % outcomes, row % outcomes, row % outcomes],
                _ => (0..3).map(|_| rng.random_range(0..outcomes)).collect(),
            };
            let p = 1.0 / cells.len() as f64;
            cells.into_iter().map(move |outcome| (outcome, p))
        }))
    }

    #[test]
    fn strips_multiply_as_the_tables_do() {
        let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(4);
        for _ in 0..100 {
            let (states, seen) = (rng.random_range(1..60u32), rng.random_range(1..20u32));
            let count = states as usize;
            let spaces = Spaces {
                states: Space::counted(count).unwrap(),
                actions: Space::counted(1).unwrap(),
                observations: Space::counted(seen as usize).unwrap(),
            };
            let (transitions, observations) = (table(rng, states, states), table(rng, states, seen));
            let start = vec![1.0 / count as f64; count];
            let model = Draft { spaces, discount: 0.5, start, transitions, observations, rewards: Rewards::default() }
                .check()
                .unwrap();
            let (dynamics, mut ahead, mut alpha) = (Dynamics::new(&model), vec![0.0; count], vec![0.0; count]);

            let mut belief = Belief::uniform(count);
            let (reached, _) = dynamics.predict(Action(0), belief.entries().iter().copied(), &mut ahead);
            Filter::new(count).predict(&model, &mut belief, Action(0));
            assert!(
                belief
                    .entries()
                    .iter()
                    .all(|&(s, p)| reached.contains(&s.index()) && (ahead[s.index()] - p).abs() < 1e-12)
            );

            let successors: Vec<Vec<f64>> = (0..seen).map(|_| (0..count).map(|_| rng.random()).collect()).collect();
            dynamics.back_up(Action(0), |z| &successors[z as usize], &mut ahead, &mut alpha);
            let on_reaching = |next: usize| {
                model.observations().row(next).map(|(z, p)| p * successors[z as usize][next]).sum::<f64>()
            };
            for (state, value) in alpha.into_iter().enumerate() {
                let plain: f64 = model.transitions().row(state).map(|(next, p)| p * on_reaching(next as usize)).sum();
                assert!((value - 0.5 * plain).abs() < 1e-12);
            }
        }
    }
}
