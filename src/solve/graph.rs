//! Policy graphs: nodes with an action, a successor for each observation, and an alpha vector.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use super::dynamics::{Dynamics, Step};
use super::fixed_point::{Accelerator, Residual};
use super::parallel;
use super::simd::{extent, vectorized};
use crate::pomdp::{Action, Belief, Element, Model, Observation, Spaces, State};

/// The most numbers in a graph's vectors and links. A solve holds up to 130 bytes for each.
const MOST_CELLS: usize = 32_000_000;

/// Each node belongs to one of the [`Blocks`]. It has a value for each state of that block, and a link
/// for each observation that can follow there. In a whole graph, that is every state and observation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    blocks: Arc<Blocks>,
    /// The number of observations, or zero if the vectors came without links.
    fan_out: usize,
    /// Every node's value outside its block.
    floor: f64,
    nodes: Vec<Node>,
    links: Vec<u32>,
    vectors: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Node {
    action: Action,
    block: u32,
    links: Range<u32>,
    values: Range<u32>,
}

impl Graph {
    /// The link of a node after which a finite horizon ends.
    pub const END: u32 = u32::MAX;

    /// An empty whole graph.
    pub fn new(states: usize, fan_out: usize) -> Self {
        Self::within(Arc::new(Blocks::whole(states)), fan_out, 0.0)
    }

    pub fn within(blocks: Arc<Blocks>, fan_out: usize, floor: f64) -> Self {
        Self { blocks, fan_out, floor, nodes: Vec::new(), links: Vec::new(), vectors: Vec::new() }
    }

    /// An empty graph of the same shape.
    pub(super) fn emptied(&self) -> Self {
        Self::within(self.blocks.clone(), self.fan_out, self.floor)
    }

    /// The policies that repeat one action for ever, with guesses for their vectors.
    pub(super) fn blind(dynamics: &Dynamics) -> Self {
        Self::repeating(dynamics, dynamics.model.spaces().actions.iter())
    }

    /// The same for some actions only. Each has a node in every block, the last block's first.
    pub(super) fn repeating(dynamics: &Dynamics, actions: impl IntoIterator<Item = Action>) -> Self {
        let (model, spaces, blocks) = (dynamics.model, dynamics.model.spaces(), &dynamics.blocks);
        let mut graph = Self::within(blocks.clone(), spaces.observations.count(), 0.0);
        for action in actions {
            let last = graph.nodes() + blocks.count() - 1;
            for block in (0..blocks.count()).rev() {
                let step = dynamics.step(block, action);
                // Exact wherever the action leaves the state alone, which is where sweeps are slowest.
                let stays = |(state, reward): (State, &f64)| {
                    let staying = model.transitions().probability(spaces.row(action, state), state.0);
                    reward / (1.0 - model.discount() * staying)
                };
                let guess: Vec<f64> = blocks.members(block).zip(&*step.rewards).map(stays).collect();
                let links = (0..step.branches() as u32).map(|branch| (last - step.target(branch).block) as u32);
                graph.push_in(block, action, &Vec::from_iter(links), &guess);
            }
        }
        graph
    }

    /// Adds a node to a whole graph.
    pub fn push(&mut self, action: Action, links: &[u32], vector: &[f64]) {
        assert!(self.blocks.is_whole() && links.len() == self.fan_out);
        self.push_in(0, action, links, vector);
    }

    pub fn push_in(&mut self, block: usize, action: Action, links: &[u32], vector: &[f64]) {
        assert_eq!(vector.len(), self.blocks.size(block));
        let span = |first: usize, len: usize| first as u32..(first + len) as u32;
        let (spans, values) = (span(self.links.len(), links.len()), span(self.vectors.len(), vector.len()));
        self.nodes.push(Node { action, block: block as u32, links: spans, values });
        self.links.extend(links);
        self.vectors.extend(vector);
    }

    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    pub fn states(&self) -> usize {
        self.blocks.states()
    }

    pub fn fan_out(&self) -> usize {
        self.fan_out
    }

    pub fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    #[inline]
    pub fn action(&self, node: usize) -> Action {
        self.nodes[node].action
    }

    #[inline]
    pub fn block(&self, node: usize) -> usize {
        self.nodes[node].block as usize
    }

