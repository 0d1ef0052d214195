//! Reading the posterior off the chains.

use super::{Effort, REVISITS, Smoothed, restate, sweeps, target, whole_target};
use crate::learn::history::History;
use crate::learn::posterior::{Moments, Posterior};
use crate::learn::prior::Prior;
use crate::learn::random::Rng;

/// For all chains together.
const SURVEY: Effort = (8_000, 80, 2_000);
/// A survey that yields fewer independent draws than this is run again, at up to so many times the length.
const INDEPENDENT_DRAWS: f64 = 20.0;
const MOST_EXTENSION: f64 = 4.0;
/// A rival mode with this much of the leading one's mass widens the intervals.
const NOTABLE_MODE: f64 = 0.05;

impl Smoothed {
    /// The posterior's mean in its leading mode, with intervals that take in any notable rival.
    pub fn survey(mut self, given: &Prior, decay: Option<f64>, history: &History, rng: &mut Rng) -> Posterior {
        let prior = self.vagueness.in_force(given);
        let recent = target(prior, decay, history, &self.changes);
        let sweeps = sweeps(&recent, history, SURVEY);
        let mut modes = self.rivals.modes(&recent, sweeps, rng);
        let shortfall = INDEPENDENT_DRAWS / modes[0].moments.least_independent();
        if shortfall > 1.5 {
            modes = self.rivals.modes(&recent, (sweeps as f64 * shortfall.min(MOST_EXTENSION)) as usize, rng);
        }
        let mut posterior = match self.whole {
            None => Posterior::of_mixture(prior, &modes[0].moments),
            Some(mut whole) => {
                let all: Moments = whole.run(&whole_target(prior, decay, history, &self.changes), sweeps / 4, rng);
                Posterior::scaled_from(prior, &all, &modes[0].moments, REVISITS as f64)
            }
        };
        for rival in modes[1..].iter().filter(|mode| mode.weight > NOTABLE_MODE) {
            posterior.widen(&Posterior::of_mixture(prior, &rival.moments));
        }
        for ((estimate, used), given) in posterior.dirichlets.iter_mut().zip(prior.dirichlets()).zip(given.dirichlets())
        {
            restate(&mut estimate.counts, &used.counts, &given.counts);
        }
        Posterior { changes: self.changes, weakened: self.vagueness.weakened, ..posterior }
    }
}
