//! A run of consecutive steps, ready for filtering.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clue;
use super::evidence::{Evidence, floored};
use super::log::{EpisodeKey, Likelihoods, Percept};
use crate::learn::prior::Side;
use crate::pomdp::{Action, Belief, Element, Model, Observation, Reading, Spaces, Task};

/// The belief before a run's first step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    /// The model's own start belief.
    Start,
    Given(Belief),
    /// The run begins in the middle of an episode.
    Unknown,
    /// Another origin, and what an action's sensor showed of the state there. The action was not taken.
    Seen(Box<(Origin, Move)>),
}

impl Origin {
    /// The origin apart from any observation of it, and that observation.
    pub fn split(&self) -> (&Self, Option<&Move>) {
        match self {
            Self::Seen(seen) => (&seen.0, Some(&seen.1)),
            plain => (plain, None),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub action: Action,
    pub percept: Percept,
    pub reward: Reported,
    pub extra: Option<Box<Extra>>,
}

/// What few steps have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extra {
    numbers: Vec<(usize, f64)>,
    /// Whether the percept is soft because some sensors were not read, rather than from a recogniser.
    pub is_partial: bool,
    /// What the episode's own rewards tell of the states before and after the step.
    pub clues: [Option<Evidence>; 2],
}

/// An oracle's word on what it would have done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Demonstration {
    pub position: usize,
    pub action: Action,
    pub reliability: f64,
    /// That of its episode.
    pub task: Option<Arc<Task>>,
}

/// A reported reward, or none, in four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reported(f32);

impl Reported {
    pub const NONE: Self = Self(f32::INFINITY);

    #[inline(always)]
    pub fn get(self) -> Option<f32> {
        self.0.is_finite().then_some(self.0)
    }
}

impl Move {
    /// A step with nothing but a plain observation.
    pub fn seen(action: Action, observation: Observation) -> Self {
        Self { action, percept: Percept::Seen(observation), reward: Reported::NONE, extra: None }
    }

    /// The percept is never [`Percept::Read`]: readings become likelihoods of the observations, and numbers.
    pub fn new(spaces: &Spaces, action: Action, percept: &Percept) -> Self {
        let count = spaces.observations.count();
        let (percept, extra) = match percept {
            Percept::Missing | Percept::Seen(_) => (percept.clone(), None),
            Percept::Soft(soft) => (soft.simplified(count), None),
            Percept::Read(readings) => {
                let (mut outcomes, mut numbers) = (Vec::new(), Vec::new());
                for &(sensor, reading) in &readings.values {
                    match reading {
                        Reading::Outcome(outcome) => outcomes.push((sensor, outcome)),
                        Reading::Number(number) => numbers.push((sensor, number)),
                    }
                }
                let fits = |seen: &Observation| outcomes.iter().all(|own| spaces.outcome_in(*seen, own.0) == own.1);
                let listed = || spaces.observations.iter().filter(fits).map(|seen| (seen, 1.0)).collect();
                let percept = match readings.observation {
                    Some(seen) => Percept::Seen(seen),
                    None if outcomes.is_empty() => Percept::Missing,
                    None => Likelihoods { listed: listed(), other: 0.0 }.simplified(count),
                };
                let is_partial = matches!(percept, Percept::Soft(_));
                (
                    percept,
                    (is_partial || !numbers.is_empty()).then(|| Extra { numbers, is_partial, ..Extra::default() }),
                )
            }
        };
        Self { action, percept, reward: Reported::NONE, extra: extra.map(Box::new) }
    }

    /// Takes in what the step earned, and whether it ended its episode.
    pub fn conclude(&mut self, model: &Model, task: Option<&Task>, reward: Option<f64>, done: bool) {
        let Some(task) = task.filter(|task| clue::overrides(task, self.action)) else {
            self.reward = reward.map_or(self.reward, |reward| Reported(reward as f32));
            return;
        };
        let clues = clue::clues(model, task, self.action, reward, done);
        if self.extra.is_some() || clues.iter().any(Option::is_some) {
            self.extra.get_or_insert_default().clues = clues;
        }
    }

    /// What the episode's own rewards tell of the state on one side of the step.
    #[inline(always)]
    pub fn clue(&self, side: Side) -> Option<&Evidence> {
        self.extra.as_ref()?.clues[side as usize].as_ref()
    }

    /// The numbers that gauges gave, by the sensor's place.
    #[inline(always)]
    pub fn numbers(&self) -> &[(usize, f64)] {
        self.extra.as_ref().map_or(&[], |extra| &extra.numbers)
    }
}

