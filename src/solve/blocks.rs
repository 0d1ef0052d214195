//! Blocks: sets of states such that every belief that can be reached lies within one.
//!
//! If a robot always knows where it is, the states with each position form a block. A policy graph's
//! node then needs values on one block only, which gives a MOMDP's savings without anyone declaring
//! a variable fully observed. A model with no such structure has a single block, and is *whole*.
//!
//! A state's *place* is its number within a block. A *cell* is a place, with all blocks laid end to end.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::pomdp::{Action, Belief, Element, State};

/// An observation that can follow an action in some block, and the block that the belief is then in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Outcome {
    pub block: u32,
    pub observation: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocks {
    states: usize,
    /// The first cell of each block, and the end of the last.
    starts: Vec<usize>,
    /// Each cell's state, ascending within a block. This and the rest are empty for a whole model.
    members: Vec<u32>,
    /// Each state's block and place, if it can be reached. A start belief that straddles blocks has
    /// one of its own, the last, which this leaves out and no outcome leads to.
    homes: Vec<Option<(u32, u32)>>,
    has_start_block: bool,
    /// By block and then action.
    outcomes: Vec<Vec<Outcome>>,
}

impl Blocks {
    pub fn whole(states: usize) -> Self {
        let (members, homes, outcomes) = Default::default();
        Self { states, starts: vec![0, states], members, homes, has_start_block: false, outcomes }
    }

    /// Blocks of `length` consecutive states, for vectors that have no links.
    pub fn slices(states: usize, length: usize) -> Self {
        let slices = (0..states as u32).step_by(length).map(|first| (first..first + length as u32).collect());
        Self::new(states, slices.collect(), false, Vec::new())
    }

    pub(super) fn new(states: usize, sets: Vec<Vec<u32>>, has_start_block: bool, outcomes: Vec<Vec<Outcome>>) -> Self {
        let (mut starts, mut homes) = (vec![0], vec![None; states]);
        sets.iter().for_each(|set| starts.push(starts[starts.len() - 1] + set.len()));
        for (block, set) in (0..).zip(&sets[..sets.len() - usize::from(has_start_block)]) {
            (0..).zip(set).for_each(|(place, &state)| homes[state as usize] = Some((block, place)));
        }
        Self { states, starts, members: sets.concat(), homes, has_start_block, outcomes }
    }

    #[inline]
    pub fn is_whole(&self) -> bool {
        self.members.is_empty()
    }

    pub fn states(&self) -> usize {
        self.states
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn cells(&self, block: usize) -> Range<usize> {
        self.starts[block]..self.starts[block + 1]
    }

    pub fn cell_count(&self) -> usize {
        self.starts[self.count()]
    }

    /// The number of states in a block.
    #[inline]
    pub fn size(&self, block: usize) -> usize {
        self.starts[block + 1] - self.starts[block]
    }

    /// A block's states, by place.
    pub fn members(&self, block: usize) -> impl ExactSizeIterator<Item = State> + Clone {
        (0..self.size(block)).map(move |place| self.state(block, place))
    }

    #[inline]
    pub fn state(&self, block: usize, place: usize) -> State {
        if self.is_whole() { State::new(place) } else { State(self.members[self.starts[block] + place]) }
    }

    /// The block that a state is in once a step has reached it, and its place there.
    #[inline]
    pub fn home(&self, state: State) -> Option<(usize, usize)> {
        match self.is_whole() {
            true => Some((0, state.index())),
            false => self.homes[state.index()].map(|(block, place)| (block as usize, place as usize)),
        }
    }

    #[inline]
    pub fn place(&self, block: usize, state: State) -> Option<usize> {
        if self.has_start_block && block + 1 == self.count() {
            return self.members[self.cells(block)].binary_search(&state.0).ok();
        }
        self.home(state).filter(|home| home.0 == block).map(|home| home.1)
    }

    /// The blocks that hold any of these states.
    pub fn touched(&self, states: impl Iterator<Item = State>) -> Vec<usize> {
        let mut blocks: Vec<usize> = Vec::from_iter(self.has_start_block.then(|| self.count() - 1));
        for (block, _) in states.filter_map(|state| self.home(state)) {
            if blocks.last() != Some(&block) {
                blocks.push(block);
            }
        }
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }

    /// The block of the start belief that these blocks were found for, and that belief over its places.
    pub(super) fn localise(&self, start: &Belief) -> (usize, Belief) {
        const HELD: &str = "a block holds the start belief";
        if self.is_whole() {
            return (0, start.clone());
        }
        let block =
            if self.has_start_block { self.count() - 1 } else { self.home(start.entries()[0].0).expect(HELD).0 };
        let at_place = |&(state, p): &(State, f64)| (State::new(self.place(block, state).expect(HELD)), p);
        (block, Belief::from_weights(start.entries().iter().map(at_place)).expect(HELD))
    }

    /// A node's *branches*, in the order of its links. A whole model has one for every observation instead.
    pub(super) fn outcomes(&self, block: usize, action: Action) -> &[Outcome] {
        &self.outcomes[block * (self.outcomes.len() / self.count()) + action.index()]
    }

    /// The branch of an observation, unless it cannot happen.
    pub(super) fn branch(&self, block: usize, action: Action, observation: u32) -> Option<usize> {
        match self.is_whole() {
            true => Some(observation as usize),
            false => self.outcomes(block, action).iter().position(|outcome| outcome.observation == observation),
        }
    }
}
