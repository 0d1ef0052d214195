//! Opening a SQLite file.

use std::time::{Duration, Instant};

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use super::connection::{Connector, Database};
use super::error::is_sqlite_busy;
use super::{Pools, migrations};

/// How long a write waits for other writers, of this process or another. SQLite has one at a time.
pub const WRITE_WAIT: Duration = Duration::from_secs(60);
/// Rows that a connection's thread may read ahead. With few, it sleeps and wakes for every few rows.
const ROWS_AHEAD: usize = 4096;

pub async fn open(url: &str) -> Result<Pools, sqlx::Error> {
    // On macOS a plain fsync leaves the data in the drive's cache.
    open_with(url.parse::<SqliteConnectOptions>()?.synchronous(SqliteSynchronous::Full).pragma("fullfsync", "ON")).await
}

pub async fn open_scratch(file: &std::path::Path) -> Result<Pools, sqlx::Error> {
    open_with(SqliteConnectOptions::new().filename(file).synchronous(SqliteSynchronous::Off)).await
}

async fn open_with(options: SqliteConnectOptions) -> Result<Pools, sqlx::Error> {
    let options = options
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .busy_timeout(WRITE_WAIT)
        .row_buffer_size(ROWS_AHEAD)
        .disable_statement_logging();
    let mut connection = connect(&options).await?;
    // sqlx takes no lock for SQLite's migrations, so two processes could both begin the same one.
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    migrations::migrator().run(&mut *transaction).await?;
    transaction.commit().await?;
    connection.close().await?;
    let connector = Connector::to(Database::Sqlite(options.into()));
    let [writes, reads, bulk] = [1, 4, 4].map(|size| connector.pool(size, WRITE_WAIT));
    Ok(Pools { commits: writes.clone(), writes, reads, bulk })
}

/// Switching a new file to WAL fails at once, whatever the busy timeout, while another process does the same.
pub async fn connect(options: &SqliteConnectOptions) -> Result<SqliteConnection, sqlx::Error> {
    const PAUSE: Duration = Duration::from_millis(10);
    let started = Instant::now();
    loop {
        match options.connect().await {
            Err(error) if is_sqlite_busy(&error) && started.elapsed() < WRITE_WAIT => tokio::time::sleep(PAUSE).await,
            connected => return connected,
        }
    }
}
