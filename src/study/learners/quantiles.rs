//! Quantiles of a Beta distribution, in fixed time for any counts.
//!
//! statrs's inverse never returns for counts such as 1 and 10⁷, so this integrates the density of
//! the log-odds instead, which has one peak whatever the counts.

/// Cells of the grid. A quantile's rank is then right to about 10⁻⁵.
const CELLS: usize = 8_192;
/// The grid ends where the density has fallen by about e to this power.
const TAIL: f64 = 40.0;

/// The middles of `levels` equally likely ranges of Beta(a, b).
pub fn beta_levels(a: f64, b: f64, levels: usize) -> Vec<f64> {
    let (p, q) = (a / (a + b), b / (a + b));
    // ln(stay + grow · eˣ), where the two sum to 1, without cancellation or overflow.
    let ln_mix = |stay: f64, grow: f64, x: f64| match x {
        -1.0..=1.0 => (grow * x.exp_m1()).ln_1p(),
        ..0.0 if grow < 0.5 => (grow * x.exp_m1()).ln_1p(),
        ..0.0 => (stay + grow * x.exp()).ln(),
        ..TAIL => (grow * x.exp_m1()).ln_1p(),
        _ => x + (grow + stay * (-x).exp()).ln(),
    };
    // The log-odds are their mode plus width · sinh(t): cells are fine at the peak and wide in the tails.
    let spread = (a.recip() + b.recip()).sqrt();
    let width = spread.min(1.0);
    let end = (TAIL * spread.max(a.min(b).recip()) / width).asinh();
    let place = |cell: f64| end * (2.0 * cell / CELLS as f64 - 1.0);
    let mass = |cell: usize| {
        let t = place(cell as f64 + 0.5);
        let offset = width * t.sinh();
        t.cosh() * (-a * ln_mix(p, q, -offset) - b * ln_mix(q, p, offset)).exp()
    };
    let mut below = vec![0.0];
    (0..CELLS).for_each(|cell| below.push(below[cell] + mass(cell)));
    let quantile = |level: usize| {
        let wanted = below[CELLS] * (level as f64 + 0.5) / levels as f64;
        let cell = below.partition_point(|&sum| sum < wanted).clamp(1, CELLS) - 1;
        let t = place(cell as f64 + (wanted - below[cell]) / (below[cell + 1] - below[cell]));
        (1.0 + (b.ln() - a.ln() - width * t.sinh()).exp()).recip()
    };
    (0..levels).map(quantile).collect()
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Beta, ContinuousCDF};

    use super::*;

    #[test]
    fn levels_have_their_ranks() {
        for (a, b) in [(1.0, 1.0), (0.3, 0.5), (0.05, 4.0), (8.5, 1.5), (300.0, 900.0)] {
            for (level, x) in beta_levels(a, b, 5).into_iter().enumerate() {
                let rank = Beta::new(a, b).unwrap().cdf(x);
                assert!((rank - (level as f64 + 0.5) / 5.0).abs() < 1e-4, "{a} {b}: {rank}");
            }
        }
    }

    #[test]
    fn extreme_counts_have_their_known_quartiles() {
        // Beta(1, b) has the rank 1 − (1 − x)ᵇ, and Beta(n, n) is all but normal.
        for b in [1e7, 1e15] {
            let quartiles = beta_levels(1.0, b, 2);
            assert!((quartiles[0] * b + 0.75f64.ln()).abs() < 1e-4 && (quartiles[1] * b + 0.25f64.ln()).abs() < 1e-4);
        }
        assert!(((1.0 - beta_levels(1e7, 1.0, 2)[0]) * 1e7 + 0.25f64.ln()).abs() < 1e-4);
        assert!(((beta_levels(1e12, 1e12, 2)[1] - 0.5) * 8e12f64.sqrt() - 0.674_49).abs() < 1e-3);
        assert_eq!(beta_levels(1e-9, 1e-9, 2), [0.0, 1.0]);
    }
}
