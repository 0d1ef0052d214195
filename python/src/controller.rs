//! The controller with a deadline.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use medusa::client::{self, Advice, Error, Options};
use pyo3::prelude::*;

use crate::convert::{parse, seconds, to_python};
use crate::errors::{invalid, of_call};
use crate::model::names;
use crate::waiting::{interruptible, watched};

/// `None` once it is closed.
#[pyclass(frozen, module = "medusa._native")]
pub struct Controller(Mutex<Option<client::Controller>>);

impl Controller {
    fn with<T: Send>(&self, py: Python, call: impl FnOnce(&mut client::Controller) -> T + Send) -> PyResult<T> {
        py.detach(|| self.0.lock().ok()?.as_mut().map(call)).ok_or_else(|| invalid("the controller is closed"))
    }

    fn advise<'py>(
        &self,
        py: Python<'py>,
        call: impl FnOnce(&mut client::Controller) -> Result<Advice, Error> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.with(py, call)?.map_err(of_call)?)
    }
}

#[pymethods]
impl Controller {
    /// `times` has the `deadline`, `refresh` and `patience` of the Python class, in seconds.
    #[new]
    fn new(py: Python, url: String, folder: PathBuf, key: Option<String>, times: [f64; 3]) -> PyResult<Self> {
        let (deadline, refresh) = (seconds("deadline", times[0])?, seconds("refresh", times[1])?);
        let options = Options { deadline, refresh, patience: seconds("patience", times[2])?, key };
        let open = move || client::Controller::open(&url, folder, &options).map_err(of_call);
        Ok(Self(Some(watched(py, (1, None), open)?).into()))
    }

    fn names(&self, py: Python) -> PyResult<[Vec<String>; 3]> {
        self.with(py, |controller| names(controller.spaces()))
    }

    fn advice<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.with(py, |controller| controller.advice().cloned())?)
    }

    fn start_episode<'py>(&self, body: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let start = parse(body)?;
        self.advise(body.py(), |controller| controller.start_episode(start))
    }

    fn report<'py>(&self, body: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let report = parse(body)?;
        self.advise(body.py(), |controller| controller.report(report))
    }

    fn answer<'py>(&self, step: Option<u32>, body: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let answer = parse(body)?;
        self.advise(body.py(), |controller| controller.answer(step, answer))
    }

    fn flush(&self, py: Python, timeout: Option<f64>) -> PyResult<bool> {
        /// The wait is in pauses of this length, outside the lock, so that other threads can go on stepping.
        const PAUSE: Duration = Duration::from_millis(5);
        let (began, most) = (Instant::now(), timeout.map_or(Ok(Duration::MAX), |most| seconds("timeout", most))?);
        while !self.with(py, |controller| controller.flush(Duration::ZERO))? {
            if began.elapsed() >= most {
                return Ok(false);
            }
            interruptible(py, None, |go_on| go_on().then(|| std::thread::sleep(PAUSE)))?;
        }
        Ok(true)
    }

    fn trouble(&self, py: Python) -> PyResult<Option<String>> {
        self.with(py, |controller| controller.trouble())
    }

    fn close(&self, py: Python) {
        py.detach(|| self.0.lock().map(|mut controller| drop(controller.take())).ok());
    }
}
