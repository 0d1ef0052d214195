//! Where a policy graph spends its time.
//!
//! The occupancy x(n, s) is the discounted number of visits to node n in state s. Raising n's
//! vector by δ raises the policy's value by x(n, ·) · δ, to first order. So x(n, ·), normalised,
//! is the one belief at which to improve n, and its sum says how much that matters.
//!
//! It only steers the search, so it is rough. No bound depends on it.

use std::ops::Range;

use super::problem::{Point, Problem, Source};
use crate::pomdp::{Belief, Element, State};
use crate::solve::prediction::Prediction;
use crate::solve::simd::add_scaled;
use crate::solve::{Graph, parallel};

/// Sweeps for each factor of e in the horizon 1 / (1 − γ). More show slower drifts round a loop.
const SWEEPS_PER_E_FOLD: f64 = 2.2;
/// Sweeps also end once this share of the mass is still moving.
const LEFT_OVER: f64 = 0.2;
/// A sweep skips a node where less than this share of the mean waits.
const LEAST_WAITING: f64 = 0.03;
/// Mass is dropped only if, times the reward scale, it is below this share of the price.
const LEAST_WORTH: f64 = 0.05;
/// Mass is dropped only if it is also below this share of its node's mass.
const LEAST_SHARE: f64 = 3e-3;

/// Threads that share a trace. Each holds mass for the whole graph.
const MOST_PARTS: usize = 4;
/// Fewer nodes than this are not worth a thread.
const LEAST_SHARD: usize = 150;
/// Consecutive nodes that go to one thread.
const RUN: usize = 32;

const NO_SPAN: Range<usize> = Range { start: usize::MAX, end: 0 };

/// Mass by node and state, with the span and the sum of each node's part. Empty between traces.
#[derive(Default)]
struct Mass {
    amounts: Vec<f64>,
    spans: Vec<Range<usize>>,
    sums: Vec<f64>,
}

impl Mass {
    fn make_room(&mut self, graph: &Graph) {
        self.amounts.resize(self.amounts.len().max(graph.vectors().len()), 0.0);
        self.spans.resize(graph.nodes(), NO_SPAN);
        self.sums.resize(graph.nodes(), 0.0);
    }

    /// Notes that `mass` was added to a node's `amounts`.
    fn added(&mut self, node: usize, states: Range<usize>, mass: f64) {
        let span = &mut self.spans[node];
        *span = span.start.min(states.start)..span.end.max(states.end);
        self.sums[node] += mass;
    }

    /// A node's span, sum and amounts in that span, which the caller must zero.
    fn take(&mut self, graph: &Graph, node: usize) -> (Range<usize>, f64, &mut [f64]) {
        let span = std::mem::replace(&mut self.spans[node], NO_SPAN);
        let amounts = self.amounts[graph.span(node)].get_mut(span.clone()).unwrap_or_default();
        (span, std::mem::take(&mut self.sums[node]), amounts)
    }
}

/// A graph's occupancy, by node and by link.
pub struct Occupancy {
    /// The mean belief at each node that is visited.
    pub points: Vec<Option<Point>>,
    /// The mass sent along each link, node by node.
    pub flows: Vec<f64>,
}

pub struct Tracer<'a> {
    problem: &'a Problem<'a>,
    parts: Vec<Part<'a>>,
}

/// One thread's part of a trace. It sends mass on from its own shard of the nodes.
struct Part<'a> {
    problem: &'a Problem<'a>,
    visits: Mass,
    /// What has reached each node, and is not yet sent on.
    waiting: Mass,
    flows: Vec<f64>,
    prediction: Prediction,
}

impl<'a> Tracer<'a> {
    pub fn new(problem: &'a Problem, threads: usize) -> Self {
        let part = |_| {
            let prediction = Prediction::new(problem.dynamics.widest);
            Part { problem, visits: Mass::default(), waiting: Mass::default(), flows: Vec::new(), prediction }
        };
        Self { problem, parts: (0..threads.min(MOST_PARTS)).map(part).collect() }
    }

