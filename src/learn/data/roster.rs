//! Where each unit's latest steps are, so that they can be read again after they have left the window.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::segment::Segment;
use super::source::Part;
use super::trajectory::SEGMENT;

/// A unit's own probabilities rest on about this many of its latest steps.
const WINDOW: usize = 8_192;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Member {
    /// By the segment's key: where it is, and the steps that it counts.
    pub parts: BTreeMap<u64, (Part, u32)>,
    /// Their sum.
    pub steps: usize,
    /// The place in the log at which they last changed.
    pub version: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster(pub BTreeMap<Arc<str>, Arc<Member>>);

impl Roster {
    /// Takes in a segment as it stands at `cursor`, which is `wanted` if it is learned from.
    pub fn note(&mut self, segment: &Segment, wanted: bool, cursor: u64) {
        let Some(unit) = &segment.unit else { return };
        let member = Arc::make_mut(self.0.entry(unit.clone()).or_default());
        member.version = cursor;
        member.steps -= member.parts.remove(&segment.key).map_or(0, |earlier| earlier.1 as usize);
        if !wanted {
            return;
        }
        let part = Part { episode: segment.episode, index: segment.steps().1.start / SEGMENT };
        member.parts.insert(segment.key, (part, segment.counted.len() as u32));
        member.steps += segment.counted.len();
        while member.parts.len() > WINDOW || member.steps > WINDOW {
            member.steps -= member.parts.pop_first().map_or(0, |(_, oldest)| oldest.1 as usize);
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.values().map(|member| 400 + 32 * member.parts.len()).sum()
    }
}
