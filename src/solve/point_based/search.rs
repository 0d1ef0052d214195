//! The loop of rounds: whose turn it is, when it stops, and the proof of what it returns.
//!
//! A round leaves the values only roughly settled. To *prove* a graph is to evaluate it in every state, and
//! lower its vectors by the error that is left, so that they are true lower bounds.

use std::time::Instant;

use super::Options;
use super::clock::Clock;
use super::effort::{Effort, Split};
use super::problem::Problem;
use super::round::Improver;
use super::shrink::shrink;
use super::upper_search::UpperSearch;
use crate::solve::budget::Budget;
use crate::solve::fixed_point::{Accelerator, Residual};
use crate::solve::{Graph, Stopped};

/// Gains below this share of the value do not count as progress.
const LEAST_GAIN: f64 = 1e-6;
/// The policy has stalled after as much work without a gain as led to the last gain, plus this many units.
const PATIENCE: u64 = 30_000;
/// That allowance also has this many times the work of setting up, which grows with the model.
const PATIENT_SETUPS: u64 = 100;
/// With a limit on work, the allowance is one part in this many of the limit instead.
const PATIENT_SHARE: u64 = 20;
/// One part in this many of a limit on work is left for revising and proving the last graph.
const RESERVED_SHARE: u64 = 5;
/// The error that a proof may leave, as a multiple of the price. Each halving takes a few more sweeps.
const PROOF_SLACK: f64 = 10.0;
/// The same, as a share of the reward scale, once a solve with no limit on work has converged or stalled.
const FINEST_SLACK: f64 = 1e-10;
/// A margin over a target below this multiple of the price takes longer to prove than to widen.
const THINNEST_MARGIN: f64 = 0.1;
/// Bounds have met when they differ by this share of the reward scale.
const OPTIMAL: f64 = 1e-7;
/// They have also met when they differ by this share of their size.
const SAME_DIGITS: f64 = 1e-7;
/// The error in the values by which the best blind policy is chosen, as a share of the reward scale.
const ANCHOR_ERROR: f64 = 1e-2;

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
    /// Whether it has since had the finest proof.
    is_verified: bool,
    /// A proven graph, in case the deadline cuts the last proof short.
    in_hand: Option<Scored>,
    /// The work and the score at the last gain that counted.
    last_gain: (u64, f64),
    patience: u64,
    /// The work that the policy has had, and the score that it brought.
    effort: Effort,
    upper_search: Option<UpperSearch<'a>>,
}

/// The best graph found, with vectors that are lower bounds, an upper bound, and why the search ended.
pub fn run(problem: &Problem, options: &Options) -> (Graph, f64, Stopped) {
    let mut search = Search::new(problem, options);
    loop {
        let upper = search.upper();
        crate::solve::report_status(|| format!("from {:.4} to {upper:.4}", problem.root(&search.best.graph).1));
        for (goal, stopped) in search.goals(upper) {
            if let Some(graph) = search.reach(goal, stopped) {
                return (shrink(problem, graph, goal, upper), upper, stopped);
            }
        }
        if search.verify_best() {
            continue;
        }
        match search.reason_to_stop() {
            Some(stopped) => {
                return (shrink(problem, search.finish(stopped), f64::NEG_INFINITY, upper), upper, stopped);
            }
            None => search.turn(),
        }
    }
}

impl<'a> Search<'a> {
    fn new(problem: &'a Problem, options: &'a Options) -> Self {
        let warm = options.warm_start.map(|policy| policy.graph()).filter(|graph| graph.suits(problem.model.spaces()));
        let graph = warm.cloned().unwrap_or_else(|| first_graph(problem));
        let improver = Improver::new(problem, graph, warm.is_some(), options.threads.max(1), options.seed);
        let (best, setup) = (Scored { graph: improver.graph.clone(), score: improver.score }, problem.budget.spent());
        let patience = options.work.map_or(PATIENCE + PATIENT_SETUPS * setup, |work| work / PATIENT_SHARE);
        let clock = Clock::new(options.deadline);
        let (last_gain, mut effort) = ((setup, best.score), Effort::default());
        effort.note(problem.budget.ticks(), best.score);
        let upper_search = options.searches_upper().then(|| UpperSearch::new(problem));
        Self {
            problem,
            options,
            improver,
            clock,
            last_gain,
            best,
            is_verified: false,
            in_hand: None,
            patience,
            effort,
            upper_search,
        }
    }

