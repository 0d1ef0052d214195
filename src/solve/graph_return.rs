//! What a policy graph earns, from its equations rather than by simulation.

use super::budget::Budget;
use super::dynamics::Dynamics;
use super::fixed_point::Accelerator;
use super::{Graph, Return};
use crate::pomdp::Model;

/// The return of following an endless graph from its best node, by solving its equations. The error
/// is a limit rather than a standard error. The graph's vectors are only a first guess.
pub fn graph_return(model: &Model, graph: Graph) -> Return {
    graph_start(model, graph).1
}

/// That best node, and its return.
pub fn graph_start(model: &Model, mut graph: Graph) -> (usize, Return) {
    let (budget, tolerance) = (Budget::default(), 1e-10 * model.reward_scale());
    let accelerator = &mut Accelerator::new(model.discount(), 1, &budget);
    let residual = graph.evaluate(&graph.dynamics(model), accelerator, |residual, _| residual.size() <= tolerance);
    let (node, mean) = graph.best(model.start());
    (node, Return { mean, error: residual.size() })
}

/// The number of steps from each node of a finite horizon's graph to its end. `None` if there is a loop.
pub fn steps_left(graph: &Graph) -> Option<Vec<usize>> {
    let (mut sources, mut unsettled) = (vec![Vec::new(); graph.nodes()], vec![0; graph.nodes()]);
    for (node, unsettled) in unsettled.iter_mut().enumerate() {
        for &link in graph.links(node).iter().filter(|&&link| link != Graph::END) {
            sources[link as usize].push(node);
            *unsettled += 1;
        }
    }
    let mut steps = vec![1; graph.nodes()];
    let mut settled: Vec<usize> = (0..graph.nodes()).filter(|&node| unsettled[node] == 0).collect();
    while let Some(node) = settled.pop() {
        for &source in &sources[node] {
            steps[source] = steps[source].max(steps[node] + 1);
            unsettled[source] -= 1;
            settled.extend((unsettled[source] == 0).then_some(source));
        }
    }
    unsettled.iter().all(|&links| links == 0).then_some(steps)
}

/// The return of a finite horizon's graph from the best of its nodes with `horizon` of their [`steps_left`].
pub fn staged_return(model: &Model, graph: &Graph, steps_left: &[usize], horizon: usize) -> f64 {
    let (dynamics, states) = (Dynamics::new(model), graph.states());
    let mut order: Vec<usize> = (0..graph.nodes()).collect();
    order.sort_by_key(|&node| steps_left[node]);
    let (mut vectors, nothing, mut scratch) = (vec![Vec::new(); graph.nodes()], vec![0.0; states], vec![0.0; states]);
    for &node in &order {
        let (mut vector, links) = (vec![0.0; states], graph.links(node));
        let successor = |observation: u32| &vectors.get(links[observation as usize] as usize).unwrap_or(&nothing)[..];
        graph.step(&dynamics, node).back_up(successor, &mut scratch, &mut vector);
        vectors[node] = vector;
    }
    let firsts = order.into_iter().filter(|&node| steps_left[node] == horizon);
    firsts.map(|node| model.start().dot(&vectors[node])).fold(f64::NEG_INFINITY, f64::max)
}
