//! What is known of one episode, gathered from its entries.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::evidence::Evidence;
use super::log::{Answer, Entry, EpisodeKey, Fact, Mission};
use super::segment::{Demonstration, Move, Origin, Segment};
use crate::pomdp::{Action, Model, Spaces};

/// The steps in a segment of a long episode. Longer ones waste less on margins; shorter ones date
/// a change more closely, and are quicker to read again.
pub const SEGMENT: u32 = 256;
/// The steps on each side of a segment that tell what state it begins and ends in, where its neighbours are not at hand.
pub const MARGIN: u32 = 32;

#[derive(Clone, Debug)]
pub struct Taken {
    pub step: u32,
    pub seq: u64,
    pub movement: Move,
}

/// What the sources now say about one step.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    /// The place in the log of the latest word.
    pub seq: u64,
    by_source: Vec<(String, Answer)>,
}

impl Answers {
    /// `None` if no answer is about the state.
    pub fn evidence(&self, spaces: &Spaces, reliability: f64) -> Option<Evidence> {
        let answers = self.by_source.iter().map(|said| &said.1).filter(|answer| answer.action.is_none());
        answers.clone().next().map(|_| Evidence::of(answers, spaces.states.count(), reliability))
    }

    /// The actions that sources would have taken, latest last, each with any reliability that it states.
    pub fn actions(&self) -> impl Iterator<Item = (Action, Option<f64>)> {
        self.by_source.iter().filter_map(|(_, answer)| Some((answer.action?, answer.reliability)))
    }
}

/// Some or all of an episode's steps, with the answers that stand.
#[derive(Clone, Debug)]
pub struct Trajectory {
    pub key: EpisodeKey,
    pub origin: Origin,
    pub learn: bool,
    pub explore: bool,
    pub dated: bool,
    pub mission: Mission,
    /// In order, perhaps with gaps.
    pub taken: Vec<Taken>,
    pub answers: BTreeMap<u32, Answers>,
}

impl Trajectory {
    pub fn new(key: EpisodeKey) -> Self {
        Self {
            key,
            origin: Origin::Start,
            learn: true,
            explore: true,
            dated: true,
            mission: Mission::PLAIN,
            taken: Vec::new(),
            answers: BTreeMap::new(),
        }
    }

    pub fn apply(&mut self, entry: &Entry, model: &Model) {
        match &entry.fact {
            Fact::Start { belief, seen, learn, explore, dated, mission } => {
                self.origin = belief.clone().map_or(Origin::Start, Origin::Given);
                if let Some((action, observation)) = *seen {
                    let sensed = Move::seen(action, observation);
                    self.origin = Origin::Seen(Box::new((self.origin.clone(), sensed)));
                }
                (self.learn, self.explore, self.dated) = (*learn, *explore, *dated);
                self.mission = mission.clone();
            }
            Fact::Learn(learn) => self.learn = *learn,
            Fact::Step { action, percept, reward, done } => {
                let mut movement = Move::new(model.spaces(), *action, percept);
                movement.conclude(model, self.mission.task.as_deref(), *reward, *done);
                self.taken.push(Taken { step: entry.step, seq: entry.seq, movement });
            }
            Fact::Amend { reward, done } => {
                if let Ok(at) = self.taken.binary_search_by_key(&entry.step, |taken| taken.step) {
                    self.taken[at].movement.conclude(model, self.mission.task.as_deref(), *reward, *done);
                }
            }
            Fact::Answer { source, answer } => {
                let said = self.answers.entry(entry.step).or_default();
                said.seq = entry.seq;
                said.by_source.retain(|earlier| earlier.0 != *source);
                said.by_source.extend(answer.clone().map(|answer| (source.clone(), answer)));
                if said.by_source.is_empty() {
                    self.answers.remove(&entry.step);
                }
            }
        }
    }

    /// The steps that are needed to build segment number `index`.
    pub fn span(index: u32) -> RangeInclusive<u32> {
        let first = index.saturating_mul(SEGMENT);
        first.saturating_sub(MARGIN)..=first.saturating_add(SEGMENT + MARGIN)
    }

    /// The whole episode as one segment. No step may be missing.
    pub fn into_whole(self, spaces: &Spaces, reliability: f64) -> Segment {
        let evidence =
            |(&step, answers): (&u32, &Answers)| Some((step as usize, answers.evidence(spaces, reliability)?));
        Segment {
            key: self.key.0,
            episode: self.key,
            first_step: 0,
            dated: self.dated,
            origin: self.origin,
            counted: 0..self.taken.len(),
            evidence: self.answers.iter().filter_map(evidence).collect(),
            demonstrations: Vec::new(),
            unit: self.mission.unit,
            moves: self.taken.into_iter().map(|taken| taken.movement).collect(),
        }
    }

    /// Segment number `index`, if the episode has come that far.
    pub fn segment(&self, index: u32, spaces: &Spaces, reliability: f64) -> Option<Segment> {
        let (span, first) = (Self::span(index), index.checked_mul(SEGMENT)?);
        let at = |step: u32| self.taken.partition_point(|taken| taken.step < step);
        let taken = &self.taken[at(*span.start())..at(*span.end())];
        let lead = (first - span.start()) as usize;
        let key = if index == 0 { self.key.0 } else { taken.get(lead)?.seq };
        let answered = self.answers.range(*span.start()..=span.start() + taken.len() as u32);
        let answered = answered.map(|(step, answers)| ((step - span.start()) as usize, answers));
        let mut segment = Segment {
            key,
            episode: self.key,
            first_step: *span.start(),
            dated: self.dated,
            origin: if index == 0 { self.origin.clone() } else { Origin::Unknown },
            moves: taken.iter().map(|taken| taken.movement.clone()).collect(),
            counted: lead..taken.len().min(lead + SEGMENT as usize),
            evidence: answered
                .clone()
                .filter_map(|(at, answers)| Some((at, answers.evidence(spaces, reliability)?)))
                .collect(),
            demonstrations: Vec::new(),
            unit: self.mission.unit.clone(),
        };
        let shown = |(position, answers): (usize, &Answers)| {
            let of = |(action, stated): (Action, Option<f64>)| {
                let (reliability, task) = (stated.unwrap_or(reliability), self.mission.task.clone());
                Demonstration { position, action, reliability, task }
            };
            answers.actions().map(of).collect::<Vec<_>>()
        };
        segment.demonstrations = answered.filter(|answered| segment.owns(answered.0)).flat_map(shown).collect();
        Some(segment)
    }
}
