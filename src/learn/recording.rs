//! Episodes with no answers, and the counts that they are expected to hold: Baum-Welch's E step.

use super::dirichlet::ln_kernel;
use super::log::Percept;
use super::prior::Prior;
use super::smoothed::Smoother;
use super::stretch::{Move, Origin, Stretch};
use super::tally::Tally;
use crate::pomdp::{Action, Observation};

#[derive(Clone, Debug, Default)]
pub struct Recording {
    episodes: Vec<Stretch>,
}

impl Recording {
    pub fn begin(&mut self) {
        self.episodes.push(Stretch {
            key: 0,
            origin: Origin::Start,
            moves: Vec::new(),
            counted: 0..0,
            evidence: Vec::new(),
        });
    }

    /// Adds a step to the episode that was last begun.
    pub fn push(&mut self, action: Action, observation: Observation) {
        let episode = self.episodes.last_mut().expect("an episode has begun");
        episode.moves.push(Move { action, percept: Percept::Seen(observation) });
        episode.counted.end += 1;
    }

    /// The log posterior density of θ, but for a constant, and the posterior's expected counts under it.
    pub fn expected_counts(&self, prior: &Prior, theta: &[f64]) -> (f64, Vec<f64>) {
        let mut smoother = Smoother::new(prior, theta, &[]);
        let mut cells = vec![0.0; prior.cells()];
        let mut density = ln_kernel(prior.counts(), theta);
        for episode in &self.episodes {
            density += smoother.filter(episode, false);
            smoother.expect(episode, &mut cells);
        }
        let mut tally = Tally::new(prior, None);
        cells.into_iter().enumerate().for_each(|(cell, mass)| tally.share(cell, mass, theta));
        (density, tally.posterior())
    }
}
