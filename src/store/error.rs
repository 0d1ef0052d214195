//! What a database's errors mean to a caller.

/// Why the store could not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written: another writer got there first, or the experiment is gone.
    #[error("another writer got there first")]
    Conflict,
    /// Nothing was written, and the same data would be refused again.
    #[error("the database cannot store this: {0}")]
    Rejected(String),
    /// A write may or may not have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// The database answers, but its disk is full or failing. A write may or may not have been committed.
    #[error("the database cannot write to its disk: {0}")]
    DiskFull(String),
    #[error("the database holds data that this version cannot read: {0}")]
    Unreadable(String),
}

/// The SQLSTATE classes of a data exception, a broken constraint, a program limit, and a trigger's own error.
const POSTGRES_REJECTIONS: [&str; 4] = ["22", "23", "54", "P0"];
/// `SQLITE_TOOBIG`, `SQLITE_CONSTRAINT` and `SQLITE_MISMATCH`.
const SQLITE_REJECTIONS: [i32; 3] = [18, 19, 20];
const SQLITE_BUSY: i32 = 5;
/// `SQLITE_IOERR` and `SQLITE_FULL`.
const SQLITE_DISK_FAULTS: [i32; 2] = [10, 13];
const SQLITE_CORRUPT: i32 = 11;
/// The SQLSTATEs of a broken connection, a read-only server, and one that is shutting down.
const POSTGRES_FAILOVERS: [&str; 3] = ["08", "25006", "57P"];

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        let sqlite = sqlite_code(&error);
        let is_rejection =
            has_sqlstate(&error, &POSTGRES_REJECTIONS) || sqlite.is_some_and(|code| SQLITE_REJECTIONS.contains(&code));
        match &error {
            sqlx::Error::Database(cause) if cause.is_unique_violation() => Self::Conflict,
            sqlx::Error::Database(cause) if is_rejection => Self::Rejected(cause.message().into()),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => Self::Unreadable(error.to_string()),
            _ if sqlite == Some(SQLITE_CORRUPT) || has_sqlstate(&error, &["XX001", "XX002"]) => {
                Self::Unreadable(error.to_string())
            }
            _ if sqlite.is_some_and(|code| SQLITE_DISK_FAULTS.contains(&code))
                || has_sqlstate(&error, &["53100", "58030"]) =>
            {
                Self::DiskFull(error.to_string())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// Whether the server at the other end is gone, or is no longer the one to write to.
pub(super) fn is_failover(error: &sqlx::Error) -> bool {
    use sqlx::Error::{Io, Protocol, Tls, WorkerCrashed};
    matches!(error, Io(_) | Tls(_) | Protocol(_) | WorkerCrashed) || has_sqlstate(error, &POSTGRES_FAILOVERS)
}

pub(super) fn is_sqlite_busy(error: &sqlx::Error) -> bool {
    sqlite_code(error) == Some(SQLITE_BUSY)
}

fn has_sqlstate(error: &sqlx::Error, prefixes: &[&str]) -> bool {
    let cause = error.as_database_error().and_then(|cause| cause.try_downcast_ref::<sqlx::postgres::PgDatabaseError>());
    cause.is_some_and(|cause| prefixes.iter().any(|prefix| cause.code().starts_with(prefix)))
}

/// The primary result code, which is the low byte of the extended one.
fn sqlite_code(error: &sqlx::Error) -> Option<i32> {
    let cause =
        error.as_database_error().filter(|cause| cause.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some())?;
    Some(cause.code()?.parse::<i32>().ok()? & 0xff)
}
