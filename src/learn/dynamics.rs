//! One drawn model in blocks, and the learners' belief filter on it.

use super::layout::{Block, LANES, Layout, Lines};
use super::log::Percept;
use super::prior::Prior;
use super::stretch::{Evidence, Move, Origin};
use crate::pomdp::{Action, Element, State};

/// The least probability of anything possible. Three such factors are still a normal `f32`, so the
/// filter never slows down on subnormals, and never rules a state out by underflow.
pub const FLOOR: f32 = 1e-12;

const ZERO: Block = [0.0; LANES];

/// How well a percept or an answer fitted a belief.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    Likelihood(f32),
    /// The model rules it out. The belief has been recovered.
    Impossible,
}

impl Fit {
    #[inline]
    pub fn likelihood(self) -> f64 {
        match self {
            Self::Likelihood(likelihood) => likelihood.into(),
            Self::Impossible => FLOOR.into(),
        }
    }
}

/// The probabilities of one model, arranged by its prior's [`Layout`].
#[derive(Clone, Debug)]
pub struct Dynamics {
    moving: Vec<Block>,
    sensing: Vec<Block>,
    start: Vec<Block>,
}

impl Dynamics {
    pub fn new(prior: &Prior, theta: &[f64]) -> Self {
        let layout = prior.layout();
        let [transitions, observations, start] = prior.tables();
        let mut first_cell = 0;
        let mut fill = |blocks: usize, slots: &[u32], certain: &[f64]| {
            let mut filled = vec![ZERO; blocks];
            let lanes = filled.as_flattened_mut();
            for (cell, (&slot, &certain)) in slots.iter().zip(certain).enumerate() {
                lanes[slot as usize] = (prior.chance(first_cell + cell, theta).unwrap_or(certain) as f32).max(FLOOR);
            }
            first_cell += slots.len();
            filled
        };
        let mut fill_lines = |lines: &Lines, certain| fill(lines.rows.len(), &lines.slot_of_cell, certain);
        let moving = fill_lines(&layout.moving, transitions.probabilities());
        let sensing = fill_lines(&layout.sensing, observations.probabilities());
        Self { moving, sensing, start: fill(layout.width(), start.outcomes(), start.probabilities()) }
    }

    /// The probability in a slot of the transitions.
    #[inline]
    pub fn moving(&self, slot: u32) -> f32 {
        self.moving.as_flattened()[slot as usize]
    }

    /// The probability in a slot of the observations.
    #[inline]
    pub fn sensing(&self, slot: u32) -> f32 {
        self.sensing.as_flattened()[slot as usize]
    }

    /// Sets the belief before any step.
    pub fn begin(&self, layout: &Layout, origin: &Origin, belief: &mut [Block]) {
        belief.fill(ZERO);
        match origin {
            Origin::Start => belief.copy_from_slice(&self.start),
            Origin::Unknown => belief.as_flattened_mut()[..layout.states].fill(1.0 / layout.states as f32),
            Origin::Given(given) => {
                for &(state, p) in given.entries() {
                    belief.as_flattened_mut()[state.index()] = (p as f32).max(FLOOR);
                }
            }
        }
    }

    /// Bayes' rule for one step, from `belief` into `next`. `ahead` is scratch space.
    ///
    /// After an impossible percept the belief starts afresh from the states that could give it.
    /// If there are none, the percept is ignored.
    #[inline]
    pub fn advance(
        &self,
        layout: &Layout,
        belief: &[Block],
        step: &Move,
        ahead: &mut [Block],
        next: &mut [Block],
    ) -> Fit {
        vectorised(
            #[inline(always)]
            || {
                self.predict(layout, belief, step.action, ahead);
                self.sense(layout, step, next);
                let mut sums = ZERO;
                for (next, ahead) in next.iter_mut().zip(&*ahead) {
                    for lane in 0..LANES {
                        next[lane] *= ahead[lane];
                        sums[lane] += next[lane];
                    }
                }
                let likelihood = sum(&sums);
                if likelihood > 0.0 {
                    scale(next, likelihood);
                    return Fit::Likelihood(likelihood);
                }
                self.sense(layout, step, next);
                if total(next) == 0.0 {
                    next.copy_from_slice(ahead);
                }
                scale(next, total(next));
                Fit::Impossible
            },
        )
    }

