//! Watching long work from another thread, and stopping it.
//!
//! Solvers and samplers call [`checkpoint`] in their outer loops. Stopped work unwinds from there,
//! so no caller has to tell a result that was cut short from a whole one.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

/// How often the watcher is asked whether to go on.
const POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Watch {
    is_stopped: AtomicBool,
    status: Mutex<String>,
}

thread_local! {
    static WATCH: OnceCell<Arc<Watch>> = const { OnceCell::new() };
}

/// Runs `work` on `threads` threads of its own. Meanwhile `go_on` is shown its status twenty times
/// a second, and an error from it stops the work.
///
/// ```
/// use medusa::solve::{Request, watched};
///
/// let model = medusa::study::worlds::named("hallway").unwrap().truth;
/// let solving = watched(1, move || Request::default().solve(&model), |_status| Err("no patience"));
/// assert_eq!(solving.err(), Some("no patience"));
/// ```
pub fn watched<T: Send + 'static, E>(
    threads: usize,
    work: impl FnOnce() -> T + Send + 'static,
    mut go_on: impl FnMut(&str) -> Result<(), E>,
) -> Result<T, E> {
    let (watch, (sender, results)) = (Arc::new(Watch::default()), mpsc::channel());
    let shared = watch.clone();
    let enter = move |_| WATCH.with(|own| drop(own.set(shared.clone())));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(enter).build();
    let pool = pool.expect("the system can start threads");
    pool.spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(work)))));
    loop {
        if let Ok(result) = results.recv_timeout(POLL) {
            return Ok(result.unwrap_or_else(|panic| resume_unwind(panic)));
        }
        let status = watch.status.lock().expect("nothing panics under this lock").clone();
        go_on(&status).inspect_err(|_| watch.is_stopped.store(true, Relaxed))?;
    }
}

/// Unwinds if this thread's work has been stopped.
pub(crate) fn checkpoint() {
    if WATCH.with(|own| own.get().is_some_and(|watch| watch.is_stopped.load(Relaxed))) {
        resume_unwind(Box::new(()));
    }
}

/// Says how far this thread's work has come, if it is [`watched`]. It may stop here too.
pub fn report_status(status: impl FnOnce() -> String) {
    checkpoint();
    if let Some(watch) = WATCH.with(|own| own.get().cloned()) {
        let status = status();
        *watch.status.lock().expect("nothing panics under this lock") = status;
    }
}
