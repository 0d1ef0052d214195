//! Drops nodes, chooses every link anew, and takes back the changes that turn out to hurt.
//!
//! A link that looks better for one step can close a loop that never leaves. But the gain of a new
//! graph over the old is exactly Σ x′(link) · (α_new − α_old), with the *new* graph's occupancy x′
//! and the *old* vectors. So tracing the new graph shows which links are to blame.

use super::backup::{Branch, Planner};
use super::fallback::Fallbacks;
use super::grow::TRAJECTORY_WEIGHT;
use super::occupancy::{Occupancy, Tracer};
use super::problem::{Point, Problem};
use crate::solve::envelope::Envelopes;
use crate::solve::{Graph, parallel};

/// A node stays if it is worth this share of the price. Below 1, so that nodes do not come and go.
const KEEP: f64 = 0.2;
/// Times that links are taken back. Each takes a trace, and may uncover the next bad loop.
const MOST_PASSES: usize = 8;
/// A link that loses this share of the price is harmful.
const HARM: f64 = 0.1;
/// Harmful links stay if together they lose less than this share of what the others gain.
const BEARABLE_LOSS: f64 = 0.1;
/// A *spare* is a node that the policy does not visit. At least this many are kept.
const FEWEST_SPARES: f64 = 10.0;
/// So are this many for each visited node. Each costs as much to evaluate as a useful one.
const SPARES_PER_NODE: f64 = 0.35;
/// The share of a spare's weight that is left after each round.
const FADING: f64 = 0.5;
/// Visits below this share of a node's earlier weight do not move its point.
const NEARLY_LEFT: f64 = 0.01;

/// A grown graph under revision. Its vectors stay as they were.
pub struct Revision<'a, 'r> {
    pub problem: &'a Problem<'a>,
    pub graph: &'r mut Graph,
    /// Where each node is meant to be good.
    pub points: Vec<Option<Point>>,
    /// Shows the nodes that are to stay.
    pub envelopes: &'r mut Envelopes,
    pub planners: Vec<&'r mut Planner<'a>>,
    pub fallbacks: &'r mut Fallbacks,
    pub price: f64,
    /// Spares to keep beyond the usual number.
    pub extra_spares: f64,
}

impl Revision<'_, '_> {
    /// Hides each node that others can stand in for at less than its price, the lightest first.
    /// Nodes from `first_new` on have had no chance to attract visits, and go last.
    /// Returns all nodes, those that would be missed most first.
    fn cull(&mut self, first_new: usize) -> Vec<usize> {
        let weight = |node: usize| self.points[node].as_ref().map_or(0.0, |point| point.weight);
        let mut order: Vec<usize> = (0..self.graph.nodes()).collect();
        order[..first_new].sort_by(|&a, &b| weight(a).total_cmp(&weight(b)));
        let mut losses = vec![f64::NEG_INFINITY; order.len()];
        for &node in order.iter().filter(|&&node| node >= self.problem.anchors()) {
            self.envelopes.show(node, false);
            let Some(Point { block, belief, weight }) = &self.points[node] else { continue };
            let value = |node| belief.dot(self.graph.vector(node));
            let loss = self
                .envelopes
                .best(*block, belief)
                .map_or(f64::INFINITY, |other| weight * (value(node) - value(other)));
            losses[node] = loss;
            self.envelopes.show(node, loss > KEEP * self.price);
            self.problem
                .budget
                .spend(60 + 4 * belief.entries().len() + self.envelopes.of(*block).ticks(1, belief.entries().len()));
        }
        order.sort_by(|&a, &b| losses[b].total_cmp(&losses[a]));
        order
    }

    /// Fills `next`, successors first, with the old vectors as a first guess of its values.
    pub fn run(mut self, first_new: usize, tracer: &mut Tracer, next: &mut Graph) -> Occupancy {
        let ranking = self.cull(first_new);
        let sources = self.problem.sources(self.graph, |node| self.envelopes.shows(node));
        let root = sources[0].node;
        self.problem.budget.spend(self.fallbacks.choose(self.envelopes, root));
        let old = self.graph.all_links().to_vec();
        let order = successors_first(&self.propose(), self.problem.anchors(), root, &ranking);
        let mut occupancy = tracer.trace(self.graph, &order, &sources, self.price);
        for _ in 0..MOST_PASSES {
            if self.problem.budget.is_late() || !self.take_back(&old, &occupancy) {
                break;
            }
            occupancy = tracer.trace(self.graph, &order, &sources, self.price);
        }
        self.compact(order, root, occupancy, next)
    }

    /// Runs `job` for each node, with the nodes dealt out among the threads.
    fn for_each_node<R: Send>(
        &mut self,
        job: impl Fn(&mut Planner, &Graph, &Envelopes, &[Option<Point>], usize) -> R + Sync,
    ) -> Vec<R> {
        let (nodes, threads) = (self.graph.nodes(), self.planners.len());
        let shares = parallel::map(self.planners.iter_mut().enumerate(), |(first, planner)| {
            let one = |node| job(planner, self.graph, self.envelopes, &self.points, node);
            let results: Vec<R> = (first..nodes).step_by(threads).map(one).collect();
            planner.pay();
            results
        });
        let mut shares: Vec<_> = shares.into_iter().map(Vec::into_iter).collect();
        (0..nodes).filter_map(|node| shares[node % threads].next()).collect()
    }

