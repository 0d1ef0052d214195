//! The episodes that are in memory. Any other is read from the store when it is next called on.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::domain::{Episode, QueryStatus};
use crate::learn::EpisodeKey;

#[derive(Default)]
pub struct EpisodeCache {
    by_key: HashMap<EpisodeKey, (Episode, Instant)>,
    keys: HashMap<String, EpisodeKey>,
    /// Episodes that may have finished, to be looked at once their records are committed.
    to_check: Vec<EpisodeKey>,
}

impl EpisodeCache {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn insert(&mut self, episode: Episode) {
        self.keys.insert(episode.id.clone(), episode.key);
        self.by_key.insert(episode.key, (episode, Instant::now()));
    }

    pub fn key(&self, id: &str) -> Option<EpisodeKey> {
        self.keys.get(id).copied()
    }

    pub fn get(&self, key: EpisodeKey) -> Option<&Episode> {
        self.by_key.get(&key).map(|cached| &cached.0)
    }

    /// Also marks the episode as used now, which delays its eviction.
    pub fn get_mut(&mut self, key: EpisodeKey) -> Option<&mut Episode> {
        let (episode, used) = self.by_key.get_mut(&key)?;
        *used = Instant::now();
        Some(episode)
    }

    pub fn remove(&mut self, key: EpisodeKey) {
        if let Some((episode, _)) = self.by_key.remove(&key) {
            self.keys.remove(&episode.id);
        }
    }

    /// Has the next [`EpisodeCache::finished`] look at this episode.
    pub fn check_later(&mut self, key: EpisodeKey) {
        self.to_check.push(key);
    }

    /// Those of the episodes to be checked that are done, with no query open at their last step.
    pub fn finished(&mut self) -> Vec<EpisodeKey> {
        let is_over = |episode: &Episode| episode.latest.is_done() && episode.latest.query != Some(QueryStatus::Open);
        let mut keys = std::mem::take(&mut self.to_check);
        keys.retain(|&key| self.get(key).is_some_and(is_over));
        keys
    }

    pub fn unused_for(&self, time: Duration) -> Vec<EpisodeKey> {
        let now = Instant::now();
        self.by_key.iter().filter(|(_, (_, used))| now - *used >= time).map(|(&key, _)| key).collect()
    }
}
