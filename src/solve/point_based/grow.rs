//! Finds new nodes: on the graph's busy links, and along trajectories that leave it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::backup::Planner;
use super::fallback::Fallbacks;
use super::occupancy::Occupancy;
use super::problem::{Point, Problem};
use crate::pomdp::{Action, Belief, Element, State};
use crate::solve::Graph;
use crate::solve::envelope::Envelopes;
use crate::solve::simd::vectorized;

/// Trajectories may add this many times as many nodes as links may. Most are dropped again.
const FINDS: usize = 4;
/// A trajectory's length in horizons 1 / (1 − γ). Longer ones find farther rewards, and cost more.
const HORIZONS: f64 = 1.3;
/// The most steps in a trajectory.
const MOST_STEPS: f64 = 80.0;
/// Each trajectory draws its chance of a random action up to this. Random actions find the ones that gather
/// information, which no heuristic takes on purpose.
const MOST_NOISE: f64 = 0.45;
/// Each trajectory draws its chance of changing heuristic at a step up to this.
const MOST_CHANGE: f64 = 0.7;
/// With blocks, the share of trajectories that set out from a node's point. What is learned near the
/// start then does not carry over to blocks that are farther than a trajectory goes.
const FROM_WITHIN: f64 = 0.4;
/// The weight of a trajectory's first point, which is a guess. Higher keeps smaller gains.
pub const TRAJECTORY_WEIGHT: f64 = 0.1;

/// What one thread keeps between rounds.
pub struct Worker<'a> {
    pub planner: Planner<'a>,
    pub envelopes: Envelopes,
    pub rng: ChaCha8Rng,
    /// Nodes found in this round. Their numbers follow the graph's own.
    pub added: Graph,
}

/// One thread's search for additions to an evaluated graph.
pub struct Growth<'a, 'w> {
    pub problem: &'a Problem<'a>,
    pub worker: &'w mut Worker<'a>,
    pub graph: &'w Graph,
    pub occupancy: &'w Occupancy,
    pub fallbacks: &'w Fallbacks,
    /// The least gain in the policy's value that is worth a node.
    pub price: f64,
    pub grown: Grown,
    /// Work done so far.
    pub ticks: usize,
}

/// What all threads together may do in a round. They take from it as they go, and so end together.
pub struct Quota {
    links: Vec<usize>,
    /// Nodes to add for links.
    nodes: usize,
    /// Known states to back up at.
    corners: usize,
    /// Ticks to spend on trajectories.
    exploring: f64,
    links_taken: AtomicUsize,
    corners_taken: AtomicUsize,
    ticks_taken: AtomicUsize,
    split_nodes: AtomicUsize,
    found_nodes: AtomicUsize,
}

impl Quota {
    pub fn new(links: Vec<usize>, nodes: usize, corners: usize, exploring: f64) -> Self {
        let (links_taken, corners_taken, ticks_taken, split_nodes, found_nodes) = Default::default();
        Self { links, nodes, corners, exploring, links_taken, corners_taken, ticks_taken, split_nodes, found_nodes }
    }

    fn next_link(&self) -> Option<usize> {
        let link = self.links.get(self.links_taken.fetch_add(1, Relaxed));
        link.copied().filter(|_| self.split_nodes.load(Relaxed) < self.nodes)
    }

    fn may_explore(&self) -> bool {
        (self.ticks_taken.load(Relaxed) as f64) < self.exploring && self.found_nodes.load(Relaxed) < FINDS * self.nodes
    }
}

/// What a search came to.
#[derive(Default)]
pub struct Grown {
    /// Where each added node was found.
    pub points: Vec<Point>,
    /// Ticks spent on trajectories, and what they added to the value of the start belief.
    pub exploring: usize,
    pub discovered: f64,
}

impl Grown {
    pub fn join(mut self, other: Self) -> Self {
        self.points.extend(other.points);
        Self { exploring: self.exploring + other.exploring, discovered: self.discovered.max(other.discovered), ..self }
    }
}

/// What chooses the actions of a trajectory.
#[derive(Clone, Copy)]
enum Heuristic {
    /// The best action if the true state were known, which finds far rewards.
    Mdp,
    Qmdp,
    Policy,
}

