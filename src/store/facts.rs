//! The log as a learner reads it.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use tokio::runtime::Handle;

use super::columns::{FACT, fact};
use super::{History, Result, Store, StoreError};
use crate::domain::Id;
use crate::learn::{Entry, EpisodeKey, Fact, Log, LogError, Span};

/// Rows read by one statement, which bounds the memory that undecoded rows take.
const READ_AT_ONCE: u64 = 10_000;

impl History {
    /// What [`Log::spans`] returns.
    pub async fn facts_within(&self, spans: &[Span]) -> Result<Vec<Entry>> {
        let mut wanted = HashMap::<EpisodeKey, Vec<&RangeInclusive<u32>>>::default();
        spans.iter().for_each(|span| wanted.entry(span.episode).or_default().push(&span.steps));
        // A step's row is with the step that it arrives at, and starts and exclusions are with step 0.
        let arrivals = |span: &Span| Span { steps: *span.steps.start()..=span.steps.end().saturating_add(1), ..*span };
        let late = wanted.iter().filter(|(_, ranges)| ranges.iter().all(|steps| *steps.start() > 0));
        let rows = spans.iter().map(arrivals).chain(late.map(|(&episode, _)| Span { episode, steps: 0..=0 }));
        let found = self.rows_within((FACT, fact), &rows.collect::<Vec<_>>()).await?;
        let is_wanted = |entry: &Entry| {
            matches!(entry.fact, Fact::Start { .. } | Fact::Learn(_))
                || wanted[&entry.episode].iter().any(|steps| steps.contains(&entry.step))
        };
        let mut entries: Vec<Entry> = found.into_iter().flatten().filter(is_wanted).collect();
        entries.sort_by_key(|entry| entry.seq);
        entries.dedup_by_key(|entry| entry.seq);
        Ok(entries)
    }
}

/// One experiment's facts, for threads outside the async runtime.
pub struct Facts {
    store: Store,
    experiment: Id,
    runtime: Handle,
}

impl Store {
    /// Must be called within the runtime.
    pub fn facts(&self, experiment: Id) -> Facts {
        Facts { store: self.clone(), experiment, runtime: Handle::current() }
    }
}

impl From<StoreError> for LogError {
    fn from(error: StoreError) -> Self {
        Self(error.to_string())
    }
}

impl Log for Facts {
    fn entries(&self, seqs: RangeInclusive<u64>) -> std::result::Result<Vec<Entry>, LogError> {
        let mut entries = Vec::new();
        for first in seqs.clone().step_by(READ_AT_ONCE as usize) {
            let last = first.saturating_add(READ_AT_ONCE - 1).min(*seqs.end());
            let history = self.store.bulk_history(self.experiment, last);
            let rows = self.runtime.block_on(history.rows_from((FACT, fact), first))?;
            let at_end = rows.is_empty();
            entries.extend(rows.into_iter().flatten());
            if at_end {
                break;
            }
        }
        Ok(entries)
    }

    fn milestones(&self, seqs: RangeInclusive<u64>, every: u32) -> std::result::Result<Vec<Entry>, LogError> {
        let history = self.store.bulk_history(self.experiment, *seqs.end());
        let rows = self.runtime.block_on(history.milestones((FACT, fact), *seqs.start(), every))?;
        Ok(rows.into_iter().flatten().collect())
    }

    fn spans(&self, spans: &[Span], head: u64) -> std::result::Result<Vec<Entry>, LogError> {
        Ok(self.runtime.block_on(self.store.bulk_history(self.experiment, head).facts_within(spans))?)
    }
}
