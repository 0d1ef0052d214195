//! The beliefs met so far, each with a bound on the value of every action.
//!
//! A belief and an action make a *slot*. A slot is either expanded into the beliefs that can follow it,
//! which makes it a *point*, or bounded by a mix of points and of known states, the *corners*.
//! Every value held here is a true upper bound at all times, and only ever falls.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::interpolation::{Interpolator, Mix, PointSet};
use crate::pomdp::{Action, Belief, Element, State};
use crate::solve::dynamics::Dynamics;
use crate::solve::graph::highest;
use crate::solve::prediction::Prediction;
use crate::solve::upper::Upper;

/// Beliefs are taken for the same if their probabilities agree in all but this many of the last bits.
const LOOSE_BITS: u32 = 14;
/// A mix is sought again once its own point set has grown by the first factor, or all points by the second.
const STALE_AFTER_GROWTH: [f64; 2] = [1.25, 2.0];
/// A mix is good enough when no point would narrow its belief's gap by this share.
const GOOD_ENOUGH: f64 = 1e-3;

pub struct Node {
    pub block: usize,
    /// Over the block's places, ascending.
    pub belief: Belief,
    /// An estimate of the value that can be earned here. It steers the search, and no bound depends on it.
    pub lower: f64,
    /// The policy's own value here, and the version of the policy that gave it.
    pub policy: (f64, u32),
}

pub struct Slot {
    pub value: f64,
    /// The bound from the corners alone. A point's must be from the present corners, or the mixes that
    /// use it would count the corners' fall twice. Any other slot's may be older, and so higher.
    pub base: f64,
    pub basis: Basis,
}

pub enum Basis {
    /// With the number of points in its point set, and in all, when it was found.
    Mixed(Mix, [u32; 2]),
    Expanded(Box<Expansion>),
}

pub struct Expansion {
    /// The expected reward, plus the most that is lost by merging each child with a belief that is nearly the same.
    pub reward: f64,
    /// Each belief that can follow, with its discounted probability.
    pub children: Vec<(u32, f64)>,
    /// Like [`Node::lower`], after this action.
    pub lower: f64,
    /// Its place in its point set. A corner has none.
    pub lane: Option<usize>,
}

impl Expansion {
    #[inline]
    pub fn value(&self, of_node: impl Fn(usize) -> f64) -> f64 {
        self.reward + self.children.iter().map(|&(child, p)| p * of_node(child as usize)).sum::<f64>()
    }
}

pub struct Beliefs<'a> {
    pub dynamics: &'a Dynamics<'a>,
    pub actions: usize,
    /// The bounds at the corners of the belief simplex, where the state is known.
    pub corners: Cow<'a, Upper>,
    pub nodes: Vec<Node>,
    /// By node: the highest of its slots.
    pub values: Vec<f64>,
    /// By node and then action.
    pub slots: Vec<Slot>,
    /// The expanded slots.
    pub points: Vec<u32>,
    /// By block and action.
    point_sets: HashMap<(usize, Action), PointSet>,
    /// Nodes by block and hash.
    known: HashMap<(usize, u64), u32>,
    /// The range of rewards, which is the unit of the point sets' gains.
    scale: f64,
    interpolator: Interpolator,
    prediction: Prediction,
    pub bytes: usize,
    /// Work that is not yet charged to a budget.
    pub ticks: usize,
}

impl<'a> Beliefs<'a> {
    pub fn new(dynamics: &'a Dynamics, corners: &'a Upper, scale: f64) -> Self {
        let (nodes, values, slots, points, point_sets, known, interpolator) = Default::default();
        let (actions, corners) = (dynamics.model.spaces().actions.count(), Cow::Borrowed(corners));
        let (prediction, bytes, ticks) = (Prediction::new(dynamics.widest), 0, 0);
        Self {
            dynamics,
            actions,
            corners,
            nodes,
            values,
            slots,
            points,
            point_sets,
            known,
            scale,
            interpolator,
            prediction,
            bytes,
            ticks,
        }
    }

    #[inline]
    pub fn slots_of(&self, node: usize) -> Range<usize> {
        node * self.actions..(node + 1) * self.actions
    }

    #[inline]
    pub fn node_of(&self, slot: usize) -> usize {
        slot / self.actions
    }

    #[inline]
    pub fn action_of(&self, slot: usize) -> Action {
        Action::new(slot % self.actions)
    }

