//! The linear program behind pruning: by how much can a vector beat all its rivals at one belief?
//!
//! That is the value of a matrix game, max over b of min over k of b · (α − w_k). The tableau's rounding
//! does no harm: both players' strategies are checked against the vectors themselves.

use crate::solve::simd::{add_scaled, dot, extent};
use crate::solve::simplex::Simplex;

/// Proven limits on the margin, and a belief at which it is `at_least`.
#[derive(Clone, Debug)]
pub struct Margin {
    pub at_least: f64,
    pub at_most: f64,
    pub witness: Vec<f64>,
}

/// Buffers for solving one game after another.
#[derive(Debug, Default)]
pub struct Game {
    /// α − w_k, row by row.
    leads: Vec<f64>,
    /// Maximises Σ y subject to M y ≤ 1, where M is a constant less the leads.
    simplex: Simplex,
}

impl Game {
    /// The margin of `vector` over `rivals`, which lie end to end. There must be at least one.
    pub fn margin(&mut self, vector: &[f64], rivals: &[f64]) -> Margin {
        let (states, count) = (vector.len(), rivals.len() / vector.len());
        self.leads.clear();
        self.leads.extend(rivals.chunks(states).flat_map(|rival| vector.iter().zip(rival).map(|(a, w)| a - w)));
        let (low, high) = extent(&self.leads);
        let scale = high.max(-low).max(f64::MIN_POSITIVE).recip();
        self.simplex.reset(count);
        for state in 0..states {
            self.simplex.push(self.leads[state..].iter().step_by(states).map(|lead| 2.0 - lead * scale), 1.0);
        }
        // If it cycles, the check shows a wide margin, and the vector is kept.
        self.simplex.solve(20 * (states + count));
        self.check(states)
    }

    /// Any belief gives a lower limit, and any mix of rivals an upper one.
    fn check(&self, states: usize) -> Margin {
        let mut witness = vec![0.0; states];
        self.simplex.primal().for_each(|(state, weight)| witness[state] = weight);
        let total: f64 = witness.iter().sum();
        let is_usable = total > 0.0 && total.is_finite();
        witness.iter_mut().for_each(|p| *p = if is_usable { *p / total } else { 1.0 / states as f64 });
        let at_least = self.leads.chunks(states).map(|leads| dot(leads, &witness)).fold(f64::INFINITY, f64::min);

        let (mut mixed, mut total) = (vec![0.0; states], 0.0);
        for (rival, weight) in self.simplex.dual() {
            add_scaled(&mut mixed, weight, &self.leads[rival * states..]);
            total += weight;
        }
        let highest = mixed.into_iter().fold(f64::NEG_INFINITY, f64::max);
        let at_most = if total > 0.0 && total.is_finite() { highest / total } else { f64::INFINITY };
        Margin { at_least, at_most, witness }
    }
}

#[cfg(test)]
mod tests {
    use microlp::{ComparisonOp, OptimizationDirection, Problem};
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn by_general_solver(vector: &[f64], rivals: &[f64]) -> f64 {
        let mut problem = Problem::new(OptimizationDirection::Maximize);
        let belief: Vec<_> = vector.iter().map(|_| problem.add_var(0.0, (0.0, 1.0))).collect();
        let margin = problem.add_var(1.0, (-100.0, 100.0));
        problem.add_constraint(belief.iter().map(|&p| (p, 1.0)), ComparisonOp::Eq, 1.0);
        for rival in rivals.chunks(vector.len()) {
            let leads = belief.iter().zip(vector.iter().zip(rival)).map(|(&p, (a, w))| (p, a - w));
            problem.add_constraint(leads.chain([(margin, -1.0)]), ComparisonOp::Ge, 0.0);
        }
        problem.solve().unwrap().into_solution().unwrap().objective()
    }

    #[test]
    fn margins_agree_with_a_general_solver() {
        let (mut rng, mut game) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), Game::default());
        for case in 0..400 {
            let (states, count) = (rng.random_range(1..9), rng.random_range(1..25));
            // Whole numbers make ties, and so degenerate pivots.
            let mut entry =
                || if case % 2 == 0 { rng.random_range(-5.0..5.0) } else { f64::from(rng.random_range(-2..3)) };
            let all: Vec<f64> = (0..states * (count + 1)).map(|_| entry()).collect();
            let (vector, rivals) = all.split_at(states);
            let (margin, expected) = (game.margin(vector, rivals), by_general_solver(vector, rivals));
            assert!((margin.at_least - expected).abs() < 1e-7, "case {case}: {margin:?}, not {expected}");
            assert!((margin.at_most - expected).abs() < 1e-7, "case {case}: {margin:?}, not {expected}");
        }
    }
}
