//! The statement that adds records to logs.
//!
//! A writer numbers its records on from the last that it has seen, so the primary key refuses
//! whoever has missed one. On Postgres each writer also holds its experiment's advisory lock.
//! Correctness does not rest on that lock. It keeps a shared commit from ever waiting on one
//! experiment, and lets replicas that keep colliding take turns.

use super::connection::Connection;
use super::sql::Sql;
use super::{Result, StoreError, columns};
use crate::domain::{Id, Record};

/// Adds each experiment's records, at most [`super::sql::MOST_ROWS`] in all, or else none of them. Outside a
/// transaction that is one round trip.
pub(super) async fn insert(connection: &mut Connection, batches: &[(Id, &[Record])]) -> Result<()> {
    let rows = batches.iter().flat_map(|&(id, records)| records.iter().map(move |record| columns::values(id, record)));
    let heads = batches.iter().map(|&(id, records)| [id.into(), (records[0].seq - 1).into()]);
    // The row before must be there, or a log that a restore has made shorter would get a gap.
    let sql = Sql::new("INSERT INTO log SELECT * FROM")
        .rows(rows)
        .then("AS new WHERE column1 IS NOT NULL AND NOT EXISTS (SELECT 1 FROM")
        .rows(heads)
        .then("AS seen WHERE seen.column2 > 0 AND (SELECT")
        .then(if connection.is_postgres() { "pg_try_advisory_xact_lock(id)" } else { "TRUE" })
        .then(
            "FROM experiments, log WHERE id = seen.column1 AND deleted_at IS NULL
             AND experiment = seen.column1 AND seq = seen.column2) IS NOT TRUE)",
        );
    if connection.execute(sql).await? == 0 { Err(StoreError::Conflict) } else { Ok(()) }
}
