//! The filter for huge models, which follows only the likely states.
//!
//! Beliefs are still whole arrays, so all else can read them. But each comes with a *beam*: the list of
//! the states that it allows. A step's work goes with that, and not with the model.

use super::{Dynamics, Fit, any_positive, blank, stray};
use crate::learn::data::{Move, Percept};
use crate::learn::prior::{Block, FLOOR, LANES, Levels, Prior, Side};
use crate::pomdp::{Observation, State};

/// Less likely states leave the beam.
const NEGLIGIBLE: f32 = 1e-8;

/// Sets the beam of a belief.
pub fn gather(belief: &[Block], beam: &mut Vec<u32>) {
    beam.clear();
    for (first, block) in (0..).step_by(LANES).zip(belief).filter(|own| any_positive(own.1)) {
        beam.extend((first..).zip(block).filter(|lane| *lane.1 > 0.0).map(|lane| lane.0));
    }
}

impl Dynamics {
    /// As [`Dynamics::advance`], for beliefs with their beams. `next` may hold an earlier belief.
    pub fn advance_beam(
        &self,
        prior: &Prior,
        (belief, beam): (&mut [Block], &[u32]),
        step: &Move,
        (next, reached): (&mut [Block], &mut Vec<u32>),
    ) -> Fit {
        let (model, layout) = (prior.mean_model(), prior.layout());
        let (before, after) = (belief.as_flattened_mut(), next.as_flattened_mut());
        reached.drain(..).for_each(|state| after[state as usize] = 0.0);
        let weights: Vec<f32> = beam
            .iter()
            .map(|&state| before[state as usize] * self.rewarded(prior, step, Side::Before, state))
            .collect();
        for (&state, weight) in beam.iter().zip(&weights) {
            for cell in model.transitions().cells(model.spaces().row(step.action, State(state))) {
                let (there, mass) = (
                    model.transitions().outcomes()[cell],
                    weight * self.transition(layout.transition.slot_of_cell[cell]),
                );
                reached.extend((after[there as usize] == 0.0 && mass > 0.0).then_some(there));
                after[there as usize] += mass;
            }
        }
        let mut likelihood = 0.0;
        for &state in &*reached {
            after[state as usize] *=
                self.sensed(prior, step, State(state)) * self.rewarded(prior, step, Side::After, state);
            likelihood += after[state as usize];
        }
        if likelihood < f32::MIN_POSITIVE {
            let fit = self.advance(prior, belief, step, &mut blank(next.len()), next);
            gather(next, reached);
            return fit;
        }
        reached.retain(|&state| {
            let p = &mut after[state as usize];
            *p = if *p > NEGLIGIBLE * likelihood { *p / likelihood } else { 0.0 };
            *p > 0.0
        });
        let total: f32 = weights.iter().sum();
        beam.iter().zip(weights).for_each(|(&state, weight)| before[state as usize] = (weight / total).max(FLOOR));
        Fit::Likelihood(likelihood)
    }

    /// The likelihood of a step's percept and numbers in one state arrived in.
    fn sensed(&self, prior: &Prior, step: &Move, state: State) -> f32 {
        let (model, slots) = (prior.mean_model(), &prior.layout().observation.slot_of_cell);
        let (table, row) = (model.observations(), model.spaces().row(step.action, state));
        let seen = match &step.percept {
            Percept::Missing | Percept::Read(_) => 1.0,
            Percept::Seen(seen) => table.cell(row, seen.0).map_or(0.0, |cell| self.observation(slots[cell])),
            Percept::Soft(soft) => table
                .cells(row)
                .map(|cell| self.observation(slots[cell]) * soft.of(Observation(table.outcomes()[cell])))
                .sum(),
        };
        seen * self.calibration.of_numbers(model, step, state)
    }

    /// The likelihood of a step's reward, or of its clue, in one state on this side of it.
    fn rewarded(&self, prior: &Prior, step: &Move, side: Side, state: u32) -> f32 {
        if let Some(clue) = step.clue(side) {
            return clue.likelihood(State(state));
        }
        let read = self.calibration.rewards.read(prior, step).filter(|read| read.0.side == side);
        let of_level = |(levels, ratios): (&Levels, &[f32])| ratios[usize::from(levels.of_state[state as usize])];
        read.map_or(1.0, |read| self.fidelity * of_level(read) + stray(self.fidelity))
    }
}
