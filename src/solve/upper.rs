//! Upper bounds with one vector for each action: QMDP's, and the fast informed bound.

use std::time::{Duration, Instant};

use super::Graph;
use super::budget::Budget;
use super::dynamics::Dynamics;
use super::fixed_point::{Accelerator, Residual};
use super::simd::{add_scaled, vectorized};
use crate::pomdp::{Action, Belief, Element, Model, State};

/// Q(a, s), never below the optimal value of taking `a` first.
#[derive(Clone, Debug)]
pub struct Upper {
    states: usize,
    values: Vec<f64>,
    /// By how much the MDP's values may have been overstated.
    pub error: f64,
}

impl Upper {
    /// MDP value iteration: the values if the state were seen from the next step on.
    pub fn of_mdp(dynamics: &Dynamics, tolerance: f64, budget: &Budget) -> Self {
        let (model, spaces) = (dynamics.model, dynamics.model.spaces());
        let states = spaces.states.count();
        let (mut best, mut q) = (vec![0.0; states], vec![0.0; states]);
        let ticks = spaces.actions.iter().map(|action| dynamics.ticks(action) / 2).sum();
        let sweep = |old: &[f64], new: &mut [f64]| {
            new.fill(f64::NEG_INFINITY);
            vectorized(
                #[inline(always)]
                || {
                    for action in spaces.actions.iter() {
                        dynamics.look_ahead(action, old, &mut q);
                        new.iter_mut().zip(&q).for_each(|(best, &q)| *best = if q > *best { q } else { *best });
                    }
                },
            );
            ticks
        };
        let residual = Accelerator::new(model.discount(), 1, budget)
            .solve(&mut best, sweep, |residual, _| residual.size() <= tolerance);
        let ceiling = model.reward_range().1 / (1.0 - model.discount());
        best.iter_mut().for_each(|value| *value = ceiling.min(*value + residual.too_low));
        let mut values = vec![0.0; spaces.rows()];
        for (action, q) in spaces.actions.iter().zip(values.chunks_mut(states)) {
            dynamics.look_ahead(action, &best, q);
        }
        Self { states, values, error: residual.too_high + residual.too_low }
    }

    /// Tightens to the fast informed bound, in which the state is seen one step late:
    /// Q(a, s) = R(a, s) + γ Σ_z max_a′ Σ_s′ T(s, s′) O(s′, z) Q(a′, s′).
    ///
    /// It starts no sweep after `time`, and gives up on one that would take as long again.
    pub fn inform(&mut self, model: &Model, tolerance: f64, time: Option<Duration>) {
        let (began, budget) =
            (Instant::now(), &Budget::new(None, time.and_then(|time| Instant::now().checked_add(2 * time))));
        let spaces = model.spaces();
        let actions = spaces.actions.count();
        let transposed = |index: usize| self.values[index % actions * self.states + index / actions];
        let mut by_state: Vec<f64> = (0..self.values.len()).map(transposed).collect();
        let (mut sums, mut seen) = (vec![0.0; spaces.observations.count() * actions], Vec::new());
        let mut is_seen = vec![false; spaces.observations.count()];
        let mut complete = true;
        let sweep = |old: &[f64], new: &mut [f64]| {
            new.copy_from_slice(old);
            for index in 0..new.len() {
                // One sweep of a large dense model can outlast any time limit.
                if index % 64 == 0 && budget.is_late() {
                    complete = false;
                    break;
                }
                let (action, state) = (Action::new(index % actions), State::new(index / actions));
                for (next, p) in model.transitions().row(spaces.row(action, state)) {
                    let ahead = &new[next as usize * actions..][..actions];
                    let outcomes = model.observations().row(spaces.row(action, State(next)));
                    for (z, q) in outcomes {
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
                new[index] = model.expected_rewards(action)[state.index()] + model.discount() * future;
            }
            0
        };
        let enough = |residual: Residual, _: &[f64]| {
            residual.size() <= tolerance || time.is_some_and(|time| began.elapsed() >= time)
        };
        let residual = Accelerator::new(model.discount(), 1, budget).solve(&mut by_state, sweep, enough);
        for (index, value) in by_state.into_iter().enumerate().filter(|_| complete) {
            let held = &mut self.values[index % actions * self.states + index / actions];
            *held = held.min(value + residual.too_low);
        }
    }

    pub fn of_action(&self, action: Action) -> &[f64] {
        &self.values[action.index() * self.states..][..self.states]
    }

    /// The action with the highest bound at a belief, and that bound.
    pub fn best(&self, belief: &Belief) -> (Action, f64) {
        let bounds = (0..).map(Action).zip(self.values.chunks(self.states).map(|q| belief.dot(q)));
        bounds.fold((Action(0), f64::NEG_INFINITY), |best, other| if other.1 > best.1 { other } else { best })
    }

    /// The vectors, with no links.
    pub fn graph(&self) -> Graph {
        let mut graph = Graph::new(self.states, 0);
        (0..).zip(self.values.chunks(self.states)).for_each(|(action, q)| graph.push(Action(action), &[], q));
        graph
    }
}
