//! Pools of connections to Postgres or SQLite, with a timeout on every wait for Postgres.
//!
//! sqlx's own pool pings a connection on release, with no timeout. This one does nothing on release.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleError, RecycleResult};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection as _, PgConnection, SqliteConnection};
use tokio::time::timeout;

use super::error::is_failover;
use super::postgres::Servers;
use super::sql::{Row, Sql};
use super::{Result, StoreError, sqlite};

/// No statement to Postgres comes near this, so one that passes it has lost its network.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that has been idle this long is pinged before use. Pinging every time would double the round trips.
const TRUSTED_REST: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// Connections are renewed at this age, so that they follow a change of address or of certificate.
const LIFETIME: Duration = Duration::from_secs(30 * 60);

pub enum Database {
    Postgres(Servers),
    Sqlite(Box<SqliteConnectOptions>),
}

/// Makes the connections of all of a store's pools.
#[derive(Clone)]
pub struct Connector {
    database: Arc<Database>,
    /// Counts signs of a failover. After one, every connection from before it is suspect, and is replaced.
    failovers: Arc<AtomicU64>,
}

pub struct Pooled {
    link: Link,
    /// [`Connector::failovers`] when it was made.
    generation: u64,
    released: Instant,
}

enum Link {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl Connector {
    pub fn to(database: Database) -> Self {
        Self { database: Arc::new(database), failovers: Arc::default() }
    }

    /// `wait` is how long a caller waits for a connection to come free.
    pub fn pool(&self, size: usize, wait: Duration) -> Pool {
        let builder = managed::Pool::builder(self.clone()).max_size(size).queue_mode(managed::QueueMode::Lifo);
        Pool(builder.wait_timeout(Some(wait)).runtime(deadpool::Runtime::Tokio1).build().expect("it has a runtime"))
    }

    fn note_failover(&self, seen_by: &Pooled) {
        self.failovers.fetch_max(seen_by.generation + 1, Ordering::Relaxed);
    }
}

impl managed::Manager for Connector {
    type Type = Pooled;
    type Error = String;

    async fn create(&self) -> std::result::Result<Pooled, String> {
        let generation = self.failovers.load(Ordering::Relaxed);
        // Boxed, or every statement's future would carry room for connecting.
        let link = match &*self.database {
            Database::Postgres(servers) => Link::Postgres(Box::pin(servers.connect()).await?),
            Database::Sqlite(options) => {
                Link::Sqlite(Box::pin(sqlite::connect(options)).await.map_err(|error| error.to_string())?)
            }
        };
        Ok(Pooled { link, generation, released: Instant::now() })
    }

    async fn recycle(&self, pooled: &mut Pooled, metrics: &Metrics) -> RecycleResult<String> {
        let Link::Postgres(link) = &mut pooled.link else { return Ok(()) };
        if pooled.generation < self.failovers.load(Ordering::Relaxed) || metrics.age() > LIFETIME {
            return Err(RecycleError::message("it is out of date"));
        }
        if pooled.released.elapsed() > TRUSTED_REST
            && !matches!(timeout(PING_TIMEOUT, Box::pin(link.ping())).await, Ok(Ok(())))
        {
            self.note_failover(pooled);
            return Err(RecycleError::message("it did not answer"));
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Pool(managed::Pool<Connector>);

impl Pool {
    pub fn is_postgres(&self) -> bool {
        matches!(*self.0.manager().database, Database::Postgres(_))
    }

    pub async fn acquire(&self) -> Result<Connection> {
        let pooled = self.0.get().await.map_err(|error| match error {
            PoolError::Backend(cause) => StoreError::Unavailable(cause),
            PoolError::Closed => StoreError::Unavailable("it is being closed".into()),
            _ => StoreError::Unavailable("no connection came free in time".into()),
        })?;
        Ok(Connection { pooled: Some(pooled), pool: self.clone(), broken: false, in_transaction: false })
    }

    pub async fn fetch(&self, sql: Sql) -> Result<Vec<Row>> {
        self.acquire().await?.fetch(sql).await
    }

    pub async fn execute(&self, sql: Sql) -> Result<u64> {
        self.acquire().await?.execute(sql).await
    }

    /// Waits for the connections that are in use, and closes all.
    pub async fn close(&self) {
        while self.0.status().size > 0 {
            for pooled in self.0.retain(|_, _| false).removed {
                // A connection that fails to close cleanly is dropped all the same.
                let _ = match pooled.link {
                    Link::Postgres(link) => timeout(PING_TIMEOUT, link.close()).await.ok(),
                    Link::Sqlite(link) => Some(link.close().await),
                };
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.0.close();
    }
}

/// A connection from a pool. If it is dropped during a statement or a transaction, it is closed rather than used again.
pub struct Connection {
    /// `None` only while it is being dropped.
    pooled: Option<Object<Connector>>,
    pool: Pool,
    broken: bool,
    in_transaction: bool,
}

impl Connection {
    pub fn is_postgres(&self) -> bool {
        self.pool.is_postgres()
    }

    pub async fn fetch(&mut self, sql: Sql) -> Result<Vec<Row>> {
        let rows = match self.start_statement() {
            Link::Postgres(link) => in_time(sql.for_postgres()?.fetch_all(link))
                .await
                .map(|rows| rows.into_iter().map(Row::Postgres).collect()),
            Link::Sqlite(link) => {
                sql.for_sqlite()?.fetch_all(link).await.map(|rows| rows.into_iter().map(Row::Sqlite).collect())
            }
        };
        self.end_statement(rows)
    }

    /// Returns the number of rows changed.
    pub async fn execute(&mut self, sql: Sql) -> Result<u64> {
        let changed = match self.start_statement() {
            Link::Postgres(link) => in_time(sql.for_postgres()?.execute(link)).await.map(|done| done.rows_affected()),
            Link::Sqlite(link) => sql.for_sqlite()?.execute(link).await.map(|done| done.rows_affected()),
        };
        self.end_statement(changed)
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        // SQLite fails a deferred transaction that finds another writer, where an immediate one waits.
        let begin = if self.is_postgres() { "BEGIN" } else { "BEGIN IMMEDIATE" };
        self.execute(Sql::new(begin)).await.map(drop)
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.execute(Sql::new("COMMIT")).await?;
        self.in_transaction = false;
        Ok(())
    }

    fn start_statement(&mut self) -> &mut Link {
        self.broken = true;
        &mut self.pooled.as_mut().expect("it has not been dropped").link
    }

    fn end_statement<T>(&mut self, result: sqlx::Result<T>) -> Result<T> {
        self.broken = result.as_ref().is_err_and(is_failover);
        if let Some(pooled) = self.pooled.as_ref().filter(|_| self.broken) {
            self.pool.0.manager().note_failover(pooled);
        }
        Ok(result?)
    }
}

async fn in_time<T>(statement: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let silence = |_| std::io::Error::new(std::io::ErrorKind::TimedOut, "a statement got no reply in time");
    timeout(STATEMENT_TIMEOUT, statement).await.map_err(silence)?
}

impl Drop for Connection {
    fn drop(&mut self) {
        match self.pooled.take() {
            Some(pooled) if self.broken || self.in_transaction => drop(Object::take(pooled)),
            Some(mut pooled) => pooled.released = Instant::now(),
            None => {}
        }
    }
}
