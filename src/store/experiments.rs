//! Experiments' definitions, and where their logs stand.

use super::connection::Pool;
use super::sql::{Columns, Sql, each, first, json};
use super::{Result, Store, columns};
use crate::domain::{Id, Micros, Record, Summary, now};

/// Rows removed by one statement. More would hold up SQLite's other writes for longer.
const PURGED_AT_ONCE: i64 = 5_000;

/// The parts of an experiment that never change, as JSON.
pub struct Definition {
    pub model: String,
    pub prior: String,
}

/// A creating call's Idempotency-Key and the hash of its body, by which a repeat of the call is recognised.
#[derive(Clone, Debug)]
pub struct RequestFingerprint {
    pub key: String,
    pub body_hash: String,
}

/// SQL for the last sequence number in the log of the experiment `e`. On SQLite, the marker of a long transaction (see
/// `transaction`) hides the rows that it has written so far.
fn head_of_log(pool: &Pool) -> &'static str {
    if pool.is_postgres() {
        "(SELECT seq FROM log WHERE experiment = e.id ORDER BY seq DESC LIMIT 1)"
    } else {
        "COALESCE((SELECT step FROM log WHERE experiment = e.id AND seq = 0),
                  (SELECT seq FROM log WHERE experiment = e.id ORDER BY seq DESC LIMIT 1))"
    }
}

fn summaries(pool: &Pool) -> Sql {
    Sql::new(
        "SELECT e.id, e.created_at, e.outline,
           (SELECT details FROM log WHERE experiment = e.id AND kind = 'settings' ORDER BY seq DESC LIMIT 1),
           (SELECT inbox FROM log AS earlier
            WHERE experiment = e.id AND query IS NOT NULL AND seq + 0 <= log.seq ORDER BY seq DESC LIMIT 1),
           log.seq, log.at,",
    )
    .then(columns::TOTALS)
    .then("FROM experiments AS e")
    .look_up(pool.is_postgres(), &["log.experiment = e.id AND log.seq =", head_of_log(pool)])
    .then("WHERE e.deleted_at IS NULL")
}

fn summary(row: &mut Columns) -> Result<Summary> {
    Ok(Summary {
        id: Id(row.get()?),
        created_at: row.get()?,
        outline: row.json()?,
        setup: row.json()?,
        inbox: row.json::<Option<_>>()?.unwrap_or_default(),
        head: row.count()?,
        updated_at: row.get()?,
        totals: columns::totals(row)?,
    })
}

impl Store {
    /// Stores a new experiment with its first records. A fingerprint's key that is in use is a conflict.
    pub async fn create(
        &self,
        new: &Summary,
        definition: Definition,
        fingerprint: Option<&RequestFingerprint>,
        records: &[Record],
    ) -> Result<()> {
        let sql = Sql::new("INSERT INTO experiments VALUES (?, ?, NULL, ?, ?, ?, ?, ?)")
            .bind(new.id)
            .bind(new.created_at)
            .bind(fingerprint.map(|fingerprint| fingerprint.key.as_str()))
            .bind(fingerprint.map(|fingerprint| fingerprint.body_hash.as_str()))
            .bind(json(&new.outline))
            .bind(definition.model)
            .bind(definition.prior);
        let mut transaction = self.begin(new.id).await?;
        transaction.execute(sql).await?;
        transaction.commit(records).await
    }

    /// The experiment that a call with this key created, and the hash of that call's body.
    pub async fn created_by(&self, request_key: &str) -> Result<Option<(Id, String)>> {
        let sql = Sql::new("SELECT id, request_hash FROM experiments WHERE request_key = ?").bind(request_key);
        first(&self.pools.reads.fetch(sql).await?, |row| Ok((Id(row.get()?), row.get()?)))
    }

    pub async fn definition(&self, id: Id) -> Result<Option<Definition>> {
        let sql = Sql::new("SELECT model, prior FROM experiments WHERE id = ? AND deleted_at IS NULL").bind(id);
        first(&self.pools.reads.fetch(sql).await?, |row| Ok(Definition { model: row.get()?, prior: row.get()? }))
    }

    pub async fn summary(&self, id: Id) -> Result<Option<Summary>> {
        first(&self.pools.reads.fetch(summaries(&self.pools.reads).then("AND e.id = ?").bind(id)).await?, summary)
    }

    /// Experiments from the newest to the oldest, after the one with this time of creation and id.
    pub async fn summaries(&self, after: Option<(Micros, Id)>, most: u32) -> Result<Vec<Summary>> {
        let (created_at, id) = after.unwrap_or((Micros::MAX, Id(0)));
        let sql = summaries(&self.pools.reads)
            .then("AND (e.created_at, e.id) < (?, ?) ORDER BY e.created_at DESC, e.id DESC LIMIT ?")
            .bind(created_at)
            .bind(id)
            .bind(most);
        each(&self.pools.reads.fetch(sql).await?, summary)
    }

    /// The log's last sequence number, or `None` if the experiment is gone.
    pub async fn head(&self, id: Id) -> Result<Option<u64>> {
        let sql = Sql::new("SELECT")
            .then(head_of_log(&self.pools.reads))
            .then("FROM experiments AS e WHERE id = ? AND deleted_at IS NULL")
            .bind(id);
        first(&self.pools.reads.fetch(sql).await?, |row| row.count())
    }

    /// Makes an experiment vanish, and returns whether it was there. [`Store::purge`] frees its space.
    pub async fn delete(&self, id: Id) -> Result<bool> {
        let sql = Sql::new("UPDATE experiments SET deleted_at = ?, request_key = NULL")
            .then("WHERE id = ? AND deleted_at IS NULL")
            .bind(now())
            .bind(id);
        // Taking the write lock lets writes that are under way end first, so none lands after the purge.
        let mut transaction = self.begin(id).await?;
        let changed = transaction.execute(sql).await?;
        transaction.commit(&[]).await?;
        Ok(changed > 0)
    }

    /// Experiments that have been deleted but not yet purged.
    pub async fn deleted(&self) -> Result<Vec<Id>> {
        let sql = Sql::new("SELECT id FROM experiments WHERE deleted_at IS NOT NULL");
        each(&self.pools.bulk.fetch(sql).await?, |row| Ok(Id(row.get()?)))
    }

    /// Removes a deleted experiment's rows, a few at a time.
    pub async fn purge(&self, id: Id) -> Result<()> {
        let some_rows = || {
            Sql::new("DELETE FROM log WHERE experiment = ? AND seq <")
                .then("(SELECT seq FROM log WHERE experiment = ? ORDER BY seq LIMIT 1) + ?")
                .bind(id)
                .bind(id)
                .bind(PURGED_AT_ONCE)
        };
        let writes = &self.pools.writes;
        while writes.execute(some_rows()).await? > 0 {}
        writes.execute(Sql::new("DELETE FROM checkpoints WHERE experiment = ?").bind(id)).await?;
        writes.execute(Sql::new("DELETE FROM experiments WHERE id = ?").bind(id)).await.map(drop)
    }
}
