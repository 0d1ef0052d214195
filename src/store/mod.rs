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
mod error;
mod experiments;
mod facts;
mod group_commit;
mod insert;
mod keys;
mod migrations;
mod postgres;
mod postgres_url;
mod search;
mod sql;
mod sqlite;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

pub use error::StoreError;
pub use experiments::{Definition, RequestFingerprint};
pub use facts::Facts;
pub use search::{Cursor, History};
pub use transaction::Transaction;

use connection::Pool;

/// A database that is slower than this to answer is not ready.
const READY_TIMEOUT: Duration = Duration::from_secs(3);

type Result<T> = std::result::Result<T, StoreError>;

/// A handle on the database. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    pools: Arc<Pools>,
    commits: group_commit::Queue,
    is_scratch: bool,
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
    /// Connects to `postgres://…` or `sqlite://FILE`, and brings the schema up to date. The error
    /// never quotes the URL, which may hold a password.
    pub async fn open(url: &str) -> std::result::Result<Self, String> {
        let pools = match url.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                postgres::open(url).await.map_err(|cause| format!("cannot use Postgres: {cause}"))
            }
            Some(("sqlite", file))
                if !file.is_empty() && !file.contains(":memory:") && !file.contains("mode=memory") =>
            {
                sqlite::open(url).await.map_err(|cause| format!("cannot use the SQLite file {file}: {cause}"))
            }
            _ => Err("the database must be given as postgres://USER:PASSWORD@HOST/NAME or sqlite://FILE".into()),
        }?;
        Ok(Self::on(pools, false))
    }

    /// A SQLite file that only this process uses, and that need not survive it.
    pub async fn scratch(file: &std::path::Path) -> std::result::Result<Self, String> {
        let pools = sqlite::open_scratch(file).await;
        Ok(Self::on(pools.map_err(|cause| format!("cannot use {}: {cause}", file.display()))?, true))
    }

    fn on(pools: Pools, is_scratch: bool) -> Self {
        Self { commits: group_commit::start(pools.commits.clone()), pools: Arc::new(pools), is_scratch }
    }

    pub fn is_scratch(&self) -> bool {
        self.is_scratch
    }

    /// Closes all connections, which leaves a SQLite database as one file.
    pub async fn close(&self) {
        for pool in [&self.pools.reads, &self.pools.bulk, &self.pools.writes, &self.pools.commits] {
            pool.close().await;
        }
    }

    /// Succeeds if a step could be stored now, and its experiment read.
    pub async fn check_ready(&self) -> Result<()> {
        let check = async { tokio::try_join!(self.probe(), self.pools.reads.fetch(sql::Sql::new("SELECT 1"))) };
        let too_slow = |_| StoreError::Unavailable("it took too long to answer".into());
        tokio::time::timeout(READY_TIMEOUT, check).await.map_err(too_slow)?.map(drop)
    }
}
