//! The loop of rounds, and when it stops.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::backup::{Fallbacks, Planner};
use super::grow::Leader;
use super::occupancy::{Occupancy, Point};
use super::round::Round;
use super::{Options, Problem, knob};
use crate::pomdp::{Belief, Element, State};
use crate::solve::envelope::Envelope;
use crate::solve::fixed_point::Accelerator;
use crate::solve::{Graph, Stopped};

/// A graph whose vectors exceed its true values by at most `slack`.
#[derive(Clone)]
struct Valued {
    graph: Graph,
    slack: f64,
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    options: &'a Options<'a>,
    rng: ChaCha8Rng,
    accelerator: Accelerator,
    occupancy: Occupancy,
    envelope: Envelope,
    points: Vec<Option<Point>>,
    price: f64,
    trajectories: usize,
    /// Work owed to exploration.
    credit: f64,
}

/// The best graph found, with vectors that are lower bounds, and why the search ended.
pub fn run(problem: &Problem, options: &Options) -> (Graph, Stopped) {
    let (model, budget) = (problem.model, &problem.budget);
    let spaces = model.spaces();
    let fits =
        |graph: &&Graph| (graph.states(), graph.fan_out()) == (spaces.states.count(), spaces.observations.count());
    let warm = options.warm_start.map(|policy| policy.graph()).filter(fits);
    let graph = warm.cloned().unwrap_or_else(|| Graph::blind(&problem.dynamics));
    let mut search = Search {
        problem,
        options,
        rng: ChaCha8Rng::seed_from_u64(options.seed),
        accelerator: Accelerator::default(),
        occupancy: Occupancy::default(),
        envelope: Envelope::new(graph.vector(0), graph.states(), 0),
        points: vec![None; graph.nodes()],
        price: 0.0,
        trajectories: 0,
        credit: 0.0,
    };
    let mut current = search.evaluate(graph, 1e-2 * problem.gap);
    let upper = problem.upper.best(model.start()).1;
    let scale = (upper - current.graph.best(model.start()).1).max(1e-3 * problem.gap);
    search.price = knob!("PRICE", 1e-3) * scale.min(knob!("PRICECAP", 10.0) * problem.gap)
        / if warm.is_some() { current.graph.nodes() as f64 } else { 1.0 };
    let least_price = 1e-9 * problem.gap;
    let (mut best, mut best_score) = (current.clone(), search.score(&current));
    let (mut last_gain, mut last_score) = (budget.spent(), best_score);
    let patience = options.work.map_or(50_000, |work| work / 20);
    let began = std::time::Instant::now();
    let stopped = loop {
        let value = current.graph.best(model.start()).1;
        if knob!("TRACE", 0.0) > 0.0 {
            eprintln!(
                "{:.2}ms work {} nodes {} value {value:.6} slack {:.1e} price {:.1e}",
                began.elapsed().as_secs_f64() * 1e3,
                budget.spent(),
                current.graph.nodes(),
                current.slack,
                search.price
            );
        }
        if let Some(target) = options.target.filter(|&target| value >= target) {
            if value - current.slack < target {
                current = search.evaluate(current.graph, 0.5 * (value - target));
            }
            if current.graph.best(model.start()).1 - current.slack >= target {
                current.graph.lower_by(current.slack);
                return (current.graph, Stopped::Target);
            }
        }
        if let Some(limit) = budget.reached() {
            break limit;
        }
        if search.price <= least_price && budget.spent() > 2 * last_gain + patience
            || options.coverage == 0.0 && upper - value + current.slack <= 100.0 * least_price
        {
            break Stopped::Converged;
        }
        current = search.round(current.graph);
        search.price = search.price.max(least_price);
        let score = search.score(&current);
        if score > best_score {
            (best, best_score) = (current.clone(), score);
        }
        if score > last_score + 1e-6 * problem.gap.max(score.abs()) {
            (last_gain, last_score) = (budget.spent(), score);
        }
    };
    if stopped == Stopped::Converged {
        best = search.evaluate(best.graph, 0.1 * least_price);
    }
    best.graph.lower_by(best.slack);
    (best.graph, stopped)
}

/// The best node in each state, and its value there.
fn best_by_state(graph: &Graph) -> Vec<(usize, f64)> {
    let mut best = vec![(0, f64::NEG_INFINITY); graph.states()];
    for node in 0..graph.nodes() {
        for (best, &value) in best.iter_mut().zip(graph.vector(node)) {
            if value > best.1 {
                *best = (node, value);
            }
        }
    }
    best
}

