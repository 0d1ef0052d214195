//! Where an experiment stands: its settings, totals and inbox as of one record of its log.

use serde::{Deserialize, Serialize};

use super::{Event, Id, Micros, OpenQuery, QueryStatus, Record, Setup, Totals};
use crate::learn::EpisodeKey;

/// The sizes and constants of a model, stored apart so that listing experiments need not read their models.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub states: usize,
    pub actions: usize,
    pub observations: usize,
    pub dirichlets: usize,
    pub discount: f64,
    /// The price of a query that the rewards suggest.
    pub price: f64,
    /// The joint values of a POMDPX model's fully observed variables. Other models have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<usize>,
}

/// An experiment as of one record of its log.
#[derive(Clone, Debug)]
pub struct Summary {
    pub id: Id,
    pub created_at: Micros,
    pub outline: Outline,
    pub setup: Setup,
    pub inbox: Vec<OpenQuery>,
    pub head: u64,
    pub updated_at: Micros,
    pub totals: Totals,
}

impl Summary {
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

    pub fn has_expired(&self, query: &OpenQuery, time: Micros) -> bool {
        (time - query.since) as f64 > self.setup.inbox.expires_after * 1e6
    }

    /// Queries that hold a part of the budget, as the log has them.
    pub fn spent(&self) -> u64 {
        self.totals.answered + self.inbox.len() as u64
    }

    pub fn has_budget(&self) -> bool {
        self.setup.oracle.budget.is_none_or(|budget| self.spent() < budget as u64)
    }

    /// A query's status after an answer. A declined or expired one becomes answered only if the budget has room.
    pub fn once_answered(&self, status: Option<QueryStatus>) -> Option<QueryStatus> {
        status
            .map(|status| if status == QueryStatus::Open || self.has_budget() { QueryStatus::Answered } else { status })
    }

    /// Brings the summary up to date with the log's next record.
    pub(crate) fn follow(&mut self, record: &Record) {
        (self.head, self.updated_at, self.totals) = (record.seq, record.at, record.totals);
        if let Some((_, inbox)) = &record.query {
            self.inbox.clone_from(inbox);
        }
        if let Event::Settings(setup) = &record.event {
            self.setup.clone_from(setup);
        }
    }
}
