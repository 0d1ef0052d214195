//! The part of a policy graph that a run from the start belief can use, and what it earns.

use std::collections::VecDeque;

use super::budget::Budget;
use super::dynamics::Dynamics;
use super::fixed_point::Accelerator;
use super::{Graph, Return};
use crate::pomdp::{Element, Model, Observation, State};

/// A node that can be reached, and the observations that can follow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub node: usize,
    pub observations: Vec<Observation>,
}

/// The nodes reachable from `first` at the start belief, the nearest first.
pub fn routes(model: &Model, graph: &Graph, first: usize) -> Vec<Route> {
    let (spaces, states) = (model.spaces(), graph.states());
    let (mut reached, mut used) = (vec![false; graph.nodes() * states], vec![false; graph.nodes() * graph.fan_out()]);
    let (mut order, mut is_listed) = (Vec::new(), vec![false; graph.nodes()]);
    let mut queue: VecDeque<_> = model.start().entries().iter().map(|entry| (first, entry.0)).collect();
    while let Some((node, state)) = queue.pop_front() {
        if !std::mem::replace(&mut is_listed[node], true) {
            order.push(node);
        }
        let action = graph.action(node);
        for (next, _) in model.transitions().row(spaces.row(action, state)).filter(|cell| cell.1 > 0.0) {
            for (observation, _) in
                model.observations().row(spaces.row(action, State(next))).filter(|cell| cell.1 > 0.0)
            {
                let link = graph.links(node)[observation as usize];
                if link != Graph::END {
                    used[node * graph.fan_out() + observation as usize] = true;
                    if !std::mem::replace(&mut reached[link as usize * states + next as usize], true) {
                        queue.push_back((link as usize, State(next)));
                    }
                }
            }
        }
    }
    let follows =
        |node: usize| spaces.observations.iter().filter(|z| used[node * graph.fan_out() + z.index()]).collect();
    order.into_iter().map(|node| Route { node, observations: follows(node) }).collect()
}

/// The return of following an endless graph from its best node, by solving its equations. The error
/// is a limit rather than a standard error. The graph's vectors are only a first guess.
pub fn graph_return(model: &Model, mut graph: Graph) -> Return {
    let (budget, tolerance) = (Budget::default(), 1e-10 * model.stake());
    let accelerator = &mut Accelerator::new(model.discount(), 1, &budget);
    let residual = graph.evaluate(&Dynamics::new(model), accelerator, |residual, _| residual.size() <= tolerance);
    Return { mean: graph.best(model.start()).1, error: residual.size() }
}
