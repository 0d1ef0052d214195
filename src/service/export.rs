//! Writing an experiment's history out, a page of the log at a time.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc;

use super::{Error, Experiment, Result, limits};
use crate::domain::{self, Episode, StepInfo};
use crate::format::history::{Event, Format, Note, Record, Start, Writer};
use crate::learn::EpisodeKey;
use crate::pomdp::{Action, Belief};
use crate::store::{Cursor, History};

/// Encoding a page takes about a millisecond, for which it holds a request thread.
const PAGE_RECORDS: u32 = 1_000;

type Chunk = io::Result<Vec<u8>>;

impl Experiment {
    /// The history as it is now, in chunks. If it cannot be finished, the last chunk is an error.
    pub async fn export(self: &Arc<Self>, format: Format) -> Result<mpsc::Receiver<Chunk>> {
        let busy = |_| Error::Busy(format!("{} exports are already under way", limits::EXPORTS));
        let place = self.service.0.exports.clone().try_acquire_owned().map_err(busy)?;
        let history = self.service.store().bulk_history(self.id, self.service.summary(self.id).await?.head);
        let (experiment, (sender, chunks)) = (self.clone(), mpsc::channel(1));
        tokio::spawn(async move {
            // The error breaks the response off, so that a partial file is not taken for a whole one.
            if let Err(error) = experiment.write_history(&history, format, &sender).await {
                drop(sender.send(Err(error)).await);
            }
            drop(place);
        });
        Ok(chunks)
    }

    /// Reads each page only once the reader has room for it, so a stalled reader holds up no one.
    async fn write_history(&self, history: &History, format: Format, sender: &mpsc::Sender<Chunk>) -> io::Result<()> {
        let text = Mutex::default();
        let take_text = || std::mem::take(&mut *text.lock().expect("nothing panics under this lock"));
        let mut rows = Rows { writer: Writer::new(Buffer(&text), self.spaces(), format), advised: None, overall: 0 };
        let mut episode: Option<Episode> = None;
        let mut cursor = Some(Cursor { episode: EpisodeKey(1), step: 0, seq: 0 });
        while let Some(from) = cursor {
            let room = sender.reserve().await.map_err(io::Error::other)?;
            let _permit = self.service.0.export_threads.acquire().await;
            let records;
            (records, cursor) = history.after(from, PAGE_RECORDS).await.map_err(io::Error::other)?;
            for record in &records {
                let is_past = |episode: &&Episode| (episode.key, episode.latest.step) != (record.episode, record.step);
                episode.iter().filter(is_past).try_for_each(|episode| rows.add(episode))?;
                if let domain::Event::Step { .. } = record.event {
                    rows.overall = record.totals.steps - 1;
                }
                match Episode::begun_by(record) {
                    Some(next) => episode = Some(next),
                    None => episode.iter_mut().for_each(|episode| episode.fold(record)),
                }
            }
            room.send(Ok(take_text()));
        }
        episode.iter().try_for_each(|episode| rows.add(episode))?;
        rows.writer.finish()?;
        sender.send(Ok(take_text())).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// Text that can be taken out while a writer still holds it.
struct Buffer<'a>(&'a Mutex<Vec<u8>>);

impl Write for Buffer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().expect("nothing panics under this lock").write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Rows<'a, W: Write> {
    writer: Writer<'a, W>,
    /// The action that was advised at the step before, with its chance.
    advised: Option<(Action, f64)>,
    /// The number of the step that was last read, among those of all episodes.
    overall: u64,
}

impl<W: Write> Rows<'_, W> {
    /// Writes the row of the start or the report that led to the episode's latest step, and then that step's answers.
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
                overall: Some(self.overall),
                note: note(&report.info),
            },
            None => Event::Start(Start {
                seen: episode.start.seen,
                dated: episode.start.dated,
                mission: episode.start.mission.clone(),
                belief: episode.start.belief.clone().and_then(Belief::from_weights),
                learn: episode.learn,
                explore: episode.start.explore,
                note: note(&episode.start.info),
            }),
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
