//! MEDUSA's loop: take in a fact, reweigh the candidates, advise, and hand out background work.

use std::sync::Arc;

use foldhash::HashMap;
use rand::RngExt;

use super::background::{Checkpoint, Job, Outcome, Schedule, Snapshot};
use super::data::{Entry, EpisodeKey, Fact, History, LogError, Trajectory};
use super::decide::{
    Acquisition, Actor, Advice, Ask, Assessment, Obstacle, Progress, Question, Reason, Situation, Standing,
};
use super::ensemble::{ActionValue, Context, Ensemble, Episode, Votes, Warning};
use super::filter::likeliest;
use super::inference::Inference;
use super::prior::Prior;
use super::random::{Purpose, stream};
use super::settings::{ActionRule, Method, Settings, reward_scale};
use crate::pomdp::Action;

const LIKELIEST_SHOWN: usize = 10;

/// One experiment's learner. Nothing that it does itself takes long: it hands out [`Job`]s instead,
/// and its caller keeps the log. An [`Experiment`](super::Experiment) does both for you.
pub struct Learner {
    now: Snapshot,
    acquisition: Acquisition,
    assessment: Assessment,
    schedule: Schedule,
    episodes: HashMap<EpisodeKey, Episode>,
    actions: Vec<Action>,
    reward_range: f64,
    query_cost: f64,
}

impl Learner {
    /// How many of an episode's last steps [`Learner::open`] wants.
    pub const TAIL: u32 = 4_096;

    /// `head` is the log's last sequence number. A cache that cannot be read is ignored.
    pub fn new(prior: Arc<Prior>, settings: Settings, head: u64, cache: Option<&[u8]>) -> Self {
        let cached =
            cache.and_then(|cache| Checkpoint::restore(&prior, cache)).filter(|known| known.history.cursor <= head);
        let inference =
            Arc::new(cached.unwrap_or_else(|| Inference::new(&prior, &settings, History::window_for(&prior))));
        Self {
            actions: prior.mean_model().spaces().actions.iter().collect(),
            reward_range: reward_scale(prior.mean_model()),
            query_cost: settings.query_cost(prior.mean_model()),
            now: Snapshot { prior, settings, inference, ensemble: Ensemble::default(), head },
            acquisition: Acquisition::default(),
            assessment: Assessment::default(),
            schedule: Schedule::new(head),
            episodes: HashMap::default(),
        }
    }

    /// Whether there are candidates to advise with. The first job brings them.
    pub fn ready(&self) -> bool {
        !self.now.ensemble.members.is_empty()
    }

    pub fn configure(&mut self, settings: Settings) {
        let shape = |own: &Settings| (own.candidates, own.planner, own.query_rule, own.hindsight);
        self.schedule.outdated |= !self.now.inference.suits(&settings) || shape(&self.now.settings) != shape(&settings);
        self.query_cost = settings.query_cost(self.now.prior.mean_model());
        self.now.settings = settings;
    }

    /// Takes in the log's next fact, whether or not its episode is open. A start opens its episode.
    pub fn observe(&mut self, entry: &Entry) -> Vec<Warning> {
        self.now.head = entry.seq;
        if let Fact::Start { .. } = entry.fact {
            self.open(std::slice::from_ref(entry)).expect("there is an entry");
            return Vec::new();
        }
        let learned_from = self.episodes.get(&entry.episode).is_none_or(|episode| episode.trajectory.learn);
        if learned_from || matches!(entry.fact, Fact::Learn(_)) {
            self.schedule.note(entry);
        }
        let unaided = self.rehearses();
        let (Snapshot { prior, settings, ensemble, .. }, episode) =
            (&mut self.now, self.episodes.get_mut(&entry.episode));
        let context = Context { prior: ensemble.method.prior(prior), settings, unaided };
        episode.and_then(|episode| episode.observe(context, ensemble, entry)).into_iter().collect()
    }

    /// Notes that the log has grown by facts that [`Learner::observe`] did not see.
    pub fn skip_to(&mut self, head: u64) {
        self.now.head = head;
        self.schedule.skip_to(head);
    }

    /// Resumes an episode from the entries of its last [`Learner::TAIL`] steps.
    pub fn open(&mut self, entries: &[Entry]) -> Result<(), LogError> {
        let key = entries.first().ok_or_else(|| LogError("the episode has no entries".into()))?.episode;
        let mut trajectory = Trajectory::new(key);
        entries.iter().for_each(|entry| trajectory.apply(entry, self.now.prior.mean_model()));
        self.episodes.insert(key, Episode::new(trajectory));
        Ok(())
    }

