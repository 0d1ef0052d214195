//! SQL, written once for Postgres and SQLite.
//!
//! The facts are each experiment's definition and its append-only log of [`Record`]s.

mod append;
mod checkpoints;
mod columns;
mod connection;
mod experiments;
mod facts;
mod group_commit;
mod id;
mod keys;
mod open;
mod record;
mod search;
mod sql;

use std::sync::Arc;

pub use append::Turn;
pub use experiments::{Definition, Outline, Receipt, Standing};
pub use facts::Facts;
pub use id::Id;
pub use keys::{AccessKey, Role};
pub use record::{
    Event, Given, InboxSettings, Micros, OpenQuery, QueryStatus, Record, Report, Scene, Setup, Start, Totals, now,
};
pub use search::{Bookmark, History};

use connection::Pool;

/// Why the store could not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written: another writer got there first, or the experiment is gone.
    #[error("another writer got there first")]
    Conflict,
    /// A write may or may not have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("the database holds data that this version cannot read: {0}")]
    Unreadable(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(cause) if cause.is_unique_violation() => Self::Conflict,
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => Self::Unreadable(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

type Result<T> = std::result::Result<T, StoreError>;

/// A handle on the database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    pools: Arc<Pools>,
    commits: group_commit::Queue,
}

/// Each kind of work has connections of its own, so that none can starve another.
struct Pools {
    /// For the group commit alone.
    commits: Pool,
    /// For all other writes.
    writes: Pool,
    /// For short reads, on which a caller waits.
    reads: Pool,
    /// For learning, imports and exports.
    bulk: Pool,
}

impl Store {
    /// Succeeds if the database answers.
    pub async fn ping(&self) -> Result<()> {
        self.pools.reads.fetch(sql::Sql::new("SELECT 1")).await.map(drop)
    }
}