    /// A node's slot with the highest bound.
    #[inline]
    pub fn greedy(&self, node: usize) -> usize {
        highest(self.slots_of(node).map(|slot| (slot, self.slots[slot].value))).0
    }

    #[inline]
    pub fn expansion(&self, slot: usize) -> Option<&Expansion> {
        if let Basis::Expanded(expansion) = &self.slots[slot].basis { Some(expansion) } else { None }
    }

    /// How far a slot's bound is above what can be earned.
    #[inline]
    pub fn gap(&self, slot: usize) -> f64 {
        let lower =
            self.expansion(slot).map_or_else(|| self.nodes[self.node_of(slot)].lower, |expansion| expansion.lower);
        self.slots[slot].value - lower
    }

    /// The node of a belief, which is added if it is new.
    pub fn find(&mut self, block: usize, belief: Belief) -> usize {
        self.find_near(block, belief).0
    }

    /// The same, with the total variation distance to the belief that the node holds.
    fn find_near(&mut self, block: usize, belief: Belief) -> (usize, f64) {
        let (mut hasher, entries) = (FixedState::default().build_hasher(), belief.entries());
        // Round rather than truncate: probabilities such as 0.5 are common, and truncation would split them.
        let rough = |&(place, p): &(State, f64)| (place.0, (p.to_bits() + (1 << (LOOSE_BITS - 1))) >> LOOSE_BITS);
        entries.iter().for_each(|entry| rough(entry).hash(&mut hasher));
        self.ticks += 200 + 4 * entries.len();
        // Beliefs whose hashes collide take the following keys.
        for probe in 0.. {
            let key = (block, hasher.finish().wrapping_add(probe));
            let node = *self.known.entry(key).or_insert(self.nodes.len() as u32) as usize;
            let Some(held) = self.nodes.get(node).map(|held| held.belief.entries()) else { break };
            if held.iter().map(rough).eq(entries.iter().map(rough)) {
                return (node, held.iter().zip(entries).map(|(a, b)| (a.1 - b.1).abs()).sum::<f64>() / 2.0);
            }
        }
        let bases = (0..self.actions).map(|action| belief.dot(self.corners.of(block, Action::new(action))));
        self.slots.extend(bases.map(|base| Slot { value: base, base, basis: Basis::Mixed(Mix::default(), [0; 2]) }));
        self.values.push(self.slots[self.greedy(self.nodes.len())].value);
        self.bytes += 128 + size_of_val(entries) + self.actions * (16 + size_of::<Slot>());
        self.ticks += (self.actions + 4) * (20 + 2 * entries.len());
        self.nodes.push(Node { block, belief, lower: f64::NEG_INFINITY, policy: (f64::NEG_INFINITY, 0) });
        (self.nodes.len() - 1, 0.0)
    }

    /// Makes a slot a point. Its value stays as it was until it is backed up.
    pub fn expand(&mut self, slot: usize) {
        let (node, action, dynamics) = (self.node_of(slot), self.action_of(slot), self.dynamics);
        let Node { block, ref belief, .. } = self.nodes[node];
        let step = dynamics.step(block, action);
        self.slots[slot].base = belief.dot(self.corners.of(block, action));
        self.ticks += 300 + self.prediction.set(step, belief.entries().iter().copied(), 0.0);
        let mut branches: Vec<(u32, Vec<(State, f64)>)> = Vec::new();
        for (strip, likelihoods) in step.likelihoods() {
            let weights = self.prediction.weighted(step, strip, likelihoods).map(|(place, p)| (State(place), p));
            let weights = weights.filter(|weight| weight.1 >= f64::MIN_POSITIVE);
            match branches.last_mut() {
                Some(last) if last.0 == strip.key => last.1.extend(weights),
                _ => branches.push((strip.key, weights.collect())),
            }
        }
        let lane = (belief.entries().len() > 1).then(|| {
            let point_set = self.point_sets.entry((block, action)).or_default();
            self.bytes -= point_set.bytes();
            let lane = point_set.push(slot as u32, belief, dynamics.blocks.size(block));
            self.bytes += point_set.bytes();
            lane
        });
        let (mut reward, mut children) = (belief.dot(&step.rewards), Vec::new());
        for (branch, weights) in branches {
            let chance = dynamics.model.discount() * weights.iter().map(|weight| weight.1).sum::<f64>();
            self.ticks += 50 + 10 * weights.len();
            if let Some(belief) = Belief::from_weights(weights) {
                let (child, distance) = self.find_near(step.target(branch).block, belief);
                reward += chance * distance * self.scale / (1.0 - dynamics.model.discount());
                children.push((child as u32, chance));
            }
        }
        self.bytes += 100 + size_of_val(&children[..]);
        self.slots[slot].basis = Basis::Expanded(Expansion { reward, children, lower: f64::NEG_INFINITY, lane }.into());
        self.points.push(slot as u32);
    }

