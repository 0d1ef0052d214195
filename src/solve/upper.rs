//! Upper bounds with one vector for each action: QMDP's, and the fast informed bound.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Graph;
use super::blocks::Blocks;
use super::budget::Budget;
use super::dynamics::{Dynamics, Step};
use super::fixed_point::{Accelerator, Residual};
use super::graph::highest;
use super::simd::{add_scaled, vectorized};
use crate::pomdp::{Action, Belief, Element, Model, State};

/// Q(a, s), never below the optimal value of taking `a` first.
#[derive(Clone, Debug)]
pub struct Upper {
    blocks: Arc<Blocks>,
    /// By action and then cell.
    values: Vec<f64>,
    /// By how much the MDP's values may have been overstated.
    pub error: f64,
    /// Whether no transition is random. A known state then stays known, so its bound is its value.
    pub is_exact: bool,
}

/// Q(s) = R(s) + γ Σ T(s, s′) V(s′), with V by cell.
#[inline(always)]
fn look_ahead(step: &Step, blocks: &Blocks, values: &[f64], scratch: &mut [f64], q: &mut [f64]) {
    if let [target] = &step.targets[..] {
        return step.look_ahead(&values[blocks.cells(target.block)], q);
    }
    for target in &step.targets {
        scratch[target.ahead.clone()].copy_from_slice(&values[blocks.cells(target.block)]);
    }
    step.look_ahead(scratch, q);
}

impl Upper {
    /// MDP value iteration: the values if the state were seen from the next step on.
    pub fn of_mdp(dynamics: &Dynamics, tolerance: f64, budget: &Budget) -> Self {
        let (model, blocks, actions) = (dynamics.model, &dynamics.blocks, &dynamics.model.spaces().actions);
        let (mut values, mut scratch) = (vec![0.0; blocks.cell_count()], vec![0.0; dynamics.widest]);
        let (mut best, mut q) = (Vec::new(), Vec::new());
        let ticks = dynamics.steps().iter().map(|step| step.ticks() / 2).sum();
        // Gauss-Seidel by blocks. Those that were reached last tend to be nearest the end.
        let sweep = |old: &[f64], new: &mut [f64]| {
            new.copy_from_slice(old);
            vectorized(
                #[inline(always)]
                || {
                    for block in (0..blocks.count()).rev() {
                        best.clear();
                        best.resize(blocks.size(block), f64::NEG_INFINITY);
                        q.resize(best.len(), 0.0);
                        for action in actions.iter() {
                            look_ahead(dynamics.step(block, action), blocks, new, &mut scratch, &mut q);
                            best.iter_mut().zip(&q).for_each(|(best, &q)| *best = if q > *best { q } else { *best });
                        }
                        new[blocks.cells(block)].copy_from_slice(&best);
                    }
                },
            );
            ticks
        };
        let residual = Accelerator::new(model.discount(), 1, budget)
            .solve(&mut values, sweep, |residual, _| residual.size() <= tolerance);
        let ceiling = model.reward_range().1 / (1.0 - model.discount());
        values.iter_mut().for_each(|value| *value = ceiling.min(*value + residual.too_low));
        let mut by_action = vec![0.0; actions.count() * values.len()];
        for (action, q) in actions.iter().zip(by_action.chunks_mut(values.len())) {
            for block in 0..blocks.count() {
                look_ahead(dynamics.step(block, action), blocks, &values, &mut scratch, &mut q[blocks.cells(block)]);
            }
        }
        let is_exact = model.transitions().outcomes().len() == model.transitions().rows();
        Self { blocks: blocks.clone(), values: by_action, error: residual.too_high + residual.too_low, is_exact }
    }

