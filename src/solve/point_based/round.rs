//! One round of improvement, and how the next adapts to it.

use std::ops::Range;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::backup::Planner;
use super::fallback::Fallbacks;
use super::grow::{Grown, Growth, Quota, Worker, busy_links};
use super::occupancy::{Tracer, Usage};
use super::problem::{Point, Problem};
use super::relink::Revision;
use crate::pomdp::Element;
use crate::solve::envelope::Envelopes;
use crate::solve::fixed_point::Accelerator;
use crate::solve::graph::highest;
use crate::solve::{Graph, crew};

/// The price never falls below this share of the stake, where rounding takes over.
const LEAST_PRICE: f64 = 1e-9;

/// The first price, as a share of the gap between the bounds. Lower makes for fewer, larger rounds.
const FIRST_PRICE: f64 = 5e-4;
/// A starting graph with more nodes than this starts at a lower price.
const SMALL_GRAPH: f64 = 80.0;
/// Nodes wanted for links in a round: this many,
const FEWEST_WANTED: usize = 8;
/// and this many for each node there is. More in one round overlap in what they gain.
const GROWTH: f64 = 0.35;
/// The price halves when a round adds less than this share of the nodes wanted.
const FEW: f64 = 0.3;
/// Links backed up in a round, for each node.
const TRIES: f64 = 1.3;
/// Scales both in the first round from a neighbour's graph, which mostly needs its links chosen anew.
const WARM_AMBITION: f64 = 0.25;
/// The least, the first and the most curiosity.
const CURIOSITY: [f64; 3] = [0.12, 0.5, 5.0];
/// The share of their gain that trajectories are credited with: they also pass on what links found.
const DISCOVERY_CREDIT: f64 = 0.25;
/// A round is idle if it gains less than this share of the stake.
const IDLE: f64 = 1e-4;
/// An idle round adds this share of the nodes to the hoard, and any other leaves this share of the hoard.
const HOARDING: [f64; 2] = [0.2, 0.7];
/// The error left in a round's values, in prices.
const SETTLED: f64 = 10.0;
/// The most sweeps of a round's evaluation. The next round's carry on from them.
const MOST_SWEEPS: usize = 30;

/// A graph, and all that improves it.
pub struct Improver<'a> {
    problem: &'a Problem<'a>,
    pub graph: Graph,
    /// The graph's [`Problem::score`].
    pub score: f64,
    usage: Usage,
    /// The graph with its additions, while it is revised.
    grown: Graph,
    workers: Vec<Worker<'a>>,
    fallbacks: Fallbacks,
    tracer: Tracer<'a>,
    pub accelerator: Accelerator<'a>,
    /// The least gain in the policy's value that is worth a node.
    pub price: f64,
    /// Scales the next round's search for nodes.
    ambition: f64,
    /// Work on trajectories, relative to all other work. It rises while they pay, or nothing does.
    curiosity: f64,
    /// Ticks that trajectories may take in the next round.
    allowance: f64,
    /// Extra spares. They pile up while nothing gains, since a better plan may need many new parts at once.
    hoard: f64,
}