impl Likelihoods {
    /// Scaled to a largest of 1. Those that single out one observation become that observation, and
    /// those that favour none become no percept.
    fn simplified(&self, observations: usize) -> Percept {
        let other = if self.listed.len() < observations { self.other } else { 0.0 };
        let largest = self.listed.iter().fold(other, |largest, listed| largest.max(listed.1));
        let mut listed: Vec<_> = self.listed.iter().map(|&(z, likelihood)| (z, likelihood / largest)).collect();
        listed.sort_by_key(|listed| listed.0);
        let soft = Likelihoods { listed, other: other / largest };
        let weights: Vec<_> = soft.weights(observations).collect();
        match weights[..] {
            [] => Percept::Missing,
            [(only, _)] => Percept::Seen(only),
            _ if weights.len() == observations && weights.iter().all(|weight| weight.1 == 1.0) => Percept::Missing,
            _ => Percept::Soft(Box::new(soft)),
        }
    }

    /// The likelihood of one observation. The list must be in order, as [`Move::new`] leaves it.
    pub(in crate::learn) fn of(&self, observation: Observation) -> f32 {
        let at = self.listed.binary_search_by_key(&observation, |listed| listed.0);
        floored(at.map_or(self.other, |at| self.listed[at].1))
    }

    /// The observations whose likelihood is positive.
    pub(in crate::learn) fn weights(&self, observations: usize) -> impl Iterator<Item = (Observation, f32)> {
        let (listed, all) = if self.other > 0.0 { (0, observations) } else { (self.listed.len(), 0) };
        let tried = self.listed[..listed].iter().map(|listed| listed.0).chain((0..all).map(Observation::new));
        tried.map(|observation| (observation, self.of(observation))).filter(|weight| weight.1 > 0.0)
    }
}

/// Steps that are counted together, between margins that only give context.
///
/// Position *t* is the state before `moves[t]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    /// The sequence number at which it began, which orders segments in time.
    pub key: u64,
    pub episode: EpisodeKey,
    /// The number of the step in `moves[0]`.
    pub first_step: u32,
    /// Whether its episode's place in the log is its place in time.
    pub dated: bool,
    pub origin: Origin,
    pub moves: Vec<Move>,
    pub counted: Range<usize>,
    /// By position, in order.
    pub evidence: Vec<(usize, Evidence)>,
    /// About the positions that it owns.
    pub demonstrations: Vec<Demonstration>,
    pub unit: Option<Arc<str>>,
}

impl Segment {
    /// The first of some segments, as far as so many steps go.
    pub fn first_of(mut segments: Vec<&Self>, steps: usize) -> Vec<&Self> {
        let before = segments.iter().scan(0, |sum, segment| Some(std::mem::replace(sum, *sum + segment.size())));
        segments.truncate(before.take_while(|&before| before < steps).count());
        segments
    }

    /// Itself, up to a position at most.
    pub fn up_to(&self, position: usize) -> Self {
        let mut head = self.clone();
        head.moves.truncate(position);
        head.evidence.retain(|known| known.0 <= position);
        head.counted = self.counted.start.min(position)..self.counted.end.min(position);
        head
    }

    /// Its episode, and the numbers of the steps that it counts.
    pub fn steps(&self) -> (EpisodeKey, Range<u32>) {
        (self.episode, self.first_step + self.counted.start as u32..self.first_step + self.counted.end as u32)
    }

    /// The work of smoothing it, in steps. Beginning and ending cost about two.
    pub fn size(&self) -> usize {
        self.moves.len() + 2
    }

    /// Whether it has no step, answer or observation.
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty() && self.evidence.is_empty() && self.origin.split().1.is_none()
    }

    /// Whether its first state is a draw from the model's start belief.
    pub fn counts_start(&self) -> bool {
        *self.origin.split().0 == Origin::Start && self.counted.start == 0
    }

    /// Whether the state at a position belongs to this segment rather than to a neighbour.
    pub fn owns(&self, position: usize) -> bool {
        position <= self.counted.end && (position > self.counted.start || self.counted.start == 0)
    }

    /// The evidence about the states that it owns.
    pub fn own_evidence(&self) -> impl Iterator<Item = &(usize, Evidence)> {
        self.evidence.iter().filter(|(position, _)| self.owns(*position))
    }

    pub fn evidence_at(&self, position: usize) -> Option<&Evidence> {
        self.evidence.binary_search_by_key(&position, |known| known.0).ok().map(|at| &self.evidence[at].1)
    }
}
