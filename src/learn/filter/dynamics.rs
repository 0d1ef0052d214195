//! One drawn model in blocks, and the learners' belief filter on it.

mod beam;

use std::sync::Arc;

pub use self::beam::gather;
use super::calibration::Calibration;
use crate::learn::data::{Evidence, Move, Origin, Percept};
use crate::learn::prior::{Block, FLOOR, LANES, Layout, Lines, MOST_LEVELS, NO_CELL, Prior, Side};
use crate::pomdp::{Action, Element, State, Table};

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
    transition: Vec<Block>,
    observation: Vec<Block>,
    start: Vec<(u32, f32)>,
    calibration: Arc<Calibration>,
    /// The chance that a reported reward follows the model's.
    fidelity: f32,
}

impl Dynamics {
    /// A model to which rewards are no evidence.
    pub fn new(prior: &Prior, theta: &[f64]) -> Self {
        Self::calibrated(prior, theta, Arc::default())
    }

    pub fn calibrated(prior: &Prior, theta: &[f64], calibration: Arc<Calibration>) -> Self {
        let layout = prior.layout();
        let [transitions, observations, start] = prior.tables();
        let chance = |first: usize, table: &Table, cell: usize| {
            let chance = prior.chance(first + cell, theta).unwrap_or(table.probabilities()[cell]);
            if chance > 0.0 { (chance as f32).max(FLOOR) } else { 0.0 }
        };
        let fill = |lines: &Lines, first: usize, table: &Table| {
            let of_slot = |cell: u32| if cell == NO_CELL { 0.0 } else { chance(first, table, cell as usize) };
            lines.cell_of_slot.iter().map(|cells| cells.map(of_slot)).collect()
        };
        let (moves, sights) = (transitions.outcomes().len(), observations.outcomes().len());
        let (transition, observation) =
            (fill(&layout.transition, 0, transitions), fill(&layout.observation, moves, observations));
        let first_state = |(cell, &state): (usize, &u32)| (state, chance(moves + sights, start, cell));
        let start = start.outcomes().iter().enumerate().map(first_state).collect();
        let fidelity = prior.fidelity().map_or(0.0, |at| theta[at] as f32);
        Self { transition, observation, start, calibration, fidelity }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Block>() * (self.transition.len() + self.observation.len()) + 8 * self.start.len()
    }

    /// The probability in a slot of the transitions.
    #[inline]
    pub fn transition(&self, slot: u32) -> f32 {
        self.transition.as_flattened()[slot as usize]
    }

    /// The probability in a slot of the observations.
    #[inline]
    pub fn observation(&self, slot: u32) -> f32 {
        self.observation.as_flattened()[slot as usize]
    }

    /// Sets the belief before any step, and returns the likelihood of any observation of the start state.
    pub fn begin(&self, layout: &Layout, origin: &Origin, belief: &mut [Block]) -> f64 {
        belief.fill(ZERO);
        match origin {
            Origin::Seen(seen) => {
                let mut sensed = blank(belief.len());
                self.begin(layout, &seen.0, belief);
                self.sense(layout, &seen.1, &mut sensed);
                let mut joint = sensed.clone();
                joint.as_flattened_mut().iter_mut().zip(belief.as_flattened()).for_each(|(p, before)| *p *= before);
                // An impossible observation is recovered from as after a step.
                if let Some(possible) = [&joint, &sensed].into_iter().find(|weights| total(weights) > 0.0) {
                    belief.copy_from_slice(possible);
                    scale(belief, total(belief));
                }
                return if total(&joint) > 0.0 { total(&joint) } else { FLOOR }.into();
            }
            Origin::Start => self.start.iter().for_each(|&(state, p)| belief.as_flattened_mut()[state as usize] = p),
            Origin::Unknown => belief.as_flattened_mut()[..layout.states].fill(1.0 / layout.states as f32),
            Origin::Given(given) => {
                for &(state, p) in given.entries() {
                    belief.as_flattened_mut()[state.index()] = (p as f32).max(FLOOR);
                }
            }
        }
        1.0
    }

