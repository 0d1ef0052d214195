//! What the oracle says: answers, corrections, refusals and retractions.

use std::sync::Arc;

use super::control::codes;
use super::episode::DEFAULT_SOURCE;
use super::experiment::Command;
use super::run::Run;
use super::{Advised, Error, Experiment, Moment, Result, limits};
use crate::learn::Answer;
use crate::store::{Event, QueryStatus, Standing, now};

/// What a source says of one step's state.
#[derive(Clone, Debug)]
pub enum Verdict {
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
        verdict: Verdict,
    ) -> Result<Advised> {
        self.call(Testimony { episode, step, source, verdict }).await
    }
}

struct Testimony {
    episode: String,
    step: u32,
    source: Option<String>,
    verdict: Verdict,
}

impl Command for Testimony {
    type Reply = Advised;

    async fn run(&self, run: &mut Run) -> Result<Advised> {
        let (key, step) = (run.require(&self.episode).await?, self.step);
        if step > run.episode(key).now.step {
            return Err(run.out_of_turn(key, format!("the episode has not reached step {step}")));
        }
        run.open(key).await?;
        run.expire_queries();
        let moment = run.moment(key, step).await?;
        let changes = self.changes(&moment)?;
        let retracted = changes.iter().filter(|change| change.1.is_none()).count();
        let status = self.status(&moment, moment.answers.len() > retracted, &run.ledger.standing);
        let (changed, mut warnings) = (!changes.is_empty(), Vec::new());
        for (source, answer) in changes {
            warnings.extend(run.record(key, step, Event::Answer { source, answer }));
        }
        if let Some(status) = status.filter(|_| status != moment.query) {
            if !changed {
                run.record(key, step, Event::Query);
            }
            run.move_query(moment.query, status);
        }
        if changed && run.learner.revises() {
            run.revise(key);
        }
        run.ending.push(key);
        let mut advised = run.pending_advice(key).await?;
        if changed {
            advised.given.warnings = codes(warnings);
        }
        Ok(advised)
    }
}

impl Testimony {
    /// Each source whose word changes, with its new word.
    fn changes(&self, moment: &Moment) -> Result<Vec<(String, Option<Answer>)>> {
        let source = self.source.as_deref().unwrap_or(DEFAULT_SOURCE);
        let said = moment.answers.get(source);
        Ok(match &self.verdict {
            Verdict::Answer(answer) if said == Some(answer) => Vec::new(),
            Verdict::Answer(_) if said.is_none() && moment.answers.len() >= limits::SOURCES => {
                return Err(Error::conflict(format!("at most {} sources may answer for one step", limits::SOURCES)));
            }
            Verdict::Answer(answer) => vec![(source.into(), Some(answer.clone()))],
            Verdict::Retract if self.source.is_none() => {
                moment.answers.keys().map(|name| (name.clone(), None)).collect()
            }
            Verdict::Decline | Verdict::Retract => said.map(|_| (source.into(), None)).into_iter().collect(),
        })
    }

    /// The status of the step's query afterwards.
    fn status(&self, moment: &Moment, answers_remain: bool, standing: &Standing) -> Option<QueryStatus> {
        use QueryStatus::{Answered, Declined, Expired, Open};
        // An undone answer goes back in the inbox even if another query has taken its place.
        let fits = standing.inbox.len() < standing.setup.inbox.size as usize + limits::INBOX_SIZE as usize;
        match (&self.verdict, moment.query) {
            (Verdict::Answer(_), status) => standing.once_answered(status),
            (_, status) if answers_remain => status,
            (Verdict::Decline, Some(Open | Answered)) => Some(Declined),
            (Verdict::Retract, Some(Answered)) => Some(if fits { Open } else { Expired }),
            (Verdict::Retract, Some(Declined)) if fits && standing.has_budget() => Some(Open),
            (_, status) => status,
        }
    }
}

impl Run {
    /// Gives the places and the budget of queries that have waited too long back.
    pub(super) fn expire_queries(&mut self) {
        loop {
            let standing = &self.ledger.standing;
            let Some(&query) = standing.inbox.iter().find(|query| standing.has_expired(query, now())) else { return };
            self.record(query.episode, query.step, Event::Query);
            self.move_query(Some(QueryStatus::Open), QueryStatus::Expired);
        }
    }
}
