//! MEDUSA's loop: take in a fact, reweigh the candidates, advise, and hand out background work.

use std::sync::Arc;

use foldhash::HashMap;
use rand::RngExt;

use super::act::Actor;
use super::advice::{Advice, Ask, Progress, Standing};
use super::ask::{Asker, Situation, Step};
use super::candidate::Ensemble;
use super::episode::{Context, Episode, Warning};
use super::job::{Job, Outcome, Snapshot, Survey};
use super::knowledge::{Checkpoint, Knowledge};
use super::log::{Entry, EpisodeKey, Fact, LogError};
use super::opinion::{ActionValue, Opinions};
use super::prior::Prior;
use super::random::{Purpose, stream};
use super::regret::Regret;
use super::schedule::Schedule;
use super::settings::{ActionRule, Method, Settings, reward_scale};
use super::trail::Trail;
use crate::pomdp::Action;

/// Before this many steps, candidates that agree may just not have seen anything yet.
const FEWEST_STEPS: u64 = 200;
/// How far each new measure of regret moves the running one.
const REGRET_SHARE: f64 = 0.08;
const LIKELIEST_SHOWN: usize = 10;

/// One experiment's learner. Nothing that it does itself takes long: it hands out [`Job`]s instead.
pub struct Learner {
    now: Snapshot,
    actions: Vec<Action>,
    reward_range: f64,
    query_cost: f64,
    episodes: HashMap<EpisodeKey, Episode>,
    asker: Asker,
    unfamiliarity: Vec<f32>,
    regret: Regret,
    schedule: Schedule,
    /// The head of the job that is out.
    working: Option<u64>,
    drawn: u64,
    /// The last fact that bears on the posterior.
    last_lesson: u64,
    /// Every candidate must reflect the log up to here.
    wanted: u64,
    /// Set when the candidates no longer suit the settings.
    outdated: bool,
}

impl Learner {
    /// How many of an episode's last steps [`Learner::open`] wants.
    pub const TAIL: u32 = 4_096;

    /// `head` is the log's last sequence number. A cache that cannot be read is ignored.
    pub fn new(prior: Arc<Prior>, settings: Settings, head: u64, cache: Option<&[u8]>) -> Self {
        let cached = cache.and_then(Knowledge::from_cache);
        let cached = cached.filter(|known| known.history.cursor <= head && known.counts.len() == prior.counts().len());
        let knowledge = Arc::new(cached.unwrap_or_else(|| Knowledge::new(&prior, &settings)));
        Self {
            actions: prior.mean_model().spaces().actions.iter().collect(),
            reward_range: reward_scale(prior.mean_model()),
            query_cost: settings.query_cost(prior.mean_model()),
            now: Snapshot { prior, settings, knowledge, ensemble: Ensemble::default(), head },
            episodes: HashMap::default(),
            asker: Asker::default(),
            unfamiliarity: Vec::new(),
            regret: Regret::default(),
            schedule: Schedule::default(),
            working: None,
            drawn: 0,
            last_lesson: head,
            wanted: 0,
            outdated: true,
        }
    }

    /// Whether there are candidates to advise with. The first job brings them.
    pub fn ready(&self) -> bool {
        !self.now.ensemble.members.is_empty()
    }

    pub fn configure(&mut self, settings: Settings) {
        let old = &self.now.settings;
        if !self.now.knowledge.suits(&settings)
            || (old.candidates, old.planner) != (settings.candidates, settings.planner)
        {
            self.outdated = true;
            self.episodes.values_mut().for_each(|episode| episode.views.clear());
        }
        self.query_cost = settings.query_cost(self.now.prior.mean_model());
        self.now.settings = settings;
    }

    /// Takes in the log's next fact, whether or not its episode is open. A start opens its episode.
    pub fn observe(&mut self, entry: &Entry) -> Vec<Warning> {
        let Snapshot { prior, settings, ensemble, head, .. } = &mut self.now;
        *head = entry.seq;
        if let Fact::Start { .. } = entry.fact {
            let mut trail = Trail::new(entry.episode);
            trail.apply(entry, prior.mean_model().spaces());
            self.episodes.insert(entry.episode, Episode::new(trail));
            return Vec::new();
        }
        let episode = self.episodes.get_mut(&entry.episode);
        if episode.as_ref().is_none_or(|episode| episode.trail.learn) || matches!(entry.fact, Fact::Learn(_)) {
            self.schedule.note(&entry.fact);
            self.last_lesson = entry.seq;
            if let Fact::Answer { answer: Some(answer), .. } = &entry.fact {
                self.asker.backing.note(answer);
            }
        }
        episode.and_then(|episode| episode.observe(Context { prior, settings }, ensemble, entry)).into_iter().collect()
    }

