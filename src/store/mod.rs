//! SQL, written once for Postgres and SQLite.
//!
//! The facts are each experiment's definition and its append-only log of records. There are two ways
//! to add to a log, and both end in the same statement:
//!
//! - [`Store::append`] is optimistic. It shares a commit with other experiments, takes one round
//!   trip, and fails with a conflict if anyone else has written first.
//! - [`Store::begin`] waits for the experiment's write lock, so its [`Transaction`] cannot lose a
//!   race, and may be of any size.

mod checkpoints;
mod columns;
mod connection;
mod experiments;
mod facts;
mod group_commit;
mod insert;
mod keys;
mod open;
mod search;
mod sql;
mod transaction;

use std::sync::Arc;

pub use experiments::{Definition, Receipt};
pub use facts::Facts;
pub use search::{Cursor, History};
pub use transaction::Transaction;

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
