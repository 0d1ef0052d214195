//! Successors for observations that a node's own belief does not expect.

use crate::pomdp::{Action, Element};
use crate::solve::dynamics::Dynamics;
use crate::solve::envelope::{Envelopes, LEAST_PROBABILITY};

/// States looked at for each observation. The choice is a guess, so a sample will do.
const SAMPLE: usize = 16;

/// For every step and branch, the best node if nothing were known but that observation.
pub struct Fallbacks {
    actions: usize,
    /// By the block that they lead to.
    samples: Vec<Samples>,
    /// Where each step's branches begin in `nodes`, and where the last step's end.
    starts: Vec<usize>,
    nodes: Vec<u32>,
}

/// The sampled likelihoods of some branches, between two `offsets`, with each one's slot in `nodes`.
#[derive(Clone, Default)]
struct Samples {
    weights: Vec<(u32, f32)>,
    offsets: Vec<usize>,
    slots: Vec<usize>,
}

impl Fallbacks {
    pub fn new(dynamics: &Dynamics) -> Self {
        let (mut samples, mut starts) = (vec![Samples::default(); dynamics.blocks.count()], vec![0]);
        for step in dynamics.steps() {
            let first = starts[starts.len() - 1];
            for (strip, likelihoods) in step.likelihoods() {
                let Samples { weights, offsets, slots } = &mut samples[step.target(strip.key).block];
                if slots.last() != Some(&(first + strip.key as usize)) {
                    slots.push(first + strip.key as usize);
                    offsets.push(weights.len());
                }
                // An odd step, since states that encode bits repeat with even periods.
                for at in (0..likelihoods.len()).step_by((likelihoods.len() / SAMPLE) | 1) {
                    if likelihoods[at] > LEAST_PROBABILITY {
                        weights.push(((step.places(strip).start + at) as u32, likelihoods[at] as f32));
                    }
                }
            }
            starts.push(first + step.branches());
        }
        samples.iter_mut().for_each(|samples| samples.offsets.push(samples.weights.len()));
        let (actions, nodes) = (dynamics.model.spaces().actions.count(), vec![0; starts[starts.len() - 1]]);
        Self { actions, samples, starts, nodes }
    }

    /// Chooses among the shown nodes. `any` is one, for observations that cannot happen. Returns the work.
    pub fn choose(&mut self, envelopes: &Envelopes, any: usize) -> usize {
        let (mut best, mut ticks) = (Vec::new(), 0);
        self.nodes.fill(any as u32);
        for (block, Samples { weights, offsets, slots }) in self.samples.iter().enumerate() {
            envelopes.best_of_each(block, weights, offsets, &mut best);
            slots.iter().zip(best.drain(..)).for_each(|(&slot, best)| self.nodes[slot] = best.vector);
            ticks += envelopes.of(block).ticks(slots.len(), weights.len());
        }
        ticks
    }

    pub fn of(&self, block: usize, action: Action) -> &[u32] {
        let step = block * self.actions + action.index();
        &self.nodes[self.starts[step]..self.starts[step + 1]]
    }
}
