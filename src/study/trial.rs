//! A learner's run in a simulated world, with an oracle that answers at once.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use rand::RngExt;

use crate::learn::random::{Purpose, Rng, stream};
use crate::learn::{EpisodeKey, Experiment, Posterior, Prior, Settings};
use crate::pomdp::{Action, Model, State};

/// A problem to learn: the truth, what is known of it, and how long there is.
#[derive(Clone, Debug)]
pub struct Trial {
    pub truth: Model,
    /// The world during the first half of the steps, if it then changes into `truth`.
    pub before: Option<Model>,
    pub prior: Arc<Prior>,
    pub steps: u64,
    pub episode_steps: u32,
}

/// How one episode went, or several together.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EpisodeResult {
    pub steps: u64,
    pub reward: f64,
    pub queries: u64,
}

impl EpisodeResult {
    pub fn total(episodes: &[Self]) -> Self {
        episodes.iter().fold(Self::default(), |sum, episode| Self {
            steps: sum.steps + episode.steps,
            reward: sum.reward + episode.reward,
            queries: sum.queries + episode.queries,
        })
    }

    /// Counts one more step.
    pub fn add(&mut self, reward: f64) {
        self.steps += 1;
        self.reward += reward;
    }

    /// The mean reward of a step, less the cost of the queries.
    pub fn net_reward(&self, query_cost: f64) -> f64 {
        (self.reward - query_cost * self.queries as f64) / self.steps.max(1) as f64
    }
}

/// How a whole run went.
#[derive(Clone, Debug)]
pub struct Run {
    pub episodes: Vec<EpisodeResult>,
    pub posterior: Posterior,
    /// The price of one query.
    pub query_cost: f64,
    pub seconds: f64,
}

impl Run {
    pub fn queries(&self) -> u64 {
        EpisodeResult::total(&self.episodes).queries
    }
}

impl Trial {
    /// Episodes are of 100 steps, and the world stays as it is.
    pub fn new(truth: Model, prior: Arc<Prior>, steps: u64) -> Self {
        Self { truth, before: None, prior, steps, episode_steps: 100 }
    }

    /// The world and the length of each episode.
    pub fn episodes(&self) -> impl Iterator<Item = (&Model, u32)> {
        (0..self.steps).step_by(self.episode_steps as usize).map(|first| {
            let world = self.before.as_ref().filter(|_| first < self.steps / 2).unwrap_or(&self.truth);
            (world, (self.steps - first).min(self.episode_steps.into()) as u32)
        })
    }

    /// The net reward of a step in these episodes, over 1 − discount, which puts it on the scale of a return.
    pub fn learning_return(&self, episodes: &[EpisodeResult], query_cost: f64) -> f64 {
        EpisodeResult::total(episodes).net_reward(query_cost) / (1.0 - self.truth.discount())
    }

    /// Runs a learner to the end. `watch` is called after each episode.
    pub fn run(&self, settings: &Settings, mut watch: impl FnMut(&EpisodeResult, &mut Experiment)) -> Run {
        let began = Instant::now();
        let mut robot = Robot::new(self.prior.clone(), settings.clone());
        let play = |(world, steps)| {
            let result = robot.play(world, steps);
            watch(&result, &mut robot.experiment);
            result
        };
        let episodes = self.episodes().map(play).collect();
        let (posterior, query_cost) = (robot.experiment.posterior(), robot.experiment.learner().query_cost());
        Run { episodes, posterior, query_cost, seconds: began.elapsed().as_secs_f64() }
    }
}

/// Plays the world, the controller and the oracle for an experiment.
pub struct Robot {
    pub experiment: Experiment,
    /// The true state at each step of each episode, for queries in hindsight.
    truths: HashMap<EpisodeKey, Vec<State>>,
    rng: Rng,
}

const SUITS: &str = "the world has the prior's states, actions and observations";

impl Robot {
    /// The prior and the settings must have been checked.
    pub fn new(prior: Arc<Prior>, settings: Settings) -> Self {
        let rng = stream(settings.seed, Purpose::World, [0, 0]);
        Self {
            experiment: Experiment::new(prior, settings).expect("they are checked"),
            truths: HashMap::default(),
            rng,
        }
    }

    /// Plays one episode.
    pub fn play(&mut self, world: &Model, steps: u32) -> EpisodeResult {
        let (episode, queries_before) = (self.experiment.start_episode(), self.experiment.queries());
        let (mut result, mut state) = (EpisodeResult::default(), world.start().draw(self.rng.random()));
        for _ in 0..steps {
            let action = self.consult(episode, state);
            let (next, observation, reward) = world.sample(state, action, &mut self.rng);
            self.experiment.report(episode, action, observation, Some(reward)).expect(SUITS);
            result.add(reward);
            state = next;
        }
        self.consult(episode, state);
        self.experiment.close(episode);
        EpisodeResult { queries: self.experiment.queries() - queries_before, ..result }
    }

    /// Takes advice on arriving in a state, and answers any query that comes with it.
    fn consult(&mut self, episode: EpisodeKey, state: State) -> Action {
        self.truths.entry(episode).or_default().push(state);
        let advice = self.experiment.advise(episode).expect(SUITS);
        let Some(&(asked, step)) = self.experiment.open_queries().first() else { return advice.action };
        self.experiment.answer(asked, step, self.truths[&asked][step as usize]).expect(SUITS);
        match self.experiment.learner().revises() {
            true => self.experiment.advise(episode).expect(SUITS).action,
            false => advice.action,
        }
    }
}
