//! One experiment's state in memory, and how it keeps in step with the log.

use std::sync::Arc;
use std::time::Duration;

use super::episodes::EpisodeCache;
use super::jobs::Jobs;
use crate::domain::{Episode, Event, Ledger, LoggedAdvice, OpenQuery, QueryStatus, Record, Timestep, now};
use crate::learn::{EpisodeKey, Learner, Pace, Span, Warning};
use crate::service::{Error, Experiment, Result, setup};
use crate::store::{History, Store};

/// When other writers have added more records than this, they are not replayed. The learner's jobs read them in the
/// background.
const MOST_REPLAYED: u64 = 2_000;
/// With more probabilities than this in all candidates, a step can take a millisecond. It then runs where it does not
/// block other experiments' requests.
const HEAVY_CELLS: usize = 2_000_000;

/// The log folded up to its last record, pending ones included. Commands read and move it.
pub struct ActorState {
    pub experiment: Arc<Experiment>,
    pub ledger: Ledger,
    pub learner: Learner,
    pub jobs: Jobs,
    /// Every episode that is open in the learner is among these.
    pub episodes: EpisodeCache,
}

impl ActorState {
    pub async fn load(experiment: Arc<Experiment>) -> Result<Self> {
        let (service, prior) = (&experiment.service, experiment.prior.clone());
        // In this order, the cache cannot be from later than the summary.
        let cache = service.store().cache(experiment.id).await?;
        let summary = service.summary(experiment.id).await?;
        let (settings, head) = (setup::stored(&summary.setup, &prior)?, summary.head);
        let learner = tokio::task::block_in_place(|| Learner::new(prior, settings, head, cache.as_deref()));
        metrics::counter!("medusa_experiment_loads_total").increment(1);
        let jobs = Jobs::new(service.clone(), experiment.id);
        Ok(Self { experiment, ledger: Ledger::new(summary), learner, jobs, episodes: EpisodeCache::default() })
    }

    pub fn store(&self) -> &Store {
        self.experiment.service.store()
    }

    /// The committed log, as far as this state has seen it.
    pub fn history(&self) -> History {
        self.store().history(self.experiment.id, self.ledger.committed())
    }

    pub fn is_lockstep(&self) -> bool {
        self.ledger.summary.setup.pace == Pace::Lockstep
    }

    pub fn is_heavy(&self) -> bool {
        setup::cells(&self.experiment.prior) * setup::candidates(&self.ledger.summary.setup) > HEAVY_CELLS
    }

    /// Starts the job that is due, if any is. Nothing may be pending, since a job reads the store.
    pub fn start_job(&mut self) {
        let lockstep = self.is_lockstep();
        self.jobs.start(&mut self.learner, lockstep);
    }

    /// Waits for the first candidates if they are needed, and in lockstep for all work that is due.
    pub async fn wait_for_jobs(&mut self, needs_candidates: bool) {
        let lockstep = self.is_lockstep();
        if needs_candidates || lockstep {
            self.jobs.wait(&mut self.learner, lockstep).await;
        }
    }

    /// Fails unless there are candidates to advise from.
    pub fn check_ready(&self) -> Result<()> {
        if self.learner.ready() { Ok(()) } else { Err(self.jobs.last_failure()) }
    }

    /// Writes a record, and lets the learner and the episode know of it.
    pub fn record(&mut self, episode: EpisodeKey, step: u32, event: Event) -> Vec<Warning> {
        let record = self.ledger.write(episode, step, event);
        self.jobs.note(record);
        absorb(&mut self.learner, &mut self.episodes, record)
    }

    /// Makes the last record change the status of its step's query.
    pub fn move_query(&mut self, from: Option<QueryStatus>, to: QueryStatus) {
        annotate(&mut self.episodes, self.ledger.move_query(from, to));
    }

    /// Adds advice to the last record.
    pub fn attach_advice(&mut self, advice: LoggedAdvice) {
        annotate(&mut self.episodes, self.ledger.advise(self.ledger.summary.head, advice));
    }

    /// Marks an open query as expired, which frees its place in the inbox and its share of the budget.
    pub fn expire(&mut self, query: OpenQuery) {
        self.record(query.episode, query.step, Event::Query);
        self.move_query(Some(QueryStatus::Open), QueryStatus::Expired);
    }

    /// Expires the queries that have waited too long.
    pub fn expire_queries(&mut self) {
        loop {
            let summary = &self.ledger.summary;
            let Some(&query) = summary.inbox.iter().find(|query| summary.has_expired(query, now())) else { return };
            self.expire(query);
        }
    }

    pub async fn stored_head(&self) -> Result<u64> {
        let id = self.experiment.id;
        self.store().head(id).await?.ok_or_else(|| Error::no_experiment(id))
    }

