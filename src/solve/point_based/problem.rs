//! What stays the same through a solve.

use crate::pomdp::{Belief, Element, Model, State};
use crate::solve::Graph;
use crate::solve::budget::Budget;
use crate::solve::dynamics::Dynamics;
use crate::solve::upper::Upper;

/// An outcome is ignored if its weight times the reward scale is below this share of the price.
/// Higher makes backups quicker and their choices rougher.
const CUTOFF: f64 = 0.06;
/// No outcome likelier than this is ignored, however light its point.
const HIGHEST_CUTOFF: f64 = 1e-4;

/// A belief over a block's places, and the discounted number of times that the policy is expected to hold it.
#[derive(Clone, Debug)]
pub struct Point {
    pub block: usize,
    pub belief: Belief,
    pub weight: f64,
}

/// Mass that enters the graph from outside.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub node: usize,
    pub state: State,
    pub mass: f64,
}

pub struct Problem<'a> {
    pub model: &'a Model,
    pub dynamics: Dynamics<'a>,
    /// The start belief, with a weight of 1.
    pub start: Point,
    pub upper: Upper,
    pub budget: &'a Budget,
    /// [`Model::reward_scale`]. Tolerances are shares of it.
    pub scale: f64,
    /// As in [`super::Options`].
    pub coverage: f64,
}

impl Problem<'_> {
    /// Where the policy starts: at the start belief first, then in each known state, always at the
    /// best of the `allowed` nodes.
    pub fn sources(&self, graph: &Graph, allowed: impl Fn(usize) -> bool) -> Vec<Source> {
        let Point { block, belief: start, .. } = &self.start;
        let nodes = (0..graph.nodes()).filter(|&node| graph.block(node) == *block && allowed(node));
        let values = nodes.clone().map(|node| (node, start.dot(graph.vector(node))));
        let root = values.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0);
        let at_start = |&(state, p): &(State, f64)| Source { node: root, state, mass: (1.0 - self.coverage) * p };
        let mut sources: Vec<_> = start.entries().iter().map(at_start).collect();
        self.budget.spend(2 * graph.nodes() * sources.len());
        if self.coverage > 0.0 {
            let mut best = vec![(root, f64::NEG_INFINITY); graph.states()];
            for node in nodes {
                for (best, &value) in best.iter_mut().zip(graph.vector(node)).filter(|(best, value)| **value > best.1) {
                    *best = (node, value);
                }
            }
            let mass = self.coverage / graph.states() as f64;
            sources.extend((0..).zip(best).map(|(state, (node, _))| Source { node, state: State(state), mass }));
            self.budget.spend(graph.vectors().len());
        }
        sources
    }

    /// The best node at the start belief, and its value.
    pub fn root(&self, graph: &Graph) -> (usize, f64) {
        graph.best_in(self.start.block, &self.start.belief)
    }

    /// The bound at the start belief before any search.
    pub fn ceiling(&self) -> f64 {
        self.upper.best(self.start.block, &self.start.belief).1
    }

    /// The number of *anchors*: a graph's first nodes, one in each block, which repeat one action and
    /// are never changed. They leave no block without a plan. A whole graph needs none.
    pub fn anchors(&self) -> usize {
        if self.dynamics.blocks.is_whole() { 0 } else { self.dynamics.blocks.count() }
    }

    /// What the search maximises.
    pub fn score(&self, graph: &Graph) -> f64 {
        let worth = |source: &Source| source.mass * graph.vector(source.node)[source.state.index()];
        self.sources(graph, |_| true).iter().map(worth).sum()
    }

    /// The probability below which an outcome cannot matter to a point of this weight.
    pub fn cutoff(&self, price: f64, weight: f64) -> f64 {
        (CUTOFF * price / (weight * self.scale)).clamp(1e-12, HIGHEST_CUTOFF)
    }
}
