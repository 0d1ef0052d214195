//! Where the policy that is greedy in the upper bound spends its time.
//!
//! Mass moves from a point to the beliefs that follow it, and from a mix to its parts. Lowering a slot's
//! bound by δ lowers the start's by at most its flow times δ. It only steers the search, so it is rough.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::PolicyValues;
use super::beliefs::{Basis, Beliefs};
use crate::pomdp::{Belief, Element};

/// Times that mass is sent on from one slot in a trace. More follow it farther round loops.
const MOST_PASSES: u8 = 6;

#[derive(Clone, Copy, Default)]
struct Visit {
    flow: f32,
    waiting: f32,
    passes: u8,
    is_queued: bool,
}

#[derive(Default)]
pub struct Flow {
    /// By slot.
    visits: Vec<Visit>,
    touched: Vec<u32>,
    queue: VecDeque<u32>,
    /// The slots that sent mass on, in the order of their first turns.
    pub order: Vec<u32>,
    /// By block: each place's node once it has one, and until then the mass that has reached it.
    corners: HashMap<usize, Vec<(Option<u32>, f32)>>,
    /// The least product of mass and gap that is followed.
    least: f64,
}

impl Flow {
    pub fn of(&self, slot: usize) -> f64 {
        f64::from(self.visits[slot].flow + self.visits[slot].waiting)
    }

    /// Follows mass from the first node, and brings the bounds on its way up to date.
    pub fn trace(
        &mut self,
        beliefs: &mut Beliefs,
        policy_values: &PolicyValues,
        least: f64,
        may_go: &impl Fn() -> bool,
    ) {
        self.touched.drain(..).for_each(|slot| self.visits[slot as usize] = Visit::default());
        self.order.clear();
        self.queue.clear();
        self.least = least;
        self.enter(beliefs, policy_values, 0, 1.0);
        let mut moves = Vec::new();
        while let Some(slot) = self.queue.pop_front().map(|slot| slot as usize) {
            let visit = &mut self.visits[slot];
            let mass = std::mem::take(&mut visit.waiting);
            (visit.flow, visit.passes, visit.is_queued) = (visit.flow + mass, visit.passes + 1, false);
            if visit.passes == 1 {
                self.order.push(slot as u32);
                if self.order.len().is_multiple_of(64) && !may_go() {
                    return;
                }
            }
            moves.clear();
            beliefs.ticks += 20 + 12 * beliefs.slots[slot].width();
            match &beliefs.slots[slot].basis {
                Basis::Expanded(expansion) => {
                    moves.extend(&expansion.children);
                    moves
                        .iter()
                        .for_each(|&(child, p)| self.enter(beliefs, policy_values, child as usize, mass * p as f32));
                }
                Basis::Mixed(mix, _) => {
                    mix.parts.iter().for_each(|&(point, share)| self.add(beliefs, point as usize, mass * share as f32));
                    self.spill(beliefs, policy_values, slot, mass);
                }
            }
        }
    }

    /// Gives mass to a node's greedy slot. If the mass is worth following, the node's bounds are updated first.
    fn enter(&mut self, beliefs: &mut Beliefs, policy_values: &PolicyValues, node: usize, mass: f32) {
        policy_values.refresh(beliefs, node);
        self.visits.resize(beliefs.slots.len(), Visit::default());
        let mut slot = beliefs.greedy(node);
        if self.visits[slot].passes == 0 && !self.visits[slot].is_queued && self.is_worth(beliefs, slot, mass) {
            slot = beliefs.tighten(node);
        }
        self.add(beliefs, slot, mass);
    }

    #[inline]
    fn is_worth(&self, beliefs: &Beliefs, slot: usize, more: f32) -> bool {
        f64::from(self.visits[slot].waiting + more) * beliefs.gap(slot) > self.least
    }

    #[inline]
    fn add(&mut self, beliefs: &Beliefs, slot: usize, mass: f32) {
        let Visit { flow, waiting, passes, is_queued } = self.visits[slot];
        if flow + waiting == 0.0 {
            self.touched.push(slot as u32);
        }
        if !is_queued && passes < MOST_PASSES && self.is_worth(beliefs, slot, mass) {
            self.visits[slot].is_queued = true;
            self.queue.push_back(slot as u32);
        }
        self.visits[slot].waiting += mass;
    }

    /// Sends what a mix leaves over to the corners, unless their bounds cannot fall.
    fn spill(&mut self, beliefs: &mut Beliefs, policy_values: &PolicyValues, slot: usize, mass: f32) {
        let (node, action, gap) = (beliefs.node_of(slot), beliefs.action_of(slot), beliefs.gap(slot));
        let (block, entries) = (beliefs.nodes[node].block, beliefs.nodes[node].belief.entries().len());
        if beliefs.corners.is_exact || entries == 1 {
            return;
        }
        let places = || vec![(None, 0.0); beliefs.dynamics.blocks.size(block)];
        let mut corners = self.corners.remove(&block).unwrap_or_else(places);
        beliefs.ticks += 40 + 6 * entries;
        for at in 0..entries {
            let Basis::Mixed(mix, _) = &beliefs.slots[slot].basis else { unreachable!("only a mix spills") };
            let (place, p) = beliefs.nodes[node].belief.entries()[at];
            let (corner, arrived) = &mut corners[place.index()];
            let spilled = mass * p as f32 * mix.share_left(at);
            *arrived += spilled;
            if corner.is_none() && f64::from(*arrived) * gap > self.least {
                *corner = Some(beliefs.find(block, Belief::certain(place)) as u32);
                self.visits.resize(beliefs.slots.len(), Visit::default());
            }
            if let Some(corner) = corner.map(|corner| corner as usize).filter(|_| spilled > 0.0) {
                policy_values.refresh(beliefs, corner);
                self.add(beliefs, beliefs.slots_of(corner).start + action.index(), spilled);
            }
        }
        self.corners.insert(block, corners);
    }
}
