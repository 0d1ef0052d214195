//! One round of improvement, and how the next adapts to it.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::backup::Planner;
use super::fallback::Fallbacks;
use super::grow::{Growth, Worker, busy_links};
use super::knob;
use super::occupancy::{Tracer, Usage};
use super::problem::{Point, Problem};
use super::relink::Revision;
use crate::pomdp::Element;
use crate::solve::envelope::Envelope;
use crate::solve::fixed_point::Accelerator;
use crate::solve::{Graph, crew};

/// The price never falls below this share of the stake, where rounding takes over.
const LEAST_PRICE: f64 = 1e-9;

/// A graph, and all that improves it.
pub struct Improver<'a> {
    problem: &'a Problem<'a>,
    pub graph: Graph,
    /// The graph's [`Problem::score`].
    pub score: f64,
    usage: Usage,
    workers: Vec<Worker<'a>>,
    fallbacks: Fallbacks,
    tracer: Tracer<'a>,
    pub accelerator: Accelerator<'a>,
    /// The least gain in the policy's value that is worth a node.
    pub price: f64,
    /// Work on trajectories, relative to all other work. It rises while rounds gain little.
    curiosity: f64,
    /// Ticks that trajectories may take in the next round.
    allowance: f64,
}

/// What growing a graph came to.
struct Grown {
    added: usize,
    exploring: usize,
    /// What trajectories added to the value of the start belief.
    discovered: f64,
}

