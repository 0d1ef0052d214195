//! Fixed points of Bellman sweeps, with Anderson acceleration and a proof of the error left.
//!
//! Plain sweeps shrink the error by the discount γ, so they need about 1 / (1 − γ) of them.
//! Extrapolating from the last few removes the slow modes, and the count then barely depends on γ.

use super::budget::Budget;
use super::simd::{add_scaled, dot, extent, vectorized};

/// Past sweeps used. More converge in fewer sweeps, but each costs two copies of the values.
const MEMORY: usize = 4;
/// Sweeps without a new least error before giving up, as when rounding is all that is left.
const PATIENCE: usize = 60;
/// Added to the diagonal, relatively, so that near-parallel past steps give no wild jump.
const RIDGE: f64 = 1e-12;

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
    fn size(self) -> f64 {
        self.too_high.max(self.too_low)
    }
}

/// Buffers that are kept between solves.
#[derive(Debug, Default)]
pub struct Accelerator {
    /// What the last two sweeps gave, and by how much they moved their input.
    result: Vec<f64>,
    change: Vec<f64>,
    last_result: Vec<f64>,
    last_change: Vec<f64>,
    /// Differences between successive results and changes.
    result_steps: [Vec<f64>; MEMORY],
    change_steps: [Vec<f64>; MEMORY],
    products: [[f64; MEMORY]; MEMORY],
}

impl Accelerator {
    /// Iterates `sweep(old, new)`, a monotone contraction by `discount`, until `values` are within
    /// `tolerance` of its fixed point, time runs out or progress ends.
    pub fn solve(
        &mut self,
        values: &mut Vec<f64>,
        discount: f64,
        tolerance: f64,
        budget: &Budget,
        mut sweep: impl FnMut(&[f64], &mut [f64]),
    ) -> Residual {
        let reach = discount / (1.0 - discount);
        let (mut least, mut least_at, mut steps) = (f64::INFINITY, 0, 0);
        for count in 0.. {
            self.result.resize(values.len(), 0.0);
            sweep(values, &mut self.result);
            let (down, up) = self.measure(values);
            let residual = Residual { too_high: -down * reach, too_low: up * reach };
            if residual.size() < 0.99 * least {
                (least, least_at) = (residual.size(), count);
            }
            let stalled = count - least_at >= PATIENCE;
            if residual.size() <= tolerance
                || budget.is_late()
                || stalled && (steps == 0 || residual.size() < 2.0 * least)
            {
                std::mem::swap(values, &mut self.result);
                if std::env::var_os("SWEEPS").is_some() {
                    eprint!("[{count}] ");
                }
                return residual;
            }
            if count - least_at >= 2 * PATIENCE {
                std::mem::swap(values, &mut self.result);
                return residual;
            }
            budget.spend(values.len() * (2 + steps.min(MEMORY)) / 2);
            vectorized(
                #[inline(always)]
                || self.extrapolate(values, steps),
            );
            steps += 1;
        }
        unreachable!("the loop ends by returning")
    }

    /// The largest moves down and up in the last sweep.
    fn measure(&mut self, values: &[f64]) -> (f64, f64) {
        vectorized(
            #[inline(always)]
            || {
                subtract(&mut self.change, &self.result, values);
                extent(&self.change)
            },
        )
    }

    /// Sets `values` to the mix of recent results whose changes cancel best.
    #[inline(always)]
    fn extrapolate(&mut self, values: &mut [f64], steps: usize) {
        values.copy_from_slice(&self.result);
        if steps > 0 {
            let (slot, used) = ((steps - 1) % MEMORY, steps.min(MEMORY));
            subtract(&mut self.result_steps[slot], &self.result, &self.last_result);
            subtract(&mut self.change_steps[slot], &self.change, &self.last_change);
            let mut targets = [0.0; MEMORY];
            for (other, target) in targets.iter_mut().enumerate().take(used) {
                self.products[slot][other] = dot(&self.change_steps[slot], &self.change_steps[other]);
                self.products[other][slot] = self.products[slot][other];
                *target = dot(&self.change, &self.change_steps[other]);
            }
            for (weight, step) in least_squares(self.products, targets, used).iter().zip(&self.result_steps).take(used)
            {
                add_scaled(values, -weight, step);
            }
        }
        std::mem::swap(&mut self.result, &mut self.last_result);
        std::mem::swap(&mut self.change, &mut self.last_change);
    }
}

#[inline(always)]
fn subtract(difference: &mut Vec<f64>, a: &[f64], b: &[f64]) {
    difference.resize(a.len(), 0.0);
    for ((difference, a), b) in difference.iter_mut().zip(a).zip(b) {
        *difference = a - b;
    }
}

/// Solves the first `used` normal equations by elimination. Zeros, if they are singular.
fn least_squares(mut matrix: [[f64; MEMORY]; MEMORY], mut x: [f64; MEMORY], used: usize) -> [f64; MEMORY] {
    (0..used).for_each(|row| matrix[row][row] *= 1.0 + RIDGE);
    for pivot in 0..used {
        let pivot_row = matrix[pivot];
        for row in (0..used).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / pivot_row[pivot];
            add_scaled(&mut matrix[row], -factor, &pivot_row);
            x[row] -= factor * x[pivot];
        }
    }
    (0..used).for_each(|row| x[row] /= matrix[row][row]);
    if x.iter().all(|weight| weight.is_finite()) { x } else { [0.0; MEMORY] }
}
