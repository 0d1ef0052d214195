//! One experiment's state in memory, and how it keeps in step with the log.

use std::sync::Arc;
use std::time::Duration;

use super::jobs::Jobs;
use super::ledger::Ledger;
use super::residents::Residents;
use super::{Episode, Error, Experiment, Moment, Result, limits, setup};
use crate::learn::{EpisodeKey, Learner, Pace, Prior, Span, Warning};
use crate::store::{Event, History, QueryStatus, Record, Store, StoreError, Turn};

/// Further behind than this many records, the learner is left to read them in the background.
const MOST_REPLAYED: u64 = 2_000;
/// An episode that has been quiet for this long leaves memory. Resuming it takes three reads.
const EPISODE_PATIENCE: Duration = Duration::from_secs(120);
/// The same, when memory holds more than half as many episodes as it may.
const CROWDED_PATIENCE: Duration = Duration::from_secs(1);
/// The bounds on how long an experiment counts as in use after a call. Within them it gets its age
/// at its last write, so that a slow robot keeps its candidates and yet thousands of experiments
/// that were each used briefly do not pile up.
const GRACE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(120)];
/// It also gets this many times what loading it took, so that polling it cannot keep the solvers busy.
const WARM_UPS: u32 = 20;
/// Past this many probabilities in all candidates, a step can take a millisecond, and so should
/// not keep a request thread from other experiments.
const HEAVY_CELLS: usize = 2_000_000;

pub(super) struct Run {
    pub experiment: Arc<Experiment>,
    pub ledger: Ledger,
    pub learner: Learner,
    pub jobs: Jobs,
    /// Every episode that is open in the learner is among these.
    pub episodes: Residents,
    /// Episodes that may be over, to be dropped once their records are committed.
    pub ending: Vec<EpisodeKey>,
    /// Whether a commit was begun and not confirmed.
    in_doubt: bool,
    /// The experiment's age at the last write since it was loaded.
    age: Duration,
}

impl Run {
    pub async fn load(experiment: Arc<Experiment>) -> Result<Self> {
        let (service, prior) = (&experiment.service, experiment.prior.clone());
        // In this order, the cache cannot be from later than the standing.
        let cache = service.store().cache(experiment.id).await?;
        let standing = service.standing(experiment.id).await?;
        let (settings, head) = (setup::stored(&standing.setup, &prior)?, standing.head);
        let learner = tokio::task::block_in_place(|| Learner::new(prior, settings, head, cache.as_deref()));
        metrics::counter!("medusa_experiment_loads_total").increment(1);
        Ok(Self {
            experiment,
            ledger: Ledger::new(standing),
            learner,
            jobs: Jobs::new(),
            episodes: Residents::default(),
            ending: Vec::new(),
            in_doubt: false,
            age: Duration::ZERO,
        })
    }

    pub fn store(&self) -> &Store {
        self.experiment.service.store()
    }

    /// The committed log, as far as this state has seen it.
    pub fn history(&self) -> History {
        self.store().history(self.experiment.id, self.ledger.committed())
    }

    pub fn is_lockstep(&self) -> bool {
        self.ledger.standing.setup.pace == Pace::Lockstep
    }

    pub fn is_heavy(&self) -> bool {
        setup::cells(&self.experiment.prior) * setup::candidates(&self.ledger.standing.setup) > HEAVY_CELLS
    }

    /// Whether the learner has seen something that the store may not hold.
    pub fn is_ahead(&self) -> bool {
        self.in_doubt || !self.ledger.pending.is_empty()
    }

    /// Writes a record, and lets the learner and the episode know of it.
    pub fn record(&mut self, episode: EpisodeKey, step: u32, event: Event) -> Vec<Warning> {
        absorb(&mut self.learner, &mut self.episodes, self.ledger.write(episode, step, event))
    }

    /// Makes the last record change the status of its step's query.
    pub fn move_query(&mut self, from: Option<QueryStatus>, to: QueryStatus) {
        let record = self.ledger.move_query(from, to);
        if let Some(episode) = self.episodes.get_mut(record.episode).filter(|episode| episode.now.step == record.step) {
            episode.now.annotate(record);
        }
    }

    /// Commits the pending records. With none, it still checks that the state was the latest.
    pub async fn commit(&mut self, turn: Option<Turn>) -> Result<()> {
        let records = std::mem::take(&mut self.ledger.pending);
        let (store, id) = (self.experiment.service.store(), self.experiment.id);
        let standing = &self.ledger.standing;
        if !records.is_empty() {
            self.in_doubt = true;
            self.age = Duration::from_micros((standing.updated_at - standing.created_at).max(0) as u64);
        }
        let steps = records.iter().filter(|record| matches!(record.event, Event::Step { .. })).count();
        match turn {
            Some(turn) => turn.commit(&records).await?,
            None if !records.is_empty() => store.append(id, records).await?,
            None if self.stored_head().await? != standing.head => return Err(StoreError::Conflict.into()),
            None => {}
        }
        self.in_doubt = false;
        metrics::counter!("medusa_steps_total").increment(steps as u64);
        Ok(())
    }

    async fn stored_head(&self) -> Result<u64> {
        let id = self.experiment.id;
        self.store().head(id).await?.ok_or_else(|| Error::no_experiment(id))
    }

