//! Writing an experiment's history out, a page of the log at a time.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::{Error, Experiment, Lane, Result, limits};
use crate::domain::{Episode, StepInfo};
use crate::format::history::{Event, Format, Note, Record, Writer};
use crate::learn::EpisodeKey;
use crate::pomdp::{Action, Belief, Spaces};
use crate::store::{Cursor, History};

const PAGE_RECORDS: u32 = 2_000;
const CHUNK_BYTES: usize = 64 << 10;
/// A reader that takes nothing for this long loses its export, which frees the place for another.
const READER_PATIENCE: Duration = Duration::from_secs(60);

type Chunk = io::Result<Vec<u8>>;

impl Experiment {
    /// The history as it is now, in chunks. If it cannot be finished, the last chunk is an error.
    pub async fn export(self: &Arc<Self>, format: Format) -> Result<mpsc::Receiver<Chunk>> {
        let busy = |_| Error::Busy(format!("{} exports are already under way", limits::EXPORTS));
        let place = self.service.0.exports.clone().try_acquire_owned().map_err(busy)?;
        let history = self.service.store().bulk_history(self.id, self.service.summary(self.id).await?.head);
        let (sender, chunks) = mpsc::channel(4);
        let (experiment, runtime) = (self.clone(), Handle::current());
        let work = move || {
            Lane::Report.enter();
            let pipe = Pipe { sender: sender.clone(), runtime: runtime.clone() };
            let written =
                write(&history, &runtime, experiment.spaces(), format, BufWriter::with_capacity(CHUNK_BYTES, pipe));
            drop(place);
            if let Err(error) = written {
                // Waiting for room could take for ever, and a short file must not pass for a whole one.
                runtime.spawn(async move { sender.send(Err(error)).await });
            }
        };
        std::thread::Builder::new()
            .name("export".into())
            .spawn(work)
            .map_err(|error| Error::Internal(error.to_string()))?;
        Ok(chunks)
    }
}

struct Pipe {
    sender: mpsc::Sender<Chunk>,
    runtime: Handle,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.runtime.block_on(self.sender.send_timeout(Ok(bytes.to_vec()), READER_PATIENCE));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write(history: &History, runtime: &Handle, spaces: &Spaces, format: Format, out: impl Write) -> io::Result<()> {
    let mut rows = Rows { writer: Writer::new(out, spaces, format), advised: None };
    let mut episode: Option<Episode> = None;
    let mut mark = Some(Cursor { episode: EpisodeKey(1), step: 0, seq: 0 });
    while let Some(from) = mark {
        let records;
        (records, mark) = runtime.block_on(history.after(from, PAGE_RECORDS)).map_err(io::Error::other)?;
        for record in &records {
            if let Some(episode) = episode.as_ref().filter(|e| (e.key, e.latest.step) != (record.episode, record.step))
            {
                rows.add(episode)?;
            }
            match Episode::begun_by(record) {
                Some(next) => episode = Some(next),
                None => episode.iter_mut().for_each(|episode| episode.fold(record)),
            }
        }
    }
    episode.iter().try_for_each(|episode| rows.add(episode))?;
    rows.writer.finish()
}

struct Rows<'a, W: Write> {
    writer: Writer<'a, W>,
    /// The action that was advised at the step before, with its chance.
    advised: Option<(Action, f64)>,
}

impl<W: Write> Rows<'_, W> {
    /// Writes how the episode came to its latest step, and the answers for that step.
    fn add(&mut self, episode: &Episode) -> io::Result<()> {
        let (id, latest): (Arc<str>, _) = (episode.id.as_str().into(), &episode.latest);
        let note = |info: &StepInfo| Note { time: info.time.clone(), context: info.context.clone() };
        let arrival = match &latest.arrival {
            Some(report) => Event::Step {
                action: report.action,
                percept: report.percept.clone(),
                reward: report.reward,
                done: report.done,
                advised: self.advised.map(|advised| advised.0),
                probability: self.advised.map(|advised| advised.1),
                note: note(&report.info),
            },
            None => Event::Start {
                belief: episode.start.belief.clone().and_then(Belief::from_weights),
                learn: episode.learn,
                explore: episode.start.explore,
                note: note(&episode.start.info),
            },
        };
        self.advised = latest.advice().and_then(|given| given.action);
        self.writer.write(&Record { episode: id.clone(), step: latest.step.saturating_sub(1), event: arrival })?;
        for (source, answer) in &latest.answers {
            let event = Event::Answer { source: Some(source.clone()), answer: answer.clone() };
            self.writer.write(&Record { episode: id.clone(), step: latest.step, event })?;
        }
        Ok(())
    }
}
