//! What the oracle says: answers, corrections, refusals and retractions.

use std::sync::Arc;

use super::advice::{self, Advised};
use crate::domain::{DEFAULT_SOURCE, Event, LoggedAdvice, QueryStatus, Summary, Timestep};
use crate::learn::Answer;
use crate::service::actor::{ActorState, Command, Needs};
use crate::service::{Error, Experiment, Result, limits};

/// What a source says of one step's state.
#[derive(Clone, Debug)]
pub enum OracleReply {
    Answer(Answer),
    /// It cannot tell, and takes back whatever it said before.
    Decline,
    /// It takes back its answer or its refusal. With no source named, all answers for the step are taken back.
    Retract,
}

impl Experiment {
    /// Returns the episode's pending advice. Repeating an answer changes nothing, and gets its warnings again.
    pub async fn answer(
        self: &Arc<Self>,
        episode: String,
        step: u32,
        source: Option<String>,
        reply: OracleReply,
    ) -> Result<Advised> {
        self.call(AnswerQuery { episode, step, source, reply }).await
    }
}

struct AnswerQuery {
    episode: String,
    step: u32,
    source: Option<String>,
    reply: OracleReply,
}

impl Command for AnswerQuery {
    type Reply = Advised;
    const NEEDS: Needs = Needs::CandidatesIfAny;

    async fn run(&self, state: &mut ActorState) -> Result<Advised> {
        let (key, step) = (state.require(&self.episode).await?, self.step);
        if step > state.episode(key).latest.step {
            return Err(Error::out_of_turn(state.episode(key), format!("the episode has not reached step {step}")));
        }
        state.open(key).await?;
        state.expire_queries();
        let timestep = state.timestep(key, step).await?;
        let changes = self.changes(&timestep)?;
        let retracted = changes.iter().filter(|change| change.1.is_none()).count();
        let status = self.status(&timestep, timestep.answers.len() > retracted, &state.ledger.summary);
        let (changed, mut warnings) = (!changes.is_empty(), Vec::new());
        for (source, answer) in changes {
            let is_retraction = answer.is_none();
            let codes = advice::codes(state.record(key, step, Event::Answer { source, answer }));
            if !is_retraction && !codes.is_empty() {
                state.attach_advice(LoggedAdvice { warnings: codes.clone(), ..LoggedAdvice::default() });
            }
            warnings.extend(codes);
        }
        if let Some(status) = status.filter(|_| status != timestep.query) {
            if !changed {
                state.record(key, step, Event::Query);
            }
            state.move_query(timestep.query, status);
        }
        if changed && state.learner.revises() && state.learner.ready() {
            advice::revise(state, key);
        }
        state.episodes.check_later(key);
        let mut advised = advice::pending(state, key).await?;
        if changed {
            advised.given.warnings = warnings;
        } else if let OracleReply::Answer(_) = self.reply {
            // This is a repeat, and the first reply may have been lost.
            advised.given.warnings = timestep.answer_warnings.get(self.source()).cloned().unwrap_or_default();
        }
        Ok(advised)
    }
}

impl AnswerQuery {
    fn source(&self) -> &str {
        self.source.as_deref().unwrap_or(DEFAULT_SOURCE)
    }

    /// Each source whose answer changes, with its new answer, or `None` for a retraction.
    fn changes(&self, timestep: &Timestep) -> Result<Vec<(String, Option<Answer>)>> {
        let source = self.source();
        let said = timestep.answers.get(source);
        Ok(match &self.reply {
            OracleReply::Answer(answer) if said == Some(answer) => Vec::new(),
            OracleReply::Answer(_) if said.is_none() && timestep.answers.len() >= limits::SOURCES => {
                return Err(Error::conflict(limits::too_many_sources()));
            }
            OracleReply::Answer(answer) => vec![(source.into(), Some(answer.clone()))],
            OracleReply::Retract if self.source.is_none() => {
                timestep.answers.keys().map(|name| (name.clone(), None)).collect()
            }
            OracleReply::Decline | OracleReply::Retract => said.map(|_| (source.into(), None)).into_iter().collect(),
        })
    }

    /// The status of the step's query afterwards.
    fn status(&self, timestep: &Timestep, answers_remain: bool, summary: &Summary) -> Option<QueryStatus> {
        use QueryStatus::{Answered, Declined, Expired, Open};
        // An undone answer goes back in the inbox even if another query has taken its place.
        let fits = summary.inbox.len() < summary.setup.inbox.size as usize + limits::INBOX_SIZE as usize;
        match (&self.reply, timestep.query) {
            (OracleReply::Answer(_), status) => summary.once_answered(status),
            (_, status) if answers_remain => status,
            (OracleReply::Decline, Some(Open | Answered)) => Some(Declined),
            (OracleReply::Retract, Some(Answered)) => Some(if fits { Open } else { Expired }),
            (OracleReply::Retract, Some(Declined)) if fits && summary.has_budget() => Some(Open),
            (_, status) => status,
        }
    }
}
