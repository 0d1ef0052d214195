//! A searched upper bound, in the manner of GapMin (Poupart, Kim and Kim).
//!
//! It keeps a graph of beliefs. At its fringe, each action's value is bounded by a mix of beliefs that
//! are inside, so the graph is a finite MDP whose value is never below the POMDP's. Each round:
//!
//! 1. traces where that MDP's best policy spends its time, and seeks better mixes on the way;
//! 2. expands the fringe where flow times gap is greatest;
//! 3. backs the new bounds up, and now and then solves the whole MDP.
//!
//! The bound is true after any step. How quickly it falls depends on how many beliefs matter, which
//! can grow exponentially with the horizon.

mod beliefs;
mod flow;
mod interpolation;
mod settle;

use self::beliefs::{Basis, Beliefs, Node};
use self::flow::Flow;
use super::Graph;
use super::budget::Budget;
use super::dynamics::Dynamics;
use super::envelope::Envelopes;
use super::graph::highest;
use super::upper::Upper;
use crate::pomdp::{Belief, Element, State};

/// The most memory that the beliefs may take.
const MOST_BYTES: usize = 2_000_000_000;
/// A round spends this many times as much work on expanding as it did on tracing.
const EXPANDING: f64 = 0.7;
/// A round expands no slot with less than this share of the highest priority.
const LEAST_PRIORITY: f64 = 0.02;
/// A slot is interpolated again just before its turn, and expanded only if this share of its priority is left.
const STILL_URGENT: f64 = 0.7;
/// A trace follows mass down to this share of the last round's lowest priority.
const DEPTH: f64 = 0.1;
/// The least share of a mix's gap that is blamed on the mixing, rather than on its parts.
const LEAST_BLAME: f64 = 0.01;
/// The share of a mix's own gap that may be given away by leaving unlikely states out of its point.
const TRIMMING: f64 = 0.3;
/// Rounds take this many times as much work as solving the whole MDP does.
const BETWEEN_SETTLING: f64 = 3.0;
/// The error that solving the whole MDP leaves, as a share of the gap.
const SETTLED: f64 = 3e-3;
/// Priorities below this share of the reward scale are rounding.
const NEGLIGIBLE: f64 = 1e-13;

/// A policy's values, which tell the search where the gap is. They need not be proven lower bounds.
pub struct PolicyValues<'a> {
    pub graph: &'a Graph,
    pub envelopes: &'a Envelopes,
    /// It starts at 1, and changes whenever the policy does.
    pub version: u32,
}

impl PolicyValues<'_> {
    fn vector(&self, Node { block, belief, .. }: &Node) -> &[f64] {
        self.graph.vector(self.envelopes.best(*block, belief).unwrap_or(self.envelopes.first(*block)))
    }

    #[inline]
    fn refresh(&self, beliefs: &mut Beliefs, node: usize) {
        let node = &mut beliefs.nodes[node];
        if node.policy.1 != self.version {
            let (value, entries) = (node.belief.dot(self.vector(node)), node.belief.entries().len());
            // What backups found is forgotten if the values that they began from have proved too high.
            node.lower = if value < node.policy.0 { value } else { node.lower.max(value) };
            node.policy = (value, self.version);
            beliefs.ticks += 40 + 3 * entries + self.envelopes.of(node.block).ticks(1, entries);
        }
    }
}

pub struct Bound<'a> {
    /// The first is the start belief.
    beliefs: Beliefs<'a>,
    flow: Flow,
    budget: &'a Budget,
    scale: f64,
    /// The lowest priority that was expanded in the last round.
    threshold: f64,
    /// The work of the last solving of the whole MDP, and of the rounds since.
    settling: u64,
    unsettled: u64,
    /// The policy's version when lower values were last forgotten.
    forgot: u32,
}

impl<'a> Bound<'a> {
    pub fn new(
        dynamics: &'a Dynamics,
        corners: &'a Upper,
        (block, start): (usize, &Belief),
        budget: &'a Budget,
    ) -> Self {
        let scale = dynamics.model.reward_scale();
        let (mut beliefs, mut entries) = (Beliefs::new(dynamics, corners, scale), start.entries().to_vec());
        entries.sort_by_key(|entry| entry.0.0);
        beliefs.find(block, Belief::from_weights(entries).expect("a belief has weight"));
        Self { beliefs, flow: Flow::default(), budget, scale, threshold: scale, settling: 0, unsettled: 0, forgot: 0 }
    }

    /// The bound at the start belief.
    pub fn value(&self) -> f64 {
        self.beliefs.values[0]
    }

    pub fn is_full(&self) -> bool {
        self.beliefs.bytes > MOST_BYTES
    }

    fn is_spent(&self) -> bool {
        self.threshold < NEGLIGIBLE * self.scale
    }

    /// Whether nothing is left to expand, however little it is worth, until the policy changes.
    pub fn is_exhausted(&self, version: u32) -> bool {
        self.is_spent() && self.forgot == version
    }