    fn upper(&self) -> f64 {
        self.upper_search.as_ref().map_or_else(|| self.problem.ceiling(), |upper| upper.bound.value())
    }

    /// The lower bounds that would end the search.
    fn goals(&self, upper: f64) -> impl Iterator<Item = (f64, Stopped)> + use<> {
        let met = (OPTIMAL * self.problem.scale).max(SAME_DIGITS * upper.abs());
        // A policy that is also for other beliefs is not done when it is optimal at the start.
        let met = (self.problem.coverage == 0.0 || self.is_stalled()).then_some(met);
        let precision =
            self.options.precision.map(|gap| (upper - gap + f64::EPSILON * (upper.abs() + gap), Stopped::Precision));
        let target = self.options.target.map(|target| (target, Stopped::Target));
        let met = met.filter(|&met| self.options.precision.is_none_or(|gap| gap > met));
        [target, met.map(|met| (upper - met, Stopped::Converged)), precision].into_iter().flatten()
    }

    /// Whether more work on the policy alone has stopped raising its value.
    fn is_stalled(&self) -> bool {
        self.improver.has_lowest_price() && Budget::units(self.effort.ticks()) > 2 * self.last_gain.0 + self.patience
    }

    /// Proves the best graph once either bound is stuck, and says whether it did. A score that is too high
    /// would keep better graphs out, and hide the gap from the upper bound's search.
    fn verify_best(&mut self) -> bool {
        let is_stuck = self.upper_search.as_ref().is_some_and(|upper| upper.is_exhausted() || self.is_stalled());
        if self.is_verified || !is_stuck || !self.may_go() {
            return false;
        }
        let proven = self.prove(self.best.graph.clone(), FINEST_SLACK * self.problem.scale);
        if !self.problem.budget.is_late() {
            self.last_gain.1 = self.last_gain.1.min(proven.score);
            self.replace_best(proven);
        }
        self.is_verified = true;
        true
    }

    fn replace_best(&mut self, best: Scored) {
        self.best = best;
        self.upper_search.iter_mut().for_each(|upper| upper.is_current = false);
    }

    fn may_go(&self) -> bool {
        has_work(self.problem, self.options) && self.clock.has_time()
    }

    fn reason_to_stop(&self) -> Option<Stopped> {
        if self.is_stalled() && self.upper_search.as_ref().is_none_or(UpperSearch::is_exhausted) {
            Some(Stopped::Stalled)
        } else if !has_work(self.problem, self.options) {
            Some(Stopped::WorkLimit)
        } else if !self.clock.has_time() {
            Some(Stopped::TimeLimit)
        } else {
            let is_full = self.improver.graph.room() == 0
                || self.is_stalled() && self.upper_search.as_ref().is_some_and(|upper| upper.bound.is_full());
            is_full.then_some(Stopped::MemoryLimit)
        }
    }

    fn turn(&mut self) {
        let split =
            if self.options.precision.is_some() || self.is_stalled() { Split::EVEN } else { Split::POLICY_FIRST };
        let is_due = |upper: &UpperSearch| upper.can_work() && split.favours_upper(&self.effort, &upper.effort);
        if self.in_hand.is_none() && self.clock.is_half_gone() {
            let began = Instant::now();
            self.in_hand = Some(self.prove(self.best.graph.clone(), PROOF_SLACK * self.improver.price));
            self.clock.proof = began.elapsed();
        } else if self.upper_search.as_ref().is_some_and(is_due) {
            self.tighten();
        } else {
            self.improve();
        }
    }

    /// A round for the policy.
    fn improve(&mut self) {
        let (budget, began, ticks) = (self.problem.budget, Instant::now(), self.problem.budget.ticks());
        let suggestions =
            self.upper_search.as_mut().map(|upper| upper.suggestions(&self.best.graph, self.improver.price));
        self.improver
            .round(suggestions.unwrap_or_default(), || has_work(self.problem, self.options) && self.clock.has_time());
        self.clock.round = began.elapsed();
        let score = self.improver.score;
        if score > self.best.score && !budget.is_late() {
            self.best.graph.clear();
            self.best.graph.append(&self.improver.graph, 0);
            (self.best.score, self.is_verified) = (score, false);
            self.upper_search.iter_mut().for_each(|upper| upper.is_current = false);
        }
        self.effort.note(budget.ticks() - ticks, self.best.score);
        if score > self.last_gain.1 + LEAST_GAIN * self.problem.scale.max(score.abs()) {
            self.last_gain = (Budget::units(self.effort.ticks()), score);
        }
    }

