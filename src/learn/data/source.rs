//! Reading segments from a log.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::log::{Entry, EpisodeKey, Log, LogError, Span};
use super::segment::Segment;
use super::trajectory::{SEGMENT, Trajectory};
use crate::learn::prior::Prior;

/// One segment of one episode, counting from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    pub episode: EpisodeKey,
    pub index: u32,
}

/// A log as it stood at `head`.
pub struct Source<'a> {
    pub log: &'a dyn Log,
    pub head: u64,
    pub prior: &'a Prior,
    /// For answers that state none.
    pub reliability: f64,
}

impl Source<'_> {
    pub fn entries(&self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>, LogError> {
        if seqs.is_empty() { Ok(Vec::new()) } else { self.log.entries(seqs) }
    }

    /// Those of `parts` that exist, each with whether its episode is learned from.
    pub fn segments(&self, parts: &BTreeSet<Part>) -> Result<Vec<(Segment, bool)>, LogError> {
        let mut spans: Vec<Span> = Vec::new();
        for part in parts {
            let steps = Trajectory::span(part.index);
            match spans.last_mut() {
                Some(last) if last.episode == part.episode && last.steps.end() >= steps.start() => {
                    last.steps = *last.steps.start()..=*steps.end();
                }
                _ => spans.push(Span { episode: part.episode, steps }),
            }
        }
        if spans.is_empty() {
            return Ok(Vec::new());
        }
        let (model, spaces) = (self.prior.mean_model(), self.prior.mean_model().spaces());
        let mut trajectories = BTreeMap::new();
        for entry in self.log.spans(&spans, self.head)? {
            trajectories.entry(entry.episode).or_insert_with(|| Trajectory::new(entry.episode)).apply(&entry, model);
        }
        let segment_of = |part: &Part| {
            let trajectory = trajectories.get(&part.episode)?;
            Some((trajectory.segment(part.index, spaces, self.reliability)?, trajectory.learn))
        };
        Ok(parts.iter().filter_map(segment_of).collect())
    }

    /// The segments that hold some steps of one episode, newest first.
    pub fn segments_of(&self, episode: EpisodeKey, steps: RangeInclusive<u32>) -> Result<Vec<Segment>, LogError> {
        let indices = steps.start().saturating_sub(1) / SEGMENT..=steps.end() / SEGMENT;
        let found = self.segments(&indices.map(|index| Part { episode, index }).collect())?;
        Ok(found.into_iter().rev().map(|found| found.0).collect())
    }

    /// The segments that are learned from and have these keys, in order.
    pub fn segments_begun(&self, keys: RangeInclusive<u64>) -> Result<Vec<Segment>, LogError> {
        let firsts = self.log.milestones(keys, SEGMENT)?.into_iter();
        let parts = firsts.map(|entry| Part { episode: entry.episode, index: entry.step / SEGMENT }).collect();
        let mut segments: Vec<_> = self.segments(&parts)?.into_iter().filter(|s| s.1).map(|s| s.0).collect();
        segments.sort_by_key(|segment| segment.key);
        Ok(segments)
    }
}
