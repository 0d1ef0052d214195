//! Episodes with no answers, and the counts that they are expected to hold: Baum-Welch's E step.

use crate::learn::data::{EpisodeKey, Move, Origin, Segment, Statistics};
use crate::learn::filter::Likelihood;
use crate::learn::prior::Prior;
use crate::learn::prior::dirichlet::ln_kernel;
use crate::pomdp::{Action, Observation};

#[derive(Clone, Debug, Default)]
pub struct Recording {
    episodes: Vec<Segment>,
}

impl Recording {
    pub fn begin(&mut self) {
        self.episodes.push(Segment {
            key: 0,
            episode: EpisodeKey(0),
            first_step: 0,
            dated: false,
            origin: Origin::Start,
            moves: Vec::new(),
            counted: 0..0,
            demonstrations: Vec::new(),
            unit: None,
            evidence: Vec::new(),
        });
    }

    /// Adds a step to the episode that was last begun.
    pub fn push(&mut self, action: Action, observation: Observation) {
        let episode = self.episodes.last_mut().expect("an episode has begun");
        episode.moves.push(Move::seen(action, observation));
        episode.counted.end += 1;
    }

    /// The log posterior density of θ, but for a constant, and the posterior's expected counts under it.
    pub fn expected_counts(&self, prior: &Prior, theta: &[f64]) -> (f64, Vec<f64>) {
        let likelihood = Likelihood::plain(prior);
        let mut smoother = likelihood.smoother(theta);
        let mut cells = vec![0.0; prior.cells()];
        let mut density = ln_kernel(prior.counts(), theta);
        for episode in &self.episodes {
            density += smoother.filter(episode);
            smoother.expect(episode, &mut cells);
        }
        let mut statistics = Statistics::new(prior, None);
        cells.into_iter().enumerate().for_each(|(cell, mass)| statistics.share(cell, mass, theta));
        (density, statistics.posterior())
    }
}