    /// Follows mass through a graph, down to what could gain `price`. `order` has successors first.
    pub fn trace(&mut self, graph: &Graph, order: &[usize], sources: &[Source], price: f64) -> Occupancy {
        let (nodes, discount) = (graph.nodes(), self.problem.model.discount());
        let shards = deal(order, (nodes / LEAST_SHARD).clamp(1, self.parts.len()));
        let parts = &mut self.parts[..shards.len()];
        parts.iter_mut().for_each(|part| part.make_room(graph));
        for &Source { node, state, mass } in sources {
            parts[0].waiting.amounts[graph.span(node)][state.index()] += mass;
            parts[0].waiting.added(node, state.index()..state.index() + 1, mass);
        }
        let mut sweep = |least: f64, factor: f64| {
            hand_over(parts, &shards, graph);
            let sweep = |(part, shard): (&mut Part, &Vec<usize>)| part.sweep(graph, shard, least, factor, price);
            parallel::map(parts.iter_mut().zip(&shards), sweep).into_iter().sum::<f64>()
        };
        let (mut before, mut ratio) = (1.0, 0.0);
        for _ in 0..(-SWEEPS_PER_E_FOLD * (1.0 - discount).ln()).clamp(6.0, 20.0) as usize {
            let left = sweep(LEAST_WAITING * before / nodes as f64, 1.0);
            (before, ratio) = (left, (left / before).min(discount));
            if left < LEFT_OVER || self.problem.budget.is_late() {
                break;
            }
        }
        // The last sweep stands for all later ones, each smaller by the same ratio.
        sweep(0.0, 1.0 / (1.0 - ratio));

        let mut occupancy = Occupancy { points: vec![None; nodes], flows: vec![0.0; graph.all_links().len()] };
        for (part, shard) in parts.iter_mut().zip(&shards) {
            (0..nodes).for_each(|node| part.waiting.take(graph, node).2.fill(0.0));
            shard.iter().for_each(|&node| occupancy.points[node] = part.take_point(graph, node, price));
            add_scaled(&mut occupancy.flows, 1.0, &part.flows);
        }
        occupancy
    }
}

/// Deals out runs of nodes. Mass follows a run within one sweep, and busy nodes are shared evenly.
fn deal(order: &[usize], threads: usize) -> Vec<Vec<usize>> {
    let shard = |first| order.chunks(RUN).skip(first).step_by(threads).flatten().copied().collect();
    (0..threads).map(shard).collect()
}

/// Moves what waits at each node to the part whose shard has that node.
fn hand_over(parts: &mut [Part], shards: &[Vec<usize>], graph: &Graph) {
    for (owner, shard) in shards.iter().enumerate() {
        for other in 0..parts.len() {
            let Ok([owner, other]) = parts.get_disjoint_mut([owner, other]) else { continue };
            for &node in shard {
                let (span, sum, amounts) = other.waiting.take(graph, node);
                if !span.is_empty() {
                    add_scaled(&mut owner.waiting.amounts[graph.span(node)][span.clone()], 1.0, amounts);
                    owner.waiting.added(node, span, sum);
                    amounts.fill(0.0);
                }
            }
        }
    }
}

impl Part<'_> {
    fn make_room(&mut self, graph: &Graph) {
        self.visits.make_room(graph);
        self.waiting.make_room(graph);
        self.flows.clear();
        self.flows.resize(graph.all_links().len(), 0.0);
    }

    /// Sends on from each node where more than `least` waits, and counts the visits `factor` times.
    /// Returns the mass that then waits.
    fn sweep(&mut self, graph: &Graph, order: &[usize], least: f64, factor: f64, price: f64) -> f64 {
        let mut ticks = order.len();
        for &node in order.iter().rev() {
            if self.waiting.sums[node] > least {
                ticks += self.send(graph, node, factor, price);
            }
        }
        self.problem.budget.spend(ticks);
        self.waiting.sums.iter().sum()
    }

    fn send(&mut self, graph: &Graph, node: usize, factor: f64, price: f64) -> usize {
        let (step, discount) = (graph.step(&self.problem.dynamics, node), self.problem.model.discount());
        let (span, sum, waiting) = self.waiting.take(graph, node);
        add_scaled(&mut self.visits.amounts[graph.span(node)][span.clone()], factor, waiting);
        self.visits.added(node, span.clone(), factor * sum);
        let least = (LEAST_WORTH * price / (factor * self.problem.scale)).min(LEAST_SHARE * sum);
        let mass = span.clone().zip(&*waiting).filter(|entry| *entry.1 > least);
        let mass = mass.map(|(state, p)| (State::new(state), discount * p));
        let mut ticks = 2 * span.len() + self.prediction.set(step, mass, least);
        waiting.fill(0.0);
        for (strip, likelihoods) in step.likelihoods() {
            let mut weighted = self.prediction.weighted(step, strip, likelihoods).peekable();
            ticks += 8 + 2 * weighted.len();
            let Some(&(first, _)) = weighted.peek() else { continue };
            let next = graph.links(node)[strip.key as usize] as usize;
            let arriving = &mut self.waiting.amounts[graph.span(next)];
            let (last, flow) = weighted.fold((first, 0.0), |(_, flow), (place, mass)| {
                arriving[place as usize] += mass;
                (place, flow + mass)
            });
            self.flows[graph.link_span(node).start + strip.key as usize] += factor * flow;
            self.waiting.added(next, first as usize..last as usize + 1, flow);
        }
        ticks
    }

    fn take_point(&mut self, graph: &Graph, node: usize, price: f64) -> Option<Point> {
        let (span, weight, visits) = self.visits.take(graph, node);
        let least = weight * self.problem.cutoff(price, weight).min(0.5 / graph.span(node).len() as f64);
        self.problem.budget.spend(60 + 4 * visits.len());
        let likely = span.map(State::new).zip(visits.iter_mut().map(std::mem::take)).filter(|entry| entry.1 > least);
        Some(Point { block: graph.block(node), belief: Belief::from_weights(likely)?, weight })
    }
}
