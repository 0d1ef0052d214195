//! The loop of rounds: when it stops, and the proof of what it returns.

use std::time::{Duration, Instant};

use super::Options;
use super::problem::Problem;
use super::round::Improver;
use crate::solve::{Graph, Stopped};

/// Gains below this share of the value do not put off convergence.
const LEAST_GAIN: f64 = 1e-6;
/// Convergence takes as much work without a gain as led to the last gain, and this much more,
const PATIENCE: u64 = 30_000;
/// and this many times the work of setting up, which grows with the model.
const PATIENT_SETUPS: u64 = 100;
/// With a limit on work, one part in this many of it stands for both.
const PATIENT_SHARE: u64 = 20;
/// One part in this many of a limit on work is left for revising and proving the last graph.
const RESERVED_SHARE: u64 = 5;
/// What a proof may leave unproven, in prices. Each halving takes a few more sweeps.
const PROOF_SLACK: f64 = 10.0;
/// The same, as a share of the stake, once a solve with no limit on work has converged.
const FINEST_SLACK: f64 = 1e-10;
/// A margin over a target below this many prices takes longer to prove than to widen.
const THINNEST_MARGIN: f64 = 0.1;
/// A value this share of the stake below the upper bound is optimal.
const OPTIMAL: f64 = 1e-7;

#[derive(Clone)]
struct Scored {
    graph: Graph,
    score: f64,
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    options: &'a Options<'a>,
    improver: Improver<'a>,
    clock: Clock,
    /// The graph with the best score so far, by values that are not proven.
    best: Scored,
    /// A proven graph, in case the deadline cuts the last proof short.
    in_hand: Option<Scored>,
    /// The work and the score at the last gain that counted.
    last_gain: (u64, f64),
    patience: u64,
}

/// The best graph found, with vectors that are lower bounds, and why the search ended.
pub fn run(problem: &Problem, options: &Options) -> (Graph, Stopped) {
    let mut search = Search::new(problem, options);
    let upper = problem.upper.best(problem.model.start()).1;
    let optimum = (problem.coverage == 0.0).then_some(upper - OPTIMAL * problem.stake);
    loop {
        for (goal, stopped) in [(options.target, Stopped::Target), (optimum, Stopped::Converged)] {
            if let Some(graph) = goal.and_then(|goal| search.reach(goal)) {
                return (graph, stopped);
            }
        }
        match search.reason_to_stop() {
            Some(stopped) => return (search.finish(stopped), stopped),
            None => search.round(),
        }
    }
}

impl<'a> Search<'a> {
    fn new(problem: &'a Problem, options: &'a Options) -> Self {
        let warm = options.warm_start.map(|policy| policy.graph()).filter(|graph| graph.suits(problem.model.spaces()));
        let graph = warm.cloned().unwrap_or_else(|| Graph::blind(&problem.dynamics));
        let improver = Improver::new(problem, graph, warm.is_some(), options.threads.max(1), options.seed);
        let (best, setup) = (Scored { graph: improver.graph.clone(), score: improver.score }, problem.budget.spent());
        let patience = options.work.map_or(PATIENCE + PATIENT_SETUPS * setup, |work| work / PATIENT_SHARE);
        let clock = Clock::new(options.deadline);
        Self { problem, options, improver, clock, last_gain: (setup, best.score), best, in_hand: None, patience }
    }

    fn reason_to_stop(&self) -> Option<Stopped> {
        if self.improver.is_exacting() && self.problem.budget.spent() > 2 * self.last_gain.0 + self.patience {
            Some(Stopped::Converged)
        } else if !has_work(self.problem, self.options) {
            Some(Stopped::WorkLimit)
        } else if !self.clock.has_time() {
            Some(Stopped::TimeLimit)
        } else {
            (self.improver.graph.room() == 0).then_some(Stopped::MemoryLimit)
        }
    }

    fn round(&mut self) {
        if self.in_hand.is_none() && self.clock.is_half_gone() {
            let began = Instant::now();
            self.in_hand = Some(self.prove(self.best.graph.clone(), PROOF_SLACK * self.improver.price));
            self.clock.proof = began.elapsed();
            return;
        }
        let began = Instant::now();
        self.improver.round(|| has_work(self.problem, self.options) && self.clock.has_time());
        self.clock.round = began.elapsed();
        let score = self.improver.score;
        if score > self.best.score && !self.problem.budget.is_late() {
            self.best.graph.clear();
            self.best.graph.append(&self.improver.graph, 0);
            self.best.score = score;
        }
        if score > self.last_gain.1 + LEAST_GAIN * self.problem.stake.max(score.abs()) {
            self.last_gain = (self.problem.budget.spent(), score);
        }
    }

    /// Evaluates a graph everywhere, and lowers its vectors by what error is left.
    fn prove(&mut self, mut graph: Graph, slack: f64) -> Scored {
        let (problem, accelerator) = (self.problem, &mut self.improver.accelerator);
        let residual = graph.evaluate(&problem.dynamics, accelerator, |residual, _| residual.too_high <= slack);
        graph.lower_by(residual.too_high, problem.model);
        Scored { score: problem.score(&graph), graph }
    }

    /// The current graph with a proof that it is worth `goal` at the start belief, if it is.
    fn reach(&mut self, goal: f64) -> Option<Graph> {
        let start = self.problem.model.start();
        let margin = Some(self.improver.graph.best(start).1 - goal).filter(|&margin| margin >= 0.0)?;
        let slack = (0.8 * margin).max(THINNEST_MARGIN * self.improver.price);
        Some(self.prove(self.improver.graph.clone(), slack).graph).filter(|graph| graph.best(start).1 >= goal)
    }

    fn finish(mut self, stopped: Stopped) -> Graph {
        let is_unhurried = stopped == Stopped::Converged && self.options.work.is_none();
        let slack = if is_unhurried { FINEST_SLACK * self.problem.stake } else { PROOF_SLACK * self.improver.price };
        let best = std::mem::replace(&mut self.best.graph, Graph::new(0, 0));
        let proven = self.prove(best, slack);
        // An unproven score can flatter, and then the last graph may be the better one after all.
        let is_rival = self.improver.score < self.best.score && self.improver.score > proven.score + slack;
        let last = (is_rival && !self.problem.budget.is_late()).then(|| self.prove(self.improver.graph.clone(), slack));
        let others = last.into_iter().chain(self.in_hand);
        others.fold(proven, |best, other| if other.score > best.score { other } else { best }).graph
    }
}

fn has_work(problem: &Problem, options: &Options) -> bool {
    options.work.is_none_or(|work| problem.budget.spent() < work - work / RESERVED_SHARE)
}

/// Keeps enough time before a deadline to finish a round and prove its graph.
struct Clock {
    deadline: Option<Instant>,
    began: Instant,
    /// How long the last round took, and the proof of the graph in hand.
    round: Duration,
    proof: Duration,
}

impl Clock {
    fn new(deadline: Option<Instant>) -> Self {
        Self { deadline, began: Instant::now(), round: Duration::ZERO, proof: Duration::ZERO }
    }

    fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() + self.round / 2 + self.proof * 3 / 2 < deadline)
    }

    /// Whether half the time is gone, or will be during the next round.
    fn is_half_gone(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() + self.began.elapsed() + 2 * self.round >= deadline)
    }
}
