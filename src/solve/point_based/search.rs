//! The loop of rounds: when it stops, and the proof of what it returns.

use std::time::{Duration, Instant};

use super::problem::Problem;
use super::round::Improver;
use super::{Options, knob};
use crate::solve::fixed_point::Accelerator;
use crate::solve::{Graph, Stopped};

/// Gains below this share of the value do not put off convergence.
const LEAST_GAIN: f64 = 1e-6;
/// Work without a gain before a solve has converged, besides as much again as led to the last gain.
const PATIENCE: u64 = 30_000;
/// With a limit on work, the share of it that is patience instead.
const PATIENT_SHARE: u64 = 20;
/// The share of a limit on work that is left for revising and proving the last graph.
const RESERVED_SHARE: u64 = 5;

/// A graph whose vectors are proven lower bounds, and the score that they give.
struct Proven {
    graph: Graph,
    score: f64,
}

/// The best graph found, with vectors that are lower bounds, and why the search ended.
pub fn run(problem: &Problem, options: &Options) -> (Graph, Stopped) {
    let (spaces, start, budget) = (problem.model.spaces(), problem.model.start(), problem.budget);
    let warm = options.warm_start.map(|policy| policy.graph()).filter(|graph| graph.suits(spaces));
    let graph = warm.cloned().unwrap_or_else(|| Graph::blind(&problem.dynamics));
    let mut improver = Improver::new(problem, graph, warm.is_some(), options.threads.max(1), options.seed);
    let (mut best, mut best_score) = (improver.graph.clone(), improver.score);
    let (mut gained_at, mut gained_score) = (budget.spent(), best_score);
    let patience = options.work.map_or(PATIENCE, |work| work / PATIENT_SHARE);
    let mut clock = Clock::new(options.deadline);
    let mut in_hand: Option<Proven> = None;
    let began = Instant::now();
    let stopped = loop {
        let value = improver.graph.best(start).1;
        if knob!("TRACE", 0.0) > 0.0 {
            eprintln!(
                "{:.2}ms work {} nodes {} value {value:.6} price {:.1e}",
                began.elapsed().as_secs_f64() * 1e3,
                budget.spent(),
                improver.graph.nodes(),
                improver.price
            );
        }
        if let Some(graph) =
            options.target.filter(|&target| value >= target).and_then(|target| reach(problem, &mut improver, target))
        {
            return (graph, Stopped::Target);
        }
        let has_work = || options.work.is_none_or(|work| budget.spent() < work - work / RESERVED_SHARE);
        let room = improver.graph.room();
        let is_optimal = problem.coverage == 0.0 && problem.upper.best(start).1 - value <= 1e-7 * problem.stake;
        if is_optimal || improver.is_exacting() && budget.spent() > 2 * gained_at + patience {
            break Stopped::Converged;
        } else if !has_work() {
            break Stopped::WorkLimit;
        } else if !clock.has_time() {
            break Stopped::TimeLimit;
        } else if room == 0 {
            break Stopped::MemoryLimit;
        }
        if in_hand.is_none() && clock.is_half_gone() {
            in_hand =
                Some(clock.time_proof(|| prove(problem, &mut improver.accelerator, best.clone(), improver.price)));
        }
        let round_began = Instant::now();
        improver.round(room, || has_work() && clock.has_time());
        clock.round_took(round_began.elapsed());
        if improver.score > best_score && !budget.is_late() {
            best.clear();
            best.append(&improver.graph, 0);
            best_score = improver.score;
        }
        if improver.score > gained_score + LEAST_GAIN * problem.stake.max(improver.score.abs()) {
            (gained_at, gained_score) = (budget.spent(), improver.score);
        }
    };
    let tolerance = if stopped == Stopped::Converged && options.work.is_none() {
        1e-10 * problem.stake
    } else {
        knob!("PROOF", 10.0) * improver.price
    };
    let last = prove(problem, &mut improver.accelerator, best, tolerance);
    (in_hand.filter(|earlier| earlier.score > last.score).unwrap_or(last).graph, stopped)
}

/// Evaluates a graph everywhere, and lowers its vectors by what error is left.
fn prove(problem: &Problem, accelerator: &mut Accelerator, mut graph: Graph, tolerance: f64) -> Proven {
    let residual = graph.evaluate(&problem.dynamics, accelerator, |residual, _| residual.too_high <= tolerance);
    graph.lower_by(residual.too_high, problem.model);
    Proven { score: problem.score(&graph), graph }
}

/// The graph with a proof that it is worth `target`, if it is.
fn reach(problem: &Problem, improver: &mut Improver, target: f64) -> Option<Graph> {
    let start = problem.model.start();
    let margin = improver.graph.best(start).1 - target;
    // A thin margin takes more sweeps to prove than another round takes to widen it.
    let tolerance = (0.8 * margin).max(knob!("THIN", 0.1) * improver.price);
    let residual = improver
        .graph
        .evaluate(&problem.dynamics, &mut improver.accelerator, |residual, _| residual.too_high <= tolerance);
    let mut graph = improver.graph.clone();
    graph.lower_by(residual.too_high, problem.model);
    (graph.best(start).1 >= target).then_some(graph)
}

/// Keeps enough time before a deadline to finish a round and prove its graph.
struct Clock {
    deadline: Option<Instant>,
    began: Instant,
    round: Duration,
    proof: Duration,
}

impl Clock {
    fn new(deadline: Option<Instant>) -> Self {
        Self { deadline, began: Instant::now(), round: Duration::ZERO, proof: Duration::ZERO }
    }

    fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() + self.round / 2 + 2 * self.proof < deadline)
    }

    /// By now a proven graph should be in hand, in case the last proof is cut short.
    fn is_half_gone(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() + self.began.elapsed() + 2 * self.round >= deadline)
    }

    fn round_took(&mut self, time: Duration) {
        self.round = time;
    }

    fn time_proof(&mut self, proof: impl FnOnce() -> Proven) -> Proven {
        let began = Instant::now();
        let proven = proof();
        self.proof = began.elapsed();
        proven
    }
}