    /// Drops the lower values that backups found. They may stem from a policy's unproven values, and
    /// would hide a gap if those were too high.
    fn forget(&mut self, version: u32) {
        self.beliefs.nodes.iter_mut().for_each(|node| (node.lower, node.policy.1) = (f64::NEG_INFINITY, 0));
        for slot in &mut self.beliefs.slots {
            if let Basis::Expanded(expansion) = &mut slot.basis {
                expansion.lower = f64::NEG_INFINITY;
            }
        }
        (self.forgot, self.threshold) = (version, self.scale);
    }

    pub fn round(&mut self, policy_values: &PolicyValues, may_go: impl Fn() -> bool) {
        let began = self.budget.ticks();
        if self.is_spent() {
            self.forget(policy_values.version);
        }
        let least = DEPTH * self.threshold.max(NEGLIGIBLE * self.scale);
        self.flow.trace(&mut self.beliefs, policy_values, least, &may_go);
        self.back_up();
        let allowance = (1.0 + EXPANDING) * self.beliefs.ticks as f64;
        let (fringe, mut lowest) = (self.fringe(), None);
        for &(priority, slot) in fringe.iter().take_while(|next| next.0 >= LEAST_PRIORITY * fringe[0].0) {
            if lowest.is_some() && self.beliefs.ticks as f64 > allowance || self.is_full() || !may_go() {
                break;
            }
            // A point that was just added may be all that this one needed.
            if self.beliefs.interpolate(slot, true) {
                self.beliefs.back_up(slot);
                if self.priority(slot) < STILL_URGENT * priority {
                    continue;
                }
            }
            let point = self.trimmed(slot, policy_values);
            self.expand(point.unwrap_or(slot), policy_values);
            if point.is_some() {
                self.beliefs.interpolate(slot, true);
                self.beliefs.back_up(slot);
            }
            lowest = Some(priority);
        }
        self.threshold = lowest.unwrap_or(self.threshold / 4.0);
        self.back_up();
        self.budget.spend(std::mem::take(&mut self.beliefs.ticks));
        self.unsettled += self.budget.ticks() - began;
        let is_due = self.is_spent() || self.unsettled as f64 > BETWEEN_SETTLING * self.settling as f64;
        if is_due && may_go() {
            let (began, gap) = (self.budget.ticks(), self.beliefs.values[0] - self.beliefs.nodes[0].policy.0);
            settle::settle(&mut self.beliefs, SETTLED * gap, self.budget, may_go);
            self.budget.spend(std::mem::take(&mut self.beliefs.ticks));
            (self.settling, self.unsettled) = (self.budget.ticks() - began, 0);
        }
    }

    fn back_up(&mut self) {
        self.flow.order.iter().rev().for_each(|&slot| self.beliefs.back_up(slot as usize));
    }

    /// The mixed slots that the trace reached, the most urgent first.
    fn fringe(&self) -> Vec<(f64, usize)> {
        let mixed =
            self.flow.order.iter().map(|&slot| slot as usize).filter(|&at| self.beliefs.expansion(at).is_none());
        let mut fringe = Vec::from_iter(mixed.map(|slot| (self.priority(slot), slot)).filter(|next| next.0 > 0.0));
        fringe.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        fringe
    }

    fn priority(&self, slot: usize) -> f64 {
        self.flow.of(slot) * self.own_gap(slot)
    }

    /// The part of a mix's gap that would stay even if its parts had none.
    fn own_gap(&self, slot: usize) -> f64 {
        let (beliefs, gap) = (&self.beliefs, self.beliefs.gap(slot));
        let Basis::Mixed(mix, _) = &beliefs.slots[slot].basis else { return 0.0 };
        let inherited: f64 = mix.parts.iter().map(|&(point, share)| share * beliefs.gap(point as usize)).sum();
        (gap - inherited).max(LEAST_BLAME * gap)
    }

    /// The same action at a slot's belief less its unlikeliest states, if that would be a new point.
    ///
    /// Little of a point fits into a belief in which one of its states is far less likely still. So
    /// as evidence piles up against a state, only points that lack it are of use.
    fn trimmed(&mut self, slot: usize, policy_values: &PolicyValues) -> Option<usize> {
        let (node, action) = (&self.beliefs.nodes[self.beliefs.node_of(slot)], self.beliefs.action_of(slot));
        let (corners, vector) = (self.beliefs.corners.of(node.block, action), policy_values.vector(node));
        // What it costs to let a state be known, as its corner does.
        let mean = self.beliefs.slots[slot].base - node.lower;
        let cost = |&(state, p): &(State, f64)| p * (corners[state.index()] - vector[state.index()]).max(mean);
        let allowed = TRIMMING * self.own_gap(slot);
        let mut costs = Vec::from_iter(node.belief.entries().iter().map(cost).filter(|&cost| cost < allowed));
        costs.sort_unstable_by(f64::total_cmp);
        let mut total = 0.0;
        let kept = costs.iter().copied().find(|cost| {
            total += cost;
            total > allowed
        });
        let belief = Belief::from_weights(
            node.belief.entries().iter().copied().filter(|entry| cost(entry) >= kept.unwrap_or(allowed)),
        )?;
        self.beliefs.ticks += 30 * node.belief.entries().len();
        let trimmed = (belief.entries().len() < node.belief.entries().len()).then_some(node.block);
        let node = self.beliefs.find(trimmed?, belief);
        policy_values.refresh(&mut self.beliefs, node);
        Some(self.beliefs.slots_of(node).start + action.index()).filter(|&slot| self.beliefs.expansion(slot).is_none())
    }

