//! A controller's background threads: one syncs the journal, one sends it, and one renews the copy.
//!
//! The robot's own thread thus waits for neither the disk nor the network beyond its deadline.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::json;

use super::copy::LocalCopy;
use super::http::PAUSES;
use super::journal::{self, Line, Offset, Reader};
use super::{Advice, Call, Client, Error, path_segment};

/// A call with no reply after this long is sent again.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// The timeout for fetching a copy. It is long, since the service first has to solve the policy.
const COPY_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct State {
    /// How far the journal is written, safe from a loss of power, and sent.
    pub written: Offset,
    synced: Offset,
    pub sent: Offset,
    /// The reply to the call that ends at `sent`.
    pub reply: Option<Result<Advice, Error>>,
    /// Why the next call is not getting through.
    pub trouble: Option<String>,
    /// How many calls have been set aside, and why the last was.
    pub refused: (u64, String),
    /// A newer copy, for the controller to take.
    pub copy: Option<LocalCopy>,
    closing: bool,
}

pub struct Shared {
    folder: PathBuf,
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
    }

    /// Waits until a condition holds, the time is up, or the controller closes.
    pub fn wait(&self, most: Duration, holds: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self.changed.wait_timeout_while(self.state(), most, |state| !state.closing && !holds(state));
        waited.expect("nothing panics under this lock").0
    }

    /// False if the controller closed meanwhile.
    fn pause(&self, time: Duration) -> bool {
        !self.wait(time, |_| false).closing
    }

    /// A `go_on` for [`Client::call`], which gives up after `most` or when the controller closes.
    fn go_on(&self, most: Duration) -> impl FnMut() -> bool {
        let began = Instant::now();
        move || !self.state().closing && began.elapsed() < most
    }
}

pub struct Link {
    pub shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Link {
    /// The copy is renewed after `first` has passed, and then every `refresh`.
    pub fn start(
        [sending, fetching]: [Client; 2],
        folder: &Path,
        written: Offset,
        (copy, first, refresh): (LocalCopy, Duration, Duration),
    ) -> io::Result<Self> {
        let reader = Reader::open(folder, written)?;
        let state = Mutex::new(State { written, synced: reader.next, sent: reader.next, ..State::default() });
        let shared = Arc::new(Shared { folder: folder.into(), state, changed: Condvar::new() });
        let mut link = Self { shared, threads: Vec::new() };
        link.spawn("medusa-sync", keep_synced)?;
        link.spawn("medusa-send", move |shared| keep_sending(shared, &sending, reader))?;
        link.spawn("medusa-copy", move |shared| keep_current(shared, &fetching, copy, first, refresh))?;
        Ok(link)
    }

    fn spawn(&mut self, name: &str, run: impl FnOnce(&Shared) + Send + 'static) -> io::Result<()> {
        let shared = self.shared.clone();
        self.threads.push(std::thread::Builder::new().name(name.into()).spawn(move || run(&shared))?);
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.shared.change(|state| state.closing = true);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn keep_synced(shared: &Shared) {
    loop {
        let State { written, synced, closing, .. } = *shared.wait(Duration::MAX, |state| state.written > state.synced);
        match journal::sync(&shared.folder, synced, written) {
            _ if closing => return,
            Ok(()) => shared.change(|state| state.synced = written),
            Err(error) => {
                shared.change(|state| state.trouble = Some(format!("the steps cannot be kept on disk: {error}")));
                shared.pause(PAUSES[1]);
            }
        }
    }
}

/// A line is sent only once it is synced. Otherwise the service could hold a step that a restarted controller does not.
fn keep_sending(shared: &Shared, client: &Client, mut reader: Reader) {
    let mut pause = PAUSES[0];
    while !shared.wait(Duration::MAX, |state| state.synced > reader.next).closing {
        match send_next(shared, client, &mut reader) {
            Ok(()) => pause = PAUSES[0],
            Err(error) => {
                shared.change(|state| state.trouble = Some(error.to_string()));
                shared.pause(pause);
                pause = (2 * pause).min(PAUSES[1]);
            }
        }
    }
}

fn send_next(shared: &Shared, client: &Client, reader: &mut Reader) -> Result<(), Error> {
    let (line, after) = reader.peek()?;
    let reply = match serde_json::from_slice(&line).map(call_for) {
        Ok(Some(call)) => Some(deliver(shared, client, &call)?),
        Err(_) if !line.is_empty() => Some(Err(io::Error::other("a line of the journal is damaged").into())),
        _ => None,
    };
    let refusal = reply.as_ref().and_then(|reply| reply.as_ref().err()).map(Error::to_string);
    refusal.iter().try_for_each(|cause| reader.set_aside(&line, cause))?;
    // The line is sent, whether or not that can be noted.
    let noted = reader.advance(after);
    shared.change(|state| {
        (state.sent, state.reply, state.trouble) = (after, reply, None);
        refusal.into_iter().for_each(|cause| state.refused = (state.refused.0 + 1, cause));
    });
    Ok(noted?)
}

/// Sends a call. The inner error is a refusal that no retry would change. The outer one may pass, so the call is
/// retried; that includes a refused key.
fn deliver(shared: &Shared, client: &Client, call: &Call) -> Result<Result<Advice, Error>, Error> {
    let send = |call: &Call| client.call(call, Duration::ZERO, shared.go_on(REPLY_TIMEOUT));
    match send(call) {
        Ok(body) => serde_json::from_slice(&body).map(Ok).map_err(|_| Error::Away("the reply is no advice".into())),
        Err(refusal @ Error::Refused { status: 409 | 413 | 422, .. }) => Ok(Err(refusal)),
        // A 404 is final only if the experiment exists, so that it is the episode that is missing.
        Err(refusal @ Error::Refused { status: 404, .. }) => {
            send(&Call::get(""))?;
            match send(call) {
                Err(Error::Refused { status: 404, .. }) => Ok(Err(refusal)),
                _ => Err(refusal),
            }
        }
        Err(error) => Err(error),
    }
}

fn call_for(line: Line) -> Option<Call> {
    let (method, path, body) = match line {
        Line::At(_) => return None,
        Line::Start(start) => ("POST", "/episodes".into(), json!(start)),
        Line::Report { episode, step, report } => {
            let mut body = json!(report);
            body["step"] = step.into();
            ("POST", format!("/episodes/{}/observations", path_segment(&episode)), body)
        }
        Line::Answer { episode, step, answer } => {
            ("PUT", format!("/episodes/{}/queries/{step}", path_segment(&episode)), json!(answer))
        }
    };
    Some(Call { method: method.into(), path, body: body.to_string().into() })
}

fn keep_current(shared: &Shared, client: &Client, mut copy: LocalCopy, mut pause: Duration, refresh: Duration) {
    while shared.pause(pause) {
        pause = refresh.max(PAUSES[0]);
        match LocalCopy::fetch(client, &shared.folder, Some(copy.clone()), Duration::ZERO, shared.go_on(COPY_TIMEOUT)) {
            Ok(newer) if newer.summary != copy.summary => {
                copy = newer.clone();
                shared.change(|state| state.copy = Some(newer));
            }
            Ok(_) => {}
            // The copy that is held serves until the next try.
            Err(_) => pause = pause.min(5 * PAUSES[1]),
        }
    }
}
