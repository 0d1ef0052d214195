//! Giving advice, revising it, and giving it again.

use super::queries;
use crate::domain::{Episode, Event, LoggedAdvice, QueryStatus, now};
use crate::learn::{Ask, EpisodeKey, Warning};
use crate::service::actor::ActorState;
use crate::service::{Error, Result};

/// Advice for one step of an episode.
#[derive(Clone, Debug)]
pub struct Advised {
    pub episode: String,
    pub step: u32,
    pub given: LoggedAdvice,
}

/// Advises on arriving at a step, whose pending record is `seq`, and opens any query that the learner has.
pub(super) async fn give(state: &mut ActorState, key: EpisodeKey, seq: u64, warnings: Vec<Warning>) -> Advised {
    let spent = queries::room(&state.ledger.summary);
    let (advised, look_back) = consult(state, key, seq, spent, warnings);
    if advised.given.reason.is_some() {
        queries::open(state);
    } else if look_back {
        queries::look_back(state).await;
    }
    advised
}

/// Gets the learner's advice for the episode's latest step, and puts it in the pending record `seq`. `spent` is the
/// number of queries that count against the budget, or `None` if no query may be asked. Also returns whether the
/// learner wants to ask about an earlier step.
fn consult(
    state: &mut ActorState,
    key: EpisodeKey,
    seq: u64,
    spent: Option<u64>,
    warnings: Vec<Warning>,
) -> (Advised, bool) {
    let (episode, summary) = (state.episodes.get_mut(key).expect("it is in memory"), &state.ledger.summary);
    let (latest, steps) = (&episode.latest, summary.totals.steps);
    let may_query = spent.is_some() && episode.learn && latest.answers.is_empty();
    let allowed = latest.info().and_then(|info| info.allowed.as_deref());
    let advice = state.learner.advise(key, &Ask { allowed, may_query, spent: spent.unwrap_or_default() });
    let given = LoggedAdvice {
        action: (!latest.is_done()).then_some((advice.action, advice.probability)),
        exploratory: advice.exploratory && !latest.is_done(),
        belief: advice.belief,
        lag: state.learner.lag(steps),
        reason: advice.query.map(|reason| reason.code().into()),
        warnings: codes(warnings),
    };
    episode.latest.annotate(state.ledger.advise(seq, given.clone()));
    (Advised { episode: episode.id.clone(), step: episode.latest.step, given }, advice.look_back)
}

/// Replaces the advice for the latest step of an episode that the learner has open.
pub(super) fn revise(state: &mut ActorState, key: EpisodeKey) {
    state.record(key, state.episode(key).latest.step, Event::Advice);
    consult(state, key, state.ledger.summary.head, None, Vec::new());
}

/// The latest advice, which shows its query only while that is open.
pub(super) async fn pending(state: &mut ActorState, key: EpisodeKey) -> Result<Advised> {
    if state.episode(key).latest.advice().is_none() {
        // The episode was imported.
        state.check_ready()?;
        state.open(key).await?;
        revise(state, key);
    }
    let Episode { id, latest: timestep, .. } = state.episode(key);
    let status = timestep.query.map(|logged| state.ledger.summary.status(key, timestep.step, logged, now()));
    let reason = timestep.reason().filter(|_| status == Some(QueryStatus::Open)).map(String::from);
    let mut given = LoggedAdvice { reason, ..timestep.advice().cloned().unwrap_or_default() };
    // An import may have ended the episode since.
    given.action.take_if(|_| timestep.is_done());
    Ok(Advised { episode: id.clone(), step: timestep.step, given })
}

/// The reply that the call leading to this step got, for a repeat of that call.
pub(super) async fn first(state: &mut ActorState, key: EpisodeKey, step: u32) -> Result<Advised> {
    match state.timestep(key, step).await?.first_advice {
        Some(given) => Ok(Advised { episode: state.episode(key).id.clone(), step, given }),
        None if step == state.episode(key).latest.step => pending(state, key).await,
        None => Err(Error::out_of_turn(state.episode(key), format!("the episode was imported beyond step {step}"))),
    }
}

pub(super) fn codes(warnings: Vec<Warning>) -> Vec<String> {
    warnings.into_iter().map(|warning| warning.code().into()).collect()
}