    /// Notes that the log has grown by facts that [`Learner::observe`] did not see.
    pub fn skip_to(&mut self, head: u64) {
        (self.now.head, self.last_lesson, self.schedule.urgent) = (head, head, true);
    }

    /// Resumes an episode from the entries of its last [`Learner::TAIL`] steps.
    pub fn open(&mut self, entries: &[Entry]) -> Result<(), LogError> {
        let key = entries.first().ok_or_else(|| LogError("the episode has no entries".into()))?.episode;
        let mut trail = Trail::new(key);
        entries.iter().for_each(|entry| trail.apply(entry, self.now.prior.mean_model().spaces()));
        self.episodes.insert(key, Episode::new(trail));
        Ok(())
    }

    pub fn is_open(&self, episode: EpisodeKey) -> bool {
        self.episodes.contains_key(&episode)
    }

    pub fn close(&mut self, episode: EpisodeKey) {
        self.episodes.remove(&episode);
    }

    /// Advice for an open episode's present step. The learner must be [ready](Learner::ready).
    pub fn advise(&mut self, key: EpisodeKey, ask: &Ask) -> Advice {
        let price = self.query_cost();
        let Snapshot { prior, settings, ensemble, knowledge, .. } = &mut self.now;
        let episode = self.episodes.get_mut(&key).expect("the episode is open");
        episode.catch_up(Context { prior, settings }, ensemble);
        let opinions = &Opinions::new(ensemble, &episode.views);
        let (allowed, reward_range) = (ask.allowed.unwrap_or(&self.actions), self.reward_range);

        let curious =
            episode.trail.learn && settings.method == Method::Smoothed && settings.action_rule == ActionRule::Sample;
        let actor = Actor {
            prior,
            settings,
            opinions,
            unfamiliarity: curious.then_some(&self.unfamiliarity),
            reward_range,
            unanswered: episode.unanswered,
            last: episode.trail.taken.last().map(|last| (last.movement.action, episode.probed)),
            regret: if curious { self.regret } else { Regret::default() },
        };
        let choice = match episode.trail.explore {
            true => {
                actor.explore(allowed, stream(settings.seed, Purpose::Advice, [key.0, episode.step().into()]).random())
            }
            false => actor.exploit(allowed),
        };

        episode.probe = choice.exploratory.then_some(choice.action);

        let (Ask { steps, spent, .. }, regret) = (*ask, self.regret);
        let changed_at = knowledge.changes().last().map(|change| change.step);
        let step = Step { prior, opinions, arrival: episode.arrival(), action: choice.action, reward_range };
        let situation = Situation { settings, step, steps, spent, changed_at, regret, price };
        let affordable = settings.budget.is_none_or(|budget| spent < budget);
        let askable =
            ask.may_query && affordable && episode.trail.learn && !episode.trail.said.contains_key(&episode.step());
        Advice {
            action: choice.action,
            probability: choice.probability,
            exploratory: choice.exploratory,
            belief: opinions.likeliest(LIKELIEST_SHOWN),
            query: askable.then(|| self.asker.decide(&situation)).flatten(),
        }
    }

    /// Whether an answer changes the pending advice.
    pub fn revises(&self) -> bool {
        self.now.settings.method == Method::Smoothed
    }

    /// How many of the experiment's `steps` the newest candidates have yet to reflect.
    pub fn lag(&self, steps: u64) -> u64 {
        let history = &self.now.knowledge.history;
        if history.cursor >= self.last_lesson { 0 } else { steps.saturating_sub(history.steps) }
    }

