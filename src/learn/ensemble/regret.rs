//! What not knowing the model still costs: the Bayesian regret of the policy that a user would take away.

use rand::RngExt;

use super::plan::Plan;
use crate::learn::random::Rng;
use crate::pomdp::Filter;
use crate::solve::blind_value;

/// In return, at the start belief.
#[derive(Clone, Copy, Debug, Default)]
pub struct Regret {
    /// The loss from following one model's policy in a world that is another.
    pub loss: f64,
    /// The loss from always repeating the best single action, which gives the first a scale.
    pub stakes: f64,
}

impl Regret {
    /// Simulates `agent` in the model of `world`, and adds up how far each action falls short of
    /// the best. By the performance difference lemma that is the gap in return, with far less noise.
    pub fn measure(world: &Plan, agent: &Plan, rng: &mut Rng) -> Self {
        /// The steps are this over the cells of the model, within bounds: small models can afford more.
        const EFFORT: (usize, usize, usize) = (300_000, 60, 200);
        let cells = world.model.transitions().outcomes().len() + world.model.observations().outcomes().len();
        let (steps, discount) = ((EFFORT.0 / cells).clamp(EFFORT.1, EFFORT.2), world.model.discount());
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
            if rng.random::<f64>() > discount {
                (truth, belief) = (world.model.start().clone(), agent.model.start().clone());
                state = truth.draw(rng.random());
            }
        }
        Self { loss: loss / (1.0 - discount), stakes: (world.value - blind_value(&world.model)).max(0.0) }
    }

    /// The mean over some worlds, and the standard error of its loss.
    pub fn mean(each: impl ExactSizeIterator<Item = Self> + Clone) -> (Self, f64) {
        let count = each.len().max(1) as f64;
        let [loss, stakes] =
            [|own: Self| own.loss, |own: Self| own.stakes].map(|of| each.clone().map(of).sum::<f64>() / count);
        let variance = each.map(|own| (own.loss - loss).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
        (Self { loss: loss.max(0.0), stakes }, (variance / count).sqrt())
    }
}
