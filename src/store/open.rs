//! Connecting to a database and bringing its schema up to date.

use std::sync::Arc;
use std::time::Duration;

use sqlx::migrate::Migrator;
use sqlx::pool::PoolOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, Executor, Postgres, Sqlite};

use super::connection::{Pool, STATEMENT_TIMEOUT};
use super::{Pools, Store, group_commit};

static MIGRATIONS: Migrator = sqlx::migrate!();

/// How long a call waits for a Postgres connection before it is told to try again.
const POSTGRES_WAIT: Duration = Duration::from_secs(2);
/// SQLite has one writer, and an import holds it for seconds.
const SQLITE_WAIT: Duration = Duration::from_secs(60);
/// A connection that has rested this long is tested before use. Testing each would double the round trips.
const TRUSTED_REST: Duration = Duration::from_millis(500);

/// Every statement is meant to walk an index. Plans are made once for each connection, perhaps
/// while the log is still tiny, so the planner is denied the choices that suit only tiny tables.
/// The timeouts keep a frozen replica from holding an experiment's lock.
const POSTGRES_SESSION: &str = "
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET enable_seqscan = off;
    SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET lock_timeout = '8s'; SET idle_in_transaction_session_timeout = '30s'";

type Opened = Result<Pools, Box<dyn std::error::Error>>;

impl Store {
    /// Connects to `postgres://…` or `sqlite://FILE`. The error never quotes the URL, which may hold a password.
    pub async fn open(url: &str) -> Result<Self, String> {
        let pools = match url.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                postgres(url).await.map_err(|e| format!("cannot use Postgres: {e}"))
            }
            Some(("sqlite", file))
                if !file.is_empty() && !file.contains(":memory:") && !file.contains("mode=memory") =>
            {
                sqlite(url).await.map_err(|cause| format!("cannot use the SQLite file {file}: {cause}"))
            }
            _ => Err("the database must be given as postgres://USER:PASSWORD@HOST/NAME or sqlite://FILE".into()),
        };
        let pools = Arc::new(pools?);
        Ok(Self { commits: group_commit::start(pools.clone()), pools })
    }

    /// Closes all connections, which leaves a SQLite database as one file.
    pub async fn close(&self) {
        for pool in [&self.pools.reads, &self.pools.bulk, &self.pools.writes, &self.pools.commits] {
            match pool {
                Pool::Postgres(pool) => pool.close().await,
                Pool::Sqlite(pool) => pool.close().await,
            }
        }
    }
}

async fn postgres(url: &str) -> Opened {
    let mut options = url.parse::<PgConnectOptions>()?.disable_statement_logging();
    if options.get_application_name().is_none() {
        options = options.application_name("medusa");
    }
    // A pool would hide the cause behind a timeout.
    let mut connection = tokio::time::timeout(STATEMENT_TIMEOUT, options.connect()).await??;
    connection.execute("SET client_min_messages = warning").await?;
    MIGRATIONS.run(&mut connection).await?;
    connection.close().await?;
    let pool = |size| {
        let pool = PoolOptions::<Postgres>::new()
            .max_connections(size)
            .acquire_timeout(POSTGRES_WAIT)
            .test_before_acquire(false)
            .before_acquire(|connection, about| {
                Box::pin(async move { Ok(about.idle_for < TRUSTED_REST || connection.ping().await.is_ok()) })
            })
            .after_connect(|connection, _| {
                Box::pin(async move { connection.execute(POSTGRES_SESSION).await.map(drop) })
            });
        Pool::Postgres(pool.connect_lazy_with(options.clone()))
    };
    Ok(Pools { commits: pool(1), writes: pool(6), reads: pool(5), bulk: pool(4) })
}

async fn sqlite(url: &str) -> Opened {
    /// Rows that a connection's thread may read ahead. With few, it sleeps and wakes for every few rows.
    const ROWS_AHEAD: usize = 4096;
    let options = url
        .parse::<SqliteConnectOptions>()?
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        // On macOS a plain fsync leaves the data in the drive's cache.
        .pragma("fullfsync", "ON")
        .row_buffer_size(ROWS_AHEAD)
        .disable_statement_logging();
    let mut connection = options.connect().await?;
    MIGRATIONS.run(&mut connection).await?;
    connection.close().await?;
    let pool = |size| {
        let pool = PoolOptions::<Sqlite>::new().max_connections(size).acquire_timeout(SQLITE_WAIT);
        Pool::Sqlite(pool.test_before_acquire(false).connect_lazy_with(options.clone()))
    };
    let writes = pool(1);
    Ok(Pools { commits: writes.clone(), writes, reads: pool(4), bulk: pool(4) })
}
