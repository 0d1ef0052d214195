//! Connections to either database, on which no statement hangs for good.

use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres, Sqlite, SqlitePool};

use super::sql::{Row, Sql};
use super::{Result, StoreError};

/// No statement comes near this, so one that passes it has lost its network.
pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum Pool {
    Postgres(PgPool),
    Sqlite(SqlitePool),
}

impl Pool {
    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub async fn acquire(&self) -> Result<Connection> {
        let link = match self {
            Self::Postgres(pool) => Link::Postgres(pool.acquire().await?),
            Self::Sqlite(pool) => Link::Sqlite(pool.acquire().await?),
        };
        Ok(Connection { link, busy: false, in_transaction: false })
    }

    pub async fn fetch(&self, sql: Sql) -> Result<Vec<Row>> {
        self.acquire().await?.fetch(sql).await
    }

    pub async fn execute(&self, sql: Sql) -> Result<u64> {
        self.acquire().await?.execute(sql).await
    }
}

enum Link {
    Postgres(PoolConnection<Postgres>),
    Sqlite(PoolConnection<Sqlite>),
}

/// Dropped in the middle of a statement or a transaction, it is closed rather than used again.
pub struct Connection {
    link: Link,
    busy: bool,
    in_transaction: bool,
}

impl Connection {
    pub fn is_postgres(&self) -> bool {
        matches!(self.link, Link::Postgres(_))
    }

    pub async fn fetch(&mut self, sql: Sql) -> Result<Vec<Row>> {
        let rows = async {
            Ok(match &mut self.link {
                Link::Postgres(link) => {
                    sql.for_postgres()?.fetch_all(&mut **link).await?.into_iter().map(Row::Postgres).collect()
                }
                Link::Sqlite(link) => {
                    sql.for_sqlite()?.fetch_all(&mut **link).await?.into_iter().map(Row::Sqlite).collect()
                }
            })
        };
        in_time(&mut self.busy, rows).await
    }

    /// Returns the number of rows changed.
    pub async fn execute(&mut self, sql: Sql) -> Result<u64> {
        let changed = async {
            Ok(match &mut self.link {
                Link::Postgres(link) => sql.for_postgres()?.execute(&mut **link).await?.rows_affected(),
                Link::Sqlite(link) => sql.for_sqlite()?.execute(&mut **link).await?.rows_affected(),
            })
        };
        in_time(&mut self.busy, changed).await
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
}

async fn in_time<T>(busy: &mut bool, statement: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    *busy = true;
    let result = tokio::time::timeout(STATEMENT_TIMEOUT, statement).await;
    *busy = result.is_err();
    Ok(result.map_err(|_| StoreError::Unavailable("a statement got no reply in time".into()))??)
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.busy || self.in_transaction {
            match &mut self.link {
                Link::Postgres(link) => link.close_on_drop(),
                Link::Sqlite(link) => link.close_on_drop(),
            }
        }
    }
}
