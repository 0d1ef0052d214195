//! The control loop: starting episodes, taking reports, and giving advice.

use std::sync::Arc;

use super::experiment::Command;
use super::run::Run;
use super::{Episode, Error, Experiment, Result, limits};
use crate::learn::{Answer, Ask, EpisodeKey, Warning};
use crate::store::{Event, Given, QueryStatus, Report, Start, now};

/// The source of a state that a controller reports along with its step.
const CONTROLLER: &str = "controller";

/// Advice for one step of an episode.
#[derive(Clone, Debug)]
pub struct Advised {
    pub episode: String,
    pub step: u32,
    pub given: Given,
}

impl Experiment {
    /// A repeat, known by its id or its request's key, gets the first reply again.
    pub async fn start(self: &Arc<Self>, id: Option<String>, key: Option<String>, start: Start) -> Result<Advised> {
        self.call(StartEpisode { id, request_key: key, start }).await
    }

    /// A repeat gets the first reply again.
    pub async fn report(self: &Arc<Self>, episode: String, step: u32, report: Report) -> Result<Advised> {
        self.call(ReportStep { episode, step, report }).await
    }

    pub async fn pending_advice(self: &Arc<Self>, episode: String) -> Result<Advised> {
        self.call(PendingAdvice(episode)).await
    }

    /// Takes an episode out of the posterior, or puts it back.
    pub async fn set_learn(self: &Arc<Self>, episode: String, learn: bool) -> Result<Episode> {
        self.call(SetLearn { episode, learn }).await
    }
}

struct StartEpisode {
    id: Option<String>,
    request_key: Option<String>,
    start: Start,
}

impl Command for StartEpisode {
    type Reply = Advised;

    async fn run(&self, run: &mut Run) -> Result<Advised> {
        if let Some(key) = self.begun_before(run).await? {
            return run.first_advice(key, 0).await;
        }
        if run.episodes.len() >= limits::ACTIVE_EPISODES {
            return Err(Error::Busy(format!(
                "{} episodes are in use at once, which is the limit",
                limits::ACTIVE_EPISODES
            )));
        }
        let id = match &self.id {
            Some(id) => id.clone(),
            None => run.unused_id().await?,
        };
        run.expire_queries();
        let key = run.ledger.next_episode();
        let warnings =
            run.record(key, 0, Event::Start { id, request_key: self.request_key.clone(), start: self.start.clone() });
        Ok(run.advise(key, key.0, warnings))
    }
}

impl StartEpisode {
    /// The episode that an earlier copy of this call started.
    async fn begun_before(&self, run: &mut Run) -> Result<Option<EpisodeKey>> {
        if let Some(request_key) = &self.request_key
            && let Some(id) = run.started_by(request_key).await?
        {
            let key = run.require(&id).await?;
            let same = run.episode(key).start == self.start && self.id.as_ref().is_none_or(|wanted| *wanted == id);
            return if same { Ok(Some(key)) } else { Err(Error::key_reused()) };
        }
        let Some(id) = &self.id else { return Ok(None) };
        match run.find(id).await? {
            Some(key) if run.episode(key).start != self.start => {
                Err(run.out_of_turn(key, format!("the episode {id:?} was started before, with another body")))
            }
            found => Ok(found),
        }
    }
}

struct ReportStep {
    episode: String,
    step: u32,
    report: Report,
}

impl Command for ReportStep {
    type Reply = Advised;

    async fn run(&self, run: &mut Run) -> Result<Advised> {
        let (key, step) = (run.require(&self.episode).await?, self.step);
        let now = &run.episode(key).now;
        if step < now.step {
            if run.moment(key, step + 1).await?.arrival.as_ref() != Some(&self.report) {
                return Err(run.out_of_turn(key, format!("step {step} was reported before, with another body")));
            }
            return run.first_advice(key, step + 1).await;
        }
        if step > now.step || now.is_done() {
            return Err(run.out_of_turn(key, format!("step {step} is out of turn")));
        }
        let episode_reward = now.reward + self.report.reward.unwrap_or_default();
        run.open(key).await?;
        run.expire_queries();
        let mut warnings = run.record(key, step + 1, Event::Step { report: self.report.clone(), episode_reward });
        let seq = run.ledger.standing.head;
        if let Some(state) = self.report.scene.state {
            let answer = Some(Answer { states: vec![state], reliability: Some(1.0) });
            warnings.extend(run.record(key, step + 1, Event::Answer { source: CONTROLLER.into(), answer }));
        }
        if self.report.done {
            run.ending.push(key);
        }
        Ok(run.advise(key, seq, warnings))
    }
}

struct PendingAdvice(String);

impl Command for PendingAdvice {
    type Reply = Advised;

    async fn run(&self, run: &mut Run) -> Result<Advised> {
        let key = run.require(&self.0).await?;
        run.pending_advice(key).await
    }
}