    /// What a slot's basis gives, at the values held.
    #[inline]
    pub fn derive(&self, slot: usize, values: &[f64]) -> f64 {
        match &self.slots[slot].basis {
            Basis::Expanded(expansion) => expansion.value(|child| values[child]),
            Basis::Mixed(mix, _) => self.slots[slot].base - self.gain_of(mix),
        }
    }

    #[inline]
    fn gain_of(&self, mix: &Mix) -> f64 {
        mix.parts.iter().map(|&(point, share)| share * self.slots[point as usize].gain()).sum()
    }

    /// Lowers a slot to what its basis gives, and passes that on to its node and its point set.
    pub fn back_up(&mut self, slot: usize) {
        let (node, action) = (self.node_of(slot), self.action_of(slot));
        self.slots[slot].value = self.slots[slot].value.min(self.derive(slot, &self.values));
        self.values[node] = self.values[node].min(self.slots[self.greedy(node)].value);
        let (held, gain) = (&mut self.nodes, self.slots[slot].gain());
        self.ticks += 20 + 2 * self.actions + 6 * self.slots[slot].width();
        if let Basis::Expanded(expansion) = &mut self.slots[slot].basis {
            expansion.lower = expansion.value(|child| held[child].lower);
            held[node].lower = held[node].lower.max(expansion.lower);
            if let (Some(lane), Some(point_set)) =
                (expansion.lane, self.point_sets.get_mut(&(held[node].block, action)))
            {
                point_set.set_gain(lane, gain / self.scale);
            }
        }
    }

    /// Seeks a better mix for a slot, if its point set has changed enough, or at all if it is `urgent`.
    pub fn interpolate(&mut self, slot: usize, urgent: bool) -> bool {
        let (node, action) = (self.node_of(slot), self.action_of(slot));
        let Node { block, ref belief, lower, .. } = self.nodes[node];
        let Basis::Mixed(earlier, then) = &self.slots[slot].basis else { return false };
        let Some(point_set) = self.point_sets.get(&(block, action)).filter(|_| belief.entries().len() > 1) else {
            return false;
        };
        let now = [point_set.len() as u32, self.points.len() as u32];
        let is_stale = (0..2).any(|at| f64::from(now[at]) > STALE_AFTER_GROWTH[at] * f64::from(then[at]));
        if !(is_stale || urgent && now[0] > then[0]) {
            return false;
        }
        let (nodes, slots, actions, scale) = (&self.nodes, &self.slots, self.actions, self.scale);
        let point = |point: u32| (&nodes[point as usize / actions].belief, slots[point as usize].gain() / scale);
        let least = GOOD_ENOUGH * (self.values[node] - lower).max(0.0) / scale;
        let mix = self.interpolator.mix(belief, point_set, earlier, least, point);
        self.bytes += mix.bytes();
        self.bytes -= earlier.bytes();
        self.ticks += std::mem::take(&mut self.interpolator.ticks);
        self.slots[slot].base = belief.dot(self.corners.of(block, action));
        self.slots[slot].basis = Basis::Mixed(mix, now);
        true
    }

    /// Brings a node's highest slots up to date until one stays the highest, and returns that one.
    pub fn tighten(&mut self, node: usize) -> usize {
        loop {
            let slot = self.greedy(node);
            self.interpolate(slot, false);
            self.back_up(slot);
            if self.greedy(node) == slot {
                return slot;
            }
        }
    }
}

impl Slot {
    #[inline]
    pub fn gain(&self) -> f64 {
        self.base - self.value
    }

    /// The number of values that its own depends on.
    #[inline]
    pub fn width(&self) -> usize {
        match &self.basis {
            Basis::Mixed(mix, _) => mix.parts.len(),
            Basis::Expanded(expansion) => expansion.children.len(),
        }
    }
}
