//! An experiment in this process: a learner with its log.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::data::{Entry, EpisodeKey, Fact, Log, MemoryLog, Mission, Percept, Span};
use super::decide::{Advice, Ask, Progress, Question};
use super::ensemble::{Warning, check_learnable};
use super::inference::{Posterior, UnitSummary};
use super::learner::Learner;
use super::prior::Prior;
use super::settings::Settings;
use crate::pomdp::{Action, Element, Fault, Model, Observation, Reading, Sensor, Spaces, State, TaskRule};

/// Learns a model while acting in its world. It does its background work as that falls due, so the
/// same seed and calls give the same advice. A call that makes no sense is refused, and changes nothing.
///
/// ```
/// use medusa::learn::{Experiment, Settings};
///
/// let tiger = medusa::study::worlds::named("tiger").unwrap();
/// let mut experiment = Experiment::new(tiger.prior, Settings { budget: Some(10), ..Settings::default() })?;
/// let mut rng = <rand_chacha::ChaCha8Rng as rand::SeedableRng>::seed_from_u64(0);
/// let (episode, mut state) = (experiment.start_episode(), tiger.truth.start().draw(0.3));
/// for step in 0..300 {
///     if experiment.advise(episode)?.query.is_some() {
///         experiment.answer(episode, step, state)?;
///     }
///     let action = experiment.advise(episode)?.action;
///     let (next, observation, reward) = tiger.truth.sample(state, action, &mut rng);
///     experiment.report(episode, action, observation, Some(reward))?;
///     state = next;
/// }
/// let hearing = experiment.posterior().dirichlets[0].mean[0];
/// assert!((hearing - 0.85).abs() < 0.1);
/// # Ok::<(), medusa::pomdp::Fault>(())
/// ```
pub struct Experiment {
    prior: Arc<Prior>,
    learner: Learner,
    log: MemoryLog,
    /// Each episode's present step, and whether advice for it has had its chance to bring a query.
    episodes: HashMap<EpisodeKey, (u32, bool)>,
    /// The steps that have been asked about, and those of them that await an answer, oldest first.
    asked: HashSet<(EpisodeKey, u32)>,
    open: Vec<(EpisodeKey, u32)>,
}

impl Experiment {
    pub fn new(prior: Arc<Prior>, settings: Settings) -> Result<Self, Fault> {
        check_learnable(prior.mean_model())?;
        settings.check(prior.mean_model().spaces())?;
        let (learner, log) = (Learner::new(prior.clone(), settings, 0, None), MemoryLog::default());
        Ok(Self { prior, learner, log, episodes: HashMap::default(), asked: HashSet::default(), open: Vec::new() })
    }

    /// Begins an episode at the model's start belief.
    pub fn start_episode(&mut self) -> EpisodeKey {
        self.start_with(Fact::START).expect("that is a start")
    }

    /// Begins an episode that belongs to a unit, or has rewards of its own.
    pub fn start_mission(&mut self, mission: Mission) -> Result<EpisodeKey, Fault> {
        self.start_with(Fact::Start { belief: None, seen: None, learn: true, explore: true, dated: true, mission })
    }

    /// Begins an episode with a [`Fact::Start`] of your own.
    pub fn start_with(&mut self, start: Fact) -> Result<EpisodeKey, Fault> {
        let episode = EpisodeKey(self.log.head() + 1);
        require(matches!(start, Fact::Start { .. }), "an episode begins with a start")?;
        check(self.prior.mean_model().spaces(), &start)?;
        self.episodes.insert(episode, (0, false));
        self.append(episode, 0, start);
        Ok(episode)
    }

    /// Advice for an episode's present step. Only the first at each step can bring a query.
    pub fn advise(&mut self, episode: EpisodeKey) -> Result<Advice, Fault> {
        self.advise_among(episode, None)
    }

