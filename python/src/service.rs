//! The API's calls, to a service in this process or at a URL.

use std::path::PathBuf;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use medusa::client::{self, Call, Client, Error};
use medusa::internal::Embedded;
use pyo3::exceptions::{PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tokio::runtime::{Builder, Runtime};

use crate::convert::{from_json, seconds, to_json};
use crate::errors::{invalid, of_call};
use crate::waiting::{cores, interruptible};

/// How often a wait looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

enum Backend {
    Embedded(Embedded, Runtime),
    /// With how long to keep repeating a call.
    Remote(Client, Duration),
}

#[pyclass(frozen, module = "medusa._native")]
pub struct Service {
    /// `None` only while it is being dropped.
    backend: Option<Backend>,
    /// A forked process has none of the threads that serve it.
    process: u32,
}

impl Service {
    fn new(backend: Backend) -> Self {
        Self { backend: Some(backend), process: std::process::id() }
    }

    fn embedded(py: Python, open: impl AsyncFnOnce() -> Result<Embedded, String> + Send) -> PyResult<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("medusa").enable_all().build()?;
        let embedded = py.detach(|| runtime.block_on(open())).map_err(PyOSError::new_err)?;
        Ok(Self::new(Backend::Embedded(embedded, runtime)))
    }

    fn backend(&self) -> Option<&Backend> {
        self.backend.as_ref().filter(|_| self.process == std::process::id())
    }
}

#[pymethods]
impl Service {
    #[staticmethod]
    fn scratch(py: Python, file: PathBuf) -> PyResult<Self> {
        Self::embedded(py, async || Embedded::scratch(&file, cores()).await)
    }

    #[staticmethod]
    fn open(py: Python, database: &str) -> PyResult<Self> {
        Self::embedded(py, async || Embedded::open(database, cores()).await)
    }

    #[staticmethod]
    fn connect(url: &str, key: Option<&str>, patience: f64) -> PyResult<Self> {
        Ok(Self::new(Backend::Remote(Client::new(url, key).map_err(of_call)?, seconds("patience", patience)?)))
    }

    /// A body of bytes is sent as it is, and any other as JSON. The reply is parsed, unless it is wanted `raw`.
    #[pyo3(signature = (method, path, body=None, raw=false, progress=None))]
    fn call<'py>(
        &self,
        py: Python<'py>,
        method: String,
        path: String,
        body: Option<&Bound<PyAny>>,
        raw: bool,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let forked = "an experiment belongs to the process that made it; create or open it again in this one";
        let backend = self.backend().ok_or_else(|| PyRuntimeError::new_err(forked))?;
        let body = match body.map(|body| (body, body.cast::<PyBytes>())) {
            Some((_, Ok(bytes))) => bytes.as_bytes().to_vec(),
            Some((body, _)) => to_json(body, method == "PATCH")?,
            None => Vec::new(),
        };
        let call = Call { method, path, body };
        let reply = interruptible(py, progress.as_ref(), |go_on| match backend {
            Backend::Embedded(embedded, runtime) => call_embedded(embedded, runtime, call, go_on),
            Backend::Remote(client, patience) => client.call(&call, *patience, go_on),
        });
        let reply = reply?.map_err(of_call)?;
        if raw {
            return Ok(PyBytes::new(py, &reply).into_any());
        }
        from_json(py, &reply).map_err(|_| invalid("the reply is not Medusa's; check the URL and any proxy"))
    }

    /// Makes a call and does not wait for it, which suits a finaliser.
    fn call_later(&self, method: String, path: String) {
        if let Some(Backend::Embedded(embedded, runtime)) = self.backend() {
            runtime.spawn(embedded.request(method, path, Vec::new()));
        }
    }

    /// Stores what has been learned, and closes the database.
    fn close(&self, py: Python) {
        if let Some(Backend::Embedded(embedded, runtime)) = self.backend() {
            py.detach(|| runtime.block_on(embedded.stop()));
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        match self.backend.take() {
            backend if self.process != std::process::id() => std::mem::forget(backend),
            Some(Backend::Embedded(_, runtime)) => runtime.shutdown_background(),
            _ => {}
        }
    }
}

/// A call that its caller gives up on still runs to its end, as it would on a server.
fn call_embedded(
    embedded: &Embedded,
    runtime: &Runtime,
    call: Call,
    go_on: &dyn Fn() -> bool,
) -> Result<Vec<u8>, Error> {
    let mut request = embedded.request(call.method, call.path, call.body);
    let _entered = runtime.enter();
    // Most steps wait for nothing, and so need no timer.
    let mut reply = request.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    loop {
        match reply {
            Poll::Ready(Ok((200..300, body))) => return Ok(body.into()),
            Poll::Ready(Ok((status, body))) => return Err(Error::of_reply(status, &body)),
            Poll::Ready(Err(detail)) => return Err(Error::Refused { status: 500, detail }),
            Poll::Pending => {}
        }
        reply = runtime.block_on(tokio::time::timeout(POLL, &mut request)).map_or(Poll::Pending, Poll::Ready);
        if reply.is_pending() && !go_on() {
            runtime.spawn(request);
            return Err(Error::Away("the call was interrupted".into()));
        }
    }
}

/// Any text as one part of a path.
#[pyfunction]
pub fn path_segment(text: &str) -> String {
    client::path_segment(text)
}