    fn expand(&mut self, slot: usize, policy_values: &PolicyValues) {
        self.beliefs.expand(slot);
        let children = self.beliefs.expansion(slot).map(|expansion| expansion.children.clone()).unwrap_or_default();
        for (child, _) in children {
            policy_values.refresh(&mut self.beliefs, child as usize);
            self.beliefs.tighten(child as usize);
        }
        self.beliefs.back_up(slot);
    }

    /// The beliefs along which looking ahead has beaten the policy by `least`, successors first, each
    /// with its block and weight. Backing the policy up there makes it as good.
    pub fn suggestions(&mut self, policy_values: &PolicyValues, least: f64) -> Vec<(usize, Belief, f64)> {
        let (mut suggestions, mut seen) = (Vec::new(), foldhash::HashSet::default());
        let mut queue = std::collections::VecDeque::from([(0, 1.0)]);
        while let Some((number, weight)) = queue.pop_front() {
            policy_values.refresh(&mut self.beliefs, number);
            let (beliefs, node) = (&self.beliefs, &self.beliefs.nodes[number]);
            if weight * (node.lower - node.policy.0) > least && seen.insert(number) {
                let expansions = beliefs.slots_of(number).filter_map(|slot| beliefs.expansion(slot));
                let (children, _) = highest(expansions.map(|expansion| (&expansion.children[..], expansion.lower)));
                queue.extend(children.iter().map(|&(child, p)| (child as usize, weight * p)));
                suggestions.push((node.block, node.belief.clone(), weight));
            }
        }
        suggestions.reverse();
        suggestions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solve::samples::random;
    use crate::solve::{exact, point_based};

    /// A solve reports no upper bound below its lower one, which could hide a false bound. So this looks inside.
    #[test]
    fn every_bound_at_every_belief_holds_the_exact_value_whatever_the_policy() {
        let mut mixes = 0;
        for seed in 0..24 {
            let model = random(seed, [2 + seed as usize % 2, 3, 2], 1, [0.5, 0.6, 0.7][seed as usize % 3]);
            let exact = exact::solve(&model, &exact::Options { precision: Some(1e-2), ..Default::default() });
            let (dynamics, budget) = (Dynamics::new(&model), Budget::default());
            let options =
                point_based::Options { work: Some(1 << (seed / 2)), upper_bound: false, ..Default::default() };
            let (policy, mut envelopes) = (point_based::solve(&model, &options).policy, Envelopes::default());
            envelopes.refill(policy.graph(), |nodes| nodes[0] as usize);
            let corners = Upper::of_mdp(&dynamics, 1e-3, &budget);
            let mut bound = Bound::new(&dynamics, &corners, (0, model.start()), &budget);
            while budget.spent() < 3_000 && !bound.is_exhausted(1) {
                bound.round(&PolicyValues { graph: policy.graph(), envelopes: &envelopes, version: 1 }, || true);
                let beliefs = &bound.beliefs;
                for point in beliefs.points.iter().map(|&point| point as usize) {
                    let corners = beliefs.corners.of(0, beliefs.action_of(point));
                    assert_eq!(beliefs.slots[point].base, beliefs.nodes[beliefs.node_of(point)].belief.dot(corners));
                }
            }
            for (number, node) in bound.beliefs.nodes.iter().enumerate() {
                assert!(
                    bound.beliefs.values[number] >= exact.policy.graph().best(&node.belief).1 - 1e-12,
                    "seed {seed}"
                );
                let slots = &bound.beliefs.slots[bound.beliefs.slots_of(number)];
                for (slot, value) in slots.iter().zip(exact.policy.action_values(&model, &node.belief)) {
                    assert!(slot.value >= value - 1e-12, "seed {seed}");
                    mixes += usize::from(matches!(&slot.basis, Basis::Mixed(mix, _) if mix.parts.len() > 1));
                }
            }
            assert!(bound.value() < exact.upper + 0.01, "seed {seed}: {} {}", bound.value(), exact.upper);
        }
        assert!(mixes > 1_000, "{mixes}");
    }
}