    /// The same, among some `allowed` actions.
    pub fn advise_among(&mut self, episode: EpisodeKey, allowed: Option<&[Action]>) -> Result<Advice, Fault> {
        let (step, actions) = (self.step(episode)?, self.prior.mean_model().spaces().actions.count());
        let known = |allowed: &[Action]| !allowed.is_empty() && allowed.iter().all(|action| action.index() < actions);
        require(allowed.is_none_or(known), "the allowed actions must be some of the model's")?;
        self.resume(episode, step);
        let may_query = self.episodes.insert(episode, (step, true)).is_some_and(|(_, advised)| !advised);
        let advice = self.learner.advise(episode, &Ask { allowed, may_query, spent: self.queries() });
        let earlier = std::iter::from_fn(|| advice.look_back.then(|| self.learner.next_question())?);
        let mut wanted =
            advice.query.map(|_| (episode, step)).into_iter().chain(earlier.map(|own| (own.episode, own.step)));
        self.open.extend(wanted.find(|&step| self.asked.insert(step)));
        Ok(advice)
    }

    /// Reports the action taken at an episode's present step, and what came of it.
    pub fn report(
        &mut self,
        episode: EpisodeKey,
        action: Action,
        observation: Observation,
        reward: Option<f64>,
    ) -> Result<Vec<Warning>, Fault> {
        self.record(
            episode,
            self.step(episode)?,
            Fact::Step { action, percept: Percept::Seen(observation), reward, done: false },
        )
    }

    /// Says what the state was at any step so far, asked for or not.
    pub fn answer(&mut self, episode: EpisodeKey, step: u32, state: State) -> Result<Vec<Warning>, Fault> {
        self.record(episode, step, Fact::state(state))
    }

    /// Takes in any fact about an episode that has begun.
    pub fn record(&mut self, episode: EpisodeKey, step: u32, fact: Fact) -> Result<Vec<Warning>, Fault> {
        let now = self.step(episode)?;
        check(self.prior.mean_model().spaces(), &fact)?;
        match fact {
            Fact::Start { .. } => require(false, "the episode has begun already")?,
            Fact::Step { .. } => {
                require(step == now, &format!("step {step} is out of turn; the step expected is {now}"))?
            }
            Fact::Amend { .. } => require(step < now, &format!("the episode has not taken step {step}"))?,
            Fact::Answer { .. } => require(step <= now, &format!("the episode has not reached step {step}"))?,
            Fact::Learn(_) => require(step == 0, "whether to learn from an episode is a fact about its step 0")?,
        }
        match fact {
            Fact::Step { .. } => {
                self.resume(episode, now);
                self.episodes.insert(episode, (now + 1, false));
            }
            Fact::Answer { .. } => self.open.retain(|&query| query != (episode, step)),
            Fact::Start { .. } | Fact::Amend { .. } | Fact::Learn(_) => {}
        }
        Ok(self.append(episode, step, fact))
    }

    /// Frees the memory of an episode that is over. Its steps can still be answered, and it can still go on.
    pub fn close(&mut self, episode: EpisodeKey) {
        self.learner.close(episode);
    }

    /// An episode's present step, which is the number of its actions so far.
    pub fn step(&self, episode: EpisodeKey) -> Result<u32, Fault> {
        self.episodes.get(&episode).map(|own| own.0).ok_or_else(|| Fault::new("the experiment has no such episode"))
    }

    /// The episode and step of each query that awaits an answer, oldest first.
    pub fn open_queries(&self) -> &[(EpisodeKey, u32)] {
        &self.open
    }

    /// How many queries have been asked.
    pub fn queries(&self) -> u64 {
        self.asked.len() as u64
    }

    /// The steps most worth asking about, best first. It spends nothing.
    pub fn questions(&self, most: usize) -> Vec<Question> {
        self.learner.snapshot().questions(&self.log, most).expect(READABLE)
    }

    pub fn posterior(&self) -> Posterior {
        self.learner.snapshot().posterior(&self.log).expect(READABLE)
    }

    /// One unit's posterior. `None` if no episode has named it.
    pub fn unit_posterior(&self, unit: &str) -> Option<Posterior> {
        let mut snapshot = self.learner.snapshot();
        let fleet = snapshot.posterior(&self.log).expect(READABLE);
        snapshot.unit_posterior(&self.log, unit, &fleet).expect(READABLE)
    }

    /// All units, with how each differs from the fleet. Those that stand out most come first.
    pub fn units(&self) -> Vec<UnitSummary> {
        self.learner.snapshot().units(&self.log).expect(READABLE)
    }

    /// The model with each probability at its posterior mean.
    pub fn model(&self) -> Model {
        self.posterior().model(&self.prior)
    }

    pub fn progress(&mut self) -> Progress {
        self.work();
        self.learner.progress()
    }

    pub fn learner(&self) -> &Learner {
        &self.learner
    }

