//! Probabilities too small for the filter, in models where they can matter again.
//!
//! The filter keeps every possible state above a floor. Where all states lead to one another, that
//! is harmless, since the likely ones refill the others. But a state that is left for good, such as
//! "not yet learned", may fall to 10⁻¹⁰⁰, and from the floor a few odd steps would bring it back.
//! So such a state is held at a fixed level, and the share of that level which it truly has is carried beside it.

use super::dynamics::Dynamics;
use crate::learn::prior::{Block, LANES, Prior};
use crate::pomdp::{Action, State};

/// Too little to move a likelihood, and enough to stay above the floor for a step.
pub const LEVEL: f32 = 1e-8;
const LEAST_SHARE: f64 = 1e-280;
/// Larger models do without, since following the shares takes as long again as filtering.
const MOST_STATES: usize = 64;

#[derive(Clone, Default)]
pub struct Faint {
    /// For each state, its true probability over the one that is held. Empty while all are 1.
    shares: Vec<f64>,
    exact: Vec<f64>,
}

impl Faint {
    /// Whether a model is small, and has two states that can each recur, of which one cannot be reached from the other.
    /// A state that cannot recur is gone within a few steps, long before it could grow faint.
    pub fn is_needed(prior: &Prior, dynamics: &Dynamics) -> bool {
        let (states, rows) = (prior.layout().states, prior.mean_model().spaces().rows());
        if states > MOST_STATES {
            return false;
        }
        let mut sources = vec![0u64; states];
        for row in 0..rows {
            let open = prior.layout().arrivals(row).iter().filter(|way| dynamics.transition(way.slot) > 0.0);
            sources[row % states] |= open.fold(0, |set, way| set | 1 << way.from);
        }
        for between in 0..states {
            let further = sources[between];
            sources.iter_mut().filter(|set| **set >> between & 1 == 1).for_each(|set| *set |= further);
        }
        let recurring = || (0..states).filter(|&state| sources[state] >> state & 1 == 1);
        let all = recurring().fold(0, |set, state| set | 1 << state);
        recurring().any(|state| sources[state] & all != all)
    }

    /// Whether any state is now held above its true probability.
    pub fn is_holding(&self) -> bool {
        !self.shares.is_empty()
    }

    /// Takes up the shares that [`Faint::write`] wrote, or none.
    pub fn read(&mut self, logarithms: &[Block]) {
        self.shares.clear();
        self.shares.extend(logarithms.as_flattened().iter().map(|&ln| f64::from(ln).exp()));
    }

    /// Appends the logarithms of the shares, unless all are 1.
    pub fn write(&self, message: &mut Vec<Block>) {
        message.extend(self.shares.chunks(LANES).map(|block| std::array::from_fn(|lane| block[lane].ln() as f32)));
    }

    /// Corrects a step of the filter from `before` to `after`. Returns what its log-likelihood lacks.
    pub fn follow(
        &mut self,
        prior: &Prior,
        dynamics: &Dynamics,
        action: Action,
        before: &[f32],
        after: &mut [f32],
    ) -> f64 {
        if self.shares.is_empty() {
            if after.iter().all(|&p| p == 0.0 || p >= LEVEL) {
                return 0.0;
            }
            self.shares.resize(after.len(), 1.0);
        }
        let exact = |(state, &p): (u32, &f32)| {
            let (mut held, mut exact) = (0.0, 0.0);
            if p > 0.0 {
                for way in prior.layout().arrivals(prior.mean_model().spaces().row(action, State(state))) {
                    let mass = f64::from(before[way.from as usize] * dynamics.transition(way.slot));
                    (held, exact) = (held + mass, exact + mass * self.shares[way.from as usize]);
                }
            }
            f64::from(p) * if held > 0.0 { exact / held } else { 1.0 }
        };
        self.exact.clear();
        self.exact.extend((0..).zip(&*after).map(exact));
        let total: f64 = self.exact.iter().sum();
        for ((p, share), exact) in after.iter_mut().zip(&mut self.shares).zip(&self.exact) {
            let exact = exact / total;
            (*p, *share) = match *p > 0.0 && exact < LEVEL.into() {
                true => (LEVEL, (exact / f64::from(LEVEL)).max(LEAST_SHARE)),
                false => (exact as f32, 1.0),
            };
        }
        if self.shares.iter().all(|&share| share == 1.0) {
            self.shares.clear();
        }
        total.ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pomdp::{Draft, Rewards, Space, Spaces, Table};

    /// Whether it is needed where each of three states moves to these others.
    fn is_needed(next: [&[u32]; 3]) -> bool {
        let spaces = Spaces::new(Space::counted(3).unwrap(), Space::counted(1).unwrap(), Space::counted(1).unwrap());
        let transitions = Table::from_rows(next.map(|row| row.iter().map(|&state| (state, 1.0 / row.len() as f64))));
        let (start, observations) = (vec![1.0 / 3.0; 3], Table::from_rows([[(0, 1.0)]; 3]));
        let draft = Draft { spaces, discount: 0.9, start, transitions, observations, rewards: Rewards::default() };
        let prior = Prior::new(&draft.check().unwrap(), Vec::new(), Vec::new());
        Faint::is_needed(&prior, &Dynamics::new(&prior, &[]))
    }

    #[test]
    fn only_a_state_that_can_linger_and_be_left_for_good_needs_it() {
        assert!(!is_needed([&[1], &[2], &[0]]));
        assert!(!is_needed([&[1], &[2], &[1]]));
        assert!(is_needed([&[0, 1], &[2], &[1]]));
        assert!(is_needed([&[1], &[0, 2], &[2]]));
    }
}