    /// Bayes' rule for one step, from `belief` into `next`. `ahead` is scratch space. A reward that
    /// tells of the state before the step moves `belief` too. The caller should be [`vectorised`].
    ///
    /// After an impossible percept the belief starts afresh from the states that could give it.
    /// If there are none, the percept is ignored.
    #[inline(always)]
    pub fn advance(
        &self,
        prior: &Prior,
        belief: &mut [Block],
        step: &Move,
        ahead: &mut [Block],
        next: &mut [Block],
    ) -> Fit {
        let (layout, mut rewarded) = (prior.layout(), 1.0);
        if self.weigh_reward(prior, step, Side::Before, belief) {
            rewarded = total(belief);
            scale(belief, rewarded);
        }
        self.predict(layout, belief, step.action, ahead);
        self.sense(layout, step, next);
        if !step.numbers().is_empty() {
            let possible = next.as_flattened_mut().iter_mut().enumerate().filter(|own| *own.1 > 0.0);
            possible.for_each(|(at, p)| *p *= self.calibration.of_numbers(prior.mean_model(), step, State::new(at)));
            scale(next, 1.0);
        }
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
            if self.weigh_reward(prior, step, Side::After, next) {
                let after = total(next);
                scale(next, after);
                rewarded *= after;
            }
            return Fit::Likelihood((likelihood * rewarded).max(f32::MIN_POSITIVE));
        }
        self.sense(layout, step, next);
        if total(next) == 0.0 {
            next.copy_from_slice(ahead);
        }
        scale(next, total(next));
        Fit::Impossible
    }

    /// Whether a step's reported reward is evidence.
    #[inline(always)]
    pub fn heeds_reward(&self, prior: &Prior, step: &Move) -> bool {
        self.calibration.rewards.read(prior, step).is_some()
    }

    /// Multiplies a belief by the likelihood of a step's reward, if that tells of the state on this side of it.
    #[inline(always)]
    fn weigh_reward(&self, prior: &Prior, step: &Move, side: Side, belief: &mut [Block]) -> bool {
        if let Some(clue) = step.clue(side) {
            clue.weigh(belief.as_flattened_mut());
            return true;
        }
        let Some((levels, ratios)) = self.calibration.rewards.read(prior, step).filter(|read| read.0.side == side)
        else {
            return false;
        };
        let mut likelihoods = [0.0; MOST_LEVELS];
        for (likelihood, ratio) in likelihoods.iter_mut().zip(ratios) {
            *likelihood = self.fidelity * ratio + stray(self.fidelity);
        }
        for (p, &level) in belief.as_flattened_mut().iter_mut().zip(&levels.of_state) {
            *p *= likelihoods[usize::from(level) % MOST_LEVELS];
        }
        true
    }

    /// For a step between two states whose reward is evidence, the chance that the report followed the model.
    #[inline(always)]
    pub fn followed(&self, prior: &Prior, step: &Move, before: State, after: State) -> Option<f32> {
        let (levels, ratios) = self.calibration.rewards.read(prior, step)?;
        let level = usize::from(levels.of_state[if levels.side == Side::Before { before } else { after }.index()]);
        let follows = self.fidelity * ratios[level];
        Some(follows / (follows + stray(self.fidelity)))
    }

    /// The belief after an action, before anything is perceived.
    #[inline(always)]
    pub fn predict(&self, layout: &Layout, belief: &[Block], action: Action, ahead: &mut [Block]) {
        ahead.fill(ZERO);
        for (position, block) in belief.iter().enumerate() {
            if any_positive(block) {
                add_line(&layout.transition, &self.transition, action.index() * belief.len() + position, block, ahead);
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
                add_line(&layout.observation, &self.observation, first_line + seen.index(), &[1.0; LANES], likelihoods)
            }
            Percept::Missing | Percept::Read(_) => likelihoods.as_flattened_mut()[..layout.states].fill(1.0),
            Percept::Soft(soft) => {
                for (observation, weight) in soft.weights(layout.observations) {
                    add_line(
                        &layout.observation,
                        &self.observation,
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

/// The chance that a report does not follow its level. No reward alone rules a state out.
#[inline(always)]
fn stray(fidelity: f32) -> f32 {
    (1.0 - fidelity).max(1e-6)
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
    evidence.weigh(lanes);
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
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Adds each row of a line, times its weight.
#[inline(always)]
fn add_line(lines: &Lines, values: &[Block], line: usize, weights: &Block, sums: &mut [Block]) {
    for run in lines.runs(line) {
        let blocks = run.blocks.start as usize..run.blocks.end as usize;
        let mut sum = sums[run.position as usize];
        for &block in &lines.blocks[blocks] {
            let (weight, values) = (weights[block as usize % LANES], &values[block as usize / LANES]);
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
