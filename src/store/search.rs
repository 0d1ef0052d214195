//! Finding records in a log. Every search walks an index, so none slows as the log grows.
//!
//! `seq + 0` keeps a planner from choosing the primary key for a test that only trims the result.

use std::collections::BTreeMap;

use super::columns::{self, RECORD};
use super::connection::Pool;
use super::sql::{Columns, MOST_ROWS, Sql, Value, each, first};
use super::{Result, Store};
use crate::domain::{Episode, Id, Record};
use crate::learn::{EpisodeKey, Span};

/// One experiment's log up to a sequence number, which later writes leave as it is.
#[derive(Clone)]
pub struct History {
    pool: Pool,
    experiment: Id,
    head: u64,
}

/// A place in the order of episodes and steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub episode: EpisodeKey,
    pub step: u32,
    pub seq: u64,
}

impl Store {
    pub fn history(&self, experiment: Id, head: u64) -> History {
        History { pool: self.pools.reads.clone(), experiment, head }
    }

    /// [`Store::history`] on the pool for long reads, which must not crowd out short ones.
    pub fn bulk_history(&self, experiment: Id, head: u64) -> History {
        History { pool: self.pools.bulk.clone(), experiment, head }
    }
}

impl History {
    fn select(&self, columns: &'static str) -> Sql {
        let sql = Sql::new("SELECT").then(columns).then("FROM log WHERE experiment = ? AND seq <= ?");
        sql.bind(self.experiment).bind(self.head)
    }

    async fn records(&self, sql: Sql) -> Result<Vec<Record>> {
        each(&self.pool.fetch(sql).await?, columns::record)
    }

    /// The rows that meet `condition` for any row of `wanted`, in no order. The condition's
    /// parameters are the experiment and the head.
    async fn matching<const N: usize, T>(
        &self,
        (columns, decode): (&'static str, fn(&mut Columns) -> Result<T>),
        wanted: Vec<[Value; N]>,
        condition: &'static str,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for chunk in wanted.chunks(MOST_ROWS) {
            let sql = Sql::new("SELECT").then(columns).then("FROM").rows(chunk.iter().cloned());
            let sql = sql.then("AS wanted").look_up(self.pool.is_postgres(), &[condition]);
            found.extend(each(&self.pool.fetch(sql.bind(self.experiment).bind(self.head)).await?, decode)?);
        }
        Ok(found)
    }