/// Up to `count` links, drawn by their flow, the likeliest draws first.
pub fn busy_links(flows: &[f64], least: f64, count: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
    let busy = flows.iter().enumerate().filter(|link| *link.1 > least);
    let mut links: Vec<(f64, usize)> = busy.map(|(link, flow)| (rng.random::<f64>() / flow, link)).collect();
    if links.len() > count {
        links.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
        links.truncate(count);
    }
    links.sort_by(|a, b| a.0.total_cmp(&b.0));
    links.into_iter().map(|link| link.1).collect()
}

impl Growth<'_, '_> {
    pub fn run(mut self, suggestions: &[Point], quota: &Quota, may_grow: impl Fn() -> bool) -> Grown {
        self.worker.added.clear();
        suggestions.iter().take_while(|_| may_grow()).for_each(|point| self.offer(point.clone()));
        while let Some(link) = quota.next_link().filter(|_| may_grow()) {
            let nodes = self.grown.points.len();
            self.split(link);
            quota.split_nodes.fetch_add(self.grown.points.len() - nodes, Relaxed);
        }
        while quota.corners_taken.fetch_add(1, Relaxed) < quota.corners && may_grow() {
            let belief = self.any_corner();
            self.offer(Point { block: 0, belief, weight: self.problem.coverage / self.graph.states() as f64 });
        }
        let start = &self.problem.start;
        self.offer(Point { weight: 1.0 - self.problem.coverage, ..start.clone() });
        let (value, before) = (self.best(start).1, self.ticks);
        while quota.may_explore() && may_grow() {
            let (nodes, ticks) = (self.grown.points.len(), self.ticks);
            self.explore();
            quota.found_nodes.fetch_add(self.grown.points.len() - nodes, Relaxed);
            quota.ticks_taken.fetch_add(self.ticks - ticks, Relaxed);
        }
        Grown { exploring: self.ticks - before, discovered: self.best(start).1 - value, ..self.grown }
    }

    fn node(&self, node: usize) -> (Action, &[f64]) {
        match node.checked_sub(self.graph.nodes()) {
            None => (self.graph.action(node), self.graph.vector(node)),
            Some(node) => (self.worker.added.action(node), self.worker.added.vector(node)),
        }
    }

    /// The policy's action and value at a point.
    fn best(&mut self, Point { block, belief, .. }: &Point) -> (Action, f64) {
        let (envelopes, entries) = (&self.worker.envelopes, belief.entries().len());
        self.worker.planner.ticks += 30 + 2 * entries + envelopes.of(*block).ticks(1, entries);
        let (action, vector) = self.node(envelopes.best(*block, belief).unwrap_or(envelopes.first(*block)));
        (action, belief.dot(vector))
    }

    /// Backs up at a point, and adds the result as a node if it gains its price.
    fn offer(&mut self, point: Point) {
        let floor = self.best(&point).1 + self.price / point.weight;
        let cutoff = self.problem.cutoff(self.price, point.weight);
        let plan = self.worker.planner.best_plan(&self.worker.envelopes, &point, floor, cutoff);
        if let Some((action, branches)) = plan.filter(|_| self.worker.added.nodes() < self.graph.room()) {
            let mut links = self.fallbacks.of(point.block, action).to_vec();
            branches.iter().for_each(|branch| links[branch.link as usize] = branch.node);
            // The successors were chosen approximately, but the vector is built exactly, so it is a true value.
            let step = self.problem.dynamics.step(point.block, action);
            let mut buffer = vec![0.0; step.rewards.len() + step.reach()];
            let (vector, scratch) = buffer.split_at_mut(step.rewards.len());
            let successor = |branch: u32| self.node(links[branch as usize] as usize).1;
            vectorized(
                #[inline(always)]
                || step.back_up(successor, scratch, vector),
            );
            self.worker.planner.ticks += step.ticks() + 4 * vector.len();
            if point.belief.dot(vector) > floor {
                self.worker.envelopes.push(point.block, vector);
                self.worker.added.push_in(point.block, action, &links, vector);
                self.grown.points.push(point);
            }
        }
        self.ticks += self.worker.planner.pay();
    }

