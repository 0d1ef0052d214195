//! A policy: at each belief, the action of the highest alpha vector.

use serde::{Deserialize, Serialize, Serializer};

use super::Graph;
use super::envelope::{Envelopes, LEAST_PROBABILITY};
use super::graph::highest;
use super::simd::Best;
use crate::pomdp::{Action, Belief, Filter, Model, State};

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Graph")]
pub struct Policy {
    graph: Graph,
    envelopes: Envelopes,
}

impl From<Graph> for Policy {
    /// Takes a graph of at least one node.
    fn from(graph: Graph) -> Self {
        // The vector with the highest sum is the least likely to be far from those that matter.
        let sum = |&node: &u32| (node as usize, graph.vector(node as usize).iter().sum());
        let mut envelopes = Envelopes::default();
        envelopes.refill(&graph, |nodes| highest(nodes.iter().map(sum)).0);
        Self { envelopes, graph }
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.graph.serialize(serializer)
    }
}

impl Policy {
    /// The action to take at a belief, and the belief's value.
    pub fn best(&self, belief: &Belief) -> (Action, f64) {
        let node = self.node(belief);
        (self.graph.action(node), self.graph.worth(node, belief))
    }

    /// The action alone, at a belief that is given as state numbers with weights on any scale.
    pub fn action_at(&self, weights: &[(u32, f32)]) -> Action {
        self.graph.action(self.node_at(weights.iter().copied()))
    }

    /// The node whose vector is highest at a belief.
    pub fn node(&self, belief: &Belief) -> usize {
        let likely = belief.entries().iter().filter(|entry| entry.1 > LEAST_PROBABILITY);
        self.node_at(likely.map(|&(state, p)| (state.0, p as f32)))
    }

    #[inline]
    fn node_at(&self, weights: impl Iterator<Item = (u32, f32)> + Clone) -> usize {
        let blocks = self.graph.blocks();
        if blocks.is_whole() {
            return self.envelopes.best_at(0, weights).unwrap_or(0);
        }
        // Each block that the belief touches puts up its best node.
        let best_in = |block: usize| {
            let at_place = |(state, p)| Some((blocks.place(block, State(state))? as u32, p));
            let within: Vec<(u32, f32)> = weights.clone().filter_map(at_place).collect();
            self.envelopes.best_at(block, within.iter().copied())
        };
        let touched = blocks.touched(weights.clone().map(|weight| State(weight.0)));
        let worth = |node| weights.clone().map(|(state, p)| f64::from(p) * self.graph.value(node, State(state))).sum();
        match touched[..] {
            [only] => best_in(only).unwrap_or(0),
            _ => highest(touched.into_iter().filter_map(best_in).map(|node| (node, worth(node)))).0,
        }
    }

    /// The value of taking each action now, and following the policy afterwards.
    pub fn action_values(&self, model: &Model, belief: &Belief) -> Vec<f64> {
        model.spaces().actions.iter().map(self.lookahead(model, belief)).collect()
    }

    /// How much higher the first action's value is than the second's.
    pub fn advantage(&self, model: &Model, belief: &Belief, first: Action, second: Action) -> f64 {
        let mut value = self.lookahead(model, belief);
        value(first) - value(second)
    }

    fn lookahead(&self, model: &Model, belief: &Belief) -> impl FnMut(Action) -> f64 {
        let spaces = model.spaces();
        let mut filter = Filter::new(spaces.states.count());
        let (mut ends, mut weights, mut best) = (Vec::new(), Vec::new(), Vec::new());
        move |action| {
            let mut ahead = belief.clone();
            filter.predict(model, &mut ahead, action);
            let outcomes = || {
                ahead.entries().iter().flat_map(|&(next, p)| {
                    model.observations().row(spaces.row(action, next)).map(move |(z, q)| (z as usize, next.0, p * q))
                })
            };
            // A counting sort of the outcomes by observation, which leaves each one's start in `ends`.
            ends.clear();
            ends.resize(spaces.observations.count() + 1, 0);
            outcomes().for_each(|(z, ..)| ends[z] += 1);
            (1..ends.len()).for_each(|z| ends[z] += ends[z - 1]);
            weights.resize(ends[ends.len() - 1], (0, 0.0));
            outcomes().for_each(|(z, next, p)| {
                ends[z] -= 1;
                weights[ends[z]] = (next, if p > LEAST_PROBABILITY { p as f32 } else { 0.0 });
            });
            best.clear();
            if self.graph.blocks().is_whole() {
                self.envelopes.best_of_each(0, &weights, &ends, &mut best);
            } else {
                let node = |run: &[usize]| self.node_at(weights[run[0]..run[1]].iter().copied()) as u32;
                best.extend(ends.windows(2).map(|run| Best { vector: node(run), ..Best::NONE }));
            }
            let worth = |(z, next, p): (usize, u32, f64)| p * self.graph.value(best[z].vector as usize, State(next));
            belief.dot(model.expected_rewards(action)) + model.discount() * outcomes().map(worth).sum::<f64>()
        }
    }

    /// The number of alpha vectors, which is never zero.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.graph.nodes()
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }
}