impl<'a> Improver<'a> {
    pub fn new(problem: &'a Problem, mut graph: Graph, warm: bool, threads: usize, seed: u64) -> Self {
        let mut accelerator = Accelerator::new(problem.model.discount(), threads, problem.budget);
        if !warm {
            graph.evaluate(&problem.dynamics, &mut accelerator, |residual, _| residual.size() < 0.5 * problem.stake);
        }
        let (price, order) = (first_price(problem, &graph), Vec::from_iter(0..graph.nodes()));
        let mut tracer = Tracer::new(problem, threads);
        let usage = tracer.trace(&graph, &order, &problem.sources(&graph, |_| true), price);
        let empty = || graph.emptied();
        let worker = |number| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(number as u64);
            Worker { planner: Planner::new(problem), envelopes: Envelopes::default(), rng, added: empty() }
        };
        let (workers, fallbacks) = ((0..threads).map(worker).collect(), Fallbacks::new(&problem.dynamics));
        let mut improver = Self {
            problem,
            grown: empty(),
            graph,
            score: 0.0,
            usage,
            workers,
            fallbacks,
            tracer,
            accelerator,
            price,
            ambition: if warm { WARM_AMBITION } else { 1.0 },
            hoard: 0.0,
            curiosity: CURIOSITY[1],
            allowance: if warm { 0.0 } else { problem.budget.ticks() as f64 },
        };
        improver.evaluate();
        improver
    }

    /// Whether the price is so low that any gain would be taken.
    pub fn is_exacting(&self) -> bool {
        self.price <= LEAST_PRICE * self.problem.stake
    }

    /// Adds nodes while `may_grow`, first at the `leads`, then revises and evaluates the graph.
    pub fn round(&mut self, leads: Vec<Point>, may_grow: impl Fn() -> bool + Sync) {
        let (nodes, score, began) = (self.graph.nodes(), self.score, self.problem.budget.ticks());
        let wanted = FEWEST_WANTED + (self.ambition * GROWTH * nodes as f64) as usize;
        let Grown { points, exploring, discovered } = self.grow(leads, wanted, may_grow);
        let added = points.len();
        self.revise(points);
        self.evaluate();
        self.ambition = 1.0;

        let (gain, exploring) = (self.score - score, exploring as f64);
        let others = (self.problem.budget.ticks() - began) as f64 - exploring;
        if exploring > 0.0 {
            let pays = DISCOVERY_CREDIT * discovered * others > (gain - discovered) * exploring;
            let factor = if pays || gain < self.price { 2.0 } else { 0.5 };
            self.curiosity = (self.curiosity * factor).clamp(CURIOSITY[0], CURIOSITY[2]);
        }
        if self.problem.coverage == 0.0 {
            self.hoard = match gain < IDLE * self.problem.stake && self.graph.nodes() as f64 > self.hoard {
                true => self.hoard + HOARDING[0] * nodes as f64,
                false => self.hoard * HOARDING[1],
            };
        }
        self.allowance = (self.allowance - exploring).min(0.0) + self.curiosity * others;
        if (added as f64) < FEW * wanted as f64 || self.graph.nodes() <= nodes {
            self.price = (self.price / 2.0).max(LEAST_PRICE * self.problem.stake);
        }
    }

    /// Adds up to about `wanted` nodes for links, and more from trajectories.
    fn grow(&mut self, leads: Vec<Point>, wanted: usize, may_grow: impl Fn() -> bool + Sync) -> Grown {
        let (problem, graph, usage, price) = (self.problem, &self.graph, &self.usage, self.price);
        let (nodes, states) = (graph.nodes(), graph.states());
        let (root, _) = problem.root(graph);
        let weight =
            |&node: &u32| (node as usize, usage.points[node as usize].as_ref().map_or(0.0, |point| point.weight));
        let reference = |nodes: &[u32]| match graph.block(nodes[0] as usize) == graph.block(root) {
            true => root,
            false => highest(nodes.iter().map(weight)).0,
        };
        crew::each(&mut self.workers, |worker| worker.envelopes.refill(graph, reference));
        let tries = 2 * FEWEST_WANTED + (self.ambition * TRIES * nodes as f64) as usize;
        let links = busy_links(&usage.flows, price / problem.stake, tries, &mut self.workers[0].rng);
        problem.budget.spend(
            3 * graph.vectors().len()
                + 10 * usage.flows.len()
                + self.fallbacks.choose(&self.workers[0].envelopes, root),
        );

        let corners = if problem.coverage > 0.0 { states.min(tries / 4) } else { 0 };
        let quota = Quota::new(links, wanted, corners, self.allowance);
        let shares = crew::each(self.workers.iter_mut().enumerate(), |(number, worker)| {
            let fallbacks = &self.fallbacks;
            let growth = Growth { problem, worker, graph, usage, fallbacks, price, grown: Grown::default(), ticks: 0 };
            growth.run(if number == 0 { &leads } else { &[] }, &quota, &may_grow)
        });

        let [first, others @ ..] = &mut self.workers[..] else { unreachable!("there is always a worker") };
        for Worker { added, .. } in others.iter() {
            (0..added.nodes()).for_each(|node| first.envelopes.push(added.block(node), added.vector(node)));
        }
        self.workers.iter().for_each(|worker| self.graph.append(&worker.added, nodes));
        shares.into_iter().fold(Grown::default(), Grown::join)
    }

    fn revise(&mut self, added: Vec<Point>) {
        let (first_new, mut points) = (self.usage.points.len(), std::mem::take(&mut self.usage.points));
        points.extend(added.into_iter().map(Some));
        std::mem::swap(&mut self.graph, &mut self.grown);
        let (planners, mut envelopes): (Vec<_>, Vec<_>) =
            self.workers.iter_mut().map(|worker| (&mut worker.planner, &mut worker.envelopes)).unzip();
        let (problem, graph, envelopes) = (self.problem, &mut self.grown, envelopes.swap_remove(0));
        let fallbacks = &mut self.fallbacks;
        let revision =
            Revision { problem, graph, points, envelopes, planners, fallbacks, price: self.price, hoard: self.hoard };
        self.usage = revision.run(first_new, &mut self.tracer, &mut self.graph);
    }

    /// Sweeps until the values are settled where the policy goes. Elsewhere they may still be far off.
    fn evaluate(&mut self) {
        let (tolerance, mut sweeps) = (SETTLED * self.price, 0);
        let spans: Vec<_> = (0..self.graph.nodes()).map(|node| self.graph.span(node)).collect();
        let settled = |_, change: &[f64]| {
            let at_node = |(point, span): (&Option<Point>, &Range<usize>)| {
                let (Some(Point { belief, weight, .. }), change) = (point, &change[span.clone()]) else { return 0.0 };
                weight * belief.entries().iter().map(|&(state, p)| p * change[state.index()].abs()).sum::<f64>()
            };
            sweeps += 1;
            sweeps >= MOST_SWEEPS || self.usage.points.iter().zip(&spans).map(at_node).sum::<f64>() <= tolerance
        };
        self.graph.evaluate(&self.problem.dynamics, &mut self.accelerator, settled);
        self.score = self.problem.score(&self.graph);
    }
}

/// A share of what might be gained. A larger graph has already taken the large gains.
fn first_price(problem: &Problem, graph: &Graph) -> f64 {
    let gap = (problem.ceiling() - problem.root(graph).1).clamp(1e-3 * problem.stake, 10.0 * problem.stake);
    FIRST_PRICE * gap / ((graph.nodes() - problem.anchors()) as f64 / SMALL_GRAPH).sqrt().max(1.0)
}
