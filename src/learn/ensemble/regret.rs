//! What not knowing the model still costs: the Bayesian regret of the policy that a user would take away.

use rand::RngExt;

use super::plan::Plan;
use crate::learn::random::Rng;
use crate::pomdp::{Belief, Filter, Model, State};
use crate::solve::{Mdp, blind_value};

/// In return, at the start belief.
#[derive(Clone, Copy, Debug, Default)]
pub struct Regret {
    /// The loss from following one model's policy in a world that is another.
    pub loss: f64,
    /// The loss from always repeating the best single action, which gives the first a scale.
    pub stakes: f64,
}

impl Regret {
    /// What `agent` loses in the model of `world`, which has a plan of its own.
    pub fn measure(world: &Plan, agent: &Plan, rng: &mut Rng) -> Self {
        let loss = shortfall(&world.model, world, agent, |_| 0.0, rng);
        Self { loss, stakes: (world.value - blind_value(&world.model)).max(0.0) }
    }

    /// What a shared plan, which earns `value` in its own model, loses in another, and how much more it earns there.
    ///
    /// The other world is too dear to solve. So the loss is that of the wrong belief and lookahead, plus
    /// that of the wrong route if the state were known, and the gain is that if the state were known.
    pub fn of_shared(world: &Model, agent: &Plan, value: f64, rng: &mut Rng) -> (Self, f64) {
        let (mdp, search) = (Mdp::of(world), || agent.search().expect("the plan is shared"));
        let detour = |state| mdp.best(state).1 - mdp.value(search().mdp.best(state).0, state);
        let loss = shortfall(world, agent, agent, detour, rng);
        let offset = mdp.ceiling(world.start()) - search().mdp.ceiling(world.start());
        (Self { loss, stakes: (value + offset - search().floor(world.start())).max(0.0) }, offset)
    }

    /// The mean over some worlds, and the standard error of its loss.
    pub fn mean(each: impl Iterator<Item = Self> + Clone) -> (Self, f64) {
        let count = each.clone().count().max(1) as f64;
        let [loss, stakes] =
            [|own: Self| own.loss, |own: Self| own.stakes].map(|of| each.clone().map(of).sum::<f64>() / count);
        let variance = each.map(|own| (own.loss - loss).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
        (Self { loss: loss.max(0.0), stakes }, (variance / count).sqrt())
    }
}

/// Simulates `agent` in `world`, and adds up how far each action falls short of the `best` plan's, and each
/// state's `further` loss. By the performance difference lemma that is the gap in return, with far less noise.
fn shortfall(world: &Model, best: &Plan, agent: &Plan, further: impl Fn(State) -> f64, rng: &mut Rng) -> f64 {
    /// The steps are this over the cells of the model, within bounds: small models can afford more.
    const EFFORT: (usize, usize, usize) = (600_000, 60, 1_000);
    let cells = world.transitions().outcomes().len() + world.observations().outcomes().len();
    let (steps, discount) = ((EFFORT.0 / cells).clamp(EFFORT.1, EFFORT.2), world.discount());
    let mut filter = Filter::new(world.spaces().states.count());
    let mut loss = 0.0;
    let (mut truth, mut belief) = (world.start().clone(), agent.model.start().clone());
    let mut state = truth.draw(rng.random());
    for _ in 0..steps {
        // Against the world's own choice, not the lookahead's: what its solver left undone is no regret.
        let (action, own) = (agent.action(&agent.model, &belief), best.action(world, &truth));
        loss += further(state) + if own == action { 0.0 } else { best.advantage(world, &truth, own, action) };
        let (next, seen, _) = world.sample(state, action, rng);
        filter.update(world, &mut truth, action, seen);
        filter.update(&agent.model, &mut belief, action, seen);
        state = next;
        if rng.random::<f64>() > discount {
            (truth, belief) = (world.start().clone(), agent.model.start().clone());
            state = truth.draw(rng.random());
        }
    }
    loss / steps as f64 / (1.0 - discount)
}

/// A shared plan's mean return in its own model. Rewards are averaged over the belief, which lessens the noise.
pub fn simulated_return(plan: &Plan, rng: &mut Rng) -> f64 {
    /// Runs go on until there have been this many steps, and each until the discount has shrunk rewards to this share.
    const EFFORT: (usize, f64) = (1_500, 0.02);
    let (model, mut filter) = (&plan.model, Filter::new(plan.model.spaces().states.count()));
    let gap = |belief: &Belief| plan.search().map_or(0.0, |search| search.mdp.ceiling(belief) - search.floor(belief));
    let (mut total, mut runs, mut steps) = (0.0, 0.0, 0);
    while steps < EFFORT.0 {
        let (mut belief, mut weight) = (model.start().clone(), 1.0);
        let mut state = belief.draw(rng.random());
        while weight > EFFORT.1 && steps < 2 * EFFORT.0 && gap(&belief) > 0.01 * model.reward_scale() {
            let action = plan.action(model, &belief);
            total += weight * belief.dot(model.expected_rewards(action));
            let (next, seen, _) = model.sample(state, action, rng);
            filter.update(model, &mut belief, action, seen);
            (state, weight, steps) = (next, weight * model.discount(), steps + belief.entries().len().div_ceil(500));
        }
        (total, runs, steps) = (total + weight * plan.value_at(&belief), runs + 1.0, steps + 10);
    }
    total / runs
}
