//! What a policy earns, by simulation.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::Policy;
use crate::pomdp::{Action, Belief, Filter, Model, Observation};

/// A run ends once the discount has shrunk rewards to this share.
const NEGLIGIBLE: f64 = 1e-4;

/// A mean discounted return, and its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Return {
    pub mean: f64,
    pub error: f64,
}

/// The steps after which the rest of a return is negligible, for a discount below 1.
pub fn steps_that_matter(discount: f64) -> usize {
    (NEGLIGIBLE.ln() / discount.ln()).ceil().max(1.0) as usize
}

/// The return in `world` of a policy that tracks its belief with `believed`.
pub fn evaluate(world: &Model, believed: &Model, policy: &Policy, runs: usize, seed: u64) -> Return {
    evaluate_for(steps_that_matter(world.discount()), world, believed, policy, runs, seed)
}

/// Like [`evaluate`], over a given number of steps.
pub fn evaluate_for(steps: usize, world: &Model, believed: &Model, policy: &Policy, runs: usize, seed: u64) -> Return {
    let own = (!std::ptr::eq(world, believed)).then(|| believed.start().clone());
    let act = |own: &Option<Belief>, truth: &Belief| policy.best(own.as_ref().unwrap_or(truth)).0;
    let remember = |own: &mut Option<Belief>, filter: &mut Filter, action, observation| {
        own.iter_mut().for_each(|own| follow(believed, filter, own, action, observation));
    };
    Rollouts { world, steps, runs, seed }.of(&own, act, remember)
}

/// Simulated runs. They are shared among rayon's threads, and the result does not depend on how many there are.
pub struct Rollouts<'a> {
    pub world: &'a Model,
    pub steps: usize,
    pub runs: usize,
    pub seed: u64,
}

impl Rollouts<'_> {
    /// The return of a policy that carries some `memory` from step to step. `act` is also shown the true belief.
    ///
    /// Rewards are averaged over that belief, which has the mean of sampled rewards and less noise.
    pub fn of<M: Clone + Sync>(
        &self,
        memory: &M,
        act: impl Fn(&M, &Belief) -> Action + Sync,
        remember: impl Fn(&mut M, &mut Filter, Action, Observation) + Sync,
    ) -> Return {
        let Self { world, steps, runs, seed } = *self;
        let run = |filter: &mut Filter, number: usize| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(number as u64);
            let (mut memory, mut truth) = (memory.clone(), world.start().clone());
            let mut state = truth.draw(rng.random());
            let (mut total, mut weight) = (0.0, 1.0);
            for _ in 0..steps {
                super::checkpoint();
                let action = act(&memory, &truth);
                total += weight * truth.dot(world.expected_rewards(action));
                weight *= world.discount();
                let seen;
                (state, seen) = world.sample_outcome(state, action, &mut rng);
                follow(world, filter, &mut truth, action, seen);
                remember(&mut memory, filter, action, seen);
            }
            total
        };
        let returns: Vec<f64> = (0..runs)
            .into_par_iter()
            .panic_fuse()
            .map_init(|| Filter::new(world.spaces().states.count()), run)
            .collect();
        let mean = returns.iter().sum::<f64>() / runs as f64;
        let variance = returns.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (runs.max(2) - 1) as f64;
        Return { mean, error: (variance / runs as f64).sqrt() }
    }
}

/// Bayes' rule. After an observation that the belief rules out, it trusts the observation alone.
fn follow(model: &Model, filter: &mut Filter, belief: &mut Belief, action: Action, observation: Observation) {
    filter.predict(model, belief, action);
    let likelihood = |state| model.observations().probability(model.spaces().row(action, state), observation.0);
    belief.condition_or_restart(model.spaces().states.iter(), likelihood);
}