    pub(super) fn dynamics<'m>(&self, model: &'m Model) -> Dynamics<'m> {
        Dynamics::within(model, self.blocks.clone())
    }

    #[inline]
    pub(super) fn step<'d>(&self, dynamics: &'d Dynamics, node: usize) -> &'d Step<'d> {
        dynamics.step(self.block(node), self.action(node))
    }

    /// The node that follows each branch. In a whole graph the branches are the observations.
    #[inline]
    pub fn links(&self, node: usize) -> &[u32] {
        &self.links[self.link_span(node)]
    }

    /// The node that follows an observation. One that cannot happen in the node's block leaves it there.
    pub fn successor(&self, node: usize, observation: Observation) -> u32 {
        let branch = self.blocks.branch(self.block(node), self.action(node), observation.0);
        branch.map_or(node as u32, |branch| self.links(node)[branch])
    }

    pub(super) fn links_mut(&mut self, node: usize) -> &mut [u32] {
        let span = self.link_span(node);
        &mut self.links[span]
    }

    pub(super) fn all_links(&self) -> &[u32] {
        &self.links
    }

    /// Where a node's links are among [`Graph::all_links`].
    #[inline]
    pub(super) fn link_span(&self, node: usize) -> Range<usize> {
        self.nodes[node].links.start as usize..self.nodes[node].links.end as usize
    }

    /// The node that one of [`Graph::all_links`] starts from.
    pub(super) fn source(&self, link: usize) -> usize {
        self.nodes.partition_point(|node| node.links.end as usize <= link)
    }

    /// The value of starting at this node, in each state of its block.
    #[inline]
    pub fn vector(&self, node: usize) -> &[f64] {
        &self.vectors[self.span(node)]
    }

    /// The same in any one state.
    #[inline]
    pub fn value(&self, node: usize, state: State) -> f64 {
        self.blocks.place(self.block(node), state).map_or(self.floor, |place| self.vector(node)[place])
    }

    pub fn floor(&self) -> f64 {
        self.floor
    }

    /// All vectors, end to end.
    pub fn vectors(&self) -> &[f64] {
        &self.vectors
    }

    /// Where a node's vector is among [`Graph::vectors`].
    #[inline]
    pub(super) fn span(&self, node: usize) -> Range<usize> {
        self.nodes[node].values.start as usize..self.nodes[node].values.end as usize
    }

    /// A node's value at a belief over all states.
    pub fn worth(&self, node: usize, belief: &Belief) -> f64 {
        match self.blocks.is_whole() {
            true => belief.dot(self.vector(node)),
            false => belief.entries().iter().map(|&(state, p)| p * self.value(node, state)).sum(),
        }
    }

    /// The best node at a belief and its value, in plain `f64`.
    pub fn best(&self, belief: &Belief) -> (usize, f64) {
        highest((0..self.nodes()).map(|node| (node, self.worth(node, belief))))
    }

    /// The same within a block, for a belief over its places.
    pub(super) fn best_in(&self, block: usize, belief: &Belief) -> (usize, f64) {
        let nodes = (0..self.nodes()).filter(|&node| self.block(node) == block);
        highest(nodes.map(|node| (node, belief.dot(self.vector(node)))))
    }

    /// About how many more nodes it may take.
    pub fn room(&self) -> usize {
        let (held, mean) = (self.vectors.len() + self.links.len(), self.blocks.cell_count() / self.blocks.count());
        MOST_CELLS.saturating_sub(held) / (mean + self.fan_out.div_ceil(self.blocks.count()))
    }

    /// Drops every node, and keeps the memory: fresh pages cost more than the arithmetic done in them.
    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.links.clear();
        self.vectors.clear();
    }

    /// These nodes, with their links as they are.
    pub(super) fn select(&self, nodes: Vec<usize>) -> Self {
        let mut selected = self.emptied();
        for node in nodes {
            selected.push_in(self.block(node), self.action(node), self.links(node), self.vector(node));
        }
        selected
    }

    /// The nodes that these lead to, in their present order.
    pub(super) fn reached_from(&self, roots: impl Iterator<Item = usize>) -> Self {
        let (mut is_reached, mut waiting) = (vec![false; self.nodes()], Vec::from_iter(roots));
        while let Some(node) = waiting.pop() {
            if !std::mem::replace(&mut is_reached[node], true) {
                waiting.extend(self.links(node).iter().map(|&link| link as usize));
            }
        }
        let kept = Vec::from_iter((0..self.nodes()).filter(|&node| is_reached[node]));
        let mut reached = self.select(kept.clone());
        reached.links.iter_mut().for_each(|link| *link = kept.partition_point(|&node| node < *link as usize) as u32);
        reached
    }

    pub(super) fn without_links(&self) -> Self {
        let nodes = self.nodes.iter().map(|node| Node { links: 0..0, ..node.clone() }).collect();
        Self { fan_out: 0, nodes, links: Vec::new(), ..self.clone() }
    }

    /// Whether this is a whole graph over these spaces, with links.
    pub fn suits(&self, spaces: &Spaces) -> bool {
        self.blocks.is_whole()
            && (self.states(), self.fan_out) == (spaces.states.count(), spaces.observations.count())
            && self.nodes.iter().all(|node| node.action.index() < spaces.actions.count())
    }

    /// Adds nodes whose links number them from `first` on.
    pub(super) fn append(&mut self, added: &Self, first: usize) {
        let (first, shift) = (first as u32, (self.nodes() - first) as u32);
        let moved = |span: &Range<u32>, by: usize| span.start + by as u32..span.end + by as u32;
        let (links, values) = (self.links.len(), self.vectors.len());
        let placed =
            |node: &Node| Node { links: moved(&node.links, links), values: moved(&node.values, values), ..*node };
        self.nodes.extend(added.nodes.iter().map(placed));
        self.links.extend(added.links.iter().map(|&link| if link < first { link } else { link + shift }));
        self.vectors.extend(&added.vectors);
    }

    /// Lowers every value, but not below what the worst reward at every step gives.
    pub(super) fn lower_by(&mut self, amount: f64, model: &Model) {
        let floor = model.reward_range().0 / (1.0 - model.discount());
        // A sweep cannot see a change of a few units in the last place, and the horizon multiplies it.
        let (low, high) = extent(&self.vectors);
        let amount = amount + 4.0 * f64::EPSILON * high.max(-low) * model.discount() / (1.0 - model.discount());
        self.vectors.iter_mut().for_each(|value| *value = floor.max(*value - amount));
        self.floor = floor;
    }

    /// Rounds lower bounds to steps of g = 10^−decimals.
    ///
    /// Lowered by g / (1 − γ), each value is at least g below what its action and successors give. So
    /// it may be rounded up, and still promises no more than they do.
    pub(super) fn round(&mut self, decimals: i32, discount: f64) {
        let scale = 10f64.powi(decimals);
        // The extra hundredth covers this arithmetic's own rounding.
        let amount = 1.01 / (scale * (1.0 - discount));
        self.vectors.iter_mut().for_each(|value| *value = ((*value - amount) * scale).ceil() / scale);
        self.floor -= amount;
    }

    /// Moves the vectors toward the graph's true values, as [`Accelerator::solve`] does.
    ///
    /// It is quickest when nodes come after their likely successors.
    pub(super) fn evaluate(
        &mut self,
        dynamics: &Dynamics,
        accelerator: &mut Accelerator,
        mut enough: impl FnMut(Residual, &[f64]) -> bool,
    ) -> Residual {
        let mut vectors = std::mem::take(&mut self.vectors);
        let ticks: usize = (0..self.nodes()).map(|node| self.step(dynamics, node).ticks()).sum();
        let share = parallel::chunk_len(self.nodes(), accelerator.threads_for(vectors.len()));
        let sweep = |old: &[f64], mut new: &mut [f64]| {
            let part = |first: usize| {
                let nodes = first..self.nodes().min(first + share);
                let values = self.span(nodes.end - 1).end - self.span(first).start;
                (nodes, new.split_off_mut(..values).expect("the parts add up to the whole"))
            };
            parallel::map((0..self.nodes()).step_by(share).map(part), |(nodes, new)| {
                vectorized(
                    #[inline(always)]
                    || self.sweep(dynamics, old, nodes, new),
                );
            });
            ticks
        };
        let residual = accelerator.solve(&mut vectors, sweep, &mut enough);
        self.vectors = vectors;
        residual
    }

    /// A Gauss-Seidel sweep of some nodes: each sees the new vectors of those before it.
    #[inline(always)]
    fn sweep(&self, dynamics: &Dynamics, old: &[f64], nodes: Range<usize>, new: &mut [f64]) {
        let (mut scratch, offset) = (vec![0.0; dynamics.widest], self.span(nodes.start).start);
        for node in nodes.clone() {
            let (links, span) = (self.links(node), self.span(node));
            let (done, rest) = new.split_at_mut(span.start - offset);
            let successor = |branch: u32| match links[branch as usize] as usize {
                next if (nodes.start..node).contains(&next) => &done[self.span(next).start - offset..],
                next => &old[self.span(next).start..],
            };
            self.step(dynamics, node).back_up(successor, &mut scratch, &mut rest[..span.len()]);
        }
    }
}

/// The first of the highest.
pub(super) fn highest<T: Default>(values: impl Iterator<Item = (T, f64)>) -> (T, f64) {
    values.fold((T::default(), f64::NEG_INFINITY), |best, other| if other.1 > best.1 { other } else { best })
}