impl<'a> Improver<'a> {
    pub fn new(problem: &'a Problem, mut graph: Graph, warm: bool, threads: usize, seed: u64) -> Self {
        let mut accelerator = Accelerator::new(problem.model.discount(), threads, problem.budget);
        let start = problem.model.start();
        let order: Vec<usize> = (0..graph.nodes()).collect();
        if !warm {
            graph.evaluate(&problem.dynamics, &mut accelerator, |residual, _| {
                residual.size() < knob!("BLIND", 0.5) * problem.stake
            });
        }
        let gap = (problem.upper.best(start).1 - graph.best(start).1)
            .clamp(1e-3 * problem.stake, knob!("PRICECAP", 10.0) * problem.stake);
        let price = knob!("PRICE", 0.0003) * gap
            / if warm { (knob!("WARM", 0.3) * graph.nodes() as f64).max(1.0) } else { 1.0 };
        let mut tracer = Tracer::new(problem);
        let usage = tracer.trace(&graph, &order, &problem.sources(&graph, |_| true), price);
        let worker = |number| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(number as u64);
            Worker { planner: Planner::new(problem), envelope: Envelope::default(), rng }
        };
        let (workers, fallbacks) = ((0..threads).map(worker).collect(), Fallbacks::new(&problem.dynamics));
        let (curiosity, allowance) =
            (knob!("SHARE0", 0.5), if warm { 0.0 } else { knob!("CREDIT", 1.0) * problem.budget.ticks() as f64 });
        let mut improver = Self {
            problem,
            graph,
            score: 0.0,
            usage,
            workers,
            fallbacks,
            tracer,
            accelerator,
            price,
            curiosity,
            allowance,
        };
        improver.evaluate();
        improver
    }

    /// Whether the price is so low that any gain would be taken.
    pub fn is_exacting(&self) -> bool {
        self.price <= LEAST_PRICE * self.problem.stake
    }

    /// Adds at most `room` nodes while `may_grow`, then revises and evaluates the graph.
    pub fn round(&mut self, room: usize, may_grow: impl Fn() -> bool + Sync) {
        let (nodes, score, began) = (self.graph.nodes(), self.score, self.problem.budget.ticks());
        let wanted = knob!("BASE", 8.0) as usize + (knob!("MOST", 0.35) * nodes as f64) as usize;
        let t0 = std::time::Instant::now();
        let grown = self.grow(wanted.min(room / 2), may_grow);
        let t1 = t0.elapsed();
        self.revise(nodes);
        let t2 = t0.elapsed();
        self.evaluate();
        if knob!("TRACE", 0.0) > 0.0 {
            eprint!(
                "grow {} +{} (expl {}) relink {} eval {} | ",
                t1.as_micros(),
                grown.added,
                grown.exploring / 1500,
                (t2 - t1).as_micros(),
                (t0.elapsed() - t2).as_micros()
            );
        }
        let others = (self.problem.budget.ticks() - began) as f64 - grown.exploring as f64;
        if grown.exploring > 0 {
            let stalled = self.score - score < knob!("STALL", 1.0) * self.price;
            let pays = knob!("BIAS", 0.3) * grown.discovered * others
                > (self.score - score - grown.discovered) * grown.exploring as f64;
            let factor = if stalled || pays { knob!("UP", 2.0) } else { knob!("DOWN", 0.5) };
            self.curiosity = (self.curiosity * factor).clamp(knob!("SHARE", 0.12), knob!("MAXSHARE", 4.0));
        }
        self.allowance = (self.allowance - grown.exploring as f64).min(0.0) + self.curiosity * others;
        if (grown.added as f64) < knob!("FEW", 0.3) * wanted as f64
            || self.graph.nodes() as f64 <= knob!("GROW", 1.0) * nodes as f64
        {
            self.price = (knob!("FALL", 0.5) * self.price).max(LEAST_PRICE * self.problem.stake);
        }
    }

    /// Adds up to about `wanted` nodes for links, and as many again from trajectories.
    fn grow(&mut self, wanted: usize, may_grow: impl Fn() -> bool + Sync) -> Grown {
        let (problem, graph, usage, price) = (self.problem, &self.graph, &self.usage, self.price);
        let (nodes, states, threads) = (graph.nodes(), graph.states(), self.workers.len());
        let (root, _) = graph.best(problem.model.start());
        crew::each(&mut self.workers, |worker| worker.envelope.refill(graph.vectors(), states, root));
        let tries = knob!("TBASE", 16.0) as usize + (knob!("TRIES", 1.5) * nodes as f64) as usize;
        let links = busy_links(&usage.flows, price / problem.stake, tries, &mut self.workers[0].rng);
        problem.budget.spend(
            3 * nodes * states + 10 * usage.flows.len() + self.fallbacks.choose(&self.workers[0].envelope, root),
        );

        let (wanted, allowance) = (crew::share(wanted, threads), self.allowance / threads as f64);
        let corners = if problem.coverage > 0.0 { states.min(tries / 4).div_ceil(threads) } else { 0 };
        let shares = crew::each(self.workers.iter_mut().enumerate(), |(first, worker)| {
            let (added, fallbacks) = (Graph::new(states, graph.fan_out()), &self.fallbacks);
            let mut growth = Growth { problem, worker, graph, fallbacks, price, added, points: Vec::new(), ticks: 0 };
            let mut links = links.iter().skip(first).step_by(threads);
            while let Some(&link) = links.next().filter(|_| growth.added.nodes() < wanted && may_grow()) {
                growth.split(link, usage);
            }
            for _ in (0..corners).take_while(|_| may_grow()) {
                let belief = growth.any_corner();
                growth.offer(Point { belief, weight: problem.coverage / states as f64 });
            }
            let start = Point { belief: problem.model.start().clone(), weight: 1.0 - problem.coverage };
            growth.offer(start.clone());
            let value = growth.best(&start.belief).1;
            let (before, most) = (growth.ticks, growth.added.nodes() + (knob!("FOUND", 2.0) * wanted as f64) as usize);
            while ((growth.ticks - before) as f64) < allowance && growth.added.nodes() < most && may_grow() {
                growth.explore(usage);
            }
            let exploring = growth.ticks - before;
            let discovered = growth.best(&start.belief).1 - value;
            (growth.added, growth.points, (exploring, discovered))
        });

        let exploring = shares.iter().map(|share| share.2.0).sum();
        let discovered = shares.iter().map(|share| share.2.1).fold(0.0, f64::max);
        for (number, (added, points, _)) in shares.into_iter().enumerate() {
            if number > 0 {
                added.vectors().chunks(states).for_each(|vector| self.workers[0].envelope.push(vector));
            }
            self.graph.append(&added, nodes);
            self.usage.points.extend(points.into_iter().map(Some));
        }
        Grown { added: self.graph.nodes() - nodes, exploring, discovered }
    }

    fn revise(&mut self, first_new: usize) {
        let graph = std::mem::replace(&mut self.graph, Graph::new(0, 0));
        let points = std::mem::take(&mut self.usage.points);
        let (planners, mut envelopes): (Vec<_>, Vec<_>) =
            self.workers.iter_mut().map(|w| (&mut w.planner, &mut w.envelope)).unzip();
        let envelope = envelopes.swap_remove(0);
        let mut revision = Revision { problem: self.problem, graph, points, envelope, planners, price: self.price };
        revision.cull(first_new);
        (self.graph, self.usage) = revision.relink(&mut self.fallbacks, &mut self.tracer);
    }

    /// Sweeps until the values are settled where the policy goes. Elsewhere they may still be far off.
    fn evaluate(&mut self) {
        let (states, tolerance, mut sweeps) = (self.graph.states(), knob!("TOL", 3.0) * self.price, 0);
        let settled = |_, change: &[f64]| {
            let at_node = |(point, change): (&Option<Point>, &[f64])| {
                let Some(Point { belief, weight }) = point else { return 0.0 };
                weight * belief.entries().iter().map(|&(state, p)| p * change[state.index()].abs()).sum::<f64>()
            };
            sweeps += 1;
            sweeps >= knob!("CAP", 30.0) as usize
                || sweeps >= knob!("MINS", 1.0) as usize
                    && self.usage.points.iter().zip(change.chunks(states)).map(at_node).sum::<f64>() <= tolerance
        };
        self.graph.evaluate(&self.problem.dynamics, &mut self.accelerator, settled);
        self.score = self.problem.score(&self.graph);
    }
}
