//! Reading the posterior off the chains.

use super::{Effort, Gibbs, REVISITS, sweeps};
use crate::learn::data::History;
use crate::learn::inference::posterior::Posterior;
use crate::learn::prior::Prior;
use crate::learn::random::Rng;

/// For all chains together.
const SUMMARY: Effort = (130_000_000, 80, 2_000);
/// A run that yields fewer independent draws than this is made again, at up to so many times the length.
const INDEPENDENT_DRAWS: (f64, f64) = (20.0, 4.0);
/// A rival mode with this much of the leading one's mass widens the intervals.
const NOTABLE_MODE: f64 = 0.05;

impl Gibbs {
    /// The posterior's mean in its leading mode, with intervals that take in any notable rival.
    pub fn summarise(&self, prior: &Prior, history: &History, rng: &mut Rng) -> Posterior {
        let (recent, mut population) =
            (self.target(prior, &self.changes, history.recent_and_anchors()), self.population.clone());
        let sweeps = sweeps(&recent, SUMMARY);
        let mut modes = population.modes(&recent, sweeps, rng);
        let shortfall = INDEPENDENT_DRAWS.0 / modes[0].moments.least_independent(prior);
        if shortfall > 1.5 {
            modes = population.modes(&recent, (sweeps as f64 * shortfall.min(INDEPENDENT_DRAWS.1)) as usize, rng);
        }
        let leading = &modes[0].moments;
        let mut posterior = match self.whole.clone() {
            None => Posterior::new(prior, leading, &leading.strengths(prior)),
            Some((mut whole, _)) => {
                let all = whole.moments(&self.whole_target(prior, &self.changes, history), sweeps / 4, rng);
                Posterior::new(prior, &all, &leading.strengths_with(prior, &all.data(), REVISITS as f64))
            }
        };
        let mut mass = 1.0;
        for rival in modes[1..].iter().filter(|mode| mode.weight > NOTABLE_MODE) {
            mass += rival.weight;
            posterior
                .widen(&Posterior::new(prior, &rival.moments, &rival.moments.strengths(prior)), rival.weight / mass);
        }
        Posterior { changes: self.changes.clone(), rewards: self.rewards.clone(), ..posterior }
    }
}