    /// The work that is due, unless a job is out already.
    pub fn job(&mut self) -> Option<Job> {
        let Snapshot { prior, settings, knowledge, ensemble, head } = &self.now;
        let history = &knowledge.history;
        let since_change =
            history.steps - knowledge.changes().last().map_or(0, |change| change.step.min(history.steps));
        let answers = self.asker.backing.named.iter().sum::<f32>() as u64;
        let due = self.schedule.is_due(settings.method, prior.layout().states, since_change, answers);
        let stale = ensemble.members.iter().any(|member| member.seq < self.wanted);
        if self.working.is_some() || !(due || stale || self.outdated) {
            return None;
        }
        let replace_all = std::mem::take(&mut self.outdated) || (stale && history.reaches(self.wanted));
        (self.schedule, self.working) = (Schedule::default(), Some(*head));
        Some(Job { snapshot: self.now.clone(), drawn: self.drawn, replace_all, settled: self.has_learned_enough() })
    }

    /// Takes a job's new candidates in. They enter with the mean weight.
    pub fn finish(&mut self, outcome: Outcome) {
        let Snapshot { settings, knowledge, ensemble, .. } = &mut self.now;
        let behind = self.working.take().is_some_and(|head| outcome.knowledge.history.cursor < head);
        self.schedule.urgent |= behind;
        self.drawn += outcome.newcomers.len() as u64;
        if outcome.complete {
            let members: Vec<_> = outcome.newcomers.into_iter().map(|newcomer| newcomer.1).collect();
            *ensemble = Ensemble { ln_weights: vec![0.0; members.len()], members };
        } else {
            ensemble.normalise();
            for (at, newcomer) in outcome.newcomers {
                (ensemble.members[at], ensemble.ln_weights[at]) = (newcomer, 0.0);
            }
        }
        *knowledge = outcome.knowledge;
        if settings.method == Method::Classic {
            ensemble.ln_weights =
                ensemble.members.iter().map(|member| member.ln_density_ratio(&knowledge.counts)).collect();
        }
        ensemble.normalise();
        for (earlier, regret) in outcome.regrets.into_iter().enumerate() {
            self.regret.blend(regret, if outcome.complete { 1.0 / (earlier + 1) as f64 } else { REGRET_SHARE });
        }
        (self.unfamiliarity, self.asker.backing) = (outcome.unfamiliarity, outcome.backing);
    }

    /// Gives up on the job that is out. The candidates stay, and the work is still due.
    pub fn abandon(&mut self) {
        (self.working, self.schedule.urgent) = (None, true);
        self.outdated |= self.now.ensemble.members.len() != self.now.settings.candidates;
    }

    /// Makes jobs due until every candidate reflects all the facts so far.
    pub fn refresh(&mut self) {
        self.wanted = self.last_lesson;
    }

    /// Whether the last [`Learner::refresh`] has been met.
    pub fn is_fresh(&self) -> bool {
        self.ready() && !self.outdated && self.now.ensemble.members.iter().all(|member| member.seq >= self.wanted)
    }

    pub fn survey(&self) -> Survey {
        Survey(self.now.clone())
    }

    pub fn checkpoint(&self) -> Checkpoint {
        self.now.knowledge.checkpoint()
    }

    /// Every action's value at an open episode's present step. The learner must be [ready](Learner::ready).
    pub fn values(&mut self, key: EpisodeKey) -> Vec<ActionValue> {
        let Snapshot { prior, settings, ensemble, .. } = &mut self.now;
        let episode = self.episodes.get_mut(&key).expect("the episode is open");
        episode.catch_up(Context { prior, settings }, ensemble);
        Opinions::new(ensemble, &episode.views).action_values(&self.actions)
    }

    pub fn candidates(&self) -> Vec<Standing> {
        let weighted = self.now.ensemble.weights().into_iter().zip(&self.now.ensemble.members);
        weighted
            .map(|(weight, m)| Standing { weight, value: m.value, vectors: m.policy.len(), drawn_at_step: m.step })
            .collect()
    }

    fn has_learned_enough(&self) -> bool {
        let taught = self.now.knowledge.history.steps >= FEWEST_STEPS || self.now.prior.dirichlets().is_empty();
        self.ready() && taught && self.regret.excess() <= 0.0
    }

    pub fn progress(&self) -> Progress {
        Progress {
            value: self.candidates().iter().map(|standing| standing.weight * standing.value).sum(),
            regret: self.regret.per_step() / (1.0 - self.now.prior.mean_model().discount()),
            enough: self.has_learned_enough(),
            changes: self.now.knowledge.changes().to_vec(),
        }
    }

    /// The price of one query, in reward units.
    pub fn query_cost(&self) -> f64 {
        self.query_cost
    }
}