    /// Takes in what others have written, and returns whether there was any.
    pub async fn catch_up(&mut self) -> Result<bool> {
        let (seen, head) = (self.ledger.standing.head, self.stored_head().await?);
        if head == seen {
            return Ok(false);
        }
        let old_setup = self.ledger.standing.setup.clone();
        if head < seen {
            // The database was restored from a backup, or failed over to a copy that lagged.
            *self = Self::load(self.experiment.clone()).await?;
        } else if head - seen > MOST_REPLAYED {
            self.ledger.standing = self.experiment.service.standing(self.experiment.id).await?;
            self.drop_episodes(self.episodes.unused_for(Duration::ZERO));
            self.learner.skip_to(self.ledger.standing.head);
        } else {
            for record in self.store().history(self.experiment.id, head).since(seen + 1).await? {
                self.ledger.standing.follow(&record);
                absorb(&mut self.learner, &mut self.episodes, &record);
            }
        }
        if self.ledger.standing.setup != old_setup {
            self.learner.configure(setup::stored(&self.ledger.standing.setup, &self.experiment.prior)?);
        }
        Ok(true)
    }

    /// What follows each batch of calls, once they have their replies.
    pub fn carry_on(&mut self) {
        let is_over = |episode: &Episode| episode.now.is_done() && episode.now.query != Some(QueryStatus::Open);
        let mut over = std::mem::take(&mut self.ending);
        over.retain(|&key| self.episodes.get(key).is_some_and(is_over));
        self.drop_episodes(over);
        self.start_job();
    }

    /// Does the chores that time brings, and returns whether the experiment still counts as in use.
    pub fn tidy(&mut self, idle: Duration) -> bool {
        if self.episodes.len() > limits::ACTIVE_EPISODES / 2 {
            self.drop_episodes(self.episodes.unused_for(CROWDED_PATIENCE));
        } else if !self.is_lockstep() {
            // A resumed episode's beliefs differ a little, so in lockstep the clock must not decide.
            self.drop_episodes(self.episodes.unused_for(EPISODE_PATIENCE));
        }
        self.start_job();
        let grace = self.age.max(WARM_UPS * self.jobs.warm_up).clamp(GRACE[0], GRACE[1]);
        self.save_if_due(idle >= grace);
        self.jobs.is_running() || idle < grace
    }

    fn drop_episodes(&mut self, keys: Vec<EpisodeKey>) {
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
        let Some(episode) = Episode::named(&self.history(), &[id]).await?.pop() else { return Ok(None) };
        let key = episode.key;
        self.episodes.insert(episode);
        self.ending.push(key);
        Ok(Some(key))
    }

    pub async fn require(&mut self, id: &str) -> Result<EpisodeKey> {
        self.find(id).await?.ok_or_else(|| Error::no_episode(self.experiment.id, id))
    }

    /// An episode that [`Run::find`] has brought into memory.
    pub fn episode(&self, key: EpisodeKey) -> &Episode {
        self.episodes.get(key).expect("episodes leave memory only between batches")
    }

    /// One of the episode's steps so far.
    pub async fn moment(&mut self, episode: EpisodeKey, step: u32) -> Result<Moment> {
        if step == self.episode(episode).now.step {
            return Ok(self.episode(episode).now.clone());
        }
        let stored = self.history().within(&[Span { episode, steps: step..=step }]).await?;
        let pending = self.ledger.pending.iter().filter(|record| (record.episode, record.step) == (episode, step));
        Ok(Moment::gather(stored.iter().chain(pending)).into_values().next().unwrap_or_default())
    }

    /// Has the learner resume the episode, unless it has it open.
    pub async fn open(&mut self, episode: EpisodeKey) -> Result<()> {
        if self.learner.is_open(episode) {
            return Ok(());
        }
        let now = self.episode(episode).now.step;
        let steps = now.saturating_sub(Learner::TAIL)..=now;
        let mut entries = self.history().facts_within(&[Span { episode, steps: steps.clone() }]).await?;
        let bears = |record: &&Record| {
            record.episode == episode && (steps.contains(&record.step) || matches!(record.event, Event::Learn(_)))
        };
        entries.extend(self.ledger.pending.iter().filter(bears).filter_map(Record::entry));
        Ok(self.learner.open(&entries)?)
    }
}

fn absorb(learner: &mut Learner, episodes: &mut Residents, record: &Record) -> Vec<Warning> {
    match Episode::begun_by(record) {
        Some(episode) => episodes.insert(episode),
        None => episodes.get_mut(record.episode).into_iter().for_each(|episode| episode.fold(record)),
    }
    record.entry().map(|entry| learner.observe(&entry)).unwrap_or_default()
}

/// Roughly the memory that an experiment takes.
pub(super) fn bytes_of(prior: &Prior, run: Option<&Run>) -> usize {
    /// The task, its queue and the learner's fixed parts.
    const OVERHEAD: usize = 32 << 10;
    /// A cell's outcome, its probability and the ways in which it comes about.
    const PRIOR_CELL: usize = 48;
    let (cells, states) = (setup::cells(prior), prior.mean_model().spaces().states.count());
    let in_candidates = |run: &Run| -> usize {
        let shared = 16 * (cells + prior.counts().len() + states * run.episodes.len());
        // Vectors come in blocks of 64, at 4 bytes a state.
        run.learner.candidates().iter().map(|one| shared + 4 * states * one.vectors.next_multiple_of(64)).sum()
    };
    OVERHEAD + PRIOR_CELL * cells + run.map_or(0, in_candidates)
}
