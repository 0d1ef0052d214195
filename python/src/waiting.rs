//! Long work with the GIL released, which shows progress and stops on Ctrl-C.

use std::cell::OnceCell;

use pyo3::prelude::*;

/// Called with the work's status while it lasts.
pub type Progress<'a> = Option<&'a Py<PyAny>>;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs Python's signal handlers, and shows the status.
fn check_in(progress: Progress, status: &str) -> PyResult<()> {
    Python::attach(|py| {
        py.check_signals()?;
        progress.map_or(Ok(()), |show| show.call1(py, (status,)).map(drop))
    })
}

/// The work's threads are its own, so it also runs in a process that has been forked.
pub fn watched<T: Send + 'static>(
    py: Python,
    (threads, progress): (usize, Progress),
    work: impl FnOnce() -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    py.detach(|| medusa::solve::watched(threads, work, |status| check_in(progress, status)))?
}

/// For a wait that asks now and then whether to go on. Whatever interrupts it is raised.
pub fn interruptible<T: Send>(
    py: Python,
    progress: Progress,
    wait: impl FnOnce(&dyn Fn() -> bool) -> T + Send,
) -> PyResult<T> {
    py.detach(|| {
        let interruption = OnceCell::new();
        let result = wait(&|| check_in(progress, "").map_err(|error| drop(interruption.set(error))).is_ok());
        interruption.into_inner().map_or(Ok(result), Err)
    })
}
