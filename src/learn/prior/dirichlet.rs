//! Arithmetic of Dirichlet distributions, safe for counts from 10⁻⁹ to 10¹².

use std::ops::Range;

use rand::RngExt;
use rand_distr::{Distribution, Gamma};
use statrs::function::beta::beta_reg;
use statrs::function::gamma::ln_gamma;

use super::layout::FLOOR;
use crate::learn::random::Rng;

/// A component with a smaller count is all but always drawn at next to nothing.
const SPARSE: f64 = 0.05;

fn gamma(shape: f64, rng: &mut Rng) -> f64 {
    Gamma::new(shape, 1.0).expect("counts are positive").sample(rng)
}

/// Draws θ from Dirichlets with these counts. `groups` gives each one's components.
pub fn draw(groups: impl Iterator<Item = Range<usize>>, counts: &[f64], rng: &mut Rng) -> Vec<f64> {
    draw_by(groups, counts, rng, gamma)
}

/// As [`draw`], but components with next to no count stay at their means.
///
/// This is the draw that hidden states are sampled under. A count of 0.01 gives a probability near
/// e⁻¹⁰⁰, so with a plain draw no path would ever use the component, whatever the data ask for.
pub fn draw_unstuck(groups: impl Iterator<Item = Range<usize>>, counts: &[f64], rng: &mut Rng) -> Vec<f64> {
    draw_by(groups, counts, rng, |count, rng| if count < SPARSE { count } else { gamma(count, rng) })
}

fn draw_by(
    groups: impl Iterator<Item = Range<usize>>,
    counts: &[f64],
    rng: &mut Rng,
    weight: impl Fn(f64, &mut Rng) -> f64,
) -> Vec<f64> {
    let mut theta = vec![0.0; counts.len()];
    for group in groups {
        let (counts, theta) = (&counts[group.clone()], &mut theta[group]);
        if counts.iter().any(|&count| count >= 1.0) {
            theta.iter_mut().zip(counts).for_each(|(p, &count)| *p = weight(count, rng));
        } else {
            // With only small counts every draw can underflow, so take G(a) = G(a + 1) U^(1/a) in logarithms.
            for (p, &count) in theta.iter_mut().zip(counts) {
                *p = gamma(count + 1.0, rng).ln() + ((1.0 - rng.random::<f64>()).ln() / count).max(f64::MIN / 2.0);
            }
            let largest = theta.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            theta.iter_mut().for_each(|p| *p = (*p - largest).exp());
        }
        let total: f64 = theta.iter().sum();
        theta.iter_mut().for_each(|p| *p = (*p / total).max(FLOOR.into()));
    }
    theta
}

/// ln Γ(a + n) − ln Γ(a), of which Dirichlet-multinomial likelihoods are sums. It is good to about
/// 10⁻⁵, and takes a fraction of the time of two exact values.
#[inline]
pub fn ln_rising(a: f64, n: f64) -> f64 {
    if n == 1.0 {
        return a.ln();
    }
    // Stirling's series, three places up: Γ(x) = Γ(x + 3) / (x (x + 1) (x + 2)).
    let (b, rise) = (a + n, |x: f64| x * (x + 1.0) * (x + 2.0));
    let (x, y) = (a + 3.0, b + 3.0);
    let tail = |x: f64| (1.0 / 12.0 - 1.0 / (360.0 * x * x)) / x;
    (y - 0.5) * y.ln() - (x - 0.5) * x.ln() - n + tail(y) - tail(x) + (rise(a) / rise(b)).ln()
}

/// ln B(α), the normalising constant of one Dirichlet.
pub fn ln_beta(counts: impl Iterator<Item = f64>) -> f64 {
    let (logs, total) = counts.fold((0.0, 0.0), |(logs, total), count| (logs + ln_gamma(count), total + count));
    logs - ln_gamma(total)
}

/// Σ α ln θ: the part of the log density that depends on both the counts and θ.
pub fn ln_kernel(counts: &[f64], theta: &[f64]) -> f64 {
    counts.iter().zip(theta).map(|(count, p)| count * p.max(FLOOR.into()).ln()).sum()
}

/// The central 95% of a probability that has this mean and is worth `strength` counts. The interval
/// is stretched to hold the mean, which a very skewed Beta leaves outside it.
///
/// The end that faces away from a rare outcome allows it half a count, as Jeffreys' interval does.
/// Below that, a Beta's quantile swings by orders of magnitude with a count that no sampler can pin down.
pub fn interval(mean: f64, strength: f64) -> (f64, f64) {
    const TAIL: f64 = 0.025;
    const NORMAL_QUANTILE: f64 = 1.959_964;
    /// From this count on both sides, the log-odds are normal to within a hundredth of the width.
    const NEARLY_NORMAL: f64 = 300.0;
    let logistic = |x: f64| 1.0 / (1.0 + (-x).exp());
    let (a, b) = (mean * strength, (1.0 - mean) * strength);
    if !(a > 0.0 && b > 0.0) {
        return (mean, mean);
    }
    let quantile = |level: f64, side: f64| {
        // The data cannot show that an outcome with less than one count is possible at all.
        if strength > 1.0 && if side > 0.0 { b } else { a } < 1.0 - 1e-9 {
            return side.max(0.0);
        }
        let (a, b) = match side > 0.0 {
            true if strength > 1.0 => (a.max(0.5), b),
            false if strength > 1.0 => (a, b.max(0.5)),
            _ => (a, b),
        };
        if a.min(b) > NEARLY_NORMAL {
            return logistic((a / b).ln() + side * NORMAL_QUANTILE * (1.0 / a + 1.0 / b).sqrt());
        }
        let (mut low, mut high) = (-32.0, 32.0);
        for _ in 0..20 {
            let middle = (low + high) / 2.0;
            *(if beta_reg(a, b, logistic(middle)) < level { &mut low } else { &mut high }) = middle;
        }
        logistic((low + high) / 2.0)
    };
    (quantile(TAIL, -1.0).min(mean), quantile(1.0 - TAIL, 1.0).max(mean))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_known_quantiles() {
        let close =
            |found: (f64, f64), known: (f64, f64)| (found.0 - known.0).abs().max((found.1 - known.1).abs()) < 2e-4;
        assert!(close(interval(0.5, 2.0), (0.025, 0.975)));
        // Beta(a, 1) has the distribution function x^a.
        assert!(close(interval(0.9, 10.0), (0.025f64.powf(1.0 / 9.0), 0.975f64.powf(1.0 / 9.0))));
        assert!(close(interval(0.5, 1e6), (0.49902, 0.50098)));
    }

    #[test]
    fn the_rising_factorial_matches_the_gamma_function() {
        for (a, n) in [1e-9, 0.02, 1.0, 7.5, 3e4].into_iter().flat_map(|a| [0.0, 0.3, 1.0, 2.0, 900.0].map(|n| (a, n)))
        {
            assert!((ln_rising(a, n) - (ln_gamma(a + n) - ln_gamma(a))).abs() < 2e-5, "{a} {n}");
        }
    }

    #[test]
    fn extreme_counts_give_ordered_intervals() {
        for strength in [1e-9, 1e-3, 1.0, 1e3, 1e12] {
            for mean in [1e-12, 1e-4, 0.5, 1.0 - 1e-9, 1.0] {
                let (low, high) = interval(mean, strength);
                assert!(0.0 <= low && low <= mean && mean <= high && high <= 1.0, "{mean} {strength}: {low} {high}");
            }
        }
    }
}
