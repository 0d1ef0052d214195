//! Writing to an experiment's log from outside its actor, as imports and changes of settings do.

use tokio::sync::{Mutex, MutexGuard};

use super::{Experiment, Result};
use crate::domain::{Ledger, Summary};
use crate::store::Transaction;

/// Loaded by whoever in this process is writing to the log, so that they never collide.
pub(super) type WriteLock = Mutex<Writes>;

#[derive(Default)]
pub(super) struct Writes {
    /// Whether the log may have records from a [`Writer`] that the actor has not read.
    pub unseen_by_actor: bool,
}

/// A transaction on one log, during which its actor and all other replicas wait. Dropping it writes nothing.
pub(super) struct Writer<'a> {
    pub ledger: Ledger,
    transaction: Transaction,
    _lock: MutexGuard<'a, Writes>,
}

impl Experiment {
    /// `lock` is this experiment's [`WriteLock`].
    pub(super) async fn writer<'a>(&self, mut lock: MutexGuard<'a, Writes>) -> Result<Writer<'a>> {
        let transaction = self.service.store().begin(self.id).await?;
        let ledger = Ledger::new(self.service.summary(self.id).await?);
        lock.unseen_by_actor = true;
        Ok(Writer { ledger, transaction, _lock: lock })
    }
}

impl Writer<'_> {
    /// Sends the pending records ahead of the commit, so that they need not stay in memory.
    pub async fn flush(&mut self) -> Result<()> {
        self.transaction.append(&self.ledger.pending).await?;
        self.ledger.pending.clear();
        Ok(())
    }

    pub async fn commit(self) -> Result<Summary> {
        self.transaction.commit(&self.ledger.pending).await?;
        Ok(self.ledger.summary)
    }
}
