//! Access keys. Only a hash of each secret is stored.

use super::columns::{variant, word};
use super::sql::{Columns, Sql, each, first};
use super::{Result, Store};
use crate::domain::{AccessKey, Id, now};

const COLUMNS: &str = "id, name, role, experiment, created_at, revoked_at";

fn key(row: &mut Columns) -> Result<AccessKey> {
    Ok(AccessKey {
        id: Id(row.get()?),
        name: row.get()?,
        role: variant(row.get()?)?,
        experiment: row.get::<Option<i64>>()?.map(Id),
        created_at: row.get()?,
        revoked_at: row.get()?,
    })
}

impl Store {
    /// Stores a key. If an earlier key has this `request_key` and the same name, role and experiment, it gets the new
    /// hash instead. If that key differs or has been revoked, the result is `None`.
    pub async fn add_key(&self, new: &AccessKey, hash: &str, request_key: Option<&str>) -> Result<Option<AccessKey>> {
        let sql = Sql::new(
            "INSERT INTO access_keys AS old VALUES (?, ?, ?, ?, ?, ?, NULL, ?)
             ON CONFLICT (request_key) DO UPDATE SET hash = excluded.hash
             WHERE old.name = excluded.name AND old.role = excluded.role AND old.revoked_at IS NULL
               AND old.experiment IS NOT DISTINCT FROM excluded.experiment
             RETURNING",
        )
        .then(COLUMNS)
        .bind(new.id)
        .bind(hash)
        .bind(new.name.as_str())
        .bind(word(&new.role))
        .bind(new.experiment)
        .bind(new.created_at)
        .bind(request_key);
        first(&self.pools.writes.fetch(sql).await?, key)
    }

    /// The key with this hash, unless it has been revoked.
    pub async fn live_key(&self, hash: &str) -> Result<Option<AccessKey>> {
        let sql = Sql::new("SELECT").then(COLUMNS).then("FROM access_keys WHERE hash = ? AND revoked_at IS NULL");
        first(&self.pools.reads.fetch(sql.bind(hash)).await?, key)
    }

    /// All keys, oldest first.
    pub async fn keys(&self) -> Result<Vec<AccessKey>> {
        let sql = Sql::new("SELECT").then(COLUMNS).then("FROM access_keys ORDER BY created_at, id");
        each(&self.pools.reads.fetch(sql).await?, key)
    }

    /// Returns whether there is such a key.
    pub async fn revoke_key(&self, id: Id) -> Result<bool> {
        let sql = Sql::new("UPDATE access_keys SET revoked_at = COALESCE(revoked_at, ?) WHERE id = ?");
        Ok(self.pools.writes.execute(sql.bind(now()).bind(id)).await? > 0)
    }
}
