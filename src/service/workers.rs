//! Threads for work that is too long for a request thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Semaphore, oneshot};

use super::{Error, Result};

/// A kind of work. Each has its own threads and its own queue, so that none waits behind another.
#[derive(Clone, Copy, Debug)]
pub enum Lane {
    /// Work that a controller is waiting for.
    Urgent,
    /// Reading and writing files, summarising the posterior, and solving for export.
    Report,
    /// Learning that steps do not wait for.
    Background,
}

impl Lane {
    /// The `nice` value of the lane's threads. A thread that serves a step preempts one with a higher value almost at
    /// once.
    fn niceness(self) -> i32 {
        match self {
            Self::Urgent => 0,
            Self::Report => 5,
            Self::Background => 15,
        }
    }

    /// Gives the calling thread this lane's priority. Only Linux keeps one for each thread.
    fn enter(self) {
        if cfg!(target_os = "linux") {
            // SAFETY: `nice` takes no pointer. If it fails, the thread just keeps its priority.
            #[cfg(unix)]
            unsafe {
                libc::nice(self.niceness());
            }
        }
    }
}

pub(super) struct Workers([(ThreadPool, Arc<Semaphore>); 3]);

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self([Lane::Urgent, Lane::Report, Lane::Background].map(|lane| {
            let threads = match lane {
                Lane::Urgent => threads,
                // With threads to spare, a long piece of work never holds up all short ones.
                Lane::Report => threads + 2,
                // Niceness counts only within a scheduling group, so it does not favour a local Postgres. One core is
                // left free for that.
                Lane::Background => (threads - 1).max(1),
            };
            let pool = ThreadPoolBuilder::new()
                .num_threads(threads)
                .thread_name(move |_| format!("{lane:?}").to_lowercase())
                .start_handler(move |_| lane.enter());
            (pool.build().expect("the system can start threads"), Arc::new(Semaphore::new(threads)))
        }))
    }

    /// Work starts in the order in which it was asked for. Dropping the future before then cancels it.
    pub async fn run<T: Send + 'static>(&self, lane: Lane, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let (pool, places) = &self.0[lane as usize];
        let place = places.clone().acquire_owned().await;
        let (sender, result) = oneshot::channel();
        pool.spawn(move || {
            let result = catch_unwind(AssertUnwindSafe(work));
            drop(place);
            // Whoever asked may have gone.
            let _ = sender.send(result.ok());
        });
        result.await.ok().flatten().ok_or_else(|| Error::Internal("background work panicked".into()))
    }
}

/// Hands freed memory back to the system, which glibc does not do unasked.
pub(super) fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` takes no pointer, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_error_and_the_lane_goes_on() {
        let workers = Workers::new(1);
        assert!(matches!(workers.run(Lane::Urgent, || panic!("on purpose")).await, Err::<(), _>(Error::Internal(_))));
        assert_eq!(workers.run(Lane::Urgent, || 7).await.unwrap(), 7);
    }
}
