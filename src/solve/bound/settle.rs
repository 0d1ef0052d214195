//! Solves the MDP that the beliefs form, with every mix held fixed.
//!
//! A sweep costs far less than the interpolations did, and the accelerated fixed point gets round loops
//! that backups along a path would need 1 / (1 − γ) visits for.

use super::beliefs::{Basis, Beliefs};
use crate::pomdp::Element;
use crate::solve::budget::Budget;
use crate::solve::fixed_point::{Accelerator, Residual};

/// Lowers every bound to within about `tolerance` of the MDP's value, or as far as `may_go` allows.
pub fn settle(beliefs: &mut Beliefs, tolerance: f64, budget: &Budget, mut may_go: impl FnMut() -> bool) {
    let mut system = System::new(beliefs, tolerance);
    let (held, mut values) = (Vec::from_iter(beliefs.slots.iter().map(|slot| slot.value)), beliefs.values.clone());
    let discount = beliefs.dynamics.model.discount();
    let sweep = |old: &[f64], new: &mut [f64]| system.sweep(beliefs, old, new);
    let enough = |residual: Residual, _: &[f64]| residual.size() <= tolerance || !may_go();
    let residual = Accelerator::new(discount, 1, budget).solve(&mut values, sweep, enough);

    // The sweeps wrote guesses into the slots. Only the nodes' values come with a proof.
    beliefs.slots.iter_mut().zip(held).for_each(|(slot, held)| slot.value = held);
    beliefs.values.iter_mut().zip(values).for_each(|(held, value)| *held = held.min(value + residual.too_low));
    for &point in &beliefs.points {
        let value = beliefs.derive(point as usize, &beliefs.values);
        beliefs.slots[point as usize].value = beliefs.slots[point as usize].value.min(value);
    }
    system.rebase(beliefs);
    system.active.iter().for_each(|&slot| beliefs.back_up(slot as usize));
    beliefs.ticks += 10 * beliefs.slots.len();
}

/// The part of the beliefs that sweeps work on.
struct System {
    /// The points, and the mixed slots that might be best, the last node's first. The rest stay as they are.
    active: Vec<u32>,
    /// By node: the highest of those others.
    inactive_best: Vec<f64>,
    /// The expanded corners of blocks where some corner's bound has fallen, and those blocks' active slots.
    corners: Vec<u32>,
    rebased: Vec<u32>,
    ticks: usize,
}

impl System {
    fn new(beliefs: &Beliefs, tolerance: f64) -> Self {
        let (mut active, mut inactive_best) = (Vec::new(), vec![f64::NEG_INFINITY; beliefs.nodes.len()]);
        for (number, slot) in beliefs.slots.iter().enumerate().rev() {
            let node = beliefs.node_of(number);
            if matches!(slot.basis, Basis::Expanded(_)) || slot.value >= beliefs.nodes[node].lower {
                active.push(number as u32);
            } else {
                inactive_best[node] = inactive_best[node].max(slot.value);
            }
        }
        let node = |slot: u32| &beliefs.nodes[beliefs.node_of(slot as usize)];
        let mut corners =
            Vec::from_iter(beliefs.points.iter().copied().filter(|&at| node(at).belief.entries().len() == 1));
        let (mut has_fallen, least) =
            (vec![false; beliefs.dynamics.blocks.count()], tolerance * (1.0 - beliefs.dynamics.model.discount()));
        corners.iter().for_each(|&slot| has_fallen[node(slot).block] |= beliefs.slots[slot as usize].gain() > least);
        corners.retain(|&slot| has_fallen[node(slot).block]);
        let rebased = Vec::from_iter(active.iter().copied().filter(|&slot| has_fallen[node(slot).block]));
        let ticks = active.iter().map(|&slot| 10 + 3 * beliefs.slots[slot as usize].width()).sum::<usize>()
            + rebased.iter().map(|&slot| 10 + node(slot).belief.entries().len() * 3 / 2).sum::<usize>();
        Self { active, inactive_best, corners, rebased, ticks }
    }

    /// Takes the corners' bounds from their slots, and works out each base from them.
    fn rebase(&self, beliefs: &mut Beliefs) {
        for slot in self.corners.iter().map(|&slot| slot as usize) {
            let (action, node) = (beliefs.action_of(slot), &beliefs.nodes[beliefs.node_of(slot)]);
            let place = node.belief.entries()[0].0.index();
            beliefs.corners.to_mut().of_mut(node.block, action)[place] = beliefs.slots[slot].value;
        }
        for slot in self.rebased.iter().map(|&slot| slot as usize) {
            let node = &beliefs.nodes[beliefs.node_of(slot)];
            beliefs.slots[slot].base = node.belief.dot(beliefs.corners.of(node.block, beliefs.action_of(slot)));
        }
    }

    /// A Gauss-Seidel sweep of the nodes' values. Every slot that it reads is first set from `old`.
    fn sweep(&mut self, beliefs: &mut Beliefs, old: &[f64], new: &mut [f64]) -> usize {
        for &point in &beliefs.points {
            beliefs.slots[point as usize].value = beliefs.derive(point as usize, old);
        }
        self.rebase(beliefs);
        new.copy_from_slice(old);
        let mut active = self.active.iter().map(|&slot| slot as usize).peekable();
        for node in (0..new.len()).rev() {
            let (first, mut best) = (beliefs.slots_of(node).start, self.inactive_best[node]);
            while let Some(slot) = active.next_if(|&slot| slot >= first) {
                beliefs.slots[slot].value = beliefs.derive(slot, new);
                best = best.max(beliefs.slots[slot].value);
            }
            new[node] = best;
        }
        self.ticks
    }
}
