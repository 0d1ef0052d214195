//! A run of consecutive steps, ready for filtering.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::dynamics::FLOOR;
use super::log::{Answer, Likelihoods, Percept};
use crate::pomdp::{Action, Belief, Element, Observation, State};

/// The belief before a run's first step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    /// The model's own start belief.
    Start,
    Given(Belief),
    /// The run begins in the middle of an episode.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub action: Action,
    pub percept: Percept,
}

impl Move {
    /// Likelihoods are scaled to a largest of 1. Those that single out one observation become that
    /// observation, and those that favour none become no percept.
    pub fn new(action: Action, percept: &Percept, observations: usize) -> Self {
        let Percept::Soft(soft) = percept else {
            return Self { action, percept: percept.clone() };
        };
        let other = if soft.listed.len() < observations { soft.other } else { 0.0 };
        let largest = soft.listed.iter().fold(other, |largest, listed| largest.max(listed.1));
        let mut listed: Vec<_> = soft.listed.iter().map(|&(z, likelihood)| (z, likelihood / largest)).collect();
        listed.sort_by_key(|listed| listed.0);
        let soft = Likelihoods { listed, other: other / largest };
        let weights: Vec<_> = soft.weights(observations).collect();
        let percept = match weights[..] {
            [] => Percept::Missing,
            [(only, _)] => Percept::Seen(only),
            _ if weights.len() == observations && weights.iter().all(|weight| weight.1 == 1.0) => Percept::Missing,
            _ => Percept::Soft(Box::new(soft)),
        };
        Self { action, percept }
    }
}

impl Likelihoods {
    /// The likelihood of one observation. The list must be in order, as [`Move::new`] leaves it.
    pub(super) fn of(&self, observation: Observation) -> f32 {
        let at = self.listed.binary_search_by_key(&observation, |listed| listed.0);
        floored(at.map_or(self.other, |at| self.listed[at].1))
    }

    /// The observations whose likelihood is positive.
    pub(super) fn weights(&self, observations: usize) -> impl Iterator<Item = (Observation, f32)> {
        let (listed, all) = if self.other > 0.0 { (0, observations) } else { (self.listed.len(), 0) };
        let tried = self.listed[..listed].iter().map(|listed| listed.0).chain((0..all).map(Observation::new));
        tried.map(|observation| (observation, self.of(observation))).filter(|weight| weight.1 > 0.0)
    }
}

fn floored(likelihood: f64) -> f32 {
    if likelihood > 0.0 { (likelihood as f32).max(FLOOR) } else { 0.0 }
}

/// The likelihood in each state of all that sources say about one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// In order of state.
    pub named: Vec<(State, f32)>,
    pub other: f32,
}

impl Evidence {
    /// Sources err independently, and a wrong answer is equally likely in all states that it leaves
    /// out. Of sure answers that contradict each other, the later stands.
    pub fn of<'a>(answers: impl Iterator<Item = &'a Answer> + Clone, states: usize, reliability: f64) -> Self {
        let mut named: Vec<State> = answers.clone().flat_map(|answer| answer.states.iter().copied()).collect();
        named.sort_unstable();
        named.dedup();
        // The last likelihood is that of every state that no answer names.
        let mut joint = vec![1.0; named.len() + 1];
        joint[named.len()] = f64::from(named.len() < states);
        for answer in answers.filter(|answer| answer.states.len() < states) {
            let (right, size) = (answer.reliability.unwrap_or(reliability), answer.states.len());
            let mut alone = vec![(1.0 - right) / (states - size) as f64; joint.len()];
            for at in answer.states.iter().filter_map(|state| named.binary_search(state).ok()) {
                alone[at] = right / size as f64;
            }
            joint.iter_mut().zip(&alone).for_each(|(joint, alone)| *joint *= alone);
            if joint.iter().all(|&likelihood| likelihood == 0.0) {
                joint = alone;
            }
            let largest = joint.iter().copied().fold(0.0, f64::max);
            joint.iter_mut().for_each(|likelihood| *likelihood /= largest);
        }
        let other = floored(joint[named.len()]);
        Self { named: named.into_iter().zip(joint.into_iter().map(floored)).collect(), other }
    }

    pub fn likelihood(&self, state: State) -> f32 {
        self.named.binary_search_by_key(&state, |named| named.0).map_or(self.other, |at| self.named[at].1)
    }

    /// The named states, each with its share of the likelihood among them.
    pub fn shares(&self) -> impl Iterator<Item = (State, f64)> {
        let total: f32 = self.named.iter().map(|named| named.1).sum();
        self.named.iter().map(move |&(state, likelihood)| (state, (likelihood / total.max(FLOOR)).into()))
    }
}

/// Steps that are counted together, between margins that only give context.
///
/// Position *t* is the state before `moves[t]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// The sequence number at which it began, which orders stretches in time.
    pub key: u64,
    pub origin: Origin,
    pub moves: Vec<Move>,
    pub counted: Range<usize>,
    /// By position, in order.
    pub evidence: Vec<(usize, Evidence)>,
}

impl Stretch {
    /// The work of smoothing it, in steps. Beginning and ending cost about two.
    pub fn size(&self) -> usize {
        self.moves.len() + 2
    }

    /// Whether its first state is a draw from the model's start belief.
    pub fn counts_start(&self) -> bool {
        self.origin == Origin::Start && self.counted.start == 0
    }

    /// Whether the state at a position belongs to this stretch rather than to a neighbour.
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
