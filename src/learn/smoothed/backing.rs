//! Where the answers so far contradict the model, or have yet to confirm it.

use super::{Smoothed, Smoother};
use crate::learn::history::History;
use crate::learn::prior::Prior;
use crate::learn::random::Rng;
use crate::learn::tally::Tally;

/// Paths averaged to see which steps the answers have confirmed.
const ANSWERED_PATHS: usize = 3;

impl Smoothed {
    /// For each state, how much the answers suggest that it stands in for another.
    pub fn suspicion(&self) -> &[f32] {
        &self.rivals.suspicion
    }

    /// For each component: the answers that its use would have drawn at random, over the square of
    /// one more than those it has. A model can be sure of a step that no answer has ever seen, since
    /// renaming the state that it leads to would explain the percepts just as well.
    pub fn reliance(&self, prior: &Prior, history: &History, rng: &mut Rng) -> Vec<f32> {
        let (mut smoother, mut tally) =
            (Smoother::new(prior, &self.best().mean, &self.changes), Tally::new(prior, None));
        let mut answers = 0;
        for stretch in history.recent_and_witnesses().into_iter().filter(|stretch| !stretch.evidence.is_empty()) {
            smoother.count_answered(stretch, ANSWERED_PATHS, &mut tally, rng);
            answers += stretch.own_evidence().count();
        }
        let rate = (answers + 1) as f64 / (history.recent_size() + history.old_size() + 1) as f64;
        let uses = self.counts.iter().zip(prior.counts()).map(|(count, given)| (count - given).max(0.0));
        uses.zip(tally.counts).map(|(uses, confirmed)| (rate * uses / (1.0 + confirmed).powi(2)) as f32).collect()
    }
}
