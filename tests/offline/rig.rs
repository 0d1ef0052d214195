//! A learner with a log that tests can reach into, driven as the service drives it.

use std::sync::Arc;

use medusa::learn::*;
use medusa::pomdp::{Action, Model};
use medusa::study::{Robot, worlds};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Rig {
    pub learner: Learner,
    pub log: MemoryLog,
    prior: Arc<Prior>,
    settings: Settings,
}

impl Rig {
    pub fn new(prior: Arc<Prior>, settings: Settings) -> Self {
        Self {
            learner: Learner::new(prior.clone(), settings.clone(), 0, None),
            log: MemoryLog::default(),
            prior,
            settings,
        }
    }

    pub fn start(&mut self, start: Fact) -> EpisodeKey {
        let episode = EpisodeKey(self.log.head() + 1);
        self.record(episode, 0, start);
        episode
    }

    /// Does the work that is due, and then appends a fact.
    pub fn record(&mut self, episode: EpisodeKey, step: u32, fact: Fact) {
        self.work();
        self.append(episode, step, fact);
    }

    pub fn append(&mut self, episode: EpisodeKey, step: u32, fact: Fact) {
        let entry = Entry { seq: self.log.head() + 1, episode, step, fact };
        self.learner.observe(&entry);
        self.log.push(entry);
    }

    /// Appends another log's entries behind the learner's back.
    pub fn import(&mut self, entries: &[Entry]) {
        let head = self.log.head();
        for entry in entries {
            self.log.push(Entry {
                seq: head + entry.seq,
                episode: EpisodeKey(head + entry.episode.0),
                ..entry.clone()
            });
        }
        self.learner.skip_to(self.log.head());
    }

    /// Replaces the learner, as a new process would.
    pub fn restart(&mut self, with_cache: bool) {
        let cache = with_cache.then(|| self.learner.checkpoint().cache);
        self.learner = Learner::new(self.prior.clone(), self.settings.clone(), self.log.head(), cache.as_deref());
    }

    pub fn work(&mut self) {
        while let Some(job) = self.learner.job() {
            self.learner.finish(job.run(&self.log).unwrap());
        }
    }

    pub fn progress(&mut self) -> Progress {
        self.work();
        self.learner.progress()
    }

    pub fn posterior(&self) -> Posterior {
        self.learner.snapshot().posterior(&self.log).unwrap()
    }
}

/// The log of a run in a built-in world.
pub fn played(world: &str, settings: Settings, episodes: usize, steps: u32) -> Vec<Entry> {
    let world = worlds::named(world).unwrap();
    let mut robot = Robot::new(world.prior, settings);
    (0..episodes).for_each(|_| _ = robot.play(&world.truth, steps));
    robot.experiment.log().entries(1..=u64::MAX).unwrap()
}

/// The log of a robot that takes its first action five times in six, with this share of its steps answered.
pub fn wandered(world: &Model, (episodes, steps): (usize, u32), answered: f64, seed: u64) -> Vec<Entry> {
    let (mut rng, mut log) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    for _ in 0..episodes {
        let (episode, mut state) = (EpisodeKey(log.len() as u64 + 1), world.start().draw(rng.random()));
        let mut push = |step, fact| log.push(Entry { seq: log.len() as u64 + 1, episode, step, fact });
        push(0, Fact::START);
        for step in 0..steps {
            if rng.random_bool(answered) {
                push(step, Fact::state(state));
            }
            let action = Action(if rng.random_ratio(5, 6) {
                0
            } else {
                rng.random_range(1..world.spaces().actions.count() as u32)
            });
            let (next, seen, reward) = world.sample(state, action, &mut rng);
            push(step, Fact::Step { action, percept: Percept::Seen(seen), reward: Some(reward), done: false });
            state = next;
        }
    }
    log
}
