//! One exact step of value iteration.

use super::Pruning;
use super::prune::{Pruned, Pruner};
use crate::pomdp::Action;
use crate::solve::dynamics::Dynamics;
use crate::solve::simd::add_product;
use crate::solve::{Graph, Stopped};

/// The vectors for one more step than `previous`, with links into it.
pub fn update(dynamics: &Dynamics, previous: &Graph, pruning: Pruning, pruner: &mut Pruner) -> Result<Pruned, Stopped> {
    let spaces = dynamics.model.spaces();
    let (states, observations) = (spaces.states.count(), spaces.observations.count());
    let (mut all, mut worst_loss) = (Graph::new(states, observations), 0.0f64);
    for action in spaces.actions.iter() {
        pruner.loss = 0.0;
        let mut reduce = |set: Graph| match pruning {
            Pruning::Incremental => pruner.prune(&set).map(|pruned| pruned.set),
            Pruning::Monahan => pruner.undominated(&set),
        };
        let mut sums = Graph::new(states, observations);
        sums.push(action, &vec![0; observations], dynamics.model.expected_rewards(action));
        let mut possible: Vec<u32> = dynamics.likelihoods(action).map(|(strip, _)| strip.key).collect();
        possible.dedup();
        for observation in possible {
            let terms = reduce(project(dynamics, previous, action, observation))?;
            // Adding one vector to each member of a reduced set leaves it reduced.
            let is_reduced = sums.nodes() == 1 || terms.nodes() == 1;
            sums = cross_sum(&sums, &terms, observation)?;
            if !is_reduced {
                sums = reduce(sums)?;
            }
        }
        all.append(&sums, all.nodes());
        worst_loss = worst_loss.max(pruner.loss);
    }
    pruner.loss = worst_loss;
    pruner.prune(&all)
}

/// γ Σ T(s, s′) O(s′, z) α(s′) for each previous α, whose number is the one link.
fn project(dynamics: &Dynamics, previous: &Graph, action: Action, observation: u32) -> Graph {
    let mut terms = Graph::new(previous.states(), 1);
    let (mut ahead, mut term) = (vec![0.0; previous.states()], vec![0.0; previous.states()]);
    for node in 0..previous.nodes() {
        ahead.fill(0.0);
        for (strip, likelihoods) in dynamics.likelihoods(action).filter(|(strip, _)| strip.key == observation) {
            add_product(&mut ahead[strip.states()], likelihoods, &previous.vector(node)[strip.states()]);
        }
        dynamics.expect(action, &ahead, &mut term);
        term.iter_mut().for_each(|value| *value *= dynamics.model.discount());
        terms.push(action, &[node as u32], &term);
    }
    terms
}

/// Every sum of one of `sums` and one of an observation's `terms`.
fn cross_sum(sums: &Graph, terms: &Graph, observation: u32) -> Result<Graph, Stopped> {
    let mut crossed = Graph::new(sums.states(), sums.fan_out());
    if sums.nodes() * terms.nodes() > crossed.room() {
        return Err(Stopped::MemoryLimit);
    }
    let mut vector = Vec::new();
    for sum in 0..sums.nodes() {
        let mut links = sums.links(sum).to_vec();
        for term in 0..terms.nodes() {
            links[observation as usize] = terms.links(term)[0];
            vector.clear();
            vector.extend(sums.vector(sum).iter().zip(terms.vector(term)).map(|(a, b)| a + b));
            crossed.push(sums.action(sum), &links, &vector);
        }
    }
    Ok(crossed)
}