    pub fn log(&self) -> &MemoryLog {
        &self.log
    }

    /// Makes sure that there are candidates, and that the episode is open.
    fn resume(&mut self, episode: EpisodeKey, step: u32) {
        if !self.learner.ready() {
            self.work();
        }
        if !self.learner.is_open(episode) {
            let tail = Span { episode, steps: step.saturating_sub(Learner::TAIL)..=step };
            self.learner.open(&self.log.spans(&[tail], self.log.head()).expect(READABLE)).expect("it has a start");
        }
    }

    fn append(&mut self, episode: EpisodeKey, step: u32, fact: Fact) -> Vec<Warning> {
        self.work();
        let entry = Entry { seq: self.log.head() + 1, episode, step, fact };
        let warnings = self.learner.observe(&entry);
        self.log.push(entry);
        warnings
    }

    fn work(&mut self) {
        while let Some(job) = self.learner.job() {
            self.learner.finish(job.run(&self.log).expect(READABLE));
        }
    }
}

const READABLE: &str = "a log in memory can be read";

fn require(holds: bool, otherwise: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::new(otherwise)) }
}

/// Refuses a fact that does not suit the model.
fn check(spaces: &Spaces, fact: &Fact) -> Result<(), Fault> {
    let is_state = |state: &State| state.index() < spaces.states.count();
    let is_action = |action: &Action| action.index() < spaces.actions.count();
    let is_observation = |seen: &Observation| seen.index() < spaces.observations.count();
    match fact {
        Fact::Start { belief, seen, mission, .. } => {
            let suits = |&TaskRule { rule, done }: &TaskRule| {
                rule.action.iter().all(is_action)
                    && rule.state.iter().chain(&rule.next).all(is_state)
                    && rule.observation.iter().all(|seen| is_observation(seen) && !done)
                    && rule.reward.is_finite()
            };
            require(mission.task.iter().flat_map(|task| &task.rules).all(suits), "the task does not suit the model")?;
            seen.map_or(Ok(()), |(action, observation)| check(spaces, &Fact::seen(action, observation)))?;
            require(
                belief.iter().flat_map(|own| own.entries()).all(|own| is_state(&own.0)),
                "the model has no such state",
            )
        }
        Fact::Amend { reward, .. } => require(reward.is_none_or(f64::is_finite), "a reward must be finite"),
        Fact::Step { action, percept, reward, .. } => {
            require(is_action(action), "the model has no such action")?;
            require(reward.is_none_or(f64::is_finite), "a reward must be finite")?;
            match percept {
                Percept::Missing => Ok(()),
                Percept::Seen(seen) => require(is_observation(seen), "the model has no such observation"),
                Percept::Read(readings) => {
                    let suits = |&(sensor, reading): &(usize, Reading)| match (spaces.sensors.get(sensor), reading) {
                        (Some(Sensor { outcomes: Some(all), .. }), Reading::Outcome(own)) => {
                            (own as usize) < all.count()
                        }
                        (Some(Sensor { outcomes: None, .. }), Reading::Number(number)) => number.is_finite(),
                        _ => false,
                    };
                    let suit = readings.values.iter().all(suits) && readings.observation.iter().all(is_observation);
                    require(suit, "the readings do not suit the model's sensors")
                }
                Percept::Soft(soft) => {
                    require(soft.listed.iter().all(|own| is_observation(&own.0)), "the model has no such observation")?;
                    let all = || soft.listed.iter().map(|own| own.1).chain([soft.other]);
                    let usable = all().all(|p| p.is_finite() && p >= 0.0) && all().any(|p| p > 0.0);
                    require(usable, "likelihoods must be finite, none negative and one positive")
                }
            }
        }
        Fact::Answer { answer: Some(answer), .. } => {
            let distinct = answer.states.iter().collect::<HashSet<_>>().len() == answer.states.len();
            let named = distinct && answer.states.iter().all(is_state) && answer.action.iter().all(is_action);
            let is_one_kind = answer.states.is_empty() == answer.action.is_some();
            require(named && is_one_kind, "an answer names some of the model's states, each once, or else an action")?;
            require(answer.reliability.is_none_or(|p| p > 0.0 && p <= 1.0), "reliability must be above 0 and at most 1")
        }
        Fact::Answer { answer: None, .. } | Fact::Learn(_) => Ok(()),
    }
}
