//! The part of the log that a learner holds: recent segments in full, and old ones as counts.
//!
//! Counts are never final. A block of old segments is read back and counted again when one of its
//! facts changes, and in turn as the model improves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::log::{EpisodeKey, Fact, LogError};
use super::roster::Roster;
use super::segment::Segment;
use super::source::{Part, Source};
use super::statistics::{Counts, Statistics};
use super::trajectory::{MARGIN, SEGMENT};
use crate::learn::prior::Prior;

/// Old counts are kept in at most this many blocks, which grow by merging.
const MOST_BLOCKS: usize = 48;
/// The newest blocks stay small, because late answers and slow episodes mostly fall in them.
const UNMERGED_BLOCKS: usize = 8;
/// The sequence numbers read at a time.
const PAGE: u64 = 4_096;

/// A segment that is held in full.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    pub segment: Arc<Segment>,
    /// How many steps the experiment had when it began.
    pub began: u64,
    /// Its counts, for a learner that keeps them. They are dropped when its facts change.
    pub counts: Option<Arc<Counts>>,
}

/// The segments whose keys are above the previous block's `last_key`, up to this one's.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Block {
    last_key: u64,
    size: usize,
    counts: Arc<Counts>,
    stale: bool,
}

/// What one read of the log brought.
#[derive(Clone, Copy, Debug, Default)]
pub struct News {
    /// Whether any fact that is learned from has changed.
    pub any: bool,
    /// The growth of what is held, in steps.
    pub size: usize,
    /// Whether an episode was taken out or put back.
    pub reconsidered: bool,
    /// The last entry that did so to an episode older than the window.
    pub reconsidered_old: Option<u64>,
    /// The steps in all episodes that were taken out or put back.
    pub reconsidered_size: usize,
}

/// Counts segments, which come newest first.
pub type Counter<'a> = dyn FnMut(&[&Segment]) -> Counts + 'a;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct History {
    /// The log has been read up to this sequence number.
    pub cursor: u64,
    /// The steps up to the cursor, learned from or not.
    pub steps: u64,
    pub window: usize,
    pub held: BTreeMap<u64, Held>,
    blocks: Vec<Block>,
    /// The block that was last counted again in its turn.
    turn: usize,
    /// Old segments with answers. They add no counts, but keep telling one labelling of the states from another.
    anchors: BTreeMap<u64, Arc<Segment>>,
    pub roster: Roster,
}

impl History {
    /// The steps to hold in full. More give exact inference on longer histories, for more time and
    /// memory, which small models can afford.
    pub fn window_for(prior: &Prior) -> usize {
        match prior.mean_model().spaces().states.count() {
            ..=16 => 131_072,
            17..=4_096 => 16_384,
            _ => 8_192,
        }
    }

    pub fn new(window: usize) -> Self {
        Self {
            cursor: 0,
            steps: 0,
            window,
            held: BTreeMap::new(),
            blocks: Vec::new(),
            turn: 0,
            anchors: BTreeMap::new(),
            roster: Roster::default(),
        }
    }

    /// The segments held in full, newest first.
    pub fn recent(&self) -> Vec<&Segment> {
        self.held.values().rev().map(|held| &*held.segment).collect()
    }

    /// Those, and then the old ones that were kept for their answers.
    pub fn recent_and_anchors(&self) -> Vec<&Segment> {
        self.recent().into_iter().chain(self.anchors.values().rev().map(|segment| &**segment)).collect()
    }

    /// The segments of each of some units on the roster, newest first.
    pub fn segments_of(&self, source: &Source, units: &[Arc<str>]) -> Result<Vec<Vec<Arc<Segment>>>, LogError> {
        let parts = |unit: &Arc<str>| self.roster.0[unit].parts.iter().rev();
        let old = units.iter().flat_map(parts).filter(|(key, _)| !self.held.contains_key(key));
        let read =
            Source { head: self.cursor, ..*source }.segments(&old.map(|(_, part)| part.0).collect::<BTreeSet<_>>())?;
        let read: BTreeMap<u64, Arc<Segment>> =
            read.into_iter().map(|(segment, _)| (segment.key, Arc::new(segment))).collect();
        let segment = |(key, _)| self.held.get(key).map(|held| &held.segment).or(read.get(key)).cloned();
        Ok(units.iter().map(|unit| parts(unit).filter_map(segment).collect()).collect())
    }

