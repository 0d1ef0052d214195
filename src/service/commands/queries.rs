//! Putting queries in the inbox.

use crate::domain::{Event, LoggedAdvice, QueryStatus, Summary, Timestep, now};
use crate::learn::{Question, Reason, Span};
use crate::service::actor::ActorState;

/// In a full inbox, a query gives its place to a new one after this share of its time.
const STALE: f64 = 1.0 / 60.0;

/// If there is room for another query, how many count as spent. One that it would displace does not.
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
        let oldest = inbox[0];
        state.record(oldest.episode, oldest.step, Event::Query);
        state.move_query(Some(QueryStatus::Open), QueryStatus::Expired);
    }
}

/// Opens a query about the best earlier step that has been neither asked about nor answered.
pub(super) async fn look_back(state: &mut ActorState) {
    while let Some(Question { episode, step, belief, .. }) = state.learner.next_question() {
        // The step that brought this about is recorded already, and must not fail for a query's sake.
        let Ok(stored) = state.history().within(&[Span { episode, steps: step..=step }]).await else { return };
        let pending = state.ledger.pending.iter().filter(|record| (record.episode, record.step) == (episode, step));
        let untouched = |timestep: &Timestep| timestep.query.is_none() && timestep.answers.is_empty();
        if Timestep::gather(stored.iter().chain(pending)).values().all(untouched) {
            state.record(episode, step, Event::Query);
            let asked =
                LoggedAdvice { belief, reason: Some(Reason::Hindsight.code().into()), ..LoggedAdvice::default() };
            state.ledger.advise(state.ledger.summary.head, asked);
            return open(state);
        }
    }
}
