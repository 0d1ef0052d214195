//! Fixed points of Bellman sweeps, with Anderson acceleration and a proof of the error left.
//!
//! Plain sweeps shrink the error by the discount γ, so they need about 1 / (1 − γ) of them.
//! Mixing the last few results so that their changes cancel removes the slow modes. Where a sweep
//! takes a maximum, mixing can also go round in circles. Plain sweeps cannot, so they then take over
//! for a while.

use super::budget::Budget;
use super::parallel;
use super::simd::{add_scaled, dot, extent, vectorized};

/// Sweeps mixed. More converge in fewer sweeps, but each costs two copies of the values.
const MEMORY: usize = 5;
/// Mixed sweeps without a new least error, after which as many plain ones follow. Each later run
/// of plain sweeps is twice as long.
const PATIENCE: usize = 30;
/// The longest such run. A discount that needs more is as good as 1.
const LONGEST_RUN: usize = 1 << 20;
/// Changes of this many units in the last place of the largest value are rounding.
const ROUNDING: f64 = 4.0;
/// Added to the diagonal, relatively, so that near-parallel changes give no wild jump.
const RIDGE: f64 = 1e-14;
/// Values handled at once, so that all passes over them stay in the first cache.
const TILE: usize = 512;
/// Fewer values than this are not worth waking a thread for.
const LEAST_SHARE: usize = 8_192;

/// With more values than this, the rings outgrow the cache and mixing costs more than a sweep.
const CACHED: usize = 50_000;
/// Sweeps of that many values before mixing starts. Graphs with few cycles are done by then.
const PLAIN_SWEEPS: usize = 3;

/// How far values can be from the fixed point.
///
/// If a sweep moved no value down by more than d, another would move none down by more than γd,
/// and so on: lowered by γd / (1 − γ), they are below the fixed point. Likewise above.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Residual {
    pub too_high: f64,
    pub too_low: f64,
}

impl Residual {
    pub fn size(self) -> f64 {
        self.too_high.max(self.too_low)
    }
}

/// The state of an iteration, whose buffers are kept from one to the next.
#[derive(Debug)]
pub struct Accelerator<'a> {
    discount: f64,
    threads: usize,
    budget: &'a Budget,
    /// What recent sweeps gave, and by how much they moved their input. Both are rings.
    results: [Vec<f64>; MEMORY],
    changes: [Vec<f64>; MEMORY],
    /// Inner products of the changes.
    products: [[f64; MEMORY]; MEMORY],
    /// The result with the least error, once mixing has moved on from it.
    best: Vec<f64>,
}

impl<'a> Accelerator<'a> {
    pub fn new(discount: f64, threads: usize, budget: &'a Budget) -> Self {
        let (results, changes, products, best) = Default::default();
        Self { discount, threads, budget, results, changes, products, best }
    }

    /// The threads worth using on this many values.
    pub fn threads_for(&self, values: usize) -> usize {
        (values / LEAST_SHARE).clamp(1, self.threads)
    }

    /// Iterates `sweep(old, new)`, a monotone contraction that returns its work, until the residual
    /// and the last change are `enough`, time runs out, or only rounding is left.
    pub fn solve(
        &mut self,
        values: &mut [f64],
        mut sweep: impl FnMut(&[f64], &mut [f64]) -> usize,
        mut enough: impl FnMut(Residual, &[f64]) -> bool,
    ) -> Residual {
        let (mut least, mut idle, mut count) = (f64::INFINITY, 0, 0);
        let mut plain = if values.len() > CACHED { PLAIN_SWEEPS } else { 0 };
        // The next run of plain sweeps, and the error at the start of the last.
        let (mut run, mut before_run) = (PATIENCE, f64::INFINITY);
        loop {
            let (slot, used) = (count % MEMORY, MEMORY.min(count + 1));
            self.results[slot].resize(values.len(), 0.0);
            self.budget.spend(
                sweep(values, &mut self.results[slot])
                    + 200
                    + values.len() * (2 + used) / if values.len() > CACHED { 1 } else { 3 },
            );
            let residual = self.measure(values, slot, used);
            // In exact arithmetic, every plain sweep shrinks the error.
            let is_stuck = plain == 1 && (residual.size() >= before_run || run > LONGEST_RUN);
            let is_rounding = (idle > 0 || plain > 0) && self.is_rounding(residual, values);
            if is_stuck || is_rounding || enough(residual, &self.changes[slot]) || self.budget.is_late() {
                values.copy_from_slice(&self.results[slot]);
                return residual;
            }
            (least, idle) = match residual.size() {
                size if count == 0 || size < 0.99 * least => (size, 0),
                _ => (least, idle + 1),
            };
            if idle == MEMORY - 1 {
                // The ring is about to lose it.
                self.best.clone_from(&self.results[(count + 1) % MEMORY]);
            }
            if plain > 0 {
                values.copy_from_slice(&self.results[slot]);
                plain -= 1;
            } else if idle >= PATIENCE {
                values.copy_from_slice(&self.best);
                (plain, run, before_run, count) = (run, 2 * run, least, 0);
            } else {
                self.mix(values, slot, used);
                count += 1;
            }
        }
    }

