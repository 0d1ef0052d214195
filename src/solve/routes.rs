//! The part of a policy graph that a run from the start belief can use.

use std::collections::{BTreeSet, VecDeque};

use super::Graph;
use crate::pomdp::{Model, Observation, State};

/// A node that can be reached, and the observations that can follow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub node: usize,
    pub observations: Vec<Observation>,
}

/// The nodes reachable from `first` at the start belief, the nearest first.
pub fn routes(model: &Model, graph: &Graph, first: usize) -> Vec<Route> {
    let spaces = model.spaces();
    let (mut reached, mut used) = (vec![false; graph.vectors().len()], vec![BTreeSet::new(); graph.nodes()]);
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
                let link = Some(graph.successor(node, Observation(observation))).filter(|&link| link != Graph::END);
                let Some(link) = link.map(|link| link as usize) else { continue };
                used[node].insert(observation);
                if let Some(place) = graph.blocks().place(graph.block(link), State(next))
                    && !std::mem::replace(&mut reached[graph.span(link).start + place], true)
                {
                    queue.push_back((link, State(next)));
                }
            }
        }
    }
    let follows = |node: usize| used[node].iter().copied().map(Observation).collect();
    order.into_iter().map(|node| Route { node, observations: follows(node) }).collect()
}
