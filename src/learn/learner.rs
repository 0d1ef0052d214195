//! MEDUSA's loop: take in a fact, reweigh the candidates, advise, and hand out background work.

use std::sync::Arc;

use rand::RngExt;

use super::background::{Checkpoint, Job, Outcome, Schedule, Snapshot};
use super::data::{Entry, EpisodeKey, Fact, History, LogError, Mission, Trajectory};
use super::decide::{
    Acquisition, Actor, Advice, Ask, Assessment, Obstacle, Progress, Question, Reason, Situation, Stance, Standing,
    Standpoint,
};
use super::ensemble::{ActionValue, Context, Ensemble, Episode, Missions, OpenEpisodes, Renewal, Votes, Warning};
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
    acquisition: Arc<Acquisition>,
    /// With hindsight: what to ask next, last first.
    questions: Vec<Question>,
    assessment: Assessment,
    schedule: Schedule,
    episodes: OpenEpisodes,
    missions: Missions,
    /// The advice since the last job began that was for the model's own rewards.
    plain_advice: u64,
    actions: Arc<[Action]>,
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
            acquisition: Arc::default(),
            questions: Vec::new(),
            assessment: Assessment::default(),
            schedule: Schedule::new(head),
            episodes: OpenEpisodes::default(),
            missions: Missions::default(),
            plain_advice: 0,
        }
    }

    /// Whether there are candidates to advise with. The first job brings them.
    pub fn ready(&self) -> bool {
        !self.now.ensemble.members.is_empty()
    }

    pub fn configure(&mut self, settings: Settings) {
        let shape = |own: &Settings| (own.candidates, own.planner, own.query_rule, own.hindsight);
        if !self.now.inference.suits(&settings) || shape(&self.now.settings) != shape(&settings) {
            (self.schedule.outdated, self.missions) = (true, Missions::default());
        }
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
        let learned_from = self.episodes.get(entry.episode).is_none_or(|episode| episode.trajectory.learn);
        if learned_from || matches!(entry.fact, Fact::Learn(_)) {
            self.schedule.note(entry);
        }
        let Some((context, ensemble, episode)) = self.attend(entry.episode, false) else { return Vec::new() };
        let untaught = context.prior.guessed_rewards().is_empty()
            && matches!(&entry.fact, Fact::Answer { answer: Some(answer), .. } if answer.action.is_some());
        episode
            .observe(context, ensemble, entry)
            .into_iter()
            .chain(untaught.then_some(Warning::RewardsNotLearned))
            .collect()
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
        self.episodes.insert(Episode::new(trajectory));
        Ok(())
    }

    pub fn is_open(&self, episode: EpisodeKey) -> bool {
        self.episodes.get(episode).is_some()
    }

    pub fn close(&mut self, episode: EpisodeKey) {
        self.episodes.remove(episode);
    }

    /// Whether candidates may have to act as if there had been no answers. MEDUSA's always do. Those of
    /// `smoothed` do so half the time while most steps are answered and more is to be learned: a
    /// robot that is always told its state would otherwise never try its sensors.
    fn rehearses(&self) -> bool {
        let learning = self.assessment.obstacles.contains(&Obstacle::Regret);
        self.now.ensemble.method == Method::Classic || (learning && self.acquisition.answered > 0.5)
    }

    /// An open episode, with the ensemble for its mission, which is made now if there is none.
    fn attend(&mut self, key: EpisodeKey, advising: bool) -> Option<(Context<'_>, &mut Ensemble, &mut Episode)> {
        let unaided = self.rehearses();
        let Snapshot { prior, settings, ensemble: fleet, inference, .. } = &mut self.now;
        let context = Context { prior: fleet.method.prior(prior), settings, unaided };
        let bytes = 4 * prior.mean_model().spaces().states.count() * fleet.members.len() * (1 + usize::from(unaided));
        let episode = self.episodes.with_room(key, bytes)?;
        let Mission { unit, task } = &episode.trajectory.mission;
        let mission = Mission { unit: unit.clone().filter(|unit| inference.differs(unit)), task: task.clone() };
        self.plain_advice += u64::from(advising && task.is_none());
        if mission == Mission::PLAIN || fleet.members.is_empty() {
            return Some((context, fleet, episode));
        }
        let renew = |old: &Ensemble| {
            // The candidates may be of another method than the settings now name.
            let (prior, settings) = (context.prior, &Settings { method: fleet.method, ..settings.clone() });
            let renewal = Renewal { prior, settings, inference, mission: &mission, thorough: false, assessed: false };
            let draws: Vec<_> = fleet.members.iter().map(|member| member.draw.clone()).collect();
            renewal.ensemble(
                &draws,
                old,
                fleet.generation,
                &mut stream(settings.seed, Purpose::Job, [fleet.drawn(), !key.0]),
            )
        };
        let ensemble = self.missions.ensemble(&mission, fleet, advising && episode.step() == 0, renew);
        Some((context, ensemble, episode))
    }

    /// Advice for an open episode's present step. The learner must be [ready](Learner::ready).
    pub fn advise(&mut self, key: EpisodeKey, ask: &Ask) -> Advice {
        let (rehearses, reward_range, actions) = (self.rehearses(), self.reward_range, self.actions.clone());
        let standpoint = self.standpoint(ask.spent);
        let (Context { prior, settings, .. }, ensemble, episode) = self.caught_up(key);
        let (&Trajectory { learn, explore, ref answers, .. }, step) = (&episode.trajectory, episode.step());
        let (classic, discount) = (ensemble.method == Method::Classic, prior.mean_model().discount());
        // A drawn model is followed for as many steps as the discount looks ahead.
        let commits = !classic && settings.action_rule == ActionRule::Sample;
        let epoch = step / if commits { (1.0 - discount).recip().round().min(100.0) as u32 } else { 1 };
        let rng = &mut stream(settings.seed, Purpose::Advice, [key.0, epoch.into()]);
        let votes = &Votes::new(ensemble, &episode.beliefs, classic || (learn && explore && rehearses && rng.random()));

        let stance = match standpoint.acquisition.feels_rewards {
            _ if classic => Stance::Classic,
            true if standpoint.unnamed => Stance::Optimistic,
            true => Stance::Neutral,
            false => Stance::Cautious,
        };
        let actor = Actor { settings, votes, actions: actions.len(), reward_range, stance };
        let allowed = ask.allowed.unwrap_or(&actions);
        let told = answers.get(&step).and_then(|said| said.actions().last()).filter(|told| allowed.contains(&told.0));
        let choice = match told {
            Some((action, _)) => actor.exploit(&[action]),
            None if explore => actor.explore(allowed, rng),
            None => actor.exploit(allowed),
        };
        let affordable = settings.budget.is_none_or(|budget| ask.spent < budget);
        let askable = ask.may_query && affordable && learn && !answers.contains_key(&step);
        let chance = || stream(settings.seed, Purpose::Query, [key.0, step.into()]).random();
        let query = askable.then(|| Situation { settings, votes, standpoint: &standpoint }.decide(chance())).flatten();
        Advice {
            action: choice.action,
            probability: choice.probability,
            exploratory: choice.exploratory,
            belief: likeliest(&votes.belief, LIKELIEST_SHOWN),
            query: query.filter(|&reason| reason != Reason::Hindsight),
            look_back: query == Some(Reason::Hindsight),
        }
    }

    /// An open episode in which every candidate has its beliefs.
    fn caught_up(&mut self, key: EpisodeKey) -> (Context<'_>, &Ensemble, &Episode) {
        let (context, ensemble, episode) = self.attend(key, true).expect("the episode is open");
        episode.catch_up(context, ensemble);
        (context, ensemble, episode)
    }

    fn standpoint(&self, spent: u64) -> Standpoint {
        let Snapshot { prior, inference, .. } = &self.now;
        Standpoint {
            acquisition: self.acquisition.clone(),
            next_question: self.questions.last().map(|question| question.information),
            steps: inference.history.steps,
            spent,
            age: (inference.age(), !inference.changes().is_empty()),
            regret: self.assessment.regret * (1.0 - prior.mean_model().discount()),
            unnamed: self.assessment.obstacles.contains(&Obstacle::UnnamedStates),
            price: self.query_cost,
            reward_range: self.reward_range,
        }
    }

    /// Takes the next of the questions that are ready for advice that [looks back](Advice::look_back).
    /// They were chosen by the last job, so the step may have been asked about since.
    pub fn next_question(&mut self) -> Option<Question> {
        self.questions.pop()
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
        let stale = ensemble.members.iter().any(|member| member.draw.seq < schedule.wanted);
        if schedule.is_working() || !(due || stale || schedule.outdated) {
            return None;
        }
        let replace_all = schedule.outdated || (stale && inference.history.reaches(schedule.wanted));
        self.schedule.begin(*head);
        let (missions, plain) = (self.missions.wanted(), std::mem::take(&mut self.plain_advice));
        let tasked = || missions.iter().enumerate().filter(|own| own.1.mission.task.is_some());
        let principal =
            tasked().next().map(|own| own.0).filter(|_| tasked().map(|own| own.1.uses).sum::<u64>() > 2 * plain);
        let settled = self.assessment.obstacles.is_empty();
        Some(Job { snapshot: self.now.clone(), replace_all, settled, missions, principal })
    }

    /// Takes a job's new candidates in.
    pub fn finish(&mut self, outcome: Outcome) {
        self.schedule.end(Some(outcome.inference.history.cursor));
        let counts = (outcome.ensemble.method == Method::Classic).then(|| outcome.inference.counts(&self.now.prior));
        self.now.ensemble.give_way_to(outcome.ensemble, counts.as_deref());
        for (mission, ensemble) in outcome.missions {
            self.missions.take_in(mission, ensemble, counts.as_deref());
        }
        (self.now.inference, self.assessment) = (outcome.inference, outcome.assessment);
        (self.acquisition, self.questions) = (Arc::new(outcome.acquisition), outcome.questions);
    }

    /// Gives up on the job that is out. The candidates stay, and the work is still due.
    pub fn abandon(&mut self) {
        self.schedule.end(None);
        self.schedule.outdated |=
            self.now.ensemble.members.len() != Ensemble::size(&self.now.prior, &self.now.settings);
    }

    /// Makes jobs due until every candidate reflects all the facts so far.
    pub fn refresh(&mut self) {
        self.schedule.wanted = self.schedule.last_lesson;
    }

    /// Whether the last [`Learner::refresh`] has been met.
    pub fn is_fresh(&self) -> bool {
        let Schedule { outdated, wanted, .. } = self.schedule;
        self.ready() && !outdated && self.now.ensemble.members.iter().all(|member| member.draw.seq >= wanted)
    }

    pub fn snapshot(&self) -> Snapshot {
        self.now.clone()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::of(&self.now.prior, &self.now.inference)
    }

    /// Every action's value at an open episode's present step. The learner must be [ready](Learner::ready).
    pub fn values(&mut self, key: EpisodeKey) -> Vec<ActionValue> {
        let actions = self.actions.clone();
        let (_, ensemble, episode) = self.caught_up(key);
        Votes::new(ensemble, &episode.beliefs, ensemble.method == Method::Classic).action_values(&actions)
    }

    pub fn candidates(&self) -> Vec<Standing> {
        let weighted = self.now.ensemble.weights().into_iter().zip(&self.now.ensemble.members);
        weighted
            .map(|(weight, m)| Standing {
                weight,
                value: m.value,
                vectors: m.plan.vectors(),
                drawn_at_step: m.draw.step,
            })
            .collect()
    }

    pub fn progress(&self) -> Progress {
        let (Assessment { value, regret, mut obstacles, .. }, inference) =
            (self.assessment.clone(), &self.now.inference);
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
        fixed + ensemble.bytes(true) + self.missions.bytes() + self.episodes.bytes(states)
    }
}