    fn is_rounding(&self, residual: Residual, values: &[f64]) -> bool {
        let (low, high) = extent(values);
        residual.size() * (1.0 - self.discount) <= ROUNDING * f64::EPSILON * high.max(-low)
    }

    /// Notes what the last sweep changed.
    fn measure(&mut self, values: &[f64], slot: usize, used: usize) -> Residual {
        let mut change = std::mem::take(&mut self.changes[slot]);
        change.resize(values.len(), 0.0);
        let share = parallel::chunk_len(values.len(), self.threads_for(values.len()));
        let parts = parallel::map(change.chunks_mut(share).enumerate(), |(part, change)| {
            vectorized(
                #[inline(always)]
                || self.measure_part(values, part * share, change, slot, used),
            )
        });
        self.changes[slot] = change;
        for other in 0..used {
            self.products[slot][other] = parts.iter().map(|part| part.0[other]).sum();
            self.products[other][slot] = self.products[slot][other];
        }
        let (down, up) = parts.iter().fold((0.0, 0.0), |(down, up), part| (part.1.min(down), part.2.max(up)));
        let reach = self.discount / (1.0 - self.discount);
        Residual { too_high: down.abs() * reach, too_low: up * reach }
    }

    /// The change's products with the others, and its least and greatest entries.
    #[inline(always)]
    fn measure_part(
        &self,
        values: &[f64],
        first: usize,
        change: &mut [f64],
        slot: usize,
        used: usize,
    ) -> ([f64; MEMORY], f64, f64) {
        let (mut products, mut down, mut up) = ([0.0; MEMORY], 0.0, 0.0);
        for (at, change) in (first..).step_by(TILE).zip(change.chunks_mut(TILE)) {
            for ((change, new), old) in change.iter_mut().zip(&self.results[slot][at..]).zip(&values[at..]) {
                *change = new - old;
            }
            let (low, high) = extent(change);
            (down, up) = (low.min(down), high.max(up));
            for (other, product) in products.iter_mut().enumerate().take(used) {
                *product += dot(change, if other == slot { change } else { &self.changes[other][at..] });
            }
        }
        (products, down, up)
    }

    /// Sets `values` to the mix of recent results whose changes cancel best.
    fn mix(&self, values: &mut [f64], slot: usize, used: usize) {
        let weights = self.weights(slot, used);
        let share = parallel::chunk_len(values.len(), self.threads_for(values.len()));
        parallel::map(values.chunks_mut(share).enumerate(), |(part, values)| {
            vectorized(
                #[inline(always)]
                || {
                    for (at, values) in (part * share..).step_by(TILE).zip(values.chunks_mut(TILE)) {
                        let last = &self.results[slot][at..at + values.len()];
                        values.copy_from_slice(last);
                        for other in (0..used).filter(|&other| other != slot) {
                            for ((value, other_value), last) in
                                values.iter_mut().zip(&self.results[other][at..]).zip(last)
                            {
                                *value += weights[other] * (other_value - last);
                            }
                        }
                    }
                },
            );
        });
    }

    /// Minimises |f + Σ wᵢ (fᵢ − f)|, where f is the last change, by elimination. Zeros if singular.
    fn weights(&self, slot: usize, used: usize) -> [f64; MEMORY] {
        let (products, last) = (&self.products, self.products[slot][slot]);
        let others = || (0..used).filter(|&other| other != slot);
        let (mut matrix, mut weights) = ([[0.0; MEMORY]; MEMORY], [0.0; MEMORY]);
        for row in others() {
            others().for_each(|column| {
                matrix[row][column] = products[row][column] - products[row][slot] - products[column][slot] + last
            });
            matrix[row][row] += RIDGE * (last + products[row][row]);
            weights[row] = last - products[row][slot];
        }
        for pivot in others() {
            let pivot_row = matrix[pivot];
            for row in others().filter(|&row| row != pivot) {
                let factor = matrix[row][pivot] / pivot_row[pivot];
                add_scaled(&mut matrix[row], -factor, &pivot_row);
                weights[row] -= factor * weights[pivot];
            }
        }
        others().for_each(|row| weights[row] /= matrix[row][row]);
        if weights.iter().all(|weight| weight.is_finite()) { weights } else { [0.0; MEMORY] }
    }
}