    /// Tightens to the fast informed bound, in which the state is seen one step late:
    /// Q(a, s) = R(a, s) + γ Σ_z max_a′ Σ_s′ T(s, s′) O(s′, z) Q(a′, s′).
    ///
    /// It starts no sweep after `time`, and gives up on one that would take as long again.
    pub fn inform(&mut self, model: &Model, tolerance: f64, time: Option<Duration>) {
        if self.is_exact {
            return;
        }
        let (began, budget) =
            (Instant::now(), &Budget::new(None, time.and_then(|time| Instant::now().checked_add(2 * time))));
        let (spaces, blocks, cells) = (model.spaces(), &self.blocks, self.blocks.cell_count());
        let (actions, states) =
            (spaces.actions.count(), Vec::from_iter((0..blocks.count()).flat_map(|block| blocks.members(block))));
        let transposed = |index: usize| self.values[index % actions * cells + index / actions];
        let mut by_cell: Vec<f64> = (0..self.values.len()).map(transposed).collect();
        let (mut sums, mut seen) = (vec![0.0; spaces.observations.count() * actions], Vec::new());
        let mut is_seen = vec![false; spaces.observations.count()];
        let mut complete = true;
        let sweep = |old: &[f64], new: &mut [f64]| {
            new.copy_from_slice(old);
            for (cell, &state) in states.iter().enumerate() {
                // One sweep of a large dense model can outlast any time limit.
                if cell % 16 == 0 && budget.is_late() {
                    complete = false;
                    break;
                }
                for action in spaces.actions.iter() {
                    for (next, p) in model.transitions().row(spaces.row(action, state)) {
                        let (block, place) = blocks.home(State(next)).expect("blocks hold all that follows them");
                        let ahead = &new[(blocks.cells(block).start + place) * actions..][..actions];
                        for (z, q) in model.observations().row(spaces.row(action, State(next))) {
                            if !std::mem::replace(&mut is_seen[z as usize], true) {
                                seen.push(z as usize);
                            }
                            add_scaled(&mut sums[z as usize * actions..][..actions], p * q, ahead);
                        }
                    }
                    let take_best = |z: usize| {
                        is_seen[z] = false;
                        sums[z * actions..][..actions].iter_mut().map(std::mem::take).fold(f64::NEG_INFINITY, f64::max)
                    };
                    let future: f64 = seen.drain(..).map(take_best).sum();
                    new[cell * actions + action.index()] =
                        model.expected_rewards(action)[state.index()] + model.discount() * future;
                }
            }
            0
        };
        let enough = |residual: Residual, _: &[f64]| {
            residual.size() <= tolerance || time.is_some_and(|time| began.elapsed() >= time)
        };
        let residual = Accelerator::new(model.discount(), 1, budget).solve(&mut by_cell, sweep, enough);
        for (index, value) in by_cell.into_iter().enumerate().filter(|_| complete) {
            let held = &mut self.values[index % actions * cells + index / actions];
            *held = held.min(value + residual.too_low);
        }
    }

    /// By place.
    #[inline]
    pub fn of(&self, block: usize, action: Action) -> &[f64] {
        &self.values[action.index() * self.blocks.cell_count()..][self.blocks.cells(block)]
    }

    pub fn of_mut(&mut self, block: usize, action: Action) -> &mut [f64] {
        &mut self.values[action.index() * self.blocks.cell_count()..][self.blocks.cells(block)]
    }

    /// The action with the highest bound at a belief over a block's places, and that bound.
    pub fn best(&self, block: usize, belief: &Belief) -> (Action, f64) {
        let bounds = self.values.chunks(self.blocks.cell_count()).map(|q| belief.dot(&q[self.blocks.cells(block)]));
        let (action, bound) = highest(bounds.enumerate());
        (Action::new(action), bound)
    }

    /// A whole model's vectors, with no links.
    pub fn graph(&self) -> Graph {
        let mut graph = Graph::new(self.blocks.states(), 0);
        (0..).zip(self.values.chunks(graph.states())).for_each(|(action, q)| graph.push(Action(action), &[], q));
        graph
    }
}