    /// The rows from `first` on, in order.
    pub(super) async fn rows_from<T>(
        &self,
        (columns, decode): (&'static str, fn(&mut Columns) -> Result<T>),
        first: u64,
    ) -> Result<Vec<T>> {
        each(&self.pool.fetch(self.select(columns).then("AND seq >= ? ORDER BY seq").bind(first.max(1))).await?, decode)
    }

    /// What `Log::milestones` returns: from `first` on, the starts, and the reports whose step is a positive multiple
    /// of `every`.
    pub(super) async fn milestones<T>(
        &self,
        (columns, decode): (&'static str, fn(&mut Columns) -> Result<T>),
        first: u64,
        every: u32,
    ) -> Result<Vec<T>> {
        let marks =
            "AND seq >= ? AND (step = 0 OR (step - 1) % ? = 0) AND (kind = 'start' OR kind = 'step' AND step > 1)";
        let sql = self.select(columns).then(marks).then("ORDER BY seq").bind(first).bind(every);
        each(&self.pool.fetch(sql).await?, decode)
    }

    /// The rows within the spans, in no order.
    pub(super) async fn rows_within<T>(
        &self,
        layout: (&'static str, fn(&mut Columns) -> Result<T>),
        spans: &[Span],
    ) -> Result<Vec<T>> {
        let bounds = |span: &Span| [span.episode.0.into(), (*span.steps.start()).into(), (*span.steps.end()).into()];
        let within = "log.experiment = ? AND log.kind <> 'settings' AND log.episode = wanted.column1
                      AND log.step BETWEEN wanted.column2 AND wanted.column3 AND log.seq + 0 <= ?";
        self.matching(layout, spans.iter().map(bounds).collect(), within).await
    }

    /// The records from `first` on.
    pub async fn since(&self, first: u64) -> Result<Vec<Record>> {
        self.rows_from((RECORD, columns::record), first).await
    }

    /// The records with these sequence numbers.
    pub async fn at(&self, seqs: impl IntoIterator<Item = u64>) -> Result<Vec<Record>> {
        let wanted = seqs.into_iter().map(|seq| [seq.into()]).collect();
        let numbered = "log.experiment = ? AND log.seq = wanted.column1 AND log.seq + 0 <= ?";
        self.matching((RECORD, columns::record), wanted, numbered).await.map(in_order)
    }

    /// The records of these steps.
    pub async fn within(&self, spans: &[Span]) -> Result<Vec<Record>> {
        self.rows_within((RECORD, columns::record), spans).await.map(in_order)
    }

    /// The records of each episode's first and latest step.
    async fn ends(&self, episodes: &[EpisodeKey]) -> Result<Vec<Record>> {
        let first_and_latest = |episode: &EpisodeKey| {
            [Some(0u32), None].map(|step| [episode.0.into(), self.experiment.into(), step.into()])
        };
        let wanted = episodes.iter().flat_map(first_and_latest).collect();
        let at_either_end = "log.experiment = ? AND log.kind <> 'settings' AND log.episode = wanted.column1
            AND log.step = COALESCE(wanted.column3, (
                SELECT step FROM log
                WHERE experiment = wanted.column2 AND kind <> 'settings' AND episode = wanted.column1 AND seq + 0 <= ?
                ORDER BY step DESC LIMIT 1))";
        let mut records = self.matching((RECORD, columns::record), wanted, at_either_end).await?;
        records.retain(|record| record.seq <= self.head);
        Ok(in_order(records))
    }

    /// These episodes, from the oldest to the newest.
    pub async fn episodes(&self, keys: &[EpisodeKey]) -> Result<Vec<Episode>> {
        let mut episodes = BTreeMap::<_, Episode>::new();
        for record in self.ends(keys).await? {
            match Episode::begun_by(&record) {
                Some(episode) => drop(episodes.insert(episode.key, episode)),
                None => episodes.get_mut(&record.episode).into_iter().for_each(|episode| episode.fold(&record)),
            }
        }
        Ok(episodes.into_values().collect())
    }

    /// Those of the episodes with these ids that exist.
    pub async fn episodes_named(&self, ids: &[&str]) -> Result<Vec<Episode>> {
        let wanted = ids.iter().map(|&id| [id.into()]).collect();
        let named = "log.experiment = ? AND log.kind = 'start' AND log.name = wanted.column1 AND log.seq + 0 <= ?";
        self.episodes(&self.matching(("log.seq", |row| row.count().map(EpisodeKey)), wanted, named).await?).await
    }

    /// The id of the episode that a call with this Idempotency-Key started.
    pub async fn started_by(&self, request_key: &str) -> Result<Option<String>> {
        let sql = Sql::new("SELECT name FROM log WHERE experiment = ? AND request_key = ? AND seq + 0 <= ?");
        first(&self.pool.fetch(sql.bind(self.experiment).bind(request_key).bind(self.head)).await?, |row| row.get())
    }

    /// The latest episodes, newest first.
    pub async fn latest_episodes(&self, most: u32) -> Result<Vec<EpisodeKey>> {
        let sql = self.select("seq").then("AND kind = 'start' ORDER BY seq DESC LIMIT ?").bind(most);
        each(&self.pool.fetch(sql).await?, |row| row.count().map(EpisodeKey))
    }

    /// The latest records that asked a query, newest first.
    pub async fn latest_queries(&self, most: u32) -> Result<Vec<Record>> {
        let asking = "AND query IS NOT NULL AND advice IS NOT NULL AND kind <> 'answer' ORDER BY seq DESC LIMIT ?";
        self.records(self.select(RECORD).then(asking).bind(most)).await
    }

    /// The next records after `mark`, by episode and step, and the mark for those that follow, if any may.
    pub async fn after(&self, mark: Cursor, most: u32) -> Result<(Vec<Record>, Option<Cursor>)> {
        let sql = Sql::new("SELECT log.* FROM log WHERE experiment = ? AND kind <> 'settings'")
            .then("AND (episode, step, seq) > (?, ?, ?) ORDER BY episode, step, seq LIMIT ?")
            .bind(self.experiment)
            .bind(mark.episode.0)
            .bind(mark.step)
            .bind(mark.seq)
            .bind(most);
        let mut records = self.records(sql).await?;
        let last = records.last().filter(|last| records.len() == most as usize && last.episode.0 <= self.head);
        let next = last.map(|last| Cursor { episode: last.episode, step: last.step, seq: last.seq });
        records.retain(|record| record.seq <= self.head);
        Ok((records, next))
    }
}

/// By sequence number, each once.
fn in_order(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_by_key(|record| record.seq);
    records.dedup_by_key(|record| record.seq);
    records
}
