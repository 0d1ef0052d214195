//! What not knowing the model still costs.

use rand::RngExt;

use super::candidate::Candidate;
use super::random::Rng;
use crate::pomdp::{Element, Filter};

/// Means for one step, in return.
#[derive(Clone, Copy, Debug, Default)]
pub struct Regret {
    /// The loss from acting on one candidate in a world that is another.
    pub loss: f64,
    /// The loss from acting at random, which gives the first a scale.
    pub stakes: f64,
}

impl Regret {
    /// Simulates `agent` in the model of `world`, and adds up how far each action falls short of
    /// the best. That has far less noise than a difference of returns.
    pub fn measure(world: &Candidate, agent: &Candidate, rng: &mut Rng) -> Self {
        /// The steps are this over the cells of the model, within bounds: small models can afford more.
        const EFFORT: (usize, usize, usize) = (100_000, 24, 200);
        let cells = world.model.transitions().outcomes().len() + world.model.observations().outcomes().len();
        let steps = (EFFORT.0 / cells).clamp(EFFORT.1, EFFORT.2);
        let mut filter = Filter::new(world.model.spaces().states.count());
        let mut regret = Self::default();
        let (mut truth, mut belief) = (world.model.start().clone(), agent.model.start().clone());
        let mut state = truth.draw(rng.random());
        for _ in 0..steps {
            let (action, _) = agent.policy.best(&belief);
            let values = world.policy.action_values(&world.model, &truth);
            // Against the world's own choice, not the lookahead's: what its solver left undone is no regret.
            let own = values[world.policy.best(&truth).0.index()];
            regret.loss += (own - values[action.index()]) / steps as f64;
            regret.stakes += (own - values.iter().sum::<f64>() / values.len() as f64) / steps as f64;
            let (next, seen, _) = world.model.sample(state, action, rng);
            filter.update(&world.model, &mut truth, action, seen);
            filter.update(&agent.model, &mut belief, action, seen);
            state = next;
            if rng.random::<f64>() > world.model.discount() {
                (truth, belief) = (world.model.start().clone(), agent.model.start().clone());
                state = truth.draw(rng.random());
            }
        }
        Self { loss: regret.loss.max(0.0), stakes: regret.stakes.max(0.0) }
    }

    /// Moves a `share` of the way to another measure.
    pub fn blend(&mut self, other: Self, share: f64) {
        self.loss += share * (other.loss - self.loss);
        self.stakes += share * (other.stakes - self.stakes);
    }
}
