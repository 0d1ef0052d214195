//! All that a learner has worked out from its log, by either method, and its form in a cache.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::ask::Backing;
use super::classic::Panel;
use super::dirichlet;
use super::dynamics::Dynamics;
use super::history::{History, WINDOW};
use super::log::LogError;
use super::posterior::{Moments, Posterior};
use super::prior::Prior;
use super::random::Rng;
use super::settings::{Method, QueryRule, Settings};
use super::smoothed::{Change, Smoothed};
use super::source::Source;
use super::stretch::Stretch;

/// Changes with the meaning or layout of anything in [`Knowledge`], which makes older caches unreadable.
const CACHE_FORMAT: u32 = 2;

/// The settings that counts depend on. When one changes, the log is read again from its start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Basis {
    method: Method,
    decay: Option<f64>,
    reliability: f64,
    unanswered_rate: f64,
}

impl Basis {
    fn of(settings: &Settings) -> Self {
        let Settings { method, decay, unanswered_rate, .. } = *settings;
        Self { method, decay, reliability: settings.answer_reliability(), unanswered_rate }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Knowledge {
    basis: Basis,
    pub history: History,
    /// The Dirichlet counts as of the history's cursor.
    pub counts: Vec<f64>,
    smoothed: Smoothed,
    /// The head of the log when it was last read again from its start.
    reread_at: u64,
}

/// A learner's state at a place in its log.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub position: u64,
    /// The counts of all components, in the prior's order.
    pub counts: Vec<f64>,
    /// For [`Learner::new`](super::Learner::new). It can always be rebuilt from the log.
    pub cache: Vec<u8>,
}

/// What reading on in the log did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Update {
    /// Whether the posterior moved.
    pub moved: bool,
    /// Whether it moved so far that all candidates should be drawn again.
    pub upset: bool,
}

impl Knowledge {
    pub fn new(prior: &Prior, settings: &Settings) -> Self {
        Self::blank(prior, Basis::of(settings), WINDOW, 0)
    }

    fn blank(prior: &Prior, basis: Basis, window: usize, reread_at: u64) -> Self {
        Self {
            basis,
            history: History::new(window),
            counts: prior.counts().to_vec(),
            smoothed: Smoothed::default(),
            reread_at,
        }
    }

    pub fn suits(&self, settings: &Settings) -> bool {
        self.basis == Basis::of(settings)
    }

    pub fn changes(&self) -> &[Change] {
        &self.smoothed.changes
    }

    /// Takes in the next portion of the log. `classic` counts through `members`, the weighted
    /// candidates, or through fresh draws if there are none. `smoothed` works less once it has `settled`.
    pub fn read_on(
        &mut self,
        source: &Source,
        members: Vec<(f64, &Dynamics)>,
        settled: bool,
        rng: &mut Rng,
    ) -> Result<Update, LogError> {
        /// A portion that adds this share of all data leaves earlier draws far behind.
        const LEAP: f64 = 0.3;
        const STAND_INS: usize = 8;
        let Basis { method, decay, unanswered_rate, .. } = self.basis;
        let (prior, known) = (source.prior, self.history.recent_size() + self.history.old_size());
        let news = self.history.read_on(source)?;
        // An old episode may have been what looked like a change, and only recent changes can be found again.
        let old_change = self.changes().first().is_some_and(|change| change.is_before(self.history.frontier()));
        if old_change && news.reconsidered_old > Some(self.reread_at) {
            *self = Self::blank(prior, self.basis, self.history.window, source.head);
            return self.read_on(source, members, false, rng);
        }
        let mut upset = news.reconsidered || news.size as f64 > LEAP * known.max(500) as f64;
        match method {
            Method::Smoothed => {
                upset |= self.smoothed.update(&mut self.history, news, settled, source, decay, rng)?;
                self.counts.clone_from(&self.smoothed.counts);
            }
            Method::Classic if news.any => {
                let drawn = self.draw(prior, if members.is_empty() { STAND_INS } else { 0 }, rng);
                let stand_ins: Vec<_> = drawn.iter().map(|theta| Dynamics::new(prior, theta)).collect();
                let members = members.into_iter().chain(stand_ins.iter().map(|dynamics| (1.0, dynamics))).collect();
                let panel = Panel { prior, members, mean: prior.normalised(&self.counts), decay, unanswered_rate };
                self.counts = panel.update(&mut self.history, source)?;
            }
            Method::Classic => {}
        }
        Ok(Update { moved: news.any, upset })
    }

    /// Draws θ from the posterior. [`Knowledge::read_on`] must have run at least once.
    pub fn draw(&mut self, prior: &Prior, draws: usize, rng: &mut Rng) -> Vec<Vec<f64>> {
        match self.basis.method {
            Method::Smoothed => self.smoothed.draw(prior, self.basis.decay, &self.history, draws, rng),
            Method::Classic => (0..draws).map(|_| dirichlet::draw(prior, &self.counts, rng)).collect(),
        }
    }

    pub fn survey(self, prior: &Prior, rng: &mut Rng) -> Posterior {
        let untaught = self.history.held.is_empty() && self.history.frontier() == 0;
        if self.basis.method == Method::Smoothed && !untaught {
            return self.smoothed.survey(prior, self.basis.decay, &self.history, rng);
        }
        let mut moments = Moments::new(prior);
        moments.add(prior, &self.counts);
        Posterior::of_mixture(prior, &moments)
    }

    /// What the answers that are still held say of the model, as far as `rule` needs it.
    pub fn backing(&self, prior: &Prior, rule: QueryRule, rng: &mut Rng) -> Backing {
        let mut named = vec![0.0; prior.layout().states];
        for (_, evidence) in self.history.recent_and_witnesses().into_iter().flat_map(Stretch::own_evidence) {
            evidence.shares().for_each(|(state, share)| named[state.0 as usize] += share as f32);
        }
        match (self.basis.method, rule) {
            (Method::Smoothed, QueryRule::Auto) => Backing {
                named,
                suspicion: self.smoothed.suspicion().to_vec(),
                reliance: self.smoothed.reliance(prior, &self.history, rng),
            },
            _ => Backing { named, ..Backing::default() },
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let mut cache = postcard::to_stdvec(self).expect("knowledge is plain data");
        cache.extend(seal(&cache));
        Checkpoint { position: self.history.cursor, counts: self.counts.clone(), cache }
    }

    /// `None` for a cache that is damaged or of another format.
    pub fn from_cache(cache: &[u8]) -> Option<Self> {
        let (content, found) = cache.split_last_chunk()?;
        (*found == seal(content)).then(|| postcard::from_bytes(content).ok())?
    }
}

fn seal(content: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    (CACHE_FORMAT, content).hash(&mut hasher);
    hasher.finish().to_le_bytes()
}
