//! Reading what has happened. These go straight to the store, so no replica can be stale.

use std::ops::RangeInclusive;

use super::{Error, Experiment, Result, Service};
use crate::domain::{Episode, Id, QueryStatus, Record, Summary, Timestep, now};
use crate::learn::{EpisodeKey, Span};
use crate::store::History;

/// The steps before a query that are shown with it.
const RECENT_STEPS: u32 = 5;

/// Part of a list, and where the rest begins.
pub struct Page<T, Cursor = u64> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

impl<T, Cursor> Page<T, Cursor> {
    /// `items` has one more than `most` if there is a next page.
    pub(super) fn of(mut items: Vec<T>, most: u32, cursor: impl Fn(&T) -> Cursor) -> Self {
        let more = items.len() > most as usize;
        items.truncate(most as usize);
        Self { next: items.last().filter(|_| more).map(cursor), items }
    }
}

/// A query, with what a person needs to answer it.
pub struct QueryContext {
    pub episode: String,
    /// The last few steps, of which the last is the one asked about.
    pub timesteps: Vec<Timestep>,
}

impl Experiment {
    async fn snapshot(&self) -> Result<(Summary, History)> {
        let summary = self.service.summary(self.id).await?;
        let history = self.service.store().history(self.id, summary.head);
        Ok((summary, history))
    }

    /// The part of the log that comes before `cursor`.
    fn before(&self, summary: &Summary, cursor: Option<u64>) -> History {
        let head = cursor.map_or(summary.head, |seq| seq.saturating_sub(1).min(summary.head));
        self.service.store().history(self.id, head)
    }

    async fn named(&self, history: &History, id: &str) -> Result<Episode> {
        history.episodes_named(&[id]).await?.pop().ok_or_else(|| Error::no_episode(self.id, id))
    }

    pub async fn episode(&self, id: &str) -> Result<Episode> {
        self.named(&self.snapshot().await?.1, id).await
    }

    /// Episodes, newest first.
    pub async fn episodes(&self, cursor: Option<u64>, most: u32) -> Result<Page<Episode>> {
        let (summary, history) = self.snapshot().await?;
        let keys = Page::of(self.before(&summary, cursor).latest_episodes(most + 1).await?, most, |key| key.0);
        let items = history.episodes(&keys.items).await?.into_iter().rev().collect();
        Ok(Page { items, next: keys.next })
    }

    /// Those of these steps that the episode has reached.
    pub async fn timesteps(&self, id: &str, steps: RangeInclusive<u32>) -> Result<Vec<Timestep>> {
        let (summary, history) = self.snapshot().await?;
        let episode = self.named(&history, id).await?.key;
        let records = history.within(&[Span { episode, steps }]).await?;
        Ok(up_to_date(&summary, &records).into_values().collect())
    }

    /// Open queries oldest first, or else queries newest first. A page may be short and still have a next.
    pub async fn queries(
        &self,
        status: Option<QueryStatus>,
        cursor: Option<u64>,
        most: u32,
    ) -> Result<Page<QueryContext>> {
        let (summary, history) = self.snapshot().await?;
        let (asked, next): (Vec<(EpisodeKey, u32)>, _) = if status == Some(QueryStatus::Open) {
            let open = summary.open_queries(now()).enumerate().skip(cursor.unwrap_or(0) as usize);
            let page = Page::of(open.collect(), most, |(place, _)| *place as u64 + 1);
            (page.items.iter().map(|(_, query)| (query.episode, query.step)).collect(), page.next)
        } else {
            let page = Page::of(self.before(&summary, cursor).latest_queries(most + 1).await?, most, |last| last.seq);
            (page.items.iter().map(|record| (record.episode, record.step)).collect(), page.next)
        };
        let recent = |step: u32| step.saturating_sub(RECENT_STEPS);
        let spans =
            asked.iter().flat_map(|&(episode, step)| [0..=0, recent(step)..=step].map(|steps| Span { episode, steps }));
        let records = history.within(&spans.collect::<Vec<_>>()).await?;
        let ids: foldhash::HashMap<_, _> =
            records.iter().filter_map(Episode::begun_by).map(|e| (e.key, e.id)).collect();
        let timesteps = up_to_date(&summary, &records);
        let wanted = asked.iter().filter(|place| status.is_none() || timesteps[place].query == status);
        let items = wanted.map(|&(episode, step)| QueryContext {
            episode: ids[&episode].clone(),
            timesteps: timesteps
                .range((episode, recent(step))..=(episode, step))
                .map(|(_, timestep)| timestep.clone())
                .collect(),
        });
        Ok(Page { items: items.collect(), next })
    }
}

/// The steps that the records are about, with queries that have run out of time shown as expired.
fn up_to_date(summary: &Summary, records: &[Record]) -> std::collections::BTreeMap<(EpisodeKey, u32), Timestep> {
    let (mut timesteps, time) = (Timestep::gather(records), now());
    for (&(episode, step), timestep) in &mut timesteps {
        timestep.query = timestep.query.map(|logged| summary.status(episode, step, logged, time));
    }
    timesteps
}

impl Service {
    /// The records whose running totals make the learning curves: the one at `after`, and then at most `points` evenly
    /// spaced ones, ending with the log's last.
    pub async fn curve(&self, id: Id, after: u64, points: u32) -> Result<Vec<Record>> {
        let head = self.summary(id).await?.head;
        let first = after.clamp(1, head);
        // A power of two, so that earlier points stay where they are as the log grows.
        let stride = (head - first).div_ceil(points.into()).next_power_of_two();
        let seqs = (first..head).step_by(stride as usize).chain([head]);
        Ok(self.store().history(id, head).at(seqs).await?)
    }
}
