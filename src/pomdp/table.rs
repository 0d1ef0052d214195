//! Sparse rows of probabilities.

use std::ops::Range;
use std::sync::Arc;

/// Rows of (outcome, probability) in compressed sparse form, with outcomes ascending in each row.
///
/// A *cell* is an index into the concatenated rows. Models drawn from one prior share their
/// cells, and differ only in the probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    offsets: Arc<Vec<u32>>,
    outcomes: Arc<Vec<u32>>,
    probabilities: Vec<f64>,
}

impl Table {
    /// Takes each row in any order. Repeated outcomes add up, and zeros are dropped.
    pub fn from_rows<R: IntoIterator<Item = (u32, f64)>>(rows: impl IntoIterator<Item = R>) -> Self {
        let mut table = Self::builder(0, 0);
        let mut sorted = Vec::new();
        for row in rows {
            sorted.clear();
            sorted.extend(row.into_iter().filter(|cell| cell.1 != 0.0));
            sorted.sort_by_key(|cell| cell.0);
            let same_outcome = sorted.chunk_by(|a, b| a.0 == b.0);
            table.push_ascending(same_outcome.map(|same| (same[0].0, same.iter().map(|cell| cell.1).sum())));
        }
        table.finish()
    }

    /// An empty table with room for this many rows and cells.
    pub fn builder(rows: usize, cells: usize) -> TableBuilder {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        TableBuilder { offsets, outcomes: Vec::with_capacity(cells), probabilities: Vec::with_capacity(cells) }
    }

    /// The same cells with other probabilities.
    pub fn with_probabilities(&self, probabilities: Vec<f64>) -> Self {
        assert_eq!(probabilities.len(), self.outcomes.len());
        Self { offsets: self.offsets.clone(), outcomes: self.outcomes.clone(), probabilities }
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    pub fn cells(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// A row's (outcome, probability) pairs.
    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f64)> + Clone + '_ {
        let cells = self.cells(row);
        self.outcomes[cells.clone()].iter().copied().zip(self.probabilities[cells].iter().copied())
    }

    #[inline]
    pub fn cell(&self, row: usize, outcome: u32) -> Option<usize> {
        let cells = self.cells(row);
        let first = cells.start;
        self.outcomes[cells].binary_search(&outcome).ok().map(|at| first + at)
    }

    #[inline]
    pub fn probability(&self, row: usize, outcome: u32) -> f64 {
        self.cell(row, outcome).map_or(0.0, |cell| self.probabilities[cell])
    }

    /// The outcome of every cell.
    #[inline]
    pub fn outcomes(&self) -> &[u32] {
        &self.outcomes
    }

    /// The probability of every cell.
    #[inline]
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The outcome at `quantile`, in [0, 1), of a row: a draw from it when `quantile` is uniform.
    pub fn draw(&self, row: usize, quantile: f64) -> u32 {
        pick(self.row(row), quantile)
    }

    pub(super) fn scale_row(&mut self, row: usize, factor: f64) {
        let cells = self.cells(row);
        self.probabilities[cells].iter_mut().for_each(|p| *p *= factor);
    }
}

/// A table that grows by a row at a time.
pub struct TableBuilder {
    offsets: Vec<u32>,
    outcomes: Vec<u32>,
    probabilities: Vec<f64>,
}

impl TableBuilder {
    /// Adds a row whose outcomes strictly ascend. Zeros are dropped.
    #[inline]
    pub fn push_ascending(&mut self, row: impl Iterator<Item = (u32, f64)>) {
        for (outcome, probability) in row.filter(|cell| cell.1 != 0.0) {
            self.outcomes.push(outcome);
            self.probabilities.push(probability);
        }
        self.offsets.push(self.outcomes.len() as u32);
    }

    pub fn finish(self) -> Table {
        Table { offsets: Arc::new(self.offsets), outcomes: Arc::new(self.outcomes), probabilities: self.probabilities }
    }
}

/// The outcome at which the running sum passes `level`, or the last possible one if rounding
/// keeps the sum below it.
pub(super) fn pick(weights: impl Iterator<Item = (u32, f64)>, mut level: f64) -> u32 {
    let mut picked = 0;
    for (outcome, weight) in weights.filter(|cell| cell.1 > 0.0) {
        picked = outcome;
        level -= weight;
        if level < 0.0 {
            break;
        }
    }
    picked
}
