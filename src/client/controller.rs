//! A control loop with a deadline.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::copy::LocalCopy;
use super::http::unique_id;
use super::journal::{Line, Writer};
use super::link::Link;
use super::tracker::Tracker;
use super::{Advice, Answer, Client, Error, Report, Start};
use crate::pomdp::Spaces;

#[derive(Clone, Debug)]
pub struct Options {
    /// How long a call waits for the service before it advises from the copy. 100 ms by default.
    pub deadline: Duration,
    /// How often the copy is renewed. Every minute by default.
    pub refresh: Duration,
    /// How long to try for a first copy, if the folder has none. 30 seconds by default.
    pub patience: Duration,
    /// An access key's secret, with the role `controller`.
    pub key: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        let [deadline, refresh, patience] = [100, 60_000, 30_000].map(Duration::from_millis);
        Self { deadline, refresh, patience, key: None }
    }
}

/// Gives one robot advice by a deadline, whether or not the service replies.
///
/// It keeps a copy of the experiment's model and policy, and advises from that when the service is late or away.
/// Each call is written to its folder first, and sent in order when the network allows. The service counts each once.
/// After a restart it sends what is left, and [`Controller::advice`] carries the episode on.
///
/// ```no_run
/// use medusa::client::{Controller, Options, Report, Start};
/// # fn act(_: &str) -> (String, bool) { ("hear-left".into(), true) }
///
/// let url = "http://127.0.0.1:8080/v1/experiments/ID";
/// let mut controller = Controller::open(url, "outbox", &Options::default())?;
/// let mut advice = controller.start_episode(Start::default())?;
/// while let Some(action) = &advice.action {
///     let (seen, done) = act(action);
///     advice = controller.report(Report { observation: Some(seen), done: Some(done), ..Report::default() })?;
/// }
/// controller.flush(std::time::Duration::from_secs(5));
/// # Ok::<(), medusa::client::Error>(())
/// ```
pub struct Controller {
    deadline: Duration,
    tracker: Tracker,
    advice: Option<Advice>,
    journal: Writer,
    link: Link,
    /// Declared last, so that it is dropped last: the folder stays locked until the link's threads have ended.
    _lock: File,
}

impl Controller {
    /// `url` is an experiment's, and `folder` is this controller's alone. It needs the service only if the folder
    /// has no copy yet.
    pub fn open(url: &str, folder: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let opened = Self::open_in(url, &std::path::absolute(folder)?, options);
        opened.map_err(|error| match error {
            Error::Folder(error) => io::Error::new(error.kind(), format!("{}: {error}", folder.display())).into(),
            other => other,
        })
    }

    fn open_in(url: &str, folder: &Path, options: &Options) -> Result<Self, Error> {
        let client = || Client::new(url, options.key.as_deref());
        let clients = [client()?, client()?];
        std::fs::create_dir_all(folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another controller is using this folder"),
            TryLockError::Error(error) => error,
        })?;
        let (copy, first) = match LocalCopy::load(folder) {
            Some(copy) if url.trim_end_matches('/').ends_with(&copy.summary.id) => (copy, Duration::ZERO),
            Some(LocalCopy { summary, .. }) => {
                return Err(io::Error::other(format!("this folder is for the experiment {}", summary.id)).into());
            }
            None => (LocalCopy::fetch(&clients[1], folder, None, options.patience, || true)?, options.refresh),
        };
        let ((journal, lines), mut tracker) = (Writer::open(folder)?, Tracker::new(&copy));
        for line in &lines {
            if let Ok((position, _)) = tracker.follow(line) {
                tracker.position = position;
            }
        }
        // Only the episode that is still under way needs a plan.
        tracker.move_to(tracker.position.clone());
        let link = Link::start(clients, folder, journal.end, (copy, first, options.refresh))?;
        Ok(Self { deadline: options.deadline, advice: tracker.advise(None), tracker, journal, link, _lock: lock })
    }

    /// The names of the experiment's states, actions and observations.
    pub fn spaces(&self) -> &Spaces {
        self.tracker.spaces()
    }

    /// The latest advice. After a restart, it is the copy's for the step that had been reached.
    pub fn advice(&self) -> Option<&Advice> {
        self.advice.as_ref()
    }

    /// Begins an episode, in place of any that is under way.
    pub fn start_episode(&mut self, start: Start) -> Result<Advice, Error> {
        self.submit(Line::Start(Start { id: start.id.or_else(|| Some(unique_id())), ..start }))
    }

    /// Reports the present step, and gives advice for the next.
    pub fn report(&mut self, report: Report) -> Result<Advice, Error> {
        let present = self.tracker.present()?;
        let action = report.action.or_else(|| self.advice.as_ref()?.action.clone());
        let (episode, step) = (present.episode.clone(), present.step);
        self.submit(Line::Report { episode, step, report: Report { action, ..report } })
    }

    /// Says what the state was at a step of this episode, or else is now. It may revise the advice.
    pub fn answer(&mut self, step: Option<u32>, answer: Answer) -> Result<Advice, Error> {
        let present = self.tracker.present()?;
        self.submit(Line::Answer { episode: present.episode.clone(), step: step.unwrap_or(present.step), answer })
    }

    /// Waits until every call has been sent, and says whether that was in time. The rest stay in the folder.
    pub fn flush(&self, most: Duration) -> bool {
        self.link.shared.wait(most, |state| state.sent >= self.journal.end).sent >= self.journal.end
    }

    /// Why calls are not reaching the service now. If they are, it reports any that the service has refused for good.
    pub fn trouble(&self) -> Option<String> {
        let state = self.link.shared.state();
        let (count, cause) = &state.refused;
        let refusals = || format!("{count} calls were refused, and are kept in refused.jsonl; the last: {cause}");
        state.trouble.clone().or_else(|| (*count > 0).then(refusals))
    }

    /// Checks a call, writes it to the journal, and waits for the reply until the deadline. After an error, the
    /// position is unchanged.
    fn submit(&mut self, line: Line) -> Result<Advice, Error> {
        let began = Instant::now();
        if let Some(copy) = self.link.shared.state().copy.take() {
            self.tracker.renew(&copy);
        }
        let (after, warning) = self.tracker.follow(&line)?;
        self.write(&line)?;
        let before = self.tracker.move_to(after);
        let step = self.tracker.present()?.step;

        // While calls are failing, none of the deadline is spent on this one.
        let (end, left) = (self.journal.end, self.deadline.saturating_sub(began.elapsed()));
        let mut state = self.link.shared.wait(left, |state| state.sent >= end || state.trouble.is_some());
        let reply = if state.sent >= end { state.reply.take() } else { None };
        drop(state);
        let own = |tracker: &mut Tracker, warning| tracker.advise(warning).expect("there is a position");
        let advice = match reply {
            Some(Ok(advice)) if advice.step == step => {
                self.tracker.adopt(&advice.belief);
                advice
            }
            // A step that has been taken cannot be taken back, so the mission goes on from the copy.
            Some(Err(_)) if matches!(line, Line::Report { .. }) => own(&mut self.tracker, Some("refused")),
            Some(Err(refusal)) => {
                self.tracker.move_to(before.clone());
                self.write(&Line::At(before))?;
                return Err(refusal);
            }
            _ => own(&mut self.tracker, warning),
        };
        Ok(self.advice.insert(advice).clone())
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        self.journal.append(line, || self.tracker.position.clone())?;
        self.link.shared.change(|state| state.written = self.journal.end);
        Ok(())
    }
}
