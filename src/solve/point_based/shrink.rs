//! Makes a large policy smaller to store, at a loss that its bound allows for.

use super::problem::Problem;
use crate::solve::Graph;

/// A graph with fewer values than this is left as it is.
const LARGE: usize = 100_000;
/// Rounding may cost this share of the gap between the bounds.
const GAP_SHARE: f64 = 1e-3;
/// It may also cost no more than this share of the reward scale.
const SCALE_SHARE: f64 = 1e-4;

/// Drops the nodes that the start never leads to, unless other beliefs matter too, and rounds the values
/// to a few decimals. The value at the start stays at least `goal`.
pub fn shrink(problem: &Problem, mut graph: Graph, goal: f64, upper: f64) -> Graph {
    if graph.vectors().len() < LARGE {
        return graph;
    }
    let (root, lower) = problem.root(&graph);
    if problem.coverage == 0.0 {
        graph = graph.reached_from((0..problem.anchors()).chain([root]));
    }
    let loss = (GAP_SHARE * (upper - lower)).min(SCALE_SHARE * problem.scale).min((lower - goal) / 2.0);
    let decimals = (-(loss * (1.0 - problem.model.discount())).log10()).ceil();
    if decimals <= f64::from(f64::DIGITS) {
        graph.round(decimals.max(0.0) as i32, problem.model.discount());
    }
    graph
}
