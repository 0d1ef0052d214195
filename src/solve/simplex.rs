//! Packing programs: maximise c · x subject to M x ≤ 1 and x ≥ 0.
//!
//! They are tiny, dense and come by the million, so a plain tableau is far quicker than a general
//! solver. Nothing here guards against rounding: callers check the solution against their own numbers.

use super::simd::{add_scaled, vectorized};

/// Gains count as zero below this. Entries are expected to start at about 1.
const ZERO: f64 = 1e-13;
/// Smaller pivots would magnify rounding too much.
const LEAST_PIVOT: f64 = 1e-11;

/// Buffers for solving one program after another.
#[derive(Debug, Default)]
pub struct Simplex {
    rows: usize,
    /// Column by column, each ending in its entry of the objective. The first is the right-hand side.
    tableau: Vec<f64>,
    /// The variable of each row and of each column: a row's slack, or `rows` + a column as it was added.
    basic: Vec<usize>,
    free: Vec<usize>,
    pivot_column: Vec<f64>,
}

impl Simplex {
    /// Starts a program with this many constraints, and no columns.
    pub fn reset(&mut self, rows: usize) {
        self.rows = rows;
        self.tableau.clear();
        self.tableau.extend(std::iter::repeat_n(1.0, rows).chain([0.0]));
        self.basic.clear();
        self.basic.extend(0..rows);
        self.free.clear();
    }

    /// Adds a column of M, and its entry of c.
    pub fn push(&mut self, column: impl Iterator<Item = f64>, gain: f64) {
        self.tableau.extend(column.chain([-gain]));
        self.free.push(self.rows + self.free.len());
    }

    /// Pivots until it is optimal, or `most` times, which ends any cycling. Returns the pivots made.
    pub fn solve(&mut self, most: usize) -> usize {
        vectorized(
            #[inline(always)]
            || {
                for pivots in 0..most {
                    let Some((row, column)) = self.next_pivot() else { return pivots };
                    self.pivot(row, column);
                }
                most
            },
        )
    }

    /// The columns whose x is positive, with that x.
    pub fn primal(&self) -> impl Iterator<Item = (usize, f64)> {
        let values = self.basic.iter().zip(&self.tableau).filter(|(_, x)| **x > 0.0);
        values.filter_map(|(variable, &x)| Some((variable.checked_sub(self.rows)?, x)))
    }

    /// The rows whose shadow price is positive, with that price.
    pub fn dual(&self) -> impl Iterator<Item = (usize, f64)> {
        let prices = self.columns().map(|column| column[self.rows]);
        self.free.iter().copied().zip(prices).filter(|&(variable, price)| variable < self.rows && price > 0.0)
    }

    #[inline(always)]
    fn columns(&self) -> impl Iterator<Item = &[f64]> {
        self.tableau.chunks_exact(self.rows + 1).skip(1)
    }

    /// The steepest column, and the first row that limits it.
    #[inline(always)]
    fn next_pivot(&self) -> Option<(usize, usize)> {
        let (mut steepest, mut slope) = (None, -ZERO);
        for (at, column) in self.columns().enumerate() {
            if column[self.rows] < slope {
                (steepest, slope) = (Some((at, column)), column[self.rows]);
            }
        }
        let (at, column) = steepest?;
        // The least ratio so far is `room` / `pivot`.
        let (mut limiting, mut room, mut pivot) = (None, 1.0, 0.0);
        for (row, (&entry, &side)) in column.iter().zip(&self.tableau[..self.rows]).enumerate() {
            if (entry > LEAST_PIVOT) & (side.max(0.0) * pivot < room * entry) {
                (limiting, room, pivot) = (Some(row), side.max(0.0), entry);
            }
        }
        Some((limiting?, at))
    }

    #[inline(always)]
    fn pivot(&mut self, row: usize, column: usize) {
        let height = self.rows + 1;
        let entering = &mut self.tableau[(column + 1) * height..][..height];
        let inverse = entering[row].recip();
        self.pivot_column.clear();
        self.pivot_column.extend(entering.iter_mut().map(|entry| -std::mem::take(entry) * inverse));
        (self.pivot_column[row], entering[row]) = (0.0, 1.0);
        for other in self.tableau.chunks_exact_mut(height) {
            let factor = other[row];
            if factor != 0.0 {
                add_scaled(other, factor, &self.pivot_column);
                other[row] = factor * inverse;
            }
        }
        std::mem::swap(&mut self.basic[row], &mut self.free[column]);
    }
}
