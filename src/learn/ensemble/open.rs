//! The episodes that are open, within a bound on the memory that their beliefs take.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::episode::Episode;
use crate::learn::data::EpisodeKey;

/// Past this many bytes, the episodes that got their beliefs first lose them, and replay their last steps when next used.
const MOST_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct OpenEpisodes {
    all: HashMap<EpisodeKey, Episode>,
    /// Those that may hold beliefs, in the order in which they got them.
    holding: VecDeque<EpisodeKey>,
}

impl OpenEpisodes {
    pub fn insert(&mut self, episode: Episode) {
        self.all.insert(episode.trajectory.key, episode);
    }

    pub fn remove(&mut self, key: EpisodeKey) {
        self.all.remove(&key);
    }

    pub fn get(&self, key: EpisodeKey) -> Option<&Episode> {
        self.all.get(&key)
    }

    /// An episode, with room made for its beliefs, which take so many `bytes`.
    pub fn with_room(&mut self, key: EpisodeKey, bytes: usize) -> Option<&mut Episode> {
        if self.all.get(&key)?.beliefs.is_empty() {
            if self.holding.len() > 2 * self.all.len() {
                let mut seen = foldhash::HashSet::default();
                self.holding.retain(|other| self.all.contains_key(other) && seen.insert(*other));
            }
            while self.holding.len() * bytes > MOST_BYTES
                && let Some(oldest) = self.holding.pop_front()
            {
                self.all.get_mut(&oldest).into_iter().for_each(Episode::drop_beliefs);
            }
            self.holding.push_back(key);
        }
        self.all.get_mut(&key)
    }

    pub fn bytes(&self, states: usize) -> usize {
        self.all.values().map(|episode| 48 * episode.trajectory.taken.len() + 4 * states * episode.beliefs.len()).sum()
    }
}
