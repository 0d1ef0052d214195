//! Where a policy graph spends its time.
//!
//! The occupancy x(n, s) is the discounted number of visits to node n in state s. Raising n's
//! vector by δ raises the policy's value by x(n, ·) · δ, to first order. So x(n, ·), normalised,
//! is the one belief at which to improve n, and its sum says how much that matters.

use std::ops::Range;

use super::{Problem, knob};
use crate::pomdp::{Belief, Element, State};
use crate::solve::Graph;
use crate::solve::simd::{add_product, dot, vectorized};

/// A belief, and the discounted number of times that the policy is expected to hold it.
#[derive(Clone, Debug)]
pub struct Point {
    pub belief: Belief,
    pub weight: f64,
}

/// Buffers that are kept between rounds.
#[derive(Default)]
pub struct Occupancy {
    visits: Vec<f64>,
    /// Mass that has reached each node and not yet been sent on, with its span and its sum.
    waiting: Vec<f64>,
    spans: Vec<Range<usize>>,
    sums: Vec<f64>,
    /// The mass sent along each link.
    flows: Vec<f64>,
    ahead: Vec<f64>,
}

const NO_SPAN: Range<usize> = Range { start: usize::MAX, end: 0 };

impl Occupancy {
    /// Follows mass through the graph from (node, state, mass) sources.
    pub fn trace(&mut self, problem: &Problem, graph: &Graph, sources: impl Iterator<Item = (usize, State, f64)>) {
        let (nodes, states) = (graph.nodes(), graph.states());
        refill(&mut self.visits, nodes * states, 0.0);
        refill(&mut self.waiting, nodes * states, 0.0);
        refill(&mut self.spans, nodes, NO_SPAN);
        refill(&mut self.sums, nodes, 0.0);
        refill(&mut self.flows, nodes * graph.fan_out(), 0.0);
        refill(&mut self.ahead, states, 0.0);
        problem.budget.spend(nodes * states);
        for (node, state, mass) in sources {
            self.waiting[node * states + state.index()] += mass;
            self.arrive(node, state.index()..state.index() + 1, mass);
        }
        let (mut before, mut factor) = (1.0, 1.0);
        let sweeps = knob!("OSWEEPS", 12.0) as usize;
        for sweep in 0..=sweeps {
            let least = knob!("OLEAST", 1e-2) * before / nodes as f64;
            for node in (0..nodes).rev() {
                if self.sums[node] > least || (factor > 1.0 && self.sums[node] > 0.0) {
                    vectorized(
                        #[inline(always)]
                        || self.send(problem, graph, node, factor),
                    );
                }
            }
            if factor > 1.0 || problem.budget.is_late() {
                break;
            }
            let left: f64 = self.sums.iter().sum();
            if left < knob!("OLEFT", 0.1) || sweep + 1 == sweeps {
                // The last sweep stands for all later ones, each smaller by the same ratio.
                factor = 1.0 / (1.0 - (left / before).clamp(1e-3, problem.model.discount().max(1e-3)));
            }
            before = left;
        }
    }

    fn arrive(&mut self, node: usize, states: Range<usize>, mass: f64) {
        let span = &mut self.spans[node];
        *span = span.start.min(states.start)..span.end.max(states.end);
        self.sums[node] += mass;
    }

    /// Sends a node's waiting mass one step on, and counts it `factor` times.
    #[inline(always)]
    fn send(&mut self, problem: &Problem, graph: &Graph, node: usize, factor: f64) {
        let (states, action, discount) = (graph.states(), graph.action(node), problem.model.discount());
        let span = std::mem::replace(&mut self.spans[node], NO_SPAN);
        let least = knob!("OCUT", 1e-7) * std::mem::take(&mut self.sums[node]);
        let waiting = &mut self.waiting[node * states..][span.clone()];
        crate::solve::simd::add_scaled(&mut self.visits[node * states..][span.clone()], factor, waiting);
        let mass = span.clone().zip(&*waiting).filter(|e| *e.1 > least).map(|(s, p)| (State::new(s), discount * p));
        let (reached, mut ticks) = problem.dynamics.predict(action, mass, &mut self.ahead);
        waiting.fill(0.0);
        for (strip, likelihoods) in problem.dynamics.likelihoods(action) {
            let shared = strip.states().start.max(reached.start)..strip.states().end.min(reached.end);
            ticks += 3;
            if shared.is_empty() {
                continue;
            }
            let (ahead, likelihoods) =
                (&self.ahead[shared.clone()], &likelihoods[shared.start - strip.states().start..]);
            let (flow, next) = (dot(ahead, likelihoods), graph.links(node)[strip.key as usize] as usize);
            ticks += 20 + shared.len() / 2;
            if flow > least {
                add_product(&mut self.waiting[next * states..][shared.clone()], ahead, likelihoods);
                self.flows[node * graph.fan_out() + strip.key as usize] += factor * flow;
                self.arrive(next, shared, flow);
            }
        }
        self.ahead[reached].fill(0.0);
        problem.budget.spend(ticks + span.len());
    }

    /// The mean belief at a node, less its states below `cutoff` of the whole, if it is visited.
    pub fn point(&self, node: usize, cutoff: impl Fn(f64) -> f64) -> Option<Point> {
        let visits = &self.visits[node * self.ahead.len()..][..self.ahead.len()];
        let weight = crate::solve::simd::sum(visits);
        let least = weight * cutoff(weight).min(0.5 / visits.len() as f64);
        let likely = (0..).map(State).zip(visits.iter().copied()).filter(|entry| entry.1 > least);
        Some(Point { belief: Belief::from_weights(likely)?, weight })
    }

    /// The mass sent along each link, node by node.
    pub fn flows(&self) -> &[f64] {
        &self.flows
    }
}

fn refill<T: Clone>(buffer: &mut Vec<T>, len: usize, value: T) {
    buffer.clear();
    buffer.resize(len, value);
}
