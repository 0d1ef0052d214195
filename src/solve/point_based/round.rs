//! One round of improvement, and how the next adapts to it.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::backup::Planner;
use super::fallback::Fallbacks;
use super::grow::{Grown, Growth, Quota, Worker, busy_links};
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
    /// The graph with its additions, while it is revised.
    grown: Graph,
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
        let empty = || Graph::new(graph.states(), graph.fan_out());
        let worker = |number| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(number as u64);
            Worker { planner: Planner::new(problem), envelope: Envelope::default(), rng, added: empty() }
        };
        let (workers, fallbacks) = ((0..threads).map(worker).collect(), Fallbacks::new(&problem.dynamics));
        let (curiosity, allowance) =
            (knob!("SHARE0", 0.5), if warm { 0.0 } else { knob!("CREDIT", 1.0) * problem.budget.ticks() as f64 });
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
        let mut grown = self.grow(wanted.min(room / 4), may_grow);
        let added = grown.points.len();
        let t1 = t0.elapsed();
        self.revise(std::mem::take(&mut grown.points));
        let t2 = t0.elapsed();
        self.evaluate();
        if knob!("TRACE", 0.0) > 0.0 {
            eprint!(
                "grow {} +{} (expl {}) relink {} eval {} | ",
                t1.as_micros(),
                added,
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
        if (added as f64) < knob!("FEW", 0.3) * wanted as f64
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

        let quota = Quota {
            corners: if problem.coverage > 0.0 { states.min(tries / 4).div_ceil(threads) } else { 0 },
            nodes: crew::share(wanted, threads),
            exploring: self.allowance / threads as f64,
        };
        let shares = crew::each(self.workers.iter_mut().enumerate(), |(first, worker)| {
            let fallbacks = &self.fallbacks;
            let growth = Growth { problem, worker, graph, usage, fallbacks, price, grown: Grown::default(), ticks: 0 };
            growth.run(links.iter().copied().skip(first).step_by(threads), &quota, &may_grow)
        });

        let [first, others @ ..] = &mut self.workers[..] else { unreachable!("there is always a worker") };
        others
            .iter()
            .flat_map(|other| other.added.vectors().chunks(states))
            .for_each(|vector| first.envelope.push(vector));
        self.workers.iter().for_each(|worker| self.graph.append(&worker.added, nodes));
        shares.into_iter().fold(Grown::default(), Grown::join)
    }

    fn revise(&mut self, added: Vec<Point>) {
        let (first_new, mut points) = (self.usage.points.len(), std::mem::take(&mut self.usage.points));
        points.extend(added.into_iter().map(Some));
        std::mem::swap(&mut self.graph, &mut self.grown);
        let (planners, mut envelopes): (Vec<_>, Vec<_>) =
            self.workers.iter_mut().map(|worker| (&mut worker.planner, &mut worker.envelope)).unzip();
        let (problem, graph, envelope) = (self.problem, &mut self.grown, envelopes.swap_remove(0));
        let fallbacks = &mut self.fallbacks;
        let revision = Revision { problem, graph, points, envelope, planners, fallbacks, price: self.price };
        self.usage = revision.run(first_new, &mut self.tracer, &mut self.graph);
    }

    /// Sweeps until the values are settled where the policy goes. Elsewhere they may still be far off.
    fn evaluate(&mut self) {
        let (states, tolerance, mut sweeps) = (self.graph.states(), knob!("TOL", 10.0) * self.price, 0);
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