struct SetLearn {
    episode: String,
    learn: bool,
}

impl Command for SetLearn {
    type Reply = Episode;

    async fn run(&self, run: &mut Run) -> Result<Episode> {
        let key = run.require(&self.episode).await?;
        if run.episode(key).learn != self.learn {
            run.record(key, 0, Event::Learn(self.learn));
        }
        Ok(run.episode(key).clone())
    }
}

impl Run {
    /// Asks the learner about the episode's latest step, and puts the advice in the pending record `seq`.
    fn advise(&mut self, key: EpisodeKey, seq: u64, warnings: Vec<Warning>) -> Advised {
        let (episode, standing) = (self.episodes.get_mut(key).expect("it is in memory"), &self.ledger.standing);
        let (now, steps) = (&episode.now, standing.totals.steps);
        let arrived_just_now = self.ledger.pending.last().is_some_and(|last| !matches!(last.event, Event::Advice));
        let has_room = standing.has_budget() && standing.inbox.len() < standing.setup.inbox.size as usize;
        let may_query = arrived_just_now && episode.learn && now.answers.is_empty() && has_room;
        let allowed = now.scene().and_then(|scene| scene.allowed.as_deref());
        let advice = self.learner.advise(key, &Ask { allowed, may_query, steps, spent: standing.spent() });
        let given = Given {
            action: (!now.is_done()).then_some((advice.action, advice.probability)),
            exploratory: advice.exploratory && !now.is_done(),
            belief: advice.belief,
            lag: self.learner.lag(steps),
            reason: advice.query.filter(|_| may_query).map(|reason| reason.code().into()),
            warnings: codes(warnings),
        };
        episode.now.annotate(self.ledger.advise(seq, given.clone()));
        let advised = Advised { episode: episode.id.clone(), step: episode.now.step, given };
        if advised.given.reason.is_some() {
            self.move_query(None, QueryStatus::Open);
        }
        advised
    }

    /// Replaces the advice for the latest step of an episode that the learner has open.
    pub(super) fn revise(&mut self, key: EpisodeKey) {
        self.record(key, self.episode(key).now.step, Event::Advice);
        self.advise(key, self.ledger.standing.head, Vec::new());
    }

    /// The latest advice, which shows its query only while that is open.
    pub(super) async fn pending_advice(&mut self, key: EpisodeKey) -> Result<Advised> {
        if self.episode(key).now.advice().is_none() {
            // The episode was imported.
            self.open(key).await?;
            self.revise(key);
        }
        let Episode { id, now: moment, .. } = self.episode(key);
        let status = moment.query.map(|logged| self.ledger.standing.status(key, moment.step, logged, now()));
        let reason = moment.reason().filter(|_| status == Some(QueryStatus::Open)).map(String::from);
        let given = Given { reason, ..moment.advice().cloned().unwrap_or_default() };
        Ok(Advised { episode: id.clone(), step: moment.step, given })
    }

    /// The reply to the call that led to this step.
    async fn first_advice(&mut self, key: EpisodeKey, step: u32) -> Result<Advised> {
        match self.moment(key, step).await?.first_advice {
            Some(given) => Ok(Advised { episode: self.episode(key).id.clone(), step, given }),
            None if step == self.episode(key).now.step => self.pending_advice(key).await,
            None => Err(self.out_of_turn(key, format!("the episode was imported beyond step {step}"))),
        }
    }

    pub(super) fn out_of_turn(&self, key: EpisodeKey, cause: String) -> Error {
        let now = &self.episode(key).now;
        if now.is_done() {
            return Error::conflict(format!("{cause}; the episode ended with the report of step {}", now.step - 1));
        }
        Error::Conflict {
            message: format!("{cause}; the step expected is {}", now.step),
            expected_step: Some(now.step),
        }
    }

    /// The id of the episode that a call with this key started.
    async fn started_by(&mut self, wanted: &str) -> Result<Option<String>> {
        let pending = self.ledger.pending.iter().find_map(|record| match &record.event {
            Event::Start { id, request_key: Some(key), .. } if key == wanted => Some(id.clone()),
            _ => None,
        });
        if pending.is_some() { Ok(pending) } else { Ok(self.history().started_by(wanted).await?) }
    }

    /// The episode's number, unless a user has taken that for an id. Being no random draw, it is
    /// the same when a lockstep run is repeated.
    async fn unused_id(&mut self) -> Result<String> {
        let number = self.ledger.standing.totals.episodes + 1;
        let (mut id, mut tries) = (number.to_string(), 1);
        while self.find(&id).await?.is_some() {
            tries += 1;
            id = format!("{number}-{tries}");
        }
        Ok(id)
    }
}

pub(super) fn codes(warnings: Vec<Warning>) -> Vec<String> {
    warnings.into_iter().map(|warning| warning.code().into()).collect()
}