    pub fn recent_size(&self) -> usize {
        self.held.values().map(|held| held.segment.size()).sum()
    }

    pub fn old_size(&self) -> usize {
        self.blocks.iter().map(|block| block.size).sum()
    }

    /// Roughly the bytes that it holds.
    pub fn bytes(&self) -> usize {
        let steps: usize = self.recent_and_anchors().iter().map(|segment| segment.size() + 6).sum();
        let held = self.held.values().filter_map(|held| held.counts.as_ref());
        let counts: usize =
            self.blocks.iter().map(|block| &block.counts).chain(held).map(|counts| counts.0.len()).sum();
        steps * size_of::<super::Move>() + counts * size_of::<(u32, f64)>() + self.roster.bytes()
    }

    /// The key up to which segments are held only as counts.
    pub fn frontier(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.last_key)
    }

    /// The counts of all old segments.
    pub fn old_counts(&self, prior: &Prior, decay: Option<f64>) -> Counts {
        let mut statistics = Statistics::new(prior, decay);
        self.blocks.iter().rev().for_each(|block| statistics.add_older(&block.counts));
        statistics.sparse()
    }

    /// A backlog is taken in growing portions, so that a sampler finds its way on a little data,
    /// where it moves freely, before more pins it down.
    pub fn portion_end(&self) -> u64 {
        self.cursor + (self.cursor / 2).clamp(512, (self.window as u64 / 2).max(512))
    }

    /// Whether the next read gets as far as `seq`.
    pub fn reaches(&self, seq: u64) -> bool {
        self.portion_end() >= seq
    }

    /// Reads the next portion of the log.
    pub fn read_on(&mut self, source: &Source) -> Result<News, LogError> {
        let end = source.head.min(self.portion_end());
        let (mut parts, mut reconsidered) = (BTreeSet::new(), BTreeSet::new());
        let (mut began, mut reconsidered_old) = (BTreeMap::new(), None);
        for entry in source.entries(self.cursor + 1..=end)? {
            if entry.step % SEGMENT == 0 {
                began.insert(entry.seq, self.steps);
            }
            // A step can only lie in the margin of the segment before it: the one after does not exist yet.
            let reach = match entry.fact {
                Fact::Start { .. } => 0,
                Fact::Amend { .. } | Fact::Answer { .. } => MARGIN,

                Fact::Step { .. } => {
                    self.steps += 1;
                    0
                }
                Fact::Learn(_) => {
                    reconsidered.insert(entry.episode);
                    reconsidered_old = reconsidered_old.max((entry.episode.0 <= self.frontier()).then_some(entry.seq));
                    continue;
                }
            };
            let touched = entry.step.saturating_sub(MARGIN + 1) / SEGMENT..=entry.step.saturating_add(reach) / SEGMENT;
            parts.extend(touched.map(|index| Part { episode: entry.episode, index }));
        }
        self.cursor = end;
        let before = self.recent_size();
        let mut news = News { reconsidered: !reconsidered.is_empty(), reconsidered_old, ..News::default() };
        for (segment, learn) in source.segments(&parts)? {
            let began = began.get(&segment.key).copied();
            news.any |= (learn || self.held.contains_key(&segment.key)) && self.update(segment, learn, began);
        }
        for episode in reconsidered {
            self.reconsider(source, episode, &mut news)?;
        }
        news.size = self.recent_size().saturating_sub(before);
        Ok(news)
    }

    fn reconsider(&mut self, source: &Source, episode: EpisodeKey, news: &mut News) -> Result<(), LogError> {
        let at_a_time = PAGE as u32 / SEGMENT;
        for first in (0..).step_by(at_a_time as usize) {
            let found = source.segments(&(first..first + at_a_time).map(|index| Part { episode, index }).collect())?;
            let ended = found.len() < at_a_time as usize;
            for (segment, learn) in found {
                news.reconsidered_size += segment.size();
                news.any |= self.update(segment, learn, None);
            }
            if ended {
                break;
            }
        }
        Ok(())
    }

    /// Takes in a segment as it now stands, and says whether that changes anything.
    fn update(&mut self, segment: Segment, learn: bool, began: Option<u64>) -> bool {
        let (key, wanted) = (segment.key, learn && !segment.is_empty());
        self.roster.note(&segment, wanted, self.cursor);
        if key <= self.frontier() {
            let block = self.blocks.partition_point(|block| block.last_key < key);
            self.blocks[block].stale = true;
            self.anchors.remove(&key);
            if wanted {
                self.keep_anchor(Arc::new(segment));
            }
            return true;
        }
        let earlier = self.held.get(&key);
        if !wanted {
            return self.held.remove(&key).is_some();
        }
        if earlier.is_some_and(|held| *held.segment == segment) {
            return false;
        }
        let next = || self.held.range(key..).next().map(|(_, held)| held.began);
        let began = began.or_else(next).unwrap_or(self.steps.saturating_sub(segment.counted.len() as u64));
        self.held.insert(key, Held { segment: Arc::new(segment), began, counts: None });
        true
    }

    fn keep_anchor(&mut self, segment: Arc<Segment>) {
        if segment.own_evidence().next().is_some() || !segment.demonstrations.is_empty() {
            self.anchors.insert(segment.key, segment);
        }
        let mut size: usize = self.anchors.values().map(|segment| segment.size()).sum();
        while size > self.window / 4 {
            size -= self.anchors.pop_first().map_or(size, |(_, oldest)| oldest.size());
        }
    }

    /// Turns the segments that no longer fit the window into counts, a quarter of it at a time.
    pub fn retire(&mut self, prior: &Prior, decay: Option<f64>, count: &mut Counter) {
        while self.recent_size() > self.window {
            let (mut retired, mut size) = (Vec::new(), 0);
            while size < self.window / 4
                && let Some((_, held)) = self.held.pop_first()
            {
                size += held.segment.size();
                retired.push(held.segment);
            }
            let newest_first: Vec<&Segment> = retired.iter().rev().map(|segment| &**segment).collect();
            let counts = Arc::new(count(&newest_first));
            self.blocks.push(Block { last_key: newest_first[0].key, size, counts, stale: false });
            retired.into_iter().for_each(|segment| self.keep_anchor(segment));
            if self.blocks.len() > MOST_BLOCKS {
                self.merge_smallest(prior, decay);
            }
        }
    }

    fn merge_smallest(&mut self, prior: &Prior, decay: Option<f64>) {
        let pairs = 0..self.blocks.len() - UNMERGED_BLOCKS - 1;
        let at =
            pairs.min_by_key(|&at| self.blocks[at].size + self.blocks[at + 1].size).expect("there are many blocks");
        let older = self.blocks.remove(at);
        let newer = &mut self.blocks[at];
        let mut statistics = Statistics::new(prior, decay);
        statistics.add_older(&newer.counts);
        statistics.add_older(&older.counts);
        newer.counts = Arc::new(statistics.sparse());
        newer.size += older.size;
        newer.stale |= older.stale;
    }

    /// Marks the next blocks in turn as stale, as far as `allowance` steps go, and returns the rest of it.
    pub fn take_turns(&mut self, mut allowance: usize) -> usize {
        for _ in 0..self.blocks.len() {
            let turn = (self.turn + 1) % self.blocks.len();
            let Some(rest) = allowance.checked_sub(self.blocks[turn].size) else {
                return allowance;
            };
            (allowance, self.turn, self.blocks[turn].stale) = (rest, turn, true);
        }
        0
    }

    pub fn mark_all_stale(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.stale = true);
    }

    /// Reads the stale blocks back, a page at a time, and counts them again.
    pub fn recount(&mut self, source: &Source, decay: Option<f64>, count: &mut Counter) -> Result<(), LogError> {
        let mut first_key = 1;
        for block in &mut self.blocks {
            if block.stale {
                let mut statistics = Statistics::new(source.prior, decay);
                block.size = 0;
                for page in (0..=(block.last_key - first_key) / PAGE).rev() {
                    let from = first_key + page * PAGE;
                    let segments = source.segments_begun(from..=block.last_key.min(from + PAGE - 1))?;
                    block.size += segments.iter().map(Segment::size).sum::<usize>();
                    statistics.add_older(&count(&segments.iter().rev().collect::<Vec<_>>()));
                }
                (block.counts, block.stale) = (Arc::new(statistics.sparse()), false);
            }
            first_key = block.last_key + 1;
        }
        Ok(())
    }
}
