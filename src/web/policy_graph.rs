//! A small policy as a graph.
//!
//! A solver's graph has many nodes that act alike, since a learned model is never quite symmetric. So nodes
//! that choose the same actions for the next few steps are merged, as in the minimisation of a Moore machine,
//! but with the refinement stopped as soon as the merged graph earns nearly what the policy does.

use std::collections::BTreeMap;

use maud::{Markup, html};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::heat::highest;
use super::text;
use crate::format::picture::Picture;
use crate::pomdp::{Model, Observation};
use crate::solve::{Graph, Return, Solution, graph_start};

/// A graph with more nodes cannot be read.
const MOST_NODES: usize = 12;
/// The share of the policy's return that merging may lose, or of one step's range of rewards if that is less.
const MOST_LOSS: f64 = 0.02;
/// The runs that show which links are taken, and the steps in each.
const RUNS: usize = 500;
const STEPS: usize = 100;

/// The discounted number of steps from a node, on an observation, to a node.
type Flows = BTreeMap<(usize, Observation, usize), f64>;

fn flows(model: &Model, graph: &Graph, first: usize) -> Flows {
    let (mut rng, mut flows) = (ChaCha8Rng::seed_from_u64(0), Flows::new());
    for _ in 0..RUNS {
        let (mut node, mut state, mut weight) = (first, model.start().draw(rng.random()), 1.0);
        for _ in 0..STEPS {
            let (next, observation, _) = model.sample(state, graph.action(node), &mut rng);
            let successor = graph.successor(node, observation) as usize;
            *flows.entry((node, observation, successor)).or_default() += weight;
            (node, state, weight) = (successor, next, weight * model.discount());
        }
    }
    flows
}

/// Names each node's class by its first member. Nodes with equal signatures are of one class.
fn classes<S: Ord>(graph: &Graph, signature: impl Fn(usize) -> S) -> Vec<usize> {
    let mut firsts = BTreeMap::new();
    (0..graph.nodes()).map(|node| *firsts.entry(signature(node)).or_insert(node)).collect()
}

/// Makes a graph with a node for each of the most visited classes. Each link leads where most of the class's simulated
/// steps went on that observation, or to the first node if none did.
fn merged(model: &Model, graph: &Graph, flows: &Flows, class: &[usize]) -> Graph {
    let (mut between, mut visits) = (Flows::new(), BTreeMap::new());
    for (&(from, observation, to), &weight) in flows {
        *between.entry((class[from], observation, class[to])).or_default() += weight;
        *visits.entry(class[from]).or_default() += weight;
    }
    let (kept, spaces) = (highest(visits, MOST_NODES), model.spaces());
    let mut merged = Graph::new(spaces.states.count(), spaces.observations.count());
    for &from in &kept {
        let link = |observation| {
            let flow = |&to| between.get(&(from, observation, to)).copied().unwrap_or_default();
            highest((0..).zip(kept.iter().map(flow)), 1)[0]
        };
        let links: Vec<u32> = spaces.observations.iter().map(link).collect();
        merged.push(graph.action(from), &links, &vec![0.0; spaces.states.count()]);
    }
    merged
}

/// A small graph that does about as well as the policy, with the node to begin at and its return.
fn simplified(model: &Model, solution: &Solution) -> Option<(Graph, usize, f64)> {
    let graph = solution.policy.graph();
    let flows = flows(model, graph, solution.policy.node(model.start()));
    let least = solution.lower - MOST_LOSS * solution.lower.abs().min(model.reward_scale());
    let mut class = classes(graph, |node| graph.action(node));
    for _ in 0..MOST_NODES {
        let small = merged(model, graph, &flows, &class);
        let (first, Return { mean: earned, .. }) = graph_start(model, small.clone());
        if earned >= least {
            return Some((small, first, earned));
        }
        let observations = &model.spaces().observations;
        let successors =
            |node| observations.iter().map(|seen| class[graph.successor(node, seen) as usize]).collect::<Vec<_>>();
        let finer = classes(graph, |node| (class[node], successors(node)));
        if finer == class {
            break;
        }
        class = finer;
    }
    None
}

pub fn draw(model: &Model, solution: &Solution) -> Markup {
    html! {
        section.card {
            h2 { "The policy as a graph" }
            @if let Some((graph, first, earned)) = simplified(model, solution) {
                p.muted {
                    "Begin at the shaded box. Take its action, and follow the arrow of what is observed. "
                    "Nodes that act alike are merged, and the graph as drawn has a return of " (text::number(earned)) "."
                }
                .scroll { img.graph src=(image(&Picture::new(model, &graph, first))) alt="A policy graph"; }
            } @else {
                p.muted { "With " (text::count(solution.policy.len())) " nodes, it is too large to draw." }
            }
        }
    }
}

/// A `data:` address. As an image, the picture keeps its own styles apart from the page's.
fn image(picture: &Picture) -> String {
    let mut svg = Vec::new();
    picture.write_svg(&mut svg).expect("writing to memory cannot fail");
    let encoded = percent_encoding::percent_encode(&svg, percent_encoding::NON_ALPHANUMERIC);
    format!("data:image/svg+xml,{encoded}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solve::point_based::{Options, solve};
    use crate::{format, learn};

    #[test]
    fn a_lopsided_tiger_has_the_classic_five_nodes() {
        let text = "discount: 0.95\nstates: 2\nactions: listen left right\nobservations: 2
            T: * uniform\nT: listen identity
            O: * 0.55 0.45 0.45 0.55\nO: listen 0.84 0.16 0.14 0.86
            R: * : * : * : * 10\nR: listen : * : * : * -1\nR: left : 0 : * : * -100\nR: right : 1 : * : * -100";
        let model = format::read_model(text).unwrap();
        let solution = learn::plan(&model);
        let (graph, first, earned) = simplified(&model, &solution).unwrap();
        assert_eq!(crate::solve::routes(&model, &graph, first).len(), 5);
        assert!((earned - solution.lower).abs() < 0.4, "{earned}");
    }

    #[test]
    fn a_policy_on_blocks_is_followed_by_its_observations() {
        // Tiger beside a clock of 100 ticks, each of which is a block. Listening never gives the first observation.
        let mut text = "discount: 0.95\nstates: 200\nactions: listen left right\nobservations: 3\nstart include: 0 1
            O: * : * 1 0 0\nR: * : * : * : * 10\nR: listen : * : * : * -1\n"
            .to_owned();
        for state in 0..200 {
            let (next, side) = ((state + 2) % 200, state % 2);
            let (door, heard, other) = (["left", "right"][side], ["0.85 0.15", "0.15 0.85"][side], next ^ 1);
            text += &format!(
                "T: * : {state} : {next} 0.5\nT: * : {state} : {other} 0.5\nT: listen : {state} : {next} 1
                T: listen : {state} : {other} 0\nO: listen : {state} 0 {heard}\nR: {door} : {state} : * : * -100\n"
            );
        }
        let model = format::read_model(&text).unwrap();
        let solution = solve(&model, &Options { coverage: 0.0, work: Some(100_000), ..Options::default() });
        assert!(!solution.policy.graph().blocks().is_whole());
        let (graph, first, earned) = simplified(&model, &solution).unwrap();
        assert_eq!(crate::solve::routes(&model, &graph, first).len(), 5);
        assert!((earned - 19.37).abs() < 0.01, "{earned}");
    }
}