    /// A turn for the upper bound, which ends early if it brings a goal within reach.
    fn tighten(&mut self) {
        let (upper, lower) = (self.upper(), self.problem.root(&self.best.graph).1);
        let nearest =
            self.goals(upper).map(|goal| goal.0 - lower).filter(|&short| short > 0.0).fold(f64::MAX, f64::min);
        let may_go = || has_work(self.problem, self.options) && self.clock.has_time();
        self.upper_search.iter_mut().for_each(|search| search.turn(&self.best.graph, upper - nearest, may_go));
    }

    /// Evaluates a graph everywhere, and lowers its vectors by what error is left.
    fn prove(&mut self, mut graph: Graph, slack: f64) -> Scored {
        let (problem, accelerator) = (self.problem, &mut self.improver.accelerator);
        // Values that are too low do no harm, but the finest proof leaves none of those either.
        let error = |left: Residual| if slack <= FINEST_SLACK * problem.scale { left.size() } else { left.too_high };
        let residual = graph.evaluate(&problem.dynamics, accelerator, |left, _| error(left) <= slack);
        graph.lower_by(residual.too_high, problem.model);
        Scored { score: problem.score(&graph), graph }
    }

    /// A graph with a proof that it is worth `goal` at the start belief, if one is.
    fn reach(&mut self, goal: f64, stopped: Stopped) -> Option<Graph> {
        // The upper bound has been closing in on the best graph, if that is what it last saw.
        let is_best = self.upper_search.as_ref().is_some_and(|upper| upper.is_current);
        let graph = if is_best { &self.best.graph } else { &self.improver.graph };
        let margin = Some(self.problem.root(graph).1 - goal).filter(|&margin| margin >= 0.0)?;
        let slack = (0.8 * margin).max(THINNEST_MARGIN * self.improver.price);
        let proven = self.prove(graph.clone(), self.unhurried(stopped).unwrap_or(slack));
        if self.problem.root(&proven.graph).1 >= goal {
            return Some(proven.graph);
        }
        if is_best {
            self.replace_best(proven);
        }
        None
    }

    /// The slack of the last proof, if nothing limits the work that it may take.
    fn unhurried(&self, stopped: Stopped) -> Option<f64> {
        let is_done = matches!(stopped, Stopped::Converged | Stopped::Stalled);
        (is_done && self.options.work.is_none()).then_some(FINEST_SLACK * self.problem.scale)
    }

    fn finish(mut self, stopped: Stopped) -> Graph {
        let slack = self.unhurried(stopped).unwrap_or(PROOF_SLACK * self.improver.price);
        let best = std::mem::replace(&mut self.best.graph, self.improver.graph.emptied());
        let proven = self.prove(best, slack);
        // An unproven score can be too high, and then the last graph may be the better one after all.
        let is_rival = self.improver.score < self.best.score && self.improver.score > proven.score + slack;
        let last = (is_rival && !self.problem.budget.is_late()).then(|| self.prove(self.improver.graph.clone(), slack));
        let others = last.into_iter().chain(self.in_hand);
        others.fold(proven, |best, other| if other.score > best.score { other } else { best }).graph
    }
}

/// The blind policies. With blocks, only the best of them, whose nodes are the anchors.
fn first_graph(problem: &Problem) -> Graph {
    let (dynamics, mut best) = (&problem.dynamics, None::<Graph>);
    if problem.anchors() == 0 {
        return Graph::blind(dynamics);
    }
    let mut accelerator = Accelerator::new(problem.model.discount(), 1, problem.budget);
    for action in problem.model.spaces().actions.iter() {
        let mut graph = Graph::repeating(dynamics, [action]);
        graph.evaluate(dynamics, &mut accelerator, |residual, _| residual.size() < ANCHOR_ERROR * problem.scale);
        best = best.filter(|best| problem.root(best).1 >= problem.root(&graph).1).or(Some(graph));
    }
    best.expect("there is an action")
}

fn has_work(problem: &Problem, options: &Options) -> bool {
    options.work.is_none_or(|work| problem.budget.spent() < work - work / RESERVED_SHARE)
}
