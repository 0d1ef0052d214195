//! Writing to one experiment's log while all other writers wait.

use super::connection::Connection;
use super::insert::insert;
use super::sql::{MOST_ROWS, Sql};
use super::{Result, Store};
use crate::domain::{Id, Record};

/// A transaction that holds one experiment's write lock. Dropping it writes nothing.
pub struct Transaction {
    pub(super) connection: Connection,
    experiment: Id,
}

impl Store {
    /// Waits for other writers of the experiment. What is read after this is the latest.
    pub async fn begin(&self, experiment: Id) -> Result<Transaction> {
        let mut connection = self.pools.writes.acquire().await?;
        connection.begin().await?;
        if connection.is_postgres() {
            connection.execute(Sql::new("SELECT pg_advisory_xact_lock(?)").bind(experiment)).await?;
        }
        Ok(Transaction { connection, experiment })
    }
}

impl Transaction {
    /// Adds records, which others see only after [`Transaction::commit`].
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
