//! Putting queries in the inbox.

use crate::domain::{Event, LoggedAdvice, QueryStatus, Summary, now};
use crate::learn::{Question, Reason};
use crate::service::actor::ActorState;

/// In a full inbox, the oldest query can be displaced once it has waited this share of `expires_after`.
const STALE: f64 = 1.0 / 60.0;

/// Returns `None` if the inbox has no room for another query. Otherwise it returns how many queries count against the
/// budget, leaving out one that the new query would displace.
pub(super) fn room(summary: &Summary) -> Option<u64> {
    let inbox = summary.setup.inbox;
    match summary.inbox.len().cmp(&(inbox.size as usize)) {
        std::cmp::Ordering::Less => Some(summary.spent()),
        std::cmp::Ordering::Equal if (now() - summary.inbox[0].since) as f64 > STALE * inbox.expires_after * 1e6 => {
            Some(summary.spent() - 1)
        }
        _ => None,
    }
}

/// Opens a query about the last record's step. In a full inbox, the oldest expires for it.
pub(super) fn open(state: &mut ActorState) {
    state.move_query(None, QueryStatus::Open);
    let Summary { inbox, setup, .. } = &state.ledger.summary;
    if inbox.len() > setup.inbox.size as usize {
        state.expire(inbox[0]);
    }
}

/// Opens a query about the best earlier step that has been neither asked about nor answered.
pub(super) async fn look_back(state: &mut ActorState) {
    while let Some(Question { episode, step, belief, .. }) = state.learner.next_question() {
        // The controller's step is recorded already, and must not fail just because a query could not be opened.
        let Ok(timestep) = state.read_timestep(episode, step).await else { return };
        if timestep.query.is_none() && timestep.answers.is_empty() {
            state.record(episode, step, Event::Query);
            let asked =
                LoggedAdvice { belief, reason: Some(Reason::Hindsight.code().into()), ..LoggedAdvice::default() };
            state.attach_advice(asked);
            return open(state);
        }
    }
}
