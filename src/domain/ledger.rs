//! Making an experiment's next records, and keeping its totals and its inbox up to date.

use super::{Event, LoggedAdvice, OpenQuery, QueryStatus, Record, Summary, now};
use crate::learn::EpisodeKey;

/// An experiment's summary, and the records that it reflects but that are not yet committed.
pub struct Ledger {
    pub summary: Summary,
    pub pending: Vec<Record>,
}

impl Ledger {
    pub fn new(summary: Summary) -> Self {
        Self { summary, pending: Vec::new() }
    }

    /// The last sequence number that is in the store.
    pub fn committed(&self) -> u64 {
        self.summary.head - self.pending.len() as u64
    }

    /// The key of an episode that the next record starts.
    pub fn next_episode(&self) -> EpisodeKey {
        EpisodeKey(self.summary.head + 1)
    }

    pub fn write(&mut self, episode: EpisodeKey, step: u32, event: Event) -> &Record {
        let mut totals = self.summary.totals;
        let ended_with = match &event {
            Event::Start { .. } => {
                totals.episodes += 1;
                None
            }
            Event::Step { report, episode_reward } => {
                totals.steps += 1;
                totals.reward += report.reward.unwrap_or_default();
                report.done.then_some(episode_reward)
            }
            Event::Amendment { amendment, episode_reward } => amendment.done.then_some(episode_reward),
            _ => None,
        };
        if let Some(episode_reward) = ended_with {
            totals.finished += 1;
            totals.finished_reward += episode_reward;
        }
        let seq = self.summary.head + 1;
        let record = Record { seq, episode, step, at: now(), event, advice: None, query: None, totals };
        self.summary.follow(&record);
        self.pending.push_mut(record)
    }

    /// Adds a correction of a stored episode's reward to the totals, which the next record then carries.
    pub fn add_reward(&mut self, change: f64, is_finished: bool) {
        self.summary.totals.reward += change;
        self.summary.totals.finished_reward += if is_finished { change } else { 0.0 };
    }

    /// Adds advice to the pending record with this sequence number.
    pub fn advise(&mut self, seq: u64, advice: LoggedAdvice) -> &Record {
        let index = (seq - self.committed() - 1) as usize;
        self.pending[index].advice = Some(advice);
        &self.pending[index]
    }

    /// Makes the last record change the status of its step's query.
    pub fn move_query(&mut self, from: Option<QueryStatus>, to: QueryStatus) -> &Record {
        let price = self.summary.price();
        let record = self.pending.last_mut().expect("a record was just written");
        let Summary { inbox, totals, .. } = &mut self.summary;
        inbox.retain(|query| (query.episode, query.step) != (record.episode, record.step));
        if from == Some(QueryStatus::Answered) {
            totals.answered -= 1;
            totals.paid = if totals.answered == 0 { 0.0 } else { (totals.paid - price).max(0.0) };
        }
        match to {
            QueryStatus::Open => inbox.push(OpenQuery { episode: record.episode, step: record.step, since: record.at }),
            QueryStatus::Answered => {
                totals.answered += 1;
                totals.paid += price;
            }
            QueryStatus::Declined | QueryStatus::Expired => {}
        }
        record.query = Some((to, inbox.clone()));
        record.totals = *totals;
        record
    }
}