    pub fn is_open(&self, episode: EpisodeKey) -> bool {
        self.episodes.contains_key(&episode)
    }

    pub fn close(&mut self, episode: EpisodeKey) {
        self.episodes.remove(&episode);
    }

    /// Whether candidates may have to act as if there had been no answers. MEDUSA's always do. Those of
    /// `smoothed` do so half the time while most steps are answered and more is to be learned: a
    /// robot that is always told its state would otherwise never try its sensors.
    fn rehearses(&self) -> bool {
        let learning = self.assessment.obstacles.contains(&Obstacle::Regret);
        self.now.ensemble.method == Method::Classic || (learning && self.acquisition.answered > 0.5)
    }

    /// Gives every candidate its beliefs in an open episode.
    fn catch_up(&mut self, key: EpisodeKey) {
        let unaided = self.rehearses();
        let (Snapshot { prior, settings, ensemble, .. }, episode) = (&mut self.now, self.episodes.get_mut(&key));
        let context = Context { prior: ensemble.method.prior(prior), settings, unaided };
        episode.expect("the episode is open").catch_up(context, ensemble);
    }

    /// Advice for an open episode's present step. The learner must be [ready](Learner::ready).
    pub fn advise(&mut self, key: EpisodeKey, ask: &Ask) -> Advice {
        self.catch_up(key);
        let (Snapshot { prior, settings, ensemble, .. }, episode) = (&self.now, &self.episodes[&key]);
        let (&Trajectory { learn, explore, .. }, step) = (&episode.trajectory, episode.step());
        let (classic, discount) = (ensemble.method == Method::Classic, prior.mean_model().discount());
        // A drawn model is followed for as many steps as the discount looks ahead.
        let commits = !classic && settings.action_rule == ActionRule::Sample;
        let epoch = step / if commits { (1.0 - discount).recip().round().min(100.0) as u32 } else { 1 };
        let rng = &mut stream(settings.seed, Purpose::Advice, [key.0, epoch.into()]);
        let votes =
            &Votes::new(ensemble, &episode.beliefs, classic || (learn && explore && self.rehearses() && rng.random()));

        let actor = Actor {
            settings,
            votes,
            actions: self.actions.len(),
            reward_range: self.reward_range,
            optimistic: !classic,
        };
        let allowed = ask.allowed.unwrap_or(&self.actions);
        let choice = if explore { actor.explore(allowed, rng) } else { actor.exploit(allowed) };
        let affordable = settings.budget.is_none_or(|budget| ask.spent < budget);
        let askable = ask.may_query && affordable && learn && !episode.trajectory.answers.contains_key(&step);
        let chance = || stream(settings.seed, Purpose::Query, [key.0, step.into()]).random();
        let query = askable.then(|| self.situation(episode, votes, ask.spent).decide(chance())).flatten();
        Advice {
            action: choice.action,
            probability: choice.probability,
            exploratory: choice.exploratory,
            belief: likeliest(&votes.belief, LIKELIEST_SHOWN),
            query: query.filter(|&reason| reason != Reason::Hindsight),
            look_back: query == Some(Reason::Hindsight),
        }
    }

