//! One round of improvement, and how the next adapts to it.

use std::ops::Range;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::backup::Planner;
use super::fallback::Fallbacks;
use super::grow::{Grown, Growth, Quota, Worker, busy_links};
use super::occupancy::{Occupancy, Tracer};
use super::problem::{Point, Problem};
use super::relink::Revision;
use crate::pomdp::Element;
use crate::solve::envelope::Envelopes;
use crate::solve::fixed_point::Accelerator;
use crate::solve::graph::highest;
use crate::solve::{Graph, parallel};

/// The price never falls below this share of the reward scale, where rounding takes over.
const LEAST_PRICE: f64 = 1e-9;

/// The first price, as a share of the gap between the bounds. Lower makes for fewer, larger rounds.
const FIRST_PRICE: f64 = 5e-4;
/// A starting graph with more nodes than this starts at a lower price.
const SMALL_GRAPH: f64 = 80.0;
/// A round aims to add at least this many nodes for links.
const FEWEST_WANTED: usize = 8;
/// It also aims to add this many for each node there is. With more, their gains overlap.
const GROWTH: f64 = 0.35;
/// The price halves when a round adds less than this share of the nodes wanted.
const FEW: f64 = 0.3;
/// Links backed up in a round, for each node.
const TRIES: f64 = 1.3;
/// Scales [`GROWTH`] and [`TRIES`] in the first round of a warm start, which mostly needs its links chosen anew.
const WARM_GROWTH: f64 = 0.25;
/// The work on trajectories, relative to all other work, in the first round and in any.
const FIRST_EXPLORATION: f64 = 0.5;
const EXPLORATION: Range<f64> = 0.12..5.0;
/// The share of their gain that trajectories are credited with: they also pass on what links found.
const DISCOVERY_CREDIT: f64 = 0.25;
/// A round is idle if it gains less than this share of the reward scale.
const IDLE: f64 = 1e-4;
/// An idle round allows for more spare nodes, by this share of all nodes.
const SPARES_ADDED: f64 = 0.2;
/// Any other round leaves this share of that allowance.
const SPARES_KEPT: f64 = 0.7;
/// The error left in a round's values, as a multiple of the price.
const SETTLED: f64 = 10.0;
/// The most sweeps of a round's evaluation. The next round's carry on from them.
const MOST_SWEEPS: usize = 30;

/// A graph, and all that improves it.
pub struct Improver<'a> {
    problem: &'a Problem<'a>,
    pub graph: Graph,
    /// The graph's [`Problem::score`].
    pub score: f64,
    occupancy: Occupancy,
    /// The graph with its additions, while it is revised.
    grown: Graph,
    workers: Vec<Worker<'a>>,
    fallbacks: Fallbacks,
    tracer: Tracer<'a>,
    pub accelerator: Accelerator<'a>,
    /// The least gain in the policy's value that is worth a node.
    pub price: f64,
    /// Scales the next round's search for nodes.
    growth_factor: f64,
    /// Work on trajectories, relative to all other work. It rises while they pay, or nothing does.
    exploration: f64,
    /// Ticks that trajectories may take in the next round.
    allowance: f64,
    /// Spare nodes to keep beyond the usual number. They pile up while nothing gains, since a better plan
    /// may need many new nodes at once.
    extra_spares: f64,
}