    /// Points every link at the best shown node. Returns each node's branches, the likeliest first.
    fn propose(&mut self) -> Vec<Vec<Branch>> {
        let (problem, price) = (self.problem, self.price);
        let all = self.for_each_node(|planner, graph, envelopes, points, node| {
            let Some(point) = points[node].as_ref().filter(|_| node >= problem.anchors() && !problem.budget.is_late())
            else {
                return Vec::new();
            };
            let cutoff = problem.cutoff(price, point.weight);
            let mut branches = planner.branches(envelopes, graph.step(&problem.dynamics, node), &point.belief, cutoff);
            branches.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            branches
        });
        for (node, branches) in all.iter().enumerate() {
            let fallbacks = self.fallbacks.of(self.graph.block(node), self.graph.action(node));
            let links = self.graph.links_mut(node);
            for (link, &fallback) in
                links.iter_mut().zip(fallbacks).filter(|(link, _)| !self.envelopes.shows(**link as usize))
            {
                *link = fallback;
            }
            branches.iter().for_each(|branch| links[branch.link as usize] = branch.node);
        }
        problem.budget.spend(100 * all.len() + 30 * self.graph.all_links().len());
        all
    }

    /// Restores the old links that would do better, unless their loss is small beside the gain.
    fn take_back(&mut self, old: &[u32], occupancy: &Occupancy) -> bool {
        let changes = self.for_each_node(|planner, graph, _, _, node| {
            let old = &old[graph.link_span(node)];
            let point = occupancy.points[node].as_ref().filter(|_| old != graph.links(node));
            point.map(|point| planner.changes(graph, node, old, point)).unwrap_or_default()
        });
        let changes =
            changes.iter().enumerate().flat_map(|(node, links)| links.iter().map(move |&(z, by)| (node, z, by)));
        let (harmful, others): (Vec<_>, Vec<_>) = changes.partition(|change| change.2 < -HARM * self.price);
        let total = |changes: &[(usize, usize, f64)]| changes.iter().map(|change| change.2).sum::<f64>();
        if -total(&harmful) <= BEARABLE_LOSS * total(&others).max(0.0) {
            return false;
        }
        for (node, branch, _) in harmful {
            self.graph.links_mut(node)[branch] = old[self.graph.link_span(node)][branch];
        }
        true
    }

    /// Keeps the nodes that are visited and the first few spares, in the given order.
    fn compact(mut self, mut order: Vec<usize>, root: usize, mut occupancy: Occupancy, next: &mut Graph) -> Occupancy {
        let mut place = vec![None; order.len()];
        let mut spares =
            FEWEST_SPARES + self.extra_spares + SPARES_PER_NODE * occupancy.points.iter().flatten().count() as f64;
        order.retain(|&node| {
            if node < self.problem.anchors() {
                return true;
            }
            let is_spare = occupancy.points[node].is_none() && self.envelopes.shows(node) && spares >= 1.0;
            spares -= f64::from(is_spare);
            self.envelopes.show(node, is_spare || occupancy.points[node].is_some() || node == root);
            self.envelopes.shows(node)
        });
        order.iter().zip(0..).for_each(|(&node, at)| place[node] = Some(at));
        self.problem.budget.spend(self.fallbacks.choose(self.envelopes, root));
        let (mut points, mut flows) = (Vec::new(), Vec::new());
        next.clear();
        for &node in &order {
            let choices =
                self.graph.links(node).iter().zip(self.fallbacks.of(self.graph.block(node), self.graph.action(node)));
            let kept =
                |(&link, &fallback): (&u32, &u32)| place[link as usize].or(place[fallback as usize]).unwrap_or(0);
            let links: Vec<u32> = choices.map(kept).collect();
            next.push_in(self.graph.block(node), self.graph.action(node), &links, self.graph.vector(node));
            flows.extend(&occupancy.flows[self.graph.link_span(node)]);
            points.push(heavier(occupancy.points[node].take(), self.points[node].take()));
        }
        self.problem.budget.spend(200 * order.len() + next.vectors().len() + 10 * flows.len());
        Occupancy { points, flows }
    }
}

/// A node that the policy has (nearly) left keeps its old point for a while, as a spare: it may be
/// one half of a better plan whose other half is yet to be found.
fn heavier(visited: Option<Point>, earlier: Option<Point>) -> Option<Point> {
    let fade = |point: Point| Point { weight: FADING * point.weight.min(TRAJECTORY_WEIGHT), ..point };
    match (visited, earlier.map(fade)) {
        (Some(visited), Some(spare)) if spare.weight * NEARLY_LEFT > visited.weight => Some(spare),
        (visited, spare) => visited.or(spare),
    }
}

/// The anchors, and then the other nodes in depth-first postorder from the root and then from each of `ranking`.
fn successors_first(branches: &[Vec<Branch>], anchors: usize, root: usize, ranking: &[usize]) -> Vec<usize> {
    let mut unseen: Vec<_> = branches.iter().map(|branches| Some(branches.iter())).collect();
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for first in (0..anchors).chain([root]).chain(ranking.iter().copied()) {
        path.extend(unseen[first].take().map(|branches| (first, branches)));
        while let Some((node, branches)) = path.last_mut() {
            match branches.next().map(|branch| branch.node as usize) {
                Some(next) => path.extend(unseen[next].take().map(|branches| (next, branches))),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}
