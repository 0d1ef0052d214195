//! One exact step of value iteration.

use super::backup::{Backup, projections};
use super::prune::{Pruned, Pruner};
use super::{Algorithm, linear_support, one_pass, relaxed_region};
use crate::solve::dynamics::Dynamics;
use crate::solve::{Graph, Stopped};

/// The vectors for one more step than `previous`, with links into it.
pub fn update(
    dynamics: &Dynamics,
    previous: &Graph,
    algorithm: Algorithm,
    pruner: &mut Pruner,
) -> Result<Pruned, Stopped> {
    let search = match algorithm {
        Algorithm::Incremental => {
            return enumerate(dynamics, previous, pruner, |pruner, set| Ok(pruner.prune(set)?.set));
        }
        Algorithm::Monahan => return enumerate(dynamics, previous, pruner, |pruner, set| pruner.undominated(set)),
        Algorithm::OnePass => one_pass::vectors,
        Algorithm::RelaxedRegion => relaxed_region::vectors,
        Algorithm::LinearSupport => |backup: &Backup, _: &Pruner| Ok(backup.empty_set()),
    };
    let backup = Backup::new(dynamics, previous, pruner)?;
    let (set, shortfall) = linear_support::complete(search(&backup, pruner)?, &backup, pruner)?;
    pruner.loss = backup.loss + shortfall;
    pruner.prune(&set)
}

/// Builds every sum of one term for each observation, and has each partial set reduced.
fn enumerate(
    dynamics: &Dynamics,
    previous: &Graph,
    pruner: &mut Pruner,
    reduce: fn(&mut Pruner, &Graph) -> Result<Graph, Stopped>,
) -> Result<Pruned, Stopped> {
    let spaces = dynamics.model.spaces();
    let (states, observations) = (spaces.states.count(), spaces.observations.count());
    let (mut all, mut worst_loss) = (Graph::new(states, observations), 0.0f64);
    for action in spaces.actions.iter() {
        pruner.loss = 0.0;
        let mut sums = Graph::new(states, observations);
        sums.push(action, &vec![0; observations], dynamics.model.expected_rewards(action));
        for (observation, terms) in projections(dynamics, previous, action) {
            let terms = reduce(pruner, &terms)?;
            // Adding one vector to each member of a reduced set leaves it reduced.
            let is_reduced = sums.nodes() == 1 || terms.nodes() == 1;
            sums = cross_sum(&sums, &terms, observation)?;
            if !is_reduced {
                sums = reduce(pruner, &sums)?;
            }
        }
        all.append(&sums, all.nodes());
        worst_loss = worst_loss.max(pruner.loss);
    }
    pruner.loss = worst_loss;
    pruner.prune(&all)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solve::budget::Budget;
    use crate::solve::exact::solve_for;
    use crate::solve::samples::random;

    /// Linear support would make up for any vector that the walks missed, so here they run alone.
    #[test]
    fn each_walk_finds_by_itself_what_incremental_pruning_does() {
        let (budget, mut most) = (Budget::default(), 0);
        for seed in 0..40 {
            let model = random(seed, [2 + seed as usize % 4, 3, 2 + seed as usize % 2], 1, 0.9);
            let (dynamics, pruner) = (Dynamics::new(&model), &mut Pruner::new(1e-9, &budget));
            let previous = solve_for(2, &model, &Default::default()).solution.policy;
            let wanted = update(&dynamics, previous.graph(), Algorithm::Incremental, pruner).unwrap().set;
            let backup = Backup::new(&dynamics, previous.graph(), pruner).unwrap();
            for walk in [one_pass::vectors, relaxed_region::vectors] {
                let found = walk(&backup, pruner).unwrap();
                assert!(pruner.lead(&wanted, &found).unwrap() < 1e-6, "seed {seed}");
                assert!(pruner.lead(&found, &wanted).unwrap() < 1e-8, "seed {seed}");
            }
            most = most.max(wanted.nodes());
        }
        assert!(most > 20, "{most}");
    }
}