    fn situation<'a>(&'a self, episode: &'a Episode, votes: &'a Votes, spent: u64) -> Situation<'a> {
        Situation {
            settings: &self.now.settings,
            votes,
            acquisition: &self.acquisition,
            arrived_by: episode.trajectory.taken.last().map(|last| &last.movement),
            steps: self.now.inference.history.steps,
            spent,
            age: (self.now.inference.age(), !self.now.inference.changes().is_empty()),
            regret: self.assessment.regret * (1.0 - self.now.prior.mean_model().discount()),
            unnamed: self.assessment.obstacles.contains(&Obstacle::UnnamedStates),
            price: self.query_cost,
            reward_range: self.reward_range,
        }
    }

    /// Takes the next of the questions that are ready for advice that [looks back](Advice::look_back).
    /// They were chosen by the last job, so the step may have been asked about since.
    pub fn next_question(&mut self) -> Option<Question> {
        self.acquisition.questions.pop()
    }

    /// Whether an answer changes the pending advice.
    pub fn revises(&self) -> bool {
        self.now.settings.method == Method::Smoothed
    }

    /// How many of the experiment's `steps` the newest candidates have yet to reflect. It is at least 1
    /// while an episode has yet to be taken out or put back.
    pub fn lag(&self, steps: u64) -> u64 {
        let history = &self.now.inference.history;
        let unread = if history.cursor >= self.schedule.last_lesson { 0 } else { steps.saturating_sub(history.steps) };
        unread.max((history.cursor < self.schedule.last_exclusion).into())
    }

    /// The work that is due, unless a job is out already.
    pub fn job(&mut self) -> Option<Job> {
        let (Snapshot { prior, settings, inference, ensemble, head }, schedule) = (&self.now, &self.schedule);
        let states = prior.mean_model().spaces().states.count();
        let due = schedule.is_due(settings.method, states, inference.age(), self.acquisition.answers);
        let stale = ensemble.members.iter().any(|member| member.seq < schedule.wanted);
        if schedule.is_working() || !(due || stale || schedule.outdated) {
            return None;
        }
        let replace_all = schedule.outdated || (stale && inference.history.reaches(schedule.wanted));
        self.schedule.begin(*head);
        Some(Job { snapshot: self.now.clone(), replace_all, settled: self.assessment.obstacles.is_empty() })
    }

    /// Takes a job's new candidates in.
    pub fn finish(&mut self, outcome: Outcome) {
        self.schedule.end(Some(outcome.inference.history.cursor));
        let counts = (outcome.ensemble.method == Method::Classic).then(|| outcome.inference.counts(&self.now.prior));
        self.now.ensemble.give_way_to(outcome.ensemble, counts.as_deref());
        (self.now.inference, self.acquisition, self.assessment) =
            (outcome.inference, outcome.acquisition, outcome.assessment);
    }

    /// Gives up on the job that is out. The candidates stay, and the work is still due.
    pub fn abandon(&mut self) {
        self.schedule.end(None);
        self.schedule.outdated |= self.now.ensemble.members.len() != self.now.settings.candidates;
    }

    /// Makes jobs due until every candidate reflects all the facts so far.
    pub fn refresh(&mut self) {
        self.schedule.wanted = self.schedule.last_lesson;
    }

    /// Whether the last [`Learner::refresh`] has been met.
    pub fn is_fresh(&self) -> bool {
        let Schedule { outdated, wanted, .. } = self.schedule;
        self.ready() && !outdated && self.now.ensemble.members.iter().all(|member| member.seq >= wanted)
    }

    pub fn snapshot(&self) -> Snapshot {
        self.now.clone()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::of(&self.now.prior, &self.now.inference)
    }

    /// Every action's value at an open episode's present step. The learner must be [ready](Learner::ready).
    pub fn values(&mut self, key: EpisodeKey) -> Vec<ActionValue> {
        self.catch_up(key);
        let ensemble = &self.now.ensemble;
        Votes::new(ensemble, &self.episodes[&key].beliefs, ensemble.method == Method::Classic)
            .action_values(&self.actions)
    }

    pub fn candidates(&self) -> Vec<Standing> {
        let weighted = self.now.ensemble.weights().into_iter().zip(&self.now.ensemble.members);
        weighted
            .map(|(weight, m)| Standing {
                weight,
                value: m.plan.value,
                vectors: m.plan.policy.len(),
                drawn_at_step: m.step,
            })
            .collect()
    }

    pub fn progress(&self) -> Progress {
        let (Assessment { value, regret, mut obstacles }, inference) = (self.assessment.clone(), &self.now.inference);
        let unread = self.schedule.is_behind(inference.history.cursor) || !inference.suits(&self.now.settings);
        if unread && self.ready() {
            obstacles.insert(0, Obstacle::Unread);
        }
        let (misfits, changes) = (inference.fit.misfits.clone(), inference.changes().to_vec());
        Progress { value, regret, enough: obstacles.is_empty(), obstacles, misfits, changes }
    }

    /// The price of one query, in reward units.
    pub fn query_cost(&self) -> f64 {
        self.query_cost
    }

    /// Roughly the heap that it holds: its priors, history, chains, candidates and open episodes.
    pub fn bytes(&self) -> usize {
        let Snapshot { prior, inference, ensemble, .. } = &self.now;
        let sampled = if self.ready() { ensemble.method.prior(prior) } else { prior };
        let (cells, components, states) =
            (sampled.cells(), sampled.counts().len(), prior.mean_model().spaces().states.count());
        // A cell has its outcome, probability, terms and slots. A component is in five chains, four times each.
        let fixed = 48 * (prior.cells() + cells) + (64 + 160) * components + inference.history.bytes();
        let policies = ensemble.members.iter().map(|member| 12 * states * member.plan.policy.len());
        let episodes = self
            .episodes
            .values()
            .map(|episode| 48 * episode.trajectory.taken.len() + 4 * states * episode.beliefs.len());
        fixed + ensemble.members.len() * (16 * cells + 8 * components) + policies.chain(episodes).sum::<usize>()
    }
}
