//! One commit for all the experiments that have something to write.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::connection::Connection;
use super::insert::insert;
use super::sql::MOST_ROWS;
use super::{Pools, Result, Store, StoreError};
use crate::domain::{Id, Record};

/// Each experiment has at most one batch here. Past this many, they wait to get in.
const QUEUE_LENGTH: usize = 1024;
/// How long a quiet writer keeps its connection. Each return to the pool costs a round trip.
const LINGER: std::time::Duration = std::time::Duration::from_millis(100);

pub(super) type Queue = mpsc::Sender<Batch>;

pub(super) struct Batch {
    experiment: Id,
    records: Vec<Record>,
    done: oneshot::Sender<Result<()>>,
}

impl Store {
    /// Makes records durable, all or none. There must be some, and the first must follow the log's last.
    pub async fn append(&self, experiment: Id, records: Vec<Record>) -> Result<()> {
        if records.len() > MOST_ROWS {
            return self.begin(experiment).await?.commit(&records).await;
        }
        let closed = || StoreError::Unavailable("it is being closed".into());
        let (done, result) = oneshot::channel();
        self.commits.send(Batch { experiment, records, done }).await.map_err(|_| closed())?;
        result.await.map_err(|_| closed())?
    }
}

pub(super) fn start(pools: Arc<Pools>) -> Queue {
    let (queue, batches) = mpsc::channel(QUEUE_LENGTH);
    tokio::spawn(Writer { pools, batches, left_over: None, connection: None }.run());
    queue
}

struct Writer {
    pools: Arc<Pools>,
    batches: mpsc::Receiver<Batch>,
    /// A batch that did not fit in the last commit.
    left_over: Option<Batch>,
    connection: Option<Connection>,
}

impl Writer {
    async fn run(mut self) {
        while let Some(group) = self.gather().await {
            let shared = self.commit(&group).await;
            let one_at_fault = matches!(shared, Err(StoreError::Conflict)) && group.len() > 1;
            for batch in group {
                let result =
                    if one_at_fault { self.commit(std::slice::from_ref(&batch)).await } else { shared.clone() };
                // A caller that has gone needs no answer.
                let _ = batch.done.send(result);
            }
        }
    }

    /// Waits for one batch, and takes along all that came during the last commit.
    async fn gather(&mut self) -> Option<Vec<Batch>> {
        let first = match self.left_over.take() {
            Some(batch) => batch,
            None => self.next().await?,
        };
        let (mut rows, mut group) = (first.records.len(), vec![first]);
        while let Ok(batch) = self.batches.try_recv() {
            rows += batch.records.len();
            if rows > MOST_ROWS {
                self.left_over = Some(batch);
                break;
            }
            group.push(batch);
        }
        Some(group)
    }

    async fn next(&mut self) -> Option<Batch> {
        if self.connection.is_some()
            && let Ok(batch) = tokio::time::timeout(LINGER, self.batches.recv()).await
        {
            return batch;
        }
        self.connection = None;
        self.batches.recv().await
    }

    async fn commit(&mut self, group: &[Batch]) -> Result<()> {
        let started = std::time::Instant::now();
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.pools.commits.acquire().await?,
        };
        let batches: Vec<_> = group.iter().map(|batch| (batch.experiment, batch.records.as_slice())).collect();
        let result = insert(&mut connection, &batches).await;
        // SQLite's one writing connection is shared with all other writes.
        if result.is_ok() && connection.is_postgres() {
            self.connection = Some(connection);
        }
        metrics::histogram!("medusa_commit_seconds").record(started.elapsed());
        result
    }
}
