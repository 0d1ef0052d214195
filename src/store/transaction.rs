//! Writing to one experiment's log while all its other writers wait.
//!
//! SQLite has one writer for the whole file, so there a long transaction is committed in slices,
//! and other experiments write in between. Until the last slice, a marker in the log's row 0 holds
//! the head at where it was, so no reader sees the new rows. If the marker is not renewed, the
//! experiment's next writer removes those rows.

use std::time::{Duration, Instant};

use super::connection::{Connection, Pool};
use super::insert::insert;
use super::sql::{MOST_ROWS, Sql, first};
use super::{Result, Store, StoreError, sqlite};
use crate::domain::{Id, Micros, Record, now};

/// Rows in a slice. More would hold other experiments up for longer, and fewer would cost more syncs.
const SLICE_ROWS: usize = 4_096;
/// The gap between slices, in which another process can get SQLite's lock.
const SLICE_GAP: Duration = Duration::from_millis(1);
/// A marker that has not been renewed for this long has lost its writer.
const MARKER_LEASE: Micros = 5_000_000;
/// How often a writer looks whether another's marker has gone.
const MARKER_POLL: Duration = Duration::from_millis(50);

/// A transaction that holds one experiment's write lock. Dropping it writes nothing.
pub struct Transaction {
    /// `None` between slices.
    connection: Option<Connection>,
    pool: Pool,
    experiment: Id,
    /// The rows that it has added, in all and in this slice.
    rows: [usize; 2],
    /// The random id in its marker, once it has written one. It tells its own marker from another writer's.
    marker: Option<Id>,
}

impl Store {
    /// Waits for other writers of the experiment. What is read after this is the latest.
    pub async fn begin(&self, experiment: Id) -> Result<Transaction> {
        let (pool, started) = (self.pools.writes.clone(), Instant::now());
        loop {
            let mut connection = pool.acquire().await?;
            connection.begin().await?;
            let pause = if connection.is_postgres() {
                connection.execute(Sql::new("SELECT pg_advisory_xact_lock(?)").bind(experiment)).await.map(|_| None)?
            } else {
                clear_marker(&mut connection, experiment).await?
            };
            let Some(pause) = pause else {
                return Ok(Transaction { connection: Some(connection), pool, experiment, rows: [0; 2], marker: None });
            };
            connection.commit().await?;
            drop(connection);
            if started.elapsed() > sqlite::WRITE_WAIT {
                return Err(StoreError::Unavailable("an import into this experiment is under way".into()));
            }
            tokio::time::sleep(pause).await;
        }
    }
}

/// Returns `None` if the log has no marker, and otherwise how long to pause before looking again. If the marker's lease
/// has run out, it also removes a slice of the uncommitted rows.
async fn clear_marker(connection: &mut Connection, experiment: Id) -> Result<Option<Duration>> {
    let marker = Sql::new("SELECT step, at FROM log WHERE experiment = ? AND seq = 0").bind(experiment);
    let marker = first(&connection.fetch(marker).await?, |row| Ok((row.count()?, row.get::<Micros>()?)))?;
    let Some((head, renewed)) = marker else { return Ok(None) };
    if (now() - renewed).abs() < MARKER_LEASE {
        return Ok(Some(MARKER_POLL));
    }
    // From the end, since it is the row after the head that keeps optimistic writers out.
    let slice = Sql::new("DELETE FROM log WHERE experiment = ? AND seq > max(?,")
        .then("(SELECT max(seq) FROM log WHERE experiment = ?) - ?)")
        .bind(experiment)
        .bind(head)
        .bind(experiment)
        .bind(SLICE_ROWS as u64);
    let removed = connection.execute(slice).await? as usize;
    let rest = Sql::new("SELECT 1 FROM log WHERE experiment = ? AND seq = ?").bind(experiment).bind(head + 1);
    let change = match removed == SLICE_ROWS && !connection.fetch(rest).await?.is_empty() {
        // A writer that was only slow must find that the marker is no longer its own.
        true => "UPDATE log SET steps = -1, at = 0",
        false => "DELETE FROM log",
    };
    connection.execute(Sql::new(change).then("WHERE experiment = ? AND seq = 0").bind(experiment)).await?;
    Ok(Some(SLICE_GAP))
}

impl Transaction {
    pub(super) async fn execute(&mut self, sql: Sql) -> Result<u64> {
        self.connection().execute(sql).await
    }

    /// Adds records, which others see only after [`Transaction::commit`].
    pub async fn append(&mut self, records: &[Record]) -> Result<()> {
        let experiment = self.experiment;
        for chunk in records.chunks(MOST_ROWS) {
            if self.rows[1] >= SLICE_ROWS && !self.pool.is_postgres() {
                Box::pin(self.make_way(chunk[0].seq - 1 - self.rows[0] as u64)).await?;
            }
            insert(self.connection(), &[(experiment, chunk)]).await?;
            self.rows = self.rows.map(|rows| rows + chunk.len());
        }
        Ok(())
    }

    pub async fn commit(mut self, last: &[Record]) -> Result<()> {
        self.append(last).await?;
        if self.marker.is_some() {
            self.execute(self.on_own_marker("DELETE FROM log")).await?;
        }
        self.connection().commit().await?;
        self.marker = None;
        Ok(())
    }

    /// Commits a slice behind a marker at `head`, lets other experiments write, and begins the next.
    async fn make_way(&mut self, head: u64) -> Result<()> {
        let marker = Sql::new(
            "INSERT OR REPLACE INTO log (experiment, seq, episode, kind, step, at, steps,
               episodes, finished, answered, total_reward, finished_reward, paid)
             VALUES (?, 0, 0, 'marker', ?, ?, ?, 0, 0, 0, 0, 0, 0)",
        );
        let owner = *self.marker.get_or_insert_with(Id::random);
        self.execute(marker.bind(self.experiment).bind(head).bind(now()).bind(owner)).await?;
        self.connection().commit().await?;
        (self.connection, self.rows[1]) = (None, 0);
        tokio::time::sleep(SLICE_GAP).await;
        self.connection.insert(self.pool.acquire().await?).begin().await?;
        let is_own = self.on_own_marker("SELECT 1 FROM log");
        if self.connection().fetch(is_own).await?.is_empty() { Err(StoreError::Conflict) } else { Ok(()) }
    }

    fn on_own_marker(&self, statement: &'static str) -> Sql {
        Sql::new(statement)
            .then("WHERE experiment = ? AND seq = 0 AND steps = ?")
            .bind(self.experiment)
            .bind(self.marker)
    }

    fn connection(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("a transaction that has failed is dropped")
    }
}

impl Drop for Transaction {
    /// Spares the next writer the wait for the lease to run out.
    fn drop(&mut self) {
        if let (Some(_), Ok(runtime)) = (self.marker, tokio::runtime::Handle::try_current()) {
            let (pool, expire) = (self.pool.clone(), self.on_own_marker("UPDATE log SET at = 0"));
            runtime.spawn(async move { pool.execute(expire).await });
        }
    }
}
