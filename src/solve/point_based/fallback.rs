//! Successors for observations that a node's own belief does not expect.

use crate::pomdp::{Action, Element};
use crate::solve::dynamics::Dynamics;
use crate::solve::envelope::{Envelope, LEAST_PROBABILITY};

/// States looked at for each observation. The choice is a guess, so a sample will do.
const SAMPLE: usize = 16;

/// For every action and observation, the best node if nothing were known but that observation.
pub struct Fallbacks {
    observations: usize,
    /// The sampled likelihoods of each possible pair, between two `offsets`, and its place in `nodes`.
    weights: Vec<(u32, f32)>,
    offsets: Vec<usize>,
    places: Vec<usize>,
    nodes: Vec<u32>,
}

impl Fallbacks {
    pub fn new(dynamics: &Dynamics) -> Self {
        let spaces = dynamics.model.spaces();
        let observations = spaces.observations.count();
        let (mut weights, mut offsets, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for action in spaces.actions.iter() {
            for (strip, likelihoods) in dynamics.likelihoods(action) {
                let place = action.index() * observations + strip.key as usize;
                if places.last() != Some(&place) {
                    places.push(place);
                    offsets.push(weights.len());
                }
                // An odd step, since states that encode bits repeat with even periods.
                for at in (0..likelihoods.len()).step_by((likelihoods.len() / SAMPLE) | 1) {
                    if likelihoods[at] > LEAST_PROBABILITY {
                        weights.push(((strip.states().start + at) as u32, likelihoods[at] as f32));
                    }
                }
            }
        }
        offsets.push(weights.len());
        Self { observations, weights, offsets, places, nodes: vec![0; spaces.actions.count() * observations] }
    }

    /// Chooses among the shown nodes, of which `any` is one. Returns the work.
    pub fn choose(&mut self, envelope: &Envelope, any: usize) -> usize {
        let mut best = Vec::new();
        envelope.best_of_each(&self.weights, &self.offsets, &mut best);
        self.nodes.fill(any as u32);
        self.places.iter().zip(best).for_each(|(&place, best)| self.nodes[place] = best.vector);
        envelope.ticks(self.places.len(), self.weights.len())
    }

    pub fn of(&self, action: Action) -> &[u32] {
        &self.nodes[action.index() * self.observations..][..self.observations]
    }
}
