//! A learner's run in a simulated world, with an oracle that answers at once.

use std::sync::Arc;
use std::time::Instant;

use rand::RngExt;

use crate::learn::random::{Purpose, Rng, stream};
use crate::learn::{Answer, Ask, Entry, EpisodeKey, Fact, Learner, MemoryLog, Percept, Posterior, Prior, Settings};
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
    pub fn run(&self, settings: &Settings, mut watch: impl FnMut(&EpisodeResult, &Learner)) -> Run {
        let began = Instant::now();
        let mut robot = Robot::new(self.prior.clone(), settings.clone());
        let play = |(world, steps)| {
            let result = robot.play(world, steps);
            watch(&result, &robot.learner);
            result
        };
        let episodes = self.episodes().map(play).collect();
        let (posterior, query_cost) = (robot.posterior(), robot.learner.query_cost());
        Run { episodes, posterior, query_cost, seconds: began.elapsed().as_secs_f64() }
    }
}

/// A learner with its log, driven in lockstep as the service would drive it.
pub struct Robot {
    pub learner: Learner,
    pub log: MemoryLog,
    steps: u64,
    queries: u64,
    rng: Rng,
}

impl Robot {
    pub fn new(prior: Arc<Prior>, settings: Settings) -> Self {
        let rng = stream(settings.seed, Purpose::World, [0, 0]);
        Self { learner: Learner::new(prior, settings, 0, None), log: MemoryLog::default(), steps: 0, queries: 0, rng }
    }

    /// Plays one episode.
    pub fn play(&mut self, world: &Model, steps: u32) -> EpisodeResult {
        let episode = EpisodeKey(self.log.head() + 1);
        self.record(episode, 0, Fact::Start { belief: None, learn: true, explore: true });
        let (mut result, queries_before) = (EpisodeResult::default(), self.queries);
        let mut state = world.start().draw(self.rng.random());
        for step in 0..steps {
            let action = self.consult(episode, step, state);
            let (next, observation, reward) = world.sample(state, action, &mut self.rng);
            self.record(episode, step, Fact::Step { action, percept: Percept::Seen(observation) });
            result.add(reward);
            state = next;
        }
        self.consult(episode, steps, state);
        self.learner.close(episode);
        EpisodeResult { queries: self.queries - queries_before, ..result }
    }

    /// Takes advice, and answers any query that comes with it.
    fn consult(&mut self, episode: EpisodeKey, step: u32, state: State) -> Action {
        let ask = Ask { allowed: None, may_query: true, steps: self.steps, spent: self.queries };
        let advice = self.learner.advise(episode, &ask);
        if advice.query.is_none() {
            return advice.action;
        }
        self.queries += 1;
        let answer = Some(Answer { states: vec![state], reliability: None });
        self.record(episode, step, Fact::Answer { source: String::new(), answer });
        match self.learner.revises() {
            true => self.learner.advise(episode, &Ask { may_query: false, ..ask }).action,
            false => advice.action,
        }
    }

    /// Does the work that is due, and then appends a fact.
    pub fn record(&mut self, episode: EpisodeKey, step: u32, fact: Fact) {
        self.work();
        self.steps += u64::from(matches!(fact, Fact::Step { .. }));
        let entry = Entry { seq: self.log.head() + 1, episode, step, fact };
        self.learner.observe(&entry);
        self.log.push(entry);
    }

    /// Runs the learner's jobs until none is due.
    pub fn work(&mut self) {
        while let Some(job) = self.learner.job() {
            self.learner.finish(job.run(&self.log).expect("a log in memory can be read"));
        }
    }

    pub fn posterior(&self) -> Posterior {
        self.learner.survey().run(&self.log).expect("a log in memory can be read")
    }
}
