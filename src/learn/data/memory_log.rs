//! A log held in memory, for simulations and for learning from files.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::log::{Entry, EpisodeKey, Fact, Log, LogError, Span};

#[derive(Clone, Debug, Default)]
pub struct MemoryLog {
    entries: Vec<Entry>,
    /// Each episode's entries as (step, place in `entries`), in order. Facts about the episode as a
    /// whole have no step, so they come first.
    episodes: HashMap<EpisodeKey, Vec<(Option<u32>, u32)>>,
}

impl MemoryLog {
    /// Appends an entry, whose sequence number must not be below the last one's.
    pub fn push(&mut self, entry: Entry) {
        assert!(entry.seq >= self.head(), "entries come in order");
        let step = (!matches!(entry.fact, Fact::Start { .. } | Fact::Learn(_))).then_some(entry.step);
        let places = self.episodes.entry(entry.episode).or_default();
        places.insert(places.partition_point(|place| place.0 <= step), (step, self.entries.len() as u32));
        self.entries.push(entry);
    }

    /// The last sequence number, or 0.
    pub fn head(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.seq)
    }
}

impl Log for MemoryLog {
    fn entries(&self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>, LogError> {
        let from = &self.entries[self.entries.partition_point(|entry| entry.seq < *seqs.start())..];
        Ok(from[..from.partition_point(|entry| entry.seq <= *seqs.end())].to_vec())
    }

    fn spans(&self, spans: &[Span], head: u64) -> Result<Vec<Entry>, LogError> {
        let mut found = Vec::new();
        for span in spans {
            let places = self.episodes.get(&span.episode).map_or(&[][..], Vec::as_slice);
            let whole = places.partition_point(|place| place.0.is_none());
            let from = places.partition_point(|place| place.0 < Some(*span.steps.start()));
            let to = places.partition_point(|place| place.0 <= Some(*span.steps.end()));
            found.extend(places[..whole].iter().chain(&places[from..to]).map(|place| place.1));
        }
        found.sort();
        found.dedup();
        let entries = found.into_iter().map(|place| &self.entries[place as usize]);
        Ok(entries.take_while(|entry| entry.seq <= head).cloned().collect())
    }
}
