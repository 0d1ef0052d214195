//! What the oracle says: answers, corrections, refusals and retractions.

use std::sync::Arc;

use super::advice::{self, Advised};
use crate::domain::{DEFAULT_SOURCE, Event, QueryStatus, Summary, Timestep};
use crate::learn::{Answer, Warning};
use crate::service::actor::{ActorState, Command, Needs};
use crate::service::{Error, Experiment, Result, limits};

/// What a source says of one step's state.
#[derive(Clone, Debug)]
pub enum OracleReply {
    Answer(Answer),
    /// It cannot tell, and takes back whatever it said before.
    Decline,
    /// It takes back its answer, or its refusal. With no source named, all do.
    Retract,
}

impl Experiment {
    /// Returns the episode's pending advice. Saying the same again changes nothing.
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
            warnings.extend(state.record(key, step, Event::Answer { source, answer }));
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
        let gives_action = matches!(&self.reply, OracleReply::Answer(answer) if answer.action.is_some());
        if changed {
            advised.given.warnings = advice::codes(warnings);
        } else if gives_action && state.experiment.prior.guessed_rewards().is_empty() {
            // The first reply may have been lost.
            advised.given.warnings = advice::codes(vec![Warning::RewardsNotLearned]);
        }
        Ok(advised)
    }
}

impl AnswerQuery {
    /// Each source whose word changes, with its new word.
    fn changes(&self, timestep: &Timestep) -> Result<Vec<(String, Option<Answer>)>> {
        let source = self.source.as_deref().unwrap_or(DEFAULT_SOURCE);
        let said = timestep.answers.get(source);
        Ok(match &self.reply {
            OracleReply::Answer(answer) if said == Some(answer) => Vec::new(),
            OracleReply::Answer(_) if said.is_none() && timestep.answers.len() >= limits::SOURCES => {
                return Err(Error::conflict(format!("at most {} sources may answer for one step", limits::SOURCES)));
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