impl Search<'_> {
    fn evaluate(&mut self, mut graph: Graph, tolerance: f64) -> Valued {
        let residual = graph.evaluate(&self.problem.dynamics, &mut self.accelerator, tolerance, &self.problem.budget);
        Valued { graph, slack: residual.too_high }
    }

    /// What the search maximises.
    fn score(&self, valued: &Valued) -> f64 {
        let (graph, coverage) = (&valued.graph, self.options.coverage);
        let mut score = (1.0 - coverage) * graph.best(self.problem.model.start()).1 - valued.slack;
        if coverage > 0.0 {
            score += coverage * best_by_state(graph).iter().map(|best| best.1).sum::<f64>() / graph.states() as f64;
        }
        score
    }

    fn round(&mut self, graph: Graph) -> Valued {
        let (problem, price, coverage) = (self.problem, self.price, self.options.coverage);
        let (start, nodes, states) = (problem.model.start(), graph.nodes(), graph.states());
        let began = problem.budget.spent();
        let t0 = std::time::Instant::now();
        let (root, _) = graph.best(start);
        let corners = if coverage > 0.0 { best_by_state(&graph) } else { Vec::new() };
        let corner_weight = coverage / states as f64;
        let from_start = start.entries().iter().map(|&(state, p)| (root, state, (1.0 - coverage) * p));
        let from_corners = corners.iter().enumerate().map(|(state, best)| (best.0, State::new(state), corner_weight));
        self.occupancy.trace(problem, &graph, from_start.chain(from_corners));
        let mut points = std::mem::take(&mut self.points);
        for (node, point) in points.iter_mut().enumerate() {
            let spare = point
                .take()
                .map(|point| Point { weight: knob!("DECAY", 0.3) * point.weight.min(knob!("WEIGHT", 0.1)), ..point });
            let visited = self.occupancy.point(node, |weight| problem.cutoff(price, weight));
            *point = match (visited, spare) {
                (Some(visited), Some(spare)) if spare.weight * knob!("SPARE", 0.1) > visited.weight => Some(spare),
                (visited, spare) => visited.or(spare),
            };
        }
        self.envelope.refill(graph.vectors(), states, root);
        problem.budget.spend(4 * nodes * states);
        let t1 = t0.elapsed();
        let mut round = Round {
            fallbacks: Fallbacks::new(problem, &self.envelope, root),
            problem,
            graph,
            envelope: &mut self.envelope,
            points,
            price,
            planner: Planner::new(problem),
            scratch: vec![0.0; states],
        };
        let most = 8 + (knob!("MOST", 0.5) * nodes as f64) as usize;
        let tries = 16 + (knob!("TRIES", 2.0) * nodes as f64) as usize;
        let mut added = round.split_links(self.occupancy.flows(), tries, most, &mut self.rng);
        for _ in 0..corners.len().min(tries / 4) {
            let belief = Belief::certain(State::new(self.rng.random_range(0..states)));
            added += usize::from(round.offer(Point { belief, weight: corner_weight }));
        }
        let t2 = t0.elapsed();
        let exploring = problem.budget.spent();
        let mut found = 0;
        let mut count = 0;
        while (self.trajectories < 3 || ((problem.budget.spent() - exploring) as f64) < self.credit)
            && found < most
            && problem.budget.reached().is_none()
        {
            let leader = [Leader::Mdp, Leader::Policy, Leader::Qmdp][self.trajectories % 3];
            let from = match self.rng.random_bool(coverage) {
                true => Belief::certain(State::new(self.rng.random_range(0..states))),
                false => start.clone(),
            };
            found += round.explore(from, leader, &mut self.rng);
            self.trajectories += 1;
            count += 1;
        }
        let explored = (problem.budget.spent() - exploring) as f64;
        round.offer(Point { belief: start.clone(), weight: 1.0 });
        let t3 = t0.elapsed();
        round.cull(nodes);
        let (graph, points) = round.relink(nodes);
        self.points = points;
        let t4 = t0.elapsed();
        if ((added + found) as f64) < knob!("FEW", 0.3) * most as f64
            || graph.nodes() as f64 <= knob!("GROW", 1.1) * nodes as f64
        {
            self.price *= if added + found == 0 { 0.1 } else { knob!("FALL", 0.5) };
        }
        let valued = self.evaluate(graph, knob!("TOL", 30.0) * price);
        let others = (problem.budget.spent() - began) as f64 - explored;
        self.credit = (self.credit - explored).min(0.0) + knob!("SHARE", 0.3) * others + 1.0;
        if knob!("TRACE", 0.0) > 0.0 {
            eprint!(
                "occ {:?} split {:?} +{added} explore {:?} {count}+{found} relink {:?} eval {:?} | ",
                t1.as_micros(),
                (t2 - t1).as_micros(),
                (t3 - t2).as_micros(),
                (t4 - t3).as_micros(),
                (t0.elapsed() - t4).as_micros()
            );
        }
        valued
    }
}