    /// Offers a link a node of its own: its target's mean belief blurs it with other links.
    fn split(&mut self, link: usize) {
        let (occupancy, node) = (self.occupancy, self.graph.source(link));
        let (branch, weight) = ((link - self.graph.link_span(node).start) as u32, occupancy.flows[link]);
        let (step, cutoff) = (self.graph.step(&self.problem.dynamics, node), self.problem.cutoff(self.price, weight));
        let successor = |from: &Point| self.worker.planner.successor(step, &from.belief, branch, cutoff);
        if let Some(belief) = occupancy.points[node].as_ref().and_then(successor) {
            self.offer(Point { block: step.target(branch).block, belief, weight });
        }
    }

    /// A known state of a whole model, drawn evenly.
    fn any_corner(&mut self) -> Belief {
        Belief::certain(State::new(self.worker.rng.random_range(0..self.graph.states())))
    }

    /// Samples a trajectory, and backs up along it in reverse.
    fn explore(&mut self) {
        let mut path = self.trajectory();
        while let Some(point) = path.pop().filter(|_| self.problem.budget.reached().is_none()) {
            self.offer(point);
        }
    }

    fn trajectory(&mut self) -> Vec<Point> {
        const HEURISTICS: [Heuristic; 3] = [Heuristic::Mdp, Heuristic::Qmdp, Heuristic::Policy];
        let (model, spaces) = (self.problem.model, self.problem.model.spaces());
        let depth = (HORIZONS / (1.0 - model.discount())).clamp(4.0, MOST_STEPS) as usize;
        let (blocks, mut from) =
            (self.graph.blocks(), Point { weight: TRAJECTORY_WEIGHT, ..self.problem.start.clone() });
        if self.worker.rng.random_bool(self.problem.coverage) {
            from.belief = self.any_corner();
        } else if !blocks.is_whole() && self.worker.rng.random_bool(FROM_WITHIN) {
            let point = &self.occupancy.points[self.worker.rng.random_range(0..self.graph.nodes())];
            from = point.clone().map_or(from, |point| Point { weight: point.weight.min(TRAJECTORY_WEIGHT), ..point });
        }
        let rng = &mut self.worker.rng;
        let mut heuristic = HEURISTICS[rng.random_range(0..HEURISTICS.len())];
        let (noise, change) = (MOST_NOISE * rng.random::<f64>(), MOST_CHANGE * rng.random::<f64>().powi(2));
        let mut place = from.belief.draw(rng.random());
        let mut path = vec![from];
        while path.len() < depth {
            let point @ Point { block, belief, weight } = &path[path.len() - 1];
            let ((by_qmdp, upper), (by_policy, lower)) = (self.problem.upper.best(*block, belief), self.best(point));
            self.worker.planner.ticks += 200 + 2 * belief.entries().len() * spaces.actions.count();
            if weight * (upper - lower) < self.price {
                break;
            }
            let rng = &mut self.worker.rng;
            if rng.random_bool(change) {
                heuristic = HEURISTICS[rng.random_range(0..HEURISTICS.len())];
            }
            let action = match heuristic {
                _ if rng.random_bool(noise) => Action::new(rng.random_range(0..spaces.actions.count())),
                Heuristic::Mdp => self.problem.upper.best(*block, &Belief::certain(place)).0,
                Heuristic::Qmdp => by_qmdp,
                Heuristic::Policy => by_policy,
            };
            let (state, seen) = model.sample_outcome(blocks.state(*block, place.index()), action, rng);
            let (Some(branch), Some(home)) = (blocks.branch(*block, action, seen.0), blocks.home(state)) else {
                unreachable!("blocks hold all that follows them")
            };
            let (step, cutoff) = (self.problem.dynamics.step(*block, action), self.problem.cutoff(self.price, *weight));
            let Some(belief) = self.worker.planner.successor(step, belief, branch as u32, cutoff) else { break };
            place = State::new(home.1);
            path.push(Point { block: home.0, belief, weight: weight * model.discount() });
        }
        self.ticks += self.worker.planner.pay();
        path
    }
}
