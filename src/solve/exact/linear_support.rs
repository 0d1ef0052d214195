//! Cheng's linear support algorithm.
//!
//! The true value is convex, so a set of vectors falls furthest short of it at a vertex of some vector's
//! region. The best vector at such a vertex is added, until none falls short. That also proves how far
//! any set is from complete, so the other searches of belief space end here too.

use super::backup::{Backup, border};
use super::prune::Pruner;
use super::region::Region;
use crate::solve::{Graph, Stopped};

/// Completes a set. Returns it, and by how much it may still fall short at any belief.
pub fn complete(mut set: Graph, backup: &Backup, pruner: &Pruner) -> Result<(Graph, f64), Stopped> {
    if set.nodes() == 0 {
        backup.add(&backup.plans(&backup.seed())[0], &mut set);
    }
    let mut shortfall = 0.0f64;
    let mut node = 0;
    // Regions only shrink as vectors are added, so one that has been checked stays right.
    while node < set.nodes() {
        let borders = (0..set.nodes()).filter_map(|other| border(set.vector(node), set.vector(other)));
        let mut region = Region::new(set.states(), borders, pruner)?;
        let mut found = Vec::new();
        shortfall = shortfall.max(backup.trim(&mut region, set.vector(node), pruner, |plan| found.push(plan))?);
        for plan in found {
            let vector = backup.vector(&plan);
            if set.room() == 0 {
                return Err(Stopped::MemoryLimit);
            } else if set.vectors().chunks(set.states()).all(|held| held != vector) {
                backup.add(&plan, &mut set);
            }
        }
        node += 1;
    }
    Ok((set, shortfall))
}