impl<'a> Improver<'a> {
    pub fn new(problem: &'a Problem, mut graph: Graph, warm: bool, threads: usize, seed: u64) -> Self {
        let mut accelerator = Accelerator::new(problem.model.discount(), threads, problem.budget);
        if !warm {
            graph.evaluate(&problem.dynamics, &mut accelerator, |residual, _| residual.size() < 0.5 * problem.scale);
        }
        let (price, order) = (first_price(problem, &graph), Vec::from_iter(0..graph.nodes()));
        let mut tracer = Tracer::new(problem, threads);
        let occupancy = tracer.trace(&graph, &order, &problem.sources(&graph, |_| true), price);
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
            occupancy,
            workers,
            fallbacks,
            tracer,
            accelerator,
            price,
            growth_factor: if warm { WARM_GROWTH } else { 1.0 },
            extra_spares: 0.0,
            exploration: FIRST_EXPLORATION,
            allowance: if warm { 0.0 } else { problem.budget.ticks() as f64 },
        };
        improver.evaluate();
        improver
    }

    /// Whether the price is so low that any gain would be taken.
    pub fn has_lowest_price(&self) -> bool {
        self.price <= LEAST_PRICE * self.problem.scale
    }

    /// Adds nodes while `may_grow`, first at the `suggestions`, then revises and evaluates the graph.
    pub fn round(&mut self, suggestions: Vec<Point>, may_grow: impl Fn() -> bool + Sync) {
        let (nodes, score, began) = (self.graph.nodes(), self.score, self.problem.budget.ticks());
        let wanted = FEWEST_WANTED + (self.growth_factor * GROWTH * nodes as f64) as usize;
        let Grown { points, exploring, discovered } = self.grow(suggestions, wanted, may_grow);
        let added = points.len();
        self.revise(points);
        self.evaluate();
        self.growth_factor = 1.0;

        let (gain, exploring) = (self.score - score, exploring as f64);
        let others = (self.problem.budget.ticks() - began) as f64 - exploring;
        if exploring > 0.0 {
            let pays = DISCOVERY_CREDIT * discovered * others > (gain - discovered) * exploring;
            let factor = if pays || gain < self.price { 2.0 } else { 0.5 };
            self.exploration = (self.exploration * factor).clamp(EXPLORATION.start, EXPLORATION.end);
        }
        if self.problem.coverage == 0.0 {
            self.extra_spares = match gain < IDLE * self.problem.scale && self.graph.nodes() as f64 > self.extra_spares
            {
                true => self.extra_spares + SPARES_ADDED * nodes as f64,
                false => self.extra_spares * SPARES_KEPT,
            };
        }
        self.allowance = (self.allowance - exploring).min(0.0) + self.exploration * others;
        if (added as f64) < FEW * wanted as f64 || self.graph.nodes() <= nodes {
            self.price = (self.price / 2.0).max(LEAST_PRICE * self.problem.scale);
        }
    }

    /// Adds up to about `wanted` nodes for links, and more from trajectories.
    fn grow(&mut self, suggestions: Vec<Point>, wanted: usize, may_grow: impl Fn() -> bool + Sync) -> Grown {
        let (problem, graph, occupancy, price) = (self.problem, &self.graph, &self.occupancy, self.price);
        let (nodes, states) = (graph.nodes(), graph.states());
        let (root, _) = problem.root(graph);
        let weight =
            |&node: &u32| (node as usize, occupancy.points[node as usize].as_ref().map_or(0.0, |point| point.weight));
        let reference = |nodes: &[u32]| match graph.block(nodes[0] as usize) == graph.block(root) {
            true => root,
            false => highest(nodes.iter().map(weight)).0,
        };
        parallel::map(&mut self.workers, |worker| worker.envelopes.refill(graph, reference));
        let tries = 2 * FEWEST_WANTED + (self.growth_factor * TRIES * nodes as f64) as usize;
        let links = busy_links(&occupancy.flows, price / problem.scale, tries, &mut self.workers[0].rng);
        problem.budget.spend(
            3 * graph.vectors().len()
                + 10 * occupancy.flows.len()
                + self.fallbacks.choose(&self.workers[0].envelopes, root),
        );

        let corners = if problem.coverage > 0.0 { states.min(tries / 4) } else { 0 };
        let quota = Quota::new(links, wanted, corners, self.allowance);
        let shares = parallel::map(self.workers.iter_mut().enumerate(), |(number, worker)| {
            let fallbacks = &self.fallbacks;
            let growth =
                Growth { problem, worker, graph, occupancy, fallbacks, price, grown: Grown::default(), ticks: 0 };
            growth.run(if number == 0 { &suggestions } else { &[] }, &quota, &may_grow)
        });

        let [first, others @ ..] = &mut self.workers[..] else { unreachable!("there is always a worker") };
        for Worker { added, .. } in others.iter() {
            (0..added.nodes()).for_each(|node| first.envelopes.push(added.block(node), added.vector(node)));
        }
        self.workers.iter().for_each(|worker| self.graph.append(&worker.added, nodes));
        shares.into_iter().fold(Grown::default(), Grown::join)
    }

    fn revise(&mut self, added: Vec<Point>) {
        let (first_new, mut points) = (self.occupancy.points.len(), std::mem::take(&mut self.occupancy.points));
        points.extend(added.into_iter().map(Some));
        std::mem::swap(&mut self.graph, &mut self.grown);
        let (planners, mut envelopes): (Vec<_>, Vec<_>) =
            self.workers.iter_mut().map(|worker| (&mut worker.planner, &mut worker.envelopes)).unzip();
        let (problem, graph, envelopes) = (self.problem, &mut self.grown, envelopes.swap_remove(0));
        let fallbacks = &mut self.fallbacks;
        let revision = Revision {
            problem,
            graph,
            points,
            envelopes,
            planners,
            fallbacks,
            price: self.price,
            extra_spares: self.extra_spares,
        };
        self.occupancy = revision.run(first_new, &mut self.tracer, &mut self.graph);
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
            sweeps >= MOST_SWEEPS || self.occupancy.points.iter().zip(&spans).map(at_node).sum::<f64>() <= tolerance
        };
        self.graph.evaluate(&self.problem.dynamics, &mut self.accelerator, settled);
        self.score = self.problem.score(&self.graph);
    }
}

/// A share of what might be gained. A larger graph has already taken the large gains.
fn first_price(problem: &Problem, graph: &Graph) -> f64 {
    let gap = (problem.ceiling() - problem.root(graph).1).clamp(1e-3 * problem.scale, 10.0 * problem.scale);
    FIRST_PRICE * gap / ((graph.nodes() - problem.anchors()) as f64 / SMALL_GRAPH).sqrt().max(1.0)
}
