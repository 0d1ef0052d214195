//! What not knowing the model still costs.

use rand::RngExt;

use super::candidate::Candidate;
use super::random::Rng;
use crate::pomdp::Filter;
use crate::solve::blind_value;

/// Regret below this share of the stakes is not worth exploring or asking for.
const NEGLIGIBLE: f64 = 0.02;

/// Means for one step, in return.
#[derive(Clone, Copy, Debug, Default)]
pub struct Regret {
    /// The loss from acting on one candidate in a world that is another.
    pub loss: f64,
    /// The loss from always repeating the best single action, which gives the first a scale.
    pub stakes: f64,
}

impl Regret {
    /// Simulates `agent` in the model of `world`, and adds up how far each action falls short of
    /// the best. That has far less noise than a difference of returns.
    pub fn measure(world: &Candidate, agent: &Candidate, rng: &mut Rng) -> Self {
        /// The steps are this over the cells of the model, within bounds: small models can afford more.
        const EFFORT: (usize, usize, usize) = (300_000, 60, 200);
        let cells = world.model.transitions().outcomes().len() + world.model.observations().outcomes().len();
        let steps = (EFFORT.0 / cells).clamp(EFFORT.1, EFFORT.2);
        let mut filter = Filter::new(world.model.spaces().states.count());
        let mut loss = 0.0;
        let (mut truth, mut belief) = (world.model.start().clone(), agent.model.start().clone());
        let mut state = truth.draw(rng.random());
        for _ in 0..steps {
            let (action, _) = agent.policy.best(&belief);
            // Against the world's own choice, not the lookahead's: what its solver left undone is no regret.
            let (own, _) = world.policy.best(&truth);
            if own != action {
                loss += world.policy.advantage(&world.model, &truth, own, action) / steps as f64;
            }
            let (next, seen, _) = world.model.sample(state, action, rng);
            filter.update(&world.model, &mut truth, action, seen);
            filter.update(&agent.model, &mut belief, action, seen);
            state = next;
            if rng.random::<f64>() > world.model.discount() {
                (truth, belief) = (world.model.start().clone(), agent.model.start().clone());
                state = truth.draw(rng.random());
            }
        }
        Self { loss, stakes: (world.value - blind_value(&world.model)).max(0.0) * (1.0 - world.model.discount()) }
    }

    /// The loss of one draw against the truth. Two draws differ by twice the variance that one has about it.
    pub fn per_step(self) -> f64 {
        self.loss.max(0.0) / 2.0
    }

    /// The loss beyond what is too small a share of the stakes to matter.
    pub fn excess(self) -> f64 {
        self.beyond(NEGLIGIBLE)
    }

    /// The loss beyond a share of the stakes.
    pub fn beyond(self, share: f64) -> f64 {
        self.per_step() - share * self.stakes
    }

    /// Moves a `share` of the way to another measure.
    pub fn blend(&mut self, other: Self, share: f64) {
        self.loss += share * (other.loss - self.loss);
        self.stakes += share * (other.stakes - self.stakes);
    }
}