    /// Takes in what others have written, and returns whether there was any.
    pub async fn catch_up(&mut self) -> Result<bool> {
        let (seen, head) = (self.ledger.summary.head, self.stored_head().await?);
        if head == seen {
            return Ok(false);
        }
        let old_setup = self.ledger.summary.setup.clone();
        if head < seen {
            // The database was restored from a backup, or failed over to a copy that lagged.
            *self = Self::load(self.experiment.clone()).await?;
        } else if head - seen > MOST_REPLAYED {
            self.ledger.summary = self.experiment.service.summary(self.experiment.id).await?;
            self.evict(self.episodes.unused_for(Duration::ZERO));
            self.learner.skip_to(self.ledger.summary.head);
        } else {
            for record in self.store().history(self.experiment.id, head).since(seen + 1).await? {
                self.ledger.summary.follow(&record);
                self.jobs.note(&record);
                absorb(&mut self.learner, &mut self.episodes, &record);
            }
        }
        if self.ledger.summary.setup != old_setup {
            self.learner.configure(setup::stored(&self.ledger.summary.setup, &self.experiment.prior)?);
        }
        Ok(true)
    }

    /// Drops the episodes that the last batch has finished with.
    pub fn evict_finished(&mut self) {
        let finished = self.episodes.finished();
        self.evict(finished);
    }

    pub fn evict(&mut self, keys: Vec<EpisodeKey>) {
        for key in keys {
            self.episodes.remove(key);
            self.learner.close(key);
        }
    }

    /// Brings the episode with this id into memory, if there is one.
    pub async fn find(&mut self, id: &str) -> Result<Option<EpisodeKey>> {
        if let Some(key) = self.episodes.key(id) {
            return Ok(Some(key));
        }
        let Some(mut episode) = self.history().episodes_named(&[id]).await?.pop() else { return Ok(None) };
        let key = episode.key;
        // An earlier call in this batch may have expired its query.
        self.ledger.pending.iter().filter(|record| record.episode == key).for_each(|record| episode.fold(record));
        self.episodes.insert(episode);
        self.episodes.check_later(key);
        Ok(Some(key))
    }

    pub async fn require(&mut self, id: &str) -> Result<EpisodeKey> {
        self.find(id).await?.ok_or_else(|| Error::no_episode(self.experiment.id, id))
    }

    /// An episode that [`ActorState::find`] has brought into memory.
    pub fn episode(&self, key: EpisodeKey) -> &Episode {
        self.episodes.get(key).expect("episodes leave memory only between batches")
    }

    /// One of the episode's steps so far.
    pub async fn timestep(&mut self, episode: EpisodeKey, step: u32) -> Result<Timestep> {
        if step == self.episode(episode).latest.step {
            return Ok(self.episode(episode).latest.clone());
        }
        self.read_timestep(episode, step).await
    }

    /// Reads a step of any episode from the store and the pending records.
    pub async fn read_timestep(&mut self, episode: EpisodeKey, step: u32) -> Result<Timestep> {
        let stored = self.history().within(&[Span { episode, steps: step..=step }]).await?;
        let pending = self.ledger.pending.iter().filter(|record| (record.episode, record.step) == (episode, step));
        Ok(Timestep::gather(stored.iter().chain(pending)).into_values().next().unwrap_or_default())
    }

    /// Has the learner resume the episode, unless it has it open.
    pub async fn open(&mut self, episode: EpisodeKey) -> Result<()> {
        if self.learner.is_open(episode) {
            return Ok(());
        }
        let now = self.episode(episode).latest.step;
        let steps = now.saturating_sub(Learner::TAIL)..=now;
        let mut entries = self.history().facts_within(&[Span { episode, steps: steps.clone() }]).await?;
        let bears = |record: &&Record| {
            record.episode == episode
                && (steps.contains(&record.step) || matches!(record.event, Event::Start { .. } | Event::Learn(_)))
        };
        entries.extend(self.ledger.pending.iter().filter(bears).filter_map(Record::entry));
        Ok(self.learner.open(&entries)?)
    }
}

/// Passes a record's advice and query status on to its episode, if that is in memory and at the record's step.
fn annotate(episodes: &mut EpisodeCache, record: &Record) {
    if let Some(episode) = episodes.get_mut(record.episode).filter(|episode| episode.latest.step == record.step) {
        episode.latest.annotate(record);
    }
}

/// Passes a record on to its episode, if that is in memory, and to the learner.
fn absorb(learner: &mut Learner, episodes: &mut EpisodeCache, record: &Record) -> Vec<Warning> {
    match Episode::begun_by(record) {
        Some(episode) => episodes.insert(episode),
        None => episodes.get_mut(record.episode).into_iter().for_each(|episode| episode.fold(record)),
    }
    record.entry().map(|entry| learner.observe(&entry)).unwrap_or_default()
}
