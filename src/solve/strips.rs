//! A table cut into contiguous strips, so that sparse products run as dense loops.

use std::borrow::Cow;
use std::ops::Range;

use super::simd::{add_product, add_scaled, dot};
use crate::pomdp::{Element, State, Table};

/// Strips of transitions that would be shorter than this are kept as single cells.
const SHORTEST_STRIP: usize = 8;
/// A row of transitions is stored densely if at least one in this many of its span is nonzero.
const THINNEST_ROW: usize = 4;

/// Consecutive states with one number each.
#[derive(Clone, Copy, Debug)]
pub struct Strip {
    /// A branch, or the state that a row or a diagonal starts from.
    pub key: u32,
    first: u32,
    len: u32,
    at: u32,
}

impl Strip {
    /// Stores (state, number) pairs with ascending states, and zeros between them.
    pub fn new(key: u32, cells: impl Iterator<Item = (u32, f64)>, numbers: &mut Vec<f64>) -> Self {
        let mut cells = cells.peekable();
        let (first, at) = (cells.peek().map_or(0, |cell| cell.0), numbers.len());
        for (state, number) in cells {
            while numbers.len() < at + (state - first) as usize {
                numbers.push(0.0);
            }
            numbers.push(number);
        }
        Self { key, first, len: (numbers.len() - at) as u32, at: at as u32 }
    }

    #[inline(always)]
    pub fn states(&self) -> Range<usize> {
        self.first as usize..(self.first + self.len) as usize
    }

    #[inline(always)]
    pub fn numbers<'n>(&self, all: &'n [f64]) -> &'n [f64] {
        &all[self.at as usize..][..self.len as usize]
    }
}

/// One action's transitions.
#[derive(Debug)]
pub struct Transitions<'a> {
    pub table: Cow<'a, Table>,
    first_row: usize,
    /// T(s, s′) over s′, ordered by s.
    rows: Vec<Strip>,
    /// T(s + i, s′ + i) over i, as grids and factored models have them.
    diagonals: Vec<Strip>,
    /// The other transitions, ordered so that neighbours add to different states.
    cells: Vec<(u32, u32, f64)>,
    numbers: Vec<f64>,
}

impl<'a> Transitions<'a> {
    /// Cuts these rows of a table.
    pub fn new(table: Cow<'a, Table>, span: Range<usize>) -> Self {
        let (mut rows, mut diagonals, mut cells, mut numbers) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut sparse = Vec::with_capacity(span.len());
        for (state, row) in (0..).zip(span.clone()) {
            if is_dense(&table.outcomes()[table.cells(row)]) {
                rows.push(Strip::new(state, table.row(row), &mut numbers));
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
            for run in layer.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == (b.0, b.1)) {
                if run.len() < SHORTEST_STRIP {
                    cells.extend(run);
                } else {
                    diagonals.push(Strip::new(run[0].0, run.iter().map(|cell| (cell.1, cell.2)), &mut numbers));
                }
            }
        }
        Self { table, first_row: span.start, rows, diagonals, cells, numbers }
    }

    /// The work of one [`Transitions::expect`].
    pub fn ticks(&self) -> usize {
        self.numbers.len() / 3 + 8 * (self.rows.len() + self.diagonals.len()) + self.cells.len() * 3 / 2
    }

    /// α(s) = Σ T(s, s′) ahead(s′)
    #[inline(always)]
    pub fn expect(&self, ahead: &[f64], alpha: &mut [f64]) {
        alpha.fill(0.0);
        for row in &self.rows {
            alpha[row.key as usize] = dot(row.numbers(&self.numbers), &ahead[row.states()]);
        }
        for strip in &self.diagonals {
            add_product(&mut alpha[strip.key as usize..], strip.numbers(&self.numbers), &ahead[strip.states()]);
        }
        for &(state, next, p) in &self.cells {
            alpha[state as usize] += p * ahead[next as usize];
        }
    }

    /// Adds to `ahead` where the `mass` goes. Returns a span of the states reached, and the work.
    #[inline(always)]
    pub fn predict(&self, mass: impl Iterator<Item = (State, f64)>, ahead: &mut [f64]) -> (Range<usize>, usize) {
        let table = &*self.table;
        let (mut first, mut last, mut ticks) = (u32::MAX, 0, 0);
        for (state, weight) in mass {
            let cells = table.cells(self.first_row + state.index());
            let outcomes = &table.outcomes()[cells.clone()];
            (first, last) = (first.min(outcomes[0]), last.max(outcomes[outcomes.len() - 1]));
            if is_dense(outcomes) {
                let row = &self.rows[self.rows.partition_point(|row| row.key < state.0)];
                add_scaled(&mut ahead[row.states()], weight, row.numbers(&self.numbers));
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