    #[inline(always)]
    fn predict(&self, layout: &Layout, belief: &[Block], action: Action, ahead: &mut [Block]) {
        ahead.fill(ZERO);
        for (position, block) in belief.iter().enumerate() {
            if any_positive(block) {
                add_line(&layout.moving, &self.moving, action.index() * belief.len() + position, block, ahead);
            }
        }
    }

    /// The likelihood of a step's percept in each state arrived in.
    #[inline(always)]
    pub fn sense(&self, layout: &Layout, step: &Move, likelihoods: &mut [Block]) {
        likelihoods.fill(ZERO);
        let first_line = step.action.index() * layout.observations;
        match &step.percept {
            Percept::Seen(seen) => {
                add_line(&layout.sensing, &self.sensing, first_line + seen.index(), &[1.0; LANES], likelihoods)
            }
            Percept::Missing => likelihoods.as_flattened_mut()[..layout.states].fill(1.0),
            Percept::Soft(soft) => {
                for (observation, weight) in soft.weights(layout.observations) {
                    add_line(
                        &layout.sensing,
                        &self.sensing,
                        first_line + observation.index(),
                        &[weight; LANES],
                        likelihoods,
                    );
                }
                // A sum of products of two floors would be a third factor too small.
                scale(likelihoods, 1.0);
            }
        }
    }
}

/// Bayes' rule for the answers about one step.
///
/// Answers that name only impossible states replace the belief if they are sure, or if `trusting`.
/// Otherwise they are taken for mistakes.
pub fn condition(belief: &mut [Block], evidence: &Evidence, trusting: bool) -> Fit {
    let lanes = belief.as_flattened_mut();
    let possible = evidence.named.iter().any(|&(state, likelihood)| lanes[state.index()] * likelihood > 0.0);
    if !possible && (trusting || evidence.other == 0.0) {
        lanes.fill(0.0);
        evidence.named.iter().for_each(|&(state, likelihood)| lanes[state.index()] = likelihood);
        scale(belief, total(belief));
        return Fit::Impossible;
    }
    let mut rest = 0;
    for &(state, likelihood) in &evidence.named {
        lanes[rest..state.index()].iter_mut().for_each(|p| *p *= evidence.other);
        lanes[state.index()] *= likelihood;
        rest = state.index() + 1;
    }
    lanes[rest..].iter_mut().for_each(|p| *p *= evidence.other);
    let likelihood = total(belief);
    scale(belief, likelihood);
    Fit::Likelihood(likelihood)
}

/// The states whose probability is above `least`.
pub fn support(belief: &[Block], least: f32) -> impl Iterator<Item = (State, f64)> + Clone {
    let lanes = belief.as_flattened().iter().enumerate();
    lanes.filter(move |(_, p)| **p > least).map(|(state, &p)| (State::new(state), p.into()))
}

pub fn blank(blocks: usize) -> Vec<Block> {
    vec![ZERO; blocks]
}

/// Runs inlined code as compiled for the CPU that is found. Blocks are plain arrays, which the
/// compiler vectorises, and it fuses no operations, so results are the same on every CPU.
#[inline(always)]
fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Adds each row of a line, times its weight.
#[inline(always)]
fn add_line(lines: &Lines, values: &[Block], line: usize, weights: &Block, sums: &mut [Block]) {
    for run in lines.runs(line) {
        let blocks = run.blocks.start as usize..run.blocks.end as usize;
        let mut sum = sums[run.position as usize];
        for (&row, values) in lines.rows[blocks.clone()].iter().zip(&values[blocks]) {
            let weight = weights[usize::from(row) % LANES];
            for lane in 0..LANES {
                sum[lane] += weight * values[lane];
            }
        }
        sums[run.position as usize] = sum;
    }
}

#[inline(always)]
fn any_positive(block: &Block) -> bool {
    block.iter().fold(0, |bits, p| bits | p.to_bits()) != 0
}

#[inline(always)]
fn sum(block: &Block) -> f32 {
    ((block[0] + block[4]) + (block[2] + block[6])) + ((block[1] + block[5]) + (block[3] + block[7]))
}

fn total(belief: &[Block]) -> f32 {
    belief.iter().map(sum).sum()
}

/// Divides by `total`, and keeps what is possible at or above the floor.
#[inline(always)]
fn scale(belief: &mut [Block], total: f32) {
    let factor = total.recip();
    for block in belief {
        for p in block {
            let (scaled, least) = (*p * factor, if *p > 0.0 { FLOOR } else { 0.0 });
            *p = if scaled > least { scaled } else { least };
        }
    }
}
