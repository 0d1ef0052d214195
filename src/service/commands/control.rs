//! The control loop: starting episodes, taking reports, and excluding episodes.

use std::sync::Arc;

use super::advice::{self, Advised};
use crate::domain::{Episode, Event, Report, Start};
use crate::learn::{Answer, EpisodeKey};
use crate::service::actor::{ActorState, Command, Needs};
use crate::service::{Error, Experiment, Result, limits};

/// The source of a state that a controller reports along with its step.
const CONTROLLER: &str = "controller";

impl Experiment {
    /// Starts an episode. A repeat, recognised by its id or its Idempotency-Key, gets the first reply again.
    pub async fn start(self: &Arc<Self>, id: Option<String>, key: Option<String>, start: Start) -> Result<Advised> {
        self.call(StartEpisode { id, request_key: key, start }).await
    }

    /// Takes the report of a step. A repeat gets the first reply again.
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

    async fn run(&self, state: &mut ActorState) -> Result<Advised> {
        if let Some(key) = self.begun_before(state).await? {
            return advice::first(state, key, 0).await;
        }
        if state.episodes.len() >= limits::ACTIVE_EPISODES {
            return Err(Error::Busy(format!(
                "{} episodes are in use at once, which is the limit",
                limits::ACTIVE_EPISODES
            )));
        }
        let id = match &self.id {
            Some(id) => id.clone(),
            None => unused_id(state).await?,
        };
        state.expire_queries();
        let key = state.ledger.next_episode();
        let warnings =
            state.record(key, 0, Event::Start { id, request_key: self.request_key.clone(), start: self.start.clone() });
        Ok(advice::give(state, key, key.0, warnings).await)
    }
}

impl StartEpisode {
    /// The episode that an earlier copy of this call started.
    async fn begun_before(&self, state: &mut ActorState) -> Result<Option<EpisodeKey>> {
        if let Some(request_key) = &self.request_key
            && let Some(id) = started_by(state, request_key).await?
        {
            let key = state.require(&id).await?;
            let same = state.episode(key).start == self.start && self.id.as_ref().is_none_or(|wanted| *wanted == id);
            return if same { Ok(Some(key)) } else { Err(Error::key_reused()) };
        }
        let Some(id) = &self.id else { return Ok(None) };
        match state.find(id).await? {
            Some(key) if state.episode(key).start != self.start => Err(Error::out_of_turn(
                state.episode(key),
                format!("the episode {id:?} was started before, with another body"),
            )),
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

    async fn run(&self, state: &mut ActorState) -> Result<Advised> {
        let (key, step) = (state.require(&self.episode).await?, self.step);
        let latest = &state.episode(key).latest;
        if step < latest.step {
            if state.timestep(key, step + 1).await?.arrival.as_ref() != Some(&self.report) {
                return Err(Error::out_of_turn(
                    state.episode(key),
                    format!("step {step} was reported before, with another body"),
                ));
            }
            return advice::first(state, key, step + 1).await;
        }
        if step > latest.step || latest.is_done() {
            return Err(Error::out_of_turn(state.episode(key), format!("step {step} is out of turn")));
        }
        let episode_reward = latest.reward + self.report.reward.unwrap_or_default();
        state.open(key).await?;
        state.expire_queries();
        let mut warnings = state.record(key, step + 1, Event::Step { report: self.report.clone(), episode_reward });
        let seq = state.ledger.summary.head;
        if let Some(known) = self.report.info.state {
            let answer = Some(Answer::sure(known));
            warnings.extend(state.record(key, step + 1, Event::Answer { source: CONTROLLER.into(), answer }));
        }
        if self.report.done {
            state.episodes.check_later(key);
        }
        Ok(advice::give(state, key, seq, warnings).await)
    }
}

struct PendingAdvice(String);

impl Command for PendingAdvice {
    type Reply = Advised;

    async fn run(&self, state: &mut ActorState) -> Result<Advised> {
        let key = state.require(&self.0).await?;
        advice::pending(state, key).await
    }
}

struct SetLearn {
    episode: String,
    learn: bool,
}

impl Command for SetLearn {
    type Reply = Episode;
    const NEEDS: Needs = Needs::Nothing;

    async fn run(&self, state: &mut ActorState) -> Result<Episode> {
        let key = state.require(&self.episode).await?;
        if state.episode(key).learn != self.learn {
            state.record(key, 0, Event::Learn(self.learn));
        }
        Ok(state.episode(key).clone())
    }
}

/// The id of the episode that a call with this key started.
async fn started_by(state: &mut ActorState, wanted: &str) -> Result<Option<String>> {
    let pending = state.ledger.pending.iter().find_map(|record| match &record.event {
        Event::Start { id, request_key: Some(key), .. } if key == wanted => Some(id.clone()),
        _ => None,
    });
    if pending.is_some() { Ok(pending) } else { Ok(state.history().started_by(wanted).await?) }
}

/// A default id: the episode's number, with a suffix if a user has taken that for an id. It is not random, so that a
/// lockstep run repeats exactly.
async fn unused_id(state: &mut ActorState) -> Result<String> {
    let number = state.ledger.summary.totals.episodes + 1;
    let (mut id, mut tries) = (number.to_string(), 1);
    while state.find(&id).await?.is_some() {
        tries += 1;
        id = format!("{number}-{tries}");
    }
    Ok(id)
}
