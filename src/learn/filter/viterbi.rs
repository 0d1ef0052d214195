//! The likeliest path, by Viterbi's algorithm run backwards over filtered beliefs.
//!
//! Given all the data, the states are a Markov chain in reverse, with P(i before | j after) in
//! proportion to b(i) T(i, j) for the filtered belief b. So percepts, answers and rewards enter
//! through the filter alone.

use crate::pomdp::{Element, State};

pub struct Trellis {
    /// For each state, the chance of the best path on from it, on any scale.
    best: Vec<f64>,
    /// For each step, from the last back, the next state on each of those paths.
    next: Vec<State>,
}

impl Trellis {
    /// Begins with the belief after the last step.
    pub fn ending_in(belief: &[f32]) -> Self {
        Self { best: belief.iter().map(|&p| p.into()).collect(), next: Vec::new() }
    }

    /// `arrivals` gives the states that lead to one, each with the chance that it does.
    pub fn step_back<I>(&mut self, filtered: &[f32], arrivals: impl Fn(State) -> I)
    where
        I: Iterator<Item = (usize, f32)>,
    {
        let (states, first) = (self.best.len(), self.next.len());
        self.next.resize(first + states, State(0));
        let mut earlier = vec![0.0; states];
        for (after, &best) in self.best.iter().enumerate().filter(|state| *state.1 > 0.0) {
            let after = State::new(after);
            let total: f32 = arrivals(after).map(|(from, chance)| filtered[from] * chance).sum();
            let mut offer = |from: usize, chance: f32| {
                let path = best * f64::from(filtered[from] * chance);
                if path > earlier[from] {
                    (earlier[from], self.next[first + from]) = (path, after);
                }
            };
            match total > 0.0 {
                true => arrivals(after).for_each(|(from, chance)| offer(from, chance / total)),
                // The filter recovered from something impossible here, so the path breaks.
                false => (0..states).for_each(|from| offer(from, 1.0)),
            }
        }
        let largest = earlier.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        self.best.iter_mut().zip(earlier).for_each(|(best, earlier)| *best = earlier / largest);
    }

    /// The states in order, from the last position that was stepped back to.
    pub fn path(&self) -> Vec<State> {
        let first = (0..self.best.len()).rev().max_by(|&a, &b| self.best[a].total_cmp(&self.best[b]));
        let mut path = vec![State::new(first.unwrap_or(0))];
        for next in self.next.chunks(self.best.len()).rev() {
            path.push(next[path[path.len() - 1].index()]);
        }
        path
    }
}
