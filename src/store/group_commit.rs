//! One commit for all the experiments that have something to write.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::connection::Pool;
use super::insert::insert;
use super::sql::{MOST_ROWS, Sql};
use super::{Result, Store, StoreError};
use crate::domain::{Id, Record};

/// Each experiment has at most one batch here. Past this many, they wait to get in.
const QUEUE_LENGTH: usize = 1024;
/// A readiness probe writes nothing, so it cannot see a full disk. Probes therefore fail for this long after a commit
/// has met one, unless a later commit succeeds.
const FAILURE_STANDS: Duration = Duration::from_secs(5);

pub(super) type Queue = mpsc::Sender<Request>;

pub(super) struct Request {
    /// `None` for a probe.
    batch: Option<(Id, Vec<Record>)>,
    done: oneshot::Sender<Result<()>>,
}

impl Request {
    fn rows(&self) -> usize {
        self.batch.as_ref().map_or(1, |batch| batch.1.len())
    }
}

impl Store {
    /// Makes records durable, all or none. There must be some, and the first must follow the log's last.
    pub async fn append(&self, experiment: Id, records: Vec<Record>) -> Result<()> {
        if records.len() > MOST_ROWS {
            return Box::pin(async { self.begin(experiment).await?.commit(&records).await }).await;
        }
        self.request(Some((experiment, records))).await
    }

    /// Checks the path that a step takes, through the queue and an insert into the log, but adds no row.
    pub(super) async fn probe(&self) -> Result<()> {
        self.request(None).await
    }

    async fn request(&self, batch: Option<(Id, Vec<Record>)>) -> Result<()> {
        let closed = || StoreError::Unavailable("it is being closed".into());
        let (done, result) = oneshot::channel();
        self.commits.send(Request { batch, done }).await.map_err(|_| closed())?;
        result.await.map_err(|_| closed())?
    }
}

pub(super) fn start(pool: Pool) -> Queue {
    let (queue, requests) = mpsc::channel(QUEUE_LENGTH);
    tokio::spawn(Committer { pool, requests, left_over: None, failure: None }.run());
    queue
}

struct Committer {
    pool: Pool,
    requests: mpsc::Receiver<Request>,
    /// A request that did not fit in the last commit.
    left_over: Option<Request>,
    /// Why the last commit failed and when, if the disk was to blame.
    failure: Option<(StoreError, Instant)>,
}

impl Committer {
    async fn run(mut self) {
        while let Some(group) = self.gather().await {
            let shared = self.commit(&group).await;
            let one_at_fault = matches!(shared, Err(StoreError::Conflict | StoreError::Rejected(_))) && group.len() > 1;
            for request in group {
                let result =
                    if one_at_fault { self.commit(std::slice::from_ref(&request)).await } else { shared.clone() };
                // A caller that has gone needs no answer.
                let _ = request.done.send(result);
            }
        }
    }

    /// Waits for one request, and takes along all that came during the last commit.
    async fn gather(&mut self) -> Option<Vec<Request>> {
        let first = match self.left_over.take() {
            Some(request) => request,
            None => self.requests.recv().await?,
        };
        let (mut rows, mut group) = (first.rows(), vec![first]);
        while let Ok(request) = self.requests.try_recv() {
            rows += request.rows();
            if rows > MOST_ROWS {
                self.left_over = Some(request);
                break;
            }
            group.push(request);
        }
        Some(group)
    }

    async fn commit(&mut self, group: &[Request]) -> Result<()> {
        let batches = group.iter().filter_map(|request| request.batch.as_ref());
        let batches: Vec<_> = batches.map(|(experiment, records)| (*experiment, records.as_slice())).collect();
        if batches.is_empty() {
            return match self.failure.as_ref().filter(|(_, since)| since.elapsed() < FAILURE_STANDS) {
                Some((error, _)) => Err(error.clone()),
                None => self.pool.execute(Sql::new("INSERT INTO log SELECT * FROM log WHERE FALSE")).await.map(drop),
            };
        }
        let started = Instant::now();
        let result = async { insert(&mut self.pool.acquire().await?, &batches).await }.await;
        let full = result.clone().err().filter(|error| matches!(error, StoreError::DiskFull(_)));
        self.failure = full.map(|error| (error, Instant::now()));
        metrics::histogram!("medusa_commit_seconds").record(started.elapsed());
        result
    }
}
