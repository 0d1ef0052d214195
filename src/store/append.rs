//! Adding records to logs.
//!
//! A writer numbers its records on from the last that it has seen, so the primary key refuses
//! whoever has missed one. On Postgres each writer also holds its experiment's advisory lock.
//! Correctness does not rest on that lock. It keeps a shared commit from ever waiting on one
//! experiment, and lets replicas that keep colliding take turns.

use super::connection::Connection;
use super::sql::{MOST_ROWS, Sql};
use super::{Id, Record, Result, Store, StoreError, columns};

/// Adds each experiment's records, at most [`MOST_ROWS`] in all, or else none of them. Outside a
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

/// The sole right to write to one experiment, for as long as it is held. Dropping it writes nothing.
pub struct Turn {
    pub(super) connection: Connection,
    experiment: Id,
}

impl Store {
    /// Waits for other writers of the experiment. What is read after this is the latest.
    pub async fn turn(&self, experiment: Id) -> Result<Turn> {
        let mut connection = self.pools.writes.acquire().await?;
        connection.begin().await?;
        if connection.is_postgres() {
            connection.execute(Sql::new("SELECT pg_advisory_xact_lock(?)").bind(experiment)).await?;
        }
        Ok(Turn { connection, experiment })
    }
}

impl Turn {
    /// Adds records, which others see only after [`Turn::commit`].
    pub async fn append(&mut self, records: &[Record]) -> Result<()> {
        for chunk in records.chunks(MOST_ROWS) {
            insert(&mut self.connection, &[(self.experiment, chunk)]).await?;
        }
        Ok(())
    }

    pub async fn commit(mut self, last: &[Record]) -> Result<()> {
        self.append(last).await?;
        self.connection.commit().await
    }
}
