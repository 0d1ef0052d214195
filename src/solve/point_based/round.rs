//! One round of changes to an evaluated graph: add nodes, drop nodes, and choose all links anew.

use super::backup::{Fallbacks, Plan, Planner};
use super::occupancy::Point;
use super::{Problem, knob};
use crate::pomdp::Belief;
use crate::solve::Graph;
use crate::solve::envelope::Envelope;
use crate::solve::simd::vectorized;

pub struct Round<'a> {
    pub problem: &'a Problem<'a>,
    pub graph: Graph,
    pub envelope: &'a mut Envelope,
    /// Where each node is meant to be good.
    pub points: Vec<Option<Point>>,
    /// The least gain in the policy's value that is worth a node.
    pub price: f64,
    pub fallbacks: Fallbacks,
    pub planner: Planner<'a>,
    pub scratch: Vec<f64>,
}

impl Round<'_> {
    /// The value of the best shown node.
    pub fn value(&self, belief: &Belief) -> f64 {
        let entries = belief.entries().len();
        self.problem.budget.spend(30 + 2 * entries + self.envelope.ticks(1, entries));
        self.envelope.best(belief).map_or(f64::NEG_INFINITY, |node| belief.dot(self.graph.vector(node)))
    }

    /// Backs up at a point, and adds the result as a node if it gains its price.
    pub fn offer(&mut self, point: Point) -> bool {
        let floor = self.value(&point.belief) + self.price / point.weight;
        let cutoff = self.problem.cutoff(self.price, point.weight);
        let Some(plan) = self.planner.best_plan(self.envelope, &point.belief, floor, cutoff) else {
            return false;
        };
        let links = self.fallbacks.links(&plan);
        let mut vector = vec![0.0; self.graph.states()];
        let successor = |observation: u32| self.graph.vector(links[observation as usize] as usize);
        vectorized(
            #[inline(always)]
            || self.problem.dynamics.back_up(plan.action, successor, &mut self.scratch, &mut vector),
        );
        self.problem.budget.spend(self.problem.dynamics.ticks(plan.action) + 3 * vector.len());
        let gains = point.belief.dot(&vector) > floor;
        if gains {
            self.envelope.push(&vector);
            self.graph.push(plan.action, &links, &vector);
            self.points.push(Some(point));
        }
        gains
    }

    /// Hides each node that others can stand in for at less than its price, the lightest first.
    /// Nodes from `first_new` on have had no chance to attract visits, and go last.
    pub fn cull(&mut self, first_new: usize) {
        let weight = |node: usize| self.points[node].as_ref().map_or(0.0, |point| point.weight);
        let mut order: Vec<usize> = (0..self.graph.nodes()).collect();
        order[..first_new].sort_by(|&a, &b| weight(a).total_cmp(&weight(b)));
        for node in order {
            self.envelope.show(node, false);
            let loss =
                |point: &Point| point.weight * (point.belief.dot(self.graph.vector(node)) - self.value(&point.belief));
            if self.points[node].as_ref().is_some_and(|point| loss(point) > knob!("KEEP", 0.3) * self.price) {
                self.envelope.show(node, true);
            } else {
                self.points[node] = None;
            }
        }
    }

    /// Plans again at each node that is left. Returns them as a graph, successors first, with
    /// their old vectors as a first guess.
    pub fn relink(mut self, first_new: usize) -> (Graph, Vec<Option<Point>>) {
        let root = self.envelope.best(self.problem.model.start()).unwrap_or(0);
        let fallbacks = Fallbacks::new(self.problem, self.envelope, root);
        let mut replan = |(node, point): (usize, &Option<Point>)| {
            let point = point.as_ref()?;
            let cutoff = self.problem.cutoff(self.price, point.weight);
            let mut plan = self.planner.plan(self.envelope, &point.belief, self.graph.action(node), cutoff);
            if node < first_new && knob!("FULL", 0.0) > 0.0 {
                let floor = plan.value + 0.01 * self.price / point.weight;
                plan = self.planner.best_plan(self.envelope, &point.belief, floor, cutoff).unwrap_or(plan);
            }
            plan.branches.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            Some(plan)
        };
        let plans: Vec<Option<Plan>> = self.points.iter().enumerate().map(&mut replan).collect();
        let order = successors_first(&plans, root);
        let mut place = vec![0; plans.len()];
        order.iter().zip(0..).for_each(|(&(node, _), at)| place[node] = at);
        let mut graph = Graph::new(self.graph.states(), self.graph.fan_out());
        for &(node, plan) in &order {
            let links: Vec<u32> = fallbacks.links(plan).into_iter().map(|next| place[next as usize]).collect();
            graph.push(plan.action, &links, self.graph.vector(node));
        }
        self.problem.budget.spend(order.len() * (300 + graph.states() + 10 * graph.fan_out()));
        (graph, order.iter().map(|&(node, _)| self.points[node].take()).collect())
    }
}

/// The planned nodes in depth-first postorder from the root, by their likeliest branches first.
fn successors_first(plans: &[Option<Plan>], root: usize) -> Vec<(usize, &Plan)> {
    let mut unseen: Vec<Option<&Plan>> = plans.iter().map(Option::as_ref).collect();
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for first in std::iter::once(root).chain(0..plans.len()) {
        path.extend(unseen[first].take().map(|plan| (first, plan, plan.branches.iter())));
        while let Some((node, plan, branches)) = path.last_mut() {
            match branches.next().map(|branch| branch.node as usize) {
                Some(next) => path.extend(unseen[next].take().map(|plan| (next, plan, plan.branches.iter()))),
                None => {
                    order.push((*node, *plan));
                    path.pop();
                }
            }
        }
    }
    order
}
