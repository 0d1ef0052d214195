//! Running and scoring learners that keep no posterior.

use std::time::Instant;

use rand::RngExt;

use super::{EpisodeResult, Trial};
use crate::learn::random::{Purpose, Rng, stream};
use crate::pomdp::{Action, Element, Model, Observation, State};
use crate::solve::{Rollouts, steps_that_matter};

/// What one step brought.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub action: Action,
    pub observation: Observation,
    pub reward: f64,
}

/// A learner at work in a world.
pub trait Agent {
    /// A new episode begins, with this share of the run done.
    fn begin(&mut self, progress: f64, rng: &mut Rng);
    /// Each call of `oracle` is a query.
    fn act(&mut self, oracle: &mut dyn FnMut() -> State, rng: &mut Rng) -> Action;
    fn learn(&mut self, outcome: Outcome, rng: &mut Rng);
    /// Makes the most of all that it has seen, at the end of a run.
    fn conclude(&mut self, _rng: &mut Rng) {}
    /// The return in `truth` of what it has learned, with no oracle and no exploring.
    fn earned(&self, truth: &Model, runs: usize) -> f64;
}

/// How one learner did with one seed.
#[derive(Clone, Debug)]
pub struct Performance {
    pub episodes: Vec<EpisodeResult>,
    pub earned: f64,
    /// Of learning, without the final scoring.
    pub seconds: f64,
}

pub fn perform(trial: &Trial, mut agent: impl Agent, seed: u64, runs: usize) -> Performance {
    let (began, mut done) = (Instant::now(), 0);
    let (mut world_rng, mut rng) = (stream(seed, Purpose::World, [0, 0]), stream(seed, Purpose::Advice, [0, 0]));
    let play = |(world, steps): (&Model, u32)| {
        agent.begin(done as f64 / trial.steps as f64, &mut rng);
        let (mut result, mut state) = (EpisodeResult::default(), world.start().draw(world_rng.random()));
        for _ in 0..steps {
            let mut oracle = || {
                result.queries += 1;
                state
            };
            let action = agent.act(&mut oracle, &mut rng);
            let (next, observation, reward) = world.sample(state, action, &mut world_rng);
            agent.learn(Outcome { action, observation, reward }, &mut rng);
            result.add(reward);
            state = next;
        }
        done += u64::from(steps);
        result
    };
    let episodes = trial.episodes().map(play).collect();
    agent.conclude(&mut rng);
    let seconds = began.elapsed().as_secs_f64();
    Performance { episodes, earned: agent.earned(&trial.truth, runs), seconds }
}

/// The mean discounted return of a policy that carries some `memory` from step to step.
pub fn earned_with<M: Clone + Sync>(
    truth: &Model,
    runs: usize,
    memory: &M,
    act: impl Fn(&M) -> Action + Sync,
    remember: impl Fn(&mut M, Action, Observation) + Sync,
) -> f64 {
    let rollouts = Rollouts { world: truth, steps: steps_that_matter(truth.discount()), runs, seed: 0 };
    rollouts.of(memory, |memory, _| act(memory), |memory, _, action, seen| remember(memory, action, seen)).mean
}

/// A random action, with a chance that falls from 1 to a floor over the first part of a run.
pub fn explore(progress: f64, actions: usize, rng: &mut Rng) -> Option<Action> {
    const FLOOR: f64 = 0.1;
    const FALLS_OVER: f64 = 0.5;
    rng.random_bool((1.0 - progress / FALLS_OVER).max(FLOOR)).then(|| Action::new(rng.random_range(0..actions)))
}
