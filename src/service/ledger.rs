//! Writing an experiment's next records, with its totals and its inbox kept right.

use crate::learn::EpisodeKey;
use crate::store::{Event, Given, Micros, OpenQuery, QueryStatus, Record, Standing, now};

impl Standing {
    /// The price of one query.
    pub fn price(&self) -> f64 {
        self.setup.oracle.cost.unwrap_or(self.outline.price)
    }

    /// The queries that are open at this time. The log marks the others as expired with its next write.
    pub fn open_queries(&self, time: Micros) -> impl Iterator<Item = &OpenQuery> {
        self.inbox.iter().filter(move |query| !self.has_expired(query, time))
    }

    /// Queries that count against the budget.
    pub fn queries(&self, time: Micros) -> u64 {
        self.totals.answered + self.open_queries(time).count() as u64
    }

    /// What those queries cost.
    pub fn query_cost(&self, time: Micros) -> f64 {
        self.totals.paid + self.open_queries(time).count() as f64 * self.price()
    }

    /// A query's status at this time, given the last that the log has for it.
    pub fn status(&self, episode: EpisodeKey, step: u32, logged: QueryStatus, time: Micros) -> QueryStatus {
        let is_open = self.open_queries(time).any(|query| (query.episode, query.step) == (episode, step));
        if logged == QueryStatus::Open && !is_open { QueryStatus::Expired } else { logged }
    }

    pub(super) fn has_expired(&self, query: &OpenQuery, time: Micros) -> bool {
        (time - query.since) as f64 > self.setup.inbox.expires_after * 1e6
    }

    /// Queries that hold a part of the budget, as the log has them.
    pub(super) fn spent(&self) -> u64 {
        self.totals.answered + self.inbox.len() as u64
    }

    pub(super) fn has_budget(&self) -> bool {
        self.setup.oracle.budget.is_none_or(|budget| self.spent() < budget as u64)
    }

    /// The status that an answer gives a query. One that was given up on counts again if the budget allows.
    pub(super) fn once_answered(&self, status: Option<QueryStatus>) -> Option<QueryStatus> {
        status
            .map(|status| if status == QueryStatus::Open || self.has_budget() { QueryStatus::Answered } else { status })
    }

    /// Moves on to a record that someone else wrote.
    pub(super) fn follow(&mut self, record: &Record) {
        (self.head, self.updated_at, self.totals) = (record.seq, record.at, record.totals);
        if let Some((_, inbox)) = &record.query {
            self.inbox.clone_from(inbox);
        }
        if let Event::Settings(setup) = &record.event {
            self.setup.clone_from(setup);
        }
    }
}

/// An experiment's standing, with the records behind it that are not yet committed.
pub(super) struct Ledger {
    pub standing: Standing,
    pub pending: Vec<Record>,
}

impl Ledger {
    pub fn new(standing: Standing) -> Self {
        Self { standing, pending: Vec::new() }
    }

    /// The last sequence number that is in the store.
    pub fn committed(&self) -> u64 {
        self.standing.head - self.pending.len() as u64
    }

    /// The key of an episode that the next record starts.
    pub fn next_episode(&self) -> EpisodeKey {
        EpisodeKey(self.standing.head + 1)
    }

    pub fn write(&mut self, episode: EpisodeKey, step: u32, event: Event) -> &Record {
        let mut totals = self.standing.totals;
        match &event {
            Event::Start { .. } => totals.episodes += 1,
            Event::Step { report, episode_reward } => {
                totals.steps += 1;
                totals.reward += report.reward.unwrap_or_default();
                if report.done {
                    totals.finished += 1;
                    totals.finished_reward += episode_reward;
                }
            }
            _ => {}
        }
        let seq = self.standing.head + 1;
        let record = Record { seq, episode, step, at: now(), event, advice: None, query: None, totals };
        self.standing.follow(&record);
        self.pending.push_mut(record)
    }

    /// Adds advice to the pending record with this sequence number.
    pub fn advise(&mut self, seq: u64, advice: Given) -> &Record {
        let index = (seq - self.committed() - 1) as usize;
        self.pending[index].advice = Some(advice);
        &self.pending[index]
    }

    /// Makes the last record change the status of its step's query.
    pub fn move_query(&mut self, from: Option<QueryStatus>, to: QueryStatus) -> &Record {
        let price = self.standing.price();
        let record = self.pending.last_mut().expect("a record was just written");
        let Standing { inbox, totals, .. } = &mut self.standing;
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
